//===- Accumulation.cpp - MMAs whose results need no wait -----------------===//

#include "tilewright/Analysis/Accumulation.h"

using namespace mlir;
using namespace tilewright;

bool tilewright::isAsyncMma(Operation *op) {
  auto mma = dyn_cast<gpu::MmaOp>(op);
  return mma && mma.isAsync();
}

bool tilewright::multipliesInBackground(Operation *op) {
  return isAsyncMma(op) || isa<gpu::TensorMmaOp>(op);
}

std::optional<BitMatrix> tilewright::findProductCtas(Operation *root,
                                                     const Box &shape,
                                                     unsigned ctaBits) {
  std::optional<BitMatrix> ctas;
  root->walk([&](Operation *op) {
    if (auto mma = dyn_cast<gpu::MmaOp>(op);
        mma && mma.getLayout().getValue().box() == shape)
      ctas = mma.getLayout().getValue().ctas();
    if (auto mma = dyn_cast<gpu::TensorMmaOp>(op);
        mma && mma.getAcc().getType().getLayout().box() == shape)
      ctas = mma.getAcc().getType().getLayout().ctasIn(shape, ctaBits);
  });
  return ctas;
}

bool tilewright::feedsLikeMma(Value value, gpu::MmaOp source) {
  auto next =
      value.hasOneUse() ? dyn_cast<gpu::MmaOp>(*value.user_begin()) : nullptr;
  return next && next->getBlock() == value.getParentBlock() &&
         next.getAcc() == value &&
         next.getInstruction() == source.getInstruction() &&
         next.getLayout() == source.getLayout();
}

bool tilewright::onlyAccumulates(scf::ForOp loop) {
  Operation *yield = loop.getBody()->getTerminator();
  return llvm::all_of(loop.getBody()->without_terminator(), [&](Operation &op) {
    if (isa<RegionBranchOpInterface, gpu::TensorLoadOp>(op))
      return false;
    if (!isAsyncMma(&op))
      return true;
    Value value = op.getResult(0);
    if (value.hasOneUse() && *value.user_begin() == yield)
      value = loop.getRegionIterArg(value.use_begin()->getOperandNumber());
    return feedsLikeMma(value, cast<gpu::MmaOp>(op));
  });
}
