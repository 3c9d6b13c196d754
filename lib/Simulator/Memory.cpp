//===- Memory.cpp - Checked accesses to memory ----------------------------===//
//
// Every access passes through `resolve`, which is therefore the one place that
// keeps a kernel away from the rest of the process.
//
//===----------------------------------------------------------------------===//

#include "Memory.h"

#include "Program.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace tilewright::simulator {
namespace {

bool fits(uint64_t offset, uint64_t bytes, uint64_t size) {
  return offset <= size && bytes <= size - offset;
}

[[noreturn]] void failAccess(Thread &thread, const Site &site, uint64_t bytes,
                             const Twine &problem) {
  thread.program->fail(site, thread,
                       Twine(site.what) + " of " + Twine(bytes) + " bytes " +
                           problem);
}

[[noreturn]] void failOutsideArguments(Thread &thread, const Site &site,
                                       uint64_t address, uint64_t bytes) {
  const runtime::ArgumentSpan *nearest = nullptr;
  uint64_t least = uint64_t(1) << 36;
  for (const auto &span : thread.program->launch->config.spans) {
    uint64_t distance = address < span.begin  ? span.begin - address
                        : address >= span.end ? address - span.end
                                              : 0;
    if (distance < least) {
      least = distance;
      nearest = &span;
    }
  }
  if (!nearest)
    failAccess(thread, site, bytes,
               "is out of bounds: address 0x" + Twine::utohexstr(address) +
                   " is in no argument");
  failAccess(thread, site, bytes,
             "is out of bounds: it starts at byte " +
                 Twine(int64_t(address - nearest->begin)) + " of '" +
                 nearest->name + "', which has " +
                 Twine(nearest->end - nearest->begin) + " bytes");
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

template <typename T>
T update(const AtomicSite &site, uint8_t *place, T value, T expected) {
  std::atomic_ref<T> cell(*reinterpret_cast<T *>(place));
  T old = cell.load();
  while (!cell.compare_exchange_weak(old, combine(site, old, value, expected)))
    ;
  return old;
}

} // namespace

uint8_t *resolve(Thread &thread, const Site &site, Access access,
                 uint64_t address, bool writes) {
  Program &program = *thread.program;
  const Kernel &kernel = program.launch->kernel;
  auto inWindow = [&](uint64_t window) {
    return (address - window) >> 32 == 0;
  };
  if (access.space == Space::Generic) {
    access.space = inWindow(SharedWindow)  ? Space::Shared
                   : inWindow(LocalWindow) ? Space::Local
                                           : Space::Global;
    address -= windowOf(access.space);
  }
  if (address & (access.alignment - 1))
    failAccess(thread, site, access.bytes,
               "is misaligned: address 0x" + Twine::utohexstr(address) +
                   " is not a multiple of " + Twine(access.alignment));

  auto within = [&](const char *memory, uint64_t offset, uint64_t size) {
    if (!fits(offset, access.bytes, size))
      failAccess(thread, site, access.bytes,
                 "is out of bounds: it starts at byte " +
                     Twine(int64_t(offset)) + " of " + memory +
                     " memory, which has " + Twine(size) + " bytes");
    return offset;
  };
  if (access.space == Space::Shared)
    return program.shared.data() +
           within("shared", address - SharedBase, program.shared.size());
  if (access.space == Space::Local)
    return program.local.data() + thread.index * kernel.localBytes +
           within("local", address, kernel.localBytes);
  const runtime::ArgumentSpan *readOnly = nullptr;
  for (const runtime::ArgumentSpan &span : program.launch->config.spans)
    if (fits(address - span.begin, access.bytes, span.end - span.begin)) {
      if (!writes || !span.readOnly)
        return reinterpret_cast<uint8_t *>(address);
      readOnly = &span;
    }
  if (readOnly)
    failAccess(thread, site, access.bytes,
               "writes to '" + readOnly->name + "', which is read-only");
  if (!inWindow(ConstantWindow))
    failOutsideArguments(thread, site, address, access.bytes);
  if (writes)
    failAccess(thread, site, access.bytes, "writes to constant memory");
  return const_cast<uint8_t *>(kernel.constants.data()) +
         within("constant", address - ConstantWindow, kernel.constants.size());
}

uint64_t loadScalar(Thread &thread, const AccessSite &site, uint64_t address) {
  const uint8_t *place = resolve(thread, site, site.access, address, false);
  uint64_t value = 0;
  copy(&value, place, site.access.bytes);
  return value;
}

void storeScalar(Thread &thread, const AccessSite &site, uint64_t address,
                 uint64_t value) {
  copy(resolve(thread, site, site.access, address, true), &value,
       site.access.bytes);
}

void loadVector(Thread &thread, const AccessSite &site, uint64_t address) {
  copy(thread.exchange, resolve(thread, site, site.access, address, false),
       site.access.bytes);
}

void storeVector(Thread &thread, const AccessSite &site, uint64_t address) {
  copy(resolve(thread, site, site.access, address, true), thread.exchange,
       site.access.bytes);
}

uint64_t updateAtomically(Thread &thread, const AtomicSite &site,
                          uint64_t address, uint64_t value, uint64_t expected) {
  uint8_t *place = resolve(thread, site, site.access, address, true);
  switch (site.access.bytes) {
  case 1:
    return update<uint8_t>(site, place, value, expected);
  case 2:
    return update<uint16_t>(site, place, value, expected);
  case 4:
    return update<uint32_t>(site, place, value, expected);
  default:
    return update<uint64_t>(site, place, value, expected);
  }
}

void moveBytes(Thread &thread, const Site &site, uint64_t target,
               uint64_t source, uint64_t bytes) {
  Access access{Space::Generic, bytes, 1};
  if (bytes)
    std::memmove(resolve(thread, site, access, target, true),
                 resolve(thread, site, access, source, false), bytes);
}

void fillBytes(Thread &thread, const Site &site, uint64_t target,
               uint64_t value, uint64_t bytes) {
  if (bytes)
    std::memset(resolve(thread, site, {Space::Generic, bytes, 1}, target, true),
                int(value), bytes);
}

void startCopy(Thread &thread, const AccessSite &site, uint64_t target,
               uint64_t source, uint64_t sourceBytes) {
  uint64_t bytes = site.access.bytes;
  if (sourceBytes > bytes)
    failAccess(thread, site, bytes,
               "has a source size of " + Twine(sourceBytes));
  AsyncCopy work{resolve(thread, site, site.access, target, true), nullptr,
                 uint32_t(bytes), uint32_t(sourceBytes)};
  if (sourceBytes)
    work.source = resolve(thread, site, {Space::Global, sourceBytes, bytes},
                          source, false);
  std::memset(work.target, Poison, bytes);
  thread.copies.add(work);
}

void commitCopies(Thread &thread, const Site &) { thread.copies.commit(); }

void awaitCopies(Thread &thread, const Site &, uint64_t pendingGroups) {
  for (const AsyncCopy &work : thread.copies.due(pendingGroups)) {
    if (work.sourceBytes < work.bytes)
      std::memset(work.target, 0, work.bytes);
    if (work.sourceBytes)
      copy(work.target, work.source, work.sourceBytes);
  }
  thread.copies.retire(pendingGroups);
}

} // namespace tilewright::simulator
