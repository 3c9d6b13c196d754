//===- NVIDIA.cpp - NVIDIA's GPUs and their matrix instructions -----------===//

#include "Vendors.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace tilewright;
using enum MatrixElement;

/// `mma.sync` and `wgmma` share their fragments: each consumes 32 bytes of K,
/// four lanes hold 16 of them, and `wgmma` stacks four warps along M.
static MatrixInstruction makeInstruction(bool warpGroup, MatrixElement lhs,
                                         MatrixElement rhs, MatrixElement acc) {
  int64_t perWord = 4 / getBytes(lhs);
  MatrixInstruction it;
  it.name = formatv("{0}.{1}.{2}.{3}", warpGroup ? "wgmma" : "mma",
                    getName(acc), getName(lhs), getName(rhs));
  it.lhsElement = lhs;
  it.rhsElement = rhs;
  it.accElement = acc;
  it.m = warpGroup ? 64 : 16;
  it.n = warpGroup && lhs == S8 ? 16 : 8;
  it.k = 8 * perWord;
  it.maxN = warpGroup ? 256 : it.n;
  it.isAsync = warpGroup;
  it.transposes = getBytes(lhs) == 2;

  for (int64_t step = 1; step < perWord; step *= 2) {
    it.lhs.elements.push_back({0, step});
    it.rhs.elements.push_back({step, 0});
  }
  it.lhs.elements.append({{8, 0}, {0, 4 * perWord}});
  it.rhs.elements.push_back({4 * perWord, 0});
  it.acc.elements = {{0, 1}, {8, 0}};
  if (it.n == 16)
    it.acc.elements.push_back({0, 8});
  it.lhs.lanes = {{0, perWord}, {0, 2 * perWord}, {1, 0}, {2, 0}, {4, 0}};
  it.rhs.lanes = {{perWord, 0}, {2 * perWord, 0}, {0, 1}, {0, 2}, {0, 4}};
  it.acc.lanes = {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}};
  if (warpGroup)
    it.lhs.warps = it.acc.warps = {{16, 0}, {32, 0}};
  return it;
}

/// Two packed operands have the fragments of bytes. Otherwise a lane holds one
/// word of the packed one, and so the same eight adjacent values of the other:
/// within a block, the order along K is free.
static MatrixInstruction makeScaled(MatrixElement lhs, MatrixElement rhs,
                                    MatrixElement scale) {
  MatrixInstruction it = makeInstruction(false, lhs, rhs, F32);
  it.name += ("." + getName(scale)).str();
  it.scaleElement = scale;
  it.scaleBlock = scale == UE8M0 ? 32 : 16;
  it.scaleLanes[0] = {{8, 0}, {-1, 0}, {1, 0}, {2, 0}, {4, 0}};
  it.scaleLanes[1] = {{-1, 0}, {-1, 0}, {1, 0}, {2, 0}, {4, 0}};
  if (lhs == E2M1 && rhs == E2M1) {
    it.k *= 2;
  } else if (lhs == E2M1) {
    it.lhs.elements.pop_back();
    it.rhs.elements.back() = {4, 0};
    it.rhs.lanes[0] = {8, 0};
    it.rhs.lanes[1] = {16, 0};
  } else if (rhs == E2M1) {
    it.rhs.elements.pop_back();
    it.lhs.elements.back() = {0, 4};
    it.lhs.lanes[0] = {0, 8};
    it.lhs.lanes[1] = {0, 16};
  }
  return it;
}

static ArrayRef<MatrixInstruction> getInstructions() {
  static const std::vector<MatrixInstruction> table = [] {
    std::vector<MatrixInstruction> rows;
    for (bool warpGroup : {true, false}) {
      for (MatrixElement input : {F16, BF16, TF32})
        rows.push_back(makeInstruction(warpGroup, input, input, F32));
      rows.push_back(makeInstruction(warpGroup, S8, S8, S32));
      for (MatrixElement lhs : {E4M3, E5M2})
        for (MatrixElement rhs : {E4M3, E5M2})
          rows.push_back(makeInstruction(warpGroup, lhs, rhs, F32));
    }
    for (MatrixElement lhs : {E4M3, E5M2, E2M1})
      for (MatrixElement rhs : {E4M3, E5M2, E2M1})
        rows.push_back(makeScaled(lhs, rhs, UE8M0));
    rows.push_back(makeScaled(E2M1, E2M1, UE4M3));
    return rows;
  }();
  return table;
}

Target tilewright::makeNVIDIA(StringRef name, int capability, int64_t sharedKiB,
                              int processors) {
  Target target{.vendor = Vendor::NVIDIA,
                .name = name,
                .triple = "nvptx64-nvidia-cuda",
                .features = "+ptx90",
                .warpSize = 32,
                .maxWarps = 32,
                .processors = processors,
                .maxCtas = capability >= 90 ? 16 : 1,
                .registersPerCta = 65536,
                .registersPerThread = 255,
                .sharedBytes = sharedKiB * 1024,
                .banks = 32,
                .phaseLanes = 0b111,
                .vectorBytes = 16,
                .cacheLineBytes = 128,
                .minAsyncCopyBytes = 4,
                .copiesInOrder = true,
                .loadsMatrices = true,
                .storesMatrices = capability >= 90,
                .float8 =
                    capability >= 89 ? Float8Family::OCP : Float8Family::None,
                .addsAtomicVectors = capability >= 90,
                .reducesWarps = true,
                .namesBarriers = true,
                .copiesTensors = capability >= 90,
                .tensorColumns = capability / 10 == 10 ? 512 : 0,
                .hasIntegerTensorMma = capability == 100,
                .cancelsPrograms = capability >= 100};
  for (const MatrixInstruction &instruction : getInstructions()) {
    bool float8 = is_contained({E4M3, E5M2}, instruction.lhsElement);
    if (instruction.scaleBlock && capability != 120)
      continue;
    // On sm_90, ptxas widens the 8-bit floats of `mma.sync`, and gets constants
    // wrong.
    if (instruction.isAsync ? capability == 90
                            : !float8 || capability == 89 || capability == 120)
      target.matrixInstructions.push_back(&instruction);
  }
  return target;
}
