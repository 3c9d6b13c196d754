//===- TensorMemory.h - One CTA's tensor memory -----------------*- C++ -*-===//
//
// 128 lanes of 512 cells of 32 bits, allocated by columns. The highest free
// columns are given out, so that a kernel which ignores its base shows.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_TENSORMEMORY_H
#define TILEWRIGHT_SIMULATOR_TENSORMEMORY_H

#include "TensorHistory.h"

namespace tilewright::simulator {

struct TensorAddress {
  explicit TensorAddress(uint32_t bits)
      : lane(bits >> 16), column(bits & 0xFFFF) {}
  unsigned lane, column;
};

class TensorMemory {
public:
  void reset(unsigned rank);

  /// Ends the program unless every instruction names the same `cta_group`, and
  /// the cluster is made of such groups.
  void joinGroup(Thread &thread, const Site &site, unsigned ctas);
  /// Gives the address.
  uint32_t allocate(Thread &thread, const Site &site, uint64_t columns);
  void deallocate(Thread &thread, const Site &site, uint32_t address,
                  uint64_t columns);
  void relinquish(const Site &site) { relinquished = &site; }
  /// The last thread of the CTA is exiting.
  void requireFreed(Thread &thread) const;
  bool isUsed() const { return group != 0; }

  /// These end the program if the region is not allocated, or is in a race.
  void read(const TensorHistory::Origin &origin, TensorRegion region);
  void write(const TensorHistory::Origin &origin, TensorRegion region,
             bool repeats = false);
  void requireAllocated(const TensorHistory::Origin &origin,
                        TensorRegion region) const;
  /// The cells that follow it are the rest of its lane.
  uint32_t &at(unsigned lane, unsigned column) {
    return cells[size_t(lane) * TensorColumns + column];
  }

  TensorHistory history;
  /// An instruction that waits for the other CTA of the pair to run it too.
  struct Request {
    const Site *site = nullptr;
    Thread *thread = nullptr;
    uint32_t address = 0, columns = 0;
  } request;

private:
  struct Allocation {
    unsigned column, columns;
    const Site *site;
    const Thread *thread;
  };
  const Allocation *find(unsigned column) const;

  unsigned owner = 0, group = 0, lastRequest = TensorColumns;
  const Site *relinquished = nullptr, *firstOfGroup = nullptr;
  std::vector<Allocation> allocations;
  /// Empty until the first allocation.
  std::vector<uint32_t> cells;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_TENSORMEMORY_H
