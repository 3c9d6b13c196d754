//===- AMD.cpp - AMD's GPUs and their matrix instructions -----------------===//
//
// The hardware is given `rhs` as its A and `lhs` as its B. It then computes the
// transposed product, in which a lane has neighbouring columns of one row.
//
// Without scales, any order along K serves if both operands share it. So a lane
// takes 16 adjacent bytes, for several instructions if need be, or else the
// columns that it has of a result.
//===----------------------------------------------------------------------===//

#include "Vendors.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace tilewright;
using enum MatrixElement;

namespace {
enum Chips : uint8_t { Gfx942 = 1, Gfx950 = 2, Cdna = 3, Gfx1250 = 4 };

struct Form {
  Chips chips;
  std::string intrinsic;
  MatrixElement lhs, rhs;
  /// M and N, and the K of one instruction.
  int64_t size, k;
  bool isScaled = false;
};
} // namespace

static constexpr int64_t vectorBytes = 16, scaleBlock = 32;

/// Lanes step along rows first. A lane has runs of `run` of the `columns`.
static Fragment makeFragment(const Form &form, int64_t columns, int64_t run) {
  int64_t groups = (form.chips == Gfx1250 ? 32 : 64) / form.size;
  Fragment fragment;
  for (int64_t step = 1; step < form.size; step *= 2)
    fragment.lanes.push_back({step, 0});
  for (int64_t step = 1; step < columns; step *= 2)
    (step >= run && step < run * groups ? fragment.lanes : fragment.elements)
        .push_back({0, step});
  return fragment;
}

static int64_t getResultRun(const Form &form) {
  return form.chips == Gfx1250 ? 8 : form.lhs == F64 ? 1 : 4;
}

/// The elements of an operand that one lane gives to one instruction.
static int64_t countPerLane(const Form &form) {
  return form.k * form.size / (form.chips == Gfx1250 ? 32 : 64);
}

static MatrixInstruction makeInstruction(const Form &form, int64_t repeats,
                                         bool isChained) {
  MatrixInstruction it;
  it.name = formatv("{0}.{1}.{2}{3}{4}{5}", form.intrinsic, getName(form.lhs),
                    getName(form.rhs), form.isScaled ? ".ue8m0" : "",
                    repeats > 1 ? ".x" + std::to_string(repeats) : "",
                    isChained ? ".chained" : "");
  it.intrinsic = form.intrinsic;
  it.repeats = repeats;
  it.lhsElement = form.lhs;
  it.rhsElement = form.rhs;
  it.accElement = form.lhs == S8 ? S32 : form.lhs == F64 ? F64 : F32;
  it.m = it.n = it.maxN = form.size;
  it.k = form.k * repeats;
  it.isAsync = it.transposes = false;
  it.isLarge = form.size > 16;
  it.isChained = isChained;
  it.acc = makeFragment(form, form.size, getResultRun(form));
  for (unsigned index : {0, 1}) {
    int64_t run = std::min(countPerLane(form) * repeats / it.packing(index),
                           vectorBytes / getBytes(form.lhs));
    (index ? it.rhs : it.lhs) = makeFragment(
        form, it.k / it.packing(index), isChained ? getResultRun(form) : run);
  }
  for (Fragment::Step &step :
       concat<Fragment::Step>(it.rhs.elements, it.rhs.lanes))
    std::swap(step.row, step.column);
  if (!form.isScaled)
    return it;
  it.scaleBlock = scaleBlock;
  // MFMA finds each block's scale in a lane of its own, and WMMA all of them in
  // the lower half of the wave.
  it.scaleLanes[0] = makeFragment(form, it.k / scaleBlock, 1).lanes;
  if (form.chips == Gfx1250)
    it.scaleLanes[0].back() = {0, 0};
  it.scaleLanes[1] = it.scaleLanes[0];
  return it;
}

/// For each pair of types, the fastest come first.
static std::vector<Form> getForms() {
  std::vector<Form> forms;
  auto addLikeOperands =
      [&](MatrixElement input,
          std::initializer_list<std::tuple<Chips, const char *, int, int>>
              rows) {
        for (auto [chips, intrinsic, size, k] : rows)
          forms.push_back({chips, intrinsic, input, input, size, k});
      };
  addLikeOperands(F16, {{Gfx950, "mfma.f32.32x32x16.f16", 32, 16},
                        {Gfx950, "mfma.f32.16x16x32.f16", 16, 32},
                        {Cdna, "mfma.f32.32x32x8f16", 32, 8},
                        {Cdna, "mfma.f32.16x16x16f16", 16, 16},
                        {Gfx1250, "wmma.f32.16x16x32.f16", 16, 32}});
  addLikeOperands(BF16, {{Gfx950, "mfma.f32.32x32x16.bf16", 32, 16},
                         {Gfx950, "mfma.f32.16x16x32.bf16", 16, 32},
                         {Cdna, "mfma.f32.32x32x8bf16.1k", 32, 8},
                         {Cdna, "mfma.f32.16x16x16bf16.1k", 16, 16},
                         {Gfx1250, "wmma.f32.16x16x32.bf16", 16, 32}});
  addLikeOperands(S8, {{Gfx950, "mfma.i32.16x16x64.i8", 16, 64},
                       {Cdna, "mfma.i32.16x16x32.i8", 16, 32},
                       {Gfx1250, "wmma.i32.16x16x64.iu8", 16, 64}});
  addLikeOperands(TF32, {{Gfx942, "mfma.f32.16x16x8.xf32", 16, 8}});
  addLikeOperands(F32, {{Cdna, "mfma.f32.32x32x2f32", 32, 2},
                        {Cdna, "mfma.f32.16x16x4f32", 16, 4},
                        {Gfx1250, "wmma.f32.16x16x4.f32", 16, 4}});
  addLikeOperands(F64, {{Cdna, "mfma.f64.16x16x4f64", 16, 4}});

  auto addAnyFormat = [&](MatrixElement lhs, MatrixElement rhs, bool isScaled) {
    forms.push_back(
        {Gfx950, "mfma.scale.f32.32x32x64.f8f6f4", lhs, rhs, 32, 64, isScaled});
    forms.push_back({Gfx950, "mfma.scale.f32.16x16x128.f8f6f4", lhs, rhs, 16,
                     128, isScaled});
    if (isScaled)
      forms.push_back({Gfx1250, "wmma.scale.f32.16x16x128.f8f6f4", lhs, rhs, 16,
                       128, true});
  };
  for (MatrixElement lhs : {E4M3, E5M2}) {
    for (MatrixElement rhs : {E4M3, E5M2}) {
      addAnyFormat(lhs, rhs, false);
      std::string types = formatv("{0}.{1}", rhs == E4M3 ? "fp8" : "bf8",
                                  lhs == E4M3 ? "fp8" : "bf8");
      for (auto [shape, size, k] :
           {std::tuple("32x32x16", 32, 16), {"16x16x32", 16, 32}}) {
        std::string intrinsic = formatv("mfma.f32.{0}.{1}", shape, types);
        forms.push_back({Gfx950, intrinsic, lhs, rhs, size, k});
        forms.push_back({Gfx942, intrinsic, lhs == E4M3 ? E4M3FNUZ : E5M2FNUZ,
                         rhs == E4M3 ? E4M3FNUZ : E5M2FNUZ, size, k});
      }
      for (int64_t k : {128, 64})
        forms.push_back({Gfx1250, formatv("wmma.f32.16x16x{0}.{1}", k, types),
                         lhs, rhs, 16, k});
    }
  }
  for (MatrixElement lhs : {E4M3, E5M2, E2M1})
    for (MatrixElement rhs : {E4M3, E5M2, E2M1})
      addAnyFormat(lhs, rhs, true);
  return forms;
}

static ArrayRef<std::pair<Chips, MatrixInstruction>> getInstructions() {
  static const auto table = [] {
    std::vector<std::pair<Chips, MatrixInstruction>> rows;
    for (const Form &form : getForms()) {
      int64_t widest = vectorBytes / getBytes(form.lhs);
      for (int64_t repeats = std::max<int64_t>(widest / countPerLane(form), 1);
           repeats; repeats /= 2) {
        if (!form.isScaled && form.lhs != F64 &&
            std::min(countPerLane(form) * repeats, widest) > getResultRun(form))
          rows.emplace_back(form.chips, makeInstruction(form, repeats, true));
        rows.emplace_back(form.chips, makeInstruction(form, repeats, false));
      }
    }
    return rows;
  }();
  return table;
}

Target tilewright::makeAMD(StringRef name, int chip, int64_t sharedKiB,
                           int processors) {
  bool isCdna = chip < 1000;
  Target target{.vendor = Vendor::AMD,
                .name = name,
                .triple = "amdgcn-amd-amdhsa",
                .features = "",
                .warpSize = isCdna ? 64 : 32,
                .maxWarps = isCdna ? 16 : 32,
                .processors = processors,
                .maxCtas = 1,
                .registersPerCta = 131072,
                .registersPerThread = isCdna ? 256 : 1024,
                .sharedBytes = sharedKiB * 1024,
                .banks = chip == 942 ? 32U : 64U,
                .phaseLanes = chip == 942 ? 0b10011U : 0b11011U,
                .vectorBytes = vectorBytes,
                .cacheLineBytes = 128,
                .takesOffsets = isCdna,
                // gfx942 copies only 4 bytes a lane, which is slower than a
                // trip through registers.
                .minAsyncCopyBytes = chip == 942   ? 0U
                                     : chip == 950 ? 16U
                                                   : 4U,
                .copiesByWarp = chip == 950,
                .float8 = chip == 942 ? Float8Family::FNUZ : Float8Family::OCP,
                .packsFloats = true,
                .movesBoxes = !isCdna,
                .tailorsLoops = true};
  if (chip == 950)
    target.transposingLoads = {{2, 2, {2, 3, -1, -1, 4, 5}},
                               {1, 3, {3, -1, -1, -1, 4, 5}}};
  if (chip == 1250)
    target.transposingLoads = {{2, 3, {-1, -1, -1, 3, 4}},
                               {1, 3, {-1, -1, 3, -1, 4}}};
  for (const auto &[chips, instruction] : getInstructions())
    if (chips & (chip == 942 ? Gfx942 : chip == 950 ? Gfx950 : Gfx1250))
      target.matrixInstructions.push_back(&instruction);
  return target;
}
