//===- Box.cpp - A shape inside its power-of-two box ----------------------===//

#include "tilewright/Layout/Box.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace tilewright;

Box::Box(ArrayRef<int64_t> shape) : extents(shape), shifts(shape.size()) {
  for (unsigned axis = rank(); axis-- > 0;) {
    shifts[axis] = totalBits;
    totalBits += bits(axis);
  }
}

bool Box::isValid(ArrayRef<int64_t> shape) {
  unsigned total = 0;
  for (int64_t extent : shape) {
    if (extent < 1)
      return false;
    total += Log2_64_Ceil(extent);
  }
  return total <= maxBits;
}

int64_t Box::numElements() const { return product_of(extents, int64_t{1}); }

unsigned Box::bits(unsigned axis) const { return Log2_64_Ceil(extents[axis]); }

Point Box::wholeBits() const {
  Point whole = 0;
  for (auto [axis, extent] : enumerate(extents))
    whole |= point(axis, (extent & -extent) - 1);
  return whole;
}

unsigned Box::axisOf(Point bit) const {
  unsigned axis = 0;
  while (axis + 1 < rank() && !(bit & mask(axis)))
    ++axis;
  return axis;
}

bool Box::isLive(Point point) const {
  return all_of(seq(rank()), [&](unsigned axis) {
    return coordinate(point, axis) < extents[axis];
  });
}

Box Box::withExtent(unsigned axis, int64_t extent) const {
  auto shape = extents;
  shape[axis] = extent;
  return Box(shape);
}

Box Box::withoutAxis(unsigned axis) const {
  auto shape = extents;
  shape.erase(shape.begin() + axis);
  return Box(shape);
}

Box Box::permuted(ArrayRef<int32_t> order) const {
  SmallVector<int64_t, 4> shape;
  for (int32_t axis : order)
    shape.push_back(extents[axis]);
  return Box(shape);
}

BitMatrix Box::mapAxes(const Box &to, ArrayRef<int32_t> axes) const {
  BitMatrix map;
  for (Point bit : BitMatrix::identity(bits())) {
    Point image = 0;
    for (auto [target, source] : enumerate(axes))
      image |= to.point(target, coordinate(bit, source));
    map.append(image);
  }
  return map;
}

BitMatrix Box::mapTo(const Box &to) const {
  return mapAxes(to, to_vector(seq(static_cast<int32_t>(rank()))));
}

BitMatrix Box::squeeze(Point dropped) const {
  return BitMatrix::spread(mask() & ~dropped).transposed(bits());
}

Box Box::squeezed(Point dropped) const {
  SmallVector<int64_t, 4> shape;
  for (unsigned axis = 0; axis < rank(); ++axis) {
    BitMatrix kept = BitMatrix::spread(mask(axis) & ~dropped);
    uint32_t last = 0;
    for (unsigned bit = kept.size(); bit-- > 0;)
      if (isLive(kept.apply(last | 1U << bit)))
        last |= 1U << bit;
    shape.push_back(last + 1);
  }
  return Box(shape);
}
