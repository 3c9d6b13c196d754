//===- GlobalRaces.h - Two threads at one global address --------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_GLOBALRACES_H
#define TILEWRIGHT_ANALYSIS_GLOBALRACES_H

#include "tilewright/Analysis/Arrays.h"

namespace tilewright {

/// Tells whether two accesses of one program, in tiles with layouts, need a
/// barrier between them to happen in program order.
class GlobalRaces {
public:
  /// Whether `later` may touch, through the same argument, an address that
  /// another thread touched in `earlier`, with either of them writing.
  /// `repeated` is the outermost loop that has gone round in between, or null.
  bool mayRace(mlir::Operation *earlier, mlir::Operation *later,
               mlir::Operation *repeated);

private:
  /// An address or offset, in elements, as a sum of weighted terms.
  struct Sum {
    int64_t constant = 0;
    /// The weight of an element's coordinate along each axis.
    llvm::SmallVector<int64_t, 4> axes;
    /// Values that are the same for all elements, and tiles that are not.
    llvm::SmallDenseMap<mlir::Value, int64_t, 4> scalars, tiles;

    void add(const Sum &other, int64_t weight);
  };

  Sum getSum(mlir::Value value);
  std::optional<Sum> expand(mlir::Value value);
  std::optional<Sum> expandCarried(mlir::BlockArgument carried);
  llvm::SmallVector<mlir::Value, 2> getRoots(mlir::Value pointer);
  bool meetOnlyInPlace(mlir::Value first, mlir::Value second,
                       mlir::Operation *repeated);

  llvm::DenseMap<mlir::Value, Sum> sums;
  unsigned depth = 0;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 2>> roots;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_GLOBALRACES_H
