//===- SharedLayout.h - Where a tile's elements sit in memory ---*- C++ -*-===//

#ifndef TILEWRIGHT_LAYOUT_SHAREDLAYOUT_H
#define TILEWRIGHT_LAYOUT_SHAREDLAYOUT_H

#include "tilewright/Layout/Layout.h"

#include "llvm/ADT/Hashing.h"

namespace tilewright {

/// An offset in elements, in its two parts. For points with no bit in common,
/// the atoms' starts add up and the offsets inside combine by XOR.
struct SharedOffset {
  int64_t atomStart = 0;
  uint32_t inside = 0;

  int64_t total() const { return atomStart + inside; }
};

/// A buffer as a grid of equal atoms. An atom has power-of-two extents, and a
/// bit matrix from its offsets to its points, which is where swizzles live.
/// The grid has integer strides, so 176 rows take the memory of 176 rows.
///
/// In a cluster, some coordinate bits may say which CTA holds an element. The
/// grid is then that of one CTA's share, which lacks those bits.
class SharedLayout {
public:
  /// `amount` unused elements follow each `interval` of the others.
  struct Gaps {
    int64_t interval = 1, amount = 0;
    bool operator==(const Gaps &other) const = default;
  };

  SharedLayout() = default;
  /// `order` lists the grid's axes, the fastest first. The arguments must pass
  /// `isValid`.
  SharedLayout(Box box, Box atom, BitMatrix points,
               llvm::ArrayRef<int32_t> order, BitMatrix ctas = {});
  static bool isValid(const Box &box, const Box &atom, const BitMatrix &points,
                      llvm::ArrayRef<int32_t> order,
                      const BitMatrix &ctas = {});

  /// Unpadded row-major order.
  static SharedLayout rowMajor(const Box &box);
  /// Slabs that are `rowBytes` wide along `axis`, in atoms of up to 8 rows,
  /// with bits 7 and up of a byte offset XORed into bits 4 and up. This is what
  /// matrix instructions read, and 8 rows of 16 bytes never share a bank. The
  /// shape is `box`, rounded up to whole atoms.
  static SharedLayout swizzled(const Box &box, unsigned axis,
                               unsigned elementBytes, unsigned rowBytes);
  /// Offset bit `i` moves by `points[i]` in `box`, and the bits of the box that
  /// no column has follow them. The shape is `box`, rounded up to whole atoms.
  static SharedLayout startingWith(const Box &box, const BitMatrix &points);

  /// Whole rows along `axis`, in atoms of `run` elements of one row. The shape
  /// is `box`, rounded up to whole atoms.
  static SharedLayout inRows(const Box &box, unsigned axis, int64_t run);

  /// Offsets must still add up, so gaps cannot cut a swizzled atom.
  bool canHave(Gaps gaps) const;
  SharedLayout with(Gaps gaps) const;
  Gaps gaps() const { return padding; }
  /// The elements of one CTA's share, with their gaps.
  int64_t size() const;

  const Box &box() const { return bufferBox; }
  /// What one CTA holds.
  Box share() const { return bufferBox.squeezed(ctaBits.outputMask()); }
  /// The step of each bit of a CTA's number. Empty if all CTAs hold copies.
  const BitMatrix &ctas() const { return ctaBits; }
  /// The same steps through `tile`, for a cluster of 2^`bits` CTAs.
  BitMatrix ctasIn(const Box &tile, unsigned bits) const;
  /// Whether some thread of `layout` has elements that another CTA holds here.
  bool isRemoteFor(const Layout &layout) const;
  const Box &atom() const { return atomBox; }
  const BitMatrix &points() const { return atomPoints; }
  llvm::ArrayRef<int32_t> order() const { return gridOrder; }
  bool operator==(const SharedLayout &other) const = default;

  SharedOffset offsetOf(unsigned axis, int64_t coordinate) const;
  /// `point` is a point of `tile`, a box of the same rank.
  SharedOffset offsetOf(const Box &tile, Point point) const;
  /// The bits of `tile` that step through consecutive offsets, for as long as
  /// no other bit disturbs their order or their alignment.
  BitMatrix contiguousBits(const Box &tile) const;

  /// The same memory, seen with axis `i` as axis `order[i]` of this layout.
  SharedLayout permuted(llvm::ArrayRef<int32_t> order) const;
  /// The buffer for `whole` in which each CTA holds its share as this does.
  SharedLayout inCluster(const Box &whole, const BitMatrix &ctas) const;
  /// The atoms of `shape`, in their places in this buffer.
  SharedLayout sliced(const Box &shape) const;
  /// The buffer that this is a slice of, or else its own box.
  const Box &within() const { return parentBox; }
  /// The same atoms, in a grid whose slowest axis is `axis`.
  SharedLayout withSlowest(unsigned axis) const;
  /// The first atoms along the slowest axis, which are contiguous. No CTA may
  /// move along that axis.
  SharedLayout slab() const;

private:
  Box bufferBox, parentBox, atomBox;
  BitMatrix atomPoints, atomOffsets, ctaBits;
  llvm::SmallVector<int32_t, 4> gridOrder;
  llvm::SmallVector<int64_t, 4> gridStrides;
  Gaps padding;
};

llvm::hash_code hash_value(const SharedLayout &layout);

} // namespace tilewright

#endif // TILEWRIGHT_LAYOUT_SHAREDLAYOUT_H
