//===- RaceTest.cpp - Races in shared memory ------------------------------===//
//
// Each kernel is a few PTX instructions, run by two warps. Where the lower
// thread writes first, the schedule hides the race from the result.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

using namespace tilewright::simulator::test;

namespace {

const Options TwoWarps{.threads = 64, .sharedBytes = 64, .in = {5, 6, 7, 8}};

/// `$0` is shared memory, `$1` is %in, and `a`, `b` and `c` hold in threads 0,
/// 1 and 32. What is left in `r` is stored.
std::string kernel(const std::string &instructions) {
  return R"(call void asm "{ .reg .pred a, b, c, low; .reg .b32 r;
    setp.eq.u32 a, %tid.x, 0; setp.eq.u32 b, %tid.x, 1;
    setp.eq.u32 c, %tid.x, 32; setp.lt.u32 low, %tid.x, 32; )" +
         instructions +
         R"( st.b32 [$2], r; }", "r,l,l"(SHARED @smem, GLOBAL %in, GLOBAL %mine), !dbg !9)";
}

Words run(const std::string &instructions) {
  return simulate(kernel(instructions), TwoWarps);
}

testing::AssertionResult fails(const std::vector<std::string> &parts,
                               const std::string &instructions) {
  return failsWith(parts, kernel(instructions), TwoWarps);
}

const std::string Sync = "bar.sync 0;", Write = "@a st.shared.b32 [$0], 7;",
                  Read = "@c ld.shared.b32 r, [$0];",
                  Copy = "@a cp.async.ca.shared.global [$0], [$1], 4;",
                  Wait = "cp.async.wait_all;";

TEST(Races, AReadAfterAWrite) {
  EXPECT_EQ(run(Write + Sync + Read)[32], 7u);
  EXPECT_TRUE(
      fails({"kernel.py:12:5: error: race in shared memory: ld.shared.b32 "
             "reads byte 0",
             "in thread 32 ", "st.shared.b32 by thread 0 at kernel.py:12:5"},
            Write + Read));
}

TEST(Races, AWriteAfterARead) {
  std::string start = Write + Sync + "ld.shared.b32 r, [$0];",
              overwrite = "@c st.shared.b8 [$0 + 3], 1;";
  EXPECT_EQ(run(start + Sync + overwrite), Words(64, 7));
  EXPECT_TRUE(fails({"race", "byte 3"}, start + overwrite));
}

TEST(Races, WritesClashOnlyWhereTheirBytesDiffer) {
  EXPECT_EQ(run("st.shared.b32 [$0], 7; ld.shared.b32 r, [$0];"), Words(64, 7));
  EXPECT_EQ(run("@a st.shared.b16 [$0], 1; @b st.shared.b16 [$0 + 2], 2;" +
                Sync + Read)[32],
            0x20001u);
  EXPECT_TRUE(fails({"race", "writes byte 1"},
                    Write + "@b st.shared.b32 [$0], 0x107;"));
}

TEST(Races, ABarrierOrdersOnlyItsOwnThreads) {
  std::string inWarp = Write + "bar.warp.sync -1;";
  EXPECT_EQ(run(inWarp + "@b ld.shared.b32 r, [$0];")[1], 7u);
  EXPECT_TRUE(fails({"race"}, inWarp + Read));
  EXPECT_TRUE(fails({"race"}, Write + "@low bar.sync 1, 32;" + Read));
  std::string handOver = "@low bar.arrive 1, 64; @!low bar.sync 1, 64;";
  EXPECT_EQ(run(Write + handOver + Read)[32], 7u);
  EXPECT_TRUE(fails({"race"}, handOver + Write + Read));
}

TEST(Races, OrderIsTransitiveAndOutlivesAThread) {
  EXPECT_EQ(run(Write + "@low bar.warp.sync -1; @a exit;" + Sync + Read)[32],
            7u);
  EXPECT_EQ(run(Write + "@a exit;" + Sync + Read)[32], 7u);
}

TEST(Races, AtomicsRaceOnlyWithOrdinaryAccesses) {
  std::string add = "red.shared.add.u32 [$0], 1;";
  EXPECT_EQ(run(Write + Sync + add + Sync + Read)[32], 71u);
  EXPECT_TRUE(fails({"race"}, Write + add + Sync + Read));
  EXPECT_TRUE(fails({"race"}, Write + Sync + add + Read));
}

TEST(Races, MemoryThatWasNeverWritten) {
  std::string half = "@a st.shared.b16 [$0], 7;" + Sync;
  EXPECT_EQ(run(half + "@c ld.shared.u16 r, [$0];")[32], 7u);
  EXPECT_TRUE(
      fails({"byte 2 of shared memory, which was never written"}, half + Read));
  EXPECT_TRUE(fails({"never written"}, "red.shared.add.u32 [$0], 1;"));
}

TEST(Races, ACopyNeedsItsWaitAndThenABarrier) {
  std::string readBack = "@a ld.shared.b32 r, [$0];";
  EXPECT_EQ(run(Copy + Wait + readBack)[0], 5u);
  EXPECT_EQ(run(Copy + Wait + Sync + Read)[32], 5u);
  EXPECT_TRUE(fails({"asynchronous copy writes: a wait is missing"},
                    Copy + Sync + readBack + Wait));
  EXPECT_TRUE(fails({"a wait, or a barrier after it, is missing"},
                    Copy + Sync + Wait + Read));
}

TEST(Races, MemoryIsNotReusedUnderACopy) {
  EXPECT_EQ(run(Copy + Wait + Write + Sync + Read)[32], 7u);
  EXPECT_TRUE(fails({"st.shared.b32 writes byte 0", "a wait is missing"},
                    Copy + Sync + Write));
  // A copy that nothing uses may outlast its program.
  EXPECT_EQ(run(Copy), Words(64, 0));
}

} // namespace
