//===- PlaceWaits.cpp - Wait for asynchronous work, late ------------------===//
//
// Expects: structured control flow; buffers have no offsets yet.
// Ensures: nothing touches a register or a buffer that a copy or MMA in flight
// still uses, and each wait leaves as much in flight as it can. The counts come
// from the program's order, so any schedule gets the right ones.
//
// An MMA's result may stay in flight into another MMA's accumulator, and round
// a loop that only accumulates. It is waited for before any other use and any
// other control flow, where the assembler might move its registers.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Analysis/OpenAccesses.h"
#include "tilewright/Planning/LaunchValues.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace tilewright {
#define GEN_PASS_DEF_PLACEWAITS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// Makes the op before `op` a wait that leaves at most `pending` groups.
static gpu::CopyWaitOp waitForCopies(Operation *op, unsigned pending) {
  if (auto wait = dyn_cast_or_null<gpu::CopyWaitOp>(op->getPrevNode())) {
    wait.setPending(std::min(wait.getPending(), pending));
    return wait;
  }
  OpBuilder builder(op);
  return gpu::CopyWaitOp::create(builder, op->getLoc(), pending);
}

/// Likewise, and the later uses of `values` take them from the wait.
static gpu::MmaWaitOp waitForMmas(Operation *op, unsigned pending,
                                  ValueRange values = {}) {
  SmallVector<Value> all;
  // A wait for a slot's release serves for the result too.
  Operation *previous = op->getPrevNode();
  while (previous && !values.empty() &&
         (isa<gpu::MbarrierArriveOp, gpu::AsyncFenceOp>(previous) ||
          (isPure(previous) && !previous->getNumRegions())))
    previous = previous->getPrevNode();
  auto earlier = dyn_cast_or_null<gpu::MmaWaitOp>(previous);
  if (earlier && previous != op->getPrevNode() &&
      (earlier.getNumResults() || earlier.getPending() > pending))
    earlier = nullptr;
  if (earlier) {
    op = earlier->getNextNode();
    pending = std::min(pending, earlier.getPending());
    earlier.setPending(pending);
    if (values.empty())
      return earlier;
    all = earlier.getValues();
  }
  llvm::append_range(all, values);
  OpBuilder builder(op);
  auto wait = gpu::MmaWaitOp::create(builder, op->getLoc(),
                                     ValueRange(all).getTypes(), pending, all);
  for (auto [value, ready] :
       llvm::zip(values, wait.getResults().take_back(values.size())))
    value.replaceAllUsesExcept(ready, wait);
  if (earlier) {
    earlier->replaceAllUsesWith(
        wait.getResults().take_front(earlier.getNumResults()));
    earlier.erase();
  }
  return wait;
}

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

/// Waits for the result of `mma` where it must. One that can stay in flight
/// round its loop gives that loop's result, which still needs a wait.
static OpResult protectResult(gpu::MmaOp mma) {
  Value value = mma.getResult();
  auto loop = dyn_cast<scf::ForOp>(mma->getParentOp());
  unsigned age = 0;
  for (Operation *op = mma->getNextNode();; op = op->getNextNode()) {
    bool used = llvm::is_contained(op->getOperands(), value);
    if (used && (isa<gpu::MmaWaitOp>(op) || feedsLikeMma(value, mma)))
      return nullptr;
    if (used && loop && onlyAccumulates(loop))
      return loop->getResult(value.use_begin()->getOperandNumber());
    if (used || op->hasTrait<OpTrait::IsTerminator>() ||
        isa<RegionBranchOpInterface, gpu::RolesOp>(op)) {
      waitForMmas(op, age, value);
      return nullptr;
    }
    age += isAsyncMma(op);
  }
}

/// A role's only product is hardly ever empty, so the launch checks that.
static bool assumeRuns(scf::ForOp loop) {
  auto roles = loop->getParentOfType<gpu::RolesOp>();
  if (!roles || !roles.getChosen() || loop.getUnsignedCmp() ||
      !matchPattern(loop.getLowerBound(), m_Zero()))
    return false;
  WalkResult others = roles.walk([&](gpu::MmaOp mma) {
    return loop->isAncestor(mma) ? WalkResult::advance()
                                 : WalkResult::interrupt();
  });
  std::optional<std::string> end = spellForLaunch(loop.getUpperBound());
  if (!end || others.wasInterrupted())
    return false;
  assumeAtLaunch(loop, "roles", *end + " > 0");
  return true;
}

/// Moves the scalars that only the code after `wait` needs to just before it,
/// where the last products hide their latency.
static void sinkScalars(scf::ForOp loop, Operation *wait) {
  Operation *place = wait;
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(
           llvm::make_range(loop->getBlock()->begin(), loop->getIterator()))))
    if (op.getNumRegions() == 0 && op.getNumResults() == 1 &&
        isMemoryEffectFree(&op) && tile::isScalar(op.getResult(0).getType()) &&
        llvm::all_of(op.getUsers(), [&](Operation *user) {
          return !op.getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(
              place);
        })) {
      op.moveBefore(place);
      place = &op;
    }
}

/// Waits after `loop` for `results`. The wait sits inside a test that the loop
/// runs at all: were the paths to join first, the assembler would copy the
/// registers in flight, and serialise every MMA to make that safe.
static void waitAfter(scf::ForOp loop, ValueRange results) {
  OpBuilder builder(loop);
  Location loc = loop.getLoc();
  Value runs =
      arith::CmpIOp::create(builder, loc,
                            loop.getUnsignedCmp() ? arith::CmpIPredicate::ult
                                                  : arith::CmpIPredicate::slt,
                            loop.getLowerBound(), loop.getUpperBound());
  if (assumeRuns(loop)) {
    tile::AssumeOp::create(builder, loc, runs);
    waitForMmas(loop->getNextNode(), 0, results);
    return sinkScalars(loop, loop->getNextNode());
  }
  auto guard = scf::IfOp::create(builder, loc, loop.getResultTypes(), runs,
                                 /*withElseRegion=*/true);
  loop.replaceAllUsesWith(guard.getResults());
  builder.setInsertionPointToStart(guard.elseBlock());
  scf::YieldOp::create(builder, loc, loop.getInitArgs());
  builder.setInsertionPointToStart(guard.thenBlock());
  auto yield = scf::YieldOp::create(builder, loc, loop.getResults());
  loop->moveBefore(yield);
  waitForMmas(yield, 0, results);
}

/// An MMA reads a left operand in registers until it is done, so the next
/// iteration must wait for it before computing that operand again.
static void protectOperand(gpu::MmaOp mma) {
  Block *body = mma->getBlock();
  Value lhs = mma.getLhs();
  while (isa_and_nonnull<tile::ReshapeOp, tile::PermuteOp, tile::BroadcastOp,
                         arith::BitcastOp>(lhs.getDefiningOp()))
    lhs = lhs.getDefiningOp()->getOperand(0);
  if (!isa<scf::ForOp>(body->getParentOp()) || lhs.getParentBlock() != body ||
      !isa<TensorType>(lhs.getType()))
    return;
  Operation *writer =
      lhs.getDefiningOp() ? lhs.getDefiningOp() : body->getTerminator();
  unsigned age = 0;
  for (Operation *op = mma; op != writer || op == mma;) {
    op = op->getNextNode() ? op->getNextNode() : &body->front();
    auto wait = dyn_cast<gpu::MmaWaitOp>(op);
    if (wait && wait.getPending() <= age)
      return;
    age += op != writer && isAsyncMma(op);
  }
  waitForMmas(writer, age);
}

static void protectRegisters(func::FuncOp function) {
  SmallVector<gpu::MmaOp> mmas;
  function.walk([&](gpu::MmaOp mma) {
    if (mma.isAsync() && !mma.getManual())
      mmas.push_back(mma);
  });
  llvm::MapVector<Operation *, SmallVector<Value>> byLoop;
  for (gpu::MmaOp mma : mmas)
    if (OpResult result = protectResult(mma))
      byLoop[result.getOwner()].push_back(result);
  for (gpu::MmaOp mma : mmas)
    if (mma.getParts() == 1)
      protectOperand(mma);
  for (auto &[loop, results] : byLoop)
    waitAfter(cast<scf::ForOp>(loop), results);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// Copies that follow one another into different buffers make one group, so
/// one wait and one barrier serve them all.
static void commitCopies(Block &block) {
  Operation *last = nullptr;
  DenseSet<Operation *> filled;
  for (Operation &op : block) {
    Value buffer = getCopiedBuffer(&op);
    bool copy = buffer && !isManual(buffer);
    bool continues = copy ? !filled.contains(getAlloc(buffer))
                          : isa<gpu::AllocOp>(op) ||
                                (isMemoryEffectFree(&op) && op.getNextNode() &&
                                 !isa<RegionBranchOpInterface>(op));
    if (last && !continues) {
      OpBuilder builder(last->getNextNode());
      if (!isa<gpu::CopyCommitOp>(op))
        gpu::CopyCommitOp::create(builder, last->getLoc());
      last = nullptr;
      filled.clear();
    }
    if (copy) {
      last = &op;
      filled.insert(getAlloc(buffer));
    }
  }
}

static void protectMemory(Operation *op, OpenAccesses &open) {
  // These need no wait, and with no barriers yet they would only pile up.
  open.forgetComplete();
  SmallVector<SharedAccess, 2> accesses = getSharedAccesses(op);
  auto getAge = [&](OpenAccess::State queue) {
    std::optional<unsigned> age;
    for (const OpenAccess &entry : open.get()) {
      if (gpu::AllocOp alloc = entry.access.alloc;
          entry.state != queue || (alloc && alloc.getManual()))
        continue;
      auto conflicts = [&](const SharedAccess &access) {
        return access.conflictsWith(entry.access);
      };
      if (llvm::any_of(accesses, conflicts) ||
          (queue == OpenAccess::Copying && ordersGlobalLoads(op)) ||
          (isa<LoopLikeOpInterface>(op) && conflictsInside(op, entry.access)))
        age =
            std::min<unsigned>(age.value_or(UINT_MAX), std::max(entry.age, 0));
    }
    return age;
  };
  // The wait for copies goes first, so that a second visit finds both.
  Operation *next = op;
  if (std::optional<unsigned> age = getAge(OpenAccess::Multiplying))
    open.apply(waitForMmas(op, *age));
  if (isa_and_nonnull<gpu::MmaWaitOp>(op->getPrevNode()))
    next = op->getPrevNode();
  if (std::optional<unsigned> age = getAge(OpenAccess::Copying))
    open.apply(waitForCopies(next, *age));
}

/// Copies that refill a ring need a barrier before them, and a wait needs one
/// after it. If the wait goes first, one barrier serves both.
static void waitBeforeRefilling(gpu::CopyWaitOp wait) {
  if (!isa<scf::ForOp>(wait->getParentOp()) || wait.getPending() == 0)
    return;
  auto getEarlier = [](Operation *op) {
    do
      op = op->getPrevNode();
    while (op && isMemoryEffectFree(op));
    return op;
  };
  Operation *first = getEarlier(wait);
  if (!isa_and_nonnull<gpu::CopyCommitOp>(first))
    return;
  for (Operation *op = first; (op = getEarlier(op)) && getCopiedBuffer(op);)
    first = op;
  if (Value buffer = getCopiedBuffer(first); !buffer || isManual(buffer))
    return;
  wait.setPending(wait.getPending() - 1);
  wait->moveBefore(first);
  OpBuilder builder(first);
  gpu::BarrierOp::create(builder, wait.getLoc());
}

/// A consumer waits before it gives a slot back, perhaps for nothing.
static void dropIdleWaits(func::FuncOp function) {
  if (function.getOps<gpu::RolesOp>().empty())
    return;
  llvm::MapVector<Operation *, bool> isNeeded;
  OpenAccesses::walk(function, [&](Operation *op, OpenAccesses &open) {
    open.forgetComplete();
    if (isa<gpu::MmaWaitOp>(op) && op->getNumResults() == 0)
      isNeeded[op] |= llvm::any_of(open.get(), [](const OpenAccess &entry) {
        return entry.state == OpenAccess::Multiplying;
      });
  });
  for (auto [wait, needed] : isNeeded)
    if (!needed)
      wait->erase();
}

namespace {
struct PlaceWaits : tilewright::impl::PlaceWaitsBase<PlaceWaits> {
  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      function.walk([](Block *block) { commitCopies(*block); });
      protectRegisters(function);
      OpenAccesses::walk(function, protectMemory);
      dropIdleWaits(function);
      if (std::optional<gpu::Machine> machine = gpu::Machine::around(function);
          machine && machine->target.tailorsLoops)
        function.walk(waitBeforeRefilling);
    }
  }
};
} // namespace
