//===- Memory.h - Checked accesses to memory --------------------*- C++ -*-===//
//
// Generated code reaches a kernel's memory through these models alone.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_MEMORY_H
#define TILEWRIGHT_SIMULATOR_MEMORY_H

#include "Arguments.h"
#include "Kernel.h"
#include "Numbers.h"

namespace tilewright::simulator {

struct Cta;

struct Access {
  Space space;
  uint64_t bytes;
  /// A power of two.
  uint64_t alignment;
  /// Atomic or volatile.
  bool isStrong = false;
};

struct AccessSite : Site {
  Access access;
};

enum class AtomicOp : uint8_t {
  Exchange,
  CompareExchange,
  Add,
  Sub,
  And,
  Or,
  Xor,
  SignedMin,
  SignedMax,
  UnsignedMin,
  UnsignedMax,
  Increment,
  Decrement,
  Float,
};

struct AtomicSite : AccessSite {
  AtomicOp op;
  /// What `AtomicOp::Float` computes.
  FloatInstruction arithmetic;
};

/// A copy in flight.
struct AsyncCopy {
  uint8_t *target;
  const uint8_t *source;
  uint32_t bytes, time = 0;
  /// If the target is global: the instruction, and its logical program.
  const Site *store = nullptr;
  uint64_t worksFor = 0;
};

/// These end the program if the access is misaligned, out of bounds or in a
/// race. A read gives the host's address of the bytes.
const uint8_t *readBytes(Thread &thread, const Site &site, Access access,
                         Pointer pointer);
void writeBytes(Thread &thread, const Site &site, Access access,
                Pointer pointer, const void *data);
/// A read of shared memory by the matrix instruction that the warp is issuing.
const uint8_t *readForProduct(Thread &thread, const Site &site,
                              uint64_t address, uint64_t bytes);

struct SharedPlace {
  Cta *cta;
  uint32_t offset;
};
/// Checks only the bounds and the alignment of an access to shared memory.
SharedPlace locateShared(Thread &thread, const Site &site, Access access,
                         uint64_t address);
/// The same for global memory, where a write also needs a writable array.
uint8_t *locateGlobal(Thread &thread, const Site &site, Access access,
                      Pointer pointer, bool writes);
/// Makes an atomic update, unchecked. Gives the old value and the new.
std::pair<uint64_t, uint64_t> applyAtomic(const AtomicSite &site,
                                          uint8_t *place, uint64_t value,
                                          uint64_t expected = 0);

// An `origin` is that of a `Pointer`.

/// Move at most eight bytes, as a value.
uint64_t loadScalar(Thread &thread, const AccessSite &site, uint64_t address,
                    uint64_t origin);
void storeScalar(Thread &thread, const AccessSite &site, uint64_t address,
                 uint64_t origin, uint64_t value);
/// Move the start of the thread's exchange buffer.
void loadVector(Thread &thread, const AccessSite &site, uint64_t address,
                uint64_t origin);
void storeVector(Thread &thread, const AccessSite &site, uint64_t address,
                 uint64_t origin);
/// Returns the old value. `expected` is for `AtomicOp::CompareExchange`.
uint64_t updateAtomically(Thread &thread, const AtomicSite &site,
                          uint64_t address, uint64_t origin, uint64_t value,
                          uint64_t expected);
/// `memmove` and `memset` on generic addresses.
void moveBytes(Thread &thread, const Site &site, uint64_t target,
               uint64_t source, uint64_t bytes);
void fillBytes(Thread &thread, const Site &site, uint64_t target,
               uint64_t value, uint64_t bytes);
/// `fence.proxy.async`.
void fenceProxies(Thread &thread, const Site &site);

/// Checks a copy of up to 16 bytes from global to shared memory, and makes it
/// at once, the earliest that the rules allow. Zeros follow the source's bytes.
AsyncCopy issueCopy(Thread &thread, const Site &site, Access access,
                    uint64_t target, Pointer source, uint64_t sourceBytes,
                    uint32_t time);
/// Moves a copy's bytes, unchecked. A wait does so for each copy that it
/// covers, the latest that the rules allow.
void land(Thread &thread, const AsyncCopy &work);

/// Issues a copy that joins the thread's open group.
void startCopy(Thread &thread, const AccessSite &site, uint64_t target,
               uint64_t source, uint64_t origin, uint64_t sourceBytes);
void commitCopies(Thread &thread, const Site &site);
void awaitCopies(Thread &thread, const Site &site, uint64_t pendingGroups);
/// Ends all of the thread's copies, without its knowing. Gives the last's time.
uint32_t finishCopies(Thread &thread);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_MEMORY_H
