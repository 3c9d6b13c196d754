//===- SwapOperands.cpp - Compute the transposed product ------------------===//
//
// Expects: loads have their `access`; scaled dots have been decoded.
// Ensures: in a loop where that pays, each dot is `(rhs.T @ lhs.T).T`, and the
// loops carry its accumulator transposed. Each choice leaves a remark.
//
// An asynchronous instruction needs many rows but few columns, and takes only
// its left operand from registers. So a swap lets it take a thin product, and
// spares a computed right operand its trip through shared memory. A loop's dots
// are all swapped or none, since their results may meet.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/Products.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Planning/Schedule.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Iterators.h"

namespace tilewright {
#define GEN_PASS_DEF_SWAPOPERANDS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// The asynchronous instruction that would take `dot`, or its transpose.
static const MatrixInstruction *findAsync(tile::DotOp dot, bool swapped,
                                          const gpu::Machine &machine) {
  std::optional<MatrixElement> lhs = gpu::getMatrixElement(
                                   dot.getOperand(swapped).getType(), true),
                               rhs = gpu::getMatrixElement(
                                   dot.getOperand(!swapped).getType(), true);
  Box box = gpu::getBox(dot.getType());
  if (box.rank() != 2 || !lhs || !rhs ||
      (lhs == MatrixElement::TF32 &&
       dot.getPrecision() == tile::Precision::ieee))
    return nullptr;
  DotShape shape{swapped ? box.permuted({1, 0}) : box,
                 dot.getLhs().getType().getDimSize(1)};
  const MatrixInstruction *found =
      chooseInstruction(shape, *lhs, *rhs, machine.target, machine.warpBits);
  return found && found->isAsync ? found : nullptr;
}

/// Why `dot` would gain from a swap; empty if it would not.
static StringRef findGain(tile::DotOp dot, scf::ForOp loop,
                          const gpu::Machine &machine) {
  if (!findAsync(dot, true, machine))
    return "";
  bool left = isComputedIn(loop, dot.getLhs()),
       right = isComputedIn(loop, dot.getRhs());
  if (right &&
      (!left || dot.getType().getDimSize(1) > dot.getType().getDimSize(0)))
    return "its right operand can stay in the registers where it is computed";
  return left || findAsync(dot, false, machine)
             ? ""
             : "it has too few rows for wgmma";
}

/// An instruction that reads its buffers in the background needs one more slot
/// of each. Returns whether enough loads would still be in flight on a
/// processor to keep its share of memory busy.
static bool keepsMemoryBusy(scf::ForOp loop, const Target &target) {
  constexpr int64_t enoughBytes = int64_t{64} * 1024,
                    otherBytes = int64_t{8} * 1024;
  int64_t bytes = 0, stages = getStages(loop);
  loop.walk([&](tile::LoadOp load) {
    bytes += llvm::product_of(tile::getShape(load.getType()),
                              int64_t{tile::getElementBytes(load.getType())});
  });
  auto inFlight = [&](int64_t slots) {
    return target.sharedBytes / (slots * bytes + otherBytes) * (stages - 1) *
           bytes;
  };
  return inFlight(stages) >= std::min(inFlight(stages - 1), enoughBytes);
}

static StringRef findObstacle(tile::DotOp dot, scf::ForOp loop,
                              const gpu::Machine &machine) {
  if (findGain(dot, loop, machine).empty())
    return "another dot of its loop would not gain";
  if (findAsync(dot, false, machine))
    return "";
  if (getElementTypeOrSelf(dot.getLhs()).isFloat(8))
    return "wgmma sums 8-bit floats with fewer bits";
  for (unsigned index : {0, 1})
    if (Value operand = dot.getOperand(index);
        !findAsync(dot, true, machine)->transposes &&
        !isComputedIn(loop, operand) && getNaturalAxis(operand) == index)
      return "wgmma needs operands of this type to be contiguous along K";
  return keepsMemoryBusy(loop, machine.target)
             ? ""
             : "one more stage in shared memory would leave too few loads in "
               "flight";
}

/// Makes each use of `value` take the transpose of the transposed `value`.
static void retype(Value value, Type transposed) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  value.setType(transposed);
  Value back = tile::transpose(builder, value.getLoc(), value);
  value.replaceAllUsesExcept(back, back.getDefiningOp());
}

/// `value` is a transpose. Moves that past the transposes and loops that use
/// it.
static void sink(Value value) {
  Value source = value.getDefiningOp<tile::PermuteOp>().getSource();
  for (OpOperand &use : llvm::make_early_inc_range(value.getUses())) {
    auto loop = dyn_cast<scf::ForOp>(use.getOwner()->getParentOp());
    if (!loop || !isa<scf::YieldOp>(use.getOwner()))
      continue;
    use.set(source);
    BlockArgument carried = loop.getRegionIterArg(use.getOperandNumber());
    OpOperand *start = loop.getTiedLoopInit(carried);
    OpBuilder builder(loop);
    start->set(tile::transpose(builder, loop.getLoc(), start->get()));
    retype(carried, source.getType());
    Value result = loop.getTiedLoopResult(carried);
    retype(result, source.getType());
    sink(result.user_begin()->getResult(0));
  }
}

static void swap(tile::DotOp dot) {
  OpBuilder builder(dot);
  auto transpose = [&](Value value) {
    return tile::transpose(builder, dot.getLoc(), value);
  };
  Value lhs = transpose(dot.getRhs()), rhs = transpose(dot.getLhs());
  Value result = transpose(tile::DotOp::create(builder, dot.getLoc(), lhs, rhs,
                                               transpose(dot.getAcc()),
                                               dot.getPrecision()));
  dot.replaceAllUsesWith(result);
  dot.erase();
  sink(result);
}

/// Returns whether it changed anything.
static bool swapDots(scf::ForOp loop, const gpu::Machine &machine) {
  SmallVector<tile::DotOp> dots;
  loop.walk([&](tile::DotOp dot) {
    if (dot->getParentOfType<scf::ForOp>() == loop)
      dots.push_back(dot);
  });
  if (llvm::all_of(dots, [&](tile::DotOp dot) {
        return findGain(dot, loop, machine).empty();
      }))
    return false;
  StringRef obstacle = machine.ctaBits ? "it runs on a cluster"
                       : chainsProducts(loop)
                           ? "one product of its loop feeds another"
                           : "";
  for (tile::DotOp dot : dots)
    if (obstacle.empty())
      obstacle = findObstacle(dot, loop, machine);
  for (tile::DotOp dot : dots) {
    StringRef gain = findGain(dot, loop, machine);
    if (obstacle.empty())
      emitRemark(dot.getLoc(), "this product is computed transposed: ") << gain;
    else if (!gain.empty())
      emitRemark(dot.getLoc(), "this product is not computed transposed: ")
          << obstacle;
  }
  if (obstacle.empty())
    llvm::for_each(dots, swap);
  return obstacle.empty();
}

namespace {
struct SwapOperands : tilewright::impl::SwapOperandsBase<SwapOperands> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    bool changed = false;
    getOperation().walk(
        [&](scf::ForOp loop) { changed |= swapDots(loop, machine->at(loop)); });
    if (!changed)
      return;
    // Transposes of transposes cancel.
    getOperation().walk([](tile::PermuteOp outer) {
      auto inner = outer.getSource().getDefiningOp<tile::PermuteOp>();
      if (inner && outer.getOrder() == ArrayRef{1, 0} &&
          inner.getOrder() == outer.getOrder())
        outer.replaceAllUsesWith(inner.getSource());
    });
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](tile::PermuteOp permute) {
          if (permute->use_empty())
            permute.erase();
        });
  }
};
} // namespace
