//===- Products.h - Where the operands of dots come from --------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_PRODUCTS_H
#define TILEWRIGHT_ANALYSIS_PRODUCTS_H

#include "tilewright/Dialect/Tile/Tile.h"

namespace tilewright {

/// The first value that `matches`, of `value` and the tiles of its shape that
/// it is computed from element by element.
mlir::Value findSource(mlir::Value value,
                       llvm::function_ref<bool(mlir::Value)> matches);

/// The axis along which the matrix `value` was contiguous in global memory.
unsigned getNaturalAxis(mlir::Value value);

/// `value` before any permutes, reshapes and bitcasts.
mlir::Value skipViews(mlir::Value value);

/// Whether each trip of `loop` computes `value` in registers, rather than just
/// loading it.
bool isComputedIn(mlir::scf::ForOp loop, mlir::Value value);

/// Whether, inside `loop`, what one dot gives may reach what one multiplies.
bool chainsProducts(mlir::scf::ForOp loop);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_PRODUCTS_H
