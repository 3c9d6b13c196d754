//===- CountGroups.cpp - mbarriers for the copy engine's groups -----------===//
//
// Expects: loops are pipelined.
// Ensures: a kernel with a `box_copy` by TMA starts with a `count_groups`.
//
// Each group in flight fills a slot of its own, and a barrier follows the wait
// before that slot is filled again. So a ring with more mbarriers than there
// are such slots never comes round to one that a thread still waits for.
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_COUNTGROUPS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static void countGroups(func::FuncOp kernel) {
  DenseSet<Operation *> filled;
  unsigned slots = 0;
  bool copiesBoxes = false;
  kernel.walk([&](Operation *op) {
    Value buffer = getCopiedBuffer(op);
    gpu::AllocOp alloc = buffer ? getAlloc(buffer) : nullptr;
    if (alloc && filled.insert(alloc).second)
      slots += alloc.getSlots();
    copiesBoxes |= isa<gpu::BoxCopyOp>(op);
  });
  if (!copiesBoxes || gpu::hasMover(kernel))
    return;
  OpBuilder builder(kernel.getBody());
  gpu::AllocOp ring =
      createBuffer(builder, kernel.getLoc(), getMbarrierType(builder),
                   llvm::NextPowerOf2(slots));
  gpu::CountGroupsOp::create(builder, kernel.getLoc(), ring);
  ring.getFree()->moveBefore(kernel.front().getTerminator());
}

namespace {
struct CountGroups : tilewright::impl::CountGroupsBase<CountGroups> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<func::FuncOp>(), countGroups);
  }
};
} // namespace
