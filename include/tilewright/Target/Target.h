//===- Target.h - A GPU as data ---------------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_TARGET_TARGET_H
#define TILEWRIGHT_TARGET_TARGET_H

#include "tilewright/Target/MatrixInstruction.h"

namespace tilewright {

struct Target {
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
  /// The widest load or store of one thread, and the unit of the L1 cache.
  unsigned vectorBytes, cacheLineBytes;
  /// The narrowest asynchronous copy from global to shared memory; 0 if none.
  unsigned minAsyncCopyBytes;
  /// Whether a warp can load, or store, 8x8 matrices of 16-bit words.
  bool loadsMatrices, storesMatrices;
  /// Whether there are conversions from and to the 8-bit floats.
  bool convertsFloat8;
  /// Whether an atomic addition takes a vector of floats, and bfloat16.
  bool addsAtomicVectors;
  /// Whether one instruction folds an integer of each lane.
  bool reducesWarps;
  /// Whether there are a tensor copy engine, mbarriers and budgets of
  /// registers.
  bool copiesTensors;
  /// The columns of tensor memory, in which products then accumulate; 0 if
  /// none. Whether such products take integers.
  int tensorColumns;
  bool hasIntegerTensorMma;
  /// Whether a program can take over one that has not started.
  bool cancelsPrograms;
  /// The most capable come first.
  std::vector<const MatrixInstruction *> matrixInstructions;

  unsigned laneBits() const;

  /// Null for an unknown name.
  static const Target *find(llvm::StringRef name);
  static llvm::ArrayRef<Target> all();
};

} // namespace tilewright

#endif // TILEWRIGHT_TARGET_TARGET_H
