//===- Numbers.cpp - Floating-point formats and arithmetic ----------------===//
//
// Every format's values are doubles, so most operations run in double and round
// once more. That second rounding is harmless for nearest-even +, -, *, / and
// sqrt, because a double has over twice the precision of the narrower formats.
// Directed rounding and narrow FMAs go through APFloat.
//
//===----------------------------------------------------------------------===//

#include "Numbers.h"

#include "llvm/ADT/APFloat.h"

#include <bit>
#include <cmath>

using namespace llvm;

namespace tilewright::simulator {
namespace {

struct Fields {
  int exponent, mantissa;
  /// Unused bits below the mantissa.
  int padding = 0;
  bool hasInfinity = true, hasNaN = true;
  /// The code of -0 is the one NaN, and the bias is 1 more.
  bool isFnuz = false;

  int minExponent() const { return 2 - isFnuz - (1 << (exponent - 1)); }
  uint64_t sign() const { return uint64_t(1) << (exponent + mantissa); }
  uint64_t nan() const { return isFnuz ? sign() : sign() - 1; }
  /// The first code past the finite ones.
  uint64_t overflow() const {
    return hasInfinity ? sign() - (uint64_t(1) << mantissa)
           : hasNaN    ? nan()
                       : sign();
  }
};

const Fields &fieldsOf(Format format) {
  static constexpr Fields table[] = {{11, 52},
                                     {8, 23},
                                     {8, 10, 13},
                                     {5, 10},
                                     {8, 7},
                                     {4, 3, 0, false},
                                     {5, 2},
                                     {3, 2, 0, false, false},
                                     {2, 3, 0, false, false},
                                     {2, 1, 0, false, false},
                                     {8, 0},
                                     {4, 3, 0, false, true, true},
                                     {5, 2, 0, false, true, true},
                                     {5, 3, 0, false}};
  return table[unsigned(format)];
}

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
}

uint64_t flush(uint64_t bits, Format format) {
  const Fields &fields = fieldsOf(format);
  uint64_t sign = fields.sign() << fields.padding;
  bool subnormal =
      (bits & (sign - 1)) >> (fields.mantissa + fields.padding) == 0;
  return subnormal ? bits & sign : bits;
}

const fltSemantics &semanticsOf(Format format) {
  switch (format) {
  case Format::F64:
    return APFloat::IEEEdouble();
  case Format::F32:
  case Format::TF32:
    return APFloat::IEEEsingle();
  case Format::F16:
    return APFloat::IEEEhalf();
  case Format::BF16:
    return APFloat::BFloat();
  case Format::E4M3:
    return APFloat::Float8E4M3FN();
  case Format::E3M2:
    return APFloat::Float6E3M2FN();
  case Format::E2M3:
    return APFloat::Float6E2M3FN();
  case Format::E2M1:
    return APFloat::Float4E2M1FN();
  case Format::E8M0:
    return APFloat::Float8E8M0FNU();
  case Format::E4M3FNUZ:
    return APFloat::Float8E4M3FNUZ();
  case Format::E5M2FNUZ:
    return APFloat::Float8E5M2FNUZ();
  case Format::E5M3:
    llvm_unreachable("such scales are only decoded");
  case Format::E5M2:
    break;
  }
  return APFloat::Float8E5M2();
}

RoundingMode modeOf(Rounding rounding) {
  static constexpr RoundingMode modes[] = {
      RoundingMode::NearestTiesToEven, RoundingMode::NearestTiesToAway,
      RoundingMode::TowardZero, RoundingMode::TowardNegative,
      RoundingMode::TowardPositive};
  return modes[unsigned(rounding)];
}

APFloat toAPFloat(uint64_t bits, Format format) {
  return APFloat(semanticsOf(format),
                 APInt(64, bits).trunc(storageBits(format)));
}

double roundedOnce(FloatInstruction how, uint64_t a, uint64_t b, uint64_t c) {
  APFloat x = toAPFloat(a, how.source), y = toAPFloat(b, how.source);
  RoundingMode mode = modeOf(how.rounding);
  if (how.op == FloatOp::Add)
    x.add(y, mode);
  else if (how.op == FloatOp::Sub)
    x.subtract(y, mode);
  else if (how.op == FloatOp::Mul)
    x.multiply(y, mode);
  else if (how.op == FloatOp::Div)
    x.divide(y, mode);
  else
    x.fusedMultiplyAdd(y, toAPFloat(c, how.source), mode);
  return x.convertToDouble();
}

double squareRoot(double x, Rounding rounding) {
  double root = std::sqrt(x);
  if (rounding == Rounding::NearestEven || !(x > 0) || std::isinf(x))
    return root;
  // Scaled, so that the residual cannot underflow.
  double scale = x < 1 ? 0x1p200 : 1, scaled = root * scale;
  double excess = std::fma(scaled, scaled, -x * scale * scale);
  if (rounding == Rounding::Up)
    return excess < 0 ? std::nextafter(root, INFINITY) : root;
  return excess > 0 ? std::nextafter(root, 0.0) : root;
}

double toIntegral(double x, Rounding rounding) {
  switch (rounding) {
  case Rounding::NearestEven:
    return std::nearbyint(x);
  case Rounding::NearestAway:
    return std::round(x);
  case Rounding::Zero:
    return std::trunc(x);
  case Rounding::Down:
    return std::floor(x);
  case Rounding::Up:
    break;
  }
  return std::ceil(x);
}

uint64_t toInteger(FloatInstruction how, double x) {
  bool isSigned = how.op == FloatOp::ToSigned;
  unsigned bits = how.integerBits;
  if (std::isnan(x)) {
    bool wide = bits == 64 || how.source == Format::F64;
    return wide && how.clamp != Clamp::Finite ? uint64_t(1) << (bits - 1) : 0;
  }
  x = toIntegral(x, how.rounding);
  double limit = powerOfTwo(bits - isSigned);
  if (x >= limit)
    return maskTrailingOnes<uint64_t>(bits - isSigned);
  return isSigned ? uint64_t(int64_t(std::max(x, -limit)))
                  : uint64_t(std::max(x, 0.0));
}

double fromInteger(FloatInstruction how, uint64_t value) {
  bool isSigned = how.op == FloatOp::FromSigned;
  if (isSigned ? isInt<53>(value) : isUInt<53>(value))
    return double(int64_t(value));
  APFloat result(semanticsOf(how.result));
  result.convertFromAPInt(APInt(64, value), isSigned, modeOf(how.rounding));
  return result.convertToDouble();
}

double extremum(double x, double y, bool greatest, bool keepNaN) {
  if (std::isnan(x) || std::isnan(y))
    return keepNaN ? NAN : std::isnan(x) ? y : x;
  bool less = x == y ? std::signbit(x) : x < y;
  return less == greatest ? y : x;
}

double compute(FloatInstruction how, uint64_t a, uint64_t b, uint64_t c) {
  double x = decode(a, how.source), y = decode(b, how.source);
  bool nearest = how.rounding == Rounding::NearestEven;
  switch (how.op) {
  case FloatOp::Add:
    return nearest ? x + y : roundedOnce(how, a, b, c);
  case FloatOp::Sub:
    return nearest ? x - y : roundedOnce(how, a, b, c);
  case FloatOp::Mul:
    return nearest ? x * y : roundedOnce(how, a, b, c);
  case FloatOp::Div:
    return nearest ? x / y : roundedOnce(how, a, b, c);
  case FloatOp::ApproximateDiv:
    return std::fabs(y) > 0x1p126 ? x * std::copysign(0.0, y) : x / y;
  case FloatOp::Rem:
    return std::fmod(x, y);
  case FloatOp::Fma:
    if (nearest && how.source == Format::F32)
      return std::fma(float(x), float(y), float(decode(c, how.source)));
    if (nearest && how.source == Format::F64)
      return std::fma(x, y, decode(c, how.source));
    return roundedOnce(how, a, b, c);
  case FloatOp::Rcp:
    how.op = FloatOp::Div;
    return compute(how, encode(1, how.source), a, 0);
  case FloatOp::Sqrt:
    return squareRoot(x, how.rounding);
  case FloatOp::Rsqrt:
    return 1 / std::sqrt(x);
  case FloatOp::Scale:
    return std::ldexp(x, int32_t(b));
  case FloatOp::Exp2:
    return std::exp2(x);
  case FloatOp::Log2:
    return std::log2(x);
  case FloatOp::Sin:
    return std::sin(x);
  case FloatOp::Cos:
    return std::cos(x);
  case FloatOp::Tanh:
    return std::tanh(x);
  case FloatOp::Min:
  case FloatOp::Max:
    return extremum(x, y, how.op == FloatOp::Max, false);
  case FloatOp::MinOrNaN:
  case FloatOp::MaxOrNaN:
    return extremum(x, y, how.op == FloatOp::MaxOrNaN, true);
  case FloatOp::Abs:
    return std::fabs(x);
  case FloatOp::Neg:
    return -x;
  case FloatOp::ToIntegral:
    return toIntegral(x, how.rounding);
  default:
    return x;
  }
}

/// Of the magnitude. Rounds up, or else towards zero.
uint64_t encodePower(double value, Rounding rounding, bool saturate) {
  constexpr int NaN = 0xFF;
  if (std::isnan(value))
    return NaN;
  if (value == 0)
    return 0;
  int exponent = NaN;
  double fraction = std::isinf(value) ? 1 : std::frexp(value, &exponent);
  bool grows = rounding == Rounding::Up && std::fabs(fraction) != 0.5;
  return std::clamp(exponent + 126 + grows, 0, NaN - saturate);
}

} // namespace

unsigned storageBits(Format format) {
  if (format == Format::E3M2 || format == Format::E2M3 ||
      format == Format::E8M0 || format == Format::E5M3)
    return 8;
  const Fields &fields = fieldsOf(format);
  return 1 + fields.exponent + fields.mantissa + fields.padding;
}

double decode(uint64_t bits, Format format) {
  if (format == Format::F32)
    return std::bit_cast<float>(uint32_t(bits));
  if (format == Format::BF16)
    return std::bit_cast<float>(uint32_t(bits << 16));
  if (format == Format::F64)
    return std::bit_cast<double>(bits);
  if (format == Format::E8M0)
    return uint8_t(bits) == 0xFF ? NAN : powerOfTwo(uint8_t(bits) - 127);
  const Fields &fields = fieldsOf(format);
  bits >>= fields.padding;
  if (fields.isFnuz && uint8_t(bits) == fields.nan())
    return NAN;
  uint64_t code = bits & (fields.sign() - 1);
  // Each binade past the first normal one doubles the spacing.
  int binade = std::max(int(code >> fields.mantissa) - 1, 0);
  double magnitude =
      double(int64_t(code) - (int64_t(binade) << fields.mantissa)) *
      powerOfTwo(binade + fields.minExponent() - fields.mantissa);
  if (code >= fields.overflow())
    magnitude =
        fields.hasInfinity && code == fields.overflow() ? INFINITY : NAN;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) |
                               uint64_t((bits & fields.sign()) != 0) << 63);
}

uint64_t encode(double value, Format format, Rounding rounding, bool saturate) {
  uint64_t raw = std::bit_cast<uint64_t>(value);
  if (format == Format::F64)
    return raw;
  if (format == Format::E8M0)
    return encodePower(value, rounding, saturate);
  const Fields &fields = fieldsOf(format);
  saturate |= !fields.hasNaN;
  if (std::isnan(value))
    return fields.nan() << fields.padding;
  if (format == Format::F32 && rounding == Rounding::NearestEven && !saturate)
    return std::bit_cast<uint32_t>(float(value));

  bool negative = raw >> 63;
  int biased = raw >> 52 & 0x7FF;
  uint64_t significand =
      (raw & maskTrailingOnes<uint64_t>(52)) | uint64_t(biased != 0) << 52;
  int binade = biased - 1023 - fields.minExponent();
  int shift = std::min(52 - fields.mantissa - std::min(binade, 0), 63);
  uint64_t code = (uint64_t(std::max(binade, 0)) << fields.mantissa) +
                  (significand >> shift);
  uint64_t half = uint64_t(1) << (shift - 1),
           rest = significand & (2 * half - 1);

  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  if (rounding == Rounding::NearestEven)
    code += rest + (code & 1) > half;
  else if (rounding == Rounding::NearestAway)
    code += rest >= half;
  else if (outward)
    code += rest != 0;
  else if (!std::isinf(value))
    saturate = true;
  code = std::min(code, fields.overflow() - saturate);
  if (fields.isFnuz && code == 0)
    return 0;
  return (code | (negative ? fields.sign() : 0)) << fields.padding;
}

uint64_t evaluate(FloatInstruction how, uint64_t a, uint64_t b, uint64_t c) {
  // A conversion flushes only its single-precision side.
  auto flushes = [&](Format format) {
    return how.flushSubnormals &&
           (how.source == how.result || format == Format::F32);
  };
  double value;
  if (how.op == FloatOp::FromSigned || how.op == FloatOp::FromUnsigned) {
    value = fromInteger(how, a);
  } else {
    if (flushes(how.source)) {
      a = flush(a, how.source);
      b = flush(b, how.source);
      c = flush(c, how.source);
    }
    if (how.op == FloatOp::Classify)
      return toAPFloat(a, how.source).classify();
    if (how.op == FloatOp::ToSigned || how.op == FloatOp::ToUnsigned)
      return toInteger(how, decode(a, how.source));
    value = compute(how, a, b, c);
  }
  if (how.clamp == Clamp::Unit)
    value = value > 0 ? std::min(value, 1.0) : 0;
  if (how.relu && value <= 0)
    value = 0;
  uint64_t bits =
      encode(value, how.result, how.rounding, how.clamp == Clamp::Finite);
  return flushes(how.result) ? flush(bits, how.result) : bits;
}

} // namespace tilewright::simulator
