//===- Ordering.h - Happens-before among threads ----------------*- C++ -*-===//
//
// Vector clocks, shared between the threads that leave a barrier together. So a
// barrier costs one clock, however many threads pass it.
//
// Each engine that works for a thread is an agent with a time of its own. Its
// accesses are stamped when they are issued, and the thread learns of them only
// at the wait that covers them.
//
// A clock has the agents of one CTA. What threads know of other CTAs comes only
// from the cluster's barrier, so it is the last `Phase` that they know of.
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

/// A thread's time counts its releases; an engine's counts its groups.
enum class Engine : uint8_t { Thread, Copies, Products };
constexpr unsigned Engines = 3;

struct Agent {
  Agent() = default;
  Agent(unsigned rank, unsigned thread, Engine engine)
      : index(thread * Engines + unsigned(engine)), rank(rank) {}
  unsigned thread() const { return index / Engines; }
  Engine engine() const { return Engine(index % Engines); }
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

/// For each agent, the time up to which its accesses are in the past.
struct Clock : llvm::RefCountedBase<Clock> {
  explicit Clock(unsigned threads)
      : seen(size_t(threads) * Engines), fenced(seen) {}
  std::vector<uint32_t> seen;
  /// The same, for the accesses that a proxy fence has followed.
  std::vector<uint32_t> fenced;
  /// The last phase that is in the past, and the last that a fence followed.
  PhaseRef phase, fencedPhase;
};
using ClockRef = llvm::IntrusiveRefCntPtr<Clock>;

/// What one thread knows to have happened.
class Knowledge {
public:
  /// Products belong to a warp, whose first thread is `leader`.
  void reset(unsigned rank, unsigned thread, unsigned leader, ClockRef start);

  Agent agent(Engine engine) const { return agents[unsigned(engine)]; }
  /// The time of the thread's own next access.
  uint32_t now() const { return seen[unsigned(Engine::Thread)]; }
  bool isOwn(Agent other) const { return agent(other.engine()) == other; }

  /// Of an access to the shared memory of the CTA with the rank `owner`.
  bool hasSeen(Agent other, uint32_t time, unsigned owner) const {
    return (isNear(other) && time <= past->seen[other.index]) ||
           (isOwn(other) && time <= seen[unsigned(other.engine())]) ||
           (phase && phase->hasSeen(other, time, owner));
  }
  /// Whether the asynchronous proxy sees that access too.
  bool hasFenced(Agent other, uint32_t time, unsigned owner) const {
    return (isNear(other) &&
            time <= (pastIsFenced ? past->seen : past->fenced)[other.index]) ||
           (isOwn(other) && time <= fenced[unsigned(other.engine())]) ||
           (phase && phase->hasFenced(other, time, owner)) ||
           (fencedPhase && fencedPhase->hasSeen(other, time, owner));
  }
  bool hasPassedPhase() const { return phase != nullptr; }

  /// A wait has found the first `groups` groups of `engine` done.
  void complete(Engine engine, uint32_t groups);
  void fence();
  /// Moves on to `clock`, which this thread has released all that it knows to.
  void adopt(const ClockRef &clock) {
    past = clock;
    pastIsFenced = false;
    if (!clock->phase)
      return;
    advance(phase, clock->phase);
    advance(fencedPhase, clock->fencedPhase);
  }
  void learn(const PhaseRef &ended) { advance(phase, ended); }
  /// What the thread knows now, which leaves out its later accesses.
  Knowledge snapshot();

private:
  friend class Signal;

  bool isNear(Agent other) const { return other.rank == agents[0].rank; }

  ClockRef past;
  PhaseRef phase, fencedPhase;
  bool pastIsFenced = false;
  std::array<Agent, Engines> agents;
  std::array<uint32_t, Engines> seen{}, fenced{};
};

/// Gathers what threads know, for those that will wait on it.
class Signal {
public:
  void release(Knowledge &thread);
  void include(const Signal &other);
  /// Leaves the signal empty.
  ClockRef take();

private:
  ClockRef clock;
  /// The clocks that were last joined, which most threads share.
  ClockRef joined, joinedAsFenced;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_ORDERING_H
