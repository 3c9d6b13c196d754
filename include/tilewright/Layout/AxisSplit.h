//===- AxisSplit.h - An axis that spans several warps -----------*- C++ -*-===//
//
// Reductions and scans first work inside each warp. These are the layouts of
// what the warps then have to exchange.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LAYOUT_AXISSPLIT_H
#define TILEWRIGHT_LAYOUT_AXISSPLIT_H

#include "tilewright/Layout/Layout.h"

namespace tilewright {

/// The bits of `axis` that warps move along, in one CTA or across CTAs.
Point getWarpBits(const Layout &layout, unsigned axis);

/// One element along `axis` for each warp that holds a live part of it.
Layout getPartialsLayout(const Layout &layout, unsigned axis);

/// One element along `axis` for each thread that holds a live part of it.
Layout getThreadPartialsLayout(const Layout &layout, unsigned axis);

/// The bits of `axis` below the first that warps move along. A chunk is the
/// elements that differ only in these.
Point getChunkBits(const Layout &layout, unsigned axis);

/// One element along `axis` for each chunk with a live element.
Layout getTotalsLayout(const Layout &layout, unsigned axis);

} // namespace tilewright

#endif // TILEWRIGHT_LAYOUT_AXISSPLIT_H
