//===- TargetTest.cpp - The tables against the PTX manual -----------------===//

#include "tilewright/Target/Target.h"
#include "../Layout/Samples.h"

using namespace tilewright;
using namespace tilewright::test;

/// The row and column of a thread's element.
static Coordinates locate(const Fragment &fragment, int64_t thread,
                          int64_t element) {
  Coordinates at = {0, 0};
  auto add = [&](llvm::ArrayRef<Fragment::Step> steps, int64_t number) {
    for (Fragment::Step step : steps) {
      at = {at[0] + number % 2 * step.row, at[1] + number % 2 * step.column};
      number /= 2;
    }
  };
  add(fragment.elements, element);
  add(fragment.lanes, thread % 32);
  add(fragment.warps, thread / 32);
  return at;
}

TEST(MatrixInstruction, FragmentsAreThoseOfThePtxManual) {
  std::set<const MatrixInstruction *> all;
  for (const Target &target : Target::all())
    if (target.vendor == Vendor::NVIDIA)
      all.insert(target.matrixInstructions.begin(),
                 target.matrixInstructions.end());
  for (const MatrixInstruction &it : llvm::make_pointee_range(all)) {
    SCOPED_TRACE(it.name);
    EXPECT_EQ(MatrixInstruction::find(it.name), &it);
    // Within a block, such an instruction takes K in an order of its own.
    if (it.packing(0) != it.packing(1))
      continue;
    int64_t perWord = 4 / getBytes(it.lhsElement);
    EXPECT_EQ(it.m, it.isAsync ? 64 : 16);
    EXPECT_EQ(it.k * getBytes(it.lhsElement), 32 * it.packing(0));
    ASSERT_EQ(1 << it.acc.elements.size(), it.n / 2);
    ASSERT_EQ(1 << it.lhs.elements.size(), 4 * perWord);
    for (int64_t t = 0; t < (it.isAsync ? 128 : 32); ++t) {
      int64_t w = t / 32, g = t % 32 / 4, q = t % 4;
      for (int64_t i = 0; i < it.n / 2; ++i)
        ASSERT_EQ(locate(it.acc, t, i),
                  Coordinates({16 * w + g + 8 * (i / 2 % 2),
                               8 * (i / 4) + 2 * q + i % 2}));
      for (int64_t j = 0; j < 4; ++j) {
        for (int64_t e = 0; e < perWord; ++e) {
          ASSERT_EQ(locate(it.lhs, t, j * perWord + e),
                    Coordinates({16 * w + g + 8 * (j % 2),
                                 perWord * (q + 4 * (j / 2)) + e}));
          if (!it.isAsync && j < 2)
            ASSERT_EQ(locate(it.rhs, t, j * perWord + e),
                      Coordinates({perWord * (q + 4 * j) + e, g}));
        }
      }
    }
  }
}

/// The unit that multiplies, a thread or a warp, holds the whole row of `lhs`
/// and column of `rhs` for each of its sums, and no more.
static void expectOperands(const MatrixInstruction *it, const Layout &acc,
                           int64_t k) {
  unsigned unit = it ? 32 : 1;
  for (unsigned index : {0, 1}) {
    Layout operand =
        getOperandLayout(it, acc, acc.box().withExtent(1 - index, k), index);
    for (unsigned first = 0; first < countThreads(acc); first += unit) {
      std::set<Coordinates> held, needed;
      for (unsigned thread = first; thread < first + unit; ++thread) {
        held.merge(getHeld(operand, thread));
        for (Coordinates at : getHeld(acc, thread))
          for (at[1 - index] = 0; at[1 - index] < k; ++at[1 - index])
            needed.insert(at);
      }
      ASSERT_EQ(held, needed);
    }
  }
}

TEST(MatrixInstruction, OperandsGoWhereTheirSumsAre) {
  forSeeds(50, [](Sampler &sample) {
    expectOperands(nullptr, sample.layout(Box({12, 16}), 3, 1, 1), 4);
  });
  Box box({48, 32});
  for (const MatrixInstruction *it :
       Target::find("sm_89")->matrixInstructions) {
    Layout acc(box, Fragment::place(it->acc.lanes, box),
               {box.point(0, 16), box.point(1, 8), 0});
    EXPECT_TRUE(canAccumulateIn(*it, acc));
    expectOperands(it, acc, 2 * it->k);
  }
}

TEST(MatrixInstruction, WarpGroupsNeedWholeRowsAndAdjacentColumns) {
  const MatrixInstruction &it = *MatrixInstruction::find("wgmma.f32.f16.f16");
  auto layout = [&](const Box &box, llvm::ArrayRef<Fragment::Step> warps) {
    return Layout(box, Fragment::place(it.acc.lanes, box),
                  Fragment::place(warps, box));
  };
  Box box({64, 64});
  Layout halves = layout(box, {{16, 0}, {32, 0}, {0, 32}});
  EXPECT_TRUE(canAccumulateIn(it, halves));
  EXPECT_EQ(getColumnsPerWarp(halves), 32);
  EXPECT_FALSE(canAccumulateIn(it, layout(box, {{16, 0}, {32, 0}, {0, 8}})));
  EXPECT_FALSE(canAccumulateIn(it, layout(box, {{32, 0}, {16, 0}})));
  EXPECT_FALSE(canAccumulateIn(it, layout(box, {{16, 0}})));
  EXPECT_FALSE(canAccumulateIn(it, layout(Box({32, 64}), {{16, 0}, {32, 0}})));
}

TEST(Target, OffersWhatItsGpuHas) {
  auto has = [](const char *target, const char *instruction) {
    return llvm::is_contained(Target::find(target)->matrixInstructions,
                              MatrixInstruction::find(instruction));
  };
  EXPECT_TRUE(has("sm_80", "mma.f32.bf16.bf16"));
  EXPECT_FALSE(has("sm_80", "mma.f32.e4m3.e4m3"));
  EXPECT_TRUE(has("sm_89", "mma.f32.e4m3.e5m2"));
  EXPECT_FALSE(has("sm_90a", "mma.f32.e4m3.e5m2"));
  EXPECT_TRUE(has("sm_120a", "mma.f32.e2m1.e2m1.ue4m3"));
  EXPECT_FALSE(has("sm_89", "mma.f32.e4m3.e4m3.ue8m0"));
  EXPECT_FALSE(has("sm_89", "wgmma.f32.f16.f16"));
  EXPECT_TRUE(has("sm_90a", "wgmma.f32.f16.f16"));
  EXPECT_FALSE(Target::find("sm_89")->storesMatrices);
  EXPECT_EQ(Target::find("sm_80")->sharedBytes, 166912);
  EXPECT_EQ(Target::find("sm_90a")->sharedBytes, 232448);
  EXPECT_EQ(Target::find("sm_1"), nullptr);
}
