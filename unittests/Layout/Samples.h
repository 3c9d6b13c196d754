//===- Samples.h - Seeded shapes and layouts, and their models --*- C++ -*-===//
//
// The models work on plain coordinates, by enumeration and division.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_UNITTESTS_LAYOUT_SAMPLES_H
#define TILEWRIGHT_UNITTESTS_LAYOUT_SAMPLES_H

#include "tilewright/Layout/Layout.h"
#include "tilewright/Layout/SharedLayout.h"

#include <gtest/gtest.h>

#include <bit>
#include <numeric>
#include <random>
#include <set>

namespace tilewright::test {

using Coordinates = std::vector<int64_t>;

inline int64_t spanOf(int64_t extent) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(extent)));
}

inline Point countPoints(const Box &box) {
  Point count = 1;
  for (int64_t extent : box.shape())
    count *= spanOf(extent);
  return count;
}

inline Coordinates decode(const Box &box, Point point) {
  Coordinates result(box.rank());
  for (unsigned axis = box.rank(); axis-- > 0;) {
    result[axis] = point % spanOf(box.extent(axis));
    point /= spanOf(box.extent(axis));
  }
  return result;
}

inline Point encode(const Box &box, const Coordinates &coordinates) {
  int64_t point = 0;
  for (unsigned axis = 0; axis < box.rank(); ++axis)
    point = point * spanOf(box.extent(axis)) + coordinates[axis];
  return static_cast<Point>(point);
}

inline bool isInside(const Coordinates &at, llvm::ArrayRef<int64_t> shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (at[axis] < 0 || at[axis] >= shape[axis])
      return false;
  return true;
}

/// Threads are numbered through lanes, then warps, then CTAs.
inline unsigned countThreads(const Layout &layout) {
  return 1U << (layout.threads().size() + layout.ctas().size());
}

/// The point in register `reg` of `thread`.
inline Point getHeld(const Layout &layout, unsigned thread, unsigned reg) {
  Point point = layout.pointOf(reg);
  for (const BitMatrix &level :
       {layout.lanes(), layout.warps(), layout.ctas()}) {
    for (Point step : level) {
      point += thread % 2 * step;
      thread /= 2;
    }
  }
  return point;
}

/// What `thread` holds, holes included.
inline std::set<Coordinates> getHeld(const Layout &layout, unsigned thread) {
  std::set<Coordinates> held;
  for (unsigned reg = 0; reg < layout.numRegisters(); ++reg)
    held.insert(decode(layout.box(), getHeld(layout, thread, reg)));
  return held;
}

class Sampler {
public:
  explicit Sampler(unsigned seed) : engine(seed) {}

  unsigned below(uint64_t limit) { return engine() % limit; }

  template <typename Range>
  void shuffle(Range &range) {
    for (size_t size = range.size(); size > 1; --size)
      std::swap(range[size - 1], range[below(size)]);
  }

  /// Up to three axes, about half of them ragged.
  Box box(unsigned maxBits) {
    Coordinates shape(1 + below(3));
    for (int64_t &extent : shape) {
      unsigned bits = std::max(below(maxBits + 1), below(maxBits + 1));
      maxBits -= bits;
      extent = int64_t{1} << bits;
      if (bits > 1 && below(2))
        extent -= below(extent / 2) & -(int64_t{1} << below(bits));
    }
    shuffle(shape);
    return Box(shape);
  }

  Layout layout(const Box &box, unsigned lanes, unsigned warps,
                unsigned ctas = 0) {
    std::vector<Point> bits;
    for (Point bit = 1; bit < countPoints(box); bit *= 2)
      bits.push_back(bit);
    shuffle(bits);
    auto take = [&](unsigned count) {
      BitMatrix steps;
      while (steps.size() < count) {
        bool copies = bits.empty() || below(8) == 0;
        steps.append(copies ? 0 : bits.back());
        bits.resize(bits.size() - !copies);
      }
      return steps;
    };
    return {box, take(lanes), take(warps), take(ctas)};
  }

  std::vector<int32_t> order(unsigned rank) {
    std::vector<int32_t> axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    shuffle(axes);
    return axes;
  }

  /// Any grid of any invertible atom.
  SharedLayout shared(const Box &box) {
    Coordinates shape;
    for (auto extent : box.shape())
      shape.push_back(int64_t{1}
                      << below(std::countr_zero<uint64_t>(extent) + 1));
    Box atom(shape);
    BitMatrix points = BitMatrix::identity(atom.bits());
    for (unsigned count = below(6); points.size() > 1 && count > 0; --count) {
      unsigned i = below(points.size()), j = below(points.size());
      if (i != j && below(2))
        points[i] ^= points[j];
      else
        std::swap(points[i], points[j]);
    }
    return {box, atom, points, order(box.rank())};
  }

private:
  std::mt19937 engine;
};

/// Runs `property` once for each seed, up to the first that fails.
template <typename Property>
void forSeeds(unsigned count, Property property) {
  for (unsigned seed = 0; seed < count && !testing::Test::HasFailure();
       ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Sampler sampler(seed);
    property(sampler);
  }
}

} // namespace tilewright::test

#endif // TILEWRIGHT_UNITTESTS_LAYOUT_SAMPLES_H
