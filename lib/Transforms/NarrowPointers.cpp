//===- NarrowPointers.cpp - Offsets of 32 bits for a matrix loop's loads --===//
//
// Expects: loads have their `access`, and no hints are left.
// Ensures: a load that a matrix loop makes from one argument is marked as near,
// and its pointers are one scalar plus bytes. What all elements share is added
// last, so that the rest can leave the loop. The launch checks the array's
// size.
//
// All sums wrap round at 32 bits, which is right if the true one fits. The base
// lies some way before the array, for kernels that reach back out of a view.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "tilewright/Analysis/Arrays.h"
#include "tilewright/Planning/Schedule.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_NARROWPOINTERS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static constexpr int64_t bytesBefore = int64_t{1} << 28;

/// The scalar that all of `tile` equals, or null.
static Value getUniform(OpBuilder &b, Value tile) {
  if (auto splat = tile.getDefiningOp<tile::SplatOp>())
    return splat.getSource();
  SplatElementsAttr constant;
  if (!matchPattern(tile, m_Constant(&constant)))
    return nullptr;
  return arith::ConstantOp::create(b, tile.getLoc(),
                                   constant.getSplatValue<TypedAttr>());
}

/// Makes `loop` carry a count of elements for each tile of pointers that all
/// take the same steps.
static void carryCounts(scf::ForOp loop) {
  IRRewriter rewriter(loop);
  Location loc = loop.getLoc();
  auto advance = [&](Value start, Value count) -> Value {
    Value offsets = tile::SplatOp::create(
        rewriter, loc, tile::withElementType(start.getType(), count.getType()),
        count);
    return tile::AddPtrOp::create(rewriter, loc, start.getType(), start,
                                  offsets);
  };
  for (unsigned i = 0; i < loop.getNumResults(); ++i) {
    BlockArgument carried = loop.getRegionIterArg(i);
    auto next = loop.getYieldedValues()[i].getDefiningOp<tile::AddPtrOp>();
    rewriter.setInsertionPoint(loop.getBody()->getTerminator());
    Value step = next && next->getOperand(0) == carried
                     ? getUniform(rewriter, next->getOperand(1))
                     : nullptr;
    if (!step)
      continue;
    Value start = loop.getInitArgs()[i], result = loop.getResult(i);
    Type wide = rewriter.getI64Type();
    if (step.getType() != wide)
      step = arith::ExtSIOp::create(rewriter, loc, wide, step);
    auto users = llvm::to_vector(llvm::make_pointer_range(
        llvm::concat<OpOperand>(carried.getUses(), result.getUses())));
    carried.setType(wide);
    result.setType(wide);
    loop.getTiedLoopYieldedValue(carried)->set(
        arith::AddIOp::create(rewriter, loc, carried, step));
    rewriter.setInsertionPoint(loop);
    loop.getTiedLoopInit(carried)->set(
        arith::ConstantIntOp::create(rewriter, loc, 0, 64));
    rewriter.setInsertionPointToStart(loop.getBody());
    Value inside = advance(start, carried);
    rewriter.setInsertionPointAfter(loop);
    Value after = advance(start, result);
    for (OpOperand *use : users)
      use->set(use->get() == carried ? inside : after);
  }
}

namespace {
/// An i32 tile as the sum of a scalar and a tile. Null stands for 0.
struct Parts {
  Value shared, own;
};

class Narrower {
public:
  Narrower(tile::LoadOp load, Value root)
      : b(load.getLoc(), load), load(load), root(root) {}

  bool run() {
    std::optional<Parts> parts = split(load.getPointer());
    if (!parts)
      return false;
    Type pointers = load.getPointer().getType(),
         bytes = tile::PointerType::get(b.getI8Type());
    Value base = tile::AddPtrOp::create(
        b, bytes, b.createOrFold<tile::PtrCastOp>(bytes, root),
        number(-bytesBefore));
    Value offsets = add(
        parts->own, splat(add(parts->shared, number(bytesBefore)), pointers));
    Value bases = splat(base, pointers);
    load.getPointerMutable().assign(b.createOrFold<tile::PtrCastOp>(
        pointers, tile::AddPtrOp::create(b, bases.getType(), bases, offsets)));
    return true;
  }

private:
  Value number(int64_t value) {
    return arith::ConstantIntOp::create(b, value, 32);
  }

  Value splat(Value scalar, Type like) {
    return tile::SplatOp::create(
        b, tile::withElementType(like, scalar.getType()), scalar);
  }

  Value add(Value left, Value right) {
    return left && right ? arith::AddIOp::create(b, left, right)
           : left        ? left
                         : right;
  }

  Parts add(Parts left, Parts right) {
    return {add(left.shared, right.shared), add(left.own, right.own)};
  }

  Parts scale(Parts parts, Value factor) {
    if (parts.shared)
      parts.shared = arith::MulIOp::create(b, parts.shared, factor);
    if (parts.own)
      parts.own = arith::MulIOp::create(b, parts.own,
                                        splat(factor, parts.own.getType()));
    return parts;
  }

  /// An integer's low bits, or a scalar pointer's distance from the root.
  Value narrow(Value value) {
    if (isa<tile::PointerType>(value.getType())) {
      Value address = tile::PtrCastOp::create(b, b.getI64Type(), value);
      value = arith::SubIOp::create(
          b, address, tile::PtrCastOp::create(b, b.getI64Type(), root));
    }
    Type type = tile::withElementType(value.getType(), b.getI32Type());
    if (type == value.getType())
      return value;
    return getElementTypeOrSelf(value).isInteger(64)
               ? arith::TruncIOp::create(b, type, value).getResult()
               : arith::ExtSIOp::create(b, type, value).getResult();
  }

  std::optional<Parts> split(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    constexpr size_t mostOps = 256;
    Operation *op = value.getDefiningOp();
    std::optional<Parts> parts;
    if (Value scalar = getUniform(b, value))
      parts = Parts{narrow(scalar)};
    else if (op && ++visited < mostOps)
      parts = split(op);
    if (!parts && getElementTypeOrSelf(value).isInteger())
      parts = Parts{nullptr, narrow(value)};
    return known[value] = parts;
  }

  std::optional<Parts> split(Operation *op) {
    // Narrower integers wrap round sooner.
    if (!isa<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp,
             tile::AddPtrOp, tile::PtrCastOp, arith::AddIOp, arith::MulIOp,
             arith::ExtSIOp, arith::TruncIOp>(op) ||
        (getElementTypeOrSelf(op->getResult(0)).isInteger() &&
         tile::getElementBytes(op->getResult(0).getType()) < 4) ||
        (isa<tile::PtrCastOp>(op) &&
         (getElementTypeOrSelf(op->getResult(0)).isInteger() ||
          getElementTypeOrSelf(op->getOperand(0)).isInteger())))
      return std::nullopt;
    std::optional<Parts> first = split(op->getOperand(0));
    if (!first || isa<tile::PtrCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
      return first;
    Type type = op->getResult(0).getType();
    if (op->getNumOperands() == 1) {
      if (first->own) {
        Operation *view = b.clone(*op);
        view->setOperand(0, first->own);
        first->own = view->getResult(0);
        first->own.setType(tile::withElementType(type, b.getI32Type()));
      }
      return first;
    }
    Parts second = *split(op->getOperand(1));
    if (isa<tile::AddPtrOp>(op))
      return add(*first, scale(second, number(tile::getElementBytes(
                                           tile::getPointeesType(type)))));
    if (isa<arith::AddIOp>(op))
      return add(*first, second);
    if (first->own && second.own)
      return std::nullopt;
    return first->own ? scale(*first, second.shared)
                      : scale(second, first->shared);
  }

  ImplicitLocOpBuilder b;
  tile::LoadOp load;
  Value root;
  DenseMap<Value, std::optional<Parts>> known;
  size_t visited = 0;
};

struct NarrowPointers : tilewright::impl::NarrowPointersBase<NarrowPointers> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (multiplies(loop))
        carryCounts(loop);
    });
    getOperation().walk([](tile::LoadOp load) {
      if (!isa<TensorType>(load.getType()) || load.getIsVolatile() ||
          !isInInnermostProduct(load))
        return;
      Value pointers = load.getPointer();
      SmallVector<Value, 2> roots = findRoots(pointers);
      // A target that takes offsets has no engine for boxes.
      if (auto box = pointers.getDefiningOp<gpu::BoxPointersOp>())
        load.getPointerMutable().assign(box.getSource());
      if (roots.size() != 1 || !roots[0] || !Narrower(load, roots[0]).run())
        return;
      load->setAttr(gpu::nearAttrName, UnitAttr::get(load.getContext()));
      assumeAtLaunch(load, "offsets",
                     "within($" +
                         Twine(cast<BlockArgument>(roots[0]).getArgNumber()) +
                         ", " + Twine(gpu::nearBytes - bytesBefore) + ")");
    });
  }
};
} // namespace
