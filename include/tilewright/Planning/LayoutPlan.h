//===- LayoutPlan.h - A layout for each tile of a kernel --------*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_LAYOUTPLAN_H
#define TILEWRIGHT_PLANNING_LAYOUTPLAN_H

#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Planning/GlobalCopy.h"

namespace tilewright {

struct LayoutPlan {
  /// The layout in which each tile is made, and that in which each use wants
  /// it. Where they differ, the tile is converted.
  llvm::DenseMap<mlir::Value, Layout> definitions;
  llvm::DenseMap<mlir::OpOperand *, Layout> uses;
  /// Arithmetic on indices and scalars alone. It has no layout of its own, and
  /// is computed again in each layout that is wanted.
  llvm::SetVector<mlir::Operation *> recomputed;
};

LayoutPlan planLayouts(mlir::Operation *root, const gpu::Machine &machine);

/// How the tile that a load, store or copy moves lies in global memory.
GlobalAccess getGlobalAccess(mlir::Value pointer, tile::AccessAttr access);

/// Likewise, with no wider a vector than the target can update at once.
GlobalAccess getGlobalAccess(tile::AtomicOp atomic, const Target &target);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_LAYOUTPLAN_H
