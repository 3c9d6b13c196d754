//===- LoopPartials.h - Partial results that a loop carries ----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_LOOPPARTIALS_H
#define TILEWRIGHT_LIB_TRANSFORMS_LOOPPARTIALS_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// A reduction in a loop, and the views through which its result passes.
struct ReducedValue {
  tile::ReduceOp reduce;
  /// The sole operator of its combiner, or null.
  mlir::Operation *combiner;
  llvm::SmallVector<mlir::Operation *, 2> views;
  mlir::Value value;

  explicit ReducedValue(tile::ReduceOp reduce);
  /// Takes `result`, which stands for the reduction's, through the views.
  mlir::Value view(mlir::OpBuilder &builder, mlir::Value result) const;
};

/// Whether `op` only repeats or rearranges its operand.
bool isView(mlir::Operation *op);
/// A scalar or tile of `type` whose elements are all `value`.
mlir::Value createFilled(mlir::ImplicitLocOpBuilder &b, mlir::Type type,
                         mlir::TypedAttr value);
/// An elementwise op of the kind of `like`, on operands of any one shape.
mlir::Value createLike(mlir::OpBuilder &builder, mlir::Operation *like,
                       mlir::ValueRange operands);

/// Collects changes to one loop, and then makes them all.
class LoopPartials {
public:
  /// Gives new values to the old `results`, from the partial results' last
  /// values.
  using Finisher =
      std::function<void(mlir::ImplicitLocOpBuilder &b,
                         llvm::MutableArrayRef<mlir::Value> results)>;

  explicit LoopPartials(mlir::scf::ForOp loop) : loop(loop) {}

  /// Folds the registers of the reduction's source, just before the reduction.
  static mlir::Value foldRegisters(tile::ReduceOp reduce);
  /// Adds a carried value, whose next value `yield` has to give.
  mlir::BlockArgument carry(mlir::Type type, mlir::TypedAttr start);
  void yield(mlir::BlockArgument carried, mlir::Value next);
  /// The place of a carried value, old or new, among a finisher's `results`.
  static unsigned indexOf(mlir::BlockArgument carried) {
    return carried.getArgNumber() - 1;
  }
  void finishWith(Finisher finisher) {
    finishers.push_back(std::move(finisher));
  }
  /// Also deletes the pure ops and the carried values that are left with no
  /// job.
  void apply();

  mlir::scf::ForOp loop;

private:
  void rebuild(mlir::ValueRange inits);

  llvm::SmallVector<mlir::Value> starts;
  llvm::SmallVector<Finisher> finishers;
};

/// If `peak` feeds a running maximum whose only other job is to rescale a
/// running sum of exponentials, gives each thread its own pair. Returns that
/// sum's reduction.
tile::ReduceOp localizeOnlineSoftmax(LoopPartials &partials,
                                     const ReducedValue &peak);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_LOOPPARTIALS_H
