//===- CopyTest.cpp - Planned copies, run on a model of the hardware ------===//

#include "../Layout/Samples.h"
#include "tilewright/Planning/GlobalCopy.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Planning/SharedCopy.h"

using namespace tilewright;
using namespace tilewright::test;

static const Target &hopper() { return *Target::find("sm_90a"); }

static Layout getAccumulator(const char *name, const Box &box,
                             unsigned warpBits) {
  return chooseAccumulatorLayout(
      {box, 64, false}, MatrixInstruction::find(name), hopper(), warpBits);
}

static Layout getCoalesced(const Box &box, unsigned axis, unsigned bytes,
                           unsigned warpBits) {
  auto extent = static_cast<unsigned>(box.extent(axis));
  return getCoalescedLayout(
      box, {axis, extent, std::min(16 / bytes, extent & -extent), bytes},
      hopper(), warpBits, true);
}

namespace {
/// Runs a planned copy by the PTX manual's rules for vectors and `ldmatrix`.
struct CopyModel {
  SharedCopy copy;
  /// How often each point of the tile moved.
  std::vector<unsigned> moves;
  /// The most distinct words that one bank served in one phase.
  size_t conflicts = 0;

  CopyModel(const Layout &layout, const SharedLayout &buffer, unsigned bytes,
            Direction direction, const Target &target,
            llvm::ArrayRef<int64_t> origin = {})
      : copy(planSharedCopy(layout, buffer, bytes, direction, target)),
        moves(countPoints(layout.box())), layout(layout), buffer(buffer),
        bytes(bytes), window(buffer.box().shape(), origin) {
    EXPECT_EQ(copy.elements.outputMask() & ~layout.registerMask(), 0U);
    EXPECT_LE(bytes << copy.elements.size(), 16U);
    for (unsigned thread = 0; thread < countThreads(layout); thread += 32)
      for (unsigned reg = 0; reg < layout.numRegisters(); ++reg)
        if (!(layout.pointOf(reg) & copy.elements.outputMask()) &&
            !testing::Test::HasFailure())
          run(getHeld(layout, thread, reg));
  }

private:
  /// -1 outside the window.
  int64_t getAddress(Point point) const {
    Coordinates at = decode(layout.box(), point);
    for (size_t axis = 0; axis < at.size(); ++axis)
      at[axis] -= window.origin[axis];
    if (!isInside(at, window.shape))
      return -1;
    return buffer.offsetOf(buffer.box(), encode(buffer.box(), at)).total() *
           bytes;
  }

  void run(Point first) {
    bool vector = copy.kind == SharedCopy::Vector;
    unsigned count = 1U << copy.elements.size();
    unsigned rowBytes = vector ? count * bytes : 16;
    unsigned perPhase = 128 / std::max(rowBytes, 4U);
    std::array<std::array<std::set<int64_t>, 32>, 4> words;
    for (unsigned lane = 0; lane < 32; ++lane) {
      for (unsigned i = 0; i < count; ++i) {
        unsigned supplier = lane, offset = i * bytes, matrix = offset / 4;
        if (copy.kind == SharedCopy::Matrices) {
          supplier = 8 * matrix + lane / 4;
          offset = 4 * (lane % 4) + offset % 4;
        } else if (!vector) {
          supplier = 8 * matrix + 2 * (lane % 4) + i % 2;
          offset = 2 * (lane / 4);
        }
        Point point =
            first | layout.lanes().apply(lane) | copy.elements.apply(i);
        int64_t row = getAddress(first | copy.addressLanes.apply(supplier));
        if (!vector)
          ASSERT_EQ(row < 0, getAddress(first) < 0) << "a lane opts out";
        ASSERT_EQ(getAddress(point), row < 0 ? -1 : row + offset);
        if (row < 0)
          continue;
        ASSERT_EQ(row % rowBytes, 0);
        ++moves[point];
        int64_t word = (row + offset) / 4;
        std::set<int64_t> &bank = words[supplier / perPhase][word % 32];
        bank.insert(word);
        conflicts = std::max(conflicts, bank.size());
      }
    }
  }

  const Layout &layout;
  const SharedLayout &buffer;
  unsigned bytes;
  Window window;
};
} // namespace

/// Checks that each live element crosses in exactly one round, and returns the
/// worst bank conflict.
static size_t convert(const Layout &from, const Layout &to, unsigned bytes,
                      int64_t budget, const Target &target) {
  const Box &box = from.box();
  Conversion plan = planConversion(from, to, bytes, budget, target);
  const SharedLayout &buffer = plan.buffer;
  EXPECT_TRUE(SharedLayout::isValid(buffer.box(), buffer.atom(),
                                    buffer.points(), buffer.order()));
  // Only rounding a ragged extent up to whole atoms may exceed the budget.
  int64_t unpadded = bytes;
  for (unsigned axis = 0; axis < box.rank(); ++axis)
    unpadded *= std::min(buffer.box().extent(axis), box.extent(axis));
  EXPECT_LE(unpadded, budget);

  size_t conflicts = 0;
  std::vector<unsigned> rounds(countPoints(box));
  for (const auto &origin : plan.origins) {
    CopyModel store(from, buffer, bytes, Direction::Store, target, origin);
    CopyModel load(to, buffer, bytes, Direction::Load, target, origin);
    EXPECT_TRUE(target.storesMatrices || store.copy.kind == SharedCopy::Vector);
    conflicts = std::max({conflicts, store.conflicts, load.conflicts});
    for (Point point = 0; point < rounds.size(); ++point)
      rounds[point] += store.moves[point] && load.moves[point];
  }
  int64_t crossed = 0;
  for (Point point = 0; point < rounds.size(); ++point)
    crossed += box.isLive(point) && rounds[point] == 1;
  EXPECT_EQ(crossed, box.numElements());
  return conflicts;
}

TEST(SharedCopy, MovesTheRightElementsOfAnyBuffer) {
  forSeeds(300, [](Sampler &sample) {
    Box box = sample.box(10);
    Layout layout = sample.layout(box, 5, sample.below(3));
    SharedLayout buffer = sample.shared(box);
    unsigned bytes = 1U << sample.below(4);
    for (Direction direction : {Direction::Load, Direction::Store}) {
      CopyModel model(layout, buffer, bytes, direction, hopper());
      for (Point point = 0; point < countPoints(box); ++point)
        ASSERT_EQ(model.moves[point] > 0, box.isLive(point));
    }
  });
}

TEST(SharedCopy, FeedsMatrixInstructionsWithoutConflicts) {
  const char *name = "mma.f32.f16.f16";
  Layout acc = getAccumulator(name, Box({64, 64}), 2);
  for (int64_t k : {16, 32, 48, 128}) {
    for (unsigned index : {0, 1}) {
      for (unsigned axis : {0, 1}) {
        Box box = acc.box().withExtent(1 - index, k);
        SharedLayout buffer = chooseOperandBuffer(box, axis, 2, box.span(axis));
        Layout operand =
            getOperandLayout(MatrixInstruction::find(name), acc, box, index);
        CopyModel load(operand, buffer, 2, Direction::Load, hopper());
        EXPECT_EQ(load.copy.kind, axis == index ? SharedCopy::TransposedMatrices
                                                : SharedCopy::Matrices);
        EXPECT_EQ(load.conflicts, 1U);
      }
    }
  }
}

TEST(Conversion, CarriesEachElementOnceWithinItsBudget) {
  forSeeds(300, [](Sampler &sample) {
    Box box = sample.box(11);
    unsigned warpBits = sample.below(3), bytes = 1U << sample.below(4);
    Layout from = sample.layout(box, 5, warpBits);
    Layout to = sample.layout(box, 5, warpBits);
    int64_t budget = 512 << sample.below(6);
    convert(from, to, bytes, budget, Target::all()[sample.below(4)]);
  });
}

TEST(Conversion, HasNoBankConflictsForTheUsualPairs) {
  for (const char *name : {"sm_80", "sm_90a"}) {
    for (unsigned bytes : {2, 4}) {
      for (const Box &box : {Box({64, 64}), Box({128, 32}), Box({64, 128})}) {
        SCOPED_TRACE(testing::Message() << name << ", " << bytes << " bytes, "
                                        << box.extent(1) << " columns");
        auto conflicts = [&](const Layout &from, const Layout &to) {
          return convert(from, to, bytes, 32768, *Target::find(name));
        };
        Layout rows = getCoalesced(box, 1, bytes, 2);
        Layout columns = getCoalesced(box, 0, bytes, 2);
        EXPECT_EQ(conflicts(rows, columns), 1U);
        for (const char *it : {"mma.f32.f16.f16", "wgmma.f32.f16.f16"}) {
          Layout acc = getAccumulator(it, box, 2);
          EXPECT_EQ(conflicts(acc, rows), 1U) << it;
          EXPECT_EQ(conflicts(acc, columns), 1U) << it;
          EXPECT_EQ(conflicts(rows, acc), 1U) << it;
        }
      }
    }
  }
}

TEST(GlobalCopy, VectorsAreAlignedRunsOfOneThread) {
  forSeeds(300, [](Sampler &sample) {
    Box box = sample.box(10);
    unsigned axis = sample.below(box.rank()), bytes = 1U << sample.below(4);
    auto extent = static_cast<unsigned>(box.extent(axis));
    unsigned width = std::min(1U << sample.below(6), extent & -extent);
    GlobalAccess access{axis, width, width, bytes};
    Layout layout = sample.layout(box, 2, 1);
    BitMatrix vector =
        getVectorBits(layout, getContiguousBits(box, access), bytes, hopper());
    std::set<Coordinates> held = getHeld(layout, 0);
    unsigned count = 0;
    for (Coordinates at(box.rank());
         held.contains(at) && count < std::min(width, 16 / bytes); ++at[axis])
      ++count;
    ASSERT_EQ(1U << vector.size(), std::bit_floor(count));
    for (uint32_t i = 0; i < 1U << vector.size(); ++i)
      ASSERT_EQ(vector.apply(i), box.point(axis, i));
  });
}

TEST(GlobalCopy, CoalescedWarpsFillWholeCacheLines) {
  for (unsigned bytes : {1, 2, 4, 8}) {
    for (unsigned axis : {0, 1}) {
      for (int64_t rows : {64, 176}) {
        Box box = Box({rows, rows}).withExtent(axis, 384);
        GlobalAccess access{axis, 128, 16 / bytes, bytes};
        Layout layout = getCoalescedLayout(box, access, hopper(), 2, true);
        std::set<int64_t> starts, lines;
        for (unsigned lane = 0; lane < 32; ++lane) {
          Coordinates at = decode(box, getHeld(layout, lane, 0));
          int64_t address = at[1 - axis] * 4096 + at[axis] * bytes;
          EXPECT_EQ(address % 16, 0);
          starts.insert(address);
          lines.insert(address / 128);
        }
        EXPECT_EQ(starts.size(), 32U);
        EXPECT_EQ(lines.size(), 4U);
        EXPECT_LT(getGlobalCopyCost(layout, access, hopper()),
                  getGlobalCopyCost(getCoalesced(box, 1 - axis, bytes, 2),
                                    access, hopper()));
      }
    }
  }
}

TEST(GlobalCopy, SharingWorkNarrowsVectorsBeforeThreadsIdle) {
  GlobalAccess access{0, 256, 8, 2};
  auto countRegisters = [&](bool share) {
    return getCoalescedLayout(Box({256}), access, hopper(), 2, share)
        .numRegisters();
  };
  EXPECT_EQ(countRegisters(true), 2U);
  EXPECT_EQ(countRegisters(false), 8U);
}
