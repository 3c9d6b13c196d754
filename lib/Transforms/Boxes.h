//===- Boxes.h - Pointers that are marked as a box -------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_BOXES_H
#define TILEWRIGHT_LIB_TRANSFORMS_BOXES_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// Erases `op`, and the arithmetic that only it needed, up to any mark.
inline void eraseWithSources(mlir::Operation *op) {
  llvm::SetVector<mlir::Operation *> dead;
  dead.insert(op);
  while (!dead.empty()) {
    op = dead.pop_back_val();
    llvm::SetVector<mlir::Value> operands(llvm::from_range, op->getOperands());
    op->erase();
    for (mlir::Value operand : operands)
      if (mlir::Operation *source = operand.getDefiningOp();
          source && source->use_empty() && source->getNumRegions() == 0 &&
          mlir::isMemoryEffectFree(source) &&
          !llvm::isa<gpu::BoxPointersOp>(source))
        dead.insert(source);
  }
}

/// Removes the mark, and its map if nothing else uses that.
inline void dropBox(gpu::BoxPointersOp box) {
  box.replaceAllUsesWith(box.getSource());
  eraseWithSources(box);
}

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_BOXES_H
