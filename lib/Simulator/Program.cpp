//===- Program.cpp - The threads of one running program -------------------===//
//
// Fibers hand over to each other directly. Control returns to the host's stack
// when no thread can run: all have exited, one has failed, or they deadlock.
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <thread>

using namespace llvm;

namespace tilewright::simulator {

/// Room for the models' own frames.
static constexpr size_t ModelStackBytes = 96 * 1024;
static constexpr unsigned IterationsPerYield = 4096;
/// How long a program may go on after a later one has failed. It may find an
/// earlier fault, but it may also be spinning on the one that failed.
static constexpr unsigned YieldsAfterFailure = 4096;

static uint64_t bitOf(const Thread &thread) {
  return uint64_t(1) << thread.lane;
}

static StringRef lineOf(const Site &site) {
  return *site.location ? StringRef(site.location).split('\n').first
                        : "<unknown location>";
}

Error Program::prepare(Launch &next) {
  launch = &next;
  const Kernel &kernel = next.kernel;
  unsigned count = next.config.threads;
  threads.resize(count);
  warps.resize(divideCeil(count, kernel.warpSize));
  shared.resize(next.config.sharedBytes);
  local.resize(count * kernel.localBytes);
  for (auto [i, thread] : enumerate(threads)) {
    thread.program = this;
    thread.index = i;
    thread.lane = i % kernel.warpSize;
    thread.warp = &warps[i / kernel.warpSize];
    thread.warp->lanes = &thread - thread.lane;
  }
  return stacks.reserve(count, kernel.stackBytes + ModelStackBytes);
}

void Program::reset() {
  auto resetBarrier = [](Barrier &barrier) {
    barrier.arrived = 0;
    barrier.waiters.clear();
  };
  for_each(barriers, resetBarrier);
  for (Warp &warp : warps) {
    warp.live = warp.ready = warp.yielded = warp.meeting = 0;
    warp.reads.clear();
    resetBarrier(warp.group);
  }
  for (Thread &thread : threads) {
    thread.warp->ready = thread.warp->live |= bitOf(thread);
    thread.iterations = 0;
    thread.copies.clear();
    thread.fiber = stacks.create(
        thread.index,
        [](void *argument) {
          auto *self = static_cast<Thread *>(argument);
          Launch &running = *self->program->launch;
          running.kernel.entry(self, running.parameters);
          self->program->exitThread();
        },
        &thread);
  }
  fill(shared, Poison);
  fill(local, Poison);
  liveThreads = threads.size();
  yieldsSinceFailure = 0;
  abandoned = false;
  report.clear();
}

std::string Program::run(uint64_t next) {
  index = next;
  for (auto [coordinate, extent] : zip(id, launch->config.grid)) {
    coordinate = next % extent;
    next /= extent;
  }
  reset();
  current = &threads.front();
  tilewrightSwitchFiber(&host, current->fiber);
  if (abandoned)
    return report;
  if (liveThreads)
    return describeDeadlock();
  for (Warp &warp : warps)
    if (!warp.reads.all().empty())
      return describe(*warp.reads.all().front().site, *warp.lanes,
                      Twine(warp.reads.all().front().site->what) +
                          " is still in flight when the program ends");
  return {};
}

Thread *Program::pickThread() {
  size_t first = current->warp - warps.data();
  for (bool wake : {false, true}) {
    if (wake)
      for (Warp &warp : warps)
        warp.ready |= std::exchange(warp.yielded, 0);
    for (size_t i = first; i < first + warps.size(); ++i) {
      Warp &warp = warps[i < warps.size() ? i : i - warps.size()];
      if (warp.ready)
        return warp.lanes + std::countr_zero(warp.ready);
    }
  }
  return nullptr;
}

void Program::suspend() {
  Thread *self = current;
  self->warp->ready &= ~bitOf(*self);
  current = pickThread();
  if (current != self)
    tilewrightSwitchFiber(&self->fiber, current ? current->fiber : host);
}

void Program::abandon() {
  abandoned = true;
  tilewrightSwitchFiber(&current->fiber, host);
  llvm_unreachable("an abandoned program is never resumed");
}

bool Program::meet(const Site &site, uint64_t lanes) {
  Thread &self = *current;
  Warp &warp = *self.warp;
  if (!(lanes & bitOf(self)))
    fail(site, self,
         Twine(site.what) + " is run by a lane that its mask leaves out");
  self.waitingAt = &site;
  warp.meeting |= bitOf(self);
  do {
    uint64_t needed = lanes & warp.live;
    bool complete = (warp.meeting & needed) == needed;
    for (uint64_t rest = needed; complete && rest; rest &= rest - 1)
      complete =
          warp.lanes[std::countr_zero(rest)].waitingAt->what == site.what;
    if (complete) {
      warp.meeting &= ~needed;
      warp.ready |= needed;
      return true;
    }
    suspend();
  } while (warp.meeting & bitOf(self));
  return false;
}

bool Program::releaseIfFull(Barrier &barrier) {
  if (barrier.arrived < (barrier.expected ? barrier.expected : liveThreads))
    return false;
  for (Thread *waiter : barrier.waiters)
    waiter->warp->ready |= bitOf(*waiter);
  barrier.waiters.clear();
  barrier.arrived = 0;
  return true;
}

bool Program::arrive(const Site &site, Barrier &barrier, unsigned expected,
                     bool waits) {
  barrier.expected = expected;
  ++barrier.arrived;
  if (releaseIfFull(barrier))
    return true;
  if (waits) {
    current->waitingAt = &site;
    barrier.waiters.push_back(current);
    suspend();
  }
  return false;
}

void Program::poll() {
  if (++current->iterations % IterationsPerYield)
    return;
  uint64_t failure = launch->firstFailure.load(std::memory_order_relaxed);
  if (failure < index ||
      (failure != UINT64_MAX && ++yieldsSinceFailure > YieldsAfterFailure))
    abandon();
  // The program that holds a lock may be waiting for this core.
  if (current->index == 0)
    std::this_thread::yield();
  current->warp->yielded |= bitOf(*current);
  suspend();
}

void Program::exitThread() {
  Warp &warp = *current->warp;
  warp.live &= ~bitOf(*current);
  --liveThreads;
  // Nobody waits for a thread that has exited.
  warp.ready |= warp.meeting;
  for (Barrier &barrier : barriers)
    if (barrier.arrived)
      releaseIfFull(barrier);
  suspend();
  llvm_unreachable("a thread that has exited is never resumed");
}

void Program::fail(const Site &site, const Thread &thread,
                   const Twine &message) {
  report = describe(site, thread, message);
  abandon();
}

std::string Program::describe(const Site &site, const Thread &thread,
                              const Twine &message) const {
  StringRef callers = StringRef(site.location).split('\n').second;
  return formatv("{0}: error: {1}\nnote: in thread {2} of program ({3}, {4}, "
                 "{5}) of '{6}'{7}{8}",
                 lineOf(site), message.str(), thread.index, id[0], id[1], id[2],
                 launch->kernel.name, callers.empty() ? "" : "\n", callers);
}

std::string Program::describeDeadlock() const {
  MapVector<const Site *, SmallVector<const Thread *>> waiters;
  for (const Thread &thread : threads)
    if (thread.warp->live & bitOf(thread))
      waiters[thread.waitingAt].push_back(&thread);
  std::string text =
      describe(*waiters.front().first, *waiters.front().second.front(),
               "deadlock: every thread that is left waits for another");
  for (auto &[site, group] : waiters)
    text +=
        formatv("\nnote: {0} thread(s), from thread {1}, wait in {2} at {3}",
                group.size(), group.front()->index, site->what, lineOf(*site));
  return text;
}

} // namespace tilewright::simulator
