//===- Program.cpp - The threads of one running program -------------------===//
//
// Fibers hand over to each other directly. Control returns to the host's stack
// when no thread can run: all have exited, one has failed, or they deadlock.
// It also returns at the end of a slice.
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "Reports.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator {

/// Room for the models' own frames.
static constexpr size_t ModelStackBytes = 96 * 1024;
static constexpr unsigned PollsPerYield = 4096, PollsPerClockRead = 256;

std::array<uint32_t, 3> idOf(uint64_t index,
                             const std::array<uint32_t, 3> &grid) {
  std::array<uint32_t, 3> id{};
  for (auto [coordinate, extent] : zip(id, grid)) {
    coordinate = index % extent;
    index /= extent;
  }
  return id;
}

uint64_t Program::estimateBytes(const Launch &launch) {
  // Most of a stack is never touched. Shared memory has its history beside it.
  constexpr uint64_t TouchedStackBytes = 6144, BytesPerSharedByte = 16;
  uint64_t perCta =
      launch.config.threads *
          (sizeof(Thread) + TouchedStackBytes + launch.kernel.localBytes +
           launch.kernel.stackBytes / 8) +
      launch.config.sharedBytes * BytesPerSharedByte;
  return perCta * launch.kernel.ctas;
}

Error Program::prepare(Launch &next) {
  launch = &next;
  const Kernel &kernel = next.kernel;
  size_t threadsInCta = next.config.threads,
         warpsInCta = divideCeil(threadsInCta, kernel.warpSize);
  hasSharedMemory = next.config.sharedBytes != 0;
  ctas.resize(kernel.ctas);
  threads.resize(kernel.ctas * threadsInCta);
  warps.resize(kernel.ctas * warpsInCta);
  local.resize(threads.size() * kernel.localBytes);
  for (auto [rank, cta] : enumerate(ctas)) {
    cta.rank = rank;
    cta.threads =
        MutableArrayRef(threads).slice(rank * threadsInCta, threadsInCta);
    cta.warps = MutableArrayRef(warps).slice(rank * warpsInCta, warpsInCta);
    cta.shared.resize(next.config.sharedBytes);
    cta.counters.reset();
    if (next.inspection.wantsCounts)
      cta.counters.emplace(kernel.banks);
    for (auto [i, thread] : enumerate(cta.threads)) {
      thread.program = this;
      thread.cta = &cta;
      thread.number = &thread - threads.data();
      thread.index = i;
      thread.lane = i % kernel.warpSize;
      thread.warp = &cta.warps[i / kernel.warpSize];
      thread.warp->lanes = &thread - thread.lane;
    }
  }
  return stacks.reserve(threads.size(), kernel.stackBytes + ModelStackBytes);
}

void Program::reset(Cta &cta) {
  auto resetBarrier = [](Barrier &barrier) {
    barrier.arrived = 0;
    barrier.waiters.clear();
    barrier.signal.take();
  };
  for_each(cta.barriers, resetBarrier);
  for (Warp &warp : cta.warps) {
    warp.live = warp.ready = warp.yielded = warp.meeting = 0;
    warp.products.clear();
    warp.registers = launch->kernel.registers;
    resetBarrier(warp.group);
    warp.wave.converging = warp.wave.released = 0;
    warp.wave.copies.clear();
    warp.wave.moves.clear();
  }
  ClockRef start =
      tracksOrder() ? new Clock(cta.rank, cta.threads.size()) : nullptr;
  cta.history.reset(cta.rank, cta.shared, start);
  cta.tensorMemory.reset(cta.rank);
  resetBarrier(cta.pair);
  cta.refusal = nullptr;
  cta.exited.take();
  cta.mbarriers.clear();
  cta.maps.clear();
  cta.storingThreads = cta.spareRegisters = 0;
  cta.registerWaiters.clear();
  for (Thread &thread : cta.threads) {
    thread.warp->ready = thread.warp->live |= thread.bit();
    thread.worksFor = index;
    thread.trips = thread.polls = 0;
    thread.phasesJoined = thread.phasesAwaited = 0;
    unsigned leader = thread.index - thread.lane;
    if (launch->kernel.hasWaves)
      thread.knows.resetAsLane(leader, thread.warp - warps.data(), start);
    else
      thread.knows.reset(cta.rank, thread.index, leader, start);
    thread.mode = 0;
    thread.message.clear();
    thread.loops = {};
    thread.copies.clear();
    thread.copiesStarted = thread.copiesFinished = 0;
    thread.bulkStores.clear();
    thread.fiber = stacks.create(
        thread.number,
        [](void *argument) {
          auto *self = static_cast<Thread *>(argument);
          Launch &running = *self->program->launch;
          running.kernel.entry(self, running.parameters);
          self->program->exitThread();
        },
        &thread);
  }
  fill(cta.shared, Poison);
  cta.liveThreads = cta.threads.size();
}

void Program::reset() {
  for (Cta &cta : ctas)
    reset(cta);
  cluster.reset();
  hints = HintedGroups();
  fill(local, Poison);
  liveThreads = threads.size();
  writer = {uint32_t(index)};
  report.clear();
  complaint.clear();
  current = &threads.front();
}

void Program::assign(uint64_t next) {
  index = next;
  id = idOf(next, launch->config.grid);
  successor = next + launch->leaders;
  current = nullptr;
}

std::optional<uint64_t> Program::takeSuccessor() {
  if (successor >= launch->programs)
    return std::nullopt;
  return std::exchange(successor, successor + launch->leaders);
}

Program::Status Program::resume() {
  if (!current)
    reset();
  progress.startSlice();
  progress.noteRun(current->loops);
  seemsToWait = false;
  sliceEnd = std::chrono::steady_clock::now() + SliceTime;
  tilewrightSwitchFiber(&host, current->fiber);
  // A suspicion may not outlast a wait, which could be its own effect.
  if (!report.empty() && status != Status::Preempted)
    return Status::Failed;
  if (status != Status::Finished)
    return status;
  for (Cta &cta : ctas)
    if (cta.counters)
      cta.counters->flush();
  if (liveThreads)
    report = describeDeadlock(*this);
  auto reportUnfinished = [&](const Site &site, const Thread &thread) {
    if (report.empty())
      report = describeFault(site, thread,
                             Twine(site.what) +
                                 " is still in flight when the program ends");
  };
  for (Warp &warp : warps)
    for (const AsyncProduct &left : warp.products.all())
      reportUnfinished(*left.site, *warp.lanes);
  for (const Cta &cta : ctas)
    for (const auto &[offset, mbarrier] : cta.mbarriers)
      if (Cluster::Event left = mbarrier.lastOpenCopy(); left.site)
        reportUnfinished(*left.site, *left.thread);
  for (size_t i = 0; tracksOrder() && i < threads.size(); ++i)
    for (const Site *left : threads[i].bulkStores.all())
      reportUnfinished(*left, threads[i]);
  return report.empty() ? Status::Finished : Status::Failed;
}

Thread *Program::pickThread() const {
  size_t first = current->warp - warps.data();
  for (size_t i = first; i < first + warps.size(); ++i) {
    const Warp &warp = warps[i < warps.size() ? i : i - warps.size()];
    if (warp.ready)
      return warp.lanes + std::countr_zero(warp.ready);
  }
  return nullptr;
}

bool Program::isStuck() const {
  return all_of(threads, [&](const Thread &thread) {
    return !thread.isLive() || progress.isIdle(thread.loops) ||
           !progress.hasRun(thread.loops);
  });
}

static void releaseEarliest(Warp &warp) {
  Wave &wave = warp.wave;
  uint32_t earliest = UINT32_MAX;
  uint64_t lanes = 0;
  for (uint64_t rest = wave.converging; rest; rest &= rest - 1) {
    uint32_t position = wave.positions[std::countr_zero(rest)];
    if (position < earliest) {
      earliest = position;
      lanes = 0;
    }
    if (position == earliest)
      lanes |= rest & -rest;
  }
  wave.converging &= ~lanes;
  warp.ready = wave.released = lanes;
}

void Program::suspend() {
  Thread *self = current;
  Warp &own = *self->warp;
  own.ready &= ~self->bit();
  if (!(own.ready | own.yielded) && own.wave.converging)
    releaseEarliest(own);
  Thread *next = pickThread();
  if (!next) {
    for (Warp &warp : warps)
      warp.ready |= std::exchange(warp.yielded, 0);
    next = pickThread();
    if (!next)
      return leave(Status::Finished, self);
    if (seemsToWait)
      return leave(isStuck() ? Status::Stuck : Status::Waiting, next);
  }
  current = next;
  progress.noteRun(next->loops);
  if (next != self)
    tilewrightSwitchFiber(&self->fiber, next->fiber);
}

void Program::block(const Site &site) {
  current->waitingAt = &site;
  suspend();
}

void Program::leave(Status why, Thread *next) {
  status = why;
  tilewrightSwitchFiber(&std::exchange(current, next)->fiber, host);
}

void Program::abandon() {
  leave(Status::Failed, current);
  llvm_unreachable("an abandoned program is never resumed");
}

bool Program::meet(const Site &site, uint64_t lanes) {
  Thread &self = *current;
  Warp &warp = *self.warp;
  if (!(lanes & self.bit()))
    fail(site, self,
         Twine(site.what) + " is run by a lane that its mask leaves out");
  self.waitingAt = &site;
  warp.meeting |= self.bit();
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
  } while (warp.meeting & self.bit());
  return false;
}

uint64_t Program::converge(const WaveSite &site) {
  Wave &wave = current->warp->wave;
  wave.converging |= current->bit();
  wave.positions[current->lane] = site.position;
  block(site);
  return std::exchange(wave.released, 0);
}

void Program::orderWaiters(Barrier &barrier) {
  Cta &cta = *current->cta;
  if (!barrier.expected)
    barrier.signal.include(cta.exited);
  ClockRef clock = barrier.signal.take();
  for (Thread *waiter : barrier.waiters)
    waiter->knows.adopt(clock);
  // A clock says nothing of the agents of other CTAs.
  if (ctas.size() == 1 && barrier.waiters.size() == liveThreads)
    cta.history.settle(std::move(clock));
}

bool Program::releaseIfFull(Barrier &barrier) {
  Cta &cta = *current->cta;
  if (barrier.arrived < cta.threadsFor(barrier))
    return false;
  if (barrier.ordersMemory) {
    if (barrier.waiters.size() == liveThreads)
      confirmSuspicion();
    if (tracksOrder())
      orderWaiters(barrier);
    if (cta.counters)
      ++cta.counters->at(*barrier.site).barriers;
    if (cta.counters && barrier.waiters.size() == cta.liveThreads)
      cta.counters->flush();
  }
  for (Thread *waiter : barrier.waiters)
    waiter->warp->ready |= waiter->bit();
  barrier.waiters.clear();
  barrier.arrived = 0;
  return true;
}

bool Program::arrive(const Site &site, Barrier &barrier, unsigned expected,
                     bool waits) {
  if (barrier.arrived++ == 0) {
    barrier.expected = expected;
    barrier.site = &site;
  }
  if (barrier.ordersMemory && tracksOrder())
    barrier.signal.release(current->knows);
  if (waits) {
    current->waitingAt = &site;
    barrier.waiters.push_back(current);
  } else {
    // The barrier's count may differ after each trip of a loop.
    progress.noteChange();
  }
  if (releaseIfFull(barrier))
    return true;
  if (waits)
    suspend();
  return false;
}

void Program::poll(const Site &site, bool advanced) {
  bool waits = progress.endTrip(current->loops, site, advanced);
  seemsToWait |= waits;
  if (waits || ++current->polls % PollsPerYield == 0) {
    current->warp->yielded |= current->bit();
    suspend();
  }
  if (++polls % PollsPerClockRead == 0 &&
      std::chrono::steady_clock::now() > sliceEnd)
    leave(Status::Preempted, current);
}

void Program::exitThread() {
  Warp &warp = *current->warp;
  warp.live &= ~current->bit();
  // A wave ends only when its data mover has.
  if (!warp.live)
    for (const AsyncCopy &work : warp.wave.moves.all())
      land(*current, work);
  Cta &cta = *current->cta;
  --cta.liveThreads;
  --liveThreads;
  if (!cta.liveThreads)
    cta.tensorMemory.requireFreed(*current);
  cluster.noteExit(*current);
  progress.noteChange();
  if (tracksOrder())
    cta.exited.release(current->knows);
  // Nobody waits for a thread that has exited.
  warp.ready |= warp.meeting;
  for (Barrier &barrier : cta.barriers)
    if (barrier.arrived)
      releaseIfFull(barrier);
  suspend();
  llvm_unreachable("a thread that has exited is never resumed");
}

void Program::suspect(const Site &site, const Thread &thread,
                      const Twine &message) {
  if (report.empty())
    report = describeFault(site, thread, message);
}

void Program::confirmSuspicion() {
  if (!report.empty())
    abandon();
}

void Program::fail(const Site &site, const Thread &thread, const Twine &message,
                   const Twine &note) {
  if (report.empty())
    report = describeFault(site, thread, message) +
             (note.isTriviallyEmpty() ? "" : "\n") + note.str();
  abandon();
}

void Program::failWithWaits(const Site &site, const Thread &thread,
                            const Twine &message) {
  current->waitingAt = &site;
  current->warp->ready &= ~current->bit();
  if (report.empty())
    report = describeFault(site, thread, message) + describeWaits(*this);
  abandon();
}

} // namespace tilewright::simulator
