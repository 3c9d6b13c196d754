//===- Layout.h - Where a tile's elements sit in registers ------*- C++ -*-===//

#ifndef TILEWRIGHT_LAYOUT_LAYOUT_H
#define TILEWRIGHT_LAYOUT_LAYOUT_H

#include "tilewright/Layout/Box.h"

#include "llvm/ADT/Hashing.h"

namespace tilewright {

/// How many of some set of positions have a property.
enum class Extent : uint8_t { None, Some, All };

/// The half-open range [origin, origin + shape) of a tile's coordinates.
struct Window {
  llvm::SmallVector<int64_t, 4> origin, shape;

  /// An empty `origin` stands for zeros.
  explicit Window(llvm::ArrayRef<int64_t> shape,
                  llvm::ArrayRef<int64_t> origin = {});
};

/// A bit matrix from (register, lane, warp, CTA) to the points of a box.
///
/// Each bit of a lane, warp or CTA number either moves along one coordinate
/// bit, or is zero, and then both its values hold the same elements. The
/// coordinate bits that are left number the registers, lowest first. That form
/// is canonical: equal layouts put every element in the same place.
///
/// With 4 lanes over a 2x8 tile, `lanes = {(0, 2), (1, 0)}` leaves (0, 1) and
/// (0, 4) to registers, so lane 1 holds (0, 2), (0, 3), (0, 6) and (0, 7).
class Layout {
public:
  Layout() = default;
  /// The columns must pass `isValid`.
  Layout(Box box, BitMatrix lanes, BitMatrix warps, BitMatrix ctas = {});
  /// Whether each column is zero, or a bit of the box that no other column is.
  static bool isValid(const Box &box, const BitMatrix &lanes,
                      const BitMatrix &warps, const BitMatrix &ctas);
  /// Hands the bits of `order` to lanes and then to warps, while both last.
  static Layout deal(Box box, llvm::ArrayRef<Point> order, unsigned laneBits,
                     unsigned warpBits);

  const Box &box() const { return tileBox; }
  const BitMatrix &registers() const { return registerBits; }
  const BitMatrix &lanes() const { return laneBits; }
  const BitMatrix &warps() const { return warpBits; }
  const BitMatrix &ctas() const { return ctaBits; }
  /// Lanes, warps, then CTAs: the map from a thread's number in its program.
  BitMatrix threads() const;
  bool operator==(const Layout &other) const = default;

  unsigned numRegisters() const { return 1U << registerBits.size(); }
  Point registerMask() const { return registerBits.outputMask(); }
  /// The part of a position that the register's number gives.
  Point pointOf(unsigned reg) const { return registerBits.apply(reg); }
  /// The register in which `point` sits, in whichever threads hold it.
  unsigned registerOf(Point point) const;

  /// For how many threads the register at `point` lies in `window` on `axis`.
  /// The answer may be `Some` for a window that falls between the threads.
  Extent within(Point point, const Window &window, unsigned axis) const;
  Extent within(Point point, const Window &window) const;
  /// For how many threads the register at `point` is not a hole.
  Extent liveness(Point point) const;

  /// The layout after `map`, which moves or drops bits, takes points to `to`.
  /// Threads that differed only in dropped bits become copies, and the bits of
  /// `to` that nothing maps to go to registers.
  Layout mapped(const BitMatrix &map, Box to) const;
  /// The layout in which no thread moves along the bits in `mask`.
  Layout gathered(Point mask) const;
  /// The layout without the bits in `mask`, as in `Box::squeezed`.
  Layout squeezed(Point mask) const;
  /// The layout of `whole` in which each CTA lays out its share as this does.
  /// This layout's box is `whole` without the bits of `ctas`.
  Layout inCluster(const Box &whole, const BitMatrix &ctas) const;

private:
  Box tileBox;
  BitMatrix registerBits, laneBits, warpBits, ctaBits;
};

llvm::hash_code hash_value(const Layout &layout);

} // namespace tilewright

#endif // TILEWRIGHT_LAYOUT_LAYOUT_H
