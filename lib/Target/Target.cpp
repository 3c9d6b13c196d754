//===- Target.cpp - The table of GPUs -------------------------------------===//

#include "tilewright/Target/Target.h"

#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace tilewright;

static Target makeNVIDIA(StringRef name, int capability, int64_t sharedKiB,
                         int processors) {
  Target target{.name = name,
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
                .vectorBytes = 16,
                .cacheLineBytes = 128,
                .minAsyncCopyBytes = 4,
                .loadsMatrices = true,
                .storesMatrices = capability >= 90,
                .convertsFloat8 = capability >= 89,
                .addsAtomicVectors = capability >= 90,
                .reducesWarps = true,
                .copiesTensors = capability >= 90,
                .tensorColumns = capability / 10 == 10 ? 512 : 0,
                .hasIntegerTensorMma = capability == 100,
                .cancelsPrograms = capability >= 100};
  for (const MatrixInstruction &instruction : MatrixInstruction::all()) {
    bool float8 = is_contained({MatrixElement::E4M3, MatrixElement::E5M2},
                               instruction.lhsElement);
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

ArrayRef<Target> Target::all() {
  static const Target table[] = {makeNVIDIA("sm_80", 80, 163, 108),
                                 makeNVIDIA("sm_86", 86, 99, 82),
                                 makeNVIDIA("sm_89", 89, 99, 128),
                                 makeNVIDIA("sm_90a", 90, 227, 132),
                                 makeNVIDIA("sm_100a", 100, 227, 148),
                                 makeNVIDIA("sm_103a", 103, 227, 148),
                                 makeNVIDIA("sm_120a", 120, 99, 170)};
  return table;
}

const Target *Target::find(StringRef name) {
  for (const Target &target : all())
    if (target.name == name)
      return &target;
  return nullptr;
}

unsigned Target::laneBits() const { return Log2_32(warpSize); }
