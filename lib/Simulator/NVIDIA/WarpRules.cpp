//===- WarpRules.cpp - Barriers, shuffles, votes and a thread's identity --===//
//
// In a warp-wide instruction, each lane leaves its operands in its exchange
// buffer, and the last to arrive computes every lane's results.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"

#include "../Program.h"

#include <bit>
#include <chrono>

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

constexpr unsigned WarpSize = 32;

template <unsigned Axis>
uint64_t programId(Thread &thread, const Site &) {
  return thread.program->id[Axis];
}
template <unsigned Axis>
uint64_t programCount(Thread &thread, const Site &) {
  return thread.program->launch->config.grid[Axis];
}
uint64_t ctaRank(Thread &thread, const Site &) { return thread.cta->rank; }
uint64_t ctaCount(Thread &thread, const Site &) {
  return thread.program->ctas.size();
}
template <uint64_t Value>
uint64_t fixed(Thread &, const Site &) {
  return Value;
}

/// A cycle is a nanosecond of the host's time.
uint64_t nanoseconds(Thread &thread, const Site &) {
  using namespace std::chrono;
  thread.program->progress.noteChange();
  return steady_clock::now().time_since_epoch() / 1ns;
}

constexpr struct {
  StringLiteral name;
  uint64_t (*read)(Thread &, const Site &);
} SpecialRegisters[] = {
    {"%tid.x", [](Thread &t, const Site &) -> uint64_t { return t.index; }},
    {"%tid.y", fixed<0>},
    {"%tid.z", fixed<0>},
    {"%ntid.x",
     [](Thread &t, const Site &) -> uint64_t { return t.cta->threads.size(); }},
    {"%ntid.y", fixed<1>},
    {"%ntid.z", fixed<1>},
    {"%ctaid.x",
     [](Thread &t, const Site &s) {
       return programId<0>(t, s) * ctaCount(t, s) + ctaRank(t, s);
     }},
    {"%ctaid.y", programId<1>},
    {"%ctaid.z", programId<2>},
    {"%nctaid.x",
     [](Thread &t, const Site &s) {
       return programCount<0>(t, s) * ctaCount(t, s);
     }},
    {"%nctaid.y", programCount<1>},
    {"%nctaid.z", programCount<2>},
    {"%clusterid.x", programId<0>},
    {"%clusterid.y", programId<1>},
    {"%clusterid.z", programId<2>},
    {"%nclusterid.x", programCount<0>},
    {"%nclusterid.y", programCount<1>},
    {"%nclusterid.z", programCount<2>},
    {"%cluster_ctarank", ctaRank},
    {"%cluster_nctarank", ctaCount},
    {"%cluster_ctaid.x", ctaRank},
    {"%cluster_ctaid.y", fixed<0>},
    {"%cluster_ctaid.z", fixed<0>},
    {"%cluster_nctaid.x", ctaCount},
    {"%cluster_nctaid.y", fixed<1>},
    {"%cluster_nctaid.z", fixed<1>},
    {"%is_explicit_cluster",
     [](Thread &t, const Site &) -> uint64_t {
       return t.program->launch->kernel.declaresCluster;
     }},
    {"%laneid", [](Thread &t, const Site &) -> uint64_t { return t.lane; }},
    {"%warpid",
     [](Thread &t, const Site &) -> uint64_t { return t.index / WarpSize; }},
    {"%lanemask_lt",
     [](Thread &t, const Site &) { return (uint64_t(1) << t.lane) - 1; }},
    {"%smid", fixed<0>},
    {"%nsmid", fixed<1>},
    {"%clock", nanoseconds},
    {"%clock64", nanoseconds},
    {"%globaltimer", nanoseconds},
    {"%globaltimer_lo", nanoseconds},
    {"WARP_SZ", fixed<WarpSize>}};

struct BarrierSite : Site {
  bool waits;
  /// Promises that threads arrive by one instruction: those of each warp, and
  /// those of the whole CTA if the barrier has no count.
  bool isAligned;
};

bool diverges(const Thread &thread, const BarrierSite &site,
              const Barrier &barrier) {
  if (!site.isAligned || !barrier.arrived)
    return false;
  if (!barrier.expected && site.waits &&
      static_cast<const BarrierSite *>(barrier.site)->isAligned)
    return barrier.site != &site;
  const Thread *last =
      barrier.waiters.empty() ? nullptr : barrier.waiters.back();
  return last && last->warp == thread.warp && last->waitingAt != &site;
}

void arriveAtBarrier(Thread &thread, const BarrierSite &site, uint64_t id,
                     uint64_t count) {
  Program &program = *thread.program;
  Cta &cta = *thread.cta;
  if (id >= cta.barriers.size() || count % WarpSize)
    program.fail(site, thread,
                 "there is no barrier " + Twine(id) + " for " + Twine(count) +
                     " threads");
  Barrier &barrier = cta.barriers[id];
  if (diverges(thread, site, barrier))
    program.failWithWaits(site, thread,
                          "divergent barrier: threads reach barrier " +
                              Twine(id) + " by different instructions");
  if (barrier.arrived && count != barrier.expected &&
      (count ? count : cta.threads.size()) != cta.threadsFor(barrier))
    program.failWithWaits(site, thread,
                          "divergent barrier: threads disagree on how many "
                          "are to reach barrier " +
                              Twine(id));
  program.arrive(site, barrier, count, site.waits);
}

void joinLanes(Thread &thread, const Site &site, uint64_t mask) {
  if (!thread.program->meet(site, mask) || !thread.program->tracksOrder())
    return;
  auto forEachLane = [&](auto visit) {
    for (uint64_t rest = mask & thread.warp->live; rest; rest &= rest - 1)
      visit(thread.warp->lanes[std::countr_zero(rest)].knows);
  };
  Signal signal;
  forEachLane([&](Knowledge &lane) { signal.release(lane); });
  ClockRef clock = signal.take();
  forEachLane([&](Knowledge &lane) { lane.adopt(clock); });
}

void lowerBarrier(Step &step) {
  if (step.opcode == "barrier" && step.take("cluster"))
    return lowerClusterBarrier(step);
  Emitter &emit = step.emit;
  step.take("cta");
  bool isAligned = step.take("aligned") || step.opcode == "bar";
  bool waits = !step.take("arrive");
  if (waits)
    step.require("sync");
  bool isWarp = step.take("warp");
  Value *first = step.read(B32);
  if (isWarp)
    emit.call(joinLanes, Site{}, first);
  else
    emit.call(arriveAtBarrier, BarrierSite{{}, waits, isAligned}, first,
              step.operandsLeft() ? step.read(B32) : emit.constant(32, 0));
}

enum class Direction : uint8_t { Up, Down, Butterfly, Index };

struct ShuffleSite : Site {
  Direction direction;
};

/// Returns the value, and in bit 32 whether its lane was in range.
uint64_t shuffle(Thread &thread, const ShuffleSite &site, uint64_t value,
                 uint64_t offset, uint64_t control, uint64_t mask) {
  enum { Offered, Source, Received };
  int lane = thread.lane, distance = offset & 31, segment = control >> 8 & 31;
  int limit = (lane & segment) | (control & 31 & ~segment);
  int source = site.direction == Direction::Up     ? lane - distance
               : site.direction == Direction::Down ? lane + distance
               : site.direction == Direction::Butterfly
                   ? lane ^ distance
                   : (lane & segment) | (distance & ~segment);
  bool inRange =
      site.direction == Direction::Up ? source >= limit : source <= limit;
  thread.set<uint32_t>(Offered, value);
  thread.set<uint32_t>(Source, inRange ? source : lane);
  if (thread.program->meet(site, mask)) {
    Thread *lanes = thread.warp->lanes;
    uint64_t present = mask & thread.warp->live;
    for (uint64_t rest = present; rest; rest &= rest - 1) {
      Thread &receiver = lanes[std::countr_zero(rest)];
      uint32_t from = receiver.get<uint32_t>(Source);
      receiver.set<uint32_t>(Received, present >> from & 1
                                           ? lanes[from].get<uint32_t>(Offered)
                                           : Poison * 0x01010101u);
    }
  }
  return thread.get<uint32_t>(Received) | uint64_t(inRange) << 32;
}

void lowerShuffle(Step &step) {
  Emitter &emit = step.emit;
  step.require("sync");
  step.require("b32");
  auto direction = step.takeOneOf({"up", "down", "bfly", "idx"});
  if (!direction)
    return step.refuse("expected a direction");
  const PTXOperand &target = step.next();
  Value *value = step.read(B32), *offset = step.read(B32),
        *control = step.read(B32);
  emit.send({});
  Value *result = emit.call(shuffle, ShuffleSite{{}, Direction(*direction)},
                            value, offset, control, step.read(B32));
  step.writePair(target, emit.resize(result, 32),
                 emit.builder.CreateLShr(result, 32));
}

struct ReductionSite : Site {
  uint32_t (*combine)(uint32_t, uint32_t);
};

uint64_t reduceLanes(Thread &thread, const ReductionSite &site, uint64_t value,
                     uint64_t mask) {
  thread.set<uint32_t>(0, value);
  if (thread.program->meet(site, mask)) {
    Thread *lanes = thread.warp->lanes;
    uint64_t others = mask & thread.warp->live & ~(uint64_t(1) << thread.lane);
    for (uint64_t rest = others; rest; rest &= rest - 1)
      value =
          site.combine(value, lanes[std::countr_zero(rest)].get<uint32_t>(0));
    for (uint64_t rest = others; rest; rest &= rest - 1)
      lanes[std::countr_zero(rest)].set<uint32_t>(0, value);
    return value;
  }
  return thread.get<uint32_t>(0);
}

template <typename Op>
uint32_t apply(uint32_t a, uint32_t b) {
  return Op()(a, b);
}
template <typename T>
uint32_t least(uint32_t a, uint32_t b) {
  return std::min<T>(a, b);
}
template <typename T>
uint32_t greatest(uint32_t a, uint32_t b) {
  return std::max<T>(a, b);
}

/// Reduces `value` over the lanes that the next operand names.
Value *emitReduction(Step &step, uint32_t (*combine)(uint32_t, uint32_t),
                     Value *value) {
  step.require("sync");
  step.emit.send({});
  return step.emit.resize(step.emit.call(reduceLanes,
                                         ReductionSite{{}, combine}, value,
                                         step.read(B32)),
                          32);
}

void lowerReduction(Step &step) {
  PTXType type = step.takeType();
  auto index = step.takeOneOf({"add", "and", "or", "xor", "min", "max"});
  if (!index || type.isFloat() || type.width != 32)
    return step.refuse("expected an operation on 32-bit integers");
  std::array combiners{apply<std::plus<>>,
                       apply<std::bit_and<>>,
                       apply<std::bit_or<>>,
                       apply<std::bit_xor<>>,
                       type.isSigned() ? least<int32_t> : least<uint32_t>,
                       type.isSigned() ? greatest<int32_t>
                                       : greatest<uint32_t>};
  const PTXOperand &target = step.next();
  step.write(target, emitReduction(step, combiners[*index], step.read(type)));
}

void lowerVote(Step &step) {
  enum { Ballot, All, Any, Uniform };
  Emitter &emit = step.emit;
  step.takeType();
  auto kind = step.takeOneOf({"ballot", "all", "any", "uni"});
  if (!kind)
    return step.refuse("expected a kind of vote");
  const PTXOperand &target = step.next();
  Value *vote = emit.resize(step.read(Pred), 32);
  if (kind == Ballot)
    return step.write(
        target,
        emitReduction(step, apply<std::bit_or<>>,
                      emit.integer(Instruction::Shl, vote,
                                   readSpecialRegister(emit, "%laneid"))));
  // Bit 0 says that some lane voted no, and bit 1 that some voted yes.
  Value *seen =
      emitReduction(step, apply<std::bit_or<>>,
                    emit.builder.CreateAdd(vote, emit.constant(32, 1)));
  step.write(target,
             emit.compare(kind == All ? CmpInst::ICMP_EQ : CmpInst::ICMP_NE,
                          seen,
                          emit.constant(32, kind == All   ? 2
                                            : kind == Any ? 1
                                                          : 3)));
}

void lowerElection(Step &step) {
  const PTXOperand &target = step.next();
  Value *lane = step.emit.resize(readSpecialRegister(step.emit, "%laneid"), 32);
  Value *leader = emitReduction(step, least<uint32_t>, lane);
  step.writePair(target, leader,
                 step.emit.compare(CmpInst::ICMP_EQ, leader, lane));
}

/// A launch starts only when the last has ended, so there is nothing to do.
void lowerGridDependency(Step &step) {
  if (!step.take("launch_dependents"))
    step.require("wait");
}

void lowerSleep(Step &step) {
  step.takeType();
  step.read(B32);
}

} // namespace

Value *readSpecialRegister(Emitter &emit, StringRef name) {
  for (const auto &row : SpecialRegisters)
    if (row.name == name)
      return emit.call(row.read, Site{});
  return nullptr;
}

ArrayRef<Rule> warpRules() {
  static constexpr Rule rules[] = {
      {"bar barrier", lowerBarrier},
      {"shfl", lowerShuffle},
      {"redux", lowerReduction},
      {"vote", lowerVote},
      {"elect", lowerElection},
      {"griddepcontrol", lowerGridDependency},
      {"nanosleep", lowerSleep},
      {"exit", [](Step &step) { step.emit.exitThread(); }},
      {"trap", [](Step &step) { step.emit.fail("the kernel trapped"); }}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
