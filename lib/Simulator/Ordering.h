//===- Ordering.h - Happens-before among threads ----------------*- C++ -*-===//
//
// Vector clocks, shared between the threads that leave a barrier together. So a
// barrier costs one clock, however many threads pass it.
//
// Each engine that works for a thread is an agent with a time of its own. Its
// accesses are stamped when they are issued, and the thread learns of them only
// at the wait that covers them.
//
// The lanes of a wave have all their agents in common. Their own accesses are
// like an engine's too: nobody else learns of them before a wait.
//
// A clock has the agents of one CTA, and those of a peer only once an mbarrier
// has told of them. What the cluster's barrier tells is the last `Phase` that a
// thread knows of.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_ORDERING_H
#define TILEWRIGHT_SIMULATOR_ORDERING_H

#include "llvm/ADT/IntrusiveRefCntPtr.h"

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace tilewright::simulator {

/// A thread's time counts its releases, and that of its copies counts them. The
/// time of bulk loads counts their mbarrier's phases. Products and bulk stores
/// count groups. A wave's time counts its waits, and that of its copies and its
/// data mover their instructions. The rest count the instructions that use
/// tensor memory.
enum class Engine : uint8_t {
  Thread,
  Copies,
  Products,
  BulkStores,
  BulkLoads,
  DataMover,
  TensorCore,
  TensorLoads,
  TensorStores,
  /// As much of the last three as a fence lets other threads rely on.
  FencedCore,
  FencedLoads,
  FencedStores
};
constexpr unsigned Engines = 12;

struct Agent {
  /// Every thread has the first engines. Few have the others, whose agents take
  /// slots as they are first needed.
  static constexpr unsigned PerThread = 3, Slots = 128, TensorSlots = 32;
  static constexpr unsigned FirstTensor = unsigned(Engine::TensorCore),
                            BulkSlots = (FirstTensor - PerThread) * Slots,
                            AllSlots = BulkSlots +
                                       (Engines - FirstTensor) * TensorSlots;
  static size_t countFor(unsigned threads) {
    return AllSlots + size_t(threads) * PerThread;
  }
  static Agent inSlot(unsigned rank, Engine engine, unsigned slot) {
    Agent agent;
    agent.index = slot + (engine < Engine::TensorCore
                              ? (unsigned(engine) - PerThread) * Slots
                              : BulkSlots + (unsigned(engine) - FirstTensor) *
                                                TensorSlots);
    agent.rank = rank;
    return agent;
  }

  Agent() = default;
  Agent(unsigned rank, unsigned thread, Engine engine)
      : index(AllSlots + thread * PerThread + unsigned(engine)), rank(rank) {}
  bool hasThread() const { return index >= AllSlots; }
  unsigned thread() const { return (index - AllSlots) / PerThread; }
  /// For an engine of tensor memory, or the wave of a data mover.
  unsigned slot() const { return index % TensorSlots; }
  Engine engine() const {
    return Engine(hasThread() ? (index - AllSlots) % PerThread
                  : index < BulkSlots
                      ? PerThread + index / Slots
                      : FirstTensor + (index - BulkSlots) / TensorSlots);
  }
  bool operator==(Agent other) const {
    return std::bit_cast<uint16_t>(*this) == std::bit_cast<uint16_t>(other);
  }

  /// Within the CTA of that rank.
  uint16_t index : 12 = 0;
  uint16_t rank : 4 = 0;
};

/// The accesses that a release to the cluster covers: those to the shared
/// memory of the releasing thread's CTA, or those to any CTA's.
enum class Reach : uint8_t { OwnMemory, Cluster };
constexpr unsigned Reaches = 2;

struct Clock;

/// All that was released to the cluster's barrier up to the end of one phase.
class Phase : public llvm::RefCountedBase<Phase> {
public:
  /// Starts from `previous`, which may be null. `threads` is for one CTA.
  Phase(const Phase *previous, unsigned ctas, unsigned threads);
  void include(const Clock &clock, unsigned rank, Reach reach);

  /// Of an access to the shared memory of the CTA with the rank `owner`.
  bool hasSeen(Agent agent, uint32_t time, unsigned owner) const {
    return time <= seen[rowOf(agent, owner)][agent.index];
  }
  bool hasFenced(Agent agent, uint32_t time, unsigned owner) const {
    return time <= fenced[rowOf(agent, owner)][agent.index];
  }

  const uint64_t number;

private:
  static unsigned rowOf(Agent agent, unsigned owner) {
    return agent.rank * Reaches +
           unsigned(agent.rank == owner ? Reach::OwnMemory : Reach::Cluster);
  }

  /// As in a clock, with a row for each CTA and `Reach`.
  std::vector<std::vector<uint32_t>> seen, fenced;
};
using PhaseRef = llvm::IntrusiveRefCntPtr<const Phase>;

/// Moves `phase` on to `other`, if that is later. Null is earliest.
inline void advance(PhaseRef &phase, const PhaseRef &other) {
  if (other && (!phase || phase->number < other->number))
    phase = other;
}

/// For each agent of a CTA, the time up to which its accesses are in the past.
struct Times {
  std::vector<uint32_t> seen;
  /// The same, for the accesses that a proxy fence has followed.
  std::vector<uint32_t> fenced;
};

struct Clock : llvm::RefCountedBase<Clock>, Times {
  Clock(unsigned rank, unsigned threads) : rank(rank) {
    fenced = seen = std::vector<uint32_t>(Agent::countFor(threads));
  }
  /// Null if nothing is known of that CTA.
  const Times *find(unsigned cta) const {
    return cta == rank                                      ? this
           : cta < peers.size() && !peers[cta].seen.empty() ? &peers[cta]
                                                            : nullptr;
  }
  Times &of(unsigned cta);
  /// With `isFenced`, a proxy fence has followed all that `other` has seen.
  void include(const Clock &other, bool isFenced = false);

  unsigned rank;
  /// By rank.
  std::vector<Times> peers;
  /// The last phase that is in the past, and the last that a fence followed.
  PhaseRef phase, fencedPhase;
};
using ClockRef = llvm::IntrusiveRefCntPtr<Clock>;

/// A clock that threads acquire one by one. Those that knew the same before
/// share the result.
class Publication {
public:
  Publication() = default;
  explicit Publication(ClockRef clock) : clock(std::move(clock)) {}
  ClockRef joinWith(const ClockRef &past, bool isFenced);

private:
  struct Join {
    ClockRef past, result;
    bool isFenced;
  };
  ClockRef clock;
  std::vector<Join> joins;
};

/// What one thread knows to have happened.
class Knowledge {
public:
  /// Products belong to a warp, whose first thread is `leader`.
  void reset(unsigned rank, unsigned thread, unsigned leader, ClockRef start);
  void resetAsLane(unsigned leader, unsigned wave, ClockRef start);

  Agent agent(Engine engine) const { return agents[unsigned(engine)]; }
  /// The time of the thread's own next access.
  uint32_t now() const { return seen[unsigned(Engine::Thread)] + isLane; }
  bool isOwn(Agent other) const { return agent(other.engine()) == other; }

  /// Of an access to the shared memory of the CTA with the rank `owner`.
  bool hasSeen(Agent other, uint32_t time, unsigned owner) const {
    const Times *known = past->find(other.rank);
    return (known && time <= known->seen[other.index]) ||
           (isOwn(other) && time <= seen[unsigned(other.engine())]) ||
           (phase && phase->hasSeen(other, time, owner));
  }
  /// Whether the asynchronous proxy sees that access too.
  bool hasFenced(Agent other, uint32_t time, unsigned owner) const {
    const Times *known = past->find(other.rank);
    return (known && time <= (pastIsFenced ? known->seen
                                           : known->fenced)[other.index]) ||
           (isOwn(other) && time <= fenced[unsigned(other.engine())]) ||
           (phase && phase->hasFenced(other, time, owner)) ||
           (fencedPhase && fencedPhase->hasSeen(other, time, owner));
  }
  bool hasPassedPhase() const { return phase != nullptr; }

  /// From now on, `agent` works for this thread.
  void employ(Agent agent) { agents[unsigned(agent.engine())] = agent; }
  /// A wait has found the work of `engine` done, up to `time`.
  void complete(Engine engine, uint32_t time);
  uint32_t completed(Engine engine) const { return seen[unsigned(engine)]; }
  void fence();
  /// Moves on to `clock`, which has all that this thread knows of others.
  void adopt(const ClockRef &clock) {
    past = clock;
    pastIsFenced = false;
    if (!clock->phase)
      return;
    advance(phase, clock->phase);
    advance(fencedPhase, clock->fencedPhase);
  }
  void acquire(Publication &published) {
    adopt(published.joinWith(past, pastIsFenced));
  }
  void learn(const PhaseRef &ended) { advance(phase, ended); }
  /// What the thread knows now, which leaves out its later accesses.
  Knowledge snapshot();

private:
  friend class Signal;

  ClockRef past;
  PhaseRef phase, fencedPhase;
  bool pastIsFenced = false, isLane = false;
  std::array<Agent, Engines> agents;
  std::array<uint32_t, Engines> seen{}, fenced{};
};

/// Gathers what threads know, for those that will wait on it.
class Signal {
public:
  void release(Knowledge &thread);
  /// Adds only the accesses of `agent`, whose CTA has that many `threads`.
  void release(Agent agent, uint32_t time, unsigned threads);
  /// Adds only the accesses to tensor memory, which a relaxed arrival orders.
  void releaseTensorWork(const Knowledge &thread, unsigned threads);
  void include(const Signal &other);
  /// A copy of what has been gathered, or null.
  ClockRef peek() const { return clock ? new Clock(*clock) : nullptr; }
  /// Leaves the signal empty.
  ClockRef take();

private:
  ClockRef clock;
  /// The clocks that were last joined, which most threads share.
  ClockRef joined, joinedAsFenced;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_ORDERING_H
