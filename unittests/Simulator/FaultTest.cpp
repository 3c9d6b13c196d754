//===- FaultTest.cpp - Faults come back as errors -------------------------===//
//
// Each names its cause, and one found while running also its line and program.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include "tilewright/Simulator/Simulator.h"

using namespace tilewright::simulator::test;

namespace {

TEST(Faults, TheFirstProgramOutOfBoundsIsNamed) {
  std::string body = R"(
    %p = getelementptr i32, GLOBAL %in, i32 %pid
    %x = load i32, GLOBAL %p, !dbg !9
    store i32 %x, GLOBAL %mine)";
  EXPECT_EQ(simulate(body, {.grid = {3, 1, 1}, .in = {4, 4, 4}}), Words{4});
  EXPECT_TRUE(
      failsWith({"kernel.py:12:5: error: load of 4 bytes is out of bounds",
                 "element 3 of 'in', which has elements 0 to 2",
                 "program (3, 0, 0) of 'k'", "called from kernel.py:30:9"},
                body, {.grid = {100, 1, 1}, .in = {4, 4, 4}}));
}

TEST(Faults, GlobalMemory) {
  EXPECT_TRUE(failsWith({"store of 8 bytes is out of bounds", "'out'"},
                        "store i64 0, GLOBAL %out"));
  EXPECT_TRUE(
      failsWith({"address 0x0 is in no argument"}, "store i8 0, GLOBAL null"));
  EXPECT_TRUE(failsWith(
      {"element -1 of 'out'"},
      R"(call void asm "red.global.add.u32 [$0 - 4], 1;", "l"(GLOBAL %out))"));
  EXPECT_TRUE(failsWith(
      {"cp.async.cg.shared.global of 16 bytes is out of bounds", "'in'"},
      R"(call void asm "cp.async.cg.shared.global [$0], [$1], 16;", "r,l"(
                           SHARED @smem, GLOBAL %in))",
      {.sharedBytes = 16, .in = {1, 2}}));
}

TEST(Faults, AReadOnlyArgumentIsNotWritten) {
  Options options{.in = {3}, .inIsReadOnly = true};
  EXPECT_EQ(
      simulate("%x = load i32, GLOBAL %in\nstore i32 %x, GLOBAL %out", options),
      Words{3});
  for (const char *write :
       {"store i32 0, GLOBAL %in", "atomicrmw or GLOBAL %in, i32 0 monotonic"})
    EXPECT_TRUE(failsWith({"writes to element 0 of 'in', which is read-only"},
                          write, options));
}

TEST(Faults, OtherMemories) {
  EXPECT_TRUE(
      failsWith({"byte 8 of shared memory, which has 8 bytes", "thread 2 "}, R"(
    %p = getelementptr i32, SHARED @smem, i32 %tid
    store i32 0, SHARED %p)",
                {.threads = 3, .sharedBytes = 8}));
  EXPECT_TRUE(
      failsWith({"byte 0 of shared memory"},
                "store i32 0, ptr addrspacecast (SHARED @smem to ptr)"));
  EXPECT_TRUE(failsWith({"local memory"}, R"(
    %cell = alloca i32
    %p = getelementptr i32, ptr %cell, i32 100
    store i32 0, ptr %p)"));
  EXPECT_TRUE(failsWith({"writes to constant memory"},
                        "store i32 0, GLOBAL @table",
                        {.globals = "@table = addrspace(1) constant i32 1"}));
}

TEST(Faults, Misalignment) {
  EXPECT_TRUE(failsWith(
      {"st.global.v2.b32 of 8 bytes is misaligned"},
      R"(call void asm "st.global.v2.b32 [$0 + 4], {0, 0};", "l"(GLOBAL %out))",
      {.outWords = 4}));
  EXPECT_TRUE(failsWith(
      {"not a multiple of 16"},
      "load <4 x i32>, SHARED getelementptr (i8, SHARED @smem, i32 8)",
      {.sharedBytes = 64}));
}

TEST(Faults, Deadlock) {
  EXPECT_TRUE(failsWith({"kernel.py:12:5: error: deadlock",
                         "lanes 0-15 of warp 0: waiting in shfl",
                         "lanes 16-31 of warp 0: waiting in barrier",
                         "warp 1: waiting in barrier", "has 48 of 64 threads"},
                        R"(
    %few = icmp ult i32 %tid, 16
    br i1 %few, label %shuffle, label %wait
  shuffle:
    call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 0, i32 1, i32 31), !dbg !9
    br label %wait
  wait:
    SYNC)",
                        {.threads = 64}));
}

TEST(Faults, AFailureStopsProgramsThatSpin) {
  EXPECT_TRUE(failsWith({"the kernel trapped", "program (0, 0, 0)"}, R"(
    br label %loop
  loop:
    %i = phi i32 [0, %entry], [%next, %loop]
    %next = add i32 %i, 1
    %early = icmp ult i32 %i, 1000000
    %spins = icmp ne i32 %pid, 0
    %again = or i1 %early, %spins
    br i1 %again, label %loop, label %done
  done:
    call void @llvm.trap())",
                        {.grid = {4, 1, 1}}));
}

TEST(Faults, WhatHasNoModelFailsOnlyIfItRuns) {
  std::string body = R"(
    %runs = icmp eq i32 %pid, 1
    br i1 %runs, label %odd, label %done
  odd:
    call void @llvm.nvvm.pm.event.mask(i16 1), !dbg !9
    br label %done
  done:
    store i32 1, GLOBAL %out)";
  EXPECT_EQ(simulate(body), Words{1});
  EXPECT_TRUE(failsWith({"kernel.py:12:5", "does not support", "pm.event.mask",
                         "program (1, 0, 0)"},
                        body, {.grid = {2, 1, 1}}));
  EXPECT_TRUE(failsWith({"does not support", "@abort"}, "call void @abort()",
                        {.globals = "declare void @abort()"}));
  EXPECT_TRUE(
      failsWith({"does not support", "fp128"}, "load fp128, GLOBAL %in"));
  EXPECT_TRUE(failsWith(
      {"does not support", "call void @again"}, "call void @again(), !dbg !9",
      {.globals = "define void @again() { call void @again()\nret void }"}));
}

TEST(Faults, BadModules) {
  EXPECT_TRUE(failsWith({"cannot parse line"}, "nonsense"));
  EXPECT_TRUE(
      failsWith({"invalid LLVM IR"}, "%x = add i32 %y, 1\n%y = add i32 %x, 1"));
  EXPECT_EQ(llvm::toString(tilewright::simulator::createDevice()
                               ->load("", "k", 0, 1)
                               .takeError()),
            "the LLVM IR has no kernel named 'k'");
}

TEST(Faults, BadLaunches) {
  EXPECT_TRUE(failsWith({"2048 threads"}, "", {.threads = 2048}));
  EXPECT_TRUE(failsWith({"a grid larger"}, "", {.grid = {1, 65536, 1}}));
  auto function = tilewright::simulator::createDevice()->load(
      R"(define ptx_kernel void @k() "nvvm.reqntid"="128,1,1" { ret void })",
      "k", 0, 1);
  ASSERT_TRUE(bool(function)) << llvm::toString(function.takeError());
  EXPECT_EQ(llvm::toString((*function)->launch({{1, 1, 1}, 64, 0}, nullptr)),
            "cannot launch 'k' with 64 threads: it was compiled for 128");
}

} // namespace
