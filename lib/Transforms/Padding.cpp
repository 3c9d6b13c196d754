//===- Padding.cpp - Tiles that repeat to fill a buffer -------------------===//

#include "Padding.h"

#include "Boxes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

static constexpr int64_t dataBytes = 8, strideBytes = 32;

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
  if (!map || axis != 1 || !box.getOffsets().empty())
    return padded;
  if (!facts)
    facts.emplace(root);
  auto divides = [&](int64_t factor, Value value) {
    return facts->lookup(value).getDivisibility() >= factor;
  };
  // An inferred map's second axis moves its window by 16 bytes, half of the
  // least stride here. The launch checks the array's start.
  constexpr unsigned moving = 1;
  if (!divides(rowBytes, box.getCoordinates().back()) ||
      (map.getInferred() && !(divides(rowBytes, map.getShape().back()) &&
                              divides(strideBytes, map.getStrides().back()) &&
                              divides(2, box.getCoordinates()[moving]))))
    return padded;

  ImplicitLocOpBuilder b(box.getLoc(), box);
  auto rescale = [&](OpOperand &number, bool doubles) {
    ImplicitLocOpBuilder here(b.getLoc(), number.getOwner());
    Value two = arith::ConstantIntOp::create(here, number.get().getType(), 2);
    number.set(doubles ? here.createOrFold<arith::MulIOp>(number.get(), two)
                       : here.createOrFold<arith::DivUIOp>(number.get(), two));
  };
  map = cast<gpu::MakeMapOp>(b.clone(*map));
  map.setPadsNibbles(true);
  rescale(map.getShapeMutable()[map.getShape().size() - 1], /*doubles=*/true);
  box = gpu::BoxPointersOp::create(b, padded, map, box.getCoordinates(),
                                   ValueRange());
  rescale(box.getCoordinatesMutable()[box.getCoordinates().size() - 1],
          /*doubles=*/true);
  if (map.getInferred()) {
    rescale(map.getStridesMutable()[moving], /*doubles=*/true);
    rescale(box.getCoordinatesMutable()[moving], /*doubles=*/false);
  }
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
