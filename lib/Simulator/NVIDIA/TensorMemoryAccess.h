//===- TensorMemoryAccess.h - What a warp does to tensor memory -*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_TENSORMEMORYACCESS_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_TENSORMEMORYACCESS_H

#include "TensorCore.h"

namespace tilewright::simulator::nvidia {

struct AllocationSite : GroupSite {
  enum Action : uint8_t { Allocate, Deallocate, Relinquish } action;
  /// Of the word that receives an allocation's address.
  Space space;
};

/// `address` is that word's, or the one to free. In a pair, each CTA's warp
/// waits for the other's, which orders no access.
void manageTensorMemory(Thread &thread, const AllocationSite &site,
                        uint64_t address, uint64_t columns);

struct TensorMoveSite : Site {
  enum Shape : uint8_t { S32x32, S16x64, S16x128, S16x256, S16x32x2 } shape;
  unsigned registers;
  /// Whether a register is the low halves of two cells.
  bool packs;
  bool stores;
  /// For 16x32bx2, the columns from the first access to the second.
  unsigned split = 0;
};

/// `tcgen05.ld` and `tcgen05.st`, with the registers in the exchange buffer.
void moveTensorMemory(Thread &thread, const TensorMoveSite &site,
                      uint64_t address);
void awaitTensorMoves(Thread &thread, const Site &site, uint64_t stores);
void fenceTensorWork(Thread &thread, const Site &site, uint64_t isAfter);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_TENSORMEMORYACCESS_H
