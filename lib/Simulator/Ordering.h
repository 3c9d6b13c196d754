//===- Ordering.h - Happens-before among threads ----------------*- C++ -*-===//
//
// Vector clocks, shared between the threads that leave a barrier together. So a
// barrier costs one clock, however many threads pass it.
//
// Each engine that works for a thread is an agent with a time of its own. Its
// accesses are stamped when they are issued, and the thread learns of them only
// at the wait that covers them.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_ORDERING_H
#define TILEWRIGHT_SIMULATOR_ORDERING_H

#include "llvm/ADT/IntrusiveRefCntPtr.h"

#include <array>
#include <cstdint>
#include <vector>

namespace tilewright::simulator {

/// A thread's time counts its releases; an engine's counts its groups.
enum class Engine : uint8_t { Thread, Copies, Products };
constexpr unsigned Engines = 3;

struct Agent {
  Agent() = default;
  Agent(unsigned thread, Engine engine)
      : index(thread * Engines + unsigned(engine)) {}
  unsigned thread() const { return index / Engines; }
  Engine engine() const { return Engine(index % Engines); }
  bool operator==(const Agent &) const = default;

  uint16_t index = 0;
};

/// For each agent, the time up to which its accesses are in the past.
struct Clock : llvm::RefCountedBase<Clock> {
  explicit Clock(unsigned threads)
      : seen(size_t(threads) * Engines), fenced(seen) {}
  std::vector<uint32_t> seen;
  /// The same, for the accesses that a proxy fence has followed.
  std::vector<uint32_t> fenced;
};
using ClockRef = llvm::IntrusiveRefCntPtr<Clock>;

/// What one thread knows to have happened.
class Knowledge {
public:
  /// Products belong to a warp, whose first thread is `leader`.
  void reset(unsigned thread, unsigned leader, ClockRef start);

  Agent agent(Engine engine) const { return agents[unsigned(engine)]; }
  /// The time of the thread's own next access.
  uint32_t now() const { return seen[unsigned(Engine::Thread)]; }
  bool isOwn(Agent other) const { return agent(other.engine()) == other; }

  bool hasSeen(Agent other, uint32_t time) const {
    return time <= past->seen[other.index] ||
           (isOwn(other) && time <= seen[unsigned(other.engine())]);
  }
  /// Whether the asynchronous proxy sees that access too.
  bool hasFenced(Agent other, uint32_t time) const {
    return time <= (pastIsFenced ? past->seen : past->fenced)[other.index] ||
           (isOwn(other) && time <= fenced[unsigned(other.engine())]);
  }

  /// A wait has found the first `groups` groups of `engine` done.
  void complete(Engine engine, uint32_t groups);
  void fence();
  /// Moves on to `clock`, which this thread has released all that it knows to.
  void adopt(const ClockRef &clock) {
    past = clock;
    pastIsFenced = false;
  }

private:
  friend class Signal;

  ClockRef past;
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
