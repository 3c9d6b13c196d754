//===- TensorMemory.cpp - Where tiles lie in tensor memory ----------------===//

#include "tilewright/Dialect/TileGPU/TensorMemory.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::gpu;

static constexpr int64_t quarterLanes = 32;
/// Products write whole multiples of 8 columns, or of 16.
static constexpr int64_t paddedCells = 8, alignedCells = 16;

static int64_t roundUp(int64_t number, int64_t step) {
  return llvm::divideCeilSigned(number, step) * step;
}

static int64_t countPerCell(Type element, Place place) {
  return place == Place::cells ? 1 : cellBytes / tile::getElementBytes(element);
}

StringRef TensorPlacement::findObstacle(Type element,
                                        const SharedLayout &layout,
                                        Place place) {
  const Box &box = layout.box();
  if (box.rank() != 2)
    return "a buffer in tensor memory has two axes";
  if (!element.isIntOrFloat() || element.isInteger(1) ||
      tile::getElementBytes(element) > (place == Place::scales ? 1 : cellBytes))
    return "tensor memory holds numbers of up to 32 bits, and scales of 8";
  Box share = layout.share();
  for (unsigned axis : {0, 1})
    if (int64_t split = box.coordinate(layout.ctas().outputMask(), axis);
        split && (split != box.extent(axis) - share.extent(axis) ||
                  !llvm::isPowerOf2_64(box.extent(axis))))
      return "each CTA's share of tensor memory must be a block whose extents "
             "are powers of two";
  if (place == Place::scales)
    return "";
  if (share.span(0) < tensorLanes / 2)
    return "a matrix in tensor memory needs more than 32 rows in each CTA";
  int64_t step = countPerCell(element, place) * (share.span(0) == 64 ? 2 : 1);
  if (layout.within() != box ? share.extent(1) % step : share.span(1) < step)
    return "the rows of a matrix in tensor memory must fill whole cells, and "
           "with 64 rows an even number of them";
  return "";
}

TensorPlacement::TensorPlacement(BufferType buffer)
    : layout(buffer.getLayout()), place(buffer.getPlace()),
      share(layout.share()),
      elementsPerCell(countPerCell(buffer.getElementType(), place)) {
  Box whole = layout.within().squeezed(
      layout.box().mapTo(layout.within()).apply(layout.ctas().outputMask()));
  rowBlocks = llvm::divideCeilSigned(whole.extent(0), tensorLanes);
  int64_t cells = llvm::divideCeilSigned(whole.extent(1), elementsPerCell);
  pitch = place == Place::scales ? cells : roundUp(cells, alignedCells);
  int64_t step = place == Place::scales || whole != share ? 1 : paddedCells;
  paddedShare = Box(
      ArrayRef{std::min(roundUp(share.extent(0), tensorLanes), share.span(0)),
               std::min(roundUp(share.extent(1), step * elementsPerCell),
                        share.span(1))});
}

int64_t TensorPlacement::storedColumns() const {
  return place == Place::cells && layout.within() == layout.box()
             ? std::min(roundUp(share.extent(1), alignedCells), share.span(1))
             : paddedShare.extent(1);
}

int64_t TensorPlacement::columnOf(int64_t row, int64_t column) const {
  int64_t cell = column / elementsPerCell, block = row / tensorLanes;
  if (place != Place::scales)
    return block * pitch + cell;
  return (cell * rowBlocks + block) * (tensorLanes / quarterLanes) +
         row % tensorLanes / quarterLanes;
}

int64_t TensorPlacement::numColumns() const {
  return rowBlocks * pitch *
         (place == Place::scales ? tensorLanes / quarterLanes : 1);
}

/// Further warps take whole rows if they can, which suits reductions, and then
/// take turns along the columns, which gives each a part of any slice.
Layout TensorPlacement::getLayout(const Machine &machine) const {
  SmallVector<Point> spare;
  auto offer = [&](unsigned axis, int64_t step) {
    if (place != Place::scales && paddedShare.extent(axis) % (2 * step) == 0)
      spare.push_back(share.point(axis, step));
  };
  constexpr int64_t runCells = 32;
  for (int64_t step = runCells * elementsPerCell; step < share.span(1);
       step *= 2)
    offer(1, step);
  for (int64_t cells = runCells / 2; cells > 0; cells /= 2)
    offer(1, cells * elementsPerCell);

  SmallVector<Point> order;
  for (int64_t row = 1; row < tensorLanes; row *= 2)
    order.push_back(place == Place::scales && row >= quarterLanes
                        ? 0
                        : share.point(0, row));
  if (isHalf()) {
    order.pop_back();
    order.insert(order.begin() + 4, spare.front());
    spare.erase(spare.begin());
  }
  SmallVector<Point> columns = std::exchange(spare, {});
  for (int64_t step = tensorLanes; step < share.span(0); step *= 2)
    offer(0, step);
  order.append(spare);
  order.append(columns);
  return Layout::deal(share, order, machine.target.laneBits(), machine.warpBits)
      .inCluster(layout.box(), layout.ctasIn(layout.box(), machine.ctaBits));
}

BufferType gpu::getTensorBuffer(Type element, const Box &box,
                                const BitMatrix &ctas, Place place) {
  return BufferType::get(
      element,
      SharedLayout(box, Box(ArrayRef<int64_t>{1, 1}), {}, {1, 0}, ctas), place);
}

SharedLayout gpu::getScaleChunks(const Box &box) {
  Box atom(ArrayRef{tensorLanes, chunkScales});
  BitMatrix points = BitMatrix::spread(atom.mask(1));
  for (int64_t row : {32, 64, 1, 2, 4, 8, 16})
    points.append(atom.point(0, row));
  return {Box(ArrayRef{roundUp(box.extent(0), tensorLanes),
                       roundUp(box.extent(1), chunkScales)}),
          atom,
          points,
          {1, 0}};
}

int64_t TensorMmaShape::getColumnStep(Type rhsElement, bool isScaled,
                                      bool isContiguousAlongK, bool isPair) {
  bool isWide = (rhsElement.isInteger() && !isScaled) ||
                (tile::getElementBytes(rhsElement) == 1 && !isContiguousAlongK);
  return int64_t{isWide ? 16 : 8} * (isPair ? 2 : 1);
}

TensorMmaShape::TensorMmaShape(TensorMmaOp mma) {
  BufferType acc = mma.getAcc().getType(), rhs = mma.getRhs().getType();
  std::optional<OperandWalk> walk = getOperandWalk(rhs);
  rows = TensorPlacement(acc).isHalf() ? tensorLanes / 2 : tensorLanes;
  columnStep = getColumnStep(rhs.getElementType(), !mma.getScales().empty(),
                             walk && walk->contiguousAxis == 0, mma.getPair());
  columns = roundUp(acc.getLayout().share().extent(1), columnStep);
  depthBytes = rhs.getShape()[0] * tile::getElementBytes(rhs.getElementType());
  if (!mma.getScales().empty()) {
    bool isDense = rhs.getElementType().isInteger() &&
                   mma.getLhs().getType().getElementType().isInteger();
    auto scales = cast<BufferType>(mma.getScales()[0].getType());
    scalesPerStep = !isDense ? 1 : scales.getElementType().isInteger() ? 2 : 4;
  }
}
