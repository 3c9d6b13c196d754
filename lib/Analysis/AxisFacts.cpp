//===- AxisFacts.cpp - How values run along each axis ---------------------===//
//
// The lattice, and its place in MLIR's sparse data-flow framework, which takes
// facts through branches and around loops. Upstream's constant propagation
// supplies the constants, and AxisFactsRules.cpp the rule for each op.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/AxisFacts.h"

#include "AxisFactsRules.h"
#include "tilewright/Dialect/Tile/Tile.h"

#include "mlir/Analysis/DataFlow/SparseAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright {

AxisFacts AxisFacts::unknown(Type type) {
  AxisFacts facts;
  facts.axes.resize(std::max<size_t>(tile::getShape(type).size(), 1));
  if (auto pointer = dyn_cast<tile::PointerType>(getElementTypeOrSelf(type)))
    facts.unit = tile::getElementBytes(pointer.getPointee());
  return facts;
}

AxisFacts AxisFacts::join(const AxisFacts &a, const AxisFacts &b) {
  if (a.axes.empty() || b.axes.empty())
    return a.axes.empty() ? b : a;
  AxisFacts facts = a;
  for (auto [d, axis] : llvm::enumerate(facts.axes)) {
    axis.contiguity = std::min(axis.contiguity, b.axes[d].contiguity);
    axis.divisibility = std::min(a.getDivisibility(d, axis.contiguity),
                                 b.getDivisibility(d, axis.contiguity));
    axis.constancy = std::min(axis.constancy, b.axes[d].constancy);
  }
  if (a.constant != b.constant)
    facts.constant.reset();
  facts.isNonNegative &= b.isNonNegative;
  facts.hidesRuns |= b.hidesRuns;
  return facts;
}

int64_t AxisFacts::getDivisibility(unsigned axis, int64_t size) const {
  const Axis &along = axes[axis];
  return size >= along.contiguity ? along.divisibility
                                  : std::min(along.divisibility, size * unit);
}

int64_t AxisFacts::getDivisibility() const {
  int64_t best = 1, limit = unbounded;
  for (auto [d, axis] : llvm::enumerate(axes)) {
    best = std::max(best, getDivisibility(d, 1));
    // Users give `multiple_of` for all axes of a tile when they mean one.
    if (axis.contiguity > 1)
      limit = unit;
  }
  return std::min(best, limit);
}

void AxisFacts::print(raw_ostream &os) const {
  for (const Axis &axis : axes)
    os << "[contiguity " << axis.contiguity << ", divisibility "
       << axis.divisibility << ", constancy " << axis.constancy << "]";
  if (constant)
    os << " = " << *constant;
  else if (isNonNegative)
    os << " >= 0";
}

namespace {

using FactsLattice = dataflow::Lattice<AxisFacts>;

std::optional<int64_t> getInteger(Attribute attr) {
  APInt value;
  if (attr && matchPattern(attr, m_ConstantInt(&value)))
    return value.trySExtValue();
  return std::nullopt;
}

std::optional<int64_t> getInteger(Value value) {
  Attribute attr;
  return matchPattern(value, m_Constant(&attr)) ? getInteger(attr)
                                                : std::nullopt;
}

/// What `tile.assume` ops say about scalars. Control flow is structured, so a
/// block that starts also ends: an assumption holds throughout its block.
class Assumptions {
public:
  void collect(Operation *root) {
    root->walk([&](tile::AssumeOp assume) {
      add(assume.getCondition(), assume->getBlock());
    });
  }

  void apply(Value value, Operation *user, AxisFacts &facts) const {
    auto found = promises.find(value);
    if (found == promises.end())
      return;
    for (const Promise &promise : found->second) {
      if (!promise.scope->findAncestorOpInBlock(*user))
        continue;
      facts.isNonNegative |= promise.isNonNegative;
      int64_t &divisibility = facts.axes.front().divisibility;
      divisibility = std::max(divisibility, promise.divisibility);
    }
  }

private:
  struct Promise {
    Block *scope;
    bool isNonNegative;
    int64_t divisibility;
  };

  void add(Value condition, Block *scope) {
    if (auto both = condition.getDefiningOp<arith::AndIOp>()) {
      if (seen.insert({condition, scope}).second) {
        add(both.getLhs(), scope);
        add(both.getRhs(), scope);
      }
      return;
    }
    auto compare = condition.getDefiningOp<arith::CmpIOp>();
    if (!compare)
      return;
    // Canonical comparisons have their constant on the right.
    std::optional<int64_t> bound = getInteger(compare.getRhs());
    arith::CmpIPredicate predicate = compare.getPredicate();
    using enum arith::CmpIPredicate;
    if ((predicate == sge && bound >= 0) || (predicate == sgt && bound >= -1))
      promises[compare.getLhs()].push_back({scope, true, 1});

    auto rest = compare.getLhs().getDefiningOp<arith::RemSIOp>();
    if (predicate == eq && bound == 0 && rest)
      if (std::optional<int64_t> divisor = getInteger(rest.getRhs());
          divisor > 0)
        promises[rest.getLhs()].push_back(
            {scope, false, getPowerOfTwoFactor(*divisor)});
  }

  DenseMap<Value, SmallVector<Promise, 1>> promises;
  DenseSet<std::pair<Value, Block *>> seen;
};

class Propagation
    : public dataflow::SparseForwardDataFlowAnalysis<FactsLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Propagation)
  using SparseForwardDataFlowAnalysis::SparseForwardDataFlowAnalysis;

  LogicalResult initialize(Operation *root) override {
    assumptions.collect(root);
    return SparseForwardDataFlowAnalysis::initialize(root);
  }

  LogicalResult visitOperation(Operation *op, ArrayRef<const FactsLattice *>,
                               ArrayRef<FactsLattice *> results) override {
    if (results.size() != 1) {
      setAllToEntryStates(results);
      return success();
    }
    ProgramPoint *point = getProgramPointAfter(op);
    Value result = op->getResult(0);
    const dataflow::ConstantValue &folded =
        getOrCreateFor<dataflow::Lattice<dataflow::ConstantValue>>(point,
                                                                   result)
            ->getValue();
    if (folded.isUninitialized())
      return success();
    if (std::optional<int64_t> value = getInteger(folded.getConstantValue())) {
      update(results[0], getConstantFacts(result.getType(), *value));
      return success();
    }

    SmallVector<AxisFacts, 3> operands;
    for (Value operand : op->getOperands()) {
      if (isa<tile::HintOp>(op))
        while (auto hint = operand.getDefiningOp<tile::HintOp>())
          operand = hint.getSource();
      operands.push_back(read(point, op, operand));
      if (operands.back().axes.empty())
        return success();
    }
    update(results[0], inferFacts(op, operands));
    return success();
  }

  void visitNonControlFlowArguments(Operation *op,
                                    const RegionSuccessor &successor,
                                    ArrayRef<FactsLattice *> arguments,
                                    unsigned firstIndex) override {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop || successor.isParent())
      return SparseForwardDataFlowAnalysis::visitNonControlFlowArguments(
          op, successor, arguments, firstIndex);
    ProgramPoint *point = getProgramPointBefore(loop.getBody());
    AxisFacts start = read(point, op, loop.getLowerBound());
    AxisFacts step = read(point, op, loop.getStep());
    if (start.axes.empty() || step.axes.empty())
      return;
    AxisFacts index;
    index.axes.push_back({.divisibility = std::min(start.getDivisibility(),
                                                   step.getDivisibility())});
    index.isNonNegative = start.isNonNegative && !loop.getUnsignedCmp();
    update(arguments.front(), index);
  }

  void setToEntryState(FactsLattice *lattice) override {
    Value value = lattice->getAnchor();
    AxisFacts facts = AxisFacts::unknown(value.getType());
    auto argument = dyn_cast<BlockArgument>(value);
    if (argument && argument.getOwner()->isEntryBlock())
      if (auto function =
              dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()))
        if (std::optional<int64_t> promised = getInteger(function.getArgAttr(
                argument.getArgNumber(), tile::divisibilityAttrName)))
          for (AxisFacts::Axis &axis : facts.axes)
            axis.divisibility = getPowerOfTwoFactor(*promised);
    update(lattice, facts);
  }

private:
  /// The facts about `value` where `user` is. A change revisits `point`.
  AxisFacts read(ProgramPoint *point, Operation *user, Value value) {
    AxisFacts facts = getLatticeElementFor(point, value)->getValue();
    if (!facts.axes.empty())
      assumptions.apply(value, user, facts);
    return facts;
  }

  void update(FactsLattice *lattice, const AxisFacts &facts) {
    propagateIfChanged(lattice, lattice->join(facts));
  }

  Assumptions assumptions;
};

} // namespace

AxisFactsAnalysis::AxisFactsAnalysis(Operation *root)
    : solver(std::make_unique<DataFlowSolver>()) {
  dataflow::loadBaselineAnalyses(*solver);
  solver->load<Propagation>();
  // Half-finished facts are optimistic, so none may be read.
  if (failed(solver->initializeAndRun(root)))
    solver->eraseAllStates();
}

AxisFactsAnalysis::~AxisFactsAnalysis() = default;

AxisFacts AxisFactsAnalysis::lookup(Value value) const {
  const auto *lattice = solver->lookupState<FactsLattice>(value);
  if (!lattice || lattice->getValue().axes.empty())
    return AxisFacts::unknown(value.getType());
  return lattice->getValue();
}

} // namespace tilewright
