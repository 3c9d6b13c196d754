//===- ThreadTest.cpp - Threads and programs working together -------------===//
//
// Barriers, warp-wide instructions, atomics and asynchronous copies.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

using namespace tilewright::simulator::test;

namespace {

template <typename F>
Words tabulate(unsigned count, F function) {
  Words words;
  for (unsigned i = 0; i < count; ++i)
    words.push_back(function(i));
  return words;
}

Words inWarp(const std::string &call) {
  return simulate("%odd = trunc i32 %tid to i1\n%r = call i32 " + call +
                      "\nstore i32 %r, GLOBAL %mine",
                  {.threads = 32});
}

TEST(Threads, EachProgramRunsOnce) {
  EXPECT_EQ(simulate(R"(
    %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
    %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
    %depth = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()
    %p = getelementptr [3 x [5 x i32]], GLOBAL %out, i32 %z, i32 %y, i32 %pid
    atomicrmw add GLOBAL %p, i32 %depth monotonic)",
                     {.threads = 33, .grid = {5, 3, 2}, .outWords = 30}),
            Words(30, 66));
  EXPECT_EQ(simulate("store i32 1, GLOBAL %out", {.grid = {4, 0, 1}}),
            Words{0});
}

TEST(Threads, AtomicsHoldAcrossPrograms) {
  EXPECT_EQ(simulate("atomicrmw fadd GLOBAL %out, float 1.0 monotonic",
                     {.threads = 128, .grid = {1024, 1, 1}, .outWords = 1}),
            Words{0x48000000});
}

TEST(Threads, ABarrierOrdersSharedMemory) {
  auto reverse = [](const std::string &between) {
    return R"(
      %p = getelementptr i32, SHARED @smem, i32 %tid
      store i32 %tid, SHARED %p
      )" + between +
           R"(
      %other = sub i32 63, %tid
      %q = getelementptr i32, SHARED @smem, i32 %other
      %r = load i32, SHARED %q
      store i32 %r, GLOBAL %mine)";
  };
  Options options{.threads = 64, .sharedBytes = 256};
  EXPECT_EQ(simulate(reverse("SYNC"), options),
            tabulate(64, [](unsigned i) { return 63 - i; }));
  EXPECT_TRUE(failsWith({"race in shared memory"}, reverse(""), options));
}

TEST(Threads, NobodyWaitsForAThreadThatHasExited) {
  EXPECT_EQ(simulate(R"(
    %stays = icmp ult i32 %tid, 3
    br i1 %stays, label %wait, label %done
  wait:
    %r = call i32 @llvm.nvvm.redux.sync.add(i32 %tid, i32 -1)
    SYNC
    store i32 %r, GLOBAL %mine
    br label %done
  done:)",
                     {.threads = 64, .outWords = 3}),
            Words(3, 3));
}

TEST(Threads, ASpinLetsOthersRun) {
  EXPECT_EQ(simulate(R"(
    %writes = icmp eq i32 %tid, 32
    br i1 %writes, label %write, label %spin
  write:
    store volatile i32 7, SHARED @smem
    br label %spin
  spin:
    %r = load volatile i32, SHARED @smem
    %again = icmp ne i32 %r, 7
    br i1 %again, label %spin, label %done
  done:
    store i32 %r, GLOBAL %mine)",
                     {.threads = 33, .sharedBytes = 4}),
            Words(33, 7));
}

TEST(Threads, Shuffles) {
  EXPECT_EQ(
      inWarp("@llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %tid, i32 5, i32 31)"),
      tabulate(32, [](unsigned i) { return i ^ 5; }));
  EXPECT_EQ(
      inWarp("@llvm.nvvm.shfl.sync.up.i32(i32 -1, i32 %tid, i32 3, i32 0)"),
      tabulate(32, [](unsigned i) { return i < 3 ? i : i - 3; }));
  // 0x181F makes segments of eight lanes.
  EXPECT_EQ(inWarp("@llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %tid, i32 2, i32 "
                   "u0x181F)"),
            tabulate(32, [](unsigned i) { return i % 8 < 6 ? i + 2 : i; }));
  EXPECT_EQ(
      inWarp(
          "@llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %tid, i32 3, i32 u0x181F)"),
      tabulate(32, [](unsigned i) { return i / 8 * 8 + 3; }));
}

TEST(Threads, VotesAndReductions) {
  EXPECT_EQ(inWarp("@llvm.nvvm.vote.ballot.sync(i32 -1, i1 %odd)"),
            Words(32, 0xAAAAAAAA));
  EXPECT_EQ(inWarp("@llvm.nvvm.redux.sync.umax(i32 %tid, i32 -1)"),
            Words(32, 31));
  for (auto [kind, holds] : {std::pair{"any", 1}, {"all", 0}, {"uni", 0}})
    EXPECT_EQ(
        inWarp(std::string("asm \"{ .reg .pred p; vote.sync.") + kind +
               R"(.pred p, $1, -1; selp.b32 $0, 1, 0, p; }", "=r,b"(i1 %odd))"),
        Words(32, holds));
  EXPECT_EQ(
      inWarp(
          R"(asm "{ .reg .pred p; elect.sync _|p, -1; selp.b32 $0, 1, 0, p; }", "=r"())"),
      tabulate(32, [](unsigned i) { return i == 0; }));
}

TEST(Threads, ACopyLandsAtItsWait) {
  auto afterWait = [](const std::string &pending, const std::string &words) {
    return R"(
      store <8 x i32> splat (i32 9), SHARED @smem
      call void asm "cp.async.cg.shared.global [$0], [$1], 16, 8;", "r,l"(SHARED @smem, GLOBAL %in)
      call void @llvm.nvvm.cp.async.commit.group()
      call void asm "cp.async.ca.shared.global [$0 + 16], [$1 + 4], 4;", "r,l"(SHARED @smem, GLOBAL %in)
      call void asm "cp.async.ca.shared.global [$0 + 20], [$1], 4, 0;", "r,l"(SHARED @smem, GLOBAL null)
      call void @llvm.nvvm.cp.async.commit.group()
      call void asm "cp.async.ca.shared.global [$0 + 24], [$1], 4;", "r,l"(SHARED @smem, GLOBAL %in)
      call void @llvm.nvvm.cp.async.wait.group(i32 )" +
           pending + R"()
      %r = load <)" +
           words + R"( x i32>, SHARED @smem, align 16
      store <)" +
           words + " x i32> %r, GLOBAL %out, align 16";
  };
  Options options{.sharedBytes = 32, .in = {1, 2}, .outWords = 6};
  EXPECT_TRUE(failsWith({"reads byte 0,"}, afterWait("2", "4"), options));
  EXPECT_EQ(simulate(afterWait("1", "4"), options), (Words{1, 2, 0, 0, 0, 0}));
  EXPECT_TRUE(failsWith({"reads byte 16,"}, afterWait("1", "6"), options));
  EXPECT_EQ(simulate(afterWait("0", "6"), options), (Words{1, 2, 0, 0, 2, 0}));
  // No group holds the last copy.
  EXPECT_TRUE(failsWith({"reads byte 24,"}, afterWait("0", "7"), options));
}

} // namespace
