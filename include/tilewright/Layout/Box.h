//===- Box.h - A shape inside its power-of-two box --------------*- C++ -*-===//

#ifndef TILEWRIGHT_LAYOUT_BOX_H
#define TILEWRIGHT_LAYOUT_BOX_H

#include "tilewright/Layout/BitMatrix.h"

namespace tilewright {

/// A position in a box: the bits of all coordinates side by side, with the last
/// axis lowest. In a 4x6 tile, whose box is 4x8, (2, 5) is 0b10'101.
using Point = uint32_t;

/// A tile's true shape, and the enclosing box with power-of-two extents that
/// layouts cover. Points of the box outside the shape are holes.
class Box {
public:
  static constexpr unsigned maxBits = 30;

  Box() = default;
  explicit Box(llvm::ArrayRef<int64_t> shape);
  /// Whether the extents are positive and their points fit in `maxBits`.
  static bool isValid(llvm::ArrayRef<int64_t> shape);

  llvm::ArrayRef<int64_t> shape() const { return extents; }
  unsigned rank() const { return extents.size(); }
  int64_t extent(unsigned axis) const { return extents[axis]; }
  int64_t numElements() const;
  bool operator==(const Box &other) const { return extents == other.extents; }

  unsigned bits() const { return totalBits; }
  unsigned bits(unsigned axis) const;
  /// Where the bits of `axis` start in a point.
  unsigned shift(unsigned axis) const { return shifts[axis]; }
  /// The box's extent along `axis`.
  int64_t span(unsigned axis) const { return int64_t{1} << bits(axis); }
  Point mask() const { return (1U << totalBits) - 1; }
  Point mask(unsigned axis) const { return point(axis, span(axis) - 1); }
  /// The bits that never lead from an element to a hole, or back.
  Point wholeBits() const;
  /// The axis that a one-bit point moves along.
  unsigned axisOf(Point bit) const;

  int64_t coordinate(Point point, unsigned axis) const {
    return (point & mask(axis)) >> shift(axis);
  }
  /// The point at `coordinate` along `axis`, wrapped round the box.
  Point point(unsigned axis, int64_t coordinate) const {
    return static_cast<Point>(coordinate & (span(axis) - 1)) << shift(axis);
  }
  bool isLive(Point point) const;

  Box withExtent(unsigned axis, int64_t extent) const;
  Box withoutAxis(unsigned axis) const;
  /// Axis `i` of the result is axis `order[i]` of this box.
  Box permuted(llvm::ArrayRef<int32_t> order) const;

  /// The map to the points of `to`, whose axis `i` is axis `axes[i]` of this
  /// box. Coordinates wrap round, and the other axes are dropped.
  BitMatrix mapAxes(const Box &to, llvm::ArrayRef<int32_t> axes) const;
  /// `mapAxes` with each axis staying in its place.
  BitMatrix mapTo(const Box &to) const;
  /// The map that deletes the bits in `dropped` and closes the gaps.
  BitMatrix squeeze(Point dropped) const;
  /// Where `squeeze` takes the elements that have none of the `dropped` bits.
  Box squeezed(Point dropped) const;

private:
  llvm::SmallVector<int64_t, 4> extents;
  llvm::SmallVector<uint8_t, 4> shifts;
  unsigned totalBits = 0;
};

} // namespace tilewright

#endif // TILEWRIGHT_LAYOUT_BOX_H
