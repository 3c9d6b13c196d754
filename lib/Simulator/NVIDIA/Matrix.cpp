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
#include "MatrixOperands.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

constexpr unsigned Rows = 16;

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
  if (site.d.width == 16)
    lane.set<uint16_t>(index, encode(value, site.d.format));
  else if (site.d.isFloat())
    lane.set<float>(index, float(value));
  else
    lane.set<uint32_t>(index, encodeSum(value, site.d, site.saturates));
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

SharedMatrix matrixOf(Thread &thread, const Site &site, uint64_t descriptor) {
  if (descriptor >> 62 && descriptor >> 49 & 7)
    thread.program->fail(
        site, thread,
        "the simulator does not support a matrix descriptor's base offset");
  return {descriptor, std::array{0u, 128u, 64u, 32u}[descriptor >> 62]};
}

MutableArrayRef<Warp> groupOf(Thread &thread, const Site &site) {
  unsigned first = thread.index / Lanes / WarpsInGroup * WarpsInGroup;
  if ((first + WarpsInGroup) * Lanes > thread.cta->threads.size())
    thread.program->fail(
        site, thread, Twine(site.what) + " needs a whole group of four warps");
  return thread.cta->warps.slice(first, WarpsInGroup);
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
  auto read = [&](uint32_t address) {
    return readForProduct(thread, site, address, ChunkBytes);
  };
  if (site.aInRegisters)
    decodeRegistersOfA(site, lanes, factors.a);
  else
    decodeSlice({matrixOf(thread, site, aDescriptor), site.a, site.aTransposed,
                 firstRow, Rows, site.k, factors.a, site.k, 1},
                read);
  decodeSlice({matrixOf(thread, site, bDescriptor), site.b, site.bTransposed, 0,
               site.n, site.k, factors.b, 1, site.n},
              read);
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
