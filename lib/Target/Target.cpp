//===- Target.cpp - The table of GPUs -------------------------------------===//

#include "Vendors.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace tilewright;

ArrayRef<Target> Target::all() {
  static const Target table[] = {makeNVIDIA("sm_80", 80, 163, 108),
                                 makeNVIDIA("sm_86", 86, 99, 82),
                                 makeNVIDIA("sm_89", 89, 99, 128),
                                 makeNVIDIA("sm_90a", 90, 227, 132),
                                 makeNVIDIA("sm_100a", 100, 227, 148),
                                 makeNVIDIA("sm_103a", 103, 227, 148),
                                 makeNVIDIA("sm_120a", 120, 99, 170),
                                 makeAMD("gfx942", 942, 64, 304),
                                 makeAMD("gfx950", 950, 160, 256),
                                 makeAMD("gfx1250", 1250, 320, 256)};
  return table;
}

const Target *Target::find(StringRef name) {
  for (const Target &target : all())
    if (target.name == name)
      return &target;
  return nullptr;
}

unsigned Target::laneBits() const { return Log2_32(warpSize); }

const MatrixInstruction *MatrixInstruction::find(StringRef name) {
  static const auto byName = [] {
    StringMap<const MatrixInstruction *> all;
    for (const Target &target : Target::all())
      for (const MatrixInstruction *it : target.matrixInstructions)
        all[it->name] = it;
    return all;
  }();
  return byName.lookup(name);
}
