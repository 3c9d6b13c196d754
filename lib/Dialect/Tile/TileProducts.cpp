//===- TileProducts.cpp - Plain and block-scaled matrix products ----------===//

#include "tilewright/Dialect/Tile/Tile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

static bool canAccumulate(Type input, Type sum) {
  if (input.isInteger(8))
    return sum.isInteger(32);
  if (input.isF64())
    return sum.isF64();
  if (input.isF16() || input.isFloat(8))
    return sum.isF32() || sum.isF16();
  return isa<FloatType>(input) && sum.isF32();
}

static LogicalResult verifyProduct(Operation *op, ArrayRef<int64_t> a,
                                   ArrayRef<int64_t> b) {
  ArrayRef<int64_t> c = getShape(op->getResult(0).getType());
  size_t rank = c.size();
  if ((rank != 2 && rank != 3) || a.size() != rank || b.size() != rank)
    return op->emitOpError("operands must all have rank 2 or all have rank 3");
  if (rank == 3 && (a[0] != c[0] || b[0] != c[0]))
    return op->emitOpError("operands have batches of ")
           << a[0] << ", " << b[0] << " and " << c[0];
  size_t row = rank - 2, column = rank - 1;
  if (a[column] != b[row])
    return op->emitOpError("multiplies ")
           << a[column] << " columns by " << b[row] << " rows";
  if (a[row] != c[row] || b[column] != c[column])
    return op->emitOpError("adds a ")
           << a[row] << "x" << b[column] << " product to a " << c[row] << "x"
           << c[column] << " accumulator";
  return success();
}

LogicalResult DotOp::verify() {
  if (failed(verifyProduct(*this, getLhs().getType().getShape(),
                           getRhs().getType().getShape())))
    return failure();
  Type lhs = getElementTypeOrSelf(getLhs());
  Type rhs = getElementTypeOrSelf(getRhs());
  if (lhs != rhs && !(lhs.isFloat(8) && rhs.isFloat(8)))
    return emitOpError("cannot multiply ") << lhs << " by " << rhs;
  if (!canAccumulate(lhs, getType().getElementType()))
    return emitOpError("cannot accumulate products of ")
           << lhs << " in " << getType().getElementType();
  return success();
}

FloatType tile::getFloatType(MLIRContext *context, Format format) {
  switch (format) {
  case Format::e4m3:
    return Float8E4M3FNType::get(context);
  case Format::e5m2:
    return Float8E5M2Type::get(context);
  case Format::bf16:
    return BFloat16Type::get(context);
  case Format::fp16:
    return Float16Type::get(context);
  case Format::e2m1:
    break;
  }
  return nullptr;
}

int64_t tile::getScaleBlock(Type scales) {
  return getElementTypeOrSelf(scales).isInteger() ? 32 : 16;
}

/// `scale` may be null. `rows` is the shape of the values without K.
static LogicalResult verifyScaled(Operation *op, Value data, Format format,
                                  Value scale, ArrayRef<int64_t> rows,
                                  int64_t depth) {
  Type element = getElementTypeOrSelf(data);
  FloatType real = getFloatType(op->getContext(), format);
  if (element != real && !element.isInteger(real ? real.getWidth() : 8))
    return op->emitOpError("cannot read ")
           << element << " as " << stringifyFormat(format);
  if (!scale)
    return success();
  int64_t block = getScaleBlock(scale.getType());
  if (depth % block != 0)
    return op->emitOpError("cannot cut ")
           << depth << " values into blocks of " << block;
  SmallVector<int64_t> shape(rows);
  shape.push_back(depth / block);
  if (getShape(scale.getType()) != ArrayRef(shape))
    return op->emitOpError("needs scales of the shape [")
           << shape << "], not [" << getShape(scale.getType()) << "]";
  return success();
}

LogicalResult DotScaledOp::verify() {
  SmallVector<int64_t> a(getLhs().getType().getShape()),
      b(getRhs().getType().getShape());
  a.back() = getDepth();
  if (b.size() > 1)
    b[b.size() - 2] *= getValuesPerElement(getRhsFormat());
  if (failed(verifyProduct(*this, a, b)))
    return failure();
  a.pop_back();
  b.erase(b.end() - 2);
  return failure(failed(verifyScaled(*this, getLhs(), getLhsFormat(),
                                     getLhsScale(), a, getDepth())) ||
                 failed(verifyScaled(*this, getRhs(), getRhsFormat(),
                                     getRhsScale(), b, getDepth())));
}

LogicalResult DecodeOp::verify() {
  SmallVector<int64_t> shape(getSource().getType().getShape());
  shape.back() *= getValuesPerElement(getFormat());
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError("gives the shape [")
           << shape << "], not [" << getType().getShape() << "]";
  return verifyScaled(*this, getSource(), getFormat(), getScale(),
                      ArrayRef(shape).drop_back(), shape.back());
}

Value tile::transpose(OpBuilder &builder, Location loc, Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  SmallVector<int64_t> shape(type.getShape());
  auto order = llvm::to_vector(llvm::seq(static_cast<int32_t>(shape.size())));
  std::swap(shape.end()[-2], shape.back());
  std::swap(order.end()[-2], order.back());
  if (auto inner = value.getDefiningOp<PermuteOp>();
      inner && inner.getOrder() == ArrayRef(order))
    return inner.getSource();
  return builder.createOrFold<PermuteOp>(loc, type.clone(shape), value, order);
}
