//===- Polynomial.cpp - Sums of products of a kernel's scalars ------------===//

#include "tilewright/Analysis/Polynomial.h"

using namespace mlir;
using namespace tilewright;

scf::ForOp Polynomial::Factor::getLoop() const {
  return scf::getForInductionVarOwner(value);
}

void Polynomial::add(const Term &term) {
  auto *like = llvm::find_if(terms, [&](const Term &other) {
    return std::ranges::is_permutation(term.factors, other.factors);
  });
  if (like == terms.end())
    like = &terms.emplace_back(Term{0, term.factors});
  llvm::AddOverflow(like->weight, term.weight, like->weight);
  if (!like->weight)
    terms.erase(like);
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial sum = *this;
  for (const Term &term : other.terms)
    sum.add(term);
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial product;
  for (const Term &left : terms) {
    for (Term right : other.terms) {
      llvm::MulOverflow(left.weight, right.weight, right.weight);
      right.factors.append(left.factors);
      product.add(right);
    }
  }
  return product;
}

Polynomial Polynomial::filtered(function_ref<bool(const Term &)> keeps) const {
  Polynomial result;
  llvm::copy_if(terms, std::back_inserter(result.terms), keeps);
  return result;
}

bool Polynomial::isInvariantIn(Operation *loop) const {
  auto isOutside = [&](Value value) {
    return !loop->isAncestor(value.getParentBlock()->getParentOp());
  };
  return llvm::all_of(terms, [&](const Term &term) {
    return llvm::all_of(term.factors, [&](Factor factor) {
      return factor.kind == Factor::AllTrips
                 ? llvm::all_of(factor.getLoop()->getOperands().take_front(3),
                                isOutside)
                 : isOutside(factor.value);
    });
  });
}

static Value emitFactor(ImplicitLocOpBuilder &b, Polynomial::Factor factor) {
  auto widen = [&](Value value) {
    return value.getType().isInteger(64)
               ? value
               : b.createOrFold<arith::ExtSIOp>(b.getI64Type(), value);
  };
  if (factor.kind == Polynomial::Factor::Scalar)
    return widen(factor.value);
  scf::ForOp loop = factor.getLoop();
  Value first = loop.getLowerBound(), step = loop.getStep();
  auto countFrom = [&](Value index) {
    Value count = b.createOrFold<arith::DivUIOp>(
        b.createOrFold<arith::SubIOp>(index, first), step);
    return count.getType().isInteger(64)
               ? count
               : b.createOrFold<arith::ExtUIOp>(b.getI64Type(), count);
  };
  if (factor.kind == Polynomial::Factor::TripsSoFar)
    return countFrom(factor.value);
  Value last = b.createOrFold<arith::SubIOp>(
      loop.getUpperBound(),
      arith::ConstantOp::create(b, b.getOneAttr(step.getType())));
  Value runs = b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, first,
                                             loop.getUpperBound());
  Value trips = b.createOrFold<arith::AddIOp>(
      countFrom(last), arith::ConstantIntOp::create(b, 1, 64));
  return b.createOrFold<arith::SelectOp>(
      runs, trips, arith::ConstantIntOp::create(b, 0, 64));
}

Value Polynomial::emit(ImplicitLocOpBuilder &b) const {
  Value sum = arith::ConstantIntOp::create(b, 0, 64);
  for (const Term &term : terms) {
    Value product = arith::ConstantIntOp::create(b, term.weight, 64);
    for (Factor factor : term.factors)
      product = b.createOrFold<arith::MulIOp>(emitFactor(b, factor), product);
    sum = b.createOrFold<arith::AddIOp>(product, sum);
  }
  return sum;
}
