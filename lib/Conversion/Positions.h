//===- Positions.h - Where this thread's registers lie ----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_POSITIONS_H
#define TILEWRIGHT_LIB_CONVERSION_POSITIONS_H

#include "Lowering.h"

namespace tilewright {

/// Run-time facts about the registers of one layout, each computed once. An
/// instance serves one op, so what it has computed dominates each later use. A
/// null predicate is true for every thread.
class Positions {
public:
  Positions(Lowering &lowering, const Layout &layout)
      : lowering(lowering), layout(layout), shape(layout.box().shape()) {}

  mlir::Value coordinate(Point point, unsigned axis);
  mlir::Value isWithin(Point point, const Window &window);
  mlir::Value isLive(Point point) { return isWithin(point, shape); }
  mlir::Value isLive(Point point, unsigned axis) {
    return isWithin(point, shape, axis);
  }
  /// True in one of the threads that hold the same elements.
  mlir::Value isFirstCopy() {
    return hasNone(layout.threads().ignoredInputs());
  }
  /// Likewise, in each CTA.
  mlir::Value isFirstCopyInCta();
  /// Whether this thread's position has `bit`, which a thread moves along.
  mlir::Value hasBit(Point bit);

private:
  /// Whether this thread's number has none of `bits`.
  mlir::Value hasNone(uint32_t bits);
  mlir::Value isWithin(Point point, const Window &window, unsigned axis);

  Lowering &lowering;
  const Layout &layout;
  Window shape;
  llvm::DenseMap<std::pair<unsigned, int64_t>, mlir::Value> coordinates;
  llvm::DenseMap<std::tuple<mlir::Value, int64_t, int64_t>, mlir::Value> tests;
  llvm::DenseMap<Point, mlir::Value> bitTests;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_POSITIONS_H
