//===- MemoryAccesses.h - Which memory an op touches ------------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_MEMORYACCESSES_H
#define TILEWRIGHT_ANALYSIS_MEMORYACCESSES_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// A read or write of one buffer, or of one slot of a ring.
struct SharedAccess {
  gpu::AllocOp alloc;
  /// The slot is `ahead` past `index`. With no index, it may be any slot.
  mlir::Value index;
  unsigned ahead = 0;
  bool writes = false;
  /// A read of other CTAs' memory, or an arrival at their mbarriers.
  bool isRemote = false;
  /// Made by the one thread that drives mbarriers and the copy engine.
  bool isLeader = false;
  /// A write by TMA, which all threads see after their wait.
  bool isBox = false;

  /// Of a whole buffer in tensor memory, where each cell has one thread.
  bool isOwn = false;

  bool operator==(const SharedAccess &other) const = default;
  /// Whether the two may touch one byte, and either writes it. Different
  /// buffers can meet only once both have their offsets.
  bool conflictsWith(const SharedAccess &other) const;
};

/// The accesses that `op` itself starts. A free writes its whole ring.
llvm::SmallVector<SharedAccess, 2> getSharedAccesses(mlir::Operation *op);

/// The ring or buffer that `buffer` is a view of; null for an argument.
gpu::AllocOp getAlloc(mlir::Value buffer);

/// The buffer that `op` fills, if it is a copy that joins a group; otherwise
/// null.
mlir::Value getCopiedBuffer(mlir::Operation *op);

/// Whether the user, and not the compiler, waits for the work on `buffer`.
bool isManual(mlir::Value buffer);

/// Whether `op` itself keeps loads of global memory from passing it: a store,
/// a barrier, a volatile load or the wait for another role. Any two pointers
/// may alias, unless the store is marked as unread.
bool ordersGlobalLoads(mlir::Operation *op);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_MEMORYACCESSES_H
