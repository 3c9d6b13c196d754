//===- Layout.cpp - Where a tile's elements sit in registers --------------===//

#include "tilewright/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>

using namespace llvm;
using namespace tilewright;

Window::Window(ArrayRef<int64_t> shape, ArrayRef<int64_t> origin)
    : origin(origin), shape(shape) {
  this->origin.resize(shape.size());
}

Layout::Layout(Box box, BitMatrix lanes, BitMatrix warps, BitMatrix ctas)
    : tileBox(std::move(box)), laneBits(std::move(lanes)),
      warpBits(std::move(warps)), ctaBits(std::move(ctas)) {
  registerBits = BitMatrix::spread(tileBox.mask() & ~threads().outputMask());
}

bool Layout::isValid(const Box &box, const BitMatrix &lanes,
                     const BitMatrix &warps, const BitMatrix &ctas) {
  Point free = box.mask();
  for (const BitMatrix *level : {&lanes, &warps, &ctas}) {
    for (Point column : *level) {
      if (std::popcount(column) > 1 || column & ~free)
        return false;
      free &= ~column;
    }
  }
  return true;
}

Layout Layout::deal(Box box, ArrayRef<Point> order, unsigned laneBits,
                    unsigned warpBits) {
  BitMatrix lanes, warps;
  for (unsigned i = 0; i < laneBits + warpBits; ++i)
    (i < laneBits ? lanes : warps).append(i < order.size() ? order[i] : 0);
  return {std::move(box), lanes, warps};
}

BitMatrix Layout::threads() const {
  BitMatrix result = laneBits;
  for (Point column : concat<const Point>(warpBits, ctaBits))
    result.append(column);
  return result;
}

unsigned Layout::registerOf(Point point) const {
  unsigned reg = 0;
  for (unsigned i = 0; i < registerBits.size(); ++i)
    if (point & registerBits[i])
      reg |= 1U << i;
  return reg;
}

Extent Layout::within(Point point, const Window &window, unsigned axis) const {
  Point mask = registerMask();
  int64_t lowest = tileBox.coordinate(point & mask, axis);
  int64_t highest = tileBox.coordinate(point | ~mask, axis);
  int64_t begin = window.origin[axis], end = begin + window.shape[axis];
  if (highest < begin || lowest >= end)
    return Extent::None;
  return lowest >= begin && highest < end ? Extent::All : Extent::Some;
}

Extent Layout::within(Point point, const Window &window) const {
  Extent result = Extent::All;
  for (unsigned axis = 0; axis < tileBox.rank(); ++axis)
    result = std::min(result, within(point, window, axis));
  return result;
}

Extent Layout::liveness(Point point) const {
  Point mask = registerMask();
  if (!tileBox.isLive(point & mask))
    return Extent::None;
  return tileBox.isLive(point | ~mask) ? Extent::All : Extent::Some;
}

Layout Layout::mapped(const BitMatrix &map, Box to) const {
  return {std::move(to), map.after(laneBits), map.after(warpBits),
          map.after(ctaBits)};
}

Layout Layout::gathered(Point mask) const {
  BitMatrix map;
  for (Point bit : BitMatrix::identity(tileBox.bits()))
    map.append(bit & ~mask);
  return mapped(map, tileBox);
}

Layout Layout::squeezed(Point mask) const {
  return mapped(tileBox.squeeze(mask), tileBox.squeezed(mask));
}

Layout Layout::inCluster(const Box &whole, const BitMatrix &ctas) const {
  BitMatrix map = BitMatrix::spread(whole.mask() & ~ctas.outputMask());
  return {whole, map.after(laneBits), map.after(warpBits), ctas};
}

hash_code tilewright::hash_value(const Layout &layout) {
  return hash_combine(layout.box().shape(), hash_combine_range(layout.lanes()),
                      hash_combine_range(layout.warps()),
                      hash_combine_range(layout.ctas()));
}
