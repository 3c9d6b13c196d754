//===- DriverTest.cpp - Printing, assertions, clocks and locks ------------===//
//
// What a kernel asks of the driver, of the chip and of other programs.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

using namespace tilewright::simulator::test;

namespace {

std::string string(const std::string &name, const std::string &text) {
  return "@" + name + " = constant [" + std::to_string(text.size() + 1) +
         " x i8] c\"" + text + "\\00\"\n";
}

Options withFormat(const std::string &format) {
  return {.globals = string("format", format) + string("word", "a%n") +
                     "declare i32 @vprintf(ptr, ptr)"};
}

TEST(Driver, PrintsAlignedArguments) {
  testing::internal::CaptureStdout();
  Words count = simulate(R"(
    %buffer = alloca {i32, double, i32, i64, ptr, i32}, align 8
    store {i32, double, i32, i64, ptr, i32}
      {i32 -7, double 1.5, i32 255, i64 -4294967297, ptr @word, i32 -1}, ptr %buffer
    %r = call i32 @vprintf(ptr @format, ptr %buffer)
    store i32 %r, GLOBAL %out)",
                         withFormat("%3i %.2f 0x%04x %lli %s %u 100%%"));
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            " -7 1.50 0x00ff -4294967297 a%n 4294967295 100%");
  EXPECT_EQ(count, Words{6});
}

TEST(Driver, RefusesABadFormat) {
  std::string call = "call i32 @vprintf(ptr @format, ptr null)";
  for (const char *format : {"%n", "%", "%99999d", "%*d"})
    EXPECT_TRUE(
        failsWith({"cannot print with the format"}, call, withFormat(format)));
  EXPECT_TRUE(failsWith({"out of bounds"}, call, withFormat("%d")));
}

TEST(Driver, AnAssertionNamesItsPlaceAndProgram) {
  auto body = [](const std::string &location) {
    return R"(
      %bad = icmp eq i32 %pid, 2
      br i1 %bad, label %fail, label %done
    fail:
      call void @__assertfail(ptr @message, ptr @file, i32 41, ptr null, i64 1))" +
           location + "\nbr label %done\ndone:";
  };
  Options options{.grid = {4, 1, 1},
                  .globals =
                      string("message", "x < n") + string("file", "a.py") +
                      "declare void @__assertfail(ptr, ptr, i32, ptr, i64)"};
  EXPECT_TRUE(
      failsWith({"a.py:41: error: assertion failed: x < n", "(2, 0, 0)"},
                body(""), options));
  EXPECT_TRUE(failsWith({"kernel.py:12:5: error: assertion failed: x < n"},
                        body(", !dbg !9"), options));
}

TEST(Driver, ClocksAdvance) {
  EXPECT_EQ(simulate(R"(
    call void @llvm.nvvm.griddepcontrol.wait()
    call void @llvm.nvvm.griddepcontrol.launch.dependents()
    %start = call i64 @llvm.nvvm.read.ptx.sreg.globaltimer()
    %tick = call i32 asm "mov.u32 $0, %clock;", "=r"()
    br label %spin
  spin:
    %now = call i64 asm "mov.u64 $0, %globaltimer;", "=l"()
    %tock = call i32 @llvm.nvvm.read.ptx.sreg.clock()
    %passed = sub i64 %now, %start
    %early = icmp ult i64 %passed, 1000
    %same = icmp eq i32 %tick, %tock
    %again = or i1 %early, %same
    br i1 %again, label %spin, label %done
  done:
    %sm = call i32 @llvm.nvvm.read.ptx.sreg.smid()
    %sms = call i32 @llvm.nvvm.read.ptx.sreg.nsmid()
    %exists = icmp ult i32 %sm, %sms
    %r = zext i1 %exists to i32
    store i32 %r, GLOBAL %out)"),
            Words{1});
}

TEST(Driver, ASpinLockPassesBetweenPrograms) {
  EXPECT_EQ(simulate(R"(
    br label %spin
  spin:
    %old = call i32 asm "atom.acq_rel.gpu.global.cas.b32 $0, [$1], 0, 1;", "=r,l"(GLOBAL %out)
    %held = icmp ne i32 %old, 0
    br i1 %held, label %spin, label %locked
  locked:
    %p = getelementptr i32, GLOBAL %out, i32 1
    %count = load i32, GLOBAL %p
    %more = add i32 %count, 1
    store i32 %more, GLOBAL %p
    call i32 asm "atom.release.sys.global.exch.b32 $0, [$1], 0;", "=r,l"(GLOBAL %out))",
                     {.grid = {2000, 1, 1}, .outWords = 2}),
            (Words{0, 2000}));
}

TEST(Driver, AtomicsOfEveryWidth) {
  auto twice = [](const std::string &instruction) {
    return simulate("call void asm \"{ .reg .b16 h; .reg .b32 r<4>; " +
                        instruction + " }\", \"l\"(GLOBAL %out)",
                    {.threads = 2, .outWords = 4});
  };
  EXPECT_EQ(twice("atom.acquire.cta.global.cas.b16 h, [$0 + 2], 0, 5;"),
            (Words{0x50000, 0, 0, 0}));
  EXPECT_EQ(twice("red.relaxed.gpu.global.add.u64 [$0], 0x80000000;"),
            (Words{0, 1, 0, 0}));
  EXPECT_EQ(twice("red.global.add.f64 [$0], 1.0;"),
            (Words{0, 0x40000000, 0, 0}));
  EXPECT_EQ(twice("mov.b16 h, 0x3F80; red.global.add.noftz.bf16 [$0], h;"),
            (Words{0x4000, 0, 0, 0}));
  EXPECT_EQ(twice("mov.b32 r0, 0x3C004000; "
                  "red.global.add.noftz.v2.f16x2 [$0 + 8], {r0, r0};"),
            (Words{0, 0, 0x40004400, 0x40004400}));
  EXPECT_EQ(twice("atom.global.acq_rel.gpu.add.v4.f32 {r0, r1, r2, r3}, [$0], "
                  "{1.0, 2.0, 0.5, 0.0};"),
            (Words{0x40000000, 0x40800000, 0x3F800000, 0}));
  EXPECT_TRUE(failsWith(
      {"misaligned", "multiple of 8"},
      R"(call void asm "red.global.add.v2.f32 [$0 + 4], {1.0, 1.0};", "l"(GLOBAL %out))",
      {.outWords = 4}));
  EXPECT_EQ(simulate(R"(
    store i32 0, SHARED @smem
    SYNC
    call void asm "red.shared.add.u32 [$0], 3;", "r"(SHARED @smem)
    SYNC
    %r = load i32, SHARED @smem
    store i32 %r, GLOBAL %out)",
                     {.threads = 64, .sharedBytes = 4, .outWords = 1}),
            Words{192});
}

} // namespace
