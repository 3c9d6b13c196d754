//===- WaveRules.cpp - Barriers, waits and a thread's identity ------------===//
//
// A barrier publishes only what its wave has waited for. The back end may merge
// or split ordinary accesses, so a wait counts none of them: it completes LDS
// only at a count of 0, and takes the pending copies to be the newest work.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

uint64_t threadId(Thread &thread, const Site &) { return thread.index; }
uint64_t laneId(Thread &thread, const Site &) { return thread.lane; }
uint64_t waveId(Thread &thread, const Site &) {
  return thread.warp - thread.cta->warps.data();
}
template <unsigned Axis>
uint64_t programId(Thread &thread, const Site &) {
  return thread.program->id[Axis];
}

template <uint64_t (*Read)(Thread &, const Site &)>
Values lowerRead(Step &step) {
  return step.result(step.emit.call(Read, Site{}));
}

Values lowerNothing(Step &step) { return step.result({}); }

uint64_t countBelow(uint64_t mask, uint64_t lane) {
  return std::popcount(mask & maskTrailingOnes<uint64_t>(lane));
}

Values lowerLaneCount(Step &step) {
  Emitter &emit = step.emit;
  Value *mask = emit.builder.CreateShl(emit.resize(step[0], 64),
                                       step.name == "mbcnt.hi" ? 32 : 0);
  Value *count = emit.callPure(countBelow, mask, emit.call(laneId, Site{}));
  return {emit.builder.CreateAdd(emit.resize(count, 32), step[1])};
}

void arriveAtBarrier(Thread &thread, const Site &site) {
  Barrier &barrier = thread.cta->barriers.front();
  // Waves may meet at different instructions, but the lanes of one may not.
  Warp &warp = *thread.warp;
  uint64_t waiting =
      warp.live & ~(warp.ready | warp.yielded | warp.wave.converging);
  if (waiting && warp.lanes[std::countr_zero(waiting)].waitingAt != &site)
    thread.program->failWithWaits(site, thread,
                                  "divergent barrier: the lanes of a wave "
                                  "reach it by different instructions");
  thread.program->arrive(site, barrier, 0, /*waits=*/true);
}

Values lowerBarrier(Step &step) {
  step.emit.call(arriveAtBarrier, Site{});
  return {};
}

/// The two halves of `s.barrier`.
Values lowerSplitBarrier(Step &step) {
  bool waits = step.name == "s.barrier.wait";
  auto *other = dyn_cast_or_null<CallInst>(waits ? step.call.getPrevNode()
                                                 : step.call.getNextNode());
  if (!other || other->getCalledOperand()->getName() !=
                    (waits ? "llvm.amdgcn.s.barrier.signal"
                           : "llvm.amdgcn.s.barrier.wait"))
    return step.refuse("apart from its other half");
  if (step.immediate(0) != maskTrailingOnes<uint64_t>(widthOf(step[0])))
    return step.refuse("on any barrier but the workgroup's");
  return waits ? lowerBarrier(step) : Values();
}

struct WaitSite : WaveSite {
  bool drainsLds = false;
  /// The instructions that may remain pending.
  std::optional<unsigned> copies = {}, moves = {};
};

void await(Thread &thread, const WaitSite &site) {
  if (!thread.program->converge(site))
    return;
  Warp &warp = *thread.warp;
  auto complete = [&](Engine engine, uint32_t time) {
    for (uint64_t rest = warp.live; rest; rest &= rest - 1)
      warp.lanes[std::countr_zero(rest)].knows.complete(engine, time);
  };
  auto retire = [&](AsyncGroups<AsyncCopy> &queue, Engine engine,
                    unsigned keep) {
    for (const AsyncCopy &work : queue.due(keep))
      land(thread, work);
    queue.retire(keep);
    complete(engine, queue.retiredGroups());
  };
  if (site.drainsLds)
    complete(Engine::Thread, thread.knows.now());
  if (site.copies)
    retire(warp.wave.copies, Engine::Copies, *site.copies);
  if (site.moves)
    retire(warp.wave.moves, Engine::DataMover, *site.moves);
}

/// The largest value of a counter, which waits for nothing.
constexpr unsigned MaxCount = 63;

Values lowerCombinedWait(Step &step) {
  uint64_t bits = step.immediate(0);
  WaitSite site{step.site, (bits >> 8 & 15) == 0};
  if (unsigned count = (bits & 15) | (bits >> 14 & 3) << 4; count != MaxCount)
    site.copies = count;
  step.emit.call(await, site);
  return {};
}

Values lowerWait(Step &step) {
  uint64_t count = step.immediate(0);
  if (count > MaxCount)
    return step.lacks("with a count above " + Twine(MaxCount));
  WaitSite site{step.site, step.name == "s.wait.dscnt" && count == 0};
  if (step.name == "s.wait.asynccnt")
    site.copies = count;
  if (step.name == "s.wait.tensorcnt")
    site.moves = count;
  step.emit.call(await, site);
  return {};
}

void setMode(Thread &thread, const Site &, uint64_t mask, uint64_t bits) {
  thread.mode = (thread.mode & ~mask) | (bits & mask);
}

Values lowerSetRegister(Step &step) {
  constexpr uint64_t ModeRegister = 1, Modelled = RoundingBits | SaturationBit;
  Emitter &emit = step.emit;
  uint64_t field = step.immediate(0), offset = field >> 6 & 31,
           mask = maskTrailingOnes<uint64_t>((field >> 11 & 31) + 1) << offset;
  if ((field & 63) != ModeRegister || mask & ~Modelled)
    return step.refuse("on anything but MODE's rounding and FP16_OVFL");
  emit.call(setMode, Site{}, emit.constant(64, mask),
            emit.builder.CreateShl(step[1], offset));
  return {};
}

} // namespace

void emitWaitForLds(Emitter &emit, WaveSite site) {
  emit.call(await, WaitSite{site, true});
}

Value *readMode(Emitter &emit) {
  return emit.call(
      +[](Thread &thread, const Site &) -> uint64_t { return thread.mode; },
      Site{});
}

ArrayRef<Rule> waveRules() {
  static constexpr Rule rules[] = {
      {"workitem.id.x", AllChips, lowerRead<threadId>},
      {"workitem.id.y workitem.id.z", AllChips, lowerNothing},
      {"workgroup.id.x", AllChips, lowerRead<programId<0>>},
      {"workgroup.id.y", AllChips, lowerRead<programId<1>>},
      {"workgroup.id.z", AllChips, lowerRead<programId<2>>},
      {"cluster.workgroup.*", Gfx1250, lowerNothing},
      {"wave.id", Gfx1250, lowerRead<waveId>},
      {"wavefrontsize", AllChips,
       [](Step &step) {
         return step.result(step.emit.constant(32, step.emit.kernel.warpSize));
       }},
      {"implicitarg.ptr", AllChips,
       [](Step &step) {
         return step.result(step.emit.constant(64, HiddenArguments));
       }},
      {"mbcnt.lo mbcnt.hi", AllChips, lowerLaneCount},
      {"s.barrier", AllChips, lowerBarrier, Scope::Wave},
      {"s.barrier.signal s.barrier.wait", Gfx1250, lowerSplitBarrier,
       Scope::Wave},
      {"wave.barrier", AllChips,
       [](Step &step) {
         step.emit.call(await, WaitSite{step.site});
         return Values();
       },
       Scope::Wave},
      {"s.waitcnt", Cdna, lowerCombinedWait, Scope::Wave},
      {"s.wait.dscnt s.wait.asynccnt s.wait.tensorcnt", Gfx1250, lowerWait,
       Scope::Wave},
      {"s.wait.loadcnt s.wait.storecnt s.wait.kmcnt global.prefetch "
       "flat.prefetch",
       Gfx1250, lowerNothing},
      {"sched.barrier sched.group.barrier iglp.opt s.setprio s.nop s.sleep",
       AllChips, lowerNothing},
      {"s.setreg", AllChips, lowerSetRegister}};
  return rules;
}

} // namespace tilewright::simulator::amd
