//===- BoxMove.h - Copies by a mover ----------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_BOXMOVE_H
#define TILEWRIGHT_PLANNING_BOXMOVE_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "llvm/Support/Error.h"

namespace tilewright {

/// One instruction in each warp. The first `parts` warps each move `part`, one
/// after another along `axis`, and the others move nothing.
struct BoxMove {
  llvm::SmallVector<int64_t, 5> part;
  unsigned axis = 0;
  int64_t parts = 1, partBytes = 0;
  /// The buffer's gaps, for a load. A store's `part` has them as more columns.
  int64_t intervalBytes = 0, gapBytes = 0;
};

/// The error gives the rule that the buffer breaks.
llvm::Expected<BoxMove> planBoxMove(gpu::BufferType buffer, bool isStore,
                                    unsigned warpBits);

/// How many of a map's first axes a box of `shape` does not extend along. They
/// only move its address, so their coordinates and strides may have any sign.
unsigned countFlatAxes(gpu::MakeMapOp map, llvm::ArrayRef<int64_t> shape);

} // namespace tilewright

#endif
