//===- MatrixTest.cpp - The matrix instructions ---------------------------===//
//
// The host lays small integers out as the PTX ISA describes, and the kernel
// only passes them to the instruction. So every sum is exact.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include "llvm/ADT/APFloat.h"

#include <cstring>

using namespace tilewright::simulator::test;
using llvm::APFloat;
using std::to_string;

namespace {

struct Element {
  std::string name;
  int bytes;
  const llvm::fltSemantics *semantics = nullptr;

  void put(Words &memory, size_t byte, int value) const {
    uint32_t bits = value;
    if (semantics) {
      APFloat real{double(value)};
      bool inexact;
      real.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
      bits = real.bitcastToAPInt().getZExtValue();
    }
    std::memcpy(reinterpret_cast<char *>(memory.data()) + byte, &bits, bytes);
  }
};

const Element F32{"f32", 4, &APFloat::IEEEsingle()},
    TF32{"tf32", 4, &APFloat::IEEEsingle()},
    F16{"f16", 2, &APFloat::IEEEhalf()}, BF16{"bf16", 2, &APFloat::BFloat()},
    E4M3{"e4m3", 1, &APFloat::Float8E4M3FN()},
    E5M2{"e5m2", 1, &APFloat::Float8E5M2()}, S32{"s32", 4}, S8{"s8", 1};

int elementOfA(int row, int k) {
  return (row * 7 + k * k * 3 + row * k) % 11 % 7 - 3;
}
int elementOfB(int column, int k) {
  return (column * column + k * 5 + column * k) % 13 % 7 - 3;
}
int elementOfC(int row, int column) { return row - 2 * column; }

std::string registers(const std::string &prefix, int count) {
  std::string text;
  for (int i = 0; i < count; ++i)
    text += (i ? ", " : "{") + prefix + to_string(i);
  return text + "}";
}

/// %in holds an image of shared memory, then a record of A, B and C registers
/// for each thread. A thread's record in %out has its D registers.
struct Product {
  static constexpr int ImageBytes = 16384, RecordBytes = 256, AtA = 0, AtB = 16,
                       AtC = 32;

  Product(Element d, Element a, Element b, int m, int n)
      : d(d), a(a), b(b), m(m), n(n), k(32 / a.bytes),
        dRegisters(n * d.bytes / 8) {
    options = {.threads = uint32_t(2 * m),
               .sharedBytes = ImageBytes,
               .in = Words((ImageBytes + 2 * m * RecordBytes) / 4),
               .outWords = size_t(2 * m * RecordBytes / 4)};
    for (int depth = 0; depth < k; ++depth) {
      // K's first 16 bytes are spread over a quad, and so are its second.
      int byte = depth * a.bytes, q = byte % 16 / 4, half = byte / 16;
      for (int row = 0; row < m; ++row)
        a.put(options.in,
              ImageBytes + record(row, q) + AtA + 8 * half + 4 * (row / 8 % 2) +
                  byte % 4,
              elementOfA(row, depth));
      for (int column = 0; column < 8; ++column)
        b.put(options.in,
              ImageBytes + record(column, q) + AtB + 4 * half + byte % 4,
              elementOfB(column, depth));
    }
    for (int row = 0; row < m; ++row)
      for (int column = 0; column < n; ++column)
        d.put(options.in, ImageBytes + AtC + placeInD(row, column),
              elementOfC(row, column));
  }

  static int record(int row, int q) {
    return (row / 16 * 32 + row % 8 * 4 + q) * RecordBytes;
  }
  int placeInD(int row, int column) const {
    return record(row, column % 8 / 2) +
           (column / 8 * 4 + row / 8 % 2 * 2 + column % 2) * d.bytes;
  }

  /// Stores A or B at `start` in atoms of eight rows, and gives its descriptor.
  std::string share(bool isA, int start, int swizzle, bool transposed) {
    const Element &type = isA ? a : b;
    int width = swizzle ? swizzle : 16, atom = 8 * width;
    // Between atoms along the contiguous dimension, and along the other.
    int along = transposed ? 2 * atom : 8 * atom, across = atom;
    for (int r = 0; r < (isA ? m : n); ++r) {
      for (int depth = 0; depth < k; ++depth) {
        int row = transposed ? depth : r,
            byte = (transposed ? r : depth) * type.bytes;
        int chunk = (byte % width / 16) ^ (row % 8 * width / 128);
        type.put(options.in,
                 start + byte / width * along + row / 8 * across +
                     row % 8 * width + 16 * chunk + byte % 16,
                 isA ? elementOfA(r, depth) : elementOfB(r, depth));
      }
    }
    uint64_t leading = along, stride = across;
    if (transposed && !swizzle)
      std::swap(leading, stride);
    uint64_t mode = swizzle == 128  ? 1
                    : swizzle == 64 ? 2
                    : swizzle == 32 ? 3
                                    : 0;
    std::string name = isA ? "da" : "db";
    setUp += "cvt.u64.u32 " + name + ", $2; shr.u64 " + name + ", " + name +
             ", 4; add.u64 " + name + ", " + name + ", " +
             to_string(mode << 62 | stride << 28 | leading << 12 | start >> 4) +
             ";";
    return name;
  }

  std::string name() const {
    return "m" + to_string(m) + "n" + to_string(n) + "k" + to_string(k) + "." +
           d.name + "." + a.name + "." + b.name;
  }
  std::string accumulators() const { return registers("d", dRegisters); }

  std::string body(const std::string &instructions) const {
    std::string
        loads =
            "ld.v4.b32 {a0, a1, a2, a3}, [$0]; ld.v2.b32 {b0, b1}, [$0 + 16];",
        stores;
    for (int i = 0; i < dRegisters; ++i) {
      loads += "ld.b32 d" + to_string(i) + ", [$0 + " + to_string(AtC + 4 * i) +
               "];";
      stores +=
          "st.b32 [$1 + " + to_string(4 * i) + "], d" + to_string(i) + ";";
    }
    return R"(
      %image = getelementptr [128 x i8], GLOBAL %in, i32 %tid
      %part = getelementptr [128 x i8], SHARED @smem, i32 %tid
      call void @llvm.memcpy(SHARED %part, GLOBAL %image, i32 128, i1 false)
      call void asm "fence.proxy.async;", ""()
      SYNC
      %records = getelementptr i8, GLOBAL %in, i32 16384
      %from = getelementptr [256 x i8], GLOBAL %records, i32 %tid
      %to = getelementptr [256 x i8], GLOBAL %out, i32 %tid
      call void asm "{ .reg .b32 a<4>, b<2>, d<32>; .reg .b64 da, db;)" +
           loads + setUp + instructions + stores +
           R"(}", "l,l,r"(GLOBAL %from, GLOBAL %to, SHARED @smem))";
  }

  void check(const std::string &instructions, int scaleOfC = 1,
             int scaleOfProduct = 1) const {
    Words expected(options.outWords);
    for (int row = 0; row < m; ++row) {
      for (int column = 0; column < n; ++column) {
        int sum = scaleOfC * elementOfC(row, column);
        for (int depth = 0; depth < k; ++depth)
          sum += scaleOfProduct * elementOfA(row, depth) *
                 elementOfB(column, depth);
        d.put(expected, placeInD(row, column), sum);
      }
    }
    EXPECT_EQ(simulate(body(instructions), options), expected)
        << setUp << instructions;
  }

  std::string wgmma(const std::string &operands) const {
    return "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." + name() +
           " " + accumulators() + ", " + operands +
           "; wgmma.commit_group.sync.aligned;";
  }

  Element d, a, b;
  int m, n, k, dRegisters;
  Options options;
  std::string setUp;
};

const std::string Wait = "wgmma.wait_group.sync.aligned 0;";

const std::array<Element, 3> Types[] = {{F32, F16, F16},   {F16, F16, F16},
                                        {F32, BF16, BF16}, {F32, TF32, TF32},
                                        {F32, E4M3, E5M2}, {S32, S8, S8}};

TEST(Matrix, WarpProducts) {
  for (const auto &[d, a, b] : Types) {
    Product product(d, a, b, 16, 8);
    product.check("mma.sync.aligned.row.col." + product.name() + "." + d.name +
                  " " + product.accumulators() +
                  ", {a0, a1, a2, a3}, {b0, b1}, " + product.accumulators() +
                  ";");
  }
}

TEST(Matrix, WarpGroupTypes) {
  for (const auto &[d, a, b] : Types) {
    Product product(d, a, b, 64, 24);
    std::string tail = ", " + product.share(false, 8192, 64, false) + ", 1" +
                       (d.semantics ? ", 1, 1" : "");
    product.check(
        product.wgmma("{a0, a1, a2, a3}" + tail + (a.bytes == 2 ? ", 0" : "")) +
        Wait);
    product.check(product.wgmma(product.share(true, 0, 128, false) + tail +
                                (a.bytes == 2 ? ", 0, 0" : "")) +
                  Wait);
  }
}

TEST(Matrix, WarpGroupSwizzlesAndMajors) {
  for (int swizzle : {0, 32, 64, 128}) {
    for (int majors = 0; majors < 4; ++majors) {
      Product product(F32, BF16, BF16, 64, 64);
      product.share(true, 0, swizzle, majors & 1);
      product.share(false, 8192, swizzle, majors & 2);
      product.check(product.wgmma("da, db, 1, 1, 1, " + to_string(majors & 1) +
                                  ", " + to_string(majors / 2)) +
                    Wait);
    }
  }
}

TEST(Matrix, WarpGroupScalesAndChains) {
  Product product(F32, F16, F16, 64, 8);
  product.share(false, 0, 32, false);
  std::string fresh = product.wgmma("{a0, a1, a2, a3}, db, 0, 1, 1, 0");
  std::string negated = product.wgmma("{a0, a1, a2, a3}, db, 1, 1, -1, 0");
  product.check(fresh + Wait, 0);
  product.check(negated + negated + Wait, 1, -2);
}

TEST(Matrix, WarpGroupFaults) {
  Product product(F32, F16, F16, 64, 8);
  product.share(false, 0, 32, false);
  std::string issue = product.wgmma("{a0, a1, a2, a3}, db, 1, 1, 1, 0");
  std::string refill = "bar.sync 0; st.shared.b32 [$2], 12345;";
  auto fails = [&](const std::string &why, const std::string &instructions) {
    return failsWith({why}, product.body(instructions), product.options);
  };
  product.check(issue + Wait + refill);
  const char *refilled = "that a matrix instruction reads";
  EXPECT_TRUE(fails(refilled, issue + refill + Wait));
  EXPECT_TRUE(fails(refilled, issue + "wgmma.wait_group.sync.aligned 1;" +
                                  refill + Wait));
  EXPECT_TRUE(fails(refilled, issue + Wait + "st.shared.b32 [$2], 12345;"));
  EXPECT_TRUE(
      fails("still in flight when the program ends", issue + "exit;" + Wait));

  std::string rewrite =
                  "ld.shared.b32 b0, [$2]; bar.sync 0; st.shared.b32 [$2], b0;",
              fence = "fence.proxy.async;", sync = "bar.sync 0;";
  product.check(rewrite + fence + sync + issue + Wait);
  product.check(rewrite + sync + fence + issue + Wait);
  EXPECT_TRUE(
      fails("no fence.proxy.async", fence + rewrite + sync + issue + Wait));

  product.check(issue + "mov.b32 b0, 0;" + Wait +
                "mov.b32 b0, d1; mov.b32 a0, 0;");
  EXPECT_TRUE(fails("a register is touched", issue + "mov.b32 b0, d1;" + Wait));
  EXPECT_TRUE(fails("a register is touched", issue + "mov.b32 a0, 0;" + Wait));
  EXPECT_TRUE(fails("out of bounds", "add.u64 db, db, 1024;" + issue + Wait));
  EXPECT_TRUE(
      fails("disagree", "mad.wide.u32 db, %laneid, 16, db;" + issue + Wait));
  EXPECT_TRUE(
      fails("disagree", "mad.wide.u32 db, %warpid, 16, db;" + issue + Wait));
  product.options.threads = 64;
  EXPECT_TRUE(fails("group of four warps", issue + Wait));
  product.options.threads = 20;
  EXPECT_TRUE(fails("all 32 lanes", issue + Wait));
}

TEST(Matrix, LoadsAndStores) {
  // Element (matrix, row, column) holds its own index.
  Options options{.threads = 32, .sharedBytes = 512, .outWords = 128};
  for (uint32_t i = 0; i < 256; i += 2)
    options.in.push_back(i | (i + 1) << 16);
  for (std::string transposed : {"", ".trans"}) {
    std::string load = R"(
      call void @llvm.memcpy(SHARED @smem, GLOBAL %in, i32 512, i1 false)
      SYNC
      %row = getelementptr [16 x i8], SHARED @smem, i32 %tid
      %r = call {i32, i32, i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4)" +
                       transposed + ".b16(SHARED %row)";
    Words expected;
    for (uint32_t lane = 0; lane < 32; ++lane) {
      for (uint32_t matrix = 0; matrix < 4; ++matrix) {
        uint32_t g = lane / 4, pair = 2 * (lane % 4);
        uint32_t first =
            64 * matrix + (transposed.empty() ? 8 * g + pair : 8 * pair + g);
        expected.push_back(first | (first + (transposed.empty() ? 1 : 8))
                                       << 16);
      }
    }
    EXPECT_EQ(simulate(load + R"(
      %to = getelementptr [4 x i32], GLOBAL %out, i32 %tid
      store {i32, i32, i32, i32} %r, GLOBAL %to)",
                       options),
              expected);

    // Matrices 3 and 2 replace 0 and 1.
    expected = options.in;
    std::copy_n(options.in.begin() + 96, 32, expected.begin());
    std::copy_n(options.in.begin() + 64, 32, expected.begin() + 32);
    EXPECT_EQ(simulate(load + R"(
      SYNC
      %r2 = extractvalue {i32, i32, i32, i32} %r, 2
      %r3 = extractvalue {i32, i32, i32, i32} %r, 3
      call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x2)" +
                           transposed + R"(.b16(SHARED %row, i32 %r3, i32 %r2)
      SYNC
      call void @llvm.memcpy(GLOBAL %out, SHARED @smem, i32 512, i1 false))",
                       options),
              expected);
  }
}

} // namespace
