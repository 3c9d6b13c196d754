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
                std::vector<uint32_t>(Agent::countFor(threads)));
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
  if (reach == Reach::Cluster)
    for (unsigned row = 0; row < clock.peers.size() * Reaches; ++row)
      if (const Times *peer = clock.find(row / Reaches)) {
        join(seen[row], peer->seen);
        join(fenced[row], peer->fenced);
      }
  if (clock.fencedPhase)
    for (size_t row = 0; row < fenced.size(); ++row)
      join(fenced[row], clock.fencedPhase->seen[row]);
}

Times &Clock::of(unsigned cta) {
  if (cta == rank)
    return *this;
  peers.resize(std::max<size_t>(peers.size(), cta + 1));
  peers[cta].seen.resize(seen.size());
  peers[cta].fenced.resize(seen.size());
  return peers[cta];
}

void Clock::include(const Clock &other, bool isFenced) {
  for (unsigned cta = 0; cta <= other.rank || cta < other.peers.size(); ++cta)
    if (const Times *theirs = other.find(cta)) {
      Times &ours = of(cta);
      join(ours.seen, theirs->seen);
      join(ours.fenced, isFenced ? theirs->seen : theirs->fenced);
    }
  advance(phase, other.phase);
  advance(fencedPhase, other.fencedPhase);
}

ClockRef Publication::joinWith(const ClockRef &past, bool isFenced) {
  constexpr size_t MaxJoins = 32;
  for (const Join &known : joins)
    if (known.past == past && known.isFenced == isFenced)
      return known.result;
  ClockRef result = new Clock(*past);
  if (isFenced)
    result->include(*past, isFenced);
  if (clock)
    result->include(*clock);
  if (joins.size() == MaxJoins)
    joins.clear();
  joins.push_back({past, result, isFenced});
  return result;
}

void Knowledge::reset(unsigned rank, unsigned thread, unsigned leader,
                      ClockRef start) {
  phase = fencedPhase = nullptr;
  past = std::move(start);
  pastIsFenced = isLane = false;
  // The thread itself fills the places of the engines that it lacks.
  agents.fill(Agent(rank, thread, Engine::Thread));
  employ(Agent(rank, thread, Engine::Copies));
  employ(Agent(rank, leader, Engine::Products));
  seen = {1};
  fenced = {};
}

void Knowledge::resetAsLane(unsigned leader, unsigned wave, ClockRef start) {
  reset(0, leader, leader, std::move(start));
  employ(Agent::inSlot(0, Engine::DataMover, wave));
  isLane = true;
  seen = {};
}

void Knowledge::complete(Engine engine, uint32_t time) {
  advance(seen[unsigned(engine)], time);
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
    clock->include(*joined);
  }
  if (thread.pastIsFenced && joinedAsFenced != thread.past) {
    joinedAsFenced = thread.past;
    clock->include(*joinedAsFenced, /*isFenced=*/true);
  }
  if (thread.phase) {
    advance(clock->phase, thread.phase);
    advance(clock->fencedPhase, thread.fencedPhase);
  }
  Times &times = clock->of(thread.past->rank);
  for (unsigned engine = 0; engine < Engines; ++engine) {
    if (!thread.seen[engine])
      continue;
    unsigned agent = thread.agents[engine].index;
    advance(times.seen[agent], thread.seen[engine]);
    advance(times.fenced[agent], thread.fenced[engine]);
  }
  if (!thread.isLane)
    ++thread.seen[unsigned(Engine::Thread)];
}

void Signal::release(Agent agent, uint32_t time, unsigned threads) {
  if (!clock)
    clock = new Clock(agent.rank, threads);
  advance(clock->of(agent.rank).seen[agent.index], time);
}

void Signal::releaseTensorWork(const Knowledge &thread, unsigned threads) {
  const Clock &past = *thread.past;
  if (!clock)
    clock = new Clock(past.rank, threads);
  for (unsigned cta = 0; cta <= past.rank || cta < past.peers.size(); ++cta)
    if (const Times *known = past.find(cta)) {
      Times &times = clock->of(cta);
      for (unsigned agent = Agent::BulkSlots; agent < Agent::AllSlots; ++agent)
        advance(times.seen[agent], known->seen[agent]);
    }
  for (unsigned engine = Agent::FirstTensor; engine < Engines; ++engine)
    release(thread.agents[engine], thread.seen[engine], threads);
}

void Signal::include(const Signal &other) {
  if (!other.clock)
    return;
  if (!clock) {
    clock = new Clock(*other.clock);
    return;
  }
  clock->include(*other.clock);
}

ClockRef Signal::take() {
  joined = joinedAsFenced = nullptr;
  return std::exchange(clock, nullptr);
}

} // namespace tilewright::simulator
