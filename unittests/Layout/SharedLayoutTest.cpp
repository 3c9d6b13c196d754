//===- SharedLayoutTest.cpp - Offsets against enumeration and PTX ---------===//

#include "Samples.h"

using namespace tilewright;
using namespace tilewright::test;

static int64_t getOffset(const SharedLayout &layout, const Coordinates &at) {
  return layout.offsetOf(layout.box(), encode(layout.box(), at)).total();
}

/// Walks the memory as the attribute's definition says, so each element of the
/// shape is met once.
static void expectBijection(const SharedLayout &layout) {
  const Box &box = layout.box(), &atom = layout.atom();
  ASSERT_TRUE(
      SharedLayout::isValid(box, atom, layout.points(), layout.order()));
  for (int64_t offset = 0; offset < box.numElements(); ++offset) {
    Coordinates at =
        decode(atom, layout.points().apply(offset % atom.numElements()));
    int64_t number = offset / atom.numElements();
    for (int32_t axis : layout.order()) {
      int64_t count = box.extent(axis) / atom.extent(axis);
      at[axis] += number % count * atom.extent(axis);
      number /= count;
    }
    ASSERT_EQ(getOffset(layout, at), offset);
  }
}

TEST(SharedLayout, IsABijection) {
  forSeeds(200, [](Sampler &sample) {
    Box box = sample.box(10);
    expectBijection(sample.shared(box));
    unsigned axis = sample.below(box.rank()), bytes = 1U << sample.below(4);
    expectBijection(
        SharedLayout::swizzled(box, axis, bytes, 16U << sample.below(4)));
  });
}

TEST(SharedLayout, RowMajorHasNoPadding) {
  forSeeds(100, [](Sampler &sample) {
    Box box = sample.box(10);
    SharedLayout layout = SharedLayout::rowMajor(box);
    int64_t next = 0;
    for (Point point = 0; point < countPoints(box); ++point)
      if (isInside(decode(box, point), box.shape()))
        ASSERT_EQ(layout.offsetOf(box, point).total(), next++);
  });
}

TEST(SharedLayout, StartsWithTheGivenSteps) {
  forSeeds(200, [](Sampler &sample) {
    Box box = sample.box(10);
    BitMatrix steps;
    for (Layout any = sample.layout(box, 4, 0); Point step : any.lanes())
      if (step)
        steps.append(step);
    SharedLayout layout = SharedLayout::startingWith(box, steps);
    expectBijection(layout);
    for (uint32_t offset = 0; offset < 1U << steps.size(); ++offset)
      ASSERT_EQ(layout.offsetOf(box, steps.apply(offset)).total(), offset);
  });
}

TEST(SharedLayout, RaggedRowsTakeOnlyTheirOwnMemory) {
  SharedLayout layout = SharedLayout::swizzled(Box({176, 128}), 1, 2, 128);
  EXPECT_EQ(layout.box(), Box({176, 128}));
  EXPECT_EQ(getOffset(layout, {0, 64}), 176 * 64);
  EXPECT_EQ(SharedLayout::swizzled(Box({171, 72}), 1, 2, 32).box(),
            Box({176, 80}));
}

TEST(SharedLayout, PermutingMovesNothing) {
  forSeeds(200, [](Sampler &sample) {
    Box box = sample.box(9);
    SharedLayout layout = sample.shared(box);
    std::vector<int32_t> order = sample.order(box.rank());
    SharedLayout view = layout.permuted(order);
    for (Point point = 0; point < countPoints(box); ++point) {
      Coordinates at = decode(box, point), moved;
      for (int32_t axis : order)
        moved.push_back(at[axis]);
      ASSERT_EQ(getOffset(view, moved), getOffset(layout, at));
    }
  });
}

TEST(SharedLayout, ContiguousBitsGiveAlignedRuns) {
  forSeeds(300, [](Sampler &sample) {
    Box box = sample.box(9);
    SharedLayout layout = sample.shared(box);
    BitMatrix run = layout.contiguousBits(box);
    for (Point first = 0; first < countPoints(box); ++first) {
      if (first & run.outputMask())
        continue;
      int64_t start = layout.offsetOf(box, first).total();
      ASSERT_EQ(start % (1 << run.size()), 0);
      for (uint32_t i = 0; i < 1U << run.size(); ++i)
        ASSERT_EQ(layout.offsetOf(box, first | run.apply(i)).total(),
                  start + i);
    }
  });
}

/// The PTX ISA's layouts for `wgmma` operands. Those that are contiguous along
/// K and along M or N have the same formula, given these two strides.
TEST(SharedLayout, SwizzlesAreThoseOfThePtxManual) {
  constexpr int64_t rows = 24, rowBytes = 384;
  for (unsigned bytes : {1, 2, 4}) {
    for (unsigned width : {16, 32, 64, 128}) {
      for (unsigned axis : {0, 1}) {
        auto place = [&](int64_t row, int64_t column) {
          return axis ? Coordinates{row, column} : Coordinates{column, row};
        };
        SharedLayout layout = SharedLayout::swizzled(
            Box(place(rows, rowBytes / bytes)), axis, bytes, width);
        int64_t groupStride = 8 * int64_t{width}, slabStride = rows * width;
        for (int64_t r = 0; r < rows; ++r) {
          for (int64_t b = 0; b < rowBytes; b += bytes) {
            int64_t address = width * (r % 8) + groupStride * (r / 8) +
                              b % width + slabStride * (b / width);
            address ^= (address >> 7 & (width / 16 - 1)) << 4;
            ASSERT_EQ(getOffset(layout, place(r, b / bytes)) * bytes, address)
                << bytes << "-byte elements, " << width << "-byte rows";
          }
        }
      }
    }
  }
}

TEST(SharedLayout, RefusesWhatIsNoBijection) {
  Box box({6, 4}), atom({2, 2});
  EXPECT_TRUE(SharedLayout::isValid(box, atom, {1, 3}, {0, 1}));
  EXPECT_FALSE(SharedLayout::isValid(box, atom, {1, 1}, {0, 1}));
  EXPECT_FALSE(SharedLayout::isValid(box, atom, {1}, {0, 1}));
  EXPECT_FALSE(SharedLayout::isValid(box, atom, {1, 2}, {1, 1}));
  EXPECT_FALSE(SharedLayout::isValid(box, Box({4, 1}), {1, 2}, {0, 1}));
  EXPECT_FALSE(SharedLayout::isValid(box, Box({3, 1}), {1, 2}, {0, 1}));
}
