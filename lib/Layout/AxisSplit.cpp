//===- AxisSplit.cpp - An axis that spans several warps -------------------===//

#include "tilewright/Layout/AxisSplit.h"

using namespace tilewright;

/// Keeps one element of each group that differs only in `merged`, a mask on
/// `axis`. A group is live if its first element is, so live ones come first.
static Layout merge(const Layout &layout, unsigned axis, Point merged) {
  const Box &box = layout.box();
  BitMatrix kept = BitMatrix::spread(box.mask(axis) & ~merged);
  uint32_t last = 0;
  for (unsigned bit = kept.size(); bit-- > 0;)
    if (box.isLive(kept.apply(last | 1U << bit)))
      last |= 1U << bit;
  return layout.mapped(box.squeeze(merged), box.withExtent(axis, last + 1));
}

Point tilewright::getWarpBits(const Layout &layout, unsigned axis) {
  return layout.warps().outputMask() & layout.box().mask(axis);
}

Layout tilewright::getPartialsLayout(const Layout &layout, unsigned axis) {
  return merge(layout, axis,
               layout.box().mask(axis) & ~getWarpBits(layout, axis));
}

Point tilewright::getChunkBits(const Layout &layout, unsigned axis) {
  Point warps = getWarpBits(layout, axis);
  return layout.box().mask(axis) & ((warps & -warps) - 1);
}

Layout tilewright::getTotalsLayout(const Layout &layout, unsigned axis) {
  return merge(layout, axis, getChunkBits(layout, axis));
}
