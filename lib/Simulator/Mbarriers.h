//===- Mbarriers.h - The barrier objects in one CTA's memory ----*- C++ -*-===//
//
// An mbarrier's state is kept here, and its eight bytes only hold a mark that
// shows whether something has overwritten them. It is also an agent, whose time
// counts its phases: the bulk copies that report to it are its accesses.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_MBARRIERS_H
#define TILEWRIGHT_SIMULATOR_MBARRIERS_H

#include "Cluster.h"
#include "Memory.h"

namespace tilewright::simulator {

class Mbarrier {
public:
  Mbarrier(SharedPlace place, unsigned slot);

  /// Makes the mbarrier at `place`, or starts it afresh.
  static void initialize(Thread &thread, const Site &site, SharedPlace place,
                         uint64_t count);
  /// Ends the program unless the thread knows that `place` is an mbarrier.
  static Mbarrier &find(Thread &thread, const Site &site, SharedPlace place);

  void invalidate();
  void expectBytes(Thread &thread, const Site &site, uint64_t bytes);
  /// The phase will publish all that the thread knows, or else the accesses of
  /// one agent up to some time.
  void release(Thread &thread);
  void release(Thread &thread, Agent other, uint32_t until);
  /// What a relaxed arrival publishes.
  void releaseTensorWork(Thread &thread);
  void arrive(Thread &thread, const Site &site, uint64_t count);
  /// A bulk copy has written `bytes`, stamped with `agent` and `now`.
  void land(Thread &thread, const Site &site, uint64_t bytes);
  /// Whether the last phase to end had that parity. If so, the thread learns
  /// what was released to it.
  bool test(Thread &thread, bool parity);
  /// Returns when `test` holds.
  void wait(Thread &thread, const Site &site, bool parity);

  uint32_t now() const { return time; }
  /// What `thread` waits for here, if anything.
  std::string describeWait(const Thread &thread) const;
  /// The latest access by another CTA that no wait here has covered.
  Cluster::Event lastOpenVisit() const;
  /// The same for a bulk copy. Its site is null if there is none.
  Cluster::Event lastOpenCopy() const { return copy.site ? copy : endedCopy; }

  const Agent agent;

private:
  struct Waiter {
    Thread *thread;
    bool parity;
  };
  struct Stamp {
    const Site *site = nullptr;
    Agent agent;
    uint32_t time = 0;
  };

  bool isFull() const { return !pending && expectedBytes == landedBytes; }
  void endPhaseIfFull();
  void wake();
  Phrase describe() const;

  SharedPlace place;
  Stamp initialization;
  bool isValid = false;
  uint32_t time = 0;
  /// Counts from 0 at each initialisation.
  uint64_t phase = 0;
  uint64_t expected = 0, pending = 0, expectedBytes = 0, landedBytes = 0;
  Signal signal;
  Publication published;
  std::vector<Waiter> waiters;
  /// In this phase, and in ended ones that nobody has waited for.
  Cluster::Event visit, endedVisit, copy, endedCopy;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_MBARRIERS_H
