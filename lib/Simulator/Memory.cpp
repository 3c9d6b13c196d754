//===- Memory.cpp - Checked accesses to memory ----------------------------===//
//
// Every access passes through `locate`, which keeps a kernel away from the rest
// of the process. Only a tensor map's array is checked elsewhere, as a whole.
//
//===----------------------------------------------------------------------===//

#include "Memory.h"

#include "Program.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator {
namespace {

bool fits(uint64_t offset, uint64_t bytes, uint64_t size) {
  return offset <= size && bytes <= size - offset;
}

[[noreturn]] void failAccess(Thread &thread, const Site &site, uint64_t bytes,
                             const Twine &problem, const Twine &note = {}) {
  thread.program->fail(
      site, thread,
      Twine(site.what) + " of " + Twine(bytes) + " bytes " + problem, note);
}

/// Where an access lands.
struct Place {
  /// Generic stands for constant memory.
  Space space;
  uint8_t *host;
  /// Within shared memory.
  uint32_t offset = 0;
  Cta *owner = nullptr;
};

bool inWindow(uint64_t address, uint64_t window) {
  return (address - window) >> 32 == 0;
}

/// The CTA that a cluster address names. Leaves the shared address there.
Cta &takeOwner(Thread &thread, const Site &site, uint64_t bytes,
               uint64_t &address) {
  std::optional<unsigned> rank = taggedRank(address, thread.cta->rank);
  if (!rank)
    return *thread.cta;
  std::vector<Cta> &ctas = thread.program->ctas;
  if (*rank >= ctas.size())
    failAccess(
        thread, site, bytes,
        "reaches CTA " + Twine(*rank) + (*rank == MaxRank ? " or above" : "") +
            ", but the cluster has ranks 0 to " + Twine(ctas.size() - 1));
  address &= maskTrailingOnes<uint64_t>(RankShift);
  return ctas[*rank];
}

Place locate(Thread &thread, const Site &site, Access access, Pointer pointer,
             bool writes, bool visits = true) {
  Program &program = *thread.program;
  const Kernel &kernel = program.launch->kernel;
  uint64_t address = pointer.address;
  if (access.space == Space::Generic) {
    access.space = inWindow(address, SharedWindow)  ? Space::Cluster
                   : inWindow(address, LocalWindow) ? Space::Local
                                                    : Space::Global;
    address -= windowOf(access.space);
  }
  if (access.space == Space::Global && !inWindow(address, ConstantWindow))
    return {Space::Global, locateGlobal(thread, site, access, pointer, writes)};
  if (address & (access.alignment - 1))
    failAccess(thread, site, access.bytes,
               formatv("is misaligned: address {0:x} is not a multiple of {1}",
                       address, access.alignment));

  auto within = [&](const char *memory, uint64_t offset, uint64_t size) {
    if (!fits(offset, access.bytes, size))
      failAccess(thread, site, access.bytes,
                 "is out of bounds: it starts at byte " +
                     Twine(int64_t(offset)) + " of " + memory +
                     " memory, which has " + Twine(size) + " bytes");
    return offset;
  };
  if (access.space == Space::Shared || access.space == Space::Cluster) {
    if (access.space == Space::Shared && kernel.ctas > 1 &&
        address >> RankShift == 1)
      address -= OwnCtaTag;
    Cta &owner = access.space == Space::Shared
                     ? *thread.cta
                     : takeOwner(thread, site, access.bytes, address);
    uint32_t offset =
        within("shared", address - SharedBase, owner.shared.size());
    if (&owner != thread.cta && visits)
      program.cluster.visit(thread, site, owner);
    return {Space::Shared, owner.shared.data() + offset, offset, &owner};
  }
  if (access.space == Space::Local)
    return {Space::Local, program.local.data() +
                              thread.number * kernel.localBytes +
                              within("local", address, kernel.localBytes)};
  if (writes)
    failAccess(thread, site, access.bytes, "writes to constant memory");
  if (kernel.hasWaves && address >= HiddenArguments)
    return {Space::Generic,
            reinterpret_cast<uint8_t *>(&program.launch->shape) +
                within("hidden argument", address - HiddenArguments,
                       sizeof(LaunchShape))};
  return {Space::Generic, const_cast<uint8_t *>(kernel.constants.data()) +
                              within("constant", address - ConstantWindow,
                                     kernel.constants.size())};
}

void count(Thread &thread, const Site &site, Place place, uint64_t bytes,
           bool writes) {
  std::optional<Counters> &counters = thread.cta->counters;
  if (counters && place.space == Space::Shared)
    counters->addAccess(thread, site, place.space, place.offset, bytes, writes);
  else if (counters && place.space == Space::Global)
    counters->addAccess(thread, site, place.space,
                        std::bit_cast<uint64_t>(place.host), bytes, writes);
}

SharedHistory::Origin byThread(Thread &thread, const Site &site) {
  return {thread, site, Engine::Thread, thread.knows.now()};
}

/// `memcpy`, with the usual sizes inline.
void copy(void *target, const void *source, uint64_t bytes) {
  switch (bytes) {
  case 2:
    std::memcpy(target, source, 2);
    break;
  case 4:
    std::memcpy(target, source, 4);
    break;
  case 8:
    std::memcpy(target, source, 8);
    break;
  case 16:
    std::memcpy(target, source, 16);
    break;
  default:
    std::memcpy(target, source, bytes);
  }
}

template <typename T>
T combine(const AtomicSite &site, T old, T value, T expected) {
  using Signed = std::make_signed_t<T>;
  switch (site.op) {
  case AtomicOp::Exchange:
    return value;
  case AtomicOp::CompareExchange:
    return old == expected ? value : old;
  case AtomicOp::Add:
    return old + value;
  case AtomicOp::Sub:
    return old - value;
  case AtomicOp::And:
    return old & value;
  case AtomicOp::Or:
    return old | value;
  case AtomicOp::Xor:
    return old ^ value;
  case AtomicOp::SignedMin:
    return std::min<Signed>(old, value);
  case AtomicOp::SignedMax:
    return std::max<Signed>(old, value);
  case AtomicOp::UnsignedMin:
    return std::min(old, value);
  case AtomicOp::UnsignedMax:
    return std::max(old, value);
  case AtomicOp::Increment:
    return old >= value ? 0 : old + 1;
  case AtomicOp::Decrement:
    return old == 0 || old > value ? value : old - 1;
  case AtomicOp::Float:
    break;
  }
  return evaluate(site.arithmetic, old, value);
}

/// Gives the old value and the new.
template <typename T>
std::pair<uint64_t, uint64_t> update(const AtomicSite &site, uint8_t *place,
                                     uint64_t value, uint64_t expected) {
  std::atomic_ref<T> cell(*reinterpret_cast<T *>(place));
  for (T old = cell.load();;)
    if (T next = combine<T>(site, old, value, expected);
        cell.compare_exchange_weak(old, next))
      return {old, next};
}

/// Stores to memory that only this program sees.
void storeOwn(Program &program, uint8_t *place, const void *data,
              uint64_t bytes) {
  if (std::memcmp(place, data, bytes) == 0)
    return;
  program.progress.noteChange();
  std::memmove(place, data, bytes);
}

} // namespace

uint8_t *locateGlobal(Thread &thread, const Site &site, Access access,
                      Pointer pointer, bool writes) {
  const Arguments &arguments = thread.program->launch->arguments;
  const runtime::ArgumentSpan *span = arguments.find(pointer, access.bytes);
  auto help = [&] {
    return arguments.knowsOrigin(pointer)
               ? Twine()
               : Twine("help: if the pointer is to an array that is no "
                       "argument, launch inside `with "
                       "tilewright.simulator.expose(array):`");
  };
  if (!span)
    failAccess(thread, site, access.bytes,
               formatv("is out of bounds: address {0:x} is in no argument",
                       pointer.address),
               help());
  if (!Arguments::holds(*span, pointer.address, access.bytes))
    failAccess(thread, site, access.bytes,
               "is out of bounds: it reaches " +
                   arguments.describeOverrun(*span, pointer.address),
               help());
  if (pointer.address & (access.alignment - 1))
    failAccess(thread, site, access.bytes,
               formatv("is misaligned: address {0:x}, at {1}, is not a "
                       "multiple of {2}",
                       pointer.address, arguments.describe(pointer),
                       access.alignment));
  if (writes && span->readOnly)
    failAccess(thread, site, access.bytes,
               "writes to " + arguments.describe(pointer) +
                   ", which is read-only");
  return std::bit_cast<uint8_t *>(pointer.address);
}

SharedPlace locateShared(Thread &thread, const Site &site, Access access,
                         uint64_t address) {
  Place place = locate(thread, site, access, {address}, /*writes=*/false,
                       /*visits=*/false);
  if (place.space != Space::Shared)
    failAccess(thread, site, access.bytes, "is not to shared memory");
  return {place.owner, place.offset};
}

std::pair<uint64_t, uint64_t> applyAtomic(const AtomicSite &site,
                                          uint8_t *place, uint64_t value,
                                          uint64_t expected) {
  uint64_t bytes = site.access.bytes;
  auto *function = bytes == 1   ? update<uint8_t>
                   : bytes == 2 ? update<uint16_t>
                   : bytes == 4 ? update<uint32_t>
                                : update<uint64_t>;
  return function(site, place, value, expected);
}

const uint8_t *readBytes(Thread &thread, const Site &site, Access access,
                         Pointer pointer) {
  Place place = locate(thread, site, access, pointer, false);
  count(thread, site, place, access.bytes, false);
  if (place.space == Space::Global)
    thread.loops.noteRead(pointer);
  else if (place.space == Space::Shared && access.isStrong)
    place.owner->history.accessStrongly(byThread(thread, site), place.offset,
                                        access.bytes,
                                        /*reads=*/true, /*writes=*/false);
  else if (place.space == Space::Shared)
    place.owner->history.read(byThread(thread, site), place.offset,
                              access.bytes);
  return place.host;
}

void writeBytes(Thread &thread, const Site &site, Access access,
                Pointer pointer, const void *data) {
  Program &program = *thread.program;
  Place place = locate(thread, site, access, pointer, true);
  count(thread, site, place, access.bytes, true);
  const auto *bytes = static_cast<const uint8_t *>(data);
  if (place.space == Space::Global) {
    GlobalWrites &writes = program.launch->writes;
    program.progress.noteGlobalChange();
    program.writer.program = thread.worksFor;
    if (!access.isStrong)
      return writes.write(program.writer, site, pointer, bytes, access.bytes);
    writes.release(program.writer);
    return copy(place.host, data, access.bytes);
  }
  if (place.space == Space::Shared && access.isStrong)
    place.owner->history.accessStrongly(byThread(thread, site), place.offset,
                                        access.bytes, /*reads=*/false,
                                        /*writes=*/true);
  else if (place.space == Space::Shared)
    place.owner->history.write(byThread(thread, site), place.offset,
                               {bytes, access.bytes});
  storeOwn(program, place.host, data, access.bytes);
}

const uint8_t *readForProduct(Thread &thread, const Site &site,
                              uint64_t address, uint64_t bytes) {
  Place place =
      locate(thread, site, {Space::Shared, bytes, bytes}, {address}, false);
  place.owner->history.read(
      {thread, site, Engine::Products, thread.warp->products.openGroup()},
      place.offset, bytes);
  return place.host;
}

static void load(Thread &thread, const AccessSite &site, Pointer pointer,
                 void *target) {
  copy(target, readBytes(thread, site, site.access, pointer),
       site.access.bytes);
  if (site.access.isStrong)
    thread.program->launch->writes.acquire(thread.program->writer);
}

uint64_t loadScalar(Thread &thread, const AccessSite &site, uint64_t address,
                    uint64_t origin) {
  uint64_t value = 0;
  load(thread, site, {address, origin}, &value);
  return value;
}

void storeScalar(Thread &thread, const AccessSite &site, uint64_t address,
                 uint64_t origin, uint64_t value) {
  writeBytes(thread, site, site.access, {address, origin}, &value);
}

void loadVector(Thread &thread, const AccessSite &site, uint64_t address,
                uint64_t origin) {
  load(thread, site, {address, origin}, thread.exchange);
}

void storeVector(Thread &thread, const AccessSite &site, uint64_t address,
                 uint64_t origin) {
  writeBytes(thread, site, site.access, {address, origin}, thread.exchange);
}

uint64_t updateAtomically(Thread &thread, const AtomicSite &site,
                          uint64_t address, uint64_t origin, uint64_t value,
                          uint64_t expected) {
  Program &program = *thread.program;
  GlobalWrites &writes = program.launch->writes;
  uint64_t bytes = site.access.bytes;
  Place place = locate(thread, site, site.access, {address, origin}, true);
  count(thread, site, place, bytes, true);
  bool isGlobal = place.space == Space::Global;
  if (isGlobal)
    writes.release(program.writer);
  else if (place.space == Space::Shared)
    place.owner->history.accessStrongly(byThread(thread, site), place.offset,
                                        bytes,
                                        /*reads=*/true, /*writes=*/true);
  auto [old, next] = applyAtomic(site, place.host, value, expected);
  if (isGlobal) {
    writes.acquire(program.writer);
    thread.loops.noteRead({address, origin});
  }
  if (old != next && isGlobal)
    program.progress.noteGlobalChange();
  else if (old != next)
    program.progress.noteChange();
  return old;
}

void moveBytes(Thread &thread, const Site &site, uint64_t target,
               uint64_t source, uint64_t bytes) {
  Access access{Space::Generic, bytes, 1};
  if (bytes)
    writeBytes(thread, site, access, {target},
               readBytes(thread, site, access, {source}));
}

void fillBytes(Thread &thread, const Site &site, uint64_t target,
               uint64_t value, uint64_t bytes) {
  if (bytes)
    locate(thread, site, {Space::Generic, bytes, 1}, {target}, true);
  std::array<uint8_t, 256> run;
  run.fill(value);
  for (uint64_t done = 0; done < bytes; done += run.size())
    writeBytes(thread, site,
               {Space::Generic, std::min(run.size(), bytes - done), 1},
               {target + done}, run.data());
}

void fenceProxies(Thread &thread, const Site &) { thread.knows.fence(); }

AsyncCopy issueCopy(Thread &thread, const Site &site, Access access,
                    uint64_t target, Pointer source, uint64_t sourceBytes,
                    uint32_t time) {
  uint64_t bytes = access.bytes;
  if (sourceBytes > bytes)
    failAccess(thread, site, bytes,
               "has a source size of " + Twine(sourceBytes));
  Place place = locate(thread, site, access, {target}, true);
  count(thread, site, place, bytes, true);
  AsyncCopy work{place.host, nullptr, uint32_t(sourceBytes), time};
  std::array<uint8_t, 16> data{};
  if (sourceBytes) {
    work.source = readBytes(
        thread, site, {Space::Global, sourceBytes, access.alignment}, source);
    copy(data.data(), work.source, sourceBytes);
  }
  place.owner->history.write({thread, site, Engine::Copies, work.time},
                             place.offset, {data.data(), bytes});
  storeOwn(*thread.program, place.host, data.data(), bytes);
  return work;
}

void land(Thread &thread, const AsyncCopy &work) {
  Program &program = *thread.program;
  if (work.store) {
    program.progress.noteGlobalChange();
    program.writer.program = work.worksFor;
    program.launch->writes.write(program.writer, *work.store,
                                 {std::bit_cast<uint64_t>(work.target)},
                                 work.source, work.bytes);
  } else if (work.bytes) {
    storeOwn(program, work.target, work.source, work.bytes);
  }
}

void startCopy(Thread &thread, const AccessSite &site, uint64_t target,
               uint64_t source, uint64_t origin, uint64_t sourceBytes) {
  thread.copies.add(issueCopy(thread, site, site.access, target,
                              {source, origin}, sourceBytes,
                              ++thread.copiesStarted));
}

void commitCopies(Thread &thread, const Site &) { thread.copies.commit(); }

static void finish(Thread &thread, const AsyncCopy &work) {
  if (work.time <= thread.copiesFinished)
    return;
  thread.copiesFinished = work.time;
  land(thread, work);
}

void awaitCopies(Thread &thread, const Site &, uint64_t pendingGroups) {
  for (const AsyncCopy &work : thread.copies.due(pendingGroups)) {
    finish(thread, work);
    thread.knows.complete(Engine::Copies, work.time);
  }
  thread.copies.retire(pendingGroups);
}

uint32_t finishCopies(Thread &thread) {
  ArrayRef<AsyncCopy> all = thread.copies.all();
  for (const AsyncCopy &work :
       all.take_back(thread.copiesStarted - thread.copiesFinished))
    finish(thread, work);
  return thread.copiesStarted;
}

} // namespace tilewright::simulator
