//===- Deferral.h - Moving emitted code to where it is needed ---*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_DEFERRAL_H
#define TILEWRIGHT_LIB_CONVERSION_DEFERRAL_H

#include "Lowering.h"

namespace tilewright {

/// Shares out the arithmetic and the reads of shared memory at the end of the
/// current block among the parts of an op, each to the first part that needs
/// it.
class Deferral {
public:
  /// `needs` has the values of each part, and `kept` those needed before any.
  Deferral(Lowering &lowering, llvm::ArrayRef<Values> needs,
           llvm::ArrayRef<mlir::Value> kept);

  /// Each moves its ops to the end of the block. Call them in this order, part
  /// by part. What no part needs goes last.
  void emitReads(unsigned part) { emit(2 * part); }
  void emitArithmetic(unsigned part) { emit(2 * part + 1); }
  void emitRest() { emit(batches.size() - 1); }

  /// Whether all the bits of `value` are results of that part's arithmetic.
  bool isComputedBy(unsigned part, mlir::Value value) const;

private:
  void emit(size_t batch);

  CodeBuilder &b;
  /// Each has its last op first.
  llvm::SmallVector<llvm::SmallVector<mlir::Operation *>> batches;
  llvm::DenseMap<mlir::Operation *, size_t> places;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_DEFERRAL_H
