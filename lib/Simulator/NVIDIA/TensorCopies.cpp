//===- TensorCopies.cpp - Copies through tensor maps ----------------------===//
//
// A box is a list of rows, each a run along the innermost dimension. The data
// moves as the copy is issued; the history of shared memory is what holds a
// kernel to its waits. All lists here are innermost first, as in PTX.
//
//===----------------------------------------------------------------------===//

#include "TensorCopies.h"

#include "../Program.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

using launch::ScalarKind;

constexpr unsigned ChunkBytes = 16, BoxAlignment = 128;
/// Repeated, it is a NaN in every format of 16 bits or more.
constexpr std::array<uint8_t, 2> NaNFill = {0xF7, 0x7F};

using Point = std::array<int64_t, MaxDimensions>;

/// One instruction's transfer, with its operands checked.
class Transfer {
public:
  Transfer(Thread &thread, const TensorCopySite &site, uint64_t address,
           bool stores);

  uint64_t bytes() const { return map.rows() * map.rowBytes(); }
  /// What a load reports to its mbarrier, which leaves out padding.
  uint64_t countedBytes() const {
    return map.rows() * map.packedBytes(map.box[0]);
  }
  /// Fills `image` as shared memory from `offset` on will be filled.
  void gather(uint32_t offset, MutableArrayRef<uint8_t> image) const;
  void scatter(uint32_t offset, const uint8_t *image) const;
  /// Records that the map is in use until that phase of `barrier` is over.
  void reportTo(const Mbarrier &barrier) const;

private:
  [[noreturn]] void fail(const Twine &problem) const {
    thread.program->fail(site, thread, Twine(site.what) + " " + problem);
  }
  void checkArray();
  void checkPiece(uint64_t address, uint64_t bytes) const;
  void checkCoordinates(bool stores) const;
  AtomicSite reductionSite(TensorReduction reduction) const;
  void advance(Point &point) const;
  /// Calls `visit(offset in the image, global address, bytes)` for what is
  /// inside the array, in pieces that no swizzle splits.
  template <typename Visit>
  void forEachPiece(uint32_t offset, Visit visit) const;
  /// Calls `visit(offset in the image, global address)` for each chunk that a
  /// store writes. It writes a row's last one whole, even past the row's end.
  template <typename Visit>
  void forEachStoredChunk(uint32_t offset, Visit visit) const;

  Thread &thread;
  const TensorCopySite &site;
  Map map;
  StringRef name;
  BuiltMap *built;
  /// Whether the map's extents are not the array's.
  bool isInferred;
  /// The argument that holds the array, unless that is empty.
  const runtime::ArgumentSpan *span = nullptr;
  Point start{}, offsets{};
};

Transfer::Transfer(Thread &thread, const TensorCopySite &site, uint64_t address,
                   bool stores)
    : thread(thread), site(site) {
  FoundMap found = findMap(thread, site, address);
  map = found.map;
  name = found.name;
  built = found.built;
  isInferred = found.within.has_value();
  if (map.rank != site.rank || map.isIm2col != site.isIm2col)
    fail("uses '" + name + "', which is " +
         (map.isIm2col ? "an im2col" : "a tiled") + " descriptor of rank " +
         Twine(unsigned(map.rank)));
  if (map.rowBytes() < map.swizzleBytes)
    fail("uses '" + name +
         "', whose rows are narrower than its swizzle; the simulator has no "
         "model of that");
  for (unsigned axis = 0; axis < map.rank; ++axis)
    start[axis] = thread.get<int32_t>(axis);
  for (unsigned axis = 1; map.isIm2col && !stores && axis + 1 < map.rank;
       ++axis)
    offsets[axis] = thread.get<uint32_t>(map.rank + axis - 1);
  checkCoordinates(stores);
  if (found.within)
    span = thread.program->launch->arguments.find(
        {map.address, *found.within + 1}, 0);
  else if (!map.isEmpty())
    checkArray();
  if (stores && span && span->readOnly)
    fail("writes to '" + span->name + "', which is read-only");
}

void Transfer::checkPiece(uint64_t address, uint64_t bytes) const {
  if (!span)
    fail(formatv("is out of bounds: address {0:x} is in no argument", address));
  if (!Arguments::holds(*span, address, bytes))
    fail("is out of bounds: it reaches " +
         thread.program->launch->arguments.describeOverrun(*span, address));
}

void Transfer::reportTo(const Mbarrier &barrier) const {
  if (!built)
    return;
  erase_if(built->loads, [&](const BuiltMap::Load &load) {
    return load.mbarrier == barrier.agent;
  });
  built->loads.push_back({&site, barrier.agent, barrier.now()});
}

void Transfer::checkArray() {
  uint64_t extent = map.packedBytes(map.shape[0]);
  for (unsigned axis = 1; axis < map.rank; ++axis)
    extent = SaturatingMultiplyAdd(map.shape[axis] - 1, map.strides[axis - 1],
                                   extent);
  const Arguments &arguments = thread.program->launch->arguments;
  span = arguments.find({map.address}, extent);
  if (!span)
    fail(formatv("uses '{0}', whose array at {1:x} is in no argument", name,
                 map.address));
  if (!Arguments::holds(*span, map.address, extent))
    fail("uses '" + name + "', whose array of " + Twine(extent) +
         " bytes is out of bounds: it reaches " +
         arguments.describeOverrun(*span, map.address));
}

void Transfer::checkCoordinates(bool stores) const {
  if (map.isPaddedFP4 && stores)
    fail("stores through '" + name + "', but padded fp4 can only be loaded");
  if (map.isPaddedFP4 && start[0] % 128)
    fail("starts at element " + Twine(start[0]) + " of a row of '" + name +
         "', but padded fp4 needs a multiple of 128");
  if (start[0] * map.elementBytes % ChunkBytes)
    fail("starts at element " + Twine(start[0]) + " of a row of '" + name +
         "', which is not a multiple of 16 bytes");
  for (unsigned axis = 0; stores && axis < map.rank; ++axis)
    if (start[axis] < 0)
      fail("has the coordinate " + Twine(start[axis]) +
           ", but a store takes none below 0");
  int64_t maxOffset = map.rank == 3 ? 65535 : map.rank == 4 ? 255 : 31;
  for (unsigned axis = 1; map.isIm2col && axis + 1 < map.rank; ++axis) {
    if (offsets[axis] > maxOffset)
      fail("has the im2col offset " + Twine(offsets[axis]) +
           ", but this rank allows 0 to " + Twine(maxOffset));
    if (stores && (map.lower[axis - 1] < 0 || map.upper[axis - 1] > 0))
      fail("stores through '" + name + "', whose corners pad the array");
    if (!map.isEmpty() && (start[axis] < map.lower[axis - 1] ||
                           start[axis] > map.lastPixel(axis)))
      fail(formatv("starts at {0} along dimension {1} of '{2}', whose corners "
                   "allow {3} to {4}",
                   start[axis], map.rank - 1 - axis, name, map.lower[axis - 1],
                   map.lastPixel(axis)));
  }
}

/// Moves to the next row of the box, or to the next base pixel.
void Transfer::advance(Point &point) const {
  unsigned axis = 1;
  for (; axis + 1 < map.rank; ++axis) {
    point[axis] += map.isIm2col ? map.steps[axis - 1] : 1;
    if (map.isIm2col ? point[axis] <= map.lastPixel(axis)
                     : point[axis] < start[axis] + map.box[axis])
      return;
    point[axis] = map.isIm2col ? map.lower[axis - 1] : start[axis];
  }
  ++point[axis];
}

template <typename Visit>
void Transfer::forEachPiece(uint32_t offset, Visit visit) const {
  // The part of each row that is inside the array, in bytes.
  int64_t first = start[0] * map.elementBytes,
          begin = std::max<int64_t>(-first, 0),
          end = std::min<int64_t>(
              map.rowBytes(), int64_t(map.shape[0] * map.elementBytes) - first);
  uint32_t base = SharedBase + offset,
           mask = map.swizzleBytes ? map.swizzleBytes / ChunkBytes - 1 : 0;
  Point point = start;
  for (uint64_t row = 0, rows = map.rows(); row < rows; ++row, advance(point)) {
    uint64_t address = map.address + map.packedBytes(start[0]);
    bool isInside = true;
    for (unsigned axis = 1; axis < map.rank; ++axis) {
      auto at = uint64_t(point[axis] + offsets[axis]);
      isInside &= at < map.shape[axis];
      address += at * map.strides[axis - 1];
    }
    for (int64_t byte = begin; isInside && byte < end; byte += ChunkBytes) {
      uint32_t dense = base + row * map.rowBytes() + byte;
      int64_t count = std::min<int64_t>(ChunkBytes, end - byte);
      // A chunk of padded fp4 is 8 bytes of the array and then a gap.
      uint64_t piece = address + (byte >> map.isPaddedFP4);
      count >>= map.isPaddedFP4;
      if (isInferred)
        checkPiece(piece, count);
      visit((dense ^ (dense >> 7 & mask) << 4) - base, piece, count);
    }
  }
}

template <typename Visit>
void Transfer::forEachStoredChunk(uint32_t offset, Visit visit) const {
  forEachPiece(offset, [&](uint32_t at, uint64_t address, unsigned) {
    if (!Arguments::holds(*span, address, ChunkBytes))
      fail("writes the last 16 bytes of a row of '" + name +
           "' whole, which is out of bounds: it reaches " +
           thread.program->launch->arguments.describeOverrun(*span, address));
    visit(at, address);
    if (std::optional<Counters> &counters = thread.cta->counters)
      counters->at(site).tmaBytesStored += ChunkBytes;
  });
}

void Transfer::gather(uint32_t offset, MutableArrayRef<uint8_t> image) const {
  fill(image, 0);
  for (size_t i = 0; map.fillsNaN && i < image.size(); ++i)
    image[i] = NaNFill[i % 2];
  for (size_t i = 0; map.isPaddedFP4 && i < image.size(); i += ChunkBytes)
    fill(image.slice(i + ChunkBytes / 2, ChunkBytes / 2), Poison);
  uint64_t moved = 0;
  forEachPiece(offset, [&](uint32_t at, uint64_t address, unsigned count) {
    std::memcpy(&image[at], std::bit_cast<const void *>(address), count);
    moved += count;
  });
  if (std::optional<Counters> &counters = thread.cta->counters)
    counters->at(site).tmaBytesLoaded += moved;
  thread.loops.noteRead({map.address});
}

AtomicSite Transfer::reductionSite(TensorReduction reduction) const {
  using enum TensorReduction;
  AtomicSite result{};
  result.access.bytes = map.elementBytes;
  bool isExtremum = reduction == Min || reduction == Max, isAllowed = false;
  if (launch::isFloat(map.element)) {
    result.op = AtomicOp::Float;
    result.arithmetic = {reduction == Min   ? FloatOp::Min
                         : reduction == Max ? FloatOp::Max
                                            : FloatOp::Add,
                         map.element == ScalarKind::F16    ? Format::F16
                         : map.element == ScalarKind::BF16 ? Format::BF16
                                                           : Format::F32};
    isAllowed = reduction == Add ? map.elementBytes <= 4
                                 : isExtremum && map.elementBytes == 2;
  } else {
    std::array ops{AtomicOp::Add,
                   map.isUnsigned ? AtomicOp::UnsignedMin : AtomicOp::SignedMin,
                   map.isUnsigned ? AtomicOp::UnsignedMax : AtomicOp::SignedMax,
                   AtomicOp::And,
                   AtomicOp::Or,
                   AtomicOp::Xor,
                   AtomicOp::Increment,
                   AtomicOp::Decrement};
    result.op = ops[unsigned(reduction)];
    // A map of signed 64-bit integers has only the minimum and the maximum.
    isAllowed = reduction == Inc || reduction == Dec
                    ? map.elementBytes == 4 && map.isUnsigned
                : isExtremum || map.isUnsigned ? map.elementBytes >= 4
                                               : map.elementBytes == 4;
  }
  if (!isAllowed)
    fail("does not exist for the " + Twine(map.isUnsigned ? "unsigned " : "") +
         launch::nameOf(map.element) + " elements of '" + name + "'");
  return result;
}

void Transfer::scatter(uint32_t offset, const uint8_t *image) const {
  Program &program = *thread.program;
  program.progress.noteGlobalChange();
  program.writer.program = thread.worksFor;
  if (!site.reduction)
    return forEachStoredChunk(offset, [&](uint32_t at, uint64_t address) {
      program.launch->writes.write(program.writer, site, {address}, image + at,
                                   ChunkBytes);
    });
  AtomicSite atomic = reductionSite(*site.reduction);
  forEachStoredChunk(offset, [&](uint32_t at, uint64_t address) {
    for (unsigned byte = 0; byte < ChunkBytes; byte += map.elementBytes) {
      uint64_t value = 0;
      std::memcpy(&value, image + at + byte, map.elementBytes);
      applyAtomic(atomic, std::bit_cast<uint8_t *>(address + byte), value);
    }
  });
}

} // namespace

void loadTensor(Thread &thread, const TensorCopySite &site, uint64_t map,
                uint64_t target, uint64_t mbarrier, uint64_t ctaMask) {
  Program &program = *thread.program;
  Transfer transfer(thread, site, map, /*stores=*/false);
  SharedPlace box = locateShared(
      thread, site, {site.space, transfer.bytes(), BoxAlignment}, target);
  SharedPlace signal = locateShared(thread, site, {site.space, 8, 8}, mbarrier);
  if (site.signalsInPair && program.ctas.size() % 2)
    program.fail(site, thread,
                 formatv("{0} needs pairs of CTAs, but the cluster has {1}",
                         site.what, program.ctas.size()));
  auto signalOf = [&](Cta &cta) -> Cta & {
    return site.signalsInPair
               ? program.ctas[(cta.rank & ~1u) | (signal.cta->rank & 1)]
               : cta;
  };
  if (!site.multicasts && &signalOf(*box.cta) != signal.cta)
    program.fail(site, thread,
                 Twine(site.what) + " writes to CTA " + Twine(box.cta->rank) +
                     ", but its mbarrier is in CTA " + Twine(signal.cta->rank));
  if (!site.multicasts)
    ctaMask = uint64_t(1) << box.cta->rank;

  std::vector<uint8_t> &image = program.staging;
  image.resize(transfer.bytes());
  transfer.gather(box.offset, image);
  for (Cta *receiver : program.cluster.select(thread, site, ctaMask)) {
    Cta &cta = *receiver;
    Mbarrier &barrier =
        Mbarrier::find(thread, site, {&signalOf(cta), signal.offset});
    if (&cta != thread.cta)
      program.cluster.reach(thread, site, cta);
    cta.history.writeInBulk(
        {thread, site, Engine::BulkLoads, barrier.now(), barrier.agent},
        box.offset, image.size());
    copy(image, cta.shared.begin() + box.offset);
    if (&cta == thread.cta)
      transfer.reportTo(barrier);
    barrier.land(thread, site, transfer.countedBytes());
  }
}

void storeTensor(Thread &thread, const TensorCopySite &site, uint64_t map,
                 uint64_t source) {
  Transfer transfer(thread, site, map, /*stores=*/true);
  SharedPlace box = locateShared(
      thread, site, {Space::Shared, transfer.bytes(), BoxAlignment}, source);
  Cta &cta = *thread.cta;
  if (thread.knows.agent(Engine::BulkStores).engine() != Engine::BulkStores) {
    if (cta.storingThreads == Agent::Slots)
      thread.program->fail(site, thread,
                           "the simulator follows the bulk stores of at most " +
                               Twine(Agent::Slots) + " threads in a CTA");
    thread.knows.employ(
        Agent::inSlot(cta.rank, Engine::BulkStores, cta.storingThreads++));
  }
  cta.history.read(
      {thread, site, Engine::BulkStores, thread.bulkStores.openGroup()},
      box.offset, transfer.bytes());
  thread.bulkStores.add(&site);
  transfer.scatter(box.offset, cta.shared.data() + box.offset);
}

void commitBulkStores(Thread &thread, const Site &) {
  thread.bulkStores.commit();
}

void awaitBulkStores(Thread &thread, const Site &, uint64_t pendingGroups) {
  // Until its first store, a thread has no agent whose time could move.
  bool hasWork = !thread.bulkStores.due(pendingGroups).empty();
  thread.bulkStores.retire(pendingGroups);
  if (hasWork)
    thread.knows.complete(Engine::BulkStores,
                          thread.bulkStores.retiredGroups());
}

} // namespace tilewright::simulator::nvidia
