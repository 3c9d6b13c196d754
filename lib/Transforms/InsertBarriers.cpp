//===- InsertBarriers.cpp - Order accesses to shared memory ---------------===//
//
// Expects: waits are placed; every buffer has its offset.
// Ensures: a barrier separates any two overlapping accesses if either writes,
// and a fence precedes the barrier that hands a write to an asynchronous MMA.
// Fences for manual buffers are the user's, but for tensor memory's products.
//
// An asynchronous access counts from the wait that completes it. Each barrier
// goes just before the first conflict, or before the loop that holds it if the
// earlier access is outside. Doubt about a slot costs time, never correctness.
//
// Where a CTA reads another's memory, the barrier is the cluster's, and one
// more keeps each CTA from ending too soon. A buffer in which each thread
// touches only its own elements needs no barrier between its own accesses.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/OpenAccesses.h"
#include "tilewright/Planning/SharedCopy.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_INSERTBARRIERS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// Whether all accesses to `alloc` give each element to one and the same
/// thread.
static bool isPrivate(gpu::AllocOp alloc, const Target &target) {
  const Layout *common = nullptr;
  SmallVector<Operation *> users(alloc->getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    if (isa<gpu::SlotOp, gpu::FreeOp>(user)) {
      llvm::append_range(users, user->getUsers());
      continue;
    }
    auto load = dyn_cast<gpu::SharedLoadOp>(user);
    if (load ? !load.getOrigin().empty() || load.isRemote()
             : !isa<gpu::AsyncCopyOp>(user))
      return false;
    const Layout *layout = gpu::getLayout(
        (load ? load.getResult() : user->getOperand(0)).getType());
    if (!layout || (common && *common != *layout))
      return false;
    common = layout;
  }
  gpu::BufferType type = alloc.getType();
  return common && !common->lanes().ignoredInputs() &&
         !common->warps().ignoredInputs() &&
         planSharedCopy(*common, type.getLayout(),
                        tile::getElementBytes(type.getElementType()),
                        Direction::Load, target)
                 .kind == SharedCopy::Vector;
}

namespace {
/// Each serves for those before it.
enum class Need : uint8_t { Nothing, Barrier, PublishedWrites, FinishedReads };
} // namespace

static Need getNeed(Operation *op, const OpenAccesses &open,
                    const DenseSet<Operation *> &privateBuffers) {
  Need need = Need::Nothing;
  if (isa<gpu::FreeOp>(op))
    return need;
  // A user's waits say only that this CTA's share of a buffer has come.
  if (auto load = dyn_cast<gpu::SharedLoadOp>(op);
      load && load.isRemote() && isManual(load.getBuffer()) &&
      !isa_and_nonnull<gpu::ClusterBarrierOp>(op->getPrevNode()))
    return Need::FinishedReads;
  // The even CTA starts a product for both, and has waited only for its own.
  if (auto mma = dyn_cast<gpu::TensorMmaOp>(op);
      mma && mma.getPair() && !mma.getManual() &&
      !isa_and_nonnull<gpu::ClusterBarrierOp>(op->getPrevNode()))
    need = Need::PublishedWrites;
  SmallVector<SharedAccess, 2> accesses = getSharedAccesses(op);
  for (const OpenAccess &entry : open.get()) {
    if (entry.state < OpenAccess::Complete)
      continue;
    auto note = [&](const SharedAccess &access) {
      if (entry.access.isRemote)
        need = Need::FinishedReads;
      else if (access.isRemote)
        need = std::max(need, Need::PublishedWrites);
      else if (entry.state == OpenAccess::Complete &&
               !(access.alloc == entry.access.alloc &&
                 privateBuffers.contains(access.alloc)))
        need = std::max(need, Need::Barrier);
      return false;
    };
    // One thread's arrival speaks for all, unless each warp makes its own.
    auto arrive = dyn_cast<gpu::MbarrierArriveOp>(op);
    if ((isa<gpu::MbarrierExpectOp>(op) || (arrive && !arrive.getEachWarp())) &&
        entry.state == OpenAccess::Complete && !entry.access.isLeader &&
        !entry.access.isRemote)
      need = std::max(need, Need::Barrier);
    if (isa<LoopLikeOpInterface>(op))
      conflictsInside(op, entry.access, note);
    for (const SharedAccess &access : accesses)
      if (access.conflictsWith(entry.access))
        note(access);
  }
  return need;
}

static Operation *createBarrier(OpBuilder &builder, Location loc, Need need) {
  if (need == Need::Barrier)
    return gpu::BarrierOp::create(builder, loc);
  return gpu::ClusterBarrierOp::create(builder, loc,
                                       need == Need::PublishedWrites
                                           ? gpu::Publishes::shared
                                           : gpu::Publishes::everything);
}

/// A conflict with the trip before is found last, and its barrier may serve for
/// those that were already put after it. Erases these, with their fences, and
/// returns whether there were any. `inserted` is in the order of insertion.
static bool eraseOvertaken(const SetVector<Operation *> &inserted) {
  DenseMap<Block *, Operation *> earliest;
  SmallVector<Operation *> overtaken;
  for (Operation *op : llvm::reverse(inserted)) {
    if (!isa<gpu::BarrierOp>(op))
      continue;
    Operation *&first = earliest[op->getBlock()];
    if (!first || op->isBeforeInBlock(first)) {
      first = op;
      continue;
    }
    overtaken.push_back(op);
    if (Operation *before = op->getPrevNode();
        isa_and_nonnull<gpu::AsyncFenceOp>(before) && inserted.contains(before))
      overtaken.push_back(before);
  }
  for (Operation *op : overtaken)
    op->erase();
  return !overtaken.empty();
}

static void insertBarriers(func::FuncOp function, const Target &target) {
  // The engine counts on barriers to keep the threads together.
  bool copiesBoxes = !function.getOps<gpu::CountGroupsOp>().empty();
  DenseSet<Operation *> privateBuffers;
  function.walk([&](gpu::AllocOp alloc) {
    if (target.copiesInOrder && !copiesBoxes && !alloc.getManual() &&
        isPrivate(alloc, target))
      privateBuffers.insert(alloc);
  });
  DenseSet<Operation *> readInBackground;
  SetVector<gpu::AllocOp> filled;
  function.walk([&](Operation *op) {
    if (copiesBoxes && isa<gpu::BoxCopyOp, gpu::TmaLoadOp>(op))
      for (SharedAccess access : getSharedAccesses(op))
        filled.insert(access.alloc);
    if (isa<gpu::MmaOp, gpu::TmaStoreOp>(op))
      for (SharedAccess access : getSharedAccesses(op))
        if (!access.alloc || !access.alloc.getManual())
          readInBackground.insert(access.alloc);
    if (isa<gpu::TensorMmaOp, gpu::TensorCopyOp>(op))
      for (SharedAccess access : getSharedAccesses(op))
        readInBackground.insert(access.alloc);
  });
  auto needsFence = [&](const OpenAccess &entry) {
    gpu::AllocOp alloc = entry.access.alloc;
    return entry.state == OpenAccess::Complete && entry.access.writes &&
           !(alloc && alloc.getType().isInTensorMemory()) &&
           (readInBackground.contains(alloc) ||
            llvm::any_of(filled, [&](gpu::AllocOp other) {
              return SharedAccess{.alloc = alloc, .writes = true}.conflictsWith(
                  {other});
            }));
  };

  SetVector<Operation *> inserted;
  auto visit = [&](Operation *op, OpenAccesses &open) {
    OpBuilder builder(op);
    Operation *barrier = op;
    if (isa<func::ReturnOp>(op) &&
        llvm::any_of(open.get(), [](const OpenAccess &entry) {
          return entry.access.isRemote;
        }))
      gpu::ClusterBarrierOp::create(builder, op->getLoc(),
                                    gpu::Publishes::nothing);
    if (Need need = getNeed(op, open, privateBuffers); need != Need::Nothing)
      inserted.insert(barrier = createBarrier(builder, op->getLoc(), need));
    else if (!isa<gpu::BarrierOp, gpu::ClusterBarrierOp, tile::BarrierOp,
                  gpu::RolesOp>(op))
      return;
    if (llvm::any_of(open.get(), needsFence) &&
        !isa_and_nonnull<gpu::AsyncFenceOp>(barrier->getPrevNode())) {
      builder.setInsertionPoint(barrier);
      inserted.insert(gpu::AsyncFenceOp::create(builder, op->getLoc()));
    }
    if (!isa<gpu::RolesOp>(barrier))
      open.apply(barrier);
  };
  OpenAccesses::walk(function, visit);
  if (eraseOvertaken(inserted))
    OpenAccesses::walk(function, visit);
}

static gpu::SlotOp getTurn(Operation *op) {
  auto slot = isa<gpu::MbarrierWaitOp, gpu::MbarrierArriveOp>(op)
                  ? op->getOperand(0).getDefiningOp<gpu::SlotOp>()
                  : nullptr;
  return slot && slot.getIndex().getDefiningOp<gpu::WarpGroupOp>() ? slot
                                                                   : nullptr;
}

/// A group of warps that kept its turn at a barrier would wait for ever for the
/// other, so it hands the turn over first.
static void endTurns(Block *block) {
  bool hasTurn = false;
  Operation *barrier = nullptr;
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    if (hasTurn && !barrier && isa<gpu::BarrierOp>(op))
      barrier = &op;
    gpu::SlotOp turn = getTurn(&op);
    if (!turn)
      continue;
    hasTurn = isa<gpu::MbarrierWaitOp>(op);
    if (barrier && !hasTurn)
      for (Operation *part :
           {turn.getIndex().getDefiningOp(), turn.getOperation(), &op})
        if (part->getBlock() == block && barrier->isBeforeInBlock(part))
          part->moveBefore(barrier);
    barrier = nullptr;
  }
}

namespace {
struct InsertBarriers : tilewright::impl::InsertBarriersBase<InsertBarriers> {
  void runOnOperation() override {
    WalkResult unplaced = getOperation().walk([](gpu::AllocOp alloc) {
      if (alloc.getOffset())
        return WalkResult::advance();
      return WalkResult(alloc.emitOpError(
          "has no offset; run --tile-gpu-allocate-shared first"));
    });
    std::optional<gpu::Machine> machine =
        unplaced.wasInterrupted() ? std::nullopt
                                  : gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      insertBarriers(function, machine->target);
    getOperation().walk(endTurns);
  }
};
} // namespace
