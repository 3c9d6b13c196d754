//===- Assumptions.h - What a pass leaves to the launch ---------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_ASSUMPTIONS_H
#define TILEWRIGHT_LIB_TRANSFORMS_ASSUMPTIONS_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// Records that `optimization` is right only in a launch where `condition`
/// holds. Any other launch compiles the kernel again, without it.
inline void assumeAtLaunch(mlir::Operation *op, llvm::StringRef optimization,
                           const llvm::Twine &condition) {
  auto module = op->getParentOfType<mlir::ModuleOp>();
  mlir::Builder builder(module);
  llvm::SmallVector<mlir::Attribute> all;
  if (auto known =
          module->getAttrOfType<mlir::ArrayAttr>(gpu::assumptionsAttrName))
    llvm::append_range(all, known);
  for (size_t i = 0; i < all.size(); i += 2)
    if (all[i] == builder.getStringAttr(optimization) &&
        all[i + 1] == builder.getStringAttr(condition))
      return;
  all.append(
      {builder.getStringAttr(optimization), builder.getStringAttr(condition)});
  module->setAttr(gpu::assumptionsAttrName, builder.getArrayAttr(all));
}

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_ASSUMPTIONS_H
