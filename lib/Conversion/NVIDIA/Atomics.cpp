//===- Atomics.cpp - NVIDIA's atomics and fences --------------------------===//

#include "NVIDIAEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;
using tile::AtomicKind;

/// What follows `atom.global.` or `red.global.`.
static std::string spell(const Atomic &atomic) {
  unsigned bits = atomic.words.front().getType().getIntOrFloatBitWidth();
  if (atomic.kind == AtomicKind::add && isa<FloatType>(atomic.element)) {
    std::string vector = atomic.words.size() > 1
                             ? formatv("v{0}.", atomic.words.size()).str()
                             : "";
    if (!atomic.element.isFloat(16))
      return formatv("add.{0}f{1}", vector, bits);
    return formatv("add.noftz.{0}{1}{2}", vector,
                   atomic.element.isF16() ? "f16" : "bf16",
                   bits > 16 ? "x2" : "");
  }
  static constexpr StringLiteral names[] = {"add.u",  "and.b", "or.b",  "xor.b",
                                            "max.s",  "min.s", "max.u", "min.u",
                                            "exch.b", "cas.b"};
  return formatv("{0}{1}", names[static_cast<unsigned>(atomic.kind)], bits);
}

/// A bfloat16 addition, for GPUs that have no such atomic.
static Values addByExchange(CodeBuilder &b, const Atomic &atomic, Value pointer,
                            Value predicate) {
  return b.when(predicate, [&] {
    InlinePtx ptx(b);
    ptx.setOutputs(atomic.words, /*tied=*/false);
    std::string address = ptx.input(pointer), term = ptx.input(atomic.words[0]);
    return ptx.emit(formatv(R"({{
.reg .b16 one, guess, sum, seen;
.reg .pred again;
mov.b16 one, 0x3f80;
ld.relaxed.{0}.global.b16 seen, [{1}];
retry:
mov.b16 guess, seen;
fma.rn.bf16 sum, guess, one, {2};
atom.relaxed.{0}.global.cas.b16 seen, [{1}], guess, sum;
setp.ne.b16 again, seen, guess;
@again bra retry;
mov.b16 $0, seen;
})",
                            stringifyScope(atomic.scope), address, term));
  });
}

Values NVIDIAEmitter::updateGlobal(const Atomic &atomic, Value pointer,
                                   Value predicate) {
  if (atomic.kind == AtomicKind::add && atomic.element.isBF16() &&
      !target.addsAtomicVectors)
    return addByExchange(b, atomic, pointer, predicate);

  bool returns = atomic.isUsed || atomic.kind == AtomicKind::exchange ||
                 atomic.kind == AtomicKind::cas;
  Values zeros(atomic.words.size(), b.zero(atomic.words.front().getType()));
  // Only a vector goes in braces.
  auto unwrap = [&](const std::string &list) {
    return zeros.size() > 1 ? list : list.substr(1, list.size() - 2);
  };
  InlinePtx ptx(b);
  std::string operands;
  if (returns) {
    ptx.setOutputs(zeros, /*tied=*/predicate != nullptr);
    operands = unwrap(InlinePtx::outputs(0, zeros.size())) + ", ";
  }
  std::string guard = ptx.guard(predicate);
  operands += "[" + ptx.input(pointer) + "], ";
  if (atomic.expected)
    operands += ptx.input(atomic.expected) + ", ";
  operands += unwrap(ptx.inputs(atomic.words));
  Values old = ptx.emit(formatv(
      "{0}{1}.relaxed.{2}.global.{3} {4};", guard, returns ? "atom" : "red",
      stringifyScope(atomic.scope), spell(atomic), operands));
  return returns ? old : zeros;
}

void NVIDIAEmitter::fence(tile::Scope scope, Value predicate) {
  InlinePtx ptx(b);
  ptx.emit(formatv("{0}fence.acq_rel.{1};", ptx.guard(predicate),
                   stringifyScope(scope)));
}

void NVIDIAEmitter::incrementShared(SharedAddress address, Value predicate) {
  InlinePtx ptx(b);
  std::string guard = ptx.guard(predicate);
  ptx.emit(
      formatv("{0}red.shared.add.u32 {1}, 1;", guard, ptx.address(address)));
}
