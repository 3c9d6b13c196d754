//===- Accumulation.h - MMAs whose results need no wait ---------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_ACCUMULATION_H
#define TILEWRIGHT_ANALYSIS_ACCUMULATION_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// Whether `op` is an MMA that runs in the background, into registers.
bool isAsyncMma(mlir::Operation *op);
/// Likewise, but perhaps into tensor memory.
bool multipliesInBackground(mlir::Operation *op);

/// How a product under `root` shares out a result of this shape among the CTAs,
/// if there is one.
std::optional<BitMatrix> findProductCtas(mlir::Operation *root,
                                         const Box &shape, unsigned ctaBits);

/// Whether `value`, a result of `source`, is used only as the accumulator of a
/// like MMA in its own block, which may start before `source` is done.
bool feedsLikeMma(mlir::Value value, gpu::MmaOp source);

/// Whether each asynchronous MMA of `loop` feeds a like one, in this iteration
/// or the next. Only then can MMAs stay in flight round the loop: ptxas
/// serialises them if the body waits for some while others are pending.
bool onlyAccumulates(mlir::scf::ForOp loop);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_ACCUMULATION_H
