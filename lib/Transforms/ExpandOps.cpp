//===- ExpandOps.cpp - Rewrite ops in terms of simpler ones ---------------===//
//
// Ensures: no dot has the precision `tf32x3`, and every reshape is free.
//
// Reshapes that follow each other are merged first. Merging free reshapes gives
// a free one, so later folding cannot undo this pass.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tilewright {
#define GEN_PASS_DEF_EXPANDOPS
#include "tilewright/Transforms/Passes.h.inc"

namespace {

/// An `f32` tile cut in two: `high` is exact in tf32, and `high + low` is the
/// value. `finiteHigh` and `low` are zero where the value is not finite.
struct Halves {
  Value high, finiteHigh, low;
};

Halves split(ImplicitLocOpBuilder &b, Value x) {
  auto type = cast<RankedTensorType>(x.getType());
  auto bitsType = type.clone(b.getI32Type());
  auto constant = [&](uint32_t bits) -> Value {
    return arith::ConstantOp::create(
        b, DenseElementsAttr::get(bitsType, APInt(32, bits)));
  };
  constexpr uint32_t exponent = 0x7f800000, tf32Bits = 0xffffe000;
  constexpr uint32_t halfUnit = 0x1000;
  auto isFinite = [&](Value bits) -> Value {
    Value mask = constant(exponent);
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ne,
                                 arith::AndIOp::create(b, bits, mask), mask);
  };

  // Round to nearest, unless that would make the largest numbers infinite.
  Value bits = arith::BitcastOp::create(b, bitsType, x);
  Value raised = arith::AddIOp::create(b, bits, constant(halfUnit));
  Value nearest = arith::SelectOp::create(b, isFinite(raised), raised, bits);
  Value rounded = arith::BitcastOp::create(
      b, type, arith::AndIOp::create(b, nearest, constant(tf32Bits)));

  Value finite = isFinite(bits);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
  // For a NaN the difference is a quiet NaN, which stays one when cut to tf32.
  Value rest = arith::SubFOp::create(b, x, rounded);
  Value isNaN = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x);
  return {arith::SelectOp::create(b, isNaN, rest, rounded),
          arith::SelectOp::create(b, finite, rounded, zero),
          arith::SelectOp::create(b, finite, rest, zero)};
}

/// Sums the two small products first, so that they are not lost to rounding.
/// They leave out infinities, which a low half of zero would turn into NaN.
void expandThreePassDot(tile::DotOp dot) {
  if (!dot.getLhs().getType().getElementType().isF32()) {
    dot.setPrecision(tile::Precision::ieee);
    return;
  }
  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  auto multiply = [&](Value lhs, Value rhs, Value acc) -> Value {
    return tile::DotOp::create(b, lhs, rhs, acc, tile::Precision::tf32);
  };
  Halves lhs = split(b, dot.getLhs()), rhs = split(b, dot.getRhs());
  Value sum = arith::ConstantOp::create(b, b.getZeroAttr(dot.getType()));
  sum = multiply(lhs.low, rhs.finiteHigh, sum);
  sum = multiply(lhs.finiteHigh, rhs.low, sum);
  sum = multiply(lhs.high, rhs.high, sum);
  // Matrix instructions truncate their sums, so a long chain through the
  // accumulator would give up the precision just gained.
  if (!matchPattern(dot.getAcc(), m_AnyZeroFloat()))
    sum = arith::AddFOp::create(b, sum, dot.getAcc());
  dot.replaceAllUsesWith(sum);
  dot.erase();
}

/// Each element's row-major position in a tile of `shape`.
Value createPositions(ImplicitLocOpBuilder &b, ArrayRef<int64_t> shape) {
  auto indices = [&](ArrayRef<int64_t> extents) {
    return RankedTensorType::get(extents, b.getI32Type());
  };
  Value sum = arith::ConstantOp::create(b, b.getZeroAttr(indices(shape)));
  int64_t stride = 1;
  for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
    RankedTensorType line = indices(shape[axis]);
    Value step = arith::ConstantOp::create(
        b, DenseElementsAttr::get(line, static_cast<int32_t>(stride)));
    Value term =
        b.createOrFold<arith::MulIOp>(tile::ArangeOp::create(b, line, 0), step);
    SmallVector<int64_t> thin(shape.size(), 1);
    thin[axis] = shape[axis];
    term = b.createOrFold<tile::ReshapeOp>(indices(thin), term);
    term = b.createOrFold<tile::BroadcastOp>(indices(shape), term);
    sum = b.createOrFold<arith::AddIOp>(term, sum);
    stride *= shape[axis];
  }
  return sum;
}

void expandReshape(tile::ReshapeOp reshape) {
  ArrayRef<int64_t> shape = reshape.getType().getShape();
  if (tile::isFreeReshape(reshape.getSource().getType().getShape(), shape))
    return;
  ImplicitLocOpBuilder b(reshape.getLoc(), reshape);
  Value remap = tile::RemapOp::create(b, reshape.getType(), reshape.getSource(),
                                      createPositions(b, shape));
  reshape.replaceAllUsesWith(remap);
  reshape.erase();
}

/// Removes the reshapes that cancel out or rearrange equal elements.
void foldReshapes(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<tile::ReshapeOp, tile::SplatOp>(op))
      ops.push_back(op);
  });
  RewritePatternSet patterns(module.getContext());
  tile::ReshapeOp::getCanonicalizationPatterns(patterns, module.getContext());
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

struct ExpandOps : impl::ExpandOpsBase<ExpandOps> {
  void runOnOperation() override {
    foldReshapes(getOperation());
    getOperation().walk([](Operation *op) {
      if (auto reshape = dyn_cast<tile::ReshapeOp>(op))
        expandReshape(reshape);
      else if (auto dot = dyn_cast<tile::DotOp>(op);
               dot && dot.getPrecision() == tile::Precision::tf32x3)
        expandThreePassDot(dot);
    });
  }
};

} // namespace
} // namespace tilewright
