//===- Simplify.cpp - Fold, narrow, hoist and merge computations ----------===//
//
// Expects: tiles have no layouts.
// Ensures: ops are canonical; elementwise work is done on the smallest tile
// that determines it; a sum with a product is in the dot's accumulator; loops
// carry only what is needed and hold no pure invariant; no op has a twin.
//
// Results change only where a dot takes over an addition, whose order of
// summation is unspecified anyway.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace tilewright {
#define GEN_PASS_DEF_SIMPLIFY
#include "tilewright/Transforms/Passes.h.inc"

namespace {

/// `op(splat x, splat y)` is `splat(op(x, y))`, and likewise for broadcasts
/// from one shape, among which splats may stand.
struct ComputeBeforeRepeating : OpTraitRewritePattern<OpTrait::Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    // Other ops may see more than one element, as a hint does.
    bool isArithmetic =
        isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<tile::AddPtrOp, tile::PtrCastOp>(op);
    if (!isArithmetic || !isa<RankedTensorType>(op->getResult(0).getType()))
      return failure();

    ArrayRef<int64_t> shape;
    for (Value operand : op->getOperands()) {
      if (auto broadcast = operand.getDefiningOp<tile::BroadcastOp>()) {
        ArrayRef<int64_t> from = broadcast.getSource().getType().getShape();
        if (!shape.empty() && shape != from)
          return failure();
        shape = from;
      } else if (!isUniform(operand)) {
        return failure();
      }
    }

    Location loc = op->getLoc();
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      operands.push_back(shrink(rewriter, loc, operand, shape));
    SmallVector<Type> types;
    for (Type type : op->getResultTypes())
      types.push_back(withShape(type, shape));
    Operation *small = rewriter.clone(*op);
    rewriter.modifyOpInPlace(small, [&] {
      small->setOperands(operands);
      for (auto [result, type] : llvm::zip(small->getResults(), types))
        result.setType(type);
    });

    SmallVector<Value> results;
    for (auto [value, type] :
         llvm::zip(small->getResults(), op->getResultTypes())) {
      if (shape.empty())
        results.push_back(tile::SplatOp::create(rewriter, loc, type, value));
      else
        results.push_back(
            tile::BroadcastOp::create(rewriter, loc, type, value));
    }
    rewriter.replaceOp(op, results);
    return success();
  }

private:
  static bool isUniform(Value value) {
    SplatElementsAttr constant;
    return !isa<RankedTensorType>(value.getType()) ||
           value.getDefiningOp<tile::SplatOp>() ||
           matchPattern(value, m_Constant(&constant));
  }

  static Type withShape(Type type, ArrayRef<int64_t> shape) {
    Type element = getElementTypeOrSelf(type);
    return shape.empty() ? element : RankedTensorType::get(shape, element);
  }

  /// What `value` repeats, as a tile of `shape`, or a scalar if that is empty.
  static Value shrink(OpBuilder &b, Location loc, Value value,
                      ArrayRef<int64_t> shape) {
    if (auto broadcast = value.getDefiningOp<tile::BroadcastOp>())
      return broadcast.getSource();
    Value scalar;
    SplatElementsAttr constant;
    if (auto splat = value.getDefiningOp<tile::SplatOp>())
      scalar = splat.getSource();
    else if (matchPattern(value, m_Constant(&constant)))
      scalar = arith::ConstantOp::create(b, loc,
                                         constant.getSplatValue<TypedAttr>());
    else
      return value;
    if (shape.empty())
      return scalar;
    return tile::SplatOp::create(b, loc, withShape(value.getType(), shape),
                                 scalar);
  }
};

/// `dot(a, b, 0) + c` is `dot(a, b, c)`.
template <typename Add>
struct AccumulateInDot : OpRewritePattern<Add> {
  using OpRewritePattern<Add>::OpRewritePattern;

  LogicalResult matchAndRewrite(Add add,
                                PatternRewriter &rewriter) const override {
    for (unsigned side : {1, 0}) {
      auto dot = add->getOperand(side).template getDefiningOp<tile::DotOp>();
      if (!dot || !canTakeOver(dot, add))
        continue;
      rewriter.moveOpBefore(dot, add);
      rewriter.modifyOpInPlace(
          dot, [&] { dot.getAccMutable().assign(add->getOperand(1 - side)); });
      rewriter.replaceOp(add, dot);
      return success();
    }
    return failure();
  }

private:
  static bool canTakeOver(tile::DotOp dot, Operation *add) {
    // Matrix instructions sum 8-bit floats with fewer bits than the accumulator
    // has, and a separate addition is how a kernel avoids that.
    Type input = getElementTypeOrSelf(dot.getLhs());
    if (isa<FloatType>(input) && input.getIntOrFloatBitWidth() == 8)
      return false;
    return dot->hasOneUse() &&
           (matchPattern(dot.getAcc(), m_AnyZeroFloat()) ||
            matchPattern(dot.getAcc(), m_Zero())) &&
           dot->getParentOfType<LoopLikeOpInterface>() ==
               add->getParentOfType<LoopLikeOpInterface>();
  }
};

/// The values on which some effect or some branch depends.
DenseSet<Value> findNeededValues(Operation *root) {
  DenseSet<Value> needed;
  SmallVector<Value> work;
  auto need = [&](ValueRange values) {
    for (Value value : values)
      if (needed.insert(value).second)
        work.push_back(value);
  };
  root->walk([&](Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      need({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    else if (isa<scf::YieldOp>(op) &&
             isa<scf::ForOp, scf::IfOp>(op->getParentOp()))
      return;
    else if (op->getNumRegions() != 0 || !wouldOpBeTriviallyDead(op))
      need(op->getOperands());
  });

  while (!work.empty()) {
    Value value = work.pop_back_val();
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
      if (loop && argument != loop.getInductionVar())
        need(Value(loop.getTiedLoopResult(argument)));
      continue;
    }
    Operation *op = value.getDefiningOp();
    unsigned index = cast<OpResult>(value).getResultNumber();
    if (auto loop = dyn_cast<scf::ForOp>(op))
      need({loop.getInitArgs()[index], loop.getYieldedValues()[index]});
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      need({branch.thenYield().getOperand(index),
            branch.elseYield().getOperand(index)});
    else
      need(op->getOperands());
  }
  return needed;
}

/// Makes loops pass on unchanged each value that only feeds itself, which
/// canonicalization then removes. Returns whether there was one.
bool freezeDeadCarries(Operation *root) {
  DenseSet<Value> needed = findNeededValues(root);
  bool found = false;
  root->walk([&](scf::ForOp loop) {
    for (OpResult result : loop.getResults()) {
      if (needed.contains(result))
        continue;
      BlockArgument argument = loop.getTiedLoopRegionIterArg(result);
      loop.getTiedLoopYieldedValue(argument)->set(argument);
      found = true;
    }
  });
  return found;
}

/// A carried integer that takes the loop's own step is the index plus a
/// constant. Saying so lets all that is computed from the two be merged.
void followIndex(scf::ForOp loop) {
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    auto next = loop.getTiedLoopYieldedValue(carried)
                    ->get()
                    .getDefiningOp<arith::AddIOp>();
    if (!next || next.getLhs() != carried || next.getRhs() != loop.getStep())
      continue;
    OpBuilder builder(loop);
    Value distance = arith::SubIOp::create(builder, loop.getLoc(),
                                           loop.getTiedLoopInit(carried)->get(),
                                           loop.getLowerBound());
    builder.setInsertionPointToStart(loop.getBody());
    carried.replaceAllUsesWith(arith::AddIOp::create(
        builder, loop.getLoc(), loop.getInductionVar(), distance));
  }
}

struct Simplify : impl::SimplifyBase<Simplify> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    for (RegisteredOperationName op : context->getRegisteredOperations())
      if (isa<arith::ArithDialect, math::MathDialect, scf::SCFDialect,
              tile::TileDialect>(op.getDialect()))
        op.getCanonicalizationPatterns(set, context);
    // These would skip a rounding step, convert integers to 8-bit floats, and
    // make wide multiplies, which LLVM finds for itself.
    llvm::erase_if(set.getNativePatterns(), [](const auto &pattern) {
      StringRef name = pattern->getDebugName();
      return name.ends_with("TruncFSIToFPToSIToFP") ||
             name.ends_with("TruncFUIToFPToUIToFP") ||
             name.ends_with("IExtended");
    });
    set.add<ComputeBeforeRepeating, AccumulateInDot<arith::AddFOp>,
            AccumulateInDot<arith::AddIOp>>(context);
    patterns = FrozenRewritePatternSet(std::move(set));
    return success();
  }

  void runOnOperation() override {
    // Merging first lets patterns see that two operands are one value.
    mergeTwins();
    getOperation()->walk(followIndex);
    canonicalize();
    if (freezeDeadCarries(getOperation()))
      canonicalize();
    getOperation().walk(
        [](LoopLikeOpInterface loop) { moveLoopInvariantCode(loop); });
    mergeTwins();
  }

private:
  void canonicalize() {
    // Stopping short of a fixed point leaves valid IR.
    (void)applyPatternsGreedily(getOperation(), patterns,
                                GreedyRewriteConfig().setUseTopDownTraversal());
  }

  void mergeTwins() {
    IRRewriter rewriter(&getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, getOperation());
  }

  FrozenRewritePatternSet patterns;
};

} // namespace
} // namespace tilewright
