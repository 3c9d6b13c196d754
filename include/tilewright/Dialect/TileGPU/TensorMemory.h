//===- TensorMemory.h - Where tiles lie in tensor memory --------*- C++ -*-===//
//
// A CTA's tensor memory is 128 lanes by some columns of 32-bit cells, and warp
// w reaches only the quarter w % 4 of the lanes.
//
// A matrix has a row in each lane, and each 128 rows take columns of their own.
// One of 64 rows has 16 in each quarter. Scales have row r in lane r % 32 of
// every quarter, four to a cell; 128 rows by 4 scales are a chunk of four
// columns, and chunks go down the rows first.
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILEGPU_TENSORMEMORY_H
#define TILEWRIGHT_DIALECT_TILEGPU_TENSORMEMORY_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright::gpu {

inline constexpr int64_t tensorLanes = 128, cellBytes = 4, chunkScales = 4;
/// What one instruction reads along K of each operand, and its most columns.
inline constexpr int64_t tensorStepBytes = 32, mostTensorColumns = 256;

/// One CTA's share of a buffer in tensor memory.
class TensorPlacement {
public:
  explicit TensorPlacement(BufferType buffer);
  /// What keeps `layout` from lying at `place`; empty if nothing does.
  static llvm::StringRef findObstacle(mlir::Type element,
                                      const SharedLayout &layout, Place place);

  int64_t perCell() const { return elementsPerCell; }
  /// Whether it has 64 rows, and so uses half of each quarter.
  bool isHalf() const { return place != Place::scales && share.span(0) == 64; }
  /// The extents that are read and written, padding included.
  const Box &padded() const { return paddedShare; }
  /// The columns that a store fills, which are all that any product adds to.
  int64_t storedColumns() const;
  /// The column of an element, from the buffer's first.
  int64_t columnOf(int64_t row, int64_t column) const;
  int64_t numColumns() const;
  /// The layout in which the warps of `machine`, four or more, reach it.
  Layout getLayout(const Machine &machine) const;

private:
  const SharedLayout &layout;
  Place place;
  Box share, paddedShare;
  int64_t elementsPerCell, rowBlocks, pitch;
};

/// A buffer in tensor memory for a tile that `ctas` share out.
BufferType getTensorBuffer(mlir::Type element, const Box &box,
                           const BitMatrix &ctas, Place place);

/// The layout in shared memory from which scales can be copied.
SharedLayout getScaleChunks(const Box &box);

/// The instructions that make up a `tile_gpu.tensor_mma`, in one CTA's terms.
struct TensorMmaShape {
  /// The rows of one instruction, and the multiple that its columns must be.
  int64_t rows, columnStep;
  /// The columns of all, and the bytes along K.
  int64_t columns, depthBytes;
  /// The scales of each row that one instruction reads; 0 if there are none.
  int64_t scalesPerStep = 0;

  explicit TensorMmaShape(TensorMmaOp mma);
  static int64_t getColumnStep(mlir::Type rhsElement, bool isScaled,
                               bool isContiguousAlongK, bool isPair);
};

} // namespace tilewright::gpu

#endif // TILEWRIGHT_DIALECT_TILEGPU_TENSORMEMORY_H
