//===- Padding.h - Tiles that repeat to fill a buffer -----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_PADDING_H
#define TILEWRIGHT_LIB_TRANSFORMS_PADDING_H

#include "tilewright/Analysis/AxisFacts.h"
#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// The matrix `tile`, with each `run` elements along `axis` there `times` over.
mlir::Value repeatRuns(mlir::Value tile, unsigned axis, int64_t run,
                       int64_t times);

/// Beside an 8-bit operand, a matrix unit reads 16 e2m1 values from 8 bytes
/// that are followed by 8 of padding.
class NibblePadding {
public:
  /// The copy engine pads rows that start at multiples of this.
  static constexpr int64_t rowBytes = 64;

  explicit NibblePadding(mlir::Operation *root) : root(root) {}

  /// `matrix` with a copy of each 8 bytes along `axis` as their padding. If it
  /// is just a load, another load makes that, and so can still become a copy.
  mlir::Value pad(mlir::Value matrix, unsigned axis);

private:
  mlir::Value padPointers(mlir::Value pointers, unsigned axis);

  mlir::Operation *root;
  /// Made when first needed. Later changes only add values.
  std::optional<AxisFactsAnalysis> facts;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_PADDING_H
