//===- WidenAddresses.cpp - Compute addresses in 64 bits ------------------===//
//
// Expects: equal computations are merged, and none is folded yet.
// Ensures: the sums and products that lead to a pointer do not wrap at 32 bits,
// and neither do the comparisons that bound them.
//
// Each such value gets a 64-bit twin, and its other users keep the original. A
// chain ends at a shift, a bitwise op or a load. It passes a division only if
// the dividend is evidently an index, since a hash also takes remainders.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright {
#define GEN_PASS_DEF_WIDENADDRESSES
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static bool isView(Operation *op) {
  return isa_and_nonnull<tile::SplatOp, tile::BroadcastOp, tile::ReshapeOp,
                         tile::PermuteOp, tile::HintOp>(op);
}

static bool hasBits(Value value, unsigned bits) {
  return getElementTypeOrSelf(value).isInteger(bits);
}

static Value stripViews(Value value) {
  while (isView(value.getDefiningOp()) || value.getDefiningOp<arith::ExtSIOp>())
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Whether the booleans `test` decide which accesses happen.
static bool guardsAccess(Value test) {
  SetVector<Value> reached;
  reached.insert(test);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (Operation *user : reached[i].getUsers()) {
      if (isa<tile::LoadOp, tile::StoreOp, tile::AtomicOp, scf::IfOp,
              scf::ConditionOp>(user))
        return true;
      if (isView(user) || isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(user))
        reached.insert(user->getResult(0));
    }
  }
  return false;
}

namespace {
/// Values that control flow ties to one type, and the uses that feed them.
struct Carry {
  SmallVector<Value, 2> values;
  SmallVector<OpOperand *, 3> sources;

  static Carry of(Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    Operation *op =
        argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
    unsigned i = argument ? argument.getArgNumber()
                          : cast<OpResult>(value).getResultNumber();
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return {{value},
              {&branch.thenYield()->getOpOperand(i),
               &branch.elseYield()->getOpOperand(i)}};
    if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      if (argument && argument.getOwner() == loop.getBeforeBody())
        return {{value},
                {&loop->getOpOperand(i), &loop.getYieldOp()->getOpOperand(i)}};
      return {{loop.getAfterArguments()[i], loop.getResult(i)},
              {&loop.getConditionOp()->getOpOperand(i + 1)}};
    }
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop || (value == loop.getInductionVar() && loop.getUnsignedCmp()))
      return {};
    if (value == loop.getInductionVar())
      return {{value},
              {&loop.getLowerBoundMutable(), &loop.getUpperBoundMutable(),
               &loop.getStepMutable()}};
    BlockArgument carried = argument ? argument : loop.getRegionIterArg(i);
    return {
        {carried, loop.getTiedLoopResult(carried)},
        {loop.getTiedLoopInit(carried), loop.getTiedLoopYieldedValue(carried)}};
  }
};

class Widener {
public:
  void run(Operation *root) {
    SmallVector<arith::CmpIOp> comparisons;
    root->walk([&](Operation *op) {
      if (auto add = dyn_cast<tile::AddPtrOp>(op))
        demand(add.getOffsetMutable());
      auto compare = dyn_cast<arith::CmpIOp>(op);
      if (compare && compare.getPredicate() < arith::CmpIPredicate::ult)
        comparisons.push_back(compare);
    });
    while (!pending.empty()) {
      while (!pending.empty())
        follow(pending.pop_back_val());
      llvm::erase_if(comparisons,
                     [&](arith::CmpIOp op) { return followComparison(op); });
      divisions.remove_if([&](Operation *op) { return followDivision(op); });
    }
    rewrite(root);
  }

private:
  void demand(OpOperand &use) {
    wideUses.push_back(&use);
    pending.push_back(use.get());
  }

  void addToChain(Operation *op) {
    if (chain.insert(op).second)
      llvm::append_range(pending, op->getOperands());
  }

  void follow(Value value) {
    if (!hasBits(value, 32) && !hasBits(value, 64))
      return;
    Operation *op = value.getDefiningOp();
    if (isView(op) ||
        isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                        arith::MinSIOp, arith::MaxSIOp, arith::SelectOp,
                        arith::ExtSIOp>(op))
      return addToChain(op);
    if (isa_and_nonnull<arith::DivSIOp, arith::RemSIOp>(op)) {
      if (!chain.contains(op))
        divisions.insert(op);
      return;
    }
    if (carried.contains(value))
      return;
    Carry carry = Carry::of(value);
    carried.insert_range(carry.values);
    for (OpOperand *source : carry.sources)
      demand(*source);
  }

  /// Whether `value` is computed for the sake of an address.
  bool isIndex(Value value) const {
    value = stripViews(value);
    return carried.contains(value) || chain.contains(value.getDefiningOp());
  }

  /// A mask with a bound of 64 bits shows that its index may pass 32.
  bool followComparison(arith::CmpIOp op) {
    bool isWide = hasBits(op.getLhs(), 64);
    if (!(isWide || hasBits(op.getLhs(), 32)) ||
        !(isIndex(op.getLhs()) || isIndex(op.getRhs()) ||
          (isWide && guardsAccess(op))))
      return false;
    for (OpOperand &operand : op->getOpOperands())
      demand(operand);
    return true;
  }

  /// Taking both a quotient and a remainder splits an index into coordinates.
  bool followDivision(Operation *op) {
    Value dividend = op->getOperand(0);
    if (!isIndex(dividend) &&
        llvm::none_of(dividend.getUsers(), [&](Operation *other) {
          return other->getName() != op->getName() &&
                 isa<arith::DivSIOp, arith::RemSIOp>(other) &&
                 other->getOperand(0) == dividend;
        }))
      return false;
    addToChain(op);
    return true;
  }

  static Type widen(Type type) {
    return tile::withElementType(type, IntegerType::get(type.getContext(), 64));
  }

  Value getTwin(Value value) {
    Value &twin = twins[value];
    if (twin || hasBits(value, 64))
      return twin ? twin : value;
    OpBuilder builder(value.getContext());
    builder.setInsertionPointAfterValue(value);
    return twin = arith::ExtSIOp::create(builder, value.getLoc(),
                                         widen(value.getType()), value);
  }

  void rewrite(Operation *root) {
    OpBuilder builder(root->getContext());
    for (Value value : carried) {
      if (hasBits(value, 64))
        continue;
      Type narrow = value.getType();
      value.setType(widen(narrow));
      builder.setInsertionPointAfterValue(value);
      auto low =
          arith::TruncIOp::create(builder, value.getLoc(), narrow, value);
      value.replaceAllUsesExcept(low, low);
      twins[low] = value;
    }
    root->walk([&](Operation *op) {
      if (!chain.contains(op))
        return;
      Value result = op->getResult(0), twin;
      if (isa<arith::ExtSIOp>(op)) {
        twin = getTwin(op->getOperand(0));
      } else {
        IRMapping mapping;
        for (Value operand : op->getOperands())
          if (!hasBits(operand, 1))
            mapping.map(operand, getTwin(operand));
        builder.setInsertionPoint(op);
        twin = builder.clone(*op, mapping)->getResult(0);
        twin.setType(widen(result.getType()));
      }
      twins[result] = twin;
    });
    for (OpOperand *use : wideUses)
      use->set(getTwin(use->get()));
  }

  SmallVector<Value> pending;
  SmallVector<OpOperand *> wideUses;
  DenseSet<Operation *> chain;
  SetVector<Operation *> divisions;
  SetVector<Value> carried;
  DenseMap<Value, Value> twins;
};

struct WidenAddresses : tilewright::impl::WidenAddressesBase<WidenAddresses> {
  void runOnOperation() override { Widener().run(getOperation()); }
};
} // namespace
