//===- TensorHistory.cpp - Races in tensor memory -------------------------===//
//
// Each engine has a second agent, whose time moves at the fence before a
// synchronisation. For loads and stores it covers those that were waited for,
// and for the tensor core all that was issued.
//
//===----------------------------------------------------------------------===//

#include "TensorHistory.h"

#include "Program.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace tilewright::simulator {

static Engine fencedEngineOf(Engine engine) {
  return Engine(unsigned(engine) + unsigned(Engine::FencedCore) -
                unsigned(Engine::TensorCore));
}

static bool isStrict(const Thread &thread) {
  return thread.program->launch->inspection.strictTcgen05;
}

static bool employs(const Thread &thread, Engine engine) {
  return thread.knows.agent(engine).engine() == engine;
}

static void employ(Thread &thread, Engine engine, unsigned slot) {
  for (Engine each : {engine, fencedEngineOf(engine)})
    thread.knows.employ(Agent::inSlot(thread.cta->rank, each, slot));
}

static unsigned warpOf(const Thread &thread) {
  return thread.warp - thread.cta->warps.data();
}

/// Compares one instruction with earlier ones. An origin whose engine is
/// `Thread` frees the memory, which takes no fence.
class TensorHistory::Checker {
public:
  Checker(const Origin &origin, const char *verb, unsigned owner)
      : origin(origin), verb(verb), owner(owner) {}

  /// `isWrite` is about `other`.
  bool follows(const Record &other, bool isWrite) {
    // Neighbouring cells mostly have the same history.
    const Record *&last = followed[isWrite];
    if (last && last->agent == other.agent && last->time == other.time)
      return true;
    if (findMissing(other, isWrite))
      return false;
    last = &(copies[isWrite] = other);
    return true;
  }
  void require(const Record &other, bool isWrite, unsigned lane,
               unsigned column);
  SmallString<64> name(unsigned lane, unsigned column) const;

private:
  const char *findMissing(const Record &other, bool isWrite) const;
  const char *findMissing(const Thread &thread, const Record &other,
                          bool isWrite) const;

  const Origin &origin;
  const char *verb;
  unsigned owner;
  std::array<const Record *, 2> followed{};
  std::array<Record, 2> copies{};
};

const char *TensorHistory::Checker::findMissing(const Thread &thread,
                                                const Record &other,
                                                bool isWrite) const {
  Engine engine = other.agent.engine();
  Agent fenced = Agent::inSlot(other.agent.rank, fencedEngineOf(engine),
                               other.agent.slot());
  auto knows = [&](const Knowledge &knowledge, Agent agent) {
    return knowledge.hasSeen(agent, other.time, owner);
  };
  bool isCore = engine == Engine::TensorCore,
       isPipelined = isCore && origin.engine == Engine::TensorCore &&
                     !(isWrite && origin.product && other.product &&
                       origin.product != other.product),
       isDone = knows(thread.knows, other.agent);
  if (thread.knows.isOwn(other.agent) && (isCore ? isPipelined : isDone))
    return nullptr;
  if (isDone && origin.engine == Engine::Thread)
    return nullptr;
  auto suffices = [&](const Knowledge &knowledge) {
    return (isCore && knows(knowledge, other.agent)) ||
           ((!isCore || isPipelined) && knows(knowledge, fenced));
  };
  if (suffices(thread.knows)) {
    const auto &fences = thread.cta->tensorMemory.history.fences;
    const std::optional<Knowledge> none,
        &then = fences.empty() ? none : fences[thread.index];
    return !isStrict(thread) || (then && suffices(*then))
               ? nullptr
               : "tcgen05.fence::after_thread_sync";
  }
  if (isCore)
    return "tcgen05.commit, or the wait on its mbarrier,";
  if (isDone)
    return "tcgen05.fence::before_thread_sync, between that warp's wait and "
           "its signal,";
  if (other.agent.rank == thread.cta->rank &&
      other.agent.slot() == warpOf(thread))
    return isWrite ? "tcgen05.wait::st" : "tcgen05.wait::ld";
  return isWrite ? "tcgen05.wait::st, or a barrier after it,"
                 : "tcgen05.wait::ld, or a barrier after it,";
}

const char *TensorHistory::Checker::findMissing(const Record &other,
                                                bool isWrite) const {
  const Thread &thread = origin.thread;
  if (origin.engine == Engine::TensorCore)
    return findMissing(thread, other, isWrite);
  for (const Thread &lane :
       ArrayRef(thread.warp->lanes, thread.program->launch->kernel.warpSize))
    if (const char *missing = findMissing(lane, other, isWrite))
      return missing;
  return nullptr;
}

SmallString<64> TensorHistory::Checker::name(unsigned lane,
                                             unsigned column) const {
  SmallString<64> text = formatv("lane {0}, column {1}", lane, column);
  if (origin.thread.program->ctas.size() > 1)
    text += formatv(" of CTA {0}", owner).sstr<16>();
  return text;
}

void TensorHistory::Checker::require(const Record &other, bool isWrite,
                                     unsigned lane, unsigned column) {
  if (follows(other, isWrite))
    return;
  Program &program = *origin.thread.program;
  SmallString<32> whose;
  if (other.agent.engine() != Engine::TensorCore)
    whose = formatv(" by warp {0}", other.agent.slot());
  if (program.ctas.size() > 1)
    whose += formatv(" in CTA {0}", unsigned(other.agent.rank)).sstr<16>();
  program.dismissSuspicion();
  program.fail(origin.site, origin.thread,
               formatv("race in tensor memory: {0} {1} {2}, that another "
                       "instruction {3}: {4} is missing",
                       origin.site.what, verb, name(lane, column),
                       isWrite ? "writes" : "reads",
                       findMissing(other, isWrite)),
               formatv("note: the other access is {0}{1} at {2}",
                       other.site->what, whose, other.site->location));
}

void TensorHistory::reset(unsigned rank) {
  owner = rank;
  issuers = 0;
  issued = {};
  fences.clear();
}

uint32_t &TensorHistory::clockOf(Agent agent) {
  return issued[unsigned(agent.engine()) - unsigned(Engine::TensorCore)]
               [agent.slot()];
}

TensorHistory::Origin TensorHistory::issue(Thread &thread, const Site &site,
                                           Engine engine) {
  if (engine != Engine::TensorCore) {
    employ(thread, engine, warpOf(thread));
  } else if (!employs(thread, engine)) {
    if (issuers == Agent::TensorSlots)
      thread.program->fail(site, thread,
                           "the simulator follows the tensor core's work for "
                           "at most " +
                               Twine(Agent::TensorSlots) + " threads in a CTA");
    employ(thread, engine, issuers++);
  }
  uint32_t time = ++clockOf(thread.knows.agent(engine));
  if (!isStrict(thread))
    fenceBefore(thread);
  thread.program->progress.noteChange();
  return {thread, site, engine, time};
}

void TensorHistory::await(Thread &thread, Engine engine) {
  employ(thread, engine, warpOf(thread));
  thread.knows.complete(engine, clockOf(thread.knows.agent(engine)));
  if (!isStrict(thread))
    fenceBefore(thread);
}

uint32_t TensorHistory::lastIssue(const Thread &thread) const {
  return employs(thread, Engine::TensorCore)
             ? issued[0][thread.knows.agent(Engine::TensorCore).slot()]
             : 0;
}

void TensorHistory::fenceBefore(Thread &thread) const {
  Knowledge &knows = thread.knows;
  knows.complete(Engine::FencedCore, lastIssue(thread));
  for (Engine engine : {Engine::TensorLoads, Engine::TensorStores})
    knows.complete(fencedEngineOf(engine), knows.completed(engine));
}

void TensorHistory::fenceAfter(const Thread &thread) {
  fences.resize(thread.cta->threads.size());
  fences[thread.index] = thread.knows;
}

template <typename Visit>
void TensorHistory::split(TensorRegion region, Visit visit) {
  for (unsigned lane = region.lane, end = lane + region.lanes; lane < end;) {
    unsigned skipped = lane % GranuleLanes,
             count = std::min(GranuleLanes - skipped, end - lane);
    Granule *row = &granules[size_t(lane / GranuleLanes) * TensorColumns];
    for (unsigned column : seq(region.column, region.column + region.columns))
      visit(row[column], lane, column, ((1u << count) - 1) << skipped);
    lane += count;
  }
}

void TensorHistory::clear(unsigned column, unsigned columns) {
  granules.resize(size_t(TensorLanes / GranuleLanes) * TensorColumns);
  split({0, TensorLanes, column, columns},
        [](Granule &granule, auto...) { granule = {}; });
}

void TensorHistory::read(const Origin &origin, TensorRegion region) {
  Checker checker(origin, "reads", owner);
  Record record{&origin.site, origin.product, origin.time,
                origin.thread.knows.agent(origin.engine)};
  bool isSuspect = false;
  split(region, [&](Granule &granule, unsigned lane, unsigned column,
                    unsigned lanes) {
    // The write may be yet to come, and then the race is the better report.
    if (lanes & ~granule.written && !std::exchange(isSuspect, true))
      origin.thread.program->suspect(
          origin.site, origin.thread,
          formatv("{0} reads tensor memory that was never written, at {1}",
                  origin.site.what,
                  checker.name(lane / GranuleLanes * GranuleLanes +
                                   std::countr_zero(lanes & ~granule.written),
                               column)));
    if (!granule.writes.empty() &&
        none_of(granule.writes, [&](const Record &write) {
          return checker.follows(write, /*isWrite=*/true);
        }))
      checker.require(granule.writes.front(), /*isWrite=*/true, lane, column);
    // An agent's latest read stands for its others.
    auto *own = find_if(granule.reads, [&](const Record &other) {
      return other.agent == record.agent;
    });
    (own == granule.reads.end() ? granule.reads.emplace_back() : *own) = record;
  });
}

void TensorHistory::write(const Origin &origin, TensorRegion region,
                          bool repeats) {
  Checker checker(origin, "writes", owner);
  Record record{&origin.site, origin.product, origin.time,
                origin.thread.knows.agent(origin.engine)};
  split(region,
        [&](Granule &granule, unsigned lane, unsigned column, unsigned lanes) {
          erase_if(granule.writes, [&](const Record &other) {
            if (repeats && other.agent.engine() == Engine::TensorStores &&
                !checker.follows(other, /*isWrite=*/true))
              return false;
            checker.require(other, /*isWrite=*/true, lane, column);
            return true;
          });
          if (granule.writes.empty()) {
            for (const Record &other : granule.reads)
              checker.require(other, /*isWrite=*/false, lane, column);
            granule.reads.clear();
          }
          granule.writes.push_back(record);
          granule.written |= lanes;
        });
}

void TensorHistory::requireIdle(Thread &thread, const Site &site,
                                unsigned column, unsigned columns) {
  Origin origin{thread, site, Engine::Thread, 0};
  Checker checker(origin, "frees", owner);
  split({0, TensorLanes, column, columns},
        [&](const Granule &granule, unsigned lane, unsigned at, unsigned) {
          for (const Record &other : granule.writes)
            checker.require(other, /*isWrite=*/true, lane, at);
          for (const Record &other : granule.reads)
            checker.require(other, /*isWrite=*/false, lane, at);
        });
}

} // namespace tilewright::simulator
