//===- Memory.cpp - AMD's loads, stores and atomics -----------------------===//

#include "AMDEmitter.h"

using namespace mlir;
using namespace tilewright;
using tile::AtomicKind;

static constexpr unsigned resourceAddressSpace = 8;
/// A raw buffer of 32-bit data.
static constexpr int64_t resourceFlags = 0x27000;

static Type getVectorType(ArrayRef<Value> words) {
  Type word = words.front().getType();
  return words.size() == 1
             ? word
             : VectorType::get(static_cast<int64_t>(words.size()), word);
}

static unsigned countBytes(ArrayRef<Value> words) {
  return words.size() * words.front().getType().getIntOrFloatBitWidth() / 8;
}

static bool isStreamed(GlobalOptions options) {
  return options.cache == tile::CacheModifier::cs ||
         options.eviction == tile::Eviction::first;
}

Values AMDEmitter::loadGlobal(Value pointer, Value predicate, Words otherwise,
                              GlobalOptions options) {
  bool isVolatile =
      options.isVolatile || options.cache == tile::CacheModifier::cv;
  return b.fromVector(b.when(
      predicate,
      [&]() -> Values {
        return {LLVM::LoadOp::create(b, getVectorType(otherwise), pointer,
                                     countBytes(otherwise), isVolatile,
                                     isStreamed(options))};
      },
      b.toVector(otherwise))[0]);
}

Value AMDEmitter::getResource(Value base) {
  return call("make.buffer.rsrc",
              b.getType<LLVM::LLVMPointerType>(resourceAddressSpace),
              {base, b.zero(b.getI16Type()),
               b.integer(b.getI64Type(), gpu::nearBytes),
               b.i32(resourceFlags)});
}

Value AMDEmitter::getOffset(GlobalAddress address, Value predicate) {
  Value offset = address.offset;
  // If LLVM saw the shift grow, it would give each vector a counter of its own.
  if (Value shift = address.shift) {
    Value &hidden = hiddenShifts[{b.getInsertionBlock(), shift}];
    if (!hidden)
      hidden = b.assemble("", "=s,0", shift.getType(), uniform(shift),
                          /*pure=*/true)[0];
    offset = b.make<LLVM::AddOp>(offset, hidden);
  }
  return b.select(predicate, offset, b.i32(INT32_MIN));
}

Values AMDEmitter::loadNear(GlobalAddress address, Value predicate,
                            Words otherwise, GlobalOptions options) {
  constexpr int64_t nonTemporal = 2;
  if (options.isVolatile || options.cache == tile::CacheModifier::cv)
    return loadGlobal(address.pointer, predicate, otherwise, options);
  Values words = b.fromVector(
      call("raw.ptr.buffer.load", getVectorType(otherwise),
           {getResource(address.base), getOffset(address, predicate), b.i32(0),
            b.i32(isStreamed(options) ? nonTemporal : 0)}));
  // What is masked off comes as zeros, and LLVM drops an OR with more of them.
  for (auto [word, other] : llvm::zip(words, otherwise))
    if (predicate)
      word = b.make<LLVM::OrOp>(
          word, b.select(predicate, b.zero(word.getType()), other));
  return words;
}

void AMDEmitter::storeGlobal(Value pointer, Value predicate, Words words,
                             GlobalOptions options) {
  b.when(predicate, [&] {
    LLVM::StoreOp::create(b, b.toVector(words), pointer, countBytes(words),
                          options.isVolatile, isStreamed(options));
    return Values();
  });
}

void AMDEmitter::prefetch(Value pointer, Value predicate) {
  constexpr int64_t toSecondLevel = 8;
  b.when(predicate, [&] {
    call("global.prefetch", nullptr, {pointer, b.i32(toSecondLevel)});
    return Values();
  });
}

Value AMDEmitter::getPointer(SharedAddress address) {
  return b.make<LLVM::GEPOp>(address.base.getType(), b.getI8Type(),
                             address.base, ValueRange(b.i32(address.offset)));
}

Values AMDEmitter::loadShared(SharedCopy::Kind kind, SharedAddress address,
                              Value predicate, Words otherwise) {
  Type type = getVectorType(otherwise);
  auto load = [&]() -> Values {
    Value pointer = getPointer(address);
    StringRef verb = isCdna() ? "ds.read" : "ds.load";
    if (kind == SharedCopy::TransposedBytes)
      return {call(verb + ".tr8.b64", type, pointer)};
    unsigned bytes = countBytes(otherwise);
    if (kind == SharedCopy::TransposedHalves)
      return {
          b.bitcast(call(verb + ".tr16.b" + Twine(8 * bytes),
                         VectorType::get(bytes / 2, b.getF16Type()), pointer),
                    type)};
    return {LLVM::LoadOp::create(b, type, pointer, bytes)};
  };
  return b.fromVector(b.when(predicate, load, b.toVector(otherwise))[0]);
}

void AMDEmitter::storeShared(SharedCopy::Kind, SharedAddress address,
                             Value predicate, Words words) {
  storeGlobal(getPointer(address), predicate, words, {});
}

static StringRef getScopeName(tile::Scope scope) {
  static constexpr StringLiteral names[] = {"workgroup", "agent", ""};
  return names[static_cast<unsigned>(scope)];
}

static Value update(CodeBuilder &b, const Atomic &atomic, Value pointer) {
  constexpr auto relaxed = LLVM::AtomicOrdering::monotonic;
  StringRef scope = getScopeName(atomic.scope);
  Value word = atomic.words.front();
  if (atomic.kind == AtomicKind::cas)
    return b.make<LLVM::ExtractValueOp>(
        b.make<LLVM::AtomicCmpXchgOp>(pointer, atomic.expected, word, relaxed,
                                      relaxed, scope),
        0);
  using enum LLVM::AtomicBinOp;
  if (atomic.kind == AtomicKind::add && isa<FloatType>(atomic.element)) {
    Value terms = b.toVector(b.unpack(word, atomic.element));
    return b.bitcast(
        b.make<LLVM::AtomicRMWOp>(fadd, pointer, terms, relaxed, scope),
        word.getType());
  }
  static constexpr LLVM::AtomicBinOp operations[] = {add, _and, _or,  _xor, max,
                                                     min, umax, umin, xchg};
  return b.make<LLVM::AtomicRMWOp>(
      operations[static_cast<unsigned>(atomic.kind)], pointer, word, relaxed,
      scope);
}

Values AMDEmitter::updateGlobal(const Atomic &atomic, Value pointer,
                                Value predicate) {
  return b.when(predicate, [&] { return Values{update(b, atomic, pointer)}; });
}

/// A wave fences as one.
void AMDEmitter::fence(tile::Scope scope, Value) {
  LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acq_rel, getScopeName(scope));
}

void AMDEmitter::incrementShared(SharedAddress address, Value predicate) {
  updateGlobal({AtomicKind::add, tile::Scope::cta, b.getI32Type(), {b.i32(1)}},
               getPointer(address), predicate);
}
