//===- Target.h - A GPU as data ---------------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_TARGET_TARGET_H
#define TILEWRIGHT_TARGET_TARGET_H

#include "tilewright/Target/MatrixInstruction.h"

namespace tilewright {

enum class Vendor : uint8_t { NVIDIA, AMD };

/// The two families of 8-bit floats. `FNUZ` has one zero and one NaN.
enum class Float8Family : uint8_t { None, OCP, FNUZ };

/// A load from shared memory in which each lane reads `2^runBits` adjacent
/// elements, and keeps the one that its lowest bits number from each of as many
/// lanes.
struct TransposingLoad {
  unsigned elementBytes, runBits;
  /// For each bit of the reading lane's number: the bit of the keeping lane's
  /// that it equals, or -1 for the next bit of the element's.
  llvm::SmallVector<int, 6> readers;
};

struct Target {
  Vendor vendor;
  /// The name, triple and features are those of LLVM's back end.
  llvm::StringRef name, triple, features;
  int warpSize;
  int maxWarps;
  /// The processors of the usual card. Only choices of speed rest on it.
  int processors;
  /// The most CTAs that can share one program; 1 without clusters.
  int maxCtas;
  /// The 32-bit registers of one CTA, and the most that a thread can have.
  int registersPerCta, registersPerThread;
  /// The most shared memory that one CTA can have.
  int64_t sharedBytes;
  /// Shared memory has this many banks of 4 bytes.
  unsigned banks;
  /// The bits of a lane's number that vary among the widest reads that the
  /// banks serve together. Any other access is served to adjacent lanes.
  uint32_t phaseLanes;
  /// The widest load or store of one thread, and the unit of the L1 cache.
  unsigned vectorBytes, cacheLineBytes;
  /// Whether a load can take a base for the warp and 32 bits for each lane.
  bool takesOffsets = false;
  /// The narrowest asynchronous copy from global to shared memory; 0 if none.
  unsigned minAsyncCopyBytes = 0;
  /// Whether the lanes of such a copy have to land side by side.
  bool copiesByWarp = false;
  /// Whether it needs no barrier after its own thread's reads of the target.
  bool copiesInOrder = false;
  /// Whether a warp can load, or store, 8x8 matrices of 16-bit words.
  bool loadsMatrices = false, storesMatrices = false;
  llvm::SmallVector<TransposingLoad, 2> transposingLoads;
  /// The 8-bit floats from and to which there are conversions.
  Float8Family float8 = Float8Family::None;
  /// Whether one instruction adds or multiplies two pairs of float32.
  bool packsFloats = false;
  /// Whether an atomic addition takes a vector of floats, and bfloat16.
  bool addsAtomicVectors = false;
  /// Whether one instruction folds an integer of each lane.
  bool reducesWarps = false;
  /// Whether some of a CTA's warps can have a barrier of their own.
  bool namesBarriers = false;
  /// Whether there are TMA, mbarriers and budgets of registers.
  bool copiesTensors = false;
  /// Whether there is a mover (TDM): each warp can start the copy of a box from
  /// a descriptor in its registers. It pads rows, and cannot swizzle them.
  bool movesBoxes = false;
  /// Whether a matrix loop's buffers are laid out for their readers, are filled
  /// through registers if need be, and are refilled right after the loop's
  /// wait.
  bool tailorsLoops = false;
  /// The columns of tensor memory, in which products then accumulate; 0 if
  /// none. Whether such products take integers.
  int tensorColumns = 0;
  bool hasIntegerTensorMma = false;
  /// Whether a program can take over one that has not started.
  bool cancelsPrograms = false;
  /// The most capable come first.
  std::vector<const MatrixInstruction *> matrixInstructions;

  unsigned laneBits() const;
  /// The stages that follow LLVM IR.
  llvm::StringRef getAssemblyName() const {
    return vendor == Vendor::AMD ? "amdgcn" : "ptx";
  }
  llvm::StringRef getBinaryName() const {
    return vendor == Vendor::AMD ? "hsaco" : "cubin";
  }
  /// What messages call the engine that copies boxes.
  llvm::StringRef getEngineName() const { return movesBoxes ? "TDM" : "TMA"; }

  /// Null for an unknown name.
  static const Target *find(llvm::StringRef name);
  static llvm::ArrayRef<Target> all();
};

} // namespace tilewright

#endif // TILEWRIGHT_TARGET_TARGET_H
