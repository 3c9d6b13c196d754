//===- AxisSplit.cpp - An axis that spans several warps -------------------===//

#include "tilewright/Layout/AxisSplit.h"

using namespace tilewright;

Point tilewright::getWarpBits(const Layout &layout, unsigned axis) {
  return (layout.warps().outputMask() | layout.ctas().outputMask()) &
         layout.box().mask(axis);
}

Layout tilewright::getPartialsLayout(const Layout &layout, unsigned axis) {
  return layout.squeezed(layout.box().mask(axis) & ~getWarpBits(layout, axis));
}

Layout tilewright::getThreadPartialsLayout(const Layout &layout,
                                           unsigned axis) {
  return layout.squeezed(layout.box().mask(axis) & layout.registerMask());
}

Point tilewright::getChunkBits(const Layout &layout, unsigned axis) {
  Point warps = getWarpBits(layout, axis);
  return layout.box().mask(axis) & ((warps & -warps) - 1);
}

Layout tilewright::getTotalsLayout(const Layout &layout, unsigned axis) {
  return layout.squeezed(getChunkBits(layout, axis));
}
