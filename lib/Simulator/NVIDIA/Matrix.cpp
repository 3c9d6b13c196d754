//===- Matrix.cpp - Models of NVIDIA's matrix instructions ----------------===//
//
// The last lane to arrive decodes the warp's operands into dense matrices of
// doubles and multiplies those. Every product of two inputs is exact there, so
// an instruction rounds once, when it stores D.
//
// A lane is (g, q) = (lane / 4, lane % 4). With E elements in a register,
// element e of register j is at
//   A: row g + 8(j % 2), k = Eq + e + 4E(j / 2)
//   B: column g,         k = Eq + e + 4Ej
// and element i of D at row g + 8((i / 2) % 2), column 8(i / 4) + 2q + i % 2.
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"

#include "../Memory.h"
#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

constexpr unsigned Lanes = 32, Rows = 16, WarpsInGroup = 4;
constexpr uint64_t AllLanes = 0xFFFFFFFF;
constexpr unsigned ChunkBytes = 16;

/// Gives the warp's lanes to the one that acts for them, and null to the rest.
Thread *meetWholeWarp(Thread &thread, const Site &site) {
  if (!thread.program->meet(site, AllLanes))
    return nullptr;
  if (thread.warp->live != AllLanes)
    thread.program->fail(site, thread,
                         Twine(site.what) + " needs all 32 lanes of a warp");
  return thread.warp->lanes;
}

template <typename T, typename Convert>
void decodeAs(const uint8_t *bytes, unsigned size, double *out, size_t stride,
              Convert convert) {
  for (unsigned i = 0; i < size / sizeof(T); ++i) {
    T element;
    std::memcpy(&element, bytes + i * sizeof(T), sizeof(T));
    out[i * stride] = convert(element);
  }
}

/// Decodes the elements in `size` bytes to `out[0]`, `out[stride]` and so on.
void decodeRun(PTXType type, const uint8_t *bytes, unsigned size, double *out,
               size_t stride) {
  auto same = [](auto value) { return value; };
  auto general = [&](uint32_t bits) { return decode(bits, type.format); };
  if (!type.isFloat() && type.width == 32)
    decodeAs<int32_t>(bytes, size, out, stride, same);
  else if (type.kind == PTXType::Signed)
    decodeAs<int8_t>(bytes, size, out, stride, same);
  else if (!type.isFloat())
    decodeAs<uint8_t>(bytes, size, out, stride, same);
  else if (type.format == Format::F32)
    decodeAs<float>(bytes, size, out, stride, same);
  else if (type.width == 32)
    decodeAs<uint32_t>(bytes, size, out, stride, general);
  else if (type.width == 16)
    decodeAs<uint16_t>(bytes, size, out, stride, general);
  else if (type.width == 4)
    for (unsigned i = 0; i < 2 * size; ++i)
      out[i * stride] = general(bytes[i / 2] >> 4 * (i % 2));
  else if (type.format == Format::E2M1)
    decodeAs<uint8_t>(bytes, size, out, stride,
                      [&](uint32_t bits) { return general(bits >> 2); });
  else
    decodeAs<uint8_t>(bytes, size, out, stride, general);
}

/// A is 16 x k and B is k x n, both by rows.
struct Factors {
  Factors(Program &program, const ProductSite &site) {
    size_t size = (Rows + site.n) * site.k;
    if (program.scratch.size() < size)
      program.scratch.resize(size);
    a = program.scratch.data();
    b = a + Rows * site.k;
  }
  double *a, *b;
};

void decodeRegistersOfA(const ProductSite &site, const Thread *lanes,
                        double *a) {
  unsigned perRegister = 32 / site.a.width;
  for (unsigned lane = 0; lane < Lanes; ++lane)
    for (unsigned j = 0; j < site.aRegisters(); ++j)
      decodeRun(site.a, lanes[lane].exchange + 4 * (site.dRegisters() + j), 4,
                a + (lane / 4 + 8 * (j % 2)) * site.k +
                    perRegister * (lane % 4 + 4 * (j / 2)),
                1);
}

/// Multiplies each factor by its scale. Lanes 2t and 2t + 1 of a quad give A's
/// for rows g and g + 8, and lane t gives B's, where t is the thread selector.
void applyScales(const ProductSite &site, Thread *lanes, Factors factors) {
  unsigned block = site.k / site.scales,
           first = site.dRegisters() + site.aRegisters() + site.bRegisters();
  for (bool isB : {false, true}) {
    unsigned slot = first + 3 * isB, byte = lanes->get<uint32_t>(slot + 1),
             selector = lanes->get<uint32_t>(slot + 2);
    if (byte > 3 || byte % site.scales || selector > (isB ? 3 : 1))
      lanes->program->fail(site, *lanes,
                           Twine(site.what) + " cannot take the scales of " +
                               (isB ? "B" : "A") + " from byte " + Twine(byte) +
                               " and thread " + Twine(selector));
    for (unsigned r = 0; r < (isB ? site.n : Rows); ++r) {
      const Thread &lane =
          lanes[4 * (r % 8) + (isB ? selector : 2 * selector + r / 8)];
      for (unsigned k = 0; k < site.k; ++k)
        (isB ? factors.b[k * site.n + r] : factors.a[r * site.k + k]) *=
            decodeScale(lane.exchange[4 * slot + byte + k / block],
                        site.scaleFormat);
    }
  }
}

void storeResult(const ProductSite &site, Thread &lane, unsigned index,
                 double value) {
  if (!site.d.isFloat())
    lane.set<uint32_t>(
        index,
        int64_t(site.saturates ? std::clamp<double>(value, INT32_MIN, INT32_MAX)
                               : value));
  else if (site.d.format == Format::F32)
    lane.set<float>(index, float(value));
  else
    lane.set<uint16_t>(index, encode(value, site.d.format));
}

void multiply(const ProductSite &site, Factors factors, Thread *lanes,
              bool accumulates) {
  unsigned elementBytes = site.d.width / 8;
  for (unsigned block = 0; block < site.n / 8; ++block) {
    for (unsigned row = 0; row < Rows; ++row) {
      Thread *quad = lanes + 4 * (row % 8);
      unsigned first = 4 * block + 2 * (row / 8);
      double sums[8] = {}, old[8] = {};
      for (unsigned k = 0; k < site.k; ++k)
        for (unsigned column = 0; column < 8; ++column)
          sums[column] += factors.a[row * site.k + k] *
                          factors.b[k * site.n + 8 * block + column];
      for (unsigned q = 0; accumulates && q < 4; ++q)
        decodeRun(site.d, quad[q].exchange + first * elementBytes,
                  2 * elementBytes, old + 2 * q, 1);
      for (unsigned column = 0; column < 8; ++column)
        storeResult(site, quad[column / 2], first + column % 2,
                    old[column] +
                        (site.negates ? -sums[column] : sums[column]));
    }
  }
}

/// A `wgmma` operand in shared memory.
class SharedMatrix {
public:
  explicit SharedMatrix(uint64_t descriptor)
      : start(field(descriptor, 0)), leading(field(descriptor, 16)),
        stride(field(descriptor, 32)),
        swizzle(std::array{0, 128, 64, 32}[descriptor >> 62]) {}

  /// The address of byte `b` of K, in the row or column `r`.
  uint32_t alongK(unsigned r, unsigned b) const {
    return place(swizzle ? swizzle * (r % 8) + stride * (r / 8) + b
                         : 16 * (r % 8) + stride * (r / 8) + b % 16 +
                               leading * (b / 16));
  }
  /// The address of byte `b` of M or N, at depth `k`.
  uint32_t alongMN(unsigned k, unsigned b) const {
    return place(swizzle ? b % swizzle + leading * (b / swizzle) +
                               swizzle * (k % 8) + stride * (k / 8)
                         : b % 16 + stride * (b / 16) + 16 * (k % 8) +
                               leading * (k / 8));
  }

private:
  static uint32_t field(uint64_t descriptor, unsigned bit) {
    return (descriptor >> bit & 0x3FFF) << 4;
  }
  uint32_t place(uint32_t offset) const {
    uint32_t address = start + offset;
    return swizzle ? address ^ (address >> 7 & (swizzle / 16 - 1)) << 4
                   : address;
  }

  uint32_t start, leading, stride, swizzle;
};

/// The part of a shared operand that a warp reads, and where it goes.
struct Slice {
  uint64_t descriptor;
  PTXType type;
  bool transposed;
  /// Rows of A, or columns of B.
  unsigned first, count;
  double *out;
  size_t strideMN, strideK;
};

void decodeShared(Thread &thread, const ProductSite &site, const Slice &slice) {
  if (slice.descriptor >> 62 && slice.descriptor >> 49 & 7)
    thread.program->fail(
        site, thread,
        "the simulator does not support a matrix descriptor's base offset");
  SharedMatrix matrix(slice.descriptor);
  auto read = [&](uint32_t address, unsigned r, unsigned k) {
    decodeRun(slice.type, readForProduct(thread, site, address, ChunkBytes),
              ChunkBytes, slice.out + r * slice.strideMN + k * slice.strideK,
              slice.transposed ? slice.strideMN : slice.strideK);
  };
  unsigned elementBytes = slice.type.width / 8,
           perChunk = ChunkBytes / elementBytes;
  if (slice.transposed) {
    for (unsigned k = 0; k < site.k; ++k)
      for (unsigned r = 0; r < slice.count; r += perChunk)
        read(matrix.alongMN(k, (slice.first + r) * elementBytes), r, k);
  } else {
    for (unsigned r = 0; r < slice.count; ++r)
      for (unsigned k = 0; k < site.k; k += perChunk)
        read(matrix.alongK(slice.first + r, k * elementBytes), r, k);
  }
}

MutableArrayRef<Warp> groupOf(Thread &thread, const Site &site) {
  unsigned first = thread.index / Lanes / WarpsInGroup * WarpsInGroup;
  if ((first + WarpsInGroup) * Lanes > thread.cta->threads.size())
    thread.program->fail(
        site, thread, Twine(site.what) + " needs a whole group of four warps");
  return thread.cta->warps.slice(first, WarpsInGroup);
}

void countProduct(Thread &thread, const Site &site) {
  if (std::optional<Counters> &counters = thread.cta->counters)
    ++counters->at(site).matrixInstructions;
}

[[noreturn]] void failNonUniform(Thread &thread, const Site &site) {
  thread.program->fail(site, thread,
                       "the threads of a warp group disagree on " +
                           Twine(site.what) + " or on its descriptors");
}

} // namespace

void moveMatrices(Thread &thread, const MatrixMoveSite &site,
                  uint64_t address) {
  // Past the four registers.
  constexpr unsigned AddressSlot = 2;
  thread.set(AddressSlot, address);
  Thread *lanes = meetWholeWarp(thread, site);
  for (unsigned matrix = 0; lanes && matrix < site.matrices; ++matrix) {
    for (unsigned row = 0; row < 8; ++row) {
      Thread &owner = lanes[8 * matrix + row];
      Access access{site.space, ChunkBytes, ChunkBytes};
      Pointer pointer{owner.get<uint64_t>(AddressSlot)};
      uint8_t bytes[ChunkBytes];
      if (!site.stores)
        std::memcpy(bytes, readBytes(owner, site, access, pointer), ChunkBytes);
      for (unsigned column = 0; column < 8; ++column) {
        unsigned position =
            site.transposed ? 8 * column + row : 8 * row + column;
        uint8_t *element =
            lanes[position / 2].exchange + 4 * matrix + 2 * (position % 2);
        if (site.stores)
          std::memcpy(bytes + 2 * column, element, 2);
        else
          std::memcpy(element, bytes + 2 * column, 2);
      }
      if (site.stores)
        writeBytes(owner, site, access, pointer, bytes);
    }
  }
}

void multiplyInWarp(Thread &thread, const ProductSite &site) {
  Thread *lanes = meetWholeWarp(thread, site);
  if (!lanes)
    return;
  countProduct(thread, site);
  Factors factors(*thread.program, site);
  decodeRegistersOfA(site, lanes, factors.a);
  unsigned perRegister = 32 / site.b.width,
           first = site.dRegisters() + site.aRegisters();
  for (unsigned lane = 0; lane < Lanes; ++lane)
    for (unsigned j = 0; j < site.bRegisters(); ++j)
      decodeRun(site.b, lanes[lane].exchange + 4 * (first + j), 4,
                factors.b + perRegister * (lane % 4 + 4 * j) * site.n +
                    lane / 4,
                site.n);
  if (site.scales)
    applyScales(site, lanes, factors);
  multiply(site, factors, lanes, true);
}

void multiplyInWarpGroup(Thread &thread, const ProductSite &site,
                         uint64_t aDescriptor, uint64_t bDescriptor,
                         uint64_t accumulates) {
  using Uniform = std::array<uint64_t, 3>;
  constexpr unsigned UniformSlot = ExchangeBytes / sizeof(Uniform) - 1;
  Uniform uniform{aDescriptor, bDescriptor, accumulates};
  thread.set(UniformSlot, uniform);
  Thread *lanes = meetWholeWarp(thread, site);
  if (!lanes)
    return;
  for (Thread &lane : MutableArrayRef(lanes, Lanes))
    if (lane.get<Uniform>(UniformSlot) != uniform)
      failNonUniform(lane, site);

  unsigned firstRow = Rows * (thread.warp - groupOf(thread, site).data());
  if (firstRow == 0)
    countProduct(thread, site);
  thread.warp->products.add({&site, {aDescriptor, bDescriptor}});
  Factors factors(*thread.program, site);
  if (site.aInRegisters)
    decodeRegistersOfA(site, lanes, factors.a);
  else
    decodeShared(thread, site,
                 {aDescriptor, site.a, site.aTransposed, firstRow, Rows,
                  factors.a, site.k, 1});
  decodeShared(
      thread, site,
      {bDescriptor, site.b, site.bTransposed, 0, site.n, factors.b, 1, site.n});
  multiply(site, factors, lanes, accumulates);
}

void commitProducts(Thread &thread, const Site &) {
  // No product can be issued without lane 0, so it keeps the warp's order.
  if (thread.lane == 0)
    thread.warp->products.commit();
}

void awaitProducts(Thread &thread, const Site &site, uint64_t pendingGroups) {
  Program &program = *thread.program;
  MutableArrayRef<Warp> group = groupOf(thread, site);
  // The warps meet here to compare what they have issued.
  if (!program.arrive(site, group.front().group, WarpsInGroup * Lanes, true))
    return;
  for (Warp &warp : group) {
    ArrayRef<AsyncProduct> due = warp.products.due(pendingGroups);
    if (!equal(due, group.front().products.due(pendingGroups),
               [](auto &a, auto &b) { return a.descriptors == b.descriptors; }))
      failNonUniform(*warp.lanes, due.empty() ? site : *due.front().site);
  }
  // A warp learns only of its own rows, so a barrier must follow before any
  // thread writes to an operand that the others share.
  for (Warp &warp : group) {
    warp.products.retire(pendingGroups);
    for (Thread &lane : MutableArrayRef(warp.lanes, Lanes))
      lane.knows.complete(Engine::Products, warp.products.retiredGroups());
  }
}

} // namespace tilewright::simulator::nvidia
