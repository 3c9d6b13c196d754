//===- Arrays.h - Which array an access reaches -----------------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_ARRAYS_H
#define TILEWRIGHT_ANALYSIS_ARRAYS_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "llvm/ADT/MapVector.h"

namespace tilewright {

/// The pointers of a load, store, atomic or copy; null for any other op.
mlir::Value getGlobalPointer(mlir::Operation *op);

/// The arguments that `pointer` may come from. A null entry stands for any.
llvm::SmallVector<mlir::Value, 2> findRoots(mlir::Value pointer);

/// The same for an access, by the copy engine too; none for any other op.
llvm::SmallVector<mlir::Value, 2> findRoots(mlir::Operation *access);

/// A kernel's accesses, by each root that they may have.
struct ArrayUses {
  explicit ArrayUses(mlir::Operation *kernel);

  llvm::MapVector<mlir::Value, llvm::SmallVector<mlir::Operation *, 2>> reads,
      writes;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_ARRAYS_H
