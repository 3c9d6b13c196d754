//===- CodeSize.cpp - How long one thread's code will be ------------------===//
//
// Lowering repeats an op for each register of its largest tile, a combiner for
// each register that it folds, and a product for each step along its depth.
// The time and memory of every later stage follow that count.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/CodeSize.h"

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tilewright;

static constexpr int64_t maxThreadOperations = int64_t{1} << 20;

static int64_t countRegisters(Operation *op) {
  int64_t most = 1;
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (const Layout *layout = gpu::getLayout(type))
        most = std::max<int64_t>(most, layout->numRegisters());
  return most;
}

static int64_t countOperations(Operation *op) {
  int64_t count = countRegisters(op);
  if (auto mma = dyn_cast<gpu::MmaOp>(op); mma && !mma.isAsync()) {
    int64_t depth = tile::getShape(mma.getLhs().getType()).back();
    const MatrixInstruction *instruction = mma.getMatrixInstruction();
    return mma.getLayout().getValue().numRegisters() *
           llvm::divideCeilSigned(depth, instruction ? instruction->k : 1);
  }
  // Unlike a loop's body, a combiner works on one element at a time.
  for (Operation *outer = op->getParentOp(); outer;
       outer = outer->getParentOp())
    if (isa<tile::ReduceOp, tile::ScanOp>(outer))
      return count * countRegisters(outer);
  return count;
}

LogicalResult tilewright::verifyCodeSize(Operation *root) {
  llvm::MapVector<Location, int64_t> shares;
  int64_t total = 0;
  root->walk([&](Operation *op) {
    int64_t count = countOperations(op);
    shares[op->getLoc()] += count;
    total += count;
  });
  if (total <= maxThreadOperations)
    return success();
  auto [loc, share] = *llvm::max_element(shares, llvm::less_second());
  InFlightDiagnostic error = emitError(loc);
  error << "this kernel expands to " << total << " operations for each thread, "
        << share << " of them here, but the limit is " << maxThreadOperations;
  error.attachNote()
      << "help: use smaller tiles in a loop, unroll less, or raise num_warps";
  return error;
}
