//===- Mbarriers.cpp - The barrier objects in one CTA's memory ------------===//
//
// A bulk copy lands as it is issued, but the phase that it fills ends only when
// a thread next tests the mbarrier or arrives there. So copies that bring more
// bytes than were expected all count against the one phase.
//
//===----------------------------------------------------------------------===//

#include "Mbarriers.h"

#include "Program.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace tilewright::simulator {

static constexpr uint64_t MaxCount = (1 << 20) - 1;
static constexpr char Mark[] = "mbarrier";
static constexpr unsigned Bytes = 8;

static Phrase nameOf(SharedPlace place) {
  Phrase text = formatv("byte {0} of shared memory", place.offset);
  if (place.cta->threads.front().program->ctas.size() > 1)
    text += formatv(" of CTA {0}", place.cta->rank).sstr<16>();
  return text;
}

static uint8_t *bytesOf(SharedPlace place) {
  return place.cta->shared.data() + place.offset;
}

static Cluster::Event later(Cluster::Event a, Cluster::Event b) {
  return a.phase < b.phase ? b : a;
}

Mbarrier::Mbarrier(SharedPlace place, unsigned slot)
    : agent(Agent::inSlot(place.cta->rank, Engine::BulkLoads, slot)),
      place(place) {}

void Mbarrier::initialize(Thread &thread, const Site &site, SharedPlace place,
                          uint64_t count) {
  Program &program = *thread.program;
  if (count < 1 || count > MaxCount)
    program.fail(site, thread,
                 "an mbarrier counts 1 to " + Twine(MaxCount) +
                     " arrivals, not " + Twine(count));
  auto &all = place.cta->mbarriers;
  if (all.size() == Agent::Slots && !all.count(place.offset))
    program.fail(site, thread,
                 "the simulator follows at most " + Twine(Agent::Slots) +
                     " mbarriers in a CTA");
  place.cta->history.reserve({thread, site, Engine::Thread, thread.knows.now()},
                             place.offset, Bytes);
  std::memcpy(bytesOf(place), Mark, Bytes);
  Mbarrier &self =
      all.try_emplace(place.offset, place, all.size()).first->second;
  self.initialization = {&site, thread.knows.agent(Engine::Thread),
                         thread.knows.now()};
  self.isValid = true;
  ++self.time;
  self.expected = self.pending = count;
  self.phase = self.expectedBytes = self.landedBytes = 0;
  self.signal.take();
  self.published = {};
  self.wake();
  program.progress.noteChange();
}

Mbarrier &Mbarrier::find(Thread &thread, const Site &site, SharedPlace place) {
  Program &program = *thread.program;
  Cluster::Event visit;
  if (place.cta != thread.cta)
    visit = program.cluster.reach(thread, site, *place.cta);
  auto found = place.cta->mbarriers.find(place.offset);
  auto refuse = [&](const Twine &why, const Twine &note = {}) {
    program.fail(site, thread,
                 Twine(site.what) + " uses the mbarrier at " + nameOf(place) +
                     ", " + why,
                 note);
  };
  if (found == place.cta->mbarriers.end())
    refuse("which is not initialised");
  Mbarrier &self = found->second;
  const Stamp &start = self.initialization;
  if (!self.isValid)
    refuse("which has been invalidated");
  if (std::memcmp(bytesOf(place), Mark, Bytes) != 0)
    refuse("which has been overwritten");
  if (!thread.knows.hasSeen(start.agent, start.time, place.cta->rank))
    refuse(place.cta == thread.cta
               ? "which may not be initialised yet: a barrier is missing"
               : "which may not be initialised yet: fence.mbarrier_init and a "
                 "cluster barrier must follow its initialisation",
           Twine("note: it is initialised at ") + start.site->location);
  self.visit = later(self.visit, visit);
  return self;
}

void Mbarrier::invalidate() {
  isValid = false;
  wake();
}

void Mbarrier::wake() {
  for (auto [thread, parity] : waiters)
    thread->warp->ready |= thread->bit();
  waiters.clear();
}

void Mbarrier::endPhaseIfFull() {
  if (!isFull())
    return;
  ++phase;
  ++time;
  pending = expected;
  expectedBytes = landedBytes = 0;
  published = Publication(signal.peek());
  endedVisit = later(endedVisit, std::exchange(visit, {}));
  endedCopy = lastOpenCopy();
  copy = {};
  wake();
}

void Mbarrier::expectBytes(Thread &thread, const Site &site, uint64_t bytes) {
  endPhaseIfFull();
  expectedBytes += bytes;
  if (expectedBytes > landedBytes + MaxCount)
    thread.program->fail(site, thread,
                         "an mbarrier can wait for " + Twine(MaxCount) +
                             " bytes at most, but " + describe());
  thread.program->progress.noteChange();
}

void Mbarrier::release(Thread &thread) {
  endPhaseIfFull();
  signal.release(thread.knows);
}

void Mbarrier::release(Thread &thread, Agent other, uint32_t until) {
  endPhaseIfFull();
  signal.release(other, until, thread.cta->threads.size());
}

void Mbarrier::releaseTensorWork(Thread &thread) {
  endPhaseIfFull();
  if (thread.cta->tensorMemory.isUsed())
    signal.releaseTensorWork(thread.knows, thread.cta->threads.size());
}

void Mbarrier::arrive(Thread &thread, const Site &site, uint64_t count) {
  endPhaseIfFull();
  if (count < 1 || count > pending)
    thread.program->fail(site, thread,
                         Twine(site.what) + " arrives with a count of " +
                             Twine(count) + ", but " + describe());
  pending -= count;
  endPhaseIfFull();
  thread.program->progress.noteChange();
}

void Mbarrier::land(Thread &thread, const Site &site, uint64_t bytes) {
  copy = {.site = &site, .thread = &thread};
  signal.release(agent, time, thread.cta->threads.size());
  landedBytes += bytes;
  if (isFull())
    wake();
  thread.program->progress.noteChange();
}

bool Mbarrier::test(Thread &thread, bool parity) {
  endPhaseIfFull();
  if (phase % 2 == parity)
    return false;
  thread.knows.acquire(published);
  endedVisit = endedCopy = {};
  return true;
}

void Mbarrier::wait(Thread &thread, const Site &site, bool parity) {
  while (!test(thread, parity)) {
    waiters.push_back({&thread, parity});
    thread.program->block(site);
    find(thread, site, place);
  }
}

Phrase Mbarrier::describe() const {
  return formatv("the mbarrier at {0} is in phase {1}, with {2} of {3} "
                 "arrivals pending, {4} bytes expected and {5} landed",
                 nameOf(place), phase, pending, expected, expectedBytes,
                 landedBytes);
}

std::string Mbarrier::describeWait(const Thread &thread) const {
  for (const Waiter &waiter : waiters)
    if (waiter.thread == &thread)
      return formatv(", for a phase of parity {0} to end; {1}",
                     int(waiter.parity), describe());
  return "";
}

Cluster::Event Mbarrier::lastOpenVisit() const {
  return later(visit, endedVisit);
}

} // namespace tilewright::simulator
