//===- GlobalCopy.h - Moves between registers and global memory -*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_GLOBALCOPY_H
#define TILEWRIGHT_PLANNING_GLOBALCOPY_H

#include "tilewright/Layout/SharedLayout.h"
#include "tilewright/Target/Target.h"

namespace tilewright {

/// How a tile lies in global memory; see `#tile.access`.
struct GlobalAccess {
  unsigned axis, run, width, elementBytes;
  unsigned usual = 0;
  bool shifted = false;
  unsigned repeats = 0;

  /// The access as it is wherever its vectors are whole.
  GlobalAccess atBest() const {
    return {axis,    run,    std::max(width, usual), elementBytes, 0,
            shifted, repeats};
  }
  /// The bits along which the address does not change.
  Point getRepeatedBits(const Box &box) const {
    return repeats ? box.point(axis, repeats - 1) & box.mask(axis) : 0;
  }
};

/// The bits that step through consecutive, aligned addresses.
BitMatrix getContiguousBits(const Box &box, const GlobalAccess &access);

/// Those of them that are as contiguous in `buffer`.
BitMatrix getCommonBits(const Box &box, const GlobalAccess &access,
                        const SharedLayout &buffer);

/// The start of `contiguous` that one thread can move in one instruction.
BitMatrix getVectorBits(const Layout &layout, const BitMatrix &contiguous,
                        unsigned elementBytes, const Target &target);

/// The layout in which each thread moves vectors and neighbouring lanes move
/// neighbouring ones. With `shareWork`, vectors narrow before a thread idles.
Layout getCoalescedLayout(const Box &box, const GlobalAccess &access,
                          const Target &target, unsigned warpBits,
                          bool shareWork);

/// The steps that share a tile out among 2^`ctaBits` CTAs. They cut between
/// rows if they can, and otherwise take turns along a row, which balances a
/// masked one.
BitMatrix chooseCtas(const Box &box, const GlobalAccess &access,
                     const Target &target, unsigned warpBits, unsigned ctaBits);

/// The cache lines that one warp touches, summed over its instructions. A store
/// that leaves sectors half written counts twice.
int64_t getGlobalCopyCost(const Layout &layout, const GlobalAccess &access,
                          const Target &target, bool isStore = false);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_GLOBALCOPY_H
