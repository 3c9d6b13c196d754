//===- SharedCopy.h - Moves between registers and shared memory -*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_SHAREDCOPY_H
#define TILEWRIGHT_PLANNING_SHAREDCOPY_H

#include "tilewright/Layout/SharedLayout.h"
#include "tilewright/Target/Target.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tilewright {

enum class Direction : uint8_t { Load, LoadRemote, Store };

/// The instruction that moves a tile between a layout and a buffer. It runs
/// once for each value of the register bits that `elements` leaves.
struct SharedCopy {
  /// The last two are a target's transposing loads.
  enum Kind : uint8_t {
    Vector,
    Matrices,
    TransposedMatrices,
    TransposedHalves,
    TransposedBytes
  };

  Kind kind;
  /// From an element's place in the instruction's data to its register's point.
  BitMatrix elements;
  /// From a lane to the point whose address it supplies.
  BitMatrix addressLanes;
  /// One warp's instructions plus their passes over the banks.
  int64_t cost;
  /// The most words that lanes which are served together want of one bank.
  int64_t ways;
};

/// The cheapest instruction for the window of the buffer's shape. A tile that
/// `isUsedTransposed` gets its registers in the order that suits its transpose.
SharedCopy planSharedCopy(const Layout &layout, const SharedLayout &buffer,
                          unsigned elementBytes, Direction direction,
                          const Target &target, bool isUsedTransposed = false);

/// Starts from the layout that moves `box` to or from `buffer` in vectors, and
/// lets lanes trade bits with registers and warps for as long as `price` falls.
Layout searchLayouts(const Box &box, const SharedLayout &buffer,
                     unsigned elementBytes, const Target &target,
                     unsigned warpBits, unsigned ctaBits,
                     llvm::function_ref<int64_t(const Layout &)> price);

/// A buffer that is contiguous along `axis`, and that `reader` reads with as
/// few bank conflicts as the target's copies allow.
SharedLayout chooseBufferFor(const Layout &reader, unsigned axis,
                             unsigned elementBytes, const Target &target);

/// Where a warp's lanes land side by side: the bits of `box` that they have to
/// move along, so that their widest vectors fill a part of `buffer`.
std::optional<BitMatrix> getLanesSideBySide(const Box &box,
                                            const SharedLayout &buffer,
                                            unsigned elementBytes,
                                            const Target &target);

/// A change of layout: each round stores one window and loads it again.
struct Conversion {
  SharedLayout buffer;
  llvm::SmallVector<llvm::SmallVector<int64_t, 4>, 1> origins;
};

/// Picks windows of about `scratchBytes` at most, and a buffer layout in which
/// both sides move wide vectors without bank conflicts.
Conversion planConversion(const Layout &from, const Layout &to,
                          unsigned elementBytes, int64_t scratchBytes,
                          const Target &target);

/// A rough cost of a conversion, comparable with `getGlobalCopyCost`.
int64_t getConversionCost(const Layout &from, const Layout &to,
                          unsigned elementBytes, const Target &target);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_SHAREDCOPY_H
