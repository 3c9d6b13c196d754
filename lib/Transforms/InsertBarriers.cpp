//===- InsertBarriers.cpp - Order accesses to shared memory ---------------===//
//
// Expects: waits are placed; every buffer has its offset.
// Ensures: a barrier separates any two overlapping accesses if either writes,
// and a fence precedes the barrier that hands a write to an asynchronous MMA.
//
// An asynchronous access counts from the wait that completes it. Each barrier
// goes just before the first conflict, or before the loop that holds it if the
// earlier access is outside. Doubt about a slot costs time, never correctness.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/OpenAccesses.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_INSERTBARRIERS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static bool needsBarrier(Operation *op, const OpenAccesses &open) {
  if (isa<gpu::FreeOp>(op))
    return false;
  SmallVector<SharedAccess, 2> accesses = getSharedAccesses(op);
  return llvm::any_of(open.get(), [&](const OpenAccess &entry) {
    if (entry.state != OpenAccess::Complete)
      return false;
    if (isa<LoopLikeOpInterface>(op))
      return conflictsInside(op, entry.access);
    return llvm::any_of(accesses, [&](const SharedAccess &access) {
      return access.conflictsWith(entry.access);
    });
  });
}

static void insertBarriers(func::FuncOp function) {
  DenseSet<Operation *> readByMmas;
  function.walk([&](gpu::MmaOp mma) {
    for (const SharedAccess &access : getSharedAccesses(mma))
      readByMmas.insert(access.alloc);
  });
  auto needsFence = [&](const OpenAccess &entry) {
    return entry.state == OpenAccess::Complete && entry.access.writes &&
           readByMmas.contains(entry.access.alloc);
  };

  OpenAccesses::walk(function, [&](Operation *op, OpenAccesses &open) {
    OpBuilder builder(op);
    Operation *barrier = op;
    if (needsBarrier(op, open))
      barrier = gpu::BarrierOp::create(builder, op->getLoc());
    else if (!isa<gpu::BarrierOp, tile::BarrierOp>(op))
      return;
    if (llvm::any_of(open.get(), needsFence) &&
        !isa_and_nonnull<gpu::AsyncFenceOp>(barrier->getPrevNode())) {
      builder.setInsertionPoint(barrier);
      gpu::AsyncFenceOp::create(builder, op->getLoc());
    }
    open.apply(barrier);
  });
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
    if (unplaced.wasInterrupted())
      return signalPassFailure();
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      insertBarriers(function);
  }
};
} // namespace
