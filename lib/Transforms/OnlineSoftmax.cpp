//===- OnlineSoftmax.cpp - A running maximum with a rescaled sum ----------===//
//
// m' = max(m, reduce_max(x))
//     d' = d * exp(m - m') + reduce_sum(exp(x - m'))
//
// Each thread runs this on its own elements, and the pairs are merged after the
// loop. A thread that has seen only -inf subtracts zero instead, which keeps
// its sum at zero. The loop as written gives NaN if its whole first maximum is
// -inf, and so does the rewritten one: a third partial result remembers that
// maximum.
//===----------------------------------------------------------------------===//

#include "LoopPartials.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

static Operation *getOnlyUser(Value value) {
  return value.hasOneUse() ? *value.user_begin() : nullptr;
}

static Value getOtherOperand(Operation *op, Value known) {
  return op->getOperand(op->getOperand(0) == known ? 1 : 0);
}

static int64_t countElements(Value value) {
  return gpu::getBox(value.getType()).numElements();
}

/// `value`, if it is carried round `loop` and its next value is `next`.
static BlockArgument getCarried(scf::ForOp loop, Value value, Value next) {
  auto carried = dyn_cast<BlockArgument>(value);
  if (!carried || carried.getOwner() != loop.getBody() ||
      value == loop.getInductionVar() ||
      loop.getBody()->getTerminator()->getOperand(
          LoopPartials::indexOf(carried)) != next)
    return nullptr;
  return carried;
}

/// Whether `repeated` is `peak`, put back along the axis that `reduce` removes,
/// by ops that serve nothing else.
static bool repeatsAlongAxis(Value repeated, Value peak,
                             tile::ReduceOp reduce) {
  Box kept = gpu::getBox(repeated.getType()).withExtent(reduce.getAxis(), 1);
  while (repeated != peak) {
    Operation *op = repeated.getDefiningOp();
    if (!isView(op) || !repeated.hasOneUse())
      return false;
    Value source = op->getOperand(0);
    if (countElements(source) != countElements(repeated) &&
        countElements(source) != 1 &&
        (gpu::getBox(source.getType()) != kept ||
         gpu::getBox(repeated.getType()) !=
             gpu::getBox(reduce.getSources().front().getType())))
      return false;
    repeated = source;
  }
  return true;
}

namespace {
struct Pair {
  BlockArgument peak, total;
  Operation *maximum, *exponential;
  /// `x - m'`.
  Operation *shift;
  tile::ReduceOp sum;
};
} // namespace

static std::optional<Pair> match(scf::ForOp loop, const ReducedValue &reduced) {
  tile::ReduceOp reduce = reduced.reduce;
  Operation *maximum = getOnlyUser(reduced.value);
  if (!isa_and_nonnull<arith::MaxNumFOp, arith::MaximumFOp>(reduced.combiner) ||
      !maximum || maximum->getName() != reduced.combiner->getName() ||
      countElements(reduced.value) != countElements(reduce.getResult(0)))
    return std::nullopt;
  Value next = maximum->getResult(0);
  BlockArgument peak =
      getCarried(loop, getOtherOperand(maximum, reduced.value), next);
  // The new maximum is yielded, and subtracted from the old one and from `x`.
  if (!peak || !peak.hasNUses(2) || !next.hasNUses(3))
    return std::nullopt;

  auto drop = dyn_cast<arith::SubFOp>(*llvm::find_if(
      peak.getUsers(), [&](Operation *user) { return user != maximum; }));
  Operation *decay = drop && drop.getLhs() == peak && drop.getRhs() == next
                         ? getOnlyUser(drop)
                         : nullptr;
  if (!isa_and_nonnull<math::ExpOp, math::Exp2Op>(decay))
    return std::nullopt;
  auto scaled =
      dyn_cast_or_null<arith::MulFOp>(getOnlyUser(decay->getResult(0)));
  auto add =
      scaled ? dyn_cast_or_null<arith::AddFOp>(getOnlyUser(scaled)) : nullptr;
  BlockArgument total =
      add ? getCarried(loop, getOtherOperand(scaled, decay->getResult(0)), add)
          : nullptr;
  if (!total || !total.hasOneUse() || !add->hasOneUse())
    return std::nullopt;

  Value term = getOtherOperand(add, scaled), start = term;
  while (isView(start.getDefiningOp()))
    start = start.getDefiningOp()->getOperand(0);
  auto sum = start.getDefiningOp<tile::ReduceOp>();
  Value x = reduce.getSources().front();
  if (!sum || sum->getBlock() != loop.getBody() ||
      sum.getAxis() != reduce.getAxis() ||
      sum.getSources().front().getType() != x.getType())
    return std::nullopt;
  ReducedValue summed(sum);
  if (!isa_and_nonnull<arith::AddFOp>(summed.combiner) ||
      summed.value != term || !term.hasOneUse())
    return std::nullopt;

  Value weights = sum.getSources().front();
  if (auto masked = weights.getDefiningOp<arith::SelectOp>();
      masked && masked->hasOneUse() &&
      matchPattern(masked.getFalseValue(), m_AnyZeroFloat()))
    weights = masked.getTrueValue();
  Operation *exponential = weights.getDefiningOp();
  if (!exponential || exponential->getName() != decay->getName() ||
      !weights.hasOneUse())
    return std::nullopt;
  auto shift = exponential->getOperand(0).getDefiningOp<arith::SubFOp>();
  if (!shift || !shift->hasOneUse() || shift.getLhs() != x ||
      !repeatsAlongAxis(shift.getRhs(), next, reduce))
    return std::nullopt;
  return Pair{peak, total, maximum, decay, shift, sum};
}

namespace {
/// Arithmetic on scalars or tiles of floats.
struct Floats {
  ImplicitLocOpBuilder &b;
  const Pair &pair;

  Value filled(Value like, double value) const {
    return createFilled(b, like.getType(),
                        b.getFloatAttr(getElementTypeOrSelf(like), value));
  }
  Value compare(arith::CmpFPredicate predicate, Value x, Value y) const {
    return arith::CmpFOp::create(b, predicate, x, y);
  }
  Value isLowest(Value x) const {
    return compare(arith::CmpFPredicate::OEQ, x, filled(x, -INFINITY));
  }
  Value select(Value test, Value x, Value y) const {
    return arith::SelectOp::create(b, test, x, y);
  }
  Value max(Value x, Value y) const {
    return createLike(b, pair.maximum, {x, y});
  }
  Value add(Value x, Value y) const { return arith::AddFOp::create(b, x, y); }
  /// A sum that is relative to the maximum `from`, made relative to `to`.
  Value rescale(Value sum, Value from, Value to) const {
    return arith::MulFOp::create(
        b, sum,
        createLike(b, pair.exponential,
                   ValueRange{arith::SubFOp::create(b, from, to)}));
  }
};
} // namespace

/// Reduces the threads' maxima, sums and first maxima together. Swapping the
/// combiner's sides changes no rounding, so all threads get the same bits.
static ValueRange merge(const Floats &f, tile::ReduceOp like,
                        ValueRange partials) {
  ImplicitLocOpBuilder &b = f.b;
  auto merged = tile::ReduceOp::create(b, SmallVector<Type>(3, like.getType(0)),
                                       partials, like.getAxis());
  OpBuilder::InsertionGuard guard(b);
  Block *body =
      b.createBlock(&merged.getCombiner(), {},
                    SmallVector<Type>(6, getElementTypeOrSelf(partials[0])),
                    SmallVector<Location>(6, b.getLoc()));
  ValueRange x = body->getArguments().take_front(3),
             y = body->getArguments().take_back(3);
  Value isFirst = f.compare(arith::CmpFPredicate::OGT, x[0], y[0]);
  Value peak = f.max(x[0], y[0]);
  Value lower = f.rescale(f.select(isFirst, y[1], x[1]),
                          f.select(isFirst, y[0], x[0]), peak);
  Value total =
      f.select(f.compare(arith::CmpFPredicate::OEQ, x[0], y[0]),
               f.add(x[1], y[1]), f.add(lower, f.select(isFirst, x[1], y[1])));
  tile::YieldOp::create(b, ValueRange{peak, total, f.max(x[2], y[2])});
  return merged.getResults();
}

tile::ReduceOp tilewright::localizeOnlineSoftmax(LoopPartials &partials,
                                                 const ReducedValue &reduced) {
  scf::ForOp loop = partials.loop;
  std::optional<Pair> matched = match(loop, reduced);
  if (!matched)
    return nullptr;
  Pair pair = *matched;
  tile::ReduceOp reduce = reduced.reduce;
  ImplicitLocOpBuilder b(reduce.getLoc(), reduce);
  Floats f{b, pair};

  Value highest = LoopPartials::foldRegisters(reduce);
  Type type = highest.getType(), element = getElementTypeOrSelf(type);
  BlockArgument peak = partials.carry(type, b.getFloatAttr(element, -INFINITY));
  BlockArgument total = partials.carry(type, b.getFloatAttr(element, 0));
  BlockArgument first =
      partials.carry(type, b.getFloatAttr(element, -INFINITY));
  Value next = f.max(peak, highest);
  Value base = f.select(f.isLowest(next), f.filled(next, 0), next);
  pair.shift->setOperand(
      1, gpu::ThreadSpreadOp::create(b, pair.shift->getResultTypes()[0], base,
                                     reduce.getAxis()));
  Value starts =
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, loop.getInductionVar(),
                            loop.getLowerBound());
  partials.yield(first, f.select(starts, next, first));
  partials.yield(peak, next);
  b.setInsertionPoint(pair.sum);
  partials.yield(total, f.add(f.rescale(total, peak, base),
                              LoopPartials::foldRegisters(pair.sum)));
  partials.yield(pair.peak, pair.peak);
  partials.yield(pair.total, pair.total);

  partials.finishWith([=, &partials](ImplicitLocOpBuilder &b,
                                     MutableArrayRef<Value> results) {
    b.setLoc(reduced.reduce->getLoc());
    Floats f{b, pair};
    SmallVector<Value> all = llvm::map_to_vector(
        merge(f, reduce,
              ValueRange(results.slice(LoopPartials::indexOf(peak), 3))),
        [&](Value value) { return reduced.view(b, value); });
    Value &m = results[LoopPartials::indexOf(pair.peak)],
          &d = results[LoopPartials::indexOf(pair.total)];
    Value last = f.max(m, all[0]);
    Value sum =
        f.select(f.isLowest(f.max(m, all[2])), f.filled(d, NAN),
                 f.add(f.rescale(d, m, last), f.rescale(all[1], all[0], last)));
    scf::ForOp done = partials.loop;
    Value runs =
        arith::CmpIOp::create(b,
                              done.getUnsignedCmp() ? arith::CmpIPredicate::ult
                                                    : arith::CmpIPredicate::slt,
                              done.getLowerBound(), done.getUpperBound());
    d = f.select(runs, sum, d);
    m = f.select(runs, last, m);
  });
  return pair.sum;
}
