//===- FoldBounds.cpp - Settle comparisons by their operands' ranges ------===//
//
// Expects: tiles have no layouts.
// Ensures: a comparison of indices that has one result in every trip and for
// every element is that constant.
//
// Generated kernels mask even the loops whose blocks divide their extents, and
// the assembler unrolls no loop that has a masked load.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace tilewright {
#define GEN_PASS_DEF_FOLDBOUNDS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct FoldBounds : tilewright::impl::FoldBoundsBase<FoldBounds> {
  void runOnOperation() override {
    ranges.clear();
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto loop = dyn_cast<scf::ForOp>(op))
        visit(loop);
      else if (op->getNumResults() == 1 && isInteger(op->getResultTypes()[0]))
        visit(op->getResult(0));
    });
  }

  static bool isInteger(Type type) {
    return getElementTypeOrSelf(type).isSignlessInteger();
  }

  ConstantIntRanges get(Value value) const {
    auto found = ranges.find(value);
    return found != ranges.end()
               ? found->second
               : ConstantIntRanges::maxRange(
                     ConstantIntRanges::getStorageBitwidth(value.getType()));
  }

  void visit(scf::ForOp loop) {
    std::optional<APInt> first = get(loop.getLowerBound()).getConstantValue(),
                         end = get(loop.getUpperBound()).getConstantValue(),
                         step = get(loop.getStep()).getConstantValue();
    if (loop.getUnsignedCmp() || !first || !end || !step ||
        !step->isStrictlyPositive() || first->sge(*end))
      return;
    APInt last = *end - 1 - (*end - 1 - *first).urem(*step);
    ranges.try_emplace(loop.getInductionVar(),
                       ConstantIntRanges::fromSigned(*first, last));
  }

  void visit(OpResult result) {
    Operation *op = result.getOwner();
    if (auto arange = dyn_cast<tile::ArangeOp>(op)) {
      APInt first = arange.getStartAttr().getValue(),
            last = first + (arange.getType().getDimSize(0) - 1);
      if (first.sle(last))
        ranges.try_emplace(result, ConstantIntRanges::fromSigned(first, last));
    } else if (isa<tile::SplatOp, tile::BroadcastOp, tile::ReshapeOp,
                   tile::PermuteOp>(op)) {
      ranges.try_emplace(result, get(op->getOperand(0)));
    } else if (isa<arith::ConstantOp, arith::AddIOp, arith::SubIOp,
                   arith::MulIOp, arith::ExtSIOp, arith::TruncIOp,
                   arith::CmpIOp>(op)) {
      cast<InferIntRangeInterface>(op).inferResultRanges(
          llvm::map_to_vector(op->getOperands(),
                              [&](Value operand) { return get(operand); }),
          [&](Value, const ConstantIntRanges &range) {
            ranges.try_emplace(result, range);
          });
    }
    if (std::optional<APInt> truth = get(result).getConstantValue();
        truth && isa<arith::CmpIOp>(op)) {
      OpBuilder builder(op);
      Type type = result.getType();
      result.replaceAllUsesWith(arith::ConstantOp::create(
          builder, op->getLoc(),
          truth->isZero() ? builder.getZeroAttr(type)
                          : builder.getOneAttr(type)));
    }
  }

  DenseMap<Value, ConstantIntRanges> ranges;
};
} // namespace
