//===- Polynomial.h - Sums of products of a kernel's scalars ----*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_POLYNOMIAL_H
#define TILEWRIGHT_ANALYSIS_POLYNOMIAL_H

#include "tilewright/Dialect/Tile/Tile.h"

namespace tilewright {

/// Its arithmetic wraps round at 64 bits, as that of addresses does.
class Polynomial {
public:
  struct Factor {
    /// A scalar, sign-extended; or, of the loop whose index `value` is, the
    /// trips so far or the trips in all.
    enum Kind : uint8_t { Scalar, TripsSoFar, AllTrips };

    mlir::Value value;
    Kind kind = Scalar;

    bool operator==(const Factor &) const = default;
    mlir::scf::ForOp getLoop() const;
  };
  struct Term {
    int64_t weight;
    llvm::SmallVector<Factor, 2> factors;
  };

  Polynomial(int64_t constant = 0) { add({constant, {}}); }
  explicit Polynomial(Factor factor) { add({1, {factor}}); }

  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const {
    return *this + other * -1;
  }
  Polynomial operator*(const Polynomial &other) const;
  bool operator==(const Polynomial &other) const {
    return (*this - other).isZero();
  }

  bool isZero() const { return terms.empty(); }
  llvm::ArrayRef<Term> getTerms() const { return terms; }
  /// The sum of the terms that `keeps` accepts.
  Polynomial filtered(llvm::function_ref<bool(const Term &)> keeps) const;
  /// Whether it has one value in all trips of `loop`.
  bool isInvariantIn(mlir::Operation *loop) const;

  /// Computes it, as an i64.
  mlir::Value emit(mlir::ImplicitLocOpBuilder &builder) const;

private:
  void add(const Term &term);

  llvm::SmallVector<Term, 2> terms;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_POLYNOMIAL_H
