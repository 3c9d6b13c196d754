//===- Matrix.cpp - NVIDIA's mma.sync and wgmma ---------------------------===//
//
// A group of `wgmma`s is one piece of assembly, from its fence to its commit.
// LLVM then cannot move anything that defines their registers in among them,
// which would make ptxas serialise them.
//
//===----------------------------------------------------------------------===//

#include "MatrixDescriptor.h"
#include "NVIDIAEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

static std::string spellTypes(const MatrixInstruction &it) {
  return formatv("{0}.{1}.{2}", getName(it.accElement), getName(it.lhsElement),
                 getName(it.rhsElement));
}

/// Beside 8-bit floats, each e2m1 sits in bits 2 to 5 of a byte of its own. The
/// words' first halves come first.
static Values spreadNibbles(NVIDIAEmitter &emitter, CodeBuilder &b,
                            ArrayRef<Value> words) {
  constexpr int64_t field = 0x3c3c3c3c;
  Values spread;
  for (int64_t selector : {0x5140, 0x7362})
    for (Value word : words)
      spread.push_back(emitter.pickBytes(
          b.with<LLVM::AndOp>(b.with<LLVM::ShlOp>(word, 2), field),
          b.with<LLVM::AndOp>(b.with<LLVM::LShrOp>(word, 2), field),
          b.i32(selector), false));
  return spread;
}

Values NVIDIAEmitter::multiply(const MatrixInstruction &it, Words lhsWords,
                               Words rhsWords, Words accumulators,
                               ArrayRef<MatrixScales> scales) {
  InlinePtx ptx(b);
  ptx.setOutputs(accumulators, /*tied=*/false);
  std::string operands = InlinePtx::outputs(0, accumulators.size());
  for (unsigned index : {0, 1}) {
    Words words = index ? rhsWords : lhsWords;
    operands += ", " + (it.packing(index) > it.packing(1 - index)
                            ? ptx.inputs(spreadNibbles(*this, b, words))
                            : ptx.inputs(words));
  }
  operands += ", " + ptx.inputs(accumulators);
  for (const MatrixScales &scale : scales)
    operands += formatv(", {0}, {{{1}, {2}}", ptx.input(scale.word), scale.byte,
                        scale.holder);

  std::string types =
      formatv("{0}.{1}", spellTypes(it), getName(it.accElement));
  if (it.scaleBlock) {
    int64_t count = it.k / it.scaleBlock;
    types = formatv("kind::{0}.block_scale.scale_vec::{1}X.{2}.{3}",
                    count == 1   ? "mxf8f6f4"
                    : count == 2 ? "mxf4"
                                 : "mxf4nvf4",
                    count, types, getName(it.scaleElement));
  }
  return ptx.emit(formatv("mma.sync.aligned.m{0}n{1}k{2}.row.col.{3} {4};",
                          it.m, it.n, it.k, types, operands));
}

/// ptxas fills a `wgmma`'s register with a constant, or with a copy of another,
/// only in the middle of the group, and then serialises it. Adding a different
/// multiple of a zero that it cannot see through leaves it neither.
Value NVIDIAEmitter::separate(Value word) {
  InlinePtx ptx(b);
  ptx.setOutputs(word, /*tied=*/false);
  return ptx.emitPure(formatv(
      "{{ .reg .b32 zero; mov.u32 zero, %nctaid.z; shr.u32 zero, zero, 31; "
      "mad.lo.u32 $0, zero, {0}, {1}; }",
      2 * ++separated + 1, ptx.input(word)))[0];
}

Values NVIDIAEmitter::multiplyAsync(const AsyncMma &mma) {
  const MatrixInstruction &it = *mma.instruction;
  InlinePtx ptx(b);
  ptx.setOutputs(mma.accumulators, /*tied=*/!mma.startsAtZero);
  std::optional<MatrixDescriptor> lhs;
  if (mma.lhs)
    lhs.emplace(b, ptx, *mma.lhs, target);
  MatrixDescriptor rhs(b, ptx, mma.rhs, target);

  // Neither operand is negated; then come the operands' majors.
  std::string options = it.accElement == MatrixElement::S32 ? "" : ", 1, 1";
  if (it.transposes && mma.lhs)
    options += mma.lhs->isContiguousAlongK ? ", 0" : ", 1";
  if (it.transposes)
    options += mma.rhs.isContiguousAlongK ? ", 0" : ", 1";

  std::string text = "{\n" + MatrixDescriptor::registers.str() +
                     ".reg .pred yes, no;\n"
                     "setp.eq.u32 yes, 0, 0; setp.ne.u32 no, 0, 0;\n"
                     "wgmma.fence.sync.aligned;\n";
  std::string first = mma.startsAtZero  ? "no"
                      : mma.accumulates ? ptx.input(mma.accumulates)
                                        : "yes";
  constexpr size_t lhsWords = 4;
  for (const AsyncMma::Step &step : mma.steps) {
    if (lhs)
      text += lhs->define("lhs", step.lhs);
    text += rhs.define("rhs", step.rhs);
    text += formatv(
        "wgmma.mma_async.sync.aligned.m{0}n{1}k{2}.{3} {4}, {5}, rhs, "
        "{6}{7};\n",
        it.m, step.columns, it.k, spellTypes(it),
        InlinePtx::outputs(step.accumulator, step.columns / 2),
        lhs ? "lhs"
            : ptx.inputs(ArrayRef(mma.lhsWords).slice(step.lhs, lhsWords)),
        step.isFirst ? first : "yes", options);
  }
  return ptx.emit(text + "wgmma.commit_group.sync.aligned;\n}");
}

Values NVIDIAEmitter::waitForMmas(unsigned pending, Words accumulators) {
  InlinePtx ptx(b);
  ptx.setOutputs(accumulators, /*tied=*/true);
  return ptx.emit(formatv("wgmma.wait_group.sync.aligned {0};", pending));
}
