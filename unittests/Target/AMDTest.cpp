//===- AMDTest.cpp - AMD's tables against the published layouts -----------===//
//
// The hardware's A is `rhs`, so its result is the transposed one.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Target/Target.h"

#include <gtest/gtest.h>
#include <set>

using namespace tilewright;
using enum MatrixElement;
using Place = std::pair<int64_t, int64_t>;

static Place locate(const Fragment &fragment, int64_t lane, int64_t element) {
  Place at;
  for (auto [steps, number] :
       {std::pair(llvm::ArrayRef<Fragment::Step>(fragment.elements), element),
        {fragment.lanes, lane}})
    for (auto [bit, step] : llvm::enumerate(steps))
      if (number >> bit & 1)
        at = {at.first + step.row, at.second + step.column};
  return at;
}

static void forEachInstruction(
    llvm::function_ref<void(const Target &, const MatrixInstruction &)> check) {
  for (const char *name : {"gfx942", "gfx950", "gfx1250"}) {
    const Target &target = *Target::find(name);
    ASSERT_FALSE(target.matrixInstructions.empty());
    for (const MatrixInstruction *it : target.matrixInstructions) {
      SCOPED_TRACE(it->name);
      EXPECT_EQ(MatrixInstruction::find(it->name), it);
      check(target, *it);
    }
  }
}

TEST(AMD, ResultsLieAsTheHardwareLeavesThem) {
  forEachInstruction([](const Target &target, const MatrixInstruction &it) {
    for (int64_t lane = 0; lane < target.warpSize; ++lane) {
      int64_t group = lane / it.m;
      for (int64_t j = 0; j < it.m * it.n / target.warpSize; ++j) {
        int64_t row = target.warpSize == 32  ? 8 * group + j
                      : it.accElement == F64 ? 4 * j + group
                                             : 8 * (j / 4) + 4 * group + j % 4;
        ASSERT_EQ(locate(it.acc, lane, j), Place(lane % it.m, row));
      }
    }
  });
}

TEST(AMD, PlainOperandsShareOneOrderAlongK) {
  forEachInstruction([](const Target &target, const MatrixInstruction &it) {
    if (it.scaleBlock)
      return;
    std::set<Place> seen;
    for (int64_t lane = 0; lane < target.warpSize; ++lane) {
      for (int64_t j = 0; j < it.m * it.k / target.warpSize; ++j) {
        auto [row, k] = locate(it.lhs, lane, j);
        ASSERT_EQ(row, lane % it.m);
        ASSERT_LT(k, it.k);
        ASSERT_EQ(locate(it.rhs, lane, j), Place(k, row));
        ASSERT_TRUE(seen.insert({row, k}).second);
      }
    }
  });
}

TEST(AMD, ScaledOperandsHaveTheHardwaresOrderAlongK) {
  forEachInstruction([](const Target &target, const MatrixInstruction &it) {
    if (!it.scaleBlock)
      return;
    bool isWmma = target.warpSize == 32;
    int64_t packing = it.packing(0);
    for (int64_t lane = 0; lane < target.warpSize; ++lane) {
      int64_t group = lane / it.m;
      for (int64_t j = 0; j < it.m * it.k / target.warpSize; j += packing) {
        int64_t k =
            it.lhsElement == E2M1
                ? 64 * (j / 32) + 32 * group + j % 32
                : (isWmma ? 32 : it.k / 2) * (j / 16) + 16 * group + j % 16;
        ASSERT_EQ(locate(it.lhs, lane, j / packing),
                  Place(lane % it.m, k / packing));
      }
    }
  });
}

TEST(AMD, EachChipHasItsOwnFloatsAndMemory) {
  auto takes = [](const char *name, MatrixElement element) {
    return llvm::any_of(
        Target::find(name)->matrixInstructions,
        [&](const MatrixInstruction *it) { return it->lhsElement == element; });
  };
  EXPECT_TRUE(takes("gfx942", E4M3FNUZ) && takes("gfx942", TF32));
  EXPECT_FALSE(takes("gfx942", E4M3) || takes("gfx942", E2M1));
  for (const char *name : {"gfx950", "gfx1250"}) {
    EXPECT_TRUE(takes(name, E4M3) && takes(name, E2M1));
    EXPECT_FALSE(takes(name, E4M3FNUZ) || takes(name, TF32));
  }
  EXPECT_EQ(Target::find("gfx942")->sharedBytes, 65536);
  EXPECT_EQ(Target::find("gfx950")->sharedBytes, 163840);
  EXPECT_EQ(Target::find("gfx1250")->sharedBytes, 327680);
}
