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

void Knowledge::reset(unsigned thread, unsigned leader, ClockRef start) {
  past = std::move(start);
  pastIsFenced = false;
  agents = {Agent(thread, Engine::Thread), Agent(thread, Engine::Copies),
            Agent(leader, Engine::Products)};
  seen = {1, 0, 0};
  fenced = {};
}

void Knowledge::complete(Engine engine, uint32_t groups) {
  advance(seen[unsigned(engine)], groups);
}

void Knowledge::fence() {
  pastIsFenced = true;
  fenced = seen;
  ++seen[unsigned(Engine::Thread)];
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
}

ClockRef Signal::take() {
  joined = joinedAsFenced = nullptr;
  return std::exchange(clock, nullptr);
}

} // namespace tilewright::simulator
