//===- PTXTest.cpp - Inline PTX within one thread -------------------------===//
//
// Expected values are worked out from the PTX ISA.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <bit>

using namespace tilewright::simulator::test;

namespace {

uint32_t bits(float value) { return std::bit_cast<uint32_t>(value); }

std::string bodyOf(const std::string &text) {
  return R"(
    %v = load <4 x i32>, GLOBAL %in
    %a = extractelement <4 x i32> %v, i32 0
    %b = extractelement <4 x i32> %v, i32 1
    %c = extractelement <4 x i32> %v, i32 2
    %r = call i32 asm ")" +
         text + R"(", "=r,r,r,r,l"(i32 %a, i32 %b, i32 %c, GLOBAL %in)
    store i32 %r, GLOBAL %out)";
}

/// Gives `$0`. `$1` to `$3` are the arguments, and `$4` points at them.
uint32_t ptx(const std::string &text, uint32_t a = 0, uint32_t b = 0,
             uint32_t c = 0) {
  return simulate(bodyOf(text), {.in = {a, b, c, 0}})[0];
}

testing::AssertionResult isRefused(const std::string &text,
                                   const std::string &why) {
  return failsWith({"does not support", why}, bodyOf(text), {.in = Words(4)});
}

TEST(PTX, IntegerArithmetic) {
  EXPECT_EQ(ptx("mad.lo.s32 $0, $1, $2, -1;", 6, 7), 41u);
  EXPECT_EQ(ptx("mul.hi.s32 $0, $1, $2;", -1, 4), 0xFFFFFFFF);
  EXPECT_EQ(ptx("mul.wide.s16 $0, $1, $2;", 0xFFFF, 3), uint32_t(-3));
  EXPECT_EQ(ptx("add.sat.s32 $0, $1, $2;", 0x7FFFFFFF, 9), 0x7FFFFFFFu);
  EXPECT_EQ(ptx("add.cc.u32 $0, $1, $2; addc.u32 $0, $3, 0;", -1, 1, 5), 6u);
  EXPECT_EQ(ptx("sub.cc.u32 $0, $1, $2; subc.u32 $0, $3, 0;", 0, 1, 5), 4u);
  EXPECT_EQ(ptx("max.s32 $0, $1, $2;", -1, 1), 1u);
  EXPECT_EQ(ptx("max.u32 $0, $1, $2;", -1, 1), 0xFFFFFFFF);
  EXPECT_EQ(ptx("sad.s32 $0, $1, $2, $3;", -2, 3, 10), 15u);
  EXPECT_EQ(ptx("dp4a.s32.u32 $0, $1, $2, $3;", 0x02FF, 0x03FF, 1000), 751u);
}

TEST(PTX, MicroscalingConversions) {
  std::string narrow = "{ .reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, $1, $2; "
                       "cvt.u32.u8 $0, t; }";
  EXPECT_EQ(ptx(narrow, bits(-1e9f), bits(2.5f)), 0xF4u);
  EXPECT_EQ(ptx(narrow, 0xFFC00000, bits(0.75f)), 0x72u);
  EXPECT_EQ(ptx(narrow, bits(0.25f), bits(-0.26f)), 0x09u);
  EXPECT_EQ(ptx("{ .reg .b8 t, u; mov.b32 {u, t, _, _}, $1; "
                "cvt.rn.f16x2.e2m1x2 $0, t; }",
                0xF100),
            0xC600'3800);
  EXPECT_EQ(ptx("cvt.rn.f16x2.e3m2x2 $0, $1;", 0x1F21), 0x4F00'AC00u);
  EXPECT_EQ(ptx("cvt.rn.f16x2.e2m3x2 $0, $1;", 0x1F21), 0x4780'B000u);
  EXPECT_EQ(ptx("cvt.rn.bf16x2.ue8m0x2 $0, $1;", 0x8000), 0x4000'0040u);
  EXPECT_EQ(ptx("cvt.rn.bf16x2.ue8m0x2 $0, $1;", 0xFEFF), 0x7F00'7FFFu);
  EXPECT_EQ(ptx("cvt.rz.ue8m0x2.f32 $0, $1, $2;", bits(3), 0), 0x8000u);
  EXPECT_EQ(ptx("cvt.rp.ue8m0x2.f32 $0, $1, $2;", bits(3), bits(2)), 0x8180u);
  EXPECT_EQ(ptx("cvt.rp.satfinite.ue8m0x2.bf16x2 $0, $1;", 0x7F7F'7FFF),
            0xFEFFu);
  EXPECT_TRUE(isRefused("cvt.rn.ue8m0x2.f32 $0, $1, $2;", "'.rz' or '.rp'"));
  EXPECT_EQ(simulate(R"(
    %n = call i16 @llvm.nvvm.ff.to.e2m1x2.rn.satfinite(float 3.0, float -0.5)
    %w = call <2 x half> @llvm.nvvm.e2m1x2.to.f16x2.rn(i16 %n)
    store <2 x half> %w, GLOBAL %out
    %s = call i16 @llvm.nvvm.ff.to.ue8m0x2.rp(float 3.0, float 1.0)
    %b = call <2 x bfloat> @llvm.nvvm.ue8m0x2.to.bf16x2(i16 %s)
    %p = getelementptr i32, GLOBAL %out, i32 1
    store <2 x bfloat> %b, GLOBAL %p)",
                     {.outWords = 2}),
            (Words{0x4200'B800, 0x4080'3F80}));
}

TEST(PTX, Bits) {
  EXPECT_EQ(ptx("shr.s32 $0, $1, $2;", -16, 99), 0xFFFFFFFF);
  EXPECT_EQ(ptx("shl.b16 $0, $1, $2;", 1, 0x10000), 0u);
  EXPECT_EQ(ptx("prmt.b32 $0, $1, $2, 0xF047U;", 0x03020100, 0x87060504),
            0xFF000487);
  EXPECT_EQ(ptx("lop3.b32 $0, $1, $2, $3, 0xEA;", 0xF0, 0xCC, 0xAA), 0xEAu);
  EXPECT_EQ(ptx("bfe.s32 $0, $1, 4, 4;", 0x90), uint32_t(-7));
  EXPECT_EQ(ptx("bfi.b32 $0, $1, $2, 8, 4;", 0xAB, 0xFFFF), 0xFBFFu);
  EXPECT_EQ(ptx("bfind.shiftamt.u32 $0, $1;", 0x100), 23u);
  EXPECT_EQ(ptx("shf.l.wrap.b32 $0, $1, $2, 36;", 0xA0000000, 1), 0x1Au);
  EXPECT_EQ(ptx("clz.b32 $0, $1;", 0), 32u);
  EXPECT_EQ(ptx("{ .reg .b64 d; mov.b64 d, {$1, $2}; shr.u64 d, d, 16; mov.b64 "
                "{$0, _}, d; }",
                0x11112222, 0x33334444),
            0x44441111u);
}

TEST(PTX, Floats) {
  EXPECT_EQ(ptx("fma.rn.f32 $0, $1, 0f40000000, -2.5e-1;", bits(3)),
            bits(5.75f));
  EXPECT_EQ(ptx("add.rp.f32 $0, $1, $2;", bits(1), 1), bits(1) + 1);
  EXPECT_EQ(ptx("add.rp.ftz.f32 $0, $1, $2;", bits(1), 1), bits(1));
  EXPECT_EQ(ptx("mul.sat.f32 $0, $1, $2;", bits(3), bits(2)), bits(1));
  EXPECT_EQ(ptx("add.f16x2 $0, $1, $2;", 0x3C00'4000, 0x3C00'3C00),
            0x4000'4200u);
  EXPECT_EQ(ptx("copysign.f32 $0, $1, $2;", bits(-1), bits(5)), bits(-5));
  EXPECT_EQ(ptx("set.ltu.f32.f32 $0, $1, $2;", 0x7FC00000, 0), bits(1));
  EXPECT_EQ(ptx("set.lt.u32.f32 $0, $1, $2;", 0x7FC00000, 0), 0u);
  EXPECT_EQ(
      ptx("{ .reg .pred p; testp.infinite.f32 p, $1; selp.b32 $0, 1, 2, p; }",
          0xFF800000),
      1u);
}

TEST(PTX, Conversions) {
  EXPECT_EQ(ptx("cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", bits(1e9f),
                bits(-0x1p-9f)),
            0x7E81u);
  EXPECT_EQ(
      ptx("cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", 0x7FC00000, bits(17)),
      0x7F58u);
  EXPECT_EQ(ptx("cvt.rn.satfinite.e5m2x2.f16x2 $0, $1;", 0xFC00'3C00), 0xFB3Cu);
  EXPECT_EQ(ptx("cvt.rn.f16x2.e4m3x2 $0, $1;", 0x7E01), 0x5F00'1800u);
  EXPECT_EQ(ptx("cvt.rn.f16x2.e5m2x2 $0, $1;", 0x7C81), 0x7C00'8100u);
  EXPECT_EQ(ptx("cvt.rn.relu.bf16x2.f32 $0, $1, $2;", bits(1), bits(-1)),
            0x3F80'0000u);
  EXPECT_EQ(ptx("cvt.rna.tf32.f32 $0, $1;", 0x3F801000), 0x3F802000u);
  EXPECT_EQ(ptx("cvt.rni.s32.f32 $0, $1;", bits(-2.5f)), uint32_t(-2));
  EXPECT_EQ(ptx("cvt.sat.s8.s32 $0, $1;", -999), uint32_t(-128));
  EXPECT_EQ(ptx("cvt.rn.f32.s8 $0, $1;", 0xFF), bits(-1));
}

TEST(PTX, GuardsScopesAndBranches) {
  std::string guarded =
      "{ .reg .pred p, q; setp.lt.s32 p|q, $1, $2; @p mov.b32 $0, 1; "
      "@!p mov.b32 $0, 2; @q add.s32 $0, $0, 10; }";
  EXPECT_EQ(ptx(guarded, -1, 0), 1u);
  EXPECT_EQ(ptx(guarded, 0, 0), 12u);
  EXPECT_EQ(
      ptx("{ .reg .b32 t<2>; mov.b32 t1, 1; { .reg .b32 t1; mov.b32 t1, 2; } "
          "/* ; */ mov.b32 ${0:r}, t1; } // $9"),
      1u);
  std::string sum =
      "{ .reg .pred p; mov.b32 $0, 0; L${:uid}: setp.eq.u32 p, $1, 0; @p bra "
      "END; "
      "add.u32 $0, $0, $1; sub.u32 $1, $1, 1; bra.uni L${:uid}; END: }";
  EXPECT_EQ(ptx(sum, 0), 0u);
  EXPECT_EQ(ptx(sum, 10000), 50005000u);
}

TEST(PTX, LoadsAndStores) {
  EXPECT_EQ(ptx("ld.global.cs.L1::evict_first.s8 $0, [ $4 + 4 ];", 0, 0x80),
            uint32_t(-128));
  EXPECT_EQ(ptx("st.volatile.global.v2.b32 [$4+8], {$1, $2}; ld.global.v4.b32 "
                "{_, _, _, $0}, [$4];",
                1, 2),
            2u);
  EXPECT_EQ(ptx("atom.global.min.s32 $0, [$4], $2; ld.b32 $1, [$4]; sub.s32 "
                "$0, $0, $1;",
                5, -2),
            7u);
  EXPECT_EQ(ptx("red.relaxed.gpu.add.noftz.f16x2 [$4], $2; ld.b32 $0, [$4];",
                0x3C00'4000, 0x3C00'3C00),
            0x4000'4200u);
}

TEST(PTX, AGuardedLoadKeepsItsTiedValue) {
  // Lane 1's address is out of bounds.
  EXPECT_EQ(simulate(R"(
    %p = getelementptr i32, GLOBAL %in, i32 %tid
    %live = icmp eq i32 %tid, 0
    %r = call <2 x half> asm "@$3 ld.global.b32 {$0}, [$2];", "=r,0,l,b"(
        <2 x half> splat (half 1.0), GLOBAL %p, i1 %live)
    store <2 x half> %r, GLOBAL %mine)",
                     {.threads = 2, .in = {5}}),
            (Words{5, 0x3C00'3C00}));
}

TEST(PTX, WhatIsNotUnderstoodIsRefused) {
  EXPECT_TRUE(isRefused("vadd.u32.u32.u32 $0, $1, $2;", "'vadd.u32.u32.u32'"));
  EXPECT_TRUE(isRefused("prmt.b32.f4e $0, $1, $2, $3;", "unexpected '.f4e'"));
  EXPECT_TRUE(isRefused("add.s32 $0, $1;", "too few operands"));
  EXPECT_TRUE(isRefused("add.s32 $0, $1, $2, $3;", "too many operands"));
  EXPECT_TRUE(isRefused("add.s32 1, $1, $2;", "expected a register"));
  EXPECT_TRUE(isRefused("mov.b32 $0, nobody;", "unknown name 'nobody'"));
  EXPECT_TRUE(isRefused("mov.b32 $0, $7;", "no such operand"));
  EXPECT_TRUE(isRefused("mov.b32 $0, $1", "expected ';'"));
  EXPECT_TRUE(isRefused("{ L: } bra L;", "expected a label"));
  EXPECT_TRUE(isRefused(std::string(1000, '{'), "nest too deeply"));
}

} // namespace
