//===- WarpEmitter.h - Accesses that a warp describes once ------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_WARPEMITTER_H
#define TILEWRIGHT_LIB_CONVERSION_WARPEMITTER_H

#include "Emitter.h"
#include "tilewright/Planning/BoxMove.h"

namespace tilewright {

/// A pointer. If `base` is set, it is that scalar plus the i32 `offset` and any
/// scalar `shift`, whose sum is below `gpu::nearBytes` wherever it is used.
struct GlobalAddress {
  mlir::Value pointer, base, offset, shift;
};

/// One warp's part of a box. Lists are outermost first, and all values are the
/// same in each lane.
struct MovedBox {
  const BoxMove &move;
  unsigned elementBytes;
  /// An i32 in shared memory, and an i64 in global memory.
  mlir::Value buffer, address;
  /// How much of the array is left from there on, as i32, and its strides in
  /// elements, as i64. The last axis has no stride.
  Values extents, strides;
  mlir::Value predicate;
};

class WarpEmitter {
public:
  virtual ~WarpEmitter() = default;

  /// Like `loadGlobal`, for an address that has a base.
  virtual Values loadNear(GlobalAddress address, mlir::Value predicate,
                          llvm::ArrayRef<mlir::Value> otherwise,
                          GlobalOptions options) = 0;
  /// Copies the widest vector to each lane's place after `start`. It is the
  /// vector of the lane `source`, or zeros if that lane's `reads` is false.
  virtual void copySideBySide(mlir::Value start, GlobalAddress address,
                              mlir::Value reads, mlir::Value source) = 0;

  /// A load joins the groups of `commitCopies`, and a store those of
  /// `commitStores` too.
  virtual void moveBox(const MovedBox &box, bool isStore) = 0;
  virtual void prefetch(mlir::Value pointer, mlir::Value predicate) = 0;
  /// The back end's scheduler moves no instruction past this point.
  virtual void keepOrder() = 0;
};

} // namespace tilewright

#endif
