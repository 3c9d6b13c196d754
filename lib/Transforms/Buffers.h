//===- Buffers.h - Making buffers and ending their lives --------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_BUFFERS_H
#define TILEWRIGHT_LIB_TRANSFORMS_BUFFERS_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// Makes a buffer and its free, and leaves `builder` between the two.
inline gpu::AllocOp createBuffer(mlir::OpBuilder &builder, mlir::Location loc,
                                 gpu::BufferType type, unsigned slots = 1) {
  auto alloc = gpu::AllocOp::create(builder, loc, type, slots);
  builder.setInsertionPoint(gpu::FreeOp::create(builder, loc, alloc));
  return alloc;
}

inline gpu::BufferType getMbarrierType(mlir::Builder &builder,
                                       bool servesPair = false) {
  return gpu::BufferType::get(
      builder.getI64Type(),
      SharedLayout::rowMajor(Box(llvm::ArrayRef<int64_t>{1})),
      servesPair ? gpu::Place::pair : gpu::Place::shared);
}

/// Moves the buffer's free, if need be, to after `user` or the op around it.
inline void keepAliveFor(gpu::AllocOp alloc, mlir::Operation *user) {
  mlir::Operation *last = alloc->getBlock()->findAncestorOpInBlock(*user);
  if (alloc.getFree()->isBeforeInBlock(last))
    alloc.getFree()->moveAfter(last);
}

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_BUFFERS_H
