//===- Math.cpp - AMD's math library, approximations and conversions ------===//

#include "AMDEmitter.h"

using namespace mlir;
using namespace tilewright;

Value AMDEmitter::callMath(StringRef name, ValueRange operands) {
  Type type = operands.front().getType();
  // LLVM expands these as accurately as the library does.
  if (type.isF32() && llvm::is_contained({"exp", "exp2", "log", "log2"}, name))
    return b.intrinsic(("llvm." + name).str(), type, operands);
  return b.call(("__ocml_" + name + (type.isF32() ? "_f32" : "_f64")).str(),
                type, operands);
}

Value AMDEmitter::approximate(Approximation kind, ValueRange operands) {
  switch (kind) {
  case Approximation::Divide:
    return b.make<LLVM::FDivOp>(operands[0], operands[1]);
  case Approximation::Exp2:
    return callMath("exp2", operands);
  case Approximation::Exp2Flushing:
    return call("exp2", b.getF32Type(), operands);
  case Approximation::Sqrt:
    return call("sqrt", b.getF32Type(), operands);
  case Approximation::Rsqrt:
    return call("rsq", b.getF32Type(), operands);
  }
  llvm_unreachable("no other approximation");
}

Values AMDEmitter::divideAll(Values dividends, Value divisor, bool) {
  for (Value &value : dividends)
    value = approximate(Approximation::Divide, {value, divisor});
  return dividends;
}

/// Where the nearest value is further from zero, it is one step too far.
Value AMDEmitter::narrowTowardZero(Value value, Type type) {
  Value nearest = b.make<LLVM::FPTruncOp>(type, value);
  Value size =
      b.make<LLVM::FAbsOp>(b.make<LLVM::FPExtOp>(value.getType(), nearest));
  Value isTooFar = b.make<LLVM::FCmpOp>(LLVM::FCmpPredicate::ogt, size,
                                        b.make<LLVM::FAbsOp>(value));
  unsigned bits = type.getIntOrFloatBitWidth();
  return b.bitcast(
      b.make<LLVM::SubOp>(b.bitcast(nearest, b.getIntegerType(bits)),
                          b.resize(isTooFar, bits)),
      type);
}

/// The instruction has a byte of selector for each of the result's, and gives
/// the signs of only some.
Value AMDEmitter::roundToBFloat(Value value) {
  return b.make<LLVM::FPExtOp>(b.getF32Type(),
                               b.make<LLVM::FPTruncOp>(b.getBF16Type(), value));
}

Value AMDEmitter::pickBytes(Value low, Value high, Value selector,
                            bool withSigns) {
  constexpr int64_t eachByte = 0x01010101;
  for (auto [distance, mask] : {std::pair(8, 0x00ff00ff), {4, 0x0f0f0f0f}})
    selector = b.with<LLVM::AndOp>(
        b.make<LLVM::OrOp>(selector, b.with<LLVM::ShlOp>(selector, distance)),
        mask);
  Value picked = call("perm", low.getType(),
                      {high, low, b.with<LLVM::AndOp>(selector, 7 * eachByte)});
  if (!withSigns)
    return picked;
  auto fillBytes = [&](Value word, int64_t bit) {
    return b.with<LLVM::MulOp>(
        b.with<LLVM::AndOp>(b.with<LLVM::LShrOp>(word, bit), eachByte), 0xff);
  };
  Value changes = b.make<LLVM::XOrOp>(picked, fillBytes(picked, 7));
  return b.make<LLVM::XOrOp>(
      picked, b.make<LLVM::AndOp>(changes, fillBytes(selector, 3)));
}

static StringRef getFormatName(Type format) {
  return isa<Float8E5M2Type, Float8E5M2FNUZType>(format) ? "bf8" : "fp8";
}

Value AMDEmitter::widenFloat8(Value pair, Type format) {
  Value floats = call("cvt.pk.f32." + getFormatName(format),
                      VectorType::get(2, b.getF32Type()),
                      {b.resize(pair, 32), flag(false)});
  return b.bitcast(call("cvt.pkrtz", VectorType::get(2, b.getF16Type()),
                        b.fromVector(floats)),
                   b.getI32Type());
}

/// The instruction saturates only in a mode of the whole wave.
Value AMDEmitter::narrowToFloat8(Value low, Value high, Type format) {
  double largest =
      APFloat::getLargest(cast<FloatType>(format).getFloatSemantics())
          .convertToDouble();
  Values operands;
  for (Value value : {low, high}) {
    Type type = value.getType();
    Value clamped = b.make<LLVM::MinNumOp>(
        b.make<LLVM::MaxNumOp>(value, b.real(type, -largest)),
        b.real(type, largest));
    operands.push_back(
        b.select(b.make<LLVM::FCmpOp>(LLVM::FCmpPredicate::uno, value, value),
                 value, clamped));
  }
  operands.append({b.i32(0), flag(false)});
  return b.resize(call("cvt.pk." + getFormatName(format) + ".f32",
                       b.getI32Type(), operands),
                  16);
}
