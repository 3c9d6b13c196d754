//===- Memory.h - Checked accesses to memory --------------------*- C++ -*-===//
//
// Generated code reaches a kernel's memory through these models alone.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_MEMORY_H
#define TILEWRIGHT_SIMULATOR_MEMORY_H

#include "Kernel.h"
#include "Numbers.h"

namespace tilewright::simulator {

struct Access {
  Space space;
  uint64_t bytes;
  /// A power of two.
  uint64_t alignment;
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

/// The host address of an access by `thread`. Ends the program if the access is
/// misaligned or out of bounds.
uint8_t *resolve(Thread &thread, const Site &site, Access access,
                 uint64_t address, bool writes);

/// Move at most eight bytes, as a value.
uint64_t loadScalar(Thread &thread, const AccessSite &site, uint64_t address);
void storeScalar(Thread &thread, const AccessSite &site, uint64_t address,
                 uint64_t value);
/// Move the start of the thread's exchange buffer.
void loadVector(Thread &thread, const AccessSite &site, uint64_t address);
void storeVector(Thread &thread, const AccessSite &site, uint64_t address);
/// Returns the old value. `expected` is for `AtomicOp::CompareExchange`.
uint64_t updateAtomically(Thread &thread, const AtomicSite &site,
                          uint64_t address, uint64_t value, uint64_t expected);
/// `memmove` and `memset` on generic addresses.
void moveBytes(Thread &thread, const Site &site, uint64_t target,
               uint64_t source, uint64_t bytes);
void fillBytes(Thread &thread, const Site &site, uint64_t target,
               uint64_t value, uint64_t bytes);

/// Starts a copy from global to shared memory. The target holds poison until
/// the wait that covers the copy, so both an early read and an early refill
/// show.
void startCopy(Thread &thread, const AccessSite &site, uint64_t target,
               uint64_t source, uint64_t sourceBytes);
void commitCopies(Thread &thread, const Site &site);
void awaitCopies(Thread &thread, const Site &site, uint64_t pendingGroups);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_MEMORY_H
