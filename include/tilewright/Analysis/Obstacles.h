//===- Obstacles.h - What ties a kernel to how it was written ---*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_OBSTACLES_H
#define TILEWRIGHT_ANALYSIS_OBSTACLES_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// Why the kernel depends on its threads being those that were asked for, or
/// nothing.
llvm::StringRef findThreadDependence(mlir::Operation *root);

/// Why the order of the kernel's loads is more than its stores demand, or
/// nothing.
llvm::StringRef findSynchronization(mlir::Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_OBSTACLES_H
