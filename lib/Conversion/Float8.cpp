//===- Float8.cpp - Conversions of 8-bit floats ---------------------------===//
//
// Hardware converts pairs. Where it cannot, the bits are moved by hand.
//
//===----------------------------------------------------------------------===//

#include "Float8.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;
using LLVM::ICmpPredicate;

static constexpr int64_t signBit = 0x80, nanCode = 0x7f;

/// Such a format's NaN is the sign bit alone.
static bool hasOneZero(FloatType format) {
  return isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(format);
}

bool tilewright::convertsFloat8(const Target &target, FloatType format) {
  return target.float8 ==
         (hasOneZero(format) ? Float8Family::FNUZ : Float8Family::OCP);
}

static Values inPairs(ArrayRef<Value> inputs,
                      function_ref<Values(Value, Value)> convert) {
  Values outputs;
  for (size_t i = 0; i < inputs.size(); i += 2)
    outputs.append(
        convert(inputs[i], inputs[std::min(i + 1, inputs.size() - 1)]));
  outputs.resize(inputs.size());
  return outputs;
}

/// The fields go to f32's places, since f16 takes e5m2's largest exponent for
/// infinity.
static Value widenWithOneZero(CodeBuilder &b, Value byte, FloatType format) {
  Type f32 = b.getF32Type();
  Value bits = b.resize(byte, 32);
  Value moved = b.make<LLVM::OrOp>(
      b.with<LLVM::ShlOp>(b.with<LLVM::AndOp>(bits, signBit - 1),
                          24 - format.getFPMantissaWidth()),
      b.with<LLVM::ShlOp>(b.with<LLVM::AndOp>(bits, signBit), 24));
  Value value = b.make<LLVM::FMulOp>(
      b.bitcast(moved, f32),
      b.real(f32, std::ldexp(1.0, 126 + APFloat::semanticsMinExponent(
                                            format.getFloatSemantics()))));
  return b.make<LLVM::FPTruncOp>(
      b.getF16Type(), b.select(b.compare(ICmpPredicate::eq, bits, signBit),
                               b.real(f32, NAN), value));
}

static Value widenByHand(CodeBuilder &b, Value byte, FloatType format) {
  if (hasOneZero(format))
    return widenWithOneZero(b, byte, format);
  Type half = b.getF16Type();
  Value bits = b.resize(byte, 16);
  if (isa<Float8E5M2Type>(format))
    return b.bitcast(b.with<LLVM::ShlOp>(bits, 8), half);
  // With its fields in f16's places, the value is too small by the difference
  // of the two biases, 15 - 7.
  Value magnitude = b.with<LLVM::AndOp>(bits, nanCode);
  Value moved = b.make<LLVM::OrOp>(
      b.with<LLVM::ShlOp>(magnitude, 7),
      b.with<LLVM::ShlOp>(b.with<LLVM::AndOp>(bits, signBit), 8));
  return b.select(
      b.compare(ICmpPredicate::eq, magnitude, nanCode), b.real(half, NAN),
      b.make<LLVM::FMulOp>(b.bitcast(moved, half), b.real(half, 256)));
}

Values tilewright::widenFloat8(Lowering &lowering, ArrayRef<Value> bytes,
                               FloatType format) {
  CodeBuilder &b = lowering.b;
  if (!convertsFloat8(lowering.machine.target, format))
    return llvm::map_to_vector(
        bytes, [&](Value byte) { return widenByHand(b, byte, format); });
  Values halves;
  for (size_t i = 0; i < bytes.size(); i += 4) {
    Values four(bytes.slice(i, std::min<size_t>(4, bytes.size() - i)));
    four.resize(4, four.front());
    // ptxas 13.0 converts the wrong bits of a word that it finds to be
    // constant.
    Value word = lowering.emitter->separate(b.pack(four)[0]);
    for (Value pair : b.unpack(word, b.getI16Type()))
      halves.append(b.unpack(lowering.emitter->widenFloat8(pair, format),
                             b.getF16Type()));
  }
  halves.truncate(bytes.size());
  return halves;
}

static Value narrowByHand(CodeBuilder &b, Value value, FloatType format,
                          bool towardZero) {
  const llvm::fltSemantics &semantics = format.getFloatSemantics();
  int mantissa = static_cast<int>(format.getFPMantissaWidth()) - 1;
  int minExponent = APFloat::semanticsMinExponent(semantics);
  int dropped = 23 - mantissa;
  Type f32 = b.getF32Type(), i32 = b.getI32Type();
  Value size = b.make<LLVM::MinNumOp>(
      b.make<LLVM::FAbsOp>(value),
      b.real(f32, APFloat::getLargest(semantics).convertToDouble()));

  Value bits = b.bitcast(size, i32);
  if (!towardZero) {
    Value odd = b.with<LLVM::AndOp>(b.with<LLVM::LShrOp>(bits, dropped), 1);
    bits = b.make<LLVM::AddOp>(
        b.with<LLVM::AddOp>(bits, (int64_t{1} << (dropped - 1)) - 1), odd);
  }
  Value normal = b.with<LLVM::SubOp>(b.with<LLVM::LShrOp>(bits, dropped),
                                     int64_t{126 + minExponent} << mantissa);
  // A subnormal's code counts steps of the least positive value.
  Value steps = b.make<LLVM::FMulOp>(
      size, b.real(f32, std::ldexp(1.0, mantissa - minExponent)));
  if (!towardZero)
    steps = b.make<LLVM::RoundEvenOp>(steps);
  Value code =
      b.select(b.make<LLVM::FCmpOp>(LLVM::FCmpPredicate::olt, size,
                                    b.real(f32, std::ldexp(1.0, minExponent))),
               b.make<LLVM::FPToSIOp>(i32, steps), normal);

  Value sign = b.with<LLVM::AndOp>(
      b.with<LLVM::LShrOp>(b.bitcast(value, i32), 24), signBit);
  if (hasOneZero(format))
    sign = b.select(b.compare(ICmpPredicate::eq, code, 0), code, sign);
  return b.resize(
      b.select(b.make<LLVM::FCmpOp>(LLVM::FCmpPredicate::uno, value, value),
               b.i32(hasOneZero(format) ? signBit : nanCode),
               b.make<LLVM::OrOp>(code, sign)),
      8);
}

Values tilewright::narrowToFloat8(Lowering &lowering, ArrayRef<Value> floats,
                                  FloatType format, bool towardZero) {
  CodeBuilder &b = lowering.b;
  if (towardZero || !convertsFloat8(lowering.machine.target, format))
    return llvm::map_to_vector(floats, [&](Value value) {
      return narrowByHand(b, value, format, towardZero);
    });
  return inPairs(floats, [&](Value low, Value high) {
    return b.unpack(lowering.emitter->narrowToFloat8(low, high, format),
                    b.getI8Type());
  });
}
