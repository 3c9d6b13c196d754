//===- AxisFactsRules.cpp - What each op does to axis facts ---------------===//
//
// Most rules rest on one observation. A group of `n` that counts up from a
// multiple of `n` takes every value of its low bits and keeps its high bits. So
// it crosses no multiple of `n`: not a bound, not a multiple of a divisor, not
// zero, and not the point where its type wraps.
//===----------------------------------------------------------------------===//

#include "AxisFactsRules.h"

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using std::max;
using std::min;

namespace tilewright {

using Axis = AxisFacts::Axis;

int64_t getPowerOfTwoFactor(int64_t value) {
  return int64_t{1} << llvm::countr_zero<uint64_t>(value |
                                                   AxisFacts::unbounded);
}

namespace {

int64_t times(int64_t a, int64_t b) { return min(a * b, AxisFacts::unbounded); }

/// The size of the aligned group that covers a whole axis.
int64_t wholeAxis(int64_t extent) {
  return llvm::bit_ceil<uint64_t>(min(extent, AxisFacts::unbounded));
}

int64_t getExtent(Type type, unsigned axis) {
  ArrayRef<int64_t> shape = tile::getShape(type);
  return shape.empty() ? 1 : shape[axis];
}

/// The longest groups that count up from a multiple of their size.
int64_t alignedRun(Axis axis) {
  return min(axis.contiguity, axis.divisibility);
}

/// The longest groups in which `a` is an aligned run, and `b` is one multiple
/// of their size.
int64_t runAgainst(Axis a, Axis b) {
  return min({alignedRun(a), b.constancy, b.divisibility});
}

void shortenRuns(AxisFacts &facts, unsigned axis, int64_t size) {
  if (size >= facts.axes[axis].contiguity)
    return;
  facts.axes[axis].divisibility = facts.getDivisibility(axis, size);
  facts.axes[axis].contiguity = size;
}

/// Keeps the runs that cannot wrap in `bits` bits, signed or unsigned.
void keepAlignedRuns(AxisFacts &facts, unsigned bits) {
  int64_t half = int64_t{1} << min(bits - 1, 30U);
  for (unsigned d : llvm::seq(facts.axes.size())) {
    int64_t size = min(alignedRun(facts.axes[d]), half);
    facts.hidesRuns |= size < facts.axes[d].contiguity;
    shortenRuns(facts, d, size);
  }
}

/// Shares between the axes what divides every element.
AxisFacts normalize(AxisFacts facts) {
  int64_t every = facts.getDivisibility();
  for (Axis &axis : facts.axes)
    axis.divisibility =
        axis.contiguity == 1 ? every : max(axis.divisibility, every);
  return facts;
}

AxisFacts getUniformFacts(Type type, int64_t divisibility) {
  AxisFacts facts = AxisFacts::unknown(type);
  for (auto [d, axis] : llvm::enumerate(facts.axes))
    axis = {1, divisibility, wholeAxis(getExtent(type, d))};
  return facts;
}

/// Equal operands give equal results.
AxisFacts inferElementwise(Type type, ArrayRef<AxisFacts> operands) {
  AxisFacts facts = getUniformFacts(type, 1);
  for (const AxisFacts &operand : operands)
    for (auto [axis, source] : llvm::zip(facts.axes, operand.axes))
      axis.constancy = min(axis.constancy, source.constancy);
  return facts;
}

/// The rules for an op on two integers, or on a pointer and an integer.
class Binary {
public:
  Binary(Operation *op, ArrayRef<AxisFacts> operands)
      : a(operands[0]), b(operands[1]),
        facts(inferElementwise(op->getResult(0).getType(), operands)) {
    auto integer =
        dyn_cast<IntegerType>(getElementTypeOrSelf(op->getOperand(0)));
    bits = integer ? integer.getWidth() : 64;
  }

  AxisFacts add() {
    setRuns([](Axis x, Axis y) {
      return max(min(x.contiguity, y.constancy),
                 min(x.constancy, y.contiguity));
    });
    facts.isNonNegative = bothNonNegative();
    return allowOverflow();
  }

  AxisFacts subtract() {
    setRuns([](Axis x, Axis y) { return min(x.contiguity, y.constancy); });
    addConstancy(
        [](Axis x, Axis y) { return min(x.contiguity, y.contiguity); });
    facts.isNonNegative = a.isNonNegative && b.constant && *b.constant <= 0;
    return allowOverflow();
  }

  AxisFacts multiply() {
    if (a.constant == 1 || b.constant == 1)
      return a.constant == 1 ? b : a;
    setDivisibility(times(a.getDivisibility(), b.getDivisibility()));
    facts.isNonNegative = bothNonNegative();
    return allowOverflow();
  }

  /// Signed division rounds towards zero, so below zero the quotient changes
  /// just after a multiple of the divisor, inside an aligned run.
  AxisFacts divide(bool isSigned) {
    if (b.constant == 1)
      return a;
    if (!isSigned || a.isNonNegative)
      addConstancy(runAgainst);
    if (b.constant > 0 && a.getDivisibility() % *b.constant == 0)
      setDivisibility(a.getDivisibility() / *b.constant);
    facts.isNonNegative =
        isSigned ? bothNonNegative() : a.isNonNegative || b.constant > 1;
    return facts;
  }

  AxisFacts remainder(bool isSigned) {
    bool keepsRuns = !isSigned || a.isNonNegative;
    facts.hidesRuns = a.hidesRuns;
    for (auto [d, axis] : llvm::enumerate(facts.axes)) {
      int64_t run = runAgainst(a.axes[d], b.axes[d]);
      facts.hidesRuns |= !keepsRuns && run > 1;
      axis.contiguity = keepsRuns ? run : 1;
      axis.divisibility =
          min(a.getDivisibility(d, axis.contiguity), b.getDivisibility());
    }
    facts.isNonNegative = a.isNonNegative || (!isSigned && b.isNonNegative);
    return facts;
  }

  AxisFacts shiftLeft() {
    if (b.constant == 0)
      return a;
    setDivisibility(times(a.getDivisibility(), getShiftFactor().value_or(1)));
    // A long shift builds a bit pattern, not an offset.
    facts.isNonNegative =
        a.isNonNegative && getShiftFactor() && *b.constant <= bits / 2;
    return allowOverflow();
  }

  AxisFacts shiftRight(bool isSigned) {
    if (b.constant == 0)
      return a;
    if (std::optional<int64_t> factor = getShiftFactor()) {
      addConstancy([&](Axis x, Axis) { return min(alignedRun(x), *factor); });
      setDivisibility(max<int64_t>(a.getDivisibility() / *factor, 1));
    }
    facts.isNonNegative = a.isNonNegative || (!isSigned && b.constant > 0);
    return facts;
  }

  AxisFacts bitAnd() {
    addConstancy(runAgainstEither);
    // A run survives a mask that keeps its low bits.
    auto kept = [](Axis x, const AxisFacts &mask) {
      return min(alignedRun(x),
                 getPowerOfTwoFactor(~mask.constant.value_or(0)));
    };
    for (auto [d, axis] : llvm::enumerate(facts.axes)) {
      axis.contiguity = max(kept(a.axes[d], b), kept(b.axes[d], a));
      axis.divisibility = max(a.getDivisibility(d, axis.contiguity),
                              b.getDivisibility(d, axis.contiguity));
    }
    facts.isNonNegative = a.isNonNegative || b.isNonNegative;
    return facts;
  }

  AxisFacts bitOrXor() {
    setRuns(runAgainstEither);
    facts.isNonNegative = bothNonNegative();
    return facts;
  }

  /// For a minimum or maximum, which may prefer an operand that is not
  /// negative.
  AxisFacts pickOne(bool prefersNonNegative) {
    setDivisibility(min(a.getDivisibility(), b.getDivisibility()));
    facts.isNonNegative = prefersNonNegative
                              ? a.isNonNegative || b.isNonNegative
                              : bothNonNegative();
    return facts;
  }

  AxisFacts compare(arith::CmpIPredicate predicate) {
    using enum arith::CmpIPredicate;
    if (predicate == eq || predicate == ne)
      return facts;
    // `run < bound` changes at the bound, and `run <= bound` just after it.
    auto addEdge = [&](const AxisFacts &run, const AxisFacts &bound,
                       bool changesAtBound) {
      for (auto [d, axis] : llvm::enumerate(facts.axes)) {
        Axis edge = bound.axes[d];
        if (!changesAtBound)
          edge.divisibility = getPowerOfTwoFactor(~bound.constant.value_or(0));
        axis.constancy = max(axis.constancy, runAgainst(run.axes[d], edge));
      }
    };
    bool isLessOrItsNegation =
        llvm::is_contained({slt, sge, ult, uge}, predicate);
    addEdge(a, b, isLessOrItsNegation);
    addEdge(b, a, !isLessOrItsNegation);
    return facts;
  }

private:
  using AxisRule = function_ref<int64_t(Axis, Axis)>;

  static int64_t runAgainstEither(Axis x, Axis y) {
    return max(runAgainst(x, y), runAgainst(y, x));
  }

  bool bothNonNegative() const { return a.isNonNegative && b.isNonNegative; }

  std::optional<int64_t> getShiftFactor() const {
    if (b.constant >= 0 && *b.constant < min(bits, 31U))
      return int64_t{1} << *b.constant;
    return std::nullopt;
  }

  /// For ops whose result is a multiple of what divides both operands.
  void setRuns(AxisRule contiguity) {
    facts.hidesRuns = a.hidesRuns || b.hidesRuns;
    for (auto [d, axis] : llvm::enumerate(facts.axes)) {
      axis.contiguity = contiguity(a.axes[d], b.axes[d]);
      axis.divisibility =
          min(a.getDivisibility(d, axis.contiguity),
              times(b.getDivisibility(d, axis.contiguity), a.unit));
    }
  }

  void addConstancy(AxisRule constancy) {
    for (auto [d, axis] : llvm::enumerate(facts.axes))
      axis.constancy = max(axis.constancy, constancy(a.axes[d], b.axes[d]));
  }

  void setDivisibility(int64_t divisibility) {
    for (Axis &axis : facts.axes)
      axis.divisibility = divisibility;
  }

  AxisFacts allowOverflow() {
    if (bits < 32) {
      keepAlignedRuns(facts, bits);
      facts.isNonNegative = false;
    }
    return facts;
  }

  const AxisFacts &a, &b;
  AxisFacts facts;
  unsigned bits;
};

AxisFacts inferSelect(arith::SelectOp op, ArrayRef<AxisFacts> operands) {
  AxisFacts facts = AxisFacts::join(operands[1], operands[2]);
  if (!isa<RankedTensorType>(op.getCondition().getType()))
    return facts;
  for (auto [d, condition] : llvm::enumerate(operands[0].axes)) {
    shortenRuns(facts, d, condition.constancy);
    if (!facts.constant)
      facts.axes[d].constancy =
          min(facts.axes[d].constancy, condition.constancy);
  }
  return facts;
}

AxisFacts inferZeroExtension(arith::ExtUIOp op, AxisFacts facts) {
  if (facts.isNonNegative)
    return facts;
  keepAlignedRuns(facts,
                  getElementTypeOrSelf(op.getIn()).getIntOrFloatBitWidth());
  facts.constant.reset();
  facts.isNonNegative = true;
  return facts;
}

AxisFacts inferTruncation(arith::TruncIOp op, AxisFacts facts) {
  keepAlignedRuns(facts,
                  getElementTypeOrSelf(op.getType()).getIntOrFloatBitWidth());
  facts.constant.reset();
  facts.isNonNegative = false;
  return facts;
}

AxisFacts inferPointerCast(Type type, AxisFacts facts) {
  int64_t unit = AxisFacts::unknown(type).unit;
  if (unit != facts.unit)
    for (unsigned d : llvm::seq(facts.axes.size()))
      shortenRuns(facts, d, 1);
  facts.unit = unit;
  facts.constant.reset();
  facts.isNonNegative = false;
  return facts;
}

AxisFacts inferArange(tile::ArangeOp op) {
  int64_t start = op.getStartAttr().getInt();
  return {.axes = {{wholeAxis(op.getType().getDimSize(0)),
                    getPowerOfTwoFactor(start), 1}},
          .isNonNegative = start >= 0};
}

AxisFacts inferSplat(Type type, AxisFacts facts) {
  facts.axes = getUniformFacts(type, facts.getDivisibility()).axes;
  return facts;
}

AxisFacts inferBroadcast(tile::BroadcastOp op, AxisFacts facts) {
  for (auto [d, axis] : llvm::enumerate(facts.axes))
    if (op.getSource().getType().getDimSize(d) == 1)
      axis.constancy = wholeAxis(op.getType().getDimSize(d));
  return facts;
}

AxisFacts inferPermute(tile::PermuteOp op, const AxisFacts &source) {
  AxisFacts facts = source;
  for (auto [axis, from] : llvm::zip(facts.axes, op.getOrder()))
    axis = source.axes[from];
  return facts;
}

/// Flattens each group of axes, then cuts it up again. An aligned group stays
/// one only if it divides the extent of every axis that has another outside it.
AxisFacts inferReshape(tile::ReshapeOp op, const AxisFacts &source) {
  ArrayRef<int64_t> from = op.getSource().getType().getShape();
  ArrayRef<int64_t> to = op.getType().getShape();
  AxisFacts facts = source;
  facts.axes.assign(to.size(), {1, source.getDivisibility(), 1});
  for (tile::ReshapeGroup group : tile::getReshapeGroups(from, to)) {
    auto fromLimit = [&](unsigned d) {
      return d == group.fromBegin ? wholeAxis(from[d])
                                  : getPowerOfTwoFactor(from[d]);
    };
    auto toLimit = [&](unsigned d) {
      return d == group.toBegin ? wholeAxis(to[d]) : getPowerOfTwoFactor(to[d]);
    };
    unsigned fromLast = group.fromEnd - 1, toLast = group.toEnd - 1;
    int64_t run = min({source.axes[fromLast].contiguity, fromLimit(fromLast),
                       toLimit(toLast)});
    facts.axes[toLast] = {run, source.getDivisibility(fromLast, run), 1};

    int64_t constancy = 1;
    for (unsigned d :
         llvm::reverse(llvm::seq(group.fromBegin, group.fromEnd))) {
      int64_t here = min(source.axes[d].constancy, fromLimit(d));
      constancy = times(constancy, here);
      if (here != from[d])
        break;
    }
    for (unsigned d : llvm::reverse(llvm::seq(group.toBegin, group.toEnd))) {
      int64_t here = min(constancy, toLimit(d));
      facts.axes[d].constancy = here;
      if (here != to[d])
        break;
      constancy /= here;
    }
  }
  return facts;
}

/// Hints on one value are read together, since `multiple_of` speaks of the
/// groups that a `contiguous` before or after it describes.
AxisFacts inferHints(tile::HintOp last, AxisFacts facts) {
  SmallVector<tile::HintOp> chain;
  for (auto hint = last; hint;
       hint = hint.getSource().getDefiningOp<tile::HintOp>())
    chain.push_back(hint);

  for (auto [d, axis] : llvm::enumerate(facts.axes)) {
    int64_t extent = getExtent(last.getType(), d);
    int64_t multiple = 1, limit = AxisFacts::unbounded;
    bool knowsRuns = !facts.hidesRuns;
    for (tile::HintOp hint : chain) {
      int64_t value = hint.getValues()[d];
      int64_t factor = getPowerOfTwoFactor(value);
      int64_t group = value >= extent ? wholeAxis(extent) : factor;
      if (hint.getKind() == tile::HintKind::multiple_of) {
        multiple = max(multiple, factor);
      } else if (hint.getKind() == tile::HintKind::constant) {
        axis.constancy = max(axis.constancy, group);
      } else {
        axis.contiguity = max(axis.contiguity, group);
        knowsRuns = true;
        // Our groups also start inside those that the user means.
        if (group < min(value, extent))
          limit = min(limit, times(group, facts.unit));
      }
    }
    if (!knowsRuns)
      limit = times(axis.contiguity, facts.unit);
    axis.divisibility = max(axis.divisibility, min(multiple, limit));
  }
  return facts;
}

} // namespace

AxisFacts getConstantFacts(Type type, int64_t value) {
  AxisFacts facts = getUniformFacts(type, getPowerOfTwoFactor(value));
  facts.constant = value;
  facts.isNonNegative = value >= 0;
  return facts;
}

AxisFacts inferFacts(Operation *op, ArrayRef<AxisFacts> operands) {
  using namespace arith;
  using namespace tile;
  Type type = op->getResult(0).getType();
  auto binary = [&] { return Binary(op, operands); };
  return normalize(
      llvm::TypeSwitch<Operation *, AxisFacts>(op)
          .Case<AddIOp, AddPtrOp>([&](auto) { return binary().add(); })
          .Case([&](SubIOp) { return binary().subtract(); })
          .Case([&](MulIOp) { return binary().multiply(); })
          .Case([&](DivSIOp) { return binary().divide(/*isSigned=*/true); })
          .Case([&](DivUIOp) { return binary().divide(/*isSigned=*/false); })
          .Case([&](RemSIOp) { return binary().remainder(/*isSigned=*/true); })
          .Case([&](RemUIOp) { return binary().remainder(/*isSigned=*/false); })
          .Case([&](ShLIOp) { return binary().shiftLeft(); })
          .Case([&](ShRSIOp) { return binary().shiftRight(/*isSigned=*/true); })
          .Case(
              [&](ShRUIOp) { return binary().shiftRight(/*isSigned=*/false); })
          .Case([&](AndIOp) { return binary().bitAnd(); })
          .Case<OrIOp, XOrIOp>([&](auto) { return binary().bitOrXor(); })
          .Case<MinSIOp, MaxUIOp>([&](auto) { return binary().pickOne(false); })
          .Case<MaxSIOp, MinUIOp>([&](auto) { return binary().pickOne(true); })
          .Case([&](CmpIOp it) { return binary().compare(it.getPredicate()); })
          .Case([&](SelectOp it) { return inferSelect(it, operands); })
          .Case<ExtSIOp, gpu::WithLayoutOp, gpu::BoxPointersOp>(
              [&](auto) { return operands[0]; })
          .Case([&](ExtUIOp it) { return inferZeroExtension(it, operands[0]); })
          .Case([&](TruncIOp it) { return inferTruncation(it, operands[0]); })
          .Case([&](PtrCastOp) { return inferPointerCast(type, operands[0]); })
          .Case<ProgramIdOp, NumProgramsOp>([&](auto) {
            return AxisFacts{.axes = {Axis()}, .isNonNegative = true};
          })
          .Case([&](ArangeOp it) { return inferArange(it); })
          .Case([&](SplatOp) { return inferSplat(type, operands[0]); })
          .Case([&](BroadcastOp it) { return inferBroadcast(it, operands[0]); })
          .Case([&](PermuteOp it) { return inferPermute(it, operands[0]); })
          .Case([&](ReshapeOp it) { return inferReshape(it, operands[0]); })
          .Case([&](HintOp it) { return inferHints(it, operands[0]); })
          .Case([&](LoadOp it) {
            return it.getIsVolatile() ? AxisFacts::unknown(type)
                                      : inferElementwise(type, operands);
          })
          .Default([&](Operation *) {
            bool isArithmetic =
                op->hasTrait<OpTrait::Elementwise>() &&
                isa<ArithDialect, math::MathDialect>(op->getDialect());
            return isArithmetic ? inferElementwise(type, operands)
                                : AxisFacts::unknown(type);
          }));
}

} // namespace tilewright
