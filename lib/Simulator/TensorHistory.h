//===- TensorHistory.h - Races in tensor memory -----------------*- C++ -*-===//
//
// Every access to tensor memory is asynchronous. A warp's loads and stores end
// at its waits. A thread's products and copies end where a commit reports to an
// mbarrier, though most run in the order of their issue. Another thread may
// rely on either only across a fence on each side of the synchronisation.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_TENSORHISTORY_H
#define TILEWRIGHT_SIMULATOR_TENSORHISTORY_H

#include "Kernel.h"
#include "Ordering.h"

#include "llvm/ADT/SmallVector.h"

namespace tilewright::simulator {

constexpr unsigned TensorLanes = 128, TensorColumns = 512;

/// Cells of tensor memory.
struct TensorRegion {
  unsigned lane, lanes, column, columns;
};

class TensorHistory {
public:
  struct Origin {
    Thread &thread;
    const Site &site;
    /// `TensorLoads`, `TensorStores` or `TensorCore`.
    Engine engine;
    uint32_t time;
    /// For a product, a nonzero name for its accumulator and shape.
    uint64_t product = 0;
  };

  /// Forgets everything. The memory belongs to the CTA with that `rank`.
  void reset(unsigned rank);

  // These are for the threads of this CTA.

  /// Starts an instruction of the thread, or a load or a store of its warp.
  Origin issue(Thread &thread, const Site &site, Engine engine);
  void await(Thread &thread, Engine engine);
  /// The time of the thread's last product or copy, or 0.
  uint32_t lastIssue(const Thread &thread) const;
  /// `tcgen05.fence::before_thread_sync` and `::after_thread_sync`.
  void fenceBefore(Thread &thread) const;
  void fenceAfter(const Thread &thread);

  // These are for any thread's accesses to this CTA's memory, within bounds.

  /// The columns become allocated, and hold nothing.
  void clear(unsigned column, unsigned columns);
  void read(const Origin &origin, TensorRegion region);
  /// A store that `repeats` what is there does not race with another store.
  void write(const Origin &origin, TensorRegion region, bool repeats = false);
  /// The thread's warp is about to free the columns.
  void requireIdle(Thread &thread, const Site &site, unsigned column,
                   unsigned columns);

private:
  static constexpr unsigned GranuleLanes = 16;

  struct Record {
    const Site *site;
    uint64_t product;
    uint32_t time;
    Agent agent;
  };
  using Records = llvm::SmallVector<Record, 1>;
  /// Part of one column.
  struct Granule {
    /// Several writes gave the same values.
    Records writes, reads;
    /// A bit for each lane.
    uint16_t written = 0;
  };
  class Checker;

  template <typename Visit>
  void split(TensorRegion region, Visit visit);
  uint32_t &clockOf(Agent agent);

  unsigned owner = 0, issuers = 0;
  std::vector<Granule> granules;
  /// For each of the three engines, by slot.
  std::array<std::array<uint32_t, Agent::TensorSlots>, 3> issued{};
  /// By thread: what it knew at its last fence after a synchronisation.
  std::vector<std::optional<Knowledge>> fences;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_TENSORHISTORY_H
