//===- SharedLayout.cpp - Where a tile's elements sit in memory -----------===//

#include "tilewright/Layout/SharedLayout.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

#include <bit>

using namespace llvm;
using namespace tilewright;

static SmallVector<int32_t, 4> lastAxisFirst(const Box &box) {
  return to_vector<4>(reverse(seq(static_cast<int32_t>(box.rank()))));
}

static Box roundUp(const Box &box, const Box &atom) {
  SmallVector<int64_t, 4> shape;
  for (auto [extent, step] : zip(box.shape(), atom.shape()))
    shape.push_back(divideCeilSigned(extent, step) * step);
  return Box(shape);
}

/// `number` with a zero put in at each bit of `gaps`.
static int64_t openGaps(int64_t number, int64_t gaps) {
  for (; gaps; gaps &= gaps - 1) {
    int64_t below = (gaps & -gaps) - 1;
    number = (number & below) | (number & ~below) << 1;
  }
  return number;
}

static int64_t closeGaps(int64_t number, int64_t gaps) {
  for (; gaps; gaps = (gaps & (gaps - 1)) >> 1) {
    int64_t below = (gaps & -gaps) - 1;
    number = (number & below) | (number >> 1 & ~below);
  }
  return number;
}

SharedLayout::SharedLayout(Box box, Box atom, BitMatrix points,
                           ArrayRef<int32_t> order, BitMatrix ctas)
    : bufferBox(std::move(box)), parentBox(bufferBox), atomBox(std::move(atom)),
      atomPoints(std::move(points)),
      atomOffsets(atomPoints.inverse().value_or(BitMatrix())),
      ctaBits(ctas.outputMask() ? std::move(ctas) : BitMatrix()),
      gridOrder(order), gridStrides(order.size()) {
  int64_t stride = atomBox.numElements();
  Box grid = share();
  for (int32_t axis : order) {
    gridStrides[axis] = stride;
    stride *= grid.extent(axis) / atomBox.extent(axis);
  }
}

bool SharedLayout::isValid(const Box &box, const Box &atom,
                           const BitMatrix &points, ArrayRef<int32_t> order,
                           const BitMatrix &ctas) {
  if (atom.rank() != box.rank() || order.size() != box.rank() ||
      !std::is_permutation(order.begin(), order.end(),
                           lastAxisFirst(box).begin()) ||
      !Layout::isValid(box, {}, {}, ctas))
    return false;
  Box share = box.squeezed(ctas.outputMask());
  for (auto [extent, step] : zip(share.shape(), atom.shape()))
    if (!isPowerOf2_64(step) || extent % step)
      return false;
  return points.size() == atom.bits() && points.inverse();
}

BitMatrix SharedLayout::ctasIn(const Box &tile, unsigned bits) const {
  BitMatrix toTile = bufferBox.mapTo(tile), result;
  for (unsigned i = 0; i < bits; ++i)
    result.append(i < ctaBits.size() ? toTile.apply(ctaBits[i]) : 0);
  return result;
}

bool SharedLayout::isRemoteFor(const Layout &layout) const {
  for (auto [holder, wanted] :
       zip(ctasIn(layout.box(), layout.ctas().size()), layout.ctas()))
    if (holder && holder != wanted)
      return true;
  return false;
}

SharedLayout SharedLayout::inCluster(const Box &whole,
                                     const BitMatrix &ctas) const {
  SmallVector<int64_t, 4> shape;
  // Like a share, the whole is rounded up to the atoms, in each of the CTAs.
  for (unsigned axis = 0; axis < whole.rank(); ++axis) {
    auto step = static_cast<int64_t>(NextPowerOf2(openGaps(
        atomBox.extent(axis) - 1, whole.coordinate(ctas.outputMask(), axis))));
    shape.push_back(divideCeilSigned(whole.extent(axis), step) * step);
  }
  return {Box(shape), atomBox, atomPoints, gridOrder, ctas};
}

SharedLayout SharedLayout::rowMajor(const Box &box) {
  SmallVector<int64_t, 4> shape(box.rank(), 1);
  shape.back() = box.shape().back() & -box.shape().back();
  Box atom(shape);
  return {box, atom, BitMatrix::identity(atom.bits()), lastAxisFirst(box)};
}

SharedLayout SharedLayout::swizzled(const Box &box, unsigned axis,
                                    unsigned elementBytes, unsigned rowBytes) {
  SmallVector<int32_t, 4> order = lastAxisFirst(box);
  erase(order, static_cast<int32_t>(axis));
  SmallVector<int64_t, 4> shape(box.rank(), 1);
  shape[axis] = std::min<int64_t>(rowBytes / elementBytes, box.span(axis));
  if (!order.empty())
    shape[order.front()] = std::min<int64_t>(8, box.span(order.front()));
  Box atom(shape);

  BitMatrix points = BitMatrix::spread(atom.mask(axis));
  for (Point row : BitMatrix::spread(atom.mask() & ~atom.mask(axis)))
    points.append(row);
  unsigned unit = Log2_32(16 / elementBytes);
  for (unsigned i = unit; i < atom.bits(axis) && i + 3 < points.size(); ++i)
    points[i + 3] ^= points[i];

  order.insert(order.begin() + (order.empty() ? 0 : 1),
               static_cast<int32_t>(axis));
  return {roundUp(box, atom), atom, points, order};
}

SharedLayout SharedLayout::startingWith(const Box &box,
                                        const BitMatrix &points) {
  SmallVector<int64_t, 4> shape;
  for (unsigned axis = 0; axis < box.rank(); ++axis)
    shape.push_back(static_cast<int64_t>(
        NextPowerOf2(box.coordinate(points.outputMask(), axis))));
  Box atom(shape);
  BitMatrix inAtom = box.mapTo(atom).after(points);
  for (Point bit : BitMatrix::spread(atom.mask() & ~inAtom.outputMask()))
    inAtom.append(bit);
  return {roundUp(box, atom), atom, inAtom, lastAxisFirst(box)};
}

SharedLayout SharedLayout::inRows(const Box &box, unsigned axis, int64_t run) {
  SmallVector<int32_t, 4> order = lastAxisFirst(box);
  erase(order, static_cast<int32_t>(axis));
  order.insert(order.begin(), static_cast<int32_t>(axis));
  Box atom = Box(SmallVector<int64_t, 4>(box.rank(), 1))
                 .withExtent(axis, std::min(run, box.span(axis)));
  return {roundUp(box, atom), atom, BitMatrix::identity(atom.bits()), order};
}

bool SharedLayout::canHave(Gaps gaps) const {
  bool isBetweenAtoms = gaps.interval >= atomBox.numElements() &&
                        gaps.amount % atomBox.numElements() == 0;
  return gaps.amount > 0 && gaps.amount <= INT16_MAX &&
         isPowerOf2_64(gaps.interval) &&
         (isBetweenAtoms || all_of(atomPoints, std::has_single_bit<Point>)) &&
         all_of(gridStrides, [&](int64_t stride) {
           return isPowerOf2_64(stride) || stride % gaps.interval == 0;
         });
}

SharedLayout SharedLayout::with(Gaps gaps) const {
  SharedLayout result = *this;
  result.padding = gaps;
  return result;
}

static int64_t addGaps(int64_t offset, SharedLayout::Gaps gaps) {
  return offset + offset / gaps.interval * gaps.amount;
}

int64_t SharedLayout::size() const {
  return addGaps(share().numElements(), padding);
}

SharedOffset SharedLayout::offsetOf(unsigned axis, int64_t coordinate) const {
  coordinate =
      closeGaps(coordinate, bufferBox.coordinate(ctaBits.outputMask(), axis));
  int64_t start = (coordinate >> atomBox.bits(axis)) * gridStrides[axis];
  uint32_t inside = atomOffsets.apply(atomBox.point(axis, coordinate));
  return {addGaps(start + inside, padding) - inside, inside};
}

SharedOffset SharedLayout::offsetOf(const Box &tile, Point point) const {
  SharedOffset result;
  for (unsigned axis = 0; axis < tile.rank(); ++axis) {
    SharedOffset part = offsetOf(axis, tile.coordinate(point, axis));
    result.atomStart += part.atomStart;
    result.inside ^= part.inside;
  }
  return result;
}

BitMatrix SharedLayout::contiguousBits(const Box &tile) const {
  BitMatrix toTile =
      bufferBox.mapTo(tile)
          .after(BitMatrix::spread(bufferBox.mask() & ~ctaBits.outputMask()))
          .after(atomBox.mapTo(share()));
  BitMatrix result;
  BitMatrix feeders = atomOffsets.transposed(atomBox.bits());
  for (unsigned i = 0; i < atomPoints.size(); ++i) {
    Point bit = atomPoints[i];
    if (!std::has_single_bit(bit) || feeders[i] != bit || !toTile.apply(bit) ||
        (padding.amount && (padding.interval | padding.amount) % (2 << i)))
      break;
    result.append(toTile.apply(bit));
  }
  return result;
}

SharedLayout SharedLayout::permuted(ArrayRef<int32_t> order) const {
  Box atom = atomBox.permuted(order);
  SmallVector<int32_t, 4> grid;
  for (int32_t axis : gridOrder)
    grid.push_back(static_cast<int32_t>(find(order, axis) - order.begin()));
  Box box = parentBox.permuted(order);
  SharedLayout parent(box, atom, atomBox.mapAxes(atom, order).after(atomPoints),
                      grid, bufferBox.mapAxes(box, order).after(ctaBits));
  return parent.with(padding).sliced(bufferBox.permuted(order));
}

SharedLayout SharedLayout::sliced(const Box &shape) const {
  SharedLayout slice = *this;
  slice.bufferBox = shape;
  slice.ctaBits = bufferBox.mapTo(shape).after(ctaBits);
  return slice;
}

SharedLayout SharedLayout::withSlowest(unsigned axis) const {
  SmallVector<int32_t, 4> order = gridOrder;
  erase(order, static_cast<int32_t>(axis));
  order.push_back(static_cast<int32_t>(axis));
  return {bufferBox, atomBox, atomPoints, order, ctaBits};
}

SharedLayout SharedLayout::slab() const {
  unsigned axis = gridOrder.back();
  Box box = bufferBox.withExtent(axis, atomBox.extent(axis));
  return {box, atomBox, atomPoints, gridOrder, ctasIn(box, ctaBits.size())};
}

hash_code tilewright::hash_value(const SharedLayout &layout) {
  return hash_combine(layout.box().shape(), layout.atom().shape(),
                      hash_combine_range(layout.points()), layout.order(),
                      hash_combine_range(layout.ctas()), layout.gaps().amount);
}
