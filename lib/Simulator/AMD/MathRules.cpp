//===- MathRules.cpp - Arithmetic that is AMD's own -----------------------===//
//
// Approximate instructions give the rounded exact result. LLVM's generic `sin`,
// `cos` and `pow` become a few raw instructions here, and have their errors.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include <cmath>
#include <numbers>

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

using Scalars = ArrayRef<Value *>;

Format formatOfFirst(const Step &step) {
  return formatOf(step.call.getArgOperand(0)->getType());
}

template <double (*Function)(double)>
uint64_t applyInFormat(uint64_t format, uint64_t x) {
  return encode(Function(decode(x, Format(format))), Format(format));
}

/// Applies `function` to the format and the elements of the
/// arguments. The result has `width` bits.
template <typename... Parameters>
Values mapPure(Step &step, uint64_t (*function)(uint64_t, Parameters...),
               unsigned width) {
  Emitter &emit = step.emit;
  Value *format = emit.constant(64, uint64_t(formatOfFirst(step)));
  return mapElements(step.arguments, [&](Scalars x) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return emit.resize(emit.callPure(function, format, x[I]...), width);
    }(std::index_sequence_for<Parameters...>());
  });
}

template <auto Function>
Values lowerPure(Step &step) {
  return mapPure(step, Function, step.resultWidths().front());
}

/// For what the back end cannot select in double precision.
template <auto Function>
Values lowerNarrow(Step &step) {
  return formatOfFirst(step) == Format::F64 ? step.lacks("for f64")
                                            : lowerPure<Function>(step);
}

/// The f32 forms flush subnormals, whatever the mode.
template <FloatOp Op>
Values lowerRaw(Step &step) {
  FloatInstruction how{Op, formatOfFirst(step)};
  how.flushSubnormals = how.source == Format::F32;
  return mapElements(step.arguments,
                     [&](Scalars x) { return step.emit.floating(how, x); });
}

double naturalPower(double x) { return std::exp(x); }
double binaryPower(double x) { return std::exp2(x); }
double naturalLog(double x) { return std::log(x); }
double binaryLog(double x) { return std::log2(x); }
double decimalLog(double x) { return std::log10(x); }
double sinOfTurns(double x) {
  return std::sin(2 * std::numbers::pi * std::remainder(x, 1));
}
double cosOfTurns(double x) {
  return std::cos(2 * std::numbers::pi * std::remainder(x, 1));
}

template <double (*OfTurns)(double)>
uint64_t ofRadians(uint64_t format, uint64_t x) {
  uint64_t factor = encode(std::numbers::inv_pi / 2, Format(format));
  return applyInFormat<OfTurns>(
      format, evaluate({FloatOp::Mul, Format(format)}, x, factor));
}

uint64_t power(uint64_t format, uint64_t x, uint64_t y) {
  auto logarithm = float(std::log2(decode(x, Format(format)))),
       exponent = float(decode(y, Format(format)));
  // In this multiplication, zero times anything is zero.
  float product = logarithm == 0 || exponent == 0 ? 0 : logarithm * exponent;
  return encode(std::exp2(double(product)), Format(format));
}

double mantissa(double x) {
  int ignored;
  return std::frexp(x, &ignored);
}

uint64_t exponent(uint64_t format, uint64_t x) {
  int result = 0;
  if (double value = decode(x, Format(format)); std::isfinite(value))
    std::frexp(value, &result);
  return result;
}

Values lowerFrexp(Step &step) {
  Widths widths = step.resultWidths();
  Values results = mapPure(step, applyInFormat<mantissa>, widths.front());
  results.append(mapPure(step, exponent, widths.back()));
  return results;
}

/// Stays below 1.
uint64_t fraction(uint64_t format, uint64_t x) {
  double value = decode(x, Format(format));
  uint64_t bits = encode(value - std::floor(value), Format(format));
  return bits - (bits == encode(1, Format(format)));
}

/// With a NaN among them, the least of the others.
uint64_t median(uint64_t format, uint64_t a, uint64_t b, uint64_t c) {
  auto pick = [&](FloatOp op, uint64_t x, uint64_t y) {
    return evaluate({op, Format(format)}, x, y);
  };
  uint64_t low = pick(FloatOp::Min, a, b);
  if (any_of(std::array{a, b, c},
             [&](uint64_t x) { return std::isnan(decode(x, Format(format))); }))
    return pick(FloatOp::Min, low, c);
  return pick(FloatOp::Max, low,
              pick(FloatOp::Min, pick(FloatOp::Max, a, b), c));
}

uint64_t isInClass(uint64_t format, uint64_t x, uint64_t classes) {
  return (evaluate({FloatOp::Classify, Format(format)}, x) & classes) != 0;
}

/// 53 bits of 2 / pi, starting where they matter to the reduction of `x`.
uint64_t reductionBits(uint64_t, uint64_t x, uint64_t segment) {
  // The first 1201 bits of its fraction.
  static constexpr uint64_t Words[] = {
      0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041,
      0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0, 0x06492EEA09D1921C,
      0xFE1DEB1CB129A73E, 0xE88235F52EBB4484, 0xE99C7026B45F7E41,
      0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
      0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
      0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08,
      0x56033046FC7B0000};
  auto word = [](size_t i) -> unsigned __int128 {
    return i < std::size(Words) ? Words[i] : 0;
  };
  int biased = x >> 52 & 0x7FF,
      shift = int(segment & 31) * 53 + std::max(biased - 1077, 0);
  auto bits =
      uint64_t((word(shift / 64) << 64 | word(shift / 64 + 1)) << shift % 64 >>
               (128 - 53));
  return encode(
      std::ldexp(double(bits), (biased >= 1968 ? 128 : 0) - 53 - shift),
      Format::F64);
}

uint64_t evaluateInMode(uint64_t mode, uint64_t instruction, uint64_t a,
                        uint64_t b, uint64_t c) {
  static constexpr Rounding Modes[] = {Rounding::NearestEven, Rounding::Up,
                                       Rounding::Down, Rounding::Zero};
  auto how = std::bit_cast<FloatInstruction>(instruction);
  how.rounding = Modes[mode >> (how.source == Format::F32 ? 0 : 2) & 3];
  return evaluate(how, a, b, c);
}

/// The back end ignores the rounding that a constrained operation names.
template <FloatOp Op>
Values lowerConstrained(Step &step) {
  Emitter &emit = step.emit;
  Value *mode = readMode(emit),
        *how = emit.constant(64, std::bit_cast<uint64_t>(FloatInstruction{
                                     Op, formatOfFirst(step)}));
  return mapElements(step.arguments, [&](Scalars x) {
    return emit.resize(
        emit.callPure(evaluateInMode, mode, how, x[0], x[1], x.back()),
        widthOf(x[0]));
  });
}

uint64_t permuteBytes(uint64_t high, uint64_t low, uint64_t selectors) {
  uint64_t bytes = high << 32 | low, result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8) {
    uint8_t selector = selectors >> shift;
    uint8_t byte = selector < 8     ? bytes >> 8 * selector
                   : selector < 12  ? -(bytes >> (16 * (selector - 8) + 15) & 1)
                   : selector == 12 ? 0
                                    : 0xFF;
    result |= uint64_t(byte) << shift;
  }
  return result;
}

template <typename T>
uint64_t extractField(uint64_t value, uint64_t offset, uint64_t width) {
  width &= 31;
  uint64_t field =
      T(value) >> (offset & 31) & maskTrailingOnes<uint32_t>(width);
  return std::is_signed_v<T> && width ? SignExtend64(field, width) : field;
}

uint64_t alignBytes(uint64_t high, uint64_t low, uint64_t bytes) {
  return (high << 32 | low) >> 8 * (bytes & 3);
}

template <auto Function>
Values lowerWords(Step &step) {
  if (!step.call.getType()->isIntegerTy(32))
    return step.lacks("for this type");
  return step.result(step.emit.callPure(Function, step[0], step[1], step[2]));
}

} // namespace

ArrayRef<Rule> mathRules() {
  static constexpr Rule rules[] = {
      {"rcp", AllChips, lowerRaw<FloatOp::Rcp>},
      {"rsq", AllChips, lowerRaw<FloatOp::Rsqrt>},
      {"sqrt", AllChips, lowerRaw<FloatOp::Sqrt>},
      {"exp2", AllChips, lowerRaw<FloatOp::Exp2>},
      {"log", AllChips, lowerRaw<FloatOp::Log2>},
      {"tanh", Gfx1250, lowerRaw<FloatOp::Tanh>},
      {"sin", AllChips, lowerNarrow<applyInFormat<sinOfTurns>>},
      {"cos", AllChips, lowerNarrow<applyInFormat<cosOfTurns>>},
      {"fract", AllChips, lowerPure<fraction>},
      {"frexp.mant", AllChips, lowerPure<applyInFormat<mantissa>>},
      {"frexp.exp", AllChips, lowerPure<exponent>},
      {"fmed3", AllChips, lowerNarrow<median>},
      {"class", AllChips, lowerPure<isInClass>},
      {"trig.preop", AllChips, lowerPure<reductionBits>},
      {"perm", AllChips, lowerWords<permuteBytes>},
      {"ubfe", AllChips, lowerWords<extractField<uint32_t>>},
      {"sbfe", AllChips, lowerWords<extractField<int32_t>>},
      {"alignbyte", AllChips, lowerWords<alignBytes>},
      {"llvm.exp", AllChips, lowerNarrow<applyInFormat<naturalPower>>},
      {"llvm.exp2", AllChips, lowerNarrow<applyInFormat<binaryPower>>},
      {"llvm.log", AllChips, lowerNarrow<applyInFormat<naturalLog>>},
      {"llvm.log2", AllChips, lowerNarrow<applyInFormat<binaryLog>>},
      {"llvm.log10", AllChips, lowerNarrow<applyInFormat<decimalLog>>},
      {"llvm.sin", AllChips, lowerNarrow<ofRadians<sinOfTurns>>},
      {"llvm.cos", AllChips, lowerNarrow<ofRadians<cosOfTurns>>},
      {"llvm.pow", AllChips, lowerNarrow<power>},
      {"llvm.tanh", NoChip, nullptr},
      {"llvm.frexp", AllChips, lowerFrexp},
      {"llvm.experimental.constrained.fadd", AllChips,
       lowerConstrained<FloatOp::Add>},
      {"llvm.experimental.constrained.fsub", AllChips,
       lowerConstrained<FloatOp::Sub>},
      {"llvm.experimental.constrained.fmul", AllChips,
       lowerConstrained<FloatOp::Mul>},
      {"llvm.experimental.constrained.fma", AllChips,
       lowerConstrained<FloatOp::Fma>}};
  return rules;
}

} // namespace tilewright::simulator::amd
