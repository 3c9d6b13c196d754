//===- SplitOperands.cpp - Compute an operand while its MMA runs ----------===//
//
// Expects: dots are MMAs, with no waits yet.
// Ensures: in a loop that only accumulates, an asynchronous MMA whose left
// operand is computed in each trip runs in `parts` along K.
//
// An MMA holds its operand's registers until it is done, so as a whole it would
// take turns with the arithmetic. Each part's registers are computed while the
// part before it runs, and only a few parts hold registers at a time.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Analysis/Products.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SPLITOPERANDS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static void split(gpu::MmaOp mma) {
  auto loop = dyn_cast<scf::ForOp>(mma->getParentOp());
  Type lhs = mma.getLhs().getType();
  if (!mma.isAsync() || mma.getManual() || !isa<TensorType>(lhs) || !loop ||
      !isComputedIn(loop, mma.getLhs()) || !onlyAccumulates(loop))
    return;
  const MatrixInstruction *instruction = mma.getMatrixInstruction();
  Box box = gpu::getBox(lhs);
  int64_t bytes =
      int64_t{tile::getElementBytes(lhs)} *
      getOperandLayout(instruction, mma.getLayout().getValue(), box, 0)
          .numRegisters();
  // ptxas keeps about three parts' registers apart, beside the accumulator's.
  int64_t partBytes = mma.getLayout().getValue().numRegisters() < 128 ? 64 : 32;
  int64_t parts =
      std::min(std::max<int64_t>(bytes / partBytes, 2),
               llvm::divideCeilSigned(box.extent(1), instruction->k));
  if (parts < 2)
    return;
  mma.setParts(parts);
  emitRemark(mma.getLoc(), "this product runs in ")
      << parts << " parts, each while the next one's operand is computed";
}

namespace {
struct SplitOperands : tilewright::impl::SplitOperandsBase<SplitOperands> {
  void runOnOperation() override { getOperation().walk(split); }
};
} // namespace
