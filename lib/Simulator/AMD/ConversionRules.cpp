//===- ConversionRules.cpp - To and from small floats ---------------------===//
//
// A name ends in the formats of the result and the source. Of an f32 scale only
// the exponent counts: widening multiplies by it, and narrowing divides.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

/// The bits of 1.0.
constexpr uint64_t NoScale = 127 << 23;

uint64_t convert(uint64_t formats, uint64_t value, uint64_t scale,
                 uint64_t mode) {
  auto from = Format(formats & 0xFF), to = Format(formats >> 8);
  double x = decode(value, from), factor = decode(scale >> 23, Format::E8M0);
  if (storageBits(to) > 8)
    return encode(x * factor, to);
  return encode(x / factor, to, Rounding::NearestEven, mode & SaturationBit);
}

class Conversion {
public:
  explicit Conversion(Step &step)
      : step(step), emit(step.emit), isScaled(step.name.contains("scalef32")) {
    auto [rest, source] = step.name.rsplit('.');
    from = parse(source);
    to = parse(rest.rsplit('.').second);
  }

  /// The source, then a scale and which part of the source, where it has them.
  Values widen() {
    unsigned bits = storageBits(from), count = step.resultWidths().size(),
             selector = 1 + isScaled;
    unsigned first =
        selector < step.arguments.size() ? step.immediate(selector) * count : 0;
    if ((first + uint64_t(count)) * bits > widthOf(step[0]))
      return step.lacks("with this selector");
    Values codes = emit.repack(step[0], bits, first + count);
    return apply(ArrayRef(codes).drop_front(first), 1, emit.constant(64, 0));
  }

  /// Narrows the arguments from `begin` to `end`, which a scale may follow.
  Values narrow(unsigned begin, unsigned end) {
    Values sources;
    for (ArrayRef<Value *> argument : step.arguments.slice(begin, end - begin))
      append_range(sources, argument);
    return apply(sources, end, readMode(emit));
  }

  /// Puts `codes` in the part of the argument `old` that the last one selects.
  Values insert(ArrayRef<Value *> codes, unsigned old) {
    unsigned bits = storageBits(to);
    Values all = emit.repack(step.arguments[old], bits, 32 / bits);
    uint64_t first = step.immediate(step.arguments.size() - 1) * codes.size();
    if (first >= all.size())
      return step.lacks("with this selector");
    copy(codes, all.begin() + first);
    return step.result(all);
  }

private:
  Format parse(StringRef name) const {
    return StringSwitch<Format>(name)
        .Case("f32", Format::F32)
        .Case("f16", Format::F16)
        .Case("bf16", Format::BF16)
        .Case("fp4", Format::E2M1)
        .Default(byteFormat(name, step.chip));
  }

  Values apply(ArrayRef<Value *> sources, unsigned scaleIndex, Value *mode) {
    Value *formats = emit.constant(64, unsigned(from) | unsigned(to) << 8),
          *scale = isScaled ? step[scaleIndex] : emit.constant(64, NoScale);
    Values results;
    for (Value *source : sources)
      results.push_back(
          emit.resize(emit.callPure(convert, formats, source, scale, mode),
                      storageBits(to)));
    return results;
  }

  Step &step;
  Emitter &emit;
  bool isScaled;
  Format from, to;
};

Values lowerWidening(Step &step) { return Conversion(step).widen(); }

/// Two sources, the old value and a selector.
Values lowerPairNarrowing(Step &step) {
  Conversion conversion(step);
  return conversion.insert(conversion.narrow(0, 2), 2);
}

/// The old value, the sources, a scale and a selector.
Values lowerScaledNarrowing(Step &step) {
  Conversion conversion(step);
  return conversion.insert(conversion.narrow(1, step.arguments.size() - 2), 0);
}

/// A vector, and perhaps a scale.
Values lowerVectorNarrowing(Step &step) {
  return step.result(Conversion(step).narrow(0, 1));
}

Values lowerTruncation(Step &step) {
  FloatInstruction how{FloatOp::Convert, Format::F32, Format::F16,
                       Rounding::Zero};
  return {step.emit.floating(how, step[0]), step.emit.floating(how, step[1])};
}

} // namespace

ArrayRef<Rule> conversionRules() {
  static constexpr Rule rules[] = {
      {"cvt.pkrtz", AllChips, lowerTruncation},
      {"cvt.f32.fp8 cvt.f32.bf8 cvt.pk.f32.fp8 cvt.pk.f32.bf8", AllChips,
       lowerWidening},
      {"cvt.pk.fp8.f32 cvt.pk.bf8.f32", AllChips, lowerPairNarrowing},
      {"cvt.scalef32.f32.* cvt.scalef32.pk.f32.* cvt.scalef32.pk.f16.* "
       "cvt.scalef32.pk.bf16.*",
       Gfx950, lowerWidening},
      {"cvt.scalef32.pk.fp8.* cvt.scalef32.pk.bf8.* cvt.scalef32.pk.fp4.*",
       Gfx950, lowerScaledNarrowing},
      {"cvt.f16.fp8 cvt.f16.bf8 cvt.pk.f16.fp8 cvt.pk.f16.bf8", Gfx1250,
       lowerWidening},
      {"cvt.pk.fp8.f16 cvt.pk.bf8.f16 cvt.scalef32.pk8.*", Gfx1250,
       lowerVectorNarrowing}};
  return rules;
}

} // namespace tilewright::simulator::amd
