//===- TileViews.cpp - Ops that make and rearrange tiles ------------------===//
//
// Verifiers look at shapes alone. A fold gives a value of exactly the result's
// type, and chains of views merge only while tiles have no encoding, so no
// layout is ever changed or lost.
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/Tile/Tile.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

SmallVector<ReshapeGroup> tile::getReshapeGroups(ArrayRef<int64_t> from,
                                                 ArrayRef<int64_t> to) {
  SmallVector<ReshapeGroup> groups;
  unsigned i = 0, j = 0;
  while (true) {
    while (i < from.size() && from[i] == 1)
      ++i;
    while (j < to.size() && to[j] == 1)
      ++j;
    if (i == from.size() || j == to.size())
      return groups;
    unsigned fromBegin = i, toBegin = j;
    int64_t fromSize = from[i++], toSize = to[j++];
    while (fromSize != toSize) {
      if (fromSize < toSize)
        fromSize *= from[i++];
      else
        toSize *= to[j++];
    }
    groups.push_back({fromBegin, i, toBegin, j});
  }
}

bool tile::isFreeReshape(ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  auto innerAxesAreBits = [](ArrayRef<int64_t> shape, unsigned begin,
                             unsigned end) {
    return llvm::all_of(shape.slice(begin + 1, end - begin - 1),
                        [](int64_t n) { return llvm::isPowerOf2_64(n); });
  };
  return llvm::all_of(getReshapeGroups(from, to), [&](ReshapeGroup group) {
    return innerAxesAreBits(from, group.fromBegin, group.fromEnd) &&
           innerAxesAreBits(to, group.toBegin, group.toEnd);
  });
}

LogicalResult ArangeOp::verify() {
  if (getType().getRank() != 1)
    return emitOpError("gives a tile of one axis, not ") << getType();
  int64_t start = getStartAttr().getInt();
  if (getType().getDimSize(0) - 1 > INT32_MAX - start)
    return emitOpError("counts past the largest 32-bit integer");
  return success();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = getSource().getType().getShape();
  ArrayRef<int64_t> to = getType().getShape();
  if (from.size() != to.size())
    return emitOpError("cannot change the rank from ")
           << from.size() << " to " << to.size();
  for (auto [axis, old, wanted] : llvm::enumerate(from, to))
    if (old != wanted && old != 1)
      return emitOpError("cannot stretch axis ")
             << axis << " from " << old << " to " << wanted;
  return success();
}

LogicalResult ReshapeOp::verify() {
  int64_t from = getSource().getType().getNumElements();
  int64_t to = getType().getNumElements();
  if (from != to)
    return emitOpError("cannot turn ") << from << " elements into " << to;
  return success();
}

LogicalResult PermuteOp::verify() {
  ArrayRef<int64_t> from = getSource().getType().getShape();
  SmallVector<int64_t> order(getOrder());
  auto axes = llvm::seq<int64_t>(from.size());
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(),
                           axes.end()))
    return emitOpError("order must name each of the ")
           << from.size() << " axes once";
  SmallVector<int64_t> shape;
  for (int64_t axis : order)
    shape.push_back(from[axis]);
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError("gives the shape [")
           << shape << "], not [" << getType().getShape() << "]";
  return success();
}

OpFoldResult SplatOp::fold(FoldAdaptor adaptor) {
  if (!isa_and_present<IntegerAttr, FloatAttr>(adaptor.getSource()))
    return {};
  return DenseElementsAttr::get(getType(), adaptor.getSource());
}

/// The view of the same kind that `op` can absorb, if any.
template <typename View>
static View getInnerView(View op) {
  auto inner = op.getSource().template getDefiningOp<View>();
  if (!inner || op.getType().getEncoding() || inner.getType().getEncoding() ||
      inner.getSource().getType().getEncoding())
    return {};
  return inner;
}

/// Any view of a uniform constant is that constant.
static OpFoldResult foldViewOfConstant(Attribute source, ShapedType type) {
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(source))
    return splat.resizeSplat(type);
  return {};
}

/// Folds a view that its result's shape describes fully.
template <typename View>
static OpFoldResult foldShapeView(View op, Attribute source) {
  if (op.getSource().getType() == op.getType())
    return op.getSource();
  if (View inner = getInnerView(op)) {
    if (inner.getSource().getType() == op.getType())
      return inner.getSource();
    op.getSourceMutable().assign(inner.getSource());
    return op.getResult();
  }
  return foldViewOfConstant(source, op.getType());
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  return foldShapeView(*this, adaptor.getSource());
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  return foldShapeView(*this, adaptor.getSource());
}

OpFoldResult PermuteOp::fold(FoldAdaptor adaptor) {
  if (llvm::is_sorted(getOrder()) && getSource().getType() == getType())
    return getSource();
  if (PermuteOp inner = getInnerView(*this)) {
    SmallVector<int32_t> order;
    for (int32_t axis : getOrder())
      order.push_back(inner.getOrder()[axis]);
    if (llvm::is_sorted(order))
      return inner.getSource();
    setOrder(order);
    getSourceMutable().assign(inner.getSource());
    return getResult();
  }
  return foldViewOfConstant(adaptor.getSource(), getType());
}

/// Any view of a splat is a splat.
template <typename View>
static LogicalResult absorbIntoSplat(View op, PatternRewriter &rewriter) {
  auto splat = op.getSource().template getDefiningOp<SplatOp>();
  if (!splat)
    return failure();
  rewriter.replaceOpWithNewOp<SplatOp>(op, op.getType(), splat.getSource());
  return success();
}

LogicalResult BroadcastOp::canonicalize(BroadcastOp op,
                                        PatternRewriter &rewriter) {
  return absorbIntoSplat(op, rewriter);
}

LogicalResult ReshapeOp::canonicalize(ReshapeOp op, PatternRewriter &rewriter) {
  return absorbIntoSplat(op, rewriter);
}

LogicalResult PermuteOp::canonicalize(PermuteOp op, PatternRewriter &rewriter) {
  return absorbIntoSplat(op, rewriter);
}

static LogicalResult verifyPairs(Operation *op, Type half, Type pairs) {
  SmallVector<int64_t> shape(getShape(half));
  shape.push_back(2);
  if (getShape(pairs) != ArrayRef(shape))
    return op->emitOpError(
        "needs the pairs to have one more axis, of extent 2");
  return success();
}

LogicalResult JoinOp::verify() {
  return verifyPairs(*this, getFirst().getType(), getType());
}

LogicalResult SplitOp::verify() {
  return verifyPairs(*this, getFirst().getType(), getSource().getType());
}
