//===- MatrixRules.cpp - MFMA and WMMA ------------------------------------===//
//
// D = A * B + C, where A is S x K and B is K x S. One lane decodes the wave's
// operands to doubles, multiplies those, and rounds once.
//
// Lane l holds row l % S of A, and column l % S of B, C and D. The lanes form
// groups of S, which take turns along the other axis, a run of elements each.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "../Program.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

/// One of A and B.
struct Factor {
  /// Its values are looked up here, if it has at most 16 bits.
  const float *table;
  Format format;
  uint8_t bits, run;
  /// Of its first byte in the exchange buffer, and that of its scales.
  uint16_t offset = 0, scaleOffset = 0;
  Format scaleFormat = Format::E8M0;
  /// The scale of block b of row r is in lane `firstLane + r + b * laneStep`,
  /// at the byte `scaleOffset + b * byteStep`.
  uint8_t firstLane = 0;
};

enum class Sum : uint8_t { F32, F64, I32, ClampedI32 };

struct ProductSite : WaveSite {
  unsigned size = 0, depth = 0, groups = 0;
  std::array<Factor, 2> factors = {};
  Sum sum = Sum::F32;
  uint8_t sumRun = 0;
  /// The elements that share a scale, or 0 if there are none.
  uint8_t block = 0;
  uint8_t laneStep = 0, byteStep = 0;
  bool isCounted = true;
};

template <unsigned Bits, typename Decode>
const float *tabulate(Decode decodeBits) {
  static const auto table = [&] {
    std::vector<float> values(1 << Bits);
    for (auto [code, value] : enumerate(values))
      value = float(decodeBits(code));
    return values;
  }();
  return table.data();
}

template <Format F, unsigned Bits>
Factor small() {
  return {tabulate<Bits>([](uint64_t code) { return decode(code, F); }), F,
          Bits, 0};
}

Factor factorOf(Format format) {
  switch (format) {
  case Format::F16:
    return small<Format::F16, 16>();
  case Format::BF16:
    return small<Format::BF16, 16>();
  case Format::E4M3:
    return small<Format::E4M3, 8>();
  case Format::E5M2:
    return small<Format::E5M2, 8>();
  case Format::E4M3FNUZ:
    return small<Format::E4M3FNUZ, 8>();
  case Format::E5M2FNUZ:
    return small<Format::E5M2FNUZ, 8>();
  case Format::E2M3:
    return small<Format::E2M3, 6>();
  case Format::E3M2:
    return small<Format::E3M2, 6>();
  case Format::E2M1:
    return small<Format::E2M1, 4>();
  default:
    return {nullptr, format, uint8_t(storageBits(format)), 0};
  }
}

Factor integerFactor(bool isSigned) {
  return {isSigned ? tabulate<8>([](uint64_t code) { return int8_t(code); })
                   : tabulate<8>([](uint64_t code) { return code; }),
          Format::F32, 8, 0};
}

/// `out` has a row of `site.size` for each k.
void decodeFactor(const ProductSite &site, const Factor &it,
                  const Thread *lanes, double *out) {
  uint64_t mask = maskTrailingOnes<uint64_t>(it.bits);
  for (unsigned group = 0; group < site.groups; ++group)
    for (unsigned r = 0; r < site.size; ++r) {
      const uint8_t *bytes = lanes[group * site.size + r].exchange + it.offset;
      unsigned bit = 0;
      for (unsigned first = group * it.run; first < site.depth;
           first += site.groups * it.run)
        for (unsigned k = first; k < first + it.run; ++k, bit += it.bits) {
          uint64_t code = 0;
          if (it.bits <= 16) {
            std::memcpy(&code, bytes + bit / 8, 2);
            out[k * site.size + r] = it.table[code >> bit % 8 & mask];
          } else {
            std::memcpy(&code, bytes + bit / 8, 8);
            out[k * site.size + r] = decode(code & mask, it.format);
          }
        }
    }
  for (unsigned b = 0; site.block && b < site.depth / site.block; ++b)
    for (unsigned r = 0; r < site.size; ++r) {
      const Thread &lane = lanes[it.firstLane + r + b * site.laneStep];
      double scale = decodeScale(
          lane.exchange[it.scaleOffset + b * site.byteStep], it.scaleFormat);
      for (unsigned k = b * site.block; k < (b + 1) * site.block; ++k)
        out[k * site.size + r] *= scale;
    }
}

template <typename T>
void accumulate(const ProductSite &site, const double *a, const double *b,
                Thread *lanes) {
  constexpr unsigned Width = 16;
  for (unsigned row = 0; row < site.size; ++row) {
    unsigned turn = row / site.sumRun,
             j = turn / site.groups * site.sumRun + row % site.sumRun;
    for (unsigned first = 0; first < site.size; first += Width) {
      Thread *owners = lanes + turn % site.groups * site.size + first;
      std::array<double, Width> sums;
      for (unsigned i = 0; i < Width; ++i)
        sums[i] = owners[i].get<T>(j);
      for (unsigned k = 0; k < site.depth; ++k)
#pragma GCC unroll 16
        for (unsigned i = 0; i < Width; ++i)
          sums[i] += a[k * site.size + row] * b[k * site.size + first + i];
      for (unsigned i = 0; i < Width; ++i) {
        if constexpr (std::is_integral_v<T>)
          owners[i].set(
              j,
              T(int64_t(site.sum == Sum::ClampedI32
                            ? std::clamp<double>(sums[i], INT32_MIN, INT32_MAX)
                            : sums[i])));
        else
          owners[i].set(j, T(sums[i]));
      }
    }
  }
}

void multiply(Thread &thread, const ProductSite &site) {
  Thread *lanes = meetWholeWave(thread, site);
  if (!lanes)
    return;
  if (std::optional<Counters> &counters = thread.cta->counters)
    counters->at(site).matrixInstructions += site.isCounted;
  std::vector<double> &scratch = thread.program->scratch;
  size_t elements = size_t(site.size) * site.depth;
  if (scratch.size() < 2 * elements)
    scratch.resize(2 * elements);
  double *a = scratch.data(), *b = a + elements;
  decodeFactor(site, site.factors[0], lanes, a);
  decodeFactor(site, site.factors[1], lanes, b);
  auto *function = site.sum == Sum::F32   ? accumulate<float>
                   : site.sum == Sum::F64 ? accumulate<double>
                                          : accumulate<int32_t>;
  function(site, a, b, lanes);
}

/// What the name says: "mfma.f32.32x32x16.bf8.fp8", "mfma.f32.16x16x4f32".
ProductSite parseName(const Step &step) {
  ProductSite site{step.site};
  StringRef rest = step.name.drop_front(step.name.find('x') + 1);
  site.size = rest.starts_with("32") ? 32 : 16;
  rest = rest.drop_front(StringRef("16x").size());
  rest.consumeInteger(10, site.depth);
  rest.consume_front(".");
  site.groups = step.emit.kernel.warpSize / site.size;
  auto [first, second] = rest.split('.');
  if (first == "fp8" || first == "bf8") {
    site.factors = {factorOf(byteFormat(first, step.chip)),
                    factorOf(byteFormat(second, step.chip))};
  } else if (first.starts_with("i")) {
    site.factors.fill(integerFactor(true));
    site.sum = Sum::I32;
  } else {
    site.factors.fill(factorOf(first == "f16"    ? Format::F16
                               : first == "bf16" ? Format::BF16
                               : first == "xf32" ? Format::TF32
                               : first == "f64"  ? Format::F64
                                                 : Format::F32));
    site.sum = first == "f64" ? Sum::F64 : Sum::F32;
  }
  bool isWmma = step.chip == Gfx1250;
  site.sumRun = isWmma ? 8 : site.sum == Sum::F64 ? 1 : 4;
  for (Factor &factor : site.factors)
    factor.run = std::min(site.depth / site.groups, isWmma ? 8u : 16u);
  return site;
}

/// The arguments are numbered. `scales` are those of A and B, if there are any.
Values emitProduct(Step &step, ProductSite site, unsigned a, unsigned b,
                   unsigned c, ArrayRef<unsigned> scales = {}) {
  Widths widths = map_to_vector<4>(step.arguments[c], widthOf);
  if (widths != Widths(site.size / site.groups, site.sum == Sum::F64 ? 64 : 32))
    return step.lacks("with this result");
  Values values(step.arguments[c]);
  unsigned offset = sum_of(widths) / 8;
  auto add = [&](ArrayRef<Value *> more, unsigned bits) {
    // Equal parts lie side by side in the exchange buffer.
    unsigned width = std::clamp(bit_floor(widthOf(more.front())), 8u, 32u);
    append_range(values, step.emit.repack(more, width, bits / width));
    return std::exchange(offset, offset + bits / 8);
  };
  for (auto [factor, index] : zip(site.factors, std::array{a, b})) {
    ArrayRef<Value *> operand = step.arguments[index];
    unsigned bits = site.depth / site.groups * factor.bits;
    if (operand.size() * widthOf(operand.front()) < bits)
      return step.lacks("with operands of this size");
    factor.offset = add(operand, bits);
  }
  for (auto [factor, index] : zip(site.factors, scales))
    factor.scaleOffset += add(step[index], widthOf(step[index]));
  step.emit.send(values);
  step.emit.call(multiply, site);
  return step.emit.receive(widths);
}

bool areZero(const Step &step, std::initializer_list<unsigned> indices) {
  return all_of(indices,
                [&](unsigned index) { return step.constant(index) == 0; });
}

Values lowerMfma(Step &step) {
  if (!areZero(step, {3, 4, 5}))
    return step.refuse("with broadcast controls");
  return emitProduct(step, parseName(step), 0, 1, 2);
}

/// Reads the formats of an "f8f6f4" instruction from those arguments.
bool readFormats(const Step &step, ProductSite &site,
                 std::array<unsigned, 2> indices) {
  static constexpr Format Formats[] = {Format::E4M3, Format::E5M2, Format::E2M3,
                                       Format::E3M2, Format::E2M1};
  for (auto [factor, index] : zip(site.factors, indices)) {
    if (step.immediate(index) >= std::size(Formats))
      return false;
    factor = factorOf(Formats[step.immediate(index)]);
    factor.run = factor.bits == 8 ? 16 : 32;
  }
  return true;
}

Values lowerScaledMfma(Step &step) {
  ProductSite site = parseName(step);
  if (!readFormats(step, site, {3, 4}) || step.immediate(5) > 3 ||
      step.immediate(7) > 3)
    return step.lacks("with these formats or scale bytes");
  // The back end then selects the instruction that has no scales.
  if (areZero(step, {6, 8}))
    return emitProduct(step, site, 0, 1, 2);
  site.block = 32;
  site.laneStep = site.size;
  site.factors[0].scaleOffset = step.immediate(5);
  site.factors[1].scaleOffset = step.immediate(7);
  return emitProduct(step, site, 0, 1, 2, {6, 8});
}

constexpr StringLiteral Modifiers = "with a negation or an absolute value";

Values lowerWmma(Step &step) {
  if (!areZero(step, {0, 2, 4}))
    return step.refuse(Modifiers);
  return emitProduct(step, parseName(step), 1, 3, 5);
}

Values lowerByteWmma(Step &step) {
  if (!areZero(step, {2}))
    return step.refuse(Modifiers);
  return emitProduct(step, parseName(step), 0, 1, 3);
}

Values lowerIntegerWmma(Step &step) {
  ProductSite site = parseName(step);
  site.factors[0].table = integerFactor(step.immediate(0)).table;
  site.factors[1].table = integerFactor(step.immediate(2)).table;
  if (step.immediate(7))
    site.sum = Sum::ClampedI32;
  return emitProduct(step, site, 1, 3, 4);
}

/// Each factor has a half of the wave, a format and its scales, from the
/// argument `first` on.
bool readWmmaScales(const Step &step, ProductSite &site, unsigned first) {
  static constexpr Format Scales[] = {Format::E8M0, Format::E5M3, Format::E4M3};
  site.block = step.name.contains("scale16") ? 16 : 32;
  site.byteStep = 1;
  for (auto [factor, index] : zip(site.factors, std::array{first, first + 3})) {
    uint64_t half = step.immediate(index), format = step.immediate(index + 1);
    if (half > 1 || format >= std::size(Scales))
      return false;
    factor.firstLane = 16 * half;
    factor.scaleFormat = Scales[format];
  }
  return true;
}

Values lowerMixedWmma(Step &step) {
  ProductSite site = parseName(step);
  if (!readFormats(step, site, {0, 2}))
    return step.lacks("with these formats");
  if (!areZero(step, {4}))
    return step.refuse(Modifiers);
  if (!step.name.contains("scale"))
    return emitProduct(step, site, 1, 3, 5);
  if (!readWmmaScales(step, site, 6))
    return step.lacks("with these scales");
  return emitProduct(step, site, 1, 3, 5, {8, 11});
}

/// Two products of 16 rows, each with half of the registers of A and C, and
/// A's scales from its half of the wave.
Values lowerTallWmma(Step &step) {
  enum { A, B, Modifier, C };
  ProductSite site = parseName(step);
  site.factors.fill(factorOf(Format::E2M1));
  site.factors[0].run = site.factors[1].run = 32;
  if (!areZero(step, {Modifier}))
    return step.refuse(Modifiers);
  if (!readWmmaScales(step, site, 4) || step.arguments[A].size() != 16 ||
      step.arguments[C].size() != 16)
    return step.lacks("with these operands");
  Values results;
  for (size_t half : {0, 1}) {
    SmallVector<ArrayRef<Value *>> arguments(step.arguments);
    for (unsigned index : {A, C})
      arguments[index] = arguments[index].slice(8 * half, 8);
    Step part = step;
    part.arguments = arguments;
    site.factors[0].firstLane = 16 * half;
    site.isCounted = half == 0;
    results.append(emitProduct(part, site, A, B, C, {6, 9}));
  }
  return step.result(results);
}

} // namespace

ArrayRef<Rule> matrixRules() {
  static constexpr Rule rules[] = {
      {"mfma.f32.16x16x16f16 mfma.f32.32x32x8f16 mfma.f32.16x16x16bf16.1k "
       "mfma.f32.32x32x8bf16.1k mfma.f32.16x16x32.fp8.* "
       "mfma.f32.16x16x32.bf8.* mfma.f32.32x32x16.fp8.* "
       "mfma.f32.32x32x16.bf8.* mfma.i32.16x16x32.i8 mfma.i32.32x32x16.i8 "
       "mfma.f32.16x16x4f32 mfma.f32.32x32x2f32 mfma.f64.16x16x4f64",
       Cdna, lowerMfma, Scope::Wave},
      {"mfma.f32.16x16x8.xf32 mfma.f32.32x32x4.xf32", Gfx942, lowerMfma,
       Scope::Wave},
      {"mfma.f32.16x16x32.f16 mfma.f32.32x32x16.f16 mfma.f32.16x16x32.bf16 "
       "mfma.f32.32x32x16.bf16 mfma.i32.16x16x64.i8 mfma.i32.32x32x32.i8",
       Gfx950, lowerMfma, Scope::Wave},
      {"mfma.scale.*", Gfx950, lowerScaledMfma, Scope::Wave},
      {"wmma.f32.16x16x32.f16 wmma.f32.16x16x32.bf16 wmma.f32.16x16x4.f32",
       Gfx1250, lowerWmma, Scope::Wave},
      {"wmma.f32.16x16x64.* wmma.f32.16x16x128.fp8.* wmma.f32.16x16x128.bf8.*",
       Gfx1250, lowerByteWmma, Scope::Wave},
      {"wmma.i32.16x16x64.iu8", Gfx1250, lowerIntegerWmma, Scope::Wave},
      {"wmma.f32.16x16x128.f8f6f4 wmma.scale.f32.16x16x128.f8f6f4 "
       "wmma.scale16.f32.16x16x128.f8f6f4",
       Gfx1250, lowerMixedWmma, Scope::Wave},
      {"wmma.scale.f32.32x16x128.f4 wmma.scale16.f32.32x16x128.f4", Gfx1250,
       lowerTallWmma, Scope::Wave},
      {"wmma.f32.16x16x16.*", NoChip, nullptr}};
  return rules;
}

} // namespace tilewright::simulator::amd
