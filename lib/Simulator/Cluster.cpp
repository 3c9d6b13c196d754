//===- Cluster.cpp - What joins the CTAs of one program -------------------===//
//
// An access to a peer has to follow the end of some phase. The peer has to see
// the end of the phase in which the accessing thread next arrives or exits,
// unless the access reports to an mbarrier that the peer waits on.
//
//===----------------------------------------------------------------------===//

#include "Cluster.h"

#include "Program.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace tilewright::simulator {

void Cluster::reset() {
  members.assign(program.ctas.size(), {});
  fences.clear();
  arrivals.assign(program.warps.size(), {});
  waits.assign(program.warps.size(), {});
  waiters.clear();
  last = nullptr;
  ended = 0;
  missing = program.threads.size();
  firstArrival = nullptr;
}

void Cluster::fence(Thread &thread, Reach reach) {
  if (!program.tracksOrder())
    return;
  fences.resize(program.threads.size());
  fences[thread.number][unsigned(reach)] = thread.knows.snapshot();
}

void Cluster::requireAligned(Event &first, Event event) {
  if (first.phase < event.phase)
    first = event;
  else if (first.phase == event.phase && first.site != event.site)
    program.failWithWaits(*event.site, *event.thread,
                          "divergent barrier: the lanes of a warp reach the "
                          "cluster's barrier by different instructions");
}

void Cluster::arrive(Thread &thread, const Site &site, bool isAligned,
                     bool releases) {
  if (thread.phasesJoined > thread.phasesAwaited)
    program.fail(site, thread,
                 "the thread arrives at the cluster's barrier twice, with no "
                 "wait in between");
  ++thread.phasesJoined;
  if (isAligned)
    requireAligned(arrivals[thread.warp - program.warps.data()],
                   {thread.phasesJoined, &site, &thread});
  auto &released = members[thread.cta->rank].released;
  if (!fences.empty())
    for (auto [signal, known] : zip(released, fences[thread.number]))
      if (std::optional<Knowledge> then = std::exchange(known, std::nullopt))
        signal.release(*then);
  if (releases && program.tracksOrder())
    released[unsigned(Reach::Cluster)].release(thread.knows);
  else if (program.tracksOrder() && thread.cta->tensorMemory.isUsed())
    released[unsigned(Reach::Cluster)].releaseTensorWork(
        thread.knows, thread.cta->threads.size());
  if (!firstArrival)
    firstArrival = &site;
  if (--missing == 0)
    endPhase();
}

void Cluster::endPhase() {
  program.confirmSuspicion();
  ++ended;
  if (program.tracksOrder()) {
    auto next = makeIntrusiveRefCnt<Phase>(last.get(), members.size(),
                                           program.ctas.front().threads.size());
    for (auto [rank, member] : enumerate(members))
      for (Reach reach : {Reach::OwnMemory, Reach::Cluster})
        if (ClockRef clock = member.released[unsigned(reach)].take())
          next->include(*clock, rank, reach);
    last = std::move(next);
  }
  if (std::optional<Counters> &counters = program.ctas.front().counters)
    ++counters->at(*firstArrival).barriers;
  firstArrival = nullptr;
  missing = program.countLiveThreads();
  for (Thread *waiter : waiters)
    waiter->warp->ready |= waiter->bit();
  waiters.clear();
}

void Cluster::wait(Thread &thread, const Site &site, bool isAligned) {
  uint64_t phase = thread.phasesAwaited + 1;
  if (isAligned)
    requireAligned(waits[thread.warp - program.warps.data()],
                   {phase, &site, &thread});
  if (ended < phase) {
    waiters.push_back(&thread);
    program.block(site);
  }
  // No later phase can have ended, since this thread has not joined it.
  members[thread.cta->rank].awaited = thread.phasesAwaited = phase;
  thread.knows.learn(last);
}

bool Cluster::isWaiting(const Thread &thread) const {
  return is_contained(waiters, &thread);
}

void Cluster::failEarlyExit(const Event &visit, const Cta &owner) {
  program.dismissSuspicion();
  program.fail(*visit.site, *visit.thread,
               Twine(visit.site->what) + " reaches the shared memory of CTA " +
                   Twine(owner.rank) + ", which may have exited",
               "note: that CTA must wait at a cluster barrier that follows "
               "this access before it exits");
}

Cluster::Event Cluster::reach(Thread &thread, const Site &site,
                              const Cta &owner) {
  if (!thread.knows.hasPassedPhase())
    program.fail(site, thread,
                 Twine(site.what) + " reaches the shared memory of CTA " +
                     Twine(owner.rank) + ", which may not have started",
                 "note: a cluster barrier must come before this access");
  Event event{thread.phasesJoined + 1, &site, &thread};
  if (!owner.liveThreads)
    failEarlyExit(event, owner);
  return event;
}

void Cluster::visit(Thread &thread, const Site &site, const Cta &owner) {
  Event event = reach(thread, site, owner);
  if (Event &latest = members[owner.rank].lastVisit; latest.phase < event.phase)
    latest = event;
}

SmallVector<Cta *, 16> Cluster::select(Thread &thread, const Site &site,
                                       uint64_t mask) {
  if (!mask || mask >> program.ctas.size())
    program.fail(site, thread,
                 formatv("{0} has the mask {1:x}, but the cluster has ranks 0 "
                         "to {2}",
                         site.what, mask, program.ctas.size() - 1));
  SmallVector<Cta *, 16> chosen;
  for (Cta &cta : program.ctas)
    if (mask >> cta.rank & 1)
      chosen.push_back(&cta);
  return chosen;
}

void Cluster::noteExit(Thread &thread) {
  const Cta &cta = *thread.cta;
  if (!cta.liveThreads) {
    const Member &member = members[cta.rank];
    auto requireAwaited = [&](const Event &visit) {
      if (visit.phase > member.awaited)
        failEarlyExit(visit, cta);
    };
    requireAwaited(member.lastVisit);
    for (const auto &[offset, mbarrier] : cta.mbarriers)
      requireAwaited(mbarrier.lastOpenVisit());
  }
  if (thread.phasesJoined == ended && --missing == 0 && firstArrival)
    endPhase();
}

} // namespace tilewright::simulator
