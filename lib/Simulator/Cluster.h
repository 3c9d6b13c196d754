//===- Cluster.h - What joins the CTAs of one program -----------*- C++ -*-===//
//
// The cluster's barrier, and the lifetime of each CTA's shared memory. A phase
// of the barrier ends when every thread has arrived or exited. Phases are
// numbered from 1, and each thread arrives and waits once in each.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_CLUSTER_H
#define TILEWRIGHT_SIMULATOR_CLUSTER_H

#include "Kernel.h"
#include "Ordering.h"

#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace tilewright::simulator {

struct Cta;
class Program;

class Cluster {
public:
  /// An instruction that a thread ran in some phase.
  struct Event {
    uint64_t phase = 0;
    const Site *site = nullptr;
    const Thread *thread = nullptr;
  };

  explicit Cluster(Program &program) : program(program) {}

  void reset();

  /// A fence that makes the thread's next arrival release what it knows now,
  /// even if that arrival is relaxed.
  void fence(Thread &thread, Reach reach);
  /// `isAligned` promises that a warp's lanes run the same instruction.
  void arrive(Thread &thread, const Site &site, bool isAligned, bool releases);
  void wait(Thread &thread, const Site &site, bool isAligned);
  /// The thread accesses the shared memory of `owner`, which is not its CTA.
  void visit(Thread &thread, const Site &site, const Cta &owner);
  /// The same for an access that `owner` may also await on an mbarrier, which
  /// has to keep the result.
  Event reach(Thread &thread, const Site &site, const Cta &owner);
  /// The CTAs that a multicast's mask names.
  llvm::SmallVector<Cta *, 16> select(Thread &thread, const Site &site,
                                      uint64_t mask);
  /// The thread has just been counted out of its CTA and its program.
  void noteExit(Thread &thread);

  bool isWaiting(const Thread &thread) const;
  /// The threads that the current phase still needs.
  unsigned countMissing() const { return missing; }

private:
  struct Member {
    /// What its threads have released in the current phase, by `Reach`.
    std::array<Signal, Reaches> released;
    /// The last phase whose end one of its threads has waited for.
    uint64_t awaited = 0;
    /// The access by a peer that it has to outlive for longest.
    Event lastVisit;
  };

  void requireAligned(Event &first, Event event);
  void endPhase();
  [[noreturn]] void failEarlyExit(const Event &visit, const Cta &owner);

  Program &program;
  std::vector<Member> members;
  /// By thread and `Reach`. Empty until the first fence.
  std::vector<std::array<std::optional<Knowledge>, Reaches>> fences;
  /// By warp: its latest aligned arrival, and its latest aligned wait.
  std::vector<Event> arrivals, waits;
  std::vector<Thread *> waiters;
  /// The last phase that has ended, if the program tracks order.
  PhaseRef last;
  uint64_t ended = 0;
  unsigned missing = 0;
  /// Null until a thread arrives in the current phase.
  const Site *firstArrival = nullptr;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_CLUSTER_H
