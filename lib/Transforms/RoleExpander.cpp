//===- RoleExpander.cpp - Split a kernel by its producer's schedule -------===//
//
// Each role gets its own slice of the kernel's loops and branches. A buffer
// that crosses between them becomes a slot of a ring, with an mbarrier that
// says it is full and one that says it is empty. The result is the explicit
// layer.
//
// Both roles count the uses of each ring, modulo twice its slots, through all
// control flow. The count gives the slot and its phase, so rings carry on from
// one loop to the next and from one tile to the next.
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "Roles.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/RolePlan.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilewright;

namespace {
struct RingBuffers {
  unsigned slots;
  SmallVector<Value, 2> data;
  Value full, empty;
};

/// What the two roles have in common.
struct Shared {
  Shared(const Traffic &traffic, ArrayRef<MmaPair> turns)
      : traffic(traffic), turns(turns) {}

  const Traffic &traffic;
  SmallVector<RingBuffers> rings;
  /// By their allocs, copies and frees.
  DenseMap<Operation *, const Channel *> channels;
  ArrayRef<MmaPair> turns;
  /// An mbarrier for each group of the consumer's warps.
  Value turnBarriers;
};

class RoleWriter {
public:
  RoleWriter(const Shared &shared, const ProgramSlice &slice, Region &role)
      : shared(shared), slice(slice), b(role.getLoc(), role.getContext()) {
    b.setInsertionPointToStart(&role.emplaceBlock());
    counts.assign(shared.rings.size() + !shared.turns.empty(), number(0));
  }
  virtual ~RoleWriter() = default;

  void run(Block &kernel) {
    write(kernel);
    gpu::EndRoleOp::create(b, ValueRange());
  }

protected:
  struct Use {
    Value slot, phase;
  };

  virtual void before(Operation *) {}
  virtual void after(Operation *) {}
  virtual void copy(Operation *, const Channel &) {}
  /// Whether the role's loops keep their advice.
  virtual bool keepsAttributes() const { return false; }

  Value number(int64_t value) {
    return arith::ConstantIntOp::create(b, value, 32);
  }
  Value pick(Value ring, Value slot, unsigned ahead = 0) {
    return gpu::SlotOp::create(b, ring, slot, ahead);
  }
  Value get(Value value) const {
    return value ? mapping.lookupOrDefault(value) : value;
  }
  SmallVector<Value> get(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return get(value); });
  }

  /// The next use of a ring.
  Use peek(unsigned ring) {
    Value slots = number(shared.rings[ring].slots), count = counts[ring];
    Value isOdd =
        arith::CmpIOp::create(b, arith::CmpIPredicate::uge, count, slots);
    return {arith::SelectOp::create(
                b, isOdd, arith::SubIOp::create(b, count, slots), count),
            arith::ExtUIOp::create(b, b.getI32Type(), isOdd)};
  }

  const Shared &shared;
  const ProgramSlice &slice;
  ImplicitLocOpBuilder b;
  IRMapping mapping;
  /// One for each ring, and then the turns.
  SmallVector<Value> counts;
  DenseMap<const Channel *, Use> uses;

private:
  void open(const Channel &channel) {
    const RingBuffers &ring = shared.rings[channel.ring];
    Use use = uses[&channel] = peek(channel.ring);
    counts[channel.ring] =
        gpu::NextSlotOp::create(b, counts[channel.ring], 2 * ring.slots);
    for (auto [op, data] : llvm::zip(channel.copies, ring.data))
      mapping.map(getCopiedBuffer(op), pick(data, use.slot));
  }

  void write(Block &block) {
    for (Operation &op : block) {
      b.setLoc(op.getLoc());
      before(&op);
      if (const Channel *channel = shared.channels.lookup(&op)) {
        if (!uses.contains(channel))
          open(*channel);
        if (getCopiedBuffer(&op))
          copy(&op, *channel);
      } else if (!slice.contains(&op)) {
        continue;
      } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
        write(loop);
      } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
        write(branch);
      } else {
        b.clone(op, mapping);
      }
      after(&op);
    }
  }

  /// The counts that change inside `op`.
  SetVector<unsigned> getCounted(Operation *op) const {
    SetVector<unsigned> counted;
    for (const Channel &channel : shared.traffic.channels)
      if (op->isProperAncestor(channel.release))
        counted.insert(channel.ring);
    for (const MmaPair &pair : shared.turns)
      if (op->isProperAncestor(pair.first) && slice.contains(pair.first))
        counted.insert(shared.rings.size());
    return counted;
  }

  /// Those of `values` whose like in `keys` this role needs, and then counts.
  SmallVector<Value> gather(ValueRange keys, ValueRange values,
                            const SetVector<unsigned> &counted) const {
    SmallVector<Value> result;
    for (auto [key, value] : llvm::zip(keys, values))
      if (slice.contains(key))
        result.push_back(get(value));
    for (unsigned ring : counted)
      result.push_back(counts[ring]);
    return result;
  }

  void scatter(ValueRange keys, ValueRange old, ValueRange values,
               const SetVector<unsigned> &counted) {
    auto next = values.begin();
    for (auto [key, value] : llvm::zip(keys, old))
      if (slice.contains(key))
        mapping.map(value, *next++);
    for (unsigned ring : counted)
      counts[ring] = *next++;
  }

  void write(scf::ForOp loop) {
    SetVector<unsigned> counted = getCounted(loop);
    ValueRange carried = loop.getRegionIterArgs();
    auto made = scf::ForOp::create(
        b, get(loop.getLowerBound()), get(loop.getUpperBound()),
        get(loop.getStep()), gather(carried, loop.getInitArgs(), counted),
        [](OpBuilder &, Location, Value, ValueRange) {}, loop.getUnsignedCmp());
    if (keepsAttributes())
      made->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
    b.setInsertionPointToStart(made.getBody());
    mapping.map(loop.getInductionVar(), made.getInductionVar());
    scatter(carried, carried, made.getRegionIterArgs(), counted);
    write(*loop.getBody());
    scf::YieldOp::create(b, gather(carried, loop.getYieldedValues(), counted));
    b.setInsertionPointAfter(made);
    scatter(carried, loop.getResults(), made.getResults(), counted);
  }

  void write(scf::IfOp branch) {
    SetVector<unsigned> counted = getCounted(branch);
    ValueRange results = branch.getResults();
    auto made = scf::IfOp::create(
        b, ValueRange(gather(results, results, counted)).getTypes(),
        get(branch.getCondition()),
        /*addThenBlock=*/true, /*addElseBlock=*/true);
    SmallVector<Value> earlier = counts;
    for (auto [from, to] :
         llvm::zip(branch->getRegions(), made->getRegions())) {
      counts = earlier;
      b.setInsertionPointToStart(&to.front());
      if (!from.empty())
        write(from.front());
      scf::YieldOp::create(
          b,
          gather(results,
                 from.empty()
                     ? ValueRange()
                     : ValueRange(from.front().getTerminator()->getOperands()),
                 counted));
    }
    b.setInsertionPointAfter(made);
    scatter(results, results, made.getResults(), counted);
  }
};

class ProducerWriter : public RoleWriter {
public:
  using RoleWriter::RoleWriter;

private:
  void copy(Operation *op, const Channel &channel) override {
    const Ring &ring = shared.traffic.rings[channel.ring];
    Use use = uses[&channel];
    Value full = pick(shared.rings[channel.ring].full, use.slot);
    if (op == channel.copies.front()) {
      // A new mbarrier has parity 1 behind it, so the first round never waits.
      gpu::MbarrierWaitOp::create(
          b, pick(shared.rings[channel.ring].empty, use.slot),
          arith::XOrIOp::create(b, use.phase, number(1)), Value());
      if (ring.boxBytes)
        gpu::MbarrierExpectOp::create(b, full, Value(), ring.boxBytes);
    }
    if (auto box = dyn_cast<gpu::BoxCopyOp>(op))
      gpu::TmaLoadOp::create(b, get(box.getMap()), get(box.getCoordinates()),
                             get(box.getOffsets()), full, get(box.getBuffer()),
                             Value());
    else
      b.clone(*op, mapping);
    if (op == channel.copies.back() && ring.gathers)
      gpu::MbarrierTrackCopiesOp::create(b, full);
  }
};

class ConsumerWriter : public RoleWriter {
public:
  using RoleWriter::RoleWriter;

private:
  bool keepsAttributes() const override { return true; }

  void arrive(Value barrier, Value predicate = nullptr) {
    gpu::MbarrierArriveOp::create(b, barrier, predicate, 1, /*each_warp=*/true,
                                  /*each_cta=*/false);
  }

  void waitForMmas(unsigned pending) {
    gpu::MmaWaitOp::create(b, TypeRange(), pending, ValueRange());
  }

  void release(const Channel &channel, Value slot, Value predicate) {
    const RingBuffers &ring = shared.rings[channel.ring];
    if (channel.isReadByThreads)
      gpu::AsyncFenceOp::create(b);
    arrive(pick(ring.empty, slot, channel.lags ? ring.slots - 1 : 0),
           predicate);
  }

  /// Whether `index` is past the first trip of `loop`.
  Value hasRun(scf::ForOp loop, Value index) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, get(index),
                                 get(loop.getLowerBound()));
  }

  void before(Operation *op) override {
    unsigned pending = UINT_MAX;
    for (const Channel &channel : shared.traffic.channels)
      if (op == channel.release)
        pending = std::min(pending, channel.pendingMmas.value_or(UINT_MAX));
    if (pending != UINT_MAX)
      waitForMmas(pending);
    for (const Channel &channel : shared.traffic.channels) {
      auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
      if (op == channel.release)
        release(channel, uses[&channel].slot,
                channel.lags ? hasRun(loop, loop.getInductionVar()) : nullptr);
    }
    if (llvm::any_of(shared.turns,
                     [&](const MmaPair &pair) { return pair.first == op; })) {
      // The first group starts as if the other had just had its turn.
      Value group = gpu::WarpGroupOp::create(b), one = number(1);
      counts.back() = arith::XOrIOp::create(b, counts.back(), one);
      gpu::MbarrierWaitOp::create(
          b, pick(shared.turnBarriers, group),
          arith::XOrIOp::create(b, counts.back(), group), Value());
    }
    for (const Channel &channel : shared.traffic.channels) {
      if (op != channel.firstReader)
        continue;
      Use use = uses[&channel];
      gpu::MbarrierWaitOp::create(
          b, pick(shared.rings[channel.ring].full, use.slot), use.phase,
          Value());
      if (shared.traffic.rings[channel.ring].gathers && channel.pendingMmas)
        gpu::AsyncFenceOp::create(b);
    }
  }

  void after(Operation *op) override {
    if (llvm::any_of(shared.turns,
                     [&](const MmaPair &pair) { return pair.second == op; }))
      arrive(pick(shared.turnBarriers, gpu::WarpGroupOp::create(b), 1));
    for (const Channel &channel : shared.traffic.channels)
      if (auto loop = dyn_cast<scf::ForOp>(op);
          channel.lags && op == channel.release->getParentOp()) {
        waitForMmas(0);
        release(channel, peek(channel.ring).slot,
                hasRun(loop, loop.getUpperBound()));
      }
  }
};
} // namespace

/// All that has an effect, but for the copies that the producer makes.
static ProgramSlice sliceConsumer(func::FuncOp kernel, const Shared &shared) {
  ProgramSlice slice;
  kernel.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<scf::ForOp, scf::IfOp>(op))
      return WalkResult::advance();
    // The waits before a slot's release count even an MMA that nothing uses.
    if (isa<gpu::MmaOp>(op) ||
        (!op->hasTrait<OpTrait::IsTerminator>() &&
         !wouldOpBeTriviallyDead(op) &&
         !(shared.channels.contains(op) && getCopiedBuffer(op))))
      slice.add(op);
    return WalkResult::skip();
  });
  return slice;
}

gpu::RolesOp tilewright::expandRoles(func::FuncOp kernel,
                                     const ProducerSchedule &schedule,
                                     const gpu::Machine &machine,
                                     ArrayRef<MmaPair> turns) {
  Shared shared(schedule.traffic, turns);
  for (const Channel &channel : schedule.traffic.channels)
    for (Operation *copy : channel.copies) {
      gpu::AllocOp alloc = getAlloc(getCopiedBuffer(copy));
      for (Operation *op : {copy, alloc.getOperation(), alloc.getFree()})
        shared.channels[op] = &channel;
    }
  ProgramSlice consumer = sliceConsumer(kernel, shared);

  Block made;
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  b.setInsertionPointToStart(&made);
  auto allocate = [&](gpu::BufferType type, unsigned slots) -> Value {
    gpu::AllocOp alloc = createBuffer(b, b.getLoc(), type, slots);
    alloc.setManual(true);
    return alloc;
  };
  auto makeBarriers = [&](unsigned slots, unsigned arrivals) {
    Value ring = allocate(getMbarrierType(b), slots),
          zero = arith::ConstantIntOp::create(b, 0, 32);
    for (unsigned slot = 0; slot < slots; ++slot)
      gpu::MbarrierInitOp::create(b, gpu::SlotOp::create(b, ring, zero, slot),
                                  arrivals);
    return ring;
  };
  for (const Ring &ring : schedule.traffic.rings) {
    RingBuffers &buffers = shared.rings.emplace_back(
        RingBuffers{ring.isStaged ? schedule.stages : 1});
    for (gpu::BufferType type : ring.types)
      buffers.data.push_back(allocate(type, buffers.slots));
    buffers.full = makeBarriers(
        buffers.slots,
        (ring.boxBytes ? 1 : 0) +
            (ring.gathers ? schedule.warps * machine.target.warpSize : 0));
    buffers.empty = makeBarriers(buffers.slots, 1 << machine.warpBits);
  }
  if (!turns.empty())
    shared.turnBarriers = makeBarriers(2, 1 << (machine.warpBits - 1));

  auto roles = gpu::RolesOp::create(b, TypeRange(), ArrayRef(schedule.warps),
                                    ArrayRef(schedule.registers), 2);
  Block &block = kernel.front();
  ConsumerWriter(shared, consumer, roles.getRoles()[0]).run(block);
  ProducerWriter(shared, schedule.traffic.producer, roles.getRoles()[1])
      .run(block);
  while (Operation *old = block.getTerminator()->getPrevNode())
    old->erase();
  block.getOperations().splice(block.begin(), made.getOperations());
  return roles;
}

LogicalResult tilewright::recordRoles(gpu::RolesOp roles,
                                      const gpu::Machine &machine,
                                      int maxRegisters) {
  FailureOr<RolePlan> plan = planRoles(roles, machine, maxRegisters);
  if (failed(plan))
    return failure();
  auto module = roles->getParentOfType<ModuleOp>();
  Builder builder(module);
  module->setAttr(gpu::totalWarpsAttrName,
                  builder.getI32IntegerAttr(plan->totalWarps()));
  if (plan->entryRegisters)
    module->setAttr(gpu::maxRegistersAttrName,
                    builder.getI32IntegerAttr(plan->entryRegisters));
  return success();
}
