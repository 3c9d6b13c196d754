//===- Ordering.cpp - Happens-before among threads ------------------------===//

#include "Ordering.h"

#include <algorithm>
#include <utility>

namespace tilewright::simulator {

static void advance(uint32_t &time, uint32_t other) {
  time = std::max(time, other);
}

static void join(std::vector<uint32_t> &times,
                 const std::vector<uint32_t> &others) {
  for (size_t i = 0, size = times.size(); i < size; ++i)
    advance(times[i], others[i]);
}

Phase::Phase(const Phase *previous, unsigned ctas, unsigned threads)
    : number(previous ? previous->number + 1 : 1) {
  if (previous) {
    seen = previous->seen;
    fenced = previous->fenced;
  } else {
    seen.assign(size_t(ctas) * Reaches,
                std::vector<uint32_t>(size_t(threads) * Engines));
    fenced = seen;
  }
}

void Phase::include(const Clock &clock, unsigned rank, Reach reach) {
  // The wider reach covers the narrower.
  for (unsigned row = rank * Reaches; row <= rank * Reaches + unsigned(reach);
       ++row) {
    join(seen[row], clock.seen);
    join(fenced[row], clock.fenced);
  }
  if (clock.fencedPhase)
    for (size_t row = 0; row < fenced.size(); ++row)
      join(fenced[row], clock.fencedPhase->seen[row]);
}

void Knowledge::reset(unsigned rank, unsigned thread, unsigned leader,
                      ClockRef start) {
  phase = fencedPhase = nullptr;
  past = std::move(start);
  pastIsFenced = false;
  agents = {Agent(rank, thread, Engine::Thread),
            Agent(rank, thread, Engine::Copies),
            Agent(rank, leader, Engine::Products)};
  seen = {1, 0, 0};
  fenced = {};
}

void Knowledge::complete(Engine engine, uint32_t groups) {
  advance(seen[unsigned(engine)], groups);
}

void Knowledge::fence() {
  pastIsFenced = true;
  fencedPhase = phase;
  fenced = seen;
  ++seen[unsigned(Engine::Thread)];
}

Knowledge Knowledge::snapshot() {
  Knowledge copy = *this;
  ++seen[unsigned(Engine::Thread)];
  return copy;
}

void Signal::release(Knowledge &thread) {
  if (!clock) {
    clock = new Clock(*thread.past);
    joined = thread.past;
  } else if (joined != thread.past) {
    joined = thread.past;
    join(clock->seen, joined->seen);
    join(clock->fenced, joined->fenced);
  }
  if (thread.pastIsFenced && joinedAsFenced != thread.past) {
    joinedAsFenced = thread.past;
    join(clock->fenced, joinedAsFenced->seen);
  }
  if (thread.phase) {
    advance(clock->phase, thread.phase);
    advance(clock->fencedPhase, thread.fencedPhase);
  }
  for (unsigned engine = 0; engine < Engines; ++engine) {
    unsigned agent = thread.agents[engine].index;
    advance(clock->seen[agent], thread.seen[engine]);
    advance(clock->fenced[agent], thread.fenced[engine]);
  }
  ++thread.seen[unsigned(Engine::Thread)];
}

void Signal::include(const Signal &other) {
  if (!other.clock)
    return;
  if (!clock) {
    clock = new Clock(*other.clock);
    return;
  }
  join(clock->seen, other.clock->seen);
  join(clock->fenced, other.clock->fenced);
  advance(clock->phase, other.clock->phase);
  advance(clock->fencedPhase, other.clock->fencedPhase);
}

ClockRef Signal::take() {
  joined = joinedAsFenced = nullptr;
  return std::exchange(clock, nullptr);
}

} // namespace tilewright::simulator
