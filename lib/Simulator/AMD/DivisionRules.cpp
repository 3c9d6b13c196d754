//===- DivisionRules.cpp - The steps of an exact division -----------------===//
//
// `div.scale` moves the operands away from the ends of the exponent's range,
// `div.fmas` makes the last refinement and moves the quotient back, and
// `div.fixup` handles zeros, infinities and NaNs. The cases are those that
// AMD's rocjitsu emulator reports from hardware, where the ISA guides differ.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "llvm/ADT/APFloat.h"

#include <cmath>

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

struct Range {
  explicit Range(uint64_t format)
      : format(Format(format)), isDouble(this->format == Format::F64) {}

  /// As it is encoded, so 0 for a subnormal.
  int exponent(uint64_t bits) const {
    return int(bits >> mantissaBits) & (2 * bias + 1);
  }

  Format format;
  bool isDouble;
  int bias = isDouble ? 1023 : 127, mantissaBits = isDouble ? 52 : 23;
  /// The power of two that moves an operand, and the difference of exponents
  /// from which the quotient moves too.
  int step = isDouble ? 128 : 64, farApart = isDouble ? 768 : 96;
};

/// In steps.
struct Moves {
  int numerator, denominator;
};

Moves chooseMoves(const Range &range, uint64_t numerator,
                  uint64_t denominator) {
  int above = range.exponent(numerator), below = range.exponent(denominator);
  bool isTiny = below - above >= range.farApart;
  if (above - below >= range.farApart)
    return {0, 1};
  if (below >= 2 * range.bias - 1)
    return {isTiny ? 0 : -1, -1};
  if (isTiny)
    return {1, 0};
  bool nearsSubnormals = below == 0 || above <= (range.isDouble ? 53 : 24);
  return {nearsSubnormals, nearsSubnormals};
}

uint64_t scaleOperand(uint64_t format, uint64_t numerator, uint64_t denominator,
                      uint64_t wantsNumerator) {
  Range range(format);
  double above = decode(numerator, range.format),
         below = decode(denominator, range.format);
  if (above == 0 || below == 0)
    return encode(NAN, range.format);
  Moves moves = chooseMoves(range, numerator, denominator);
  return encode(wantsNumerator
                    ? std::ldexp(above, moves.numerator * range.step)
                    : std::ldexp(below, moves.denominator * range.step),
                range.format);
}

uint64_t movesQuotient(uint64_t format, uint64_t numerator,
                       uint64_t denominator) {
  Moves moves = chooseMoves(Range(format), numerator, denominator);
  return moves.numerator != moves.denominator;
}

/// Rounds after the move, which may make the result subnormal.
uint64_t refine(uint64_t format, uint64_t a, uint64_t b, uint64_t c,
                uint64_t hasMoved) {
  Range range(format);
  if (!hasMoved)
    return evaluate({FloatOp::Fma, range.format}, a, b, c);
  constexpr auto Nearest = RoundingMode::NearestTiesToEven;
  auto convert = [](APFloat value, const fltSemantics &semantics) {
    bool isInexact = false;
    value.convert(semantics, Nearest, &isInexact);
    return value;
  };
  auto widen = [&](uint64_t bits) {
    return convert(APFloat(decode(bits, range.format)), APFloat::IEEEquad());
  };
  APFloat sum = widen(a);
  sum.fusedMultiplyAdd(widen(b), widen(c), Nearest);
  sum = scalbn(sum, range.exponent(c) > range.bias ? range.step : -range.step,
               Nearest);
  return convert(sum,
                 range.isDouble ? APFloat::IEEEdouble() : APFloat::IEEEsingle())
      .bitcastToAPInt()
      .getZExtValue();
}

uint64_t fixUp(uint64_t format, uint64_t estimate, uint64_t denominator,
               uint64_t numerator) {
  Range range(format);
  double above = decode(numerator, range.format),
         below = decode(denominator, range.format),
         quotient = decode(estimate, range.format);
  if (above == 0 || below == 0 || !std::isfinite(above) ||
      !std::isfinite(below))
    return encode(above / below, range.format);
  if (range.exponent(denominator) - range.exponent(numerator) >
      range.bias + range.mantissaBits)
    quotient = 0;
  return encode(
      std::copysign(std::isnan(quotient) ? INFINITY : quotient, above / below),
      range.format);
}

Values lowerDivision(Step &step) {
  Emitter &emit = step.emit;
  Type *type = step.call.getArgOperand(0)->getType();
  if (!type->isFloatTy() && !type->isDoubleTy())
    return step.refuse("on this type");
  Value *format = emit.constant(64, uint64_t(formatOf(type)));
  if (step.name == "div.fixup")
    return step.result(emit.callPure(fixUp, format, step[0], step[1], step[2]));
  if (step.name == "div.fmas")
    return step.result(
        emit.callPure(refine, format, step[0], step[1], step[2], step[3]));
  return {
      emit.resize(
          emit.callPure(scaleOperand, format, step[0], step[1], step[2]),
          widthOf(step[0])),
      emit.resize(emit.callPure(movesQuotient, format, step[0], step[1]), 1)};
}

} // namespace

ArrayRef<Rule> divisionRules() {
  static constexpr Rule rules[] = {
      {"div.scale div.fmas div.fixup", AllChips, lowerDivision}};
  return rules;
}

} // namespace tilewright::simulator::amd
