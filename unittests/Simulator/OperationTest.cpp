//===- OperationTest.cpp - LLVM's instructions and intrinsics -------------===//
//
// Expected values come from LLVM's reference and the PTX ISA, or from APFloat.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include "tilewright/Simulator/Simulator.h"
#include "llvm/ADT/APFloat.h"

#include <bit>

using namespace tilewright::simulator::test;
using llvm::APFloat;

namespace {

uint32_t bits(float value) { return std::bit_cast<uint32_t>(value); }

/// Evaluates `expression`, of type `result`, over `%a`, `%b` and `%c`.
uint32_t evaluate(const std::string &result, const std::string &expression,
                  const std::string &operand, Words in) {
  in.resize(3);
  std::string body;
  for (int i = 0; i < 3; ++i) {
    std::string name(1, 'a' + i);
    body += "%p" + name + " = getelementptr i32, GLOBAL %in, i32 " +
            std::to_string(i) + "\n%" + name + " = load " + operand +
            ", GLOBAL %p" + name + "\n";
  }
  return simulate(body + "%r = " + expression + "\nstore " + result +
                      " %r, GLOBAL %out",
                  {.in = in})[0];
}

uint32_t binary(const std::string &op, const std::string &type, uint32_t a,
                uint32_t b) {
  return evaluate(type, op + " " + type + " %a, %b", type, {a, b});
}

uint32_t call(const std::string &name, const std::string &type,
              const Words &in) {
  std::string arguments;
  for (size_t i = 0; i < in.size(); ++i)
    arguments += (i ? ", " : "") + type + " %" + char('a' + i);
  return evaluate(type,
                  "call " + type + " @llvm." + name + "(" + arguments + ")",
                  type, in);
}

TEST(Operations, DivisionNeverTraps) {
  EXPECT_EQ(binary("sdiv", "i32", -7, 2), uint32_t(-3));
  EXPECT_EQ(binary("srem", "i8", 0xF9, 2), 0xFFu);
  EXPECT_EQ(binary("udiv", "i16", 0xFFFF, 2), 0x7FFFu);
  EXPECT_EQ(binary("sdiv", "i32", 0x80000000, -1), 0x80000000);
  EXPECT_EQ(binary("srem", "i32", 0x80000000, -1), 0u);
  // The value is unspecified; `simulate` fails on any error.
  for (const char *op : {"sdiv", "udiv", "srem", "urem"})
    binary(op, "i32", 5, 0);
}

TEST(Operations, ShiftsClamp) {
  EXPECT_EQ(binary("shl", "i32", 1, 31), 0x80000000);
  EXPECT_EQ(binary("shl", "i32", 1, 32), 0u);
  EXPECT_EQ(binary("lshr", "i32", -1, 33), 0u);
  EXPECT_EQ(binary("ashr", "i32", -8, 200), 0xFFFFFFFF);
  EXPECT_EQ(binary("ashr", "i8", 0x80, 9), 0xFFu);
  EXPECT_EQ(binary("lshr", "i8", 0x80, 7), 1u);
}

TEST(Operations, FloatToIntegerSaturates) {
  EXPECT_EQ(evaluate("i32", "fptosi float %a to i32", "float", {bits(-2.9f)}),
            uint32_t(-2));
  EXPECT_EQ(evaluate("i32", "fptosi float %a to i32", "float", {bits(1e20f)}),
            0x7FFFFFFFu);
  EXPECT_EQ(evaluate("i32", "fptosi float %a to i32", "float", {0x7FC00000}),
            0u);
  EXPECT_EQ(evaluate("i32", "fptoui float %a to i32", "float", {bits(-3)}), 0u);
  EXPECT_EQ(evaluate("i8", "call i8 @llvm.fptosi.sat(float %a)", "float",
                     {bits(-300)}),
            0x80u);
}

TEST(Operations, NarrowFloats) {
  // 1 + 2^-11 is a tie in half, and 1 + 3 * 2^-8 one in bfloat.
  EXPECT_EQ(binary("fadd", "half", 0x3C00, 0x1000), 0x3C00u);
  EXPECT_EQ(binary("fadd", "bfloat", 0x3F80, 0x3C40), 0x3F82u);
  EXPECT_EQ(binary("fmul", "<2 x half>", 0x4000'3C00, 0x4200'C000),
            0x4600'C000u);
  EXPECT_EQ(evaluate("i1", "fcmp olt half %a, %b", "half", {0xBC00, 0x0001}),
            1u);
  // (1 + 2^-10)^2 - (1 + 2^-9) = 2^-20 survives only if fused.
  EXPECT_EQ(call("fma", "half", {0x3C01, 0x3C01, 0xBC02}), 0x0010u);
}

TEST(Operations, Intrinsics) {
  EXPECT_EQ(call("minnum", "float", {0x7FC00000, bits(2)}), bits(2));
  EXPECT_EQ(call("maximum", "float", {0x7FC00000, bits(2)}), 0x7FFFFFFFu);
  EXPECT_EQ(call("minimum", "float", {bits(0), bits(-0.f)}), bits(-0.f));
  EXPECT_EQ(call("floor", "float", {bits(-1.5f)}), bits(-2));
  EXPECT_EQ(call("round", "float", {bits(2.5f)}), bits(3));
  EXPECT_EQ(call("smin", "i8", {0x80, 1}), 0x80u);
  EXPECT_EQ(call("umin", "i8", {0x80, 1}), 1u);
  EXPECT_EQ(call("fshl", "i32", {0x12345678, 0x9ABCDEF0, 8}), 0x3456789Au);
  EXPECT_EQ(evaluate("float", "call float @llvm.ldexp(float %a, i32 -2)",
                     "float", {bits(3)}),
            bits(0.75f));
  EXPECT_EQ(evaluate("i8", "call i8 @llvm.vector.reduce.smax(<4 x i8> %a)",
                     "<4 x i8>", {0x80050703}),
            7u);
}

TEST(Operations, NVVMIntrinsics) {
  EXPECT_EQ(call("nvvm.ex2.approx.f32", "float", {bits(-130)}), 0x00080000u);
  EXPECT_EQ(call("nvvm.ex2.approx.ftz.f32", "float", {bits(-130)}), 0u);
  EXPECT_EQ(call("nvvm.rsqrt.approx.f", "float", {bits(16)}), bits(0.25f));
  EXPECT_EQ(call("nvvm.div.full", "float", {bits(3), bits(4)}), bits(0.75f));
  EXPECT_EQ(call("nvvm.div.rz.f", "float", {bits(1), bits(3)}), 0x3EAAAAAAu);
  EXPECT_EQ(call("nvvm.rcp.rp.f", "float", {bits(3)}), 0x3EAAAAABu);
  EXPECT_EQ(call("nvvm.sqrt.rp.f", "float", {bits(2)}), 0x3FB504F4u);
  EXPECT_EQ(call("nvvm.round.f", "float", {bits(2.5f)}), bits(2));
  EXPECT_EQ(call("nvvm.mulhi.ui", "i32", {0xFFFFFFFF, 4}), 3u);
  EXPECT_EQ(evaluate("i32", "call i32 @llvm.nvvm.f2i.rm(float %a)", "float",
                     {bits(-0.5f)}),
            0xFFFFFFFF);
  EXPECT_EQ(evaluate("float", "call float @llvm.nvvm.ui2f.rz(i32 %a)", "i32",
                     {0xFFFFFFFF}),
            0x4F7FFFFFu);
}

TEST(Operations, NarrowingMatchesAPFloat) {
  // Every exponent, with mantissas on and beside the ties of both formats.
  Words in;
  for (uint32_t high = 0; high < 512; ++high)
    for (uint32_t low : {0x0, 0x1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x8000,
                         0x18000, 0x400000, 0x7F8000, 0x7FEFFF, 0x7FF000})
      in.push_back((high & 0xFF) == 0xFF ? high << 23 : high << 23 | low);
  for (auto [type, semantics] :
       {std::pair{"f16", &APFloat::IEEEhalf()}, {"bf16", &APFloat::BFloat()}}) {
    for (auto [name, mode] : {std::pair{"rn", APFloat::rmNearestTiesToEven},
                              {"rz", APFloat::rmTowardZero},
                              {"rm", APFloat::rmTowardNegative},
                              {"rp", APFloat::rmTowardPositive}}) {
      Words expected;
      for (uint32_t word : in) {
        APFloat value(std::bit_cast<float>(word));
        bool inexact;
        value.convert(*semantics, mode, &inexact);
        expected.push_back(value.bitcastToAPInt().getZExtValue());
      }
      std::string instruction =
          std::string("cvt.") + name + "." + type + ".f32";
      EXPECT_EQ(simulate(R"(
        %from = getelementptr float, GLOBAL %in, i32 %pid
        %to = getelementptr float, GLOBAL %out, i32 %pid
        %x = load float, GLOBAL %from
        %y = call i16 asm ")" +
                             instruction + R"( $0, $1;", "=h,f"(float %x)
        store i16 %y, GLOBAL %to)",
                         {.grid = {uint32_t(in.size()), 1, 1},
                          .in = in,
                          .outWords = in.size()}),
                expected)
          << instruction;
    }
  }
}

TEST(Operations, VectorsAndAggregates) {
  EXPECT_EQ(simulate(R"(
    %v = load <4 x i16>, GLOBAL %in
    %s = shufflevector <4 x i16> %v, <4 x i16> splat (i16 9), <4 x i32> <i32 3, i32 4, i32 0, i32 1>
    %i = insertelement <4 x i16> %s, i16 7, i32 %tid
    %c = icmp ugt <4 x i16> %i, splat (i16 5)
    %m = bitcast <4 x i1> %c to i4
    %z = zext i4 %m to i32
    %w = bitcast <4 x i16> %s to <2 x i32>
    %a = insertvalue {<2 x i32>, [2 x i32]} zeroinitializer, <2 x i32> %w, 0
    %b = insertvalue {<2 x i32>, [2 x i32]} %a, i32 %z, 1, 1
    store {<2 x i32>, [2 x i32]} %b, GLOBAL %out)",
                     {.in = {0x0002'0001, 0x0004'0003}, .outWords = 4}),
            (Words{0x0009'0004, 0x0002'0001, 0, 0b0011}));
}

TEST(Operations, CallsAllocasAndTables) {
  EXPECT_EQ(simulate(R"(
    %copy = alloca [4 x i32]
    call void @llvm.memcpy(ptr %copy, GLOBAL @table, i64 16, i1 false)
    %pair = call {i32, i32} @pick(ptr %copy, i32 %tid), !dbg !9
    %x = extractvalue {i32, i32} %pair, 1
    switch i32 %x, label %other [i32 20, label %done]
  other:
    br label %done
  done:
    %r = phi i32 [0, %entry], [%x, %other]
    store i32 %r, GLOBAL %mine)",
                     {.threads = 4, .globals = R"(
    @table = internal addrspace(1) constant [4 x i32] [i32 10, i32 20, i32 30, i32 40]
    define internal {i32, i32} @pick(ptr %p, i32 %i) noinline {
      %q = getelementptr i32, ptr %p, i32 %i
      %x = load i32, ptr %q
      %r = insertvalue {i32, i32} poison, i32 %x, 1
      ret {i32, i32} %r
    })"}),
            (Words{10, 0, 30, 40}));
}

TEST(Operations, ParametersAreReadAtTheirOwnSize) {
  auto function = tilewright::simulator::createDevice()->load(R"(
    define ptx_kernel void @k(ptr addrspace(1) %out, i1 %flag, i8 %byte, bfloat %real) {
      %x = fpext bfloat %real to float
      %y = sitofp i8 %byte to float
      %sum = fadd float %x, %y
      %r = select i1 %flag, float %sum, float 0.0
      store float %r, ptr addrspace(1) %out
      ret void
    })",
                                                              "k", 0, 1);
  ASSERT_TRUE(bool(function)) << llvm::toString(function.takeError());
  float out = 0;
  uintptr_t address = reinterpret_cast<uintptr_t>(&out);
  bool flag = true;
  int8_t byte = -3;
  uint16_t real = 0x3FC0;
  void *parameters[] = {&address, &flag, &byte, &real};
  tilewright::runtime::ArgumentSpan span{0, "out", address, address + 4};
  EXPECT_EQ(llvm::toString((*function)->launch({{1, 1, 1}, 1, 0, nullptr, span},
                                               parameters)),
            "");
  EXPECT_EQ(out, -1.5f);
}

} // namespace
