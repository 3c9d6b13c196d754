//===- Padding.cpp - Tiles that repeat to fill a buffer -------------------===//

#include "Padding.h"

#include "Boxes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

/// The copy engine pads rows that start at multiples of `rowBytes`.
static constexpr int64_t dataBytes = 8, rowBytes = 64;

static Value reshape(ImplicitLocOpBuilder &b, Value tile,
                     ArrayRef<int64_t> shape) {
  return tile::ReshapeOp::create(
      b, RankedTensorType::get(shape, getElementTypeOrSelf(tile)), tile);
}

Value tilewright::repeatRuns(Value tile, unsigned axis, int64_t run,
                             int64_t times) {
  ImplicitLocOpBuilder b(tile.getLoc(), tile.getContext());
  b.setInsertionPointAfterValue(tile);
  SmallVector<int64_t> result(tile::getShape(tile.getType())), parts = result;
  parts[axis] /= run;
  parts.insert(parts.begin() + axis + 1, {1, run});
  tile = reshape(b, tile, parts);
  parts[axis + 1] = times;
  result[axis] *= times;
  return reshape(
      b,
      tile::BroadcastOp::create(
          b, RankedTensorType::get(parts, getElementTypeOrSelf(tile)), tile),
      result);
}

Value NibblePadding::padPointers(Value pointers, unsigned axis) {
  auto box = pointers.getDefiningOp<gpu::BoxPointersOp>();
  Value padded =
      repeatRuns(box ? box.getSource() : pointers, axis, dataBytes, 2);
  auto map = box ? box.getMap().getDefiningOp<gpu::MakeMapOp>() : nullptr;
  if (!map || map.getInferred() || axis != 1 || !box.getOffsets().empty())
    return padded;
  if (!facts)
    facts.emplace(root);
  if (facts->lookup(box.getCoordinates().back()).getDivisibility() < rowBytes)
    return padded;

  ImplicitLocOpBuilder b(box.getLoc(), box);
  auto twice = [&](OpOperand &number) {
    OpBuilder builder(number.getOwner());
    number.set(builder.createOrFold<arith::MulIOp>(
        b.getLoc(), number.get(),
        arith::ConstantIntOp::create(builder, b.getLoc(), 2, 32)));
  };
  map = cast<gpu::MakeMapOp>(b.clone(*map));
  map.setPadsNibbles(true);
  twice(map.getShapeMutable()[map.getShape().size() - 1]);
  box = gpu::BoxPointersOp::create(b, padded, map, box.getCoordinates(),
                                   ValueRange());
  twice(box.getCoordinatesMutable()[box.getCoordinates().size() - 1]);
  return box;
}

Value NibblePadding::pad(Value matrix, unsigned axis) {
  if (auto permute = matrix.getDefiningOp<tile::PermuteOp>();
      permute && permute.getOrder()[0] == 1 && matrix.hasOneUse()) {
    Value padded = pad(permute.getSource(), 1 - axis);
    OpBuilder builder(permute);
    return tile::transpose(builder, permute.getLoc(), padded);
  }
  auto load = matrix.getDefiningOp<tile::LoadOp>();
  tile::AccessAttr access = load ? load.getAccessAttr() : nullptr;
  if (!access || access.getAxis() != axis || load.getIsVolatile() ||
      !matrix.hasOneUse())
    return repeatRuns(matrix, axis, dataBytes, 2);

  OpBuilder builder(load);
  auto padded = cast<tile::LoadOp>(builder.clone(*load));
  for (OpOperand &operand : padded->getOpOperands()) {
    SplatElementsAttr splat;
    Value value = operand.getOperandNumber() == 0
                      ? padPointers(operand.get(), axis)
                      : repeatRuns(operand.get(), axis, dataBytes, 2);
    if (matchPattern(operand.get(), m_Constant(&splat))) {
      Operation *repeated = value.getDefiningOp();
      builder.setInsertionPoint(padded);
      value = arith::ConstantOp::create(
          builder, load.getLoc(),
          splat.resizeSplat(cast<ShapedType>(value.getType())));
      eraseWithSources(repeated);
    }
    operand.set(value);
  }
  padded.getResult().setType(
      tile::getPointeesType(padded.getPointer().getType()));
  padded.setAccessAttr(tile::AccessAttr::get(
      load.getContext(), axis, std::min<unsigned>(access.getRun(), dataBytes),
      std::min<unsigned>(access.getWidth(), dataBytes), 0, false, 0));
  return padded;
}
