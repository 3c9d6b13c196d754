//===- Slices.h - What some ops need in order to run ------------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_SLICES_H
#define TILEWRIGHT_ANALYSIS_SLICES_H

#include "tilewright/Dialect/Tile/Tile.h"

namespace tilewright {

/// Ops and values, closed under data and control dependence. A `for` or an `if`
/// may be in it with only some of its body and results; any other op is whole.
class ProgramSlice {
public:
  void add(mlir::Operation *op);
  void add(mlir::Value value);

  bool contains(mlir::Operation *op) const { return ops.contains(op); }
  bool contains(mlir::Value value) const { return values.contains(value); }
  llvm::ArrayRef<mlir::Operation *> getOps() const { return ops.getArrayRef(); }

private:
  void close();
  void visit(mlir::Operation *op);
  void visit(mlir::Value value);

  llvm::SetVector<mlir::Operation *> ops;
  llvm::SetVector<mlir::Value> values;
  size_t visitedOps = 0, visitedValues = 0;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_SLICES_H
