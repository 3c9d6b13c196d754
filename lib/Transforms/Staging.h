//===- Staging.h - A product's operands in buffers --------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_STAGING_H
#define TILEWRIGHT_LIB_TRANSFORMS_STAGING_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// A left operand that was just computed stays in its registers. One that is
/// loaded or transposed passes through shared memory in any case, and one from
/// outside the loop would hold registers throughout it.
bool isBetterInBuffer(mlir::Value lhs, mlir::Operation *dot);

/// Stores tiles to buffers where they are defined, so a value from outside a
/// loop is stored once. A buffer is filed under its tile, so no tile may be
/// erased while this lives.
class Staging {
public:
  /// A buffer that holds `tile` from its definition until `user`.
  gpu::AllocOp store(mlir::Operation *user, mlir::Value tile,
                     const SharedLayout &layout);
  /// Likewise for a matrix, whose transposes become a view of the buffer.
  mlir::Value stage(mlir::Operation *user, mlir::Value matrix,
                    const SharedLayout &layout);

private:
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, gpu::AllocOp> buffers;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_STAGING_H
