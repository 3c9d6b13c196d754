//===- LocalizeReductions.cpp - Reduce once, after the loop ---------------===//
//
// Expects: tiles have layouts.
// Ensures: a loop that only carries `acc = op(acc, reduce(x))` instead carries
// one partial result for each thread, which folds its own registers of `x`.
// They are reduced after the loop, and then meet the value that `acc` started
// with.
//
// This holds in any layout, since it only splits the axis's bits into those of
// registers and those of lanes, warps and CTAs. A loop that cannot be rewritten
// gets a remark.
//===----------------------------------------------------------------------===//

#include "LoopPartials.h"
#include "tilewright/Analysis/Combiners.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright {
#define GEN_PASS_DEF_LOCALIZEREDUCTIONS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static bool isBinary(Operation *op) {
  return op && isa<arith::ArithDialect>(op->getDialect()) &&
         op->getNumOperands() == 2 && op->getNumResults() == 1;
}

/// The carried value that passes through `link`, and only through binary ops,
/// on its way round the loop; or null.
static BlockArgument findAccumulator(scf::ForOp loop, Operation *link) {
  auto isInside = [&](Operation *op) {
    return isBinary(op) && op->getBlock() == loop.getBody();
  };
  SetVector<Value> before, after;
  before.insert_range(link->getOperands());
  for (size_t i = 0; i < before.size(); ++i)
    if (Operation *op = before[i].getDefiningOp();
        isInside(op) &&
        (op->getName() == link->getName() ||
         isa<arith::SubFOp, arith::SubIOp, arith::AddFOp, arith::AddIOp>(op)))
      before.insert_range(op->getOperands());
  after.insert(link->getResult(0));
  for (size_t i = 0; i < after.size(); ++i) {
    for (OpOperand &use : after[i].getUses()) {
      if (isInside(use.getOwner()))
        after.insert(use.getOwner()->getResult(0));
      if (use.getOwner() == loop.getBody()->getTerminator() &&
          before.contains(
              loop.getBody()->getArgument(use.getOperandNumber() + 1)))
        return loop.getBody()->getArgument(use.getOperandNumber() + 1);
    }
  }
  return nullptr;
}

/// Why terms of `reduced` cannot be taken out of the way of `carried` round its
/// loop.
static StringRef findObstacle(BlockArgument carried,
                              const ReducedValue &reduced) {
  if (!reduced.combiner)
    return "its combiner has no known neutral value";
  if (!reduced.value.hasOneUse())
    return "its result has another reader in the loop";
  for (Value value = carried;;) {
    if (!value.hasOneUse())
      return "its accumulator has another reader in the loop";
    OpOperand &use = *value.use_begin();
    Operation *user = use.getOwner();
    if (user == carried.getOwner()->getTerminator())
      return "";
    bool subtracts = use.getOperandNumber() == 0 &&
                     isa<arith::SubFOp, arith::SubIOp>(user) &&
                     isa<arith::AddFOp, arith::AddIOp>(reduced.combiner);
    if (user->getName() != reduced.combiner->getName() && !subtracts)
      return "the accumulator's operator is not the reduction's";
    value = user->getResult(0);
  }
}

/// Whether `link` lies on the one way of `carried` round its loop.
static bool isOnTheWay(BlockArgument carried, Operation *link) {
  Operation *user = *carried.user_begin();
  while (user != link && user->getNumResults())
    user = *user->user_begin();
  return user == link;
}

static void localize(LoopPartials &partials, const ReducedValue &reduced,
                     BlockArgument carried, Operation *link) {
  tile::ReduceOp reduce = reduced.reduce;
  Value folded = LoopPartials::foldRegisters(reduce);
  BlockArgument partial =
      partials.carry(folded.getType(), getNeutralValue(reduced.combiner));
  OpBuilder builder(reduce);
  partials.yield(partial,
                 createLike(builder, reduced.combiner, {partial, folded}));
  link->getResult(0).replaceAllUsesWith(
      link->getOperand(link->getOperand(0) == reduced.value ? 1 : 0));
  // Its own use of the accumulator would look like another reader.
  link->setOperands({reduced.value, reduced.value});

  unsigned total = LoopPartials::indexOf(carried),
           part = LoopPartials::indexOf(partial);
  partials.finishWith(
      [=](ImplicitLocOpBuilder &b, MutableArrayRef<Value> results) {
        Operation *whole = b.clone(*reduced.reduce);
        whole->setOperand(0, results[part]);
        results[total] = createLike(
            b, link, {results[total], reduced.view(b, whole->getResult(0))});
      });
}

static void localize(scf::ForOp loop) {
  SmallVector<ReducedValue> candidates;
  for (tile::ReduceOp reduce : loop.getBody()->getOps<tile::ReduceOp>()) {
    const Layout &layout =
        *gpu::getLayout(reduce.getSources().front().getType());
    if (layout.box().mask(reduce.getAxis()) & ~layout.registerMask())
      candidates.emplace_back(reduce);
  }

  LoopPartials partials(loop);
  DenseSet<Operation *> done;
  for (const ReducedValue &peak : candidates)
    if (tile::ReduceOp sum = localizeOnlineSoftmax(partials, peak))
      done.insert_range(ArrayRef<Operation *>{peak.reduce, sum});
  for (const ReducedValue &reduced : candidates) {
    if (done.contains(reduced.reduce))
      continue;
    for (Operation *link : reduced.value.getUsers()) {
      BlockArgument carried =
          isBinary(link) && link->getBlock() == loop.getBody()
              ? findAccumulator(loop, link)
              : nullptr;
      if (!carried)
        continue;
      if (StringRef reason = findObstacle(carried, reduced); !reason.empty())
        emitRemark(reduced.reduce->getLoc(),
                   "this reduction crosses threads in every iteration: ")
            << reason;
      else if (isOnTheWay(carried, link))
        localize(partials, reduced, carried, link);
      break;
    }
  }
  partials.apply();
}

namespace {
struct LocalizeReductions
    : tilewright::impl::LocalizeReductionsBase<LocalizeReductions> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine || failed(verifyLayouts(getOperation(), *machine)))
      return signalPassFailure();
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops)
      localize(loop);
  }
};
} // namespace
