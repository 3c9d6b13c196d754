//===- Math.cpp - NVIDIA's math library, approximations and conversions ---===//

#include "NVIDIAEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;

Value NVIDIAEmitter::callMath(StringRef name, ValueRange operands) {
  Type type = operands.front().getType();
  return b.call(("__nv_" + name + (type.isF32() ? "f" : "")).str(), type,
                operands);
}

Value NVIDIAEmitter::approximate(Approximation kind, ValueRange operands) {
  static constexpr StringLiteral names[] = {
      "llvm.nvvm.div.full", "llvm.nvvm.ex2.approx", "llvm.nvvm.ex2.approx.ftz",
      "llvm.nvvm.sqrt.approx.ftz.f", "llvm.nvvm.rsqrt.approx.ftz.f"};
  return b.intrinsic(names[static_cast<unsigned>(kind)], b.getF32Type(),
                     operands);
}

/// `div.full` multiplies by a reciprocal. If that would leave the normal range,
/// it first scales both sides, at the price of two more instructions for each
/// dividend. Here they share that work.
Values NVIDIAEmitter::divideAll(Values dividends, Value divisor,
                                bool mayBranch) {
  constexpr size_t leastToShare = 4, leastToBranch = 16;
  if (dividends.size() < leastToShare) {
    for (Value &value : dividends)
      value = approximate(Approximation::Divide, {value, divisor});
    return dividends;
  }
  Type type = b.getF32Type();
  auto multiplyAll = [&](Values values, Value factor) {
    for (Value &value : values)
      value = b.intrinsic("llvm.nvvm.mul.rn.f", type, {value, factor});
    return values;
  };
  Value size = b.make<LLVM::FAbsOp>(divisor);
  Value isLarge = b.make<LLVM::FCmpOp>(LLVM::FCmpPredicate::ogt, size,
                                       b.real(type, 0x1p126));
  Value isSmall = b.make<LLVM::FCmpOp>(LLVM::FCmpPredicate::olt, size,
                                       b.real(type, 0x1p-126));
  Value scale =
      b.select(isLarge, b.real(type, 0.25),
               b.select(isSmall, b.real(type, 0x1p24), b.real(type, 1)));
  Value reciprocal = b.intrinsic("llvm.nvvm.rcp.approx.ftz.f", type,
                                 multiplyAll({divisor}, scale)[0]);
  Value isScaled = mayBranch && dividends.size() >= leastToBranch
                       ? b.make<LLVM::OrOp>(isLarge, isSmall)
                       : nullptr;
  return multiplyAll(
      b.when(
          isScaled, [&] { return multiplyAll(dividends, scale); }, dividends),
      reciprocal);
}

/// `cvt` with the given modifiers and types.
static Value convert(CodeBuilder &b, const Twine &form, Type result,
                     ArrayRef<Value> operands) {
  InlinePtx ptx(b);
  ptx.setOutputs(b.zero(result), /*tied=*/false);
  std::string text = ("cvt." + form + " $0").str();
  for (Value operand : operands)
    text += ", " + ptx.input(operand);
  return ptx.emitPure(text + ";")[0];
}

Value NVIDIAEmitter::narrowTowardZero(Value value, Type type) {
  if (type.isF32())
    return convert(b, "rz.f32.f64", type, value);
  return b.bitcast(convert(b, type.isF16() ? "rz.f16.f32" : "rz.bf16.f32",
                           b.getI16Type(), value),
                   type);
}

/// A pair with zero below is that f32, and converts four times as fast as one
/// value alone.
Value NVIDIAEmitter::roundToBFloat(Value value) {
  return b.bitcast(convert(b, "rn.bf16x2.f32", b.getI32Type(),
                           {value, b.zero(b.getF32Type())}),
                   b.getF32Type());
}

Value NVIDIAEmitter::pickBytes(Value low, Value high, Value selector, bool) {
  InlinePtx ptx(b);
  ptx.setOutputs(low, /*tied=*/false);
  std::string text = "prmt.b32 $0";
  for (Value operand : {low, high, selector})
    text += ", " + ptx.input(operand);
  return ptx.emitPure(text + ";")[0];
}

Value NVIDIAEmitter::mergeBits(uint32_t mask, Value ones, Value zeros) {
  InlinePtx ptx(b);
  ptx.setOutputs(ones, /*tied=*/false);
  std::string first = ptx.input(ones);
  return ptx.emitPure(llvm::formatv("lop3.b32 $0, {0}, {1}, {2}, 0xe4;", first,
                                    ptx.input(zeros), mask))[0];
}

static StringRef getPairName(Type format) {
  return isa<Float8E5M2Type>(format) ? "e5m2x2" : "e4m3x2";
}

Value NVIDIAEmitter::widenFloat8(Value pair, Type format) {
  return convert(b, "rn.f16x2." + getPairName(format), b.getI32Type(), pair);
}

Value NVIDIAEmitter::narrowToFloat8(Value low, Value high, Type format) {
  return convert(b, "rn.satfinite." + getPairName(format) + ".f32",
                 b.getI16Type(), {high, low});
}
