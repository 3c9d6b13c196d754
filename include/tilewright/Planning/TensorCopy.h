//===- TensorCopy.h - Moves by the tensor copy engine ----------*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_TENSORCOPY_H
#define TILEWRIGHT_PLANNING_TENSORCOPY_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"
#include "tilewright/Launch/Recipe.h"

namespace tilewright {

/// The engine writes and reads shared memory at multiples of this.
inline constexpr int64_t tensorCopyAlignment = 128;
inline constexpr int64_t tensorMapBytes = 128;

/// The instructions that move one CTA's share of a buffer: one for each origin.
struct TensorCopy {
  /// Which map they use: of the launch's, or of those that the kernel builds.
  unsigned map = 0;
  bool isBuilt = false;
  llvm::SmallVector<int64_t, 5> box;
  unsigned swizzleBytes = 0;
  llvm::SmallVector<llvm::SmallVector<int64_t, 5>, 4> origins;
  /// In a multicast, each CTA's boxes lie `box[partAxis]` further along that
  /// axis than those of the one before. With no such axis, the first loads for
  /// all.
  std::optional<unsigned> partAxis;
};

struct BuiltMap {
  gpu::MakeMapOp made;
  /// Its expressions mean nothing.
  launch::TensorMap map;
  /// The size of its ring in scratch memory.
  unsigned places = 1;
};

struct TensorCopies {
  /// What the launch builds, and passes after the kernel's own parameters.
  std::vector<launch::TensorMap> maps;
  llvm::SmallVector<BuiltMap, 0> built;
  llvm::DenseMap<mlir::Operation *, TensorCopy> copies;

  /// Where a built map lies in its CTA's scratch memory.
  int64_t getScratchOffset(size_t number) const;
  int64_t getScratchBytes() const { return getScratchOffset(built.size()); }
};

/// If not, the kernel has to build it.
bool isBuiltByLaunch(gpu::MakeMapOp map);

/// Emits an error for a buffer or a map that the engine cannot take.
mlir::FailureOr<TensorCopies> planTensorCopies(mlir::func::FuncOp kernel,
                                               const gpu::Machine &machine);

/// Whether the engine can move a box of `map` to or from each slot of a ring of
/// `buffer`s.
bool canCopyBox(mlir::Value map, gpu::BufferType buffer);

/// The bytes that `copy` counts on the mbarrier of each CTA.
int64_t countBoxBytes(gpu::BoxCopyOp copy);

/// The bits of a CTA's number along which `buffer` has copies.
uint32_t getCopyingCtas(const SharedLayout &buffer,
                        const gpu::Machine &machine);
/// The bits of its place in the cluster along which a multicast spreads.
uint32_t getMulticastCtas(gpu::BufferType buffer, const gpu::Machine &machine);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_TENSORCOPY_H
