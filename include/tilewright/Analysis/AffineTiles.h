//===- AffineTiles.h - Tiles that are an origin plus strides ----*- C++ -*-===//
//
// As in AxisFacts.h, the results hold in every run in which no sum, difference
// or product of tiles overflows.
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_AFFINETILES_H
#define TILEWRIGHT_ANALYSIS_AFFINETILES_H

#include "tilewright/Analysis/AxisFacts.h"
#include "tilewright/Analysis/Polynomial.h"

namespace tilewright {

/// A place along one axis of a tile.
struct Edge {
  unsigned axis;
  Polynomial at;

  bool operator==(const Edge &) const = default;
};

/// Element `i` is `base + origin + sum(i[d] * strides[d])`.
struct AffineTile {
  /// A scalar pointer, or null for a tile of integers.
  mlir::Value base;
  Polynomial origin;
  llvm::SmallVector<Polynomial, 2> strides;
  /// From each of these on, an index wraps or is clamped, so the above fails.
  llvm::SmallVector<Edge, 1> wraps;
};

/// True where all `conditions` are, from all `starts` on, and before all
/// `ends`.
struct BoxMask {
  llvm::SmallVector<mlir::Value, 1> conditions;
  llvm::SmallVector<Edge, 2> starts, ends;
};

/// The axis of a view's result that `axis` of its source becomes. Nothing if
/// the view splits or merges it.
std::optional<unsigned> getViewedAxis(mlir::Operation *view, unsigned axis);

class AffineTiles {
public:
  explicit AffineTiles(const AxisFactsAnalysis &facts) : facts(facts) {}

  std::optional<AffineTile> getTile(mlir::Value value);
  /// A null mask is true everywhere.
  std::optional<BoxMask> getMask(mlir::Value mask);

private:
  std::optional<AffineTile> expand(mlir::Value value);
  std::optional<AffineTile> expandScalar(mlir::Value value);
  std::optional<AffineTile> expandCarried(mlir::scf::ForOp loop,
                                          mlir::BlockArgument carried,
                                          Polynomial::Factor::Kind trips);
  std::optional<AffineTile> expandWrapped(mlir::Operation *op);
  std::optional<Polynomial> getUniform(mlir::Value value);
  std::optional<Polynomial> getStep(mlir::scf::ForOp loop,
                                    mlir::BlockArgument carried);
  std::optional<BoxMask> expandMask(mlir::Value mask);
  std::optional<BoxMask> compare(mlir::arith::CmpIOp comparison);

  const AxisFactsAnalysis &facts;
  llvm::DenseMap<mlir::Value, std::optional<AffineTile>> tiles;
  llvm::DenseMap<mlir::Value, std::optional<BoxMask>> masks;
  unsigned depth = 0;
};

/// Whether nothing is stored that depends on the elements of `tile` from `edge`
/// on.
bool isDeadFrom(mlir::Value tile, const Edge &edge, AffineTiles &affine);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_AFFINETILES_H
