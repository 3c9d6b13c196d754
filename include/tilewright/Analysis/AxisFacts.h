//===- AxisFacts.h - How values run along each axis -------------*- C++ -*-===//
//
// An *aligned group* of `n` is the elements `[i * n, (i + 1) * n)` along one
// axis, with the other coordinates fixed. The last may be cut short by the
// extent. Every figure here is a power of two, and 1 says nothing.
//
// The facts hold in every run in which the user's hints and assumptions hold,
// and no sum, difference or product of 32 or 64 bits overflows as a signed
// number. Narrower arithmetic and all casts may wrap.
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_AXISFACTS_H
#define TILEWRIGHT_ANALYSIS_AXISFACTS_H

#include "mlir/IR/Value.h"

#include <memory>
#include <optional>

namespace mlir {
class DataFlowSolver;
} // namespace mlir

namespace tilewright {

struct AxisFacts {
  /// Stands for any higher power of two, as the divisibility of zero does.
  static constexpr int64_t unbounded = int64_t{1} << 30;

  struct Axis {
    /// Aligned groups of this size count up by `unit`, as signed numbers.
    int64_t contiguity = 1;
    /// Divides the first element of each of those groups.
    int64_t divisibility = 1;
    /// Aligned groups of this size hold one value.
    int64_t constancy = 1;

    bool operator==(const Axis &) const = default;
  };

  /// A scalar has one axis. None means that the solver has not been here yet.
  llvm::SmallVector<Axis, 3> axes;
  /// The size of a pointer's element in bytes; 1 for an integer.
  int64_t unit = 1;
  /// The signed value of every element.
  std::optional<int64_t> constant;
  bool isNonNegative = false;
  /// The groups would be longer but for a sign or a wrap that is not ruled out.
  /// A user's `multiple_of` may then speak of those longer groups.
  bool hidesRuns = false;

  /// What holds for every value of `type`.
  static AxisFacts unknown(mlir::Type type);
  /// What holds for a value that either describes.
  static AxisFacts join(const AxisFacts &a, const AxisFacts &b);

  /// What divides the first element of each aligned group of `size`.
  int64_t getDivisibility(unsigned axis, int64_t size) const;
  /// What divides every element.
  int64_t getDivisibility() const;

  bool operator==(const AxisFacts &) const = default;
  void print(llvm::raw_ostream &os) const;
};

/// The facts about every value under one op. Stale once the IR changes.
class AxisFactsAnalysis {
public:
  explicit AxisFactsAnalysis(mlir::Operation *root);
  ~AxisFactsAnalysis();

  AxisFacts lookup(mlir::Value value) const;

private:
  std::unique_ptr<mlir::DataFlowSolver> solver;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_AXISFACTS_H
