//===- LayoutTest.cpp - The algebra against enumeration -------------------===//

#include "Samples.h"
#include "tilewright/Layout/AxisSplit.h"

using namespace tilewright;
using namespace tilewright::test;

static BitMatrix sampleMatrix(Sampler &sample, unsigned in, unsigned out) {
  BitMatrix matrix;
  while (matrix.size() < in)
    matrix.append(sample.below(1U << out));
  return matrix;
}

static Layout sampleLayout(Sampler &sample) {
  Box box = sample.box(9);
  unsigned lanes = sample.below(4), warps = sample.below(3);
  return sample.layout(box, lanes, warps, sample.below(3));
}

static Extent classify(unsigned count, unsigned all) {
  return count == 0 ? Extent::None : count == all ? Extent::All : Extent::Some;
}

TEST(BitMatrix, MultipliesAndComposes) {
  forSeeds(200, [](Sampler &sample) {
    BitMatrix inner = sampleMatrix(sample, 5, 3);
    BitMatrix outer = sampleMatrix(sample, 3, 6);
    uint32_t reached = 0;
    for (uint32_t x = 0; x < 32; ++x) {
      for (unsigned row = 0; row < 3; ++row) {
        unsigned sum = 0;
        for (unsigned i = 0; i < 5; ++i)
          sum += (inner[i] >> row & 1) * (x >> i & 1);
        ASSERT_EQ(inner.apply(x) >> row & 1, sum % 2);
      }
      ASSERT_EQ(outer.after(inner).apply(x), outer.apply(inner.apply(x)));
      ASSERT_EQ(inner.apply(x & inner.ignoredInputs()), 0U);
      reached |= inner.apply(x);
    }
    EXPECT_EQ(inner.outputMask(), reached);
    EXPECT_EQ(inner.transposed(3).transposed(5), inner);
  });
}

TEST(BitMatrix, InvertsExactlyTheBijections) {
  forSeeds(500, [](Sampler &sample) {
    unsigned bits = sample.below(7);
    BitMatrix matrix = sampleMatrix(sample, bits, bits + !sample.below(8));
    std::set<uint32_t> images;
    for (uint32_t x = 0; x < 1U << bits; ++x)
      images.insert(matrix.apply(x));
    std::optional<BitMatrix> inverse = matrix.inverse();
    ASSERT_EQ(inverse.has_value(),
              images.size() == 1U << bits && *images.rbegin() < 1U << bits);
    for (uint32_t x = 0; inverse && x < 1U << bits; ++x)
      ASSERT_EQ(inverse->apply(matrix.apply(x)), x);
  });
}

TEST(BitMatrix, SpreadCountsThroughItsMask) {
  for (uint32_t mask = 0; mask < 128; ++mask)
    for (uint32_t x = 0, count = 0; x <= mask; ++x)
      if ((x & mask) == x)
        ASSERT_EQ(BitMatrix::spread(mask).apply(count++), x);
}

TEST(Box, RefusesEmptyAndHugeShapes) {
  EXPECT_TRUE(Box::isValid({1 << 15, 1 << 15}));
  EXPECT_FALSE(Box::isValid({1 << 15, (1 << 15) + 1}));
  EXPECT_FALSE(Box::isValid({4, 0}));
  EXPECT_FALSE(Box::isValid({-1}));
}

TEST(Box, NumbersPointsInRowMajorOrder) {
  forSeeds(200, [](Sampler &sample) {
    Box box = sample.box(9);
    std::vector<int32_t> order = sample.order(box.rank());
    Box permuted = box.permuted(order);
    BitMatrix permute = box.mapAxes(permuted, order);
    ASSERT_EQ(box.mask() + 1, countPoints(box));
    int64_t live = 0;
    for (Point point = 0; point < countPoints(box); ++point) {
      Coordinates at = decode(box, point), moved;
      Point rebuilt = 0;
      for (unsigned axis = 0; axis < box.rank(); ++axis) {
        ASSERT_EQ(box.coordinate(point, axis), at[axis]);
        rebuilt |= box.point(axis, at[axis] + box.span(axis));
        moved.push_back(at[order[axis]]);
      }
      ASSERT_EQ(rebuilt, point);
      ASSERT_EQ(box.isLive(point), isInside(at, box.shape()));
      ASSERT_EQ(decode(permuted, permute.apply(point)), moved);
      live += box.isLive(point);
    }
    EXPECT_EQ(live, box.numElements());
  });
}

TEST(Layout, HoldsEachPointEquallyOftenInCanonicalOrder) {
  forSeeds(300, [](Sampler &sample) {
    Layout layout = sampleLayout(sample);
    ASSERT_TRUE(Layout::isValid(layout.box(), layout.lanes(), layout.warps(),
                                layout.ctas()));
    std::vector<unsigned> holders(countPoints(layout.box()));
    for (unsigned thread = 0; thread < countThreads(layout); ++thread) {
      for (unsigned reg = 0; reg < layout.numRegisters(); ++reg) {
        Point point = getHeld(layout, thread, reg);
        ++holders.at(point);
        ASSERT_EQ(layout.registerOf(point), reg);
        ASSERT_TRUE(reg == 0 || getHeld(layout, thread, reg - 1) < point);
      }
    }
    for (unsigned count : holders)
      ASSERT_EQ(count * holders.size(),
                countThreads(layout) * layout.numRegisters());
  });
}

TEST(Layout, IsEqualExactlyWhenThreadsHoldTheSame) {
  forSeeds(500, [](Sampler &sample) {
    Box box = sample.box(3);
    Layout a = sample.layout(box, 1, 1, 1), b = sample.layout(box, 1, 1, 1);
    bool same = true;
    for (unsigned thread = 0; thread < 8; ++thread)
      same &= getHeld(a, thread) == getHeld(b, thread);
    EXPECT_EQ(a == b, same);
    EXPECT_TRUE(!same || hash_value(a) == hash_value(b));
  });
}

TEST(Layout, RefusesStepsThatRepeatMixOrLeave) {
  Box box({4, 6});
  EXPECT_TRUE(Layout::isValid(box, {1, 0}, {0, 16}, {4}));
  EXPECT_FALSE(Layout::isValid(box, {1}, {2}, {1}));
  EXPECT_FALSE(Layout::isValid(box, {3}, {}, {}));
  EXPECT_FALSE(Layout::isValid(box, {}, {32}, {}));
}

TEST(Layout, KnowsHolesAndWindows) {
  forSeeds(400, [](Sampler &sample) {
    Layout layout = sampleLayout(sample);
    const Box &box = layout.box();
    Coordinates origin, shape;
    for (int64_t extent : box.shape()) {
      origin.push_back(sample.below(2) * int64_t{sample.below(extent)});
      shape.push_back(1 + sample.below(spanOf(extent) - origin.back()));
    }
    unsigned threads = countThreads(layout);
    for (unsigned reg = 0; reg < layout.numRegisters(); ++reg) {
      unsigned live = 0, inside = 0;
      for (unsigned thread = 0; thread < threads; ++thread) {
        Coordinates at = decode(box, getHeld(layout, thread, reg));
        live += isInside(at, box.shape());
        for (unsigned axis = 0; axis < box.rank(); ++axis)
          at[axis] -= origin[axis];
        inside += isInside(at, shape);
      }
      Point point = layout.pointOf(reg);
      ASSERT_EQ(layout.liveness(point), classify(live, threads));
      Extent found = layout.within(point, Window(shape, origin));
      bool fallsBetween = found == Extent::Some && inside == 0 &&
                          origin != Coordinates(box.rank());
      ASSERT_TRUE(found == classify(inside, threads) || fallsBetween);
    }
  });
}

/// Each thread of `to` holds the images of what it holds in `from`.
template <typename Map>
static void expectImages(const Layout &from, const Layout &to, Map map) {
  for (unsigned thread = 0; thread < countThreads(from); ++thread) {
    std::set<Coordinates> images;
    for (Coordinates at : getHeld(from, thread)) {
      map(at);
      images.insert(at);
    }
    ASSERT_EQ(getHeld(to, thread), images);
  }
}

TEST(Layout, MappingMovesNoElementBetweenThreads) {
  forSeeds(200, [](Sampler &sample) {
    Layout layout = sampleLayout(sample);
    const Box &box = layout.box();
    unsigned axis = sample.below(box.rank());
    std::vector<int32_t> order = sample.order(box.rank());
    Box permuted = box.permuted(order), thin = box.withExtent(axis, 1);
    expectImages(layout, layout.mapped(box.mapAxes(permuted, order), permuted),
                 [&](Coordinates &at) {
                   Coordinates old = at;
                   for (size_t i = 0; i < at.size(); ++i)
                     at[i] = old[order[i]];
                 });
    expectImages(
        layout,
        layout.mapped(box.squeeze(box.mask(axis)), box.withoutAxis(axis)),
        [&](Coordinates &at) { at.erase(at.begin() + axis); });
    Layout sliced = layout.mapped(box.mapTo(thin), thin);
    auto flatten = [&](Coordinates &at) { at[axis] = 0; };
    expectImages(layout, sliced, flatten);

    Layout gathered = layout.gathered(box.mask(axis));
    expectImages(gathered, sliced, flatten);
    EXPECT_EQ(gathered.numRegisters(), sliced.numRegisters() * box.span(axis));
  });
}

TEST(AxisSplit, HasOneElementForEachLivePart) {
  forSeeds(400, [](Sampler &sample) {
    Box box = sample.box(9);
    Layout layout = sample.layout(box, 2, 3);
    unsigned axis = sample.below(box.rank());
    // Name each coordinate's part after the first warp that holds it.
    std::vector<int64_t> part(box.span(axis));
    for (unsigned thread = 32; thread-- > 0;) {
      int64_t first = decode(box, getHeld(layout, thread / 4 * 4, 0))[axis];
      for (const Coordinates &at : getHeld(layout, thread))
        part[at[axis]] = first;
    }
    auto rank = [&](int64_t coordinate) {
      std::set<int64_t> all(part.begin(), part.end());
      return std::distance(all.begin(), all.find(part[coordinate]));
    };
    std::vector<int64_t> ranks, chunk = {0};
    for (size_t i = 0; i < part.size(); ++i) {
      ranks.push_back(rank(static_cast<int64_t>(i)));
      if (i > 0)
        chunk.push_back(chunk.back() + (part[i] != part[i - 1]));
    }
    for (auto [split, numbers] :
         {std::pair(getPartialsLayout(layout, axis), ranks),
          std::pair(getTotalsLayout(layout, axis), chunk)}) {
      std::set<int64_t> live(numbers.begin(),
                             numbers.begin() + box.extent(axis));
      ASSERT_EQ(split.box(), box.withExtent(axis, std::ssize(live)));
      expectImages(layout, split,
                   [&](Coordinates &at) { at[axis] = numbers[at[axis]]; });
    }
  });
}
