//===- HoldTensorMemory.cpp - A kernel's tensor memory --------------------===//
//
// Ensures: a kernel with buffers in tensor memory starts with a
// `hold_tensor_memory`, and all its ops agree on whether CTAs work in pairs.
// Each role whose products the compiler waits for has a `count_products`.
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_HOLDTENSORMEMORY
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// One product is awaited while the next runs, so few groups are ever open.
static constexpr unsigned groupSlots = 4;

static LogicalResult hold(func::FuncOp kernel) {
  bool isUsed = false;
  gpu::TensorMmaOp first;
  // The kernel's own warps count on through their role.
  SetVector<Block *> counting;
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    auto alloc = dyn_cast<gpu::AllocOp>(op);
    isUsed |= isa<gpu::TensorCommitOp>(op) ||
              (alloc && alloc.getType().isInTensorMemory());
    auto mma = dyn_cast<gpu::TensorMmaOp>(op);
    if (!mma)
      return WalkResult::advance();
    first = first ? first : mma;
    if (first.getPair() != mma.getPair())
      return emitError(mma.getLoc(), "pairs of CTAs make either all of a "
                                     "kernel's products in tensor memory, or "
                                     "none");
    while (op->getParentOp() != kernel &&
           !(isa<gpu::RolesOp>(op->getParentOp()) &&
             op->getParentRegion()->getRegionNumber()))
      op = op->getParentOp();
    if (!mma.getManual())
      counting.insert(op->getBlock());
    return WalkResult::advance();
  });
  if (result.wasInterrupted() || !isUsed)
    return failure(result.wasInterrupted());

  bool isPair = first && first.getPair();
  kernel.walk([&](gpu::TensorCopyOp copy) { copy.setPair(isPair); });
  kernel.walk([&](gpu::TensorCommitOp commit) { commit.setPair(isPair); });
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  auto allocate = [&](gpu::BufferType type, unsigned slots) {
    b.setInsertionPointToStart(&kernel.front());
    gpu::AllocOp buffer = createBuffer(b, b.getLoc(), type, slots);
    buffer.getFree()->moveBefore(kernel.front().getTerminator());
    b.setInsertionPointAfter(buffer);
    return buffer;
  };
  for (Block *block : counting) {
    gpu::AllocOp ring = allocate(getMbarrierType(b), groupSlots);
    if (block != ring->getBlock())
      b.setInsertionPointToStart(block);
    gpu::CountProductsOp::create(b, ring);
  }
  gpu::AllocOp note = allocate(
      gpu::BufferType::get(b.getI32Type(), getMbarrierType(b).getLayout()), 1);
  gpu::HoldTensorMemoryOp::create(b, note, isPair);
  return success();
}

namespace {
struct HoldTensorMemory
    : tilewright::impl::HoldTensorMemoryBase<HoldTensorMemory> {
  void runOnOperation() override {
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>())
      if (kernel.getBody().hasOneBlock() && failed(hold(kernel)))
        return signalPassFailure();
  }
};
} // namespace
