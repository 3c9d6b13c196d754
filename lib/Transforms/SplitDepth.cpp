//===- SplitDepth.cpp - Loop over K where threads multiply on their own ---===//
//
// Expects: loops are pipelined; tiles have no layouts yet.
// Ensures: an MMA with no instruction that would unroll into very long code is
// a loop over its buffers' slabs. The sum keeps its order.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SPLITDEPTH
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// The multiplications of one thread that still fit the instruction cache.
static constexpr int64_t mostUnrolled = 1024;

/// The load just before `mma` that reads its operand, if slabs cut that along
/// K.
static gpu::SharedLoadOp findLoad(gpu::MmaOp mma, unsigned index) {
  auto load = mma.getOperand(index).getDefiningOp<gpu::SharedLoadOp>();
  if (!load || !load->hasOneUse() || load.getRest() ||
      !load.getOrigin().empty() || load->getBlock() != mma->getBlock())
    return nullptr;
  for (Operation *op = load->getNextNode(); op != mma; op = op->getNextNode())
    if (!isMemoryEffectFree(op) && !isa<gpu::SharedLoadOp>(op))
      return nullptr;
  ArrayRef<int32_t> order = load.getBuffer().getType().getLayout().order();
  return order.back() + 1 + index == order.size() ? load : nullptr;
}

static void split(gpu::MmaOp mma) {
  if (mma.getInstruction())
    return;
  gpu::SharedLoadOp loads[] = {findLoad(mma, 0), findLoad(mma, 1)};
  if (!loads[0] || !loads[1])
    return;
  auto getDepths = [](gpu::SharedLoadOp load) {
    const SharedLayout &layout = load.getBuffer().getType().getLayout();
    unsigned axis = layout.order().back();
    return std::pair(layout.box().extent(axis), layout.atom().extent(axis));
  };
  auto [depth, step] = getDepths(loads[0]);
  if (getDepths(loads[1]) != std::pair(depth, step) || depth == step ||
      mma.getLayout().getValue().numRegisters() * depth <= mostUnrolled)
    return;

  ImplicitLocOpBuilder b(mma.getLoc(), mma);
  auto constant = [&](int64_t value) {
    return arith::ConstantIntOp::create(b, value, 32);
  };
  auto loop = scf::ForOp::create(b, constant(0), constant(depth / step),
                                 constant(1), ValueRange(mma.getAcc()));
  mma.replaceAllUsesWith(loop.getResult(0));
  b.setInsertionPointToStart(loop.getBody());
  for (auto [index, load] : llvm::enumerate(loads)) {
    gpu::BufferType whole = load.getBuffer().getType();
    SharedLayout layout = whole.getLayout().slab();
    Value slab = gpu::SlabOp::create(
        b, gpu::BufferType::get(whole.getElementType(), layout),
        load.getBuffer(), loop.getInductionVar());
    // The buffers are padded with zeros along K.
    Box part =
        gpu::getBox(load.getType()).withExtent(layout.order().back(), step);
    mma.setOperand(
        index, gpu::SharedLoadOp::create(b, load.getType().clone(part.shape()),
                                         slab, Value()));
    load.erase();
  }
  mma.getAccMutable().assign(loop.getRegionIterArg(0));
  mma->moveBefore(scf::YieldOp::create(b, mma.getResult()));
}

namespace {
struct SplitDepth : tilewright::impl::SplitDepthBase<SplitDepth> {
  void runOnOperation() override {
    SmallVector<gpu::MmaOp> mmas;
    getOperation().walk([&](gpu::MmaOp mma) { mmas.push_back(mma); });
    llvm::for_each(mmas, split);
  }
};
} // namespace
