//===- SharedHistory.cpp - Races in shared memory -------------------------===//
//
// A write replaces the records that it is ordered after. Reads only pile up, so
// that many readers of one word cost no more than one each, and are thinned out
// when their list is full.
//
//===----------------------------------------------------------------------===//

#include "SharedHistory.h"

#include "Program.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator {

void SharedHistory::reset(unsigned rank, ArrayRef<uint8_t> bytes,
                          ClockRef start) {
  owner = rank;
  memory = bytes.data();
  settled = std::move(start);
  size_t count = divideCeil(bytes.size(), GranuleBytes);
  if (granules.size() < count)
    granules.resize(count);
  for (Granule &granule : MutableArrayRef(granules).take_front(count)) {
    granule.writes.clear();
    granule.reads.clear();
    granule.updates.clear();
    granule.written = 0;
  }
}

SharedHistory::Record SharedHistory::Piece::record() const {
  return {&origin.site, origin.time,
          origin.engine == Engine::BulkLoads
              ? origin.mbarrier
              : origin.thread.knows.agent(origin.engine),
          bytes};
}

bool SharedHistory::Piece::follows(const Record &other) const {
  const Knowledge &knows = origin.thread.knows;
  return (origin.engine == Engine::Thread &&
          other.agent == knows.agent(Engine::Thread)) ||
         knows.hasSeen(other.agent, other.time, owner);
}

template <typename Visit>
void SharedHistory::split(const Origin &origin, uint32_t offset, uint32_t bytes,
                          const char *verb, Visit visit) {
  for (uint32_t end = offset + bytes; offset < end;) {
    uint32_t skipped = offset % GranuleBytes,
             count = std::min(GranuleBytes - skipped, end - offset);
    visit(Piece{origin, granules[offset / GranuleBytes], offset - skipped,
                Bytes(((1u << count) - 1) << skipped), verb, owner});
    offset += count;
  }
}

void SharedHistory::dropSettled(Records &records) const {
  llvm::erase_if(records, [&](const Record &record) {
    return record.time <= settled->seen[record.agent.index];
  });
}

void SharedHistory::append(Records &records, Record record) const {
  constexpr size_t WorthSorting = 64;
  if (!records.empty() && records.back().agent == record.agent &&
      records.back().bytes == record.bytes) {
    records.back() = record;
    return;
  }
  if (size_t room = records.capacity(); records.size() == room) {
    dropSettled(records);
    if (room >= WorthSorting && records.size() > room / 2) {
      // An agent's latest access to the same bytes stands for the others.
      std::ranges::stable_sort(records, {}, [](const Record &r) {
        return std::tuple(r.agent.index, r.bytes, ~r.time);
      });
      records.erase(llvm::unique(records,
                                 [](const Record &a, const Record &b) {
                                   return a.agent == b.agent &&
                                          a.bytes == b.bytes;
                                 }),
                    records.end());
    }
    records.reserve(std::max<size_t>(2 * records.size(), 4));
  }
  records.push_back(record);
}

/// Nothing where a program has one CTA.
static SmallString<16> ofCta(const Thread &thread, unsigned rank) {
  if (thread.program->ctas.size() == 1)
    return {};
  return formatv(" of CTA {0}", rank);
}

static SmallString<1024> describeOther(const Thread &thread, const Site &site,
                                       Agent agent) {
  const Kernel &kernel = thread.program->launch->kernel;
  unsigned warpSize = kernel.warpSize;
  if (kernel.hasWaves)
    return formatv("note: the other access is {0} by wave {1} at {2}",
                   site.what,
                   agent.hasThread() ? agent.thread() / warpSize : agent.slot(),
                   site.location);
  if (!agent.hasThread())
    return formatv("note: the other access is {0} at {1}", site.what,
                   site.location);
  bool isWarp = agent.engine() == Engine::Products;
  return formatv("note: the other access is {0} by {1} {2}{3} at {4}",
                 site.what, isWarp ? "warp" : "thread",
                 agent.thread() / (isWarp ? warpSize : 1),
                 ofCta(thread, agent.rank), site.location);
}

void SharedHistory::failRace(const Piece &piece, const Record &other,
                             Bytes bytes) {
  Thread &thread = piece.origin.thread;
  Program &program = *thread.program;
  Engine engine = other.agent.engine();
  bool hasWaves = program.launch->kernel.hasWaves;
  const char *clash =
      engine == Engine::Copies          ? "that an asynchronous copy writes"
      : engine == Engine::BulkLoads     ? "that a bulk copy writes"
      : engine == Engine::BulkStores    ? "that a bulk store reads"
      : engine == Engine::Products      ? "that a matrix instruction reads"
      : engine == Engine::TensorCore    ? "that the tensor core reads"
      : engine == Engine::DataMover     ? "that the data mover accesses"
      : !hasWaves                       ? "that another thread accesses"
      : thread.knows.isOwn(other.agent) ? "that this wave may still access"
                                        : "that another wave accesses";
  const char *missing =
      engine == Engine::BulkLoads ? "a wait on its mbarrier"
      : engine == Engine::TensorCore
          ? "tcgen05.commit, or the wait on its mbarrier,"
      : piece.origin.engine == Engine::BulkLoads &&
              !thread.knows.isOwn(other.agent)
          ? "a barrier or an mbarrier that releases the earlier access"
      : other.agent.rank != thread.cta->rank
          ? "a cluster barrier that releases the earlier access"
      : thread.knows.isOwn(other.agent) ? "a wait"
      : engine != Engine::Thread        ? "a wait, or a barrier after it,"
      : hasWaves ? "a barrier, or the wait for LDS before it,"
                 : "a barrier";
  program.dismissSuspicion();
  program.fail(
      piece.origin.site, thread,
      formatv("race in shared memory: {0} {1} byte {2}{3}, {4}: {5} is missing",
              piece.origin.site.what, piece.verb,
              piece.start + std::countr_zero(bytes), ofCta(thread, piece.owner),
              clash, missing),
      describeOther(thread, *other.site, other.agent));
}

void SharedHistory::requireWritten(const Piece &piece) {
  // The write may be yet to come, and then the race is the better report.
  if (Bytes blank = piece.bytes & ~piece.granule.written)
    piece.origin.thread.program->suspect(
        piece.origin.site, piece.origin.thread,
        formatv(
            "{0} reads byte {1} of shared memory{2}, which was never written",
            piece.origin.site.what, piece.start + std::countr_zero(blank),
            ofCta(piece.origin.thread, piece.owner)));
}

void SharedHistory::requireAWriteSeen(const Piece &piece) {
  Bytes unseen = piece.bytes;
  for (const Record &write : piece.granule.writes) {
    if (write.bytes & unseen && piece.follows(write))
      unseen &= ~write.bytes;
    if (!unseen)
      return;
  }
  requireSeen(piece, piece.granule.writes, unseen);
}

void SharedHistory::requireSeen(const Piece &piece, const Records &records,
                                Bytes bytes) {
  for (const Record &other : records)
    if (other.bytes & bytes && !piece.follows(other))
      failRace(piece, other, other.bytes & bytes);
}

void SharedHistory::requireFenced(const Piece &piece, const Records &records) {
  Thread &thread = piece.origin.thread;
  const Launch &launch = *thread.program->launch;
  Bytes fenced = 0;
  for (const Record &write : records)
    if (write.agent.engine() == Engine::BulkLoads ||
        thread.knows.hasFenced(write.agent, write.time, piece.owner) ||
        (write.agent.engine() == Engine::Copies &&
         !launch.inspection.copiesNeedFences) ||
        (!launch.inspection.strictTcgen05 &&
         StringRef(write.site->what).starts_with("tcgen05.alloc")))
      fenced |= write.bytes;
  for (const Record &write : records)
    if (Bytes bare = write.bytes & piece.bytes & ~fenced)
      thread.program->fail(piece.origin.site, thread,
                           formatv("{0} {1} byte {2} of shared memory with no "
                                   "fence.proxy.async since it was written",
                                   piece.origin.site.what, piece.verb,
                                   piece.start + std::countr_zero(bare)),
                           describeOther(thread, *write.site, write.agent));
}

void SharedHistory::read(const Origin &origin, uint32_t offset,
                         uint32_t bytes) {
  split(origin, offset, bytes, "reads", [&](const Piece &piece) {
    Granule &granule = piece.granule;
    requireWritten(piece);
    requireAWriteSeen(piece);
    requireSeen(piece, granule.updates, piece.bytes);
    if (origin.engine != Engine::Thread && origin.engine != Engine::DataMover) {
      requireFenced(piece, granule.writes);
      requireFenced(piece, granule.updates);
    } else if (!granule.updates.empty()) {
      dropSettled(granule.updates);
    }
    append(granule.reads, piece.record());
  });
}

void SharedHistory::write(const Origin &origin, uint32_t offset,
                          ArrayRef<uint8_t> data) {
  split(origin, offset, data.size(), "writes", [&](const Piece &piece) {
    Granule &granule = piece.granule;
    // Drops what this write follows, and gives the bytes where others remain.
    auto supersede = [&](Records &records) {
      Bytes contested = 0;
      for (Record &other : records) {
        if (!(other.bytes & piece.bytes))
          continue;
        if (piece.follows(other))
          other.bytes &= ~piece.bytes;
        contested |= other.bytes & piece.bytes;
      }
      llvm::erase_if(records, [](const Record &other) { return !other.bytes; });
      return contested;
    };
    Bytes repeated = supersede(granule.writes), differing = 0;
    for (unsigned rest = repeated; rest; rest &= rest - 1) {
      uint32_t at = piece.start + std::countr_zero(rest);
      if (memory[at] != data[at - offset])
        differing |= rest & -rest;
    }
    if (differing)
      requireSeen(piece, granule.writes, differing);
    if (Bytes contested = supersede(granule.reads) & ~repeated)
      requireSeen(piece, granule.reads, contested);
    if (Bytes contested = supersede(granule.updates))
      requireSeen(piece, granule.updates, contested);
    granule.writes.push_back(piece.record());
    granule.written |= piece.bytes;
  });
}

/// Requires that the piece follows every access to its bytes, and drops them.
void SharedHistory::supersedeAll(const Piece &piece) {
  Granule &granule = piece.granule;
  std::array lists{&granule.writes, &granule.reads, &granule.updates};
  for (Records *records : lists)
    requireSeen(piece, *records, piece.bytes);
  if (piece.origin.engine == Engine::BulkLoads) {
    requireFenced(piece, granule.writes);
    requireFenced(piece, granule.updates);
  }
  for (Records *records : lists) {
    for (Record &other : *records)
      other.bytes &= ~piece.bytes;
    llvm::erase_if(*records, [](const Record &other) { return !other.bytes; });
  }
}

void SharedHistory::writeInBulk(const Origin &origin, uint32_t offset,
                                uint32_t bytes) {
  split(origin, offset, bytes, "writes", [&](const Piece &piece) {
    supersedeAll(piece);
    piece.granule.writes.push_back(piece.record());
    piece.granule.written |= piece.bytes;
  });
}

void SharedHistory::reserve(const Origin &origin, uint32_t offset,
                            uint32_t bytes) {
  split(origin, offset, bytes, "writes", [&](const Piece &piece) {
    supersedeAll(piece);
    piece.granule.written &= ~piece.bytes;
  });
}

void SharedHistory::excuse(const Origin &origin, uint32_t offset,
                           uint32_t bytes) {
  split(origin, offset, bytes, "writes",
        [](const Piece &piece) { piece.granule.written |= piece.bytes; });
}

void SharedHistory::accessStrongly(const Origin &origin, uint32_t offset,
                                   uint32_t bytes, bool reads, bool writes) {
  const char *verb = writes ? "writes" : "reads";
  split(origin, offset, bytes, verb, [&](const Piece &piece) {
    Granule &granule = piece.granule;
    requireAWriteSeen(piece);
    // A volatile read may be waiting for the first write.
    if (!writes)
      return;
    if (reads)
      requireWritten(piece);
    dropSettled(granule.reads);
    requireSeen(piece, granule.reads, piece.bytes);
    append(granule.updates, piece.record());
    granule.written |= piece.bytes;
  });
}

} // namespace tilewright::simulator
