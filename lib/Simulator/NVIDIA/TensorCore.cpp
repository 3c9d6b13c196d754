//===- TensorCore.cpp - What one thread issues to tcgen05 -----------------===//
//
// Each CTA of a group has its own rows of A and D, and its share of B's
// columns, at the same addresses. A lane of tensor memory holds one row of D:
//
//   rows in a CTA   lane of row r
//   128             r
//   64, alone       32(r / 16) + r % 16, plus the address's 0 or 16
//   64, in a pair   r for the first half of N, and r + 64 for the second
//
// An A in tensor memory lies in the same lanes. The scales of row or column r
// are in lane r % 32 of each quarter, r / 32 columns on.
//
//===----------------------------------------------------------------------===//

#include "TensorCore.h"

#include "../Program.h"
#include "TensorCoreDescriptors.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

using Origin = TensorHistory::Origin;

/// One instruction takes this much of K.
constexpr unsigned DepthBytes = 32, CellBytes = 4;
constexpr unsigned BandLanes = 16;

/// The CTAs that the thread's instruction works on.
MutableArrayRef<Cta> groupOf(Thread &thread, const GroupSite &site) {
  thread.cta->tensorMemory.joinGroup(thread, site, site.ctas);
  return MutableArrayRef(thread.program->ctas)
      .slice(alignDown(thread.cta->rank, site.ctas), site.ctas);
}

Origin issue(Thread &thread, const Site &site) {
  return thread.cta->tensorMemory.history.issue(thread, site,
                                                Engine::TensorCore);
}

/// Reads one CTA's shared memory, 16 bytes at a time.
class ChunkReader {
public:
  ChunkReader(const Origin &origin, Cta &cta, unsigned paddedBits)
      : origin(origin), cta(cta), bits(paddedBits) {}

  /// Gives padded elements a byte each.
  const uint8_t *operator()(uint32_t address) {
    uint32_t offset =
        locateShared(origin.thread, origin.site,
                     {Space::Shared, ChunkBytes, ChunkBytes}, address)
            .offset;
    cta.history.read({origin.thread, origin.site, origin.engine, origin.time},
                     offset, bits ? 2 * bits : ChunkBytes);
    const uint8_t *packed = &cta.shared[offset];
    if (!bits)
      return packed;
    for (unsigned i = 0; i < ChunkBytes; ++i) {
      const uint8_t *pair = packed + i * bits / 8;
      unsigned code = (pair[0] | pair[1] << 8) >> i * bits % 8;
      unpacked[i] = bits == 4 ? (code & 0xF) << 2 : code & 0x3F;
    }
    return unpacked.data();
  }

private:
  const Origin &origin;
  Cta &cta;
  unsigned bits;
  std::array<uint8_t, ChunkBytes> unpacked{};
};

class Product {
public:
  Product(Thread &thread, const TensorProductSite &site, uint64_t aOperand,
          bool accumulates);
  void run(uint64_t bDescriptor);

private:
  /// Lanes of tensor memory, and the part of D that the first one holds.
  struct Band {
    unsigned lane, row, firstColumn;
  };

  [[noreturn]] void fail(const Twine &problem) const {
    thread.program->fail(site, thread, Twine(site.what) + " " + problem);
  }
  void checkLanes() const;
  SmallVector<Band, 8> findBands() const;
  void readScales(Cta &cta, bool isB, double *scales);
  void scaleB(Cta &cta);
  void runIn(Cta &cta);
  void multiplyRow(const double *row, const double *columns, uint32_t *cells);

  Thread &thread;
  const TensorProductSite &site;
  MutableArrayRef<Cta> group;
  const ProductFormat format;
  const TensorAddress d;
  const uint64_t aOperand;
  const bool accumulates;
  /// Of D, in each CTA and in each lane.
  const unsigned rows, width;
  Origin origin;
  /// By rows. Each CTA applies its own copy of the scales to `b`.
  double *a, *b, *scaledB, *scales;
};

Product::Product(Thread &thread, const TensorProductSite &site,
                 uint64_t aOperand, bool accumulates)
    : thread(thread), site(site), group(groupOf(thread, site)),
      format(decodeInstruction(thread, site,
                               thread.get<uint32_t>(InstructionDescriptor))),
      d(thread.get<uint32_t>(AddressOfD)), aOperand(aOperand),
      accumulates(accumulates), rows(format.m / site.ctas),
      width(site.ctas == 2 && rows == 64 ? format.n / 2 : format.n),
      origin(issue(thread, site)) {
  origin.product = uint64_t(format.m << 16 | format.n) << 32 |
                   thread.get<uint32_t>(AddressOfD);
  size_t aSize = size_t(rows) * format.k, bSize = size_t(format.n) * format.k,
         size = aSize + 2 * bSize + size_t(256) * site.scales;
  std::vector<double> &scratch = thread.program->scratch;
  if (scratch.size() < size)
    scratch.resize(size);
  a = scratch.data();
  b = a + aSize;
  scaledB = b + bSize;
  scales = scaledB + bSize;
}

void Product::checkLanes() const {
  if (d.lane != 0 && (format.m != 64 || d.lane != BandLanes))
    fail(formatv("has D at lane {0}, but with M = {1} it starts at lane {2}",
                 d.lane, format.m, format.m == 64 ? "0 or 16" : "0"));
  if (unsigned lane = TensorAddress(aOperand).lane;
      site.aInTensorMemory && lane != d.lane)
    fail(formatv("has A at lane {0} and D at lane {1}, but they must agree",
                 lane, d.lane));
}

SmallVector<Product::Band, 8> Product::findBands() const {
  SmallVector<Band, 8> bands;
  for (unsigned lane = 0; lane < TensorLanes; lane += BandLanes)
    if (format.m != 64)
      bands.push_back({lane, lane % rows, lane / rows * width});
    else if (lane % Lanes == d.lane)
      bands.push_back({lane, lane / Lanes * BandLanes, 0});
  return bands;
}

/// Fills `out` by rows of A or columns of B.
void Product::readScales(Cta &cta, bool isB, double *out) {
  // The top two bits may repeat the scale ID.
  TensorAddress address(thread.get<uint32_t>(isB ? ScalesOfB : ScalesOfA) &
                        0x3FFF'FFFF);
  const char *name = isB ? "B" : "A";
  if (address.lane)
    fail(formatv("has the scales of {0} at lane {1}, but they start at lane 0",
                 name, address.lane));
  TensorMemory &memory = cta.tensorMemory;
  unsigned count = isB ? format.n : rows,
           id = (isB ? format.b : format.a).scaleId;
  for (unsigned first = 0; first < count; first += Lanes)
    for (unsigned quarter = 0; quarter < TensorLanes; quarter += Lanes)
      memory.read(origin, {quarter, std::min(Lanes, count - first),
                           address.column + first / Lanes, 1});
  for (unsigned r = 0; r < count; ++r) {
    auto byteOf = [&](unsigned quarter, unsigned index) {
      return uint8_t(
          memory.at(quarter + r % Lanes, address.column + r / Lanes) >>
          8 * (id + index));
    };
    for (unsigned index = 0; index < site.scales; ++index) {
      for (unsigned quarter = Lanes; quarter < TensorLanes; quarter += Lanes)
        if (byteOf(quarter, index) != byteOf(0, index))
          fail(formatv("needs the scales of {0} in all four quarters of tensor "
                       "memory, but lanes {1} and {2} differ in column {3}",
                       name, r % Lanes, quarter + r % Lanes,
                       address.column + r / Lanes));
      *out++ = decodeScale(byteOf(0, index), format.scaleFormat);
    }
  }
}

void Product::scaleB(Cta &cta) {
  readScales(cta, /*isB=*/true, scales);
  for (size_t k = 0; k < format.k; ++k) {
    const double *scale = scales + k * site.scales / format.k;
    for (size_t n = 0; n < format.n; ++n)
      scaledB[k * format.n + n] = b[k * format.n + n] * scale[n * site.scales];
  }
}

void Product::multiplyRow(const double *row, const double *columns,
                          uint32_t *cells) {
  constexpr unsigned Block = 8;
  double sign = format.negates ? -1 : 1,
         weight = std::ldexp(1.0, -int(site.shift));
  bool isSingle = format.d.isFloat() && format.d.width == 32;
  for (unsigned first = 0; first < width; first += Block) {
    double sums[Block] = {};
    for (size_t k = 0; k < format.k; ++k)
      for (unsigned i = 0; i < Block; ++i)
        sums[i] += row[k] * columns[k * format.n + first + i];
    for (unsigned i = 0; i < Block; ++i) {
      uint32_t &cell = cells[first + i];
      double old = !accumulates         ? 0
                   : isSingle           ? std::bit_cast<float>(cell)
                   : format.d.isFloat() ? decode(cell, Format::F16)
                                        : double(int32_t(cell));
      double sum = weight * old + sign * sums[i];
      cell = isSingle ? std::bit_cast<uint32_t>(float(sum))
                      : encodeSum(sum, format.d, format.saturates);
    }
  }
}

void Product::runIn(Cta &cta) {
  TensorMemory &memory = cta.tensorMemory;
  SmallVector<Band, 8> bands = findBands();
  unsigned aColumn = TensorAddress(aOperand).column;
  if (!site.aInTensorMemory)
    decodeSlice({decodeMatrix(thread, site, "A", aOperand, format.a),
                 format.a.type, format.a.transposed, 0, rows, format.k, a,
                 format.k, 1},
                ChunkReader(origin, cta, format.a.paddedBits));
  if (site.scales) {
    scaleB(cta);
    readScales(cta, /*isB=*/false, scales);
  }
  for (const Band &band : bands) {
    if (site.aInTensorMemory)
      memory.read(origin,
                  {band.lane, BandLanes, aColumn, DepthBytes / CellBytes});
    TensorRegion region{band.lane, BandLanes, d.column, width};
    if (accumulates)
      memory.read(origin, region);
    memory.write(origin, region);
    for (unsigned i = 0; i < BandLanes; ++i) {
      unsigned lane = band.lane + i,
               bit = cta.rank % site.ctas * TensorLanes + lane;
      if (thread.get<uint32_t>(DisabledLanes + bit / 32) >> bit % 32 & 1)
        continue;
      size_t r = band.row + i;
      double *row = a + r * format.k;
      if (site.aInTensorMemory)
        decodeRun(format.a.type,
                  reinterpret_cast<uint8_t *>(&memory.at(lane, aColumn)),
                  DepthBytes, row, 1);
      for (unsigned k = 0; site.scales && k < format.k; ++k)
        row[k] *= scales[r * site.scales + k * site.scales / format.k];
      multiplyRow(row, (site.scales ? scaledB : b) + band.firstColumn,
                  &memory.at(lane, d.column));
    }
  }
}

void Product::run(uint64_t bDescriptor) {
  checkLanes();
  countProduct(thread, site);
  for (Cta &cta : group)
    cta.tensorMemory.requireAllocated(origin,
                                      {0, TensorLanes, d.column, width});
  SharedMatrix matrix = decodeMatrix(thread, site, "B", bDescriptor, format.b);
  unsigned share = format.n / site.ctas;
  for (auto [index, cta] : enumerate(group))
    decodeSlice({matrix, format.b.type, format.b.transposed, 0, share, format.k,
                 b + index * share, 1, format.n},
                ChunkReader(origin, cta, format.b.paddedBits));
  for (Cta &cta : group)
    runIn(cta);
}

/// The row of the source that a lane receives.
unsigned sourceOf(const TensorFillSite &site, unsigned lane) {
  return site.rows == 4         ? lane / Lanes
         : site.pairsNeighbours ? lane % Lanes + lane / 64 * Lanes
                                : lane % site.rows;
}

} // namespace

void multiplyInTensorCore(Thread &thread, const TensorProductSite &site,
                          uint64_t a, uint64_t b, uint64_t accumulates) {
  Product(thread, site, a, accumulates).run(b);
}

void copyToTensorMemory(Thread &thread, const TensorFillSite &site,
                        uint64_t address, uint64_t descriptor) {
  MutableArrayRef<Cta> group = groupOf(thread, site);
  SharedMatrix matrix = decodeMatrix(thread, site, "source", descriptor, {});
  TensorAddress target(address);
  // Of each quarter.
  unsigned lanes = site.rows == 4 ? 1 : Lanes;
  if (target.lane + lanes > Lanes)
    thread.program->fail(site, thread,
                         Twine(site.what) + " cannot start at lane " +
                             Twine(target.lane));
  Origin origin = issue(thread, site);
  for (Cta &cta : group) {
    TensorMemory &memory = cta.tensorMemory;
    ChunkReader read(origin, cta, site.paddedBits);
    for (unsigned first = target.lane; first < TensorLanes; first += Lanes) {
      memory.write(origin,
                   {first, lanes, target.column, site.rowBytes / CellBytes});
      for (unsigned lane = first; lane < first + lanes; ++lane)
        for (unsigned byte = 0; byte < site.rowBytes; byte += ChunkBytes)
          std::memcpy(&memory.at(lane, target.column + byte / CellBytes),
                      read(matrix.alongK(sourceOf(site, lane), byte)),
                      ChunkBytes);
    }
  }
}

void commitTensorWork(Thread &thread, const CommitSite &site, uint64_t mbarrier,
                      uint64_t ctaMask) {
  Program &program = *thread.program;
  thread.cta->tensorMemory.joinGroup(thread, site, site.ctas);
  Space space = site.space;
  if (space == Space::Generic && isUInt<32>(mbarrier)) {
    if (program.launch->inspection.strictTcgen05)
      program.fail(site, thread,
                   Twine(site.what) + " is given a shared address, but needs "
                                      "'.shared::cluster' to take one");
    space = Space::Shared;
  }
  SharedPlace place = locateShared(thread, site, {space, 8, 8}, mbarrier);
  const TensorHistory &history = thread.cta->tensorMemory.history;
  history.fenceBefore(thread);
  if (!site.multicasts)
    ctaMask = uint64_t(1) << place.cta->rank;
  for (Cta *cta : program.cluster.select(thread, site, ctaMask)) {
    Mbarrier &barrier = Mbarrier::find(thread, site, {cta, place.offset});
    barrier.release(thread);
    if (uint32_t time = history.lastIssue(thread))
      barrier.release(thread, thread.knows.agent(Engine::TensorCore), time);
    barrier.arrive(thread, site, 1);
  }
}

} // namespace tilewright::simulator::nvidia
