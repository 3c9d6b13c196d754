//===- RoleWriters.cpp - Each role's slice of a kernel --------------------===//
//
// Products in tensor memory give a slot back by a commit. If a third role
// starts them, their sums cross to the consumer in rings too. In a cluster, a
// slot that is multicast is empty once all its receivers have said so.
//
// Partners run two programs in step. Each producer also works out the other's
// coordinates, and where the two agree it loads half of the box for both.
//
// All roles count the uses of each ring, modulo twice its slots, through all
// control flow. The count gives the slot and its phase, so rings carry on from
// one loop to the next and from one tile to the next.
//===----------------------------------------------------------------------===//

#include "RoleWriters.h"

#include "tilewright/Analysis/MemoryAccesses.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilewright;

/// Whether threads make `copy`, and something other than threads may read it.
static bool gathersForMma(Operation *copy) {
  return isa<gpu::AsyncCopyOp>(copy) &&
         !llvm::all_of(
             getCopiedBuffer(copy).getUsers(),
             llvm::IsaPred<gpu::AsyncCopyOp, gpu::SharedLoadOp, gpu::FreeOp>);
}

namespace {
/// Some of the kernel's ops and values, and their copies in a role.
struct Track {
  const ProgramSlice &slice;
  IRMapping mapping;
};

class RoleWriter {
public:
  RoleWriter(const RoleLinks &shared, const ProgramSlice &slice, Region &role)
      : shared(shared), b(role.getLoc(), role.getContext()) {
    tracks.push_back({slice});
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
  Value negate(Value condition) {
    return arith::XOrIOp::create(b, condition,
                                 arith::ConstantIntOp::create(b, 1, 1));
  }
  Value pick(Value ring, Value slot, unsigned ahead = 0) {
    return gpu::SlotOp::create(b, ring, slot, ahead);
  }
  Value get(Value value) const {
    return value ? tracks[0].mapping.lookupOrDefault(value) : value;
  }
  SmallVector<Value> get(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return get(value); });
  }

  void wait(Value barriers, Use use, bool isFirstWarp = false) {
    gpu::MbarrierWaitOp::create(b, pick(barriers, use.slot), use.phase, Value(),
                                isFirstWarp);
  }

  /// A new mbarrier has parity 1 behind it, so the first round never waits.
  void waitUntilEmpty(const Channel &channel) {
    Use use = uses[&channel];
    wait(shared.rings[channel.ring].empty,
         {use.slot, arith::XOrIOp::create(b, use.phase, number(1))});
  }

  /// If only products read the slot, it may be filled twice over before a warp
  /// that starts none has looked, so such a warp does not wait.
  void waitUntilFull(const Channel &channel) {
    const Ring &ring = shared.traffic.rings[channel.ring];
    wait(shared.rings[channel.ring].full, uses[&channel], !ring.isFreedByWarps);
    if ((channel.pendingMmas || channel.isReadByProducts) &&
        llvm::any_of(channel.copies, gathersForMma))
      gpu::AsyncFenceOp::create(b);
  }

  void commit(Value barriers, const Channel &channel) {
    gpu::TensorCommitOp::create(b, pick(barriers, uses[&channel].slot), Value(),
                                shared.rings[channel.ring].copyingCtas);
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

  const RoleLinks &shared;
  ImplicitLocOpBuilder b;
  /// The role's own program, and perhaps its partner's. The first has every
  /// loop and branch of the second.
  SmallVector<Track, 2> tracks;
  /// False for the last of an odd number of programs.
  Value hasPartner;
  /// One for each ring, and then the turns.
  SmallVector<Value> counts;
  DenseMap<const Channel *, Use> uses;

private:
  void open(const Channel &channel) {
    const RingBuffers &ring = shared.rings[channel.ring];
    Use use = uses[&channel] = peek(channel.ring);
    counts[channel.ring] =
        gpu::NextSlotOp::create(b, counts[channel.ring], 2 * ring.slots);
    for (auto [buffer, data] : llvm::zip(channel.buffers, ring.data))
      tracks[0].mapping.map(buffer->getResult(0), pick(data, use.slot));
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
      } else if (!tracks[0].slice.contains(&op)) {
        continue;
      } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
        write(loop);
      } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
        write(branch);
      } else {
        for (Track &track : tracks)
          if (track.slice.contains(&op))
            b.clone(op, track.mapping);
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
      if (op->isProperAncestor(pair.first) &&
          tracks[0].slice.contains(pair.first))
        counted.insert(shared.rings.size());
    return counted;
  }

  /// Those of `values` whose like in `keys` this role needs, and then counts.
  SmallVector<Value> gather(ValueRange keys, ValueRange values,
                            const SetVector<unsigned> &counted) const {
    SmallVector<Value> result;
    for (const Track &track : tracks)
      for (auto [key, value] : llvm::zip(keys, values))
        if (track.slice.contains(key))
          result.push_back(track.mapping.lookupOrDefault(value));
    for (unsigned ring : counted)
      result.push_back(counts[ring]);
    return result;
  }

  void scatter(ValueRange keys, ValueRange old, ValueRange values,
               const SetVector<unsigned> &counted) {
    auto next = values.begin();
    for (Track &track : tracks)
      for (auto [key, value] : llvm::zip(keys, old))
        if (track.slice.contains(key))
          track.mapping.map(value, *next++);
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
    Value index = made.getInductionVar();
    for (Track &track : tracks)
      track.mapping.map(loop.getInductionVar(), index);
    if (shared.hasPartners && loop->hasAttr(gpu::persistentAttrName)) {
      Value other = arith::XOrIOp::create(b, index, number(1));
      hasPartner = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, other,
                                         made.getUpperBound());
      if (tracks.size() > 1)
        tracks[1].mapping.map(
            loop.getInductionVar(),
            arith::SelectOp::create(b, hasPartner, other, index).getResult());
    }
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
  ProducerWriter(const RoleLinks &shared, ArrayRef<gpu::BoxCopyOp> boxes,
                 Region &role)
      : RoleWriter(shared, shared.traffic.producer, role), sharedBoxes(boxes) {
    for (gpu::BoxCopyOp box : boxes)
      for (Value place : getPlace(box))
        places.add(place);
    if (!boxes.empty())
      tracks.push_back({places});
  }

private:
  static SmallVector<Value> getPlace(gpu::BoxCopyOp box) {
    SmallVector<Value> place = box.getCoordinates();
    llvm::append_range(place, box.getOffsets());
    return place;
  }

  void load(gpu::BoxCopyOp box, const Channel &channel, Value full) {
    auto start = [&](Value predicate, bool multicasts) {
      gpu::TmaLoadOp::create(b, get(box.getMap()), get(box.getCoordinates()),
                             get(box.getOffsets()), full, get(box.getBuffer()),
                             predicate, multicasts);
    };
    if (!llvm::is_contained(sharedBoxes, box))
      return start(nullptr, !shared.rings[channel.ring].copyingCtas.empty());
    Value isSame = hasPartner;
    for (Value place : getPlace(box))
      isSame = b.createOrFold<arith::AndIOp>(
          isSame, b.createOrFold<arith::CmpIOp>(
                      arith::CmpIPredicate::eq, get(place),
                      tracks[1].mapping.lookupOrDefault(place)));
    start(isSame, /*multicasts=*/true);
    start(negate(isSame), /*multicasts=*/false);
  }

  void copy(Operation *op, const Channel &channel) override {
    const Ring &ring = shared.traffic.rings[channel.ring];
    Use use = uses[&channel];
    Value full = pick(shared.rings[channel.ring].full, use.slot);
    if (op == channel.copies.front()) {
      waitUntilEmpty(channel);
      if (ring.boxBytes)
        gpu::MbarrierExpectOp::create(b, full, Value(), ring.boxBytes);
    }
    if (auto box = dyn_cast<gpu::BoxCopyOp>(op))
      load(box, channel, full);
    else
      b.clone(*op, tracks[0].mapping);
    if (op == channel.copies.back() && ring.gathers)
      gpu::MbarrierTrackCopiesOp::create(b, full);
  }

  ArrayRef<gpu::BoxCopyOp> sharedBoxes;
  ProgramSlice places;
};

class MultiplierWriter : public RoleWriter {
public:
  using RoleWriter::RoleWriter;

private:
  void before(Operation *op) override {
    for (const Channel &channel : shared.traffic.channels) {
      if (op == channel.release && channel.isReadByProducts)
        commit(shared.rings[channel.ring].empty, channel);
    }
    for (const Channel &channel : shared.traffic.channels)
      if (op == channel.handover)
        commit(shared.rings[channel.ring].full, channel);
    for (const Channel &channel : shared.traffic.channels) {
      if (op == channel.firstProduct)
        waitUntilEmpty(channel);
      if (op == channel.firstReader && channel.isReadByProducts)
        waitUntilFull(channel);
    }
  }

  void after(Operation *op) override {
    if (isa<gpu::TensorMmaOp>(op))
      cast<gpu::TensorMmaOp>(tracks[0].mapping.lookup(op)).setManual(true);
  }
};

class ConsumerWriter : public RoleWriter {
public:
  using RoleWriter::RoleWriter;

private:
  bool keepsAttributes() const override { return true; }

  void arrive(Value barrier, Value predicate = nullptr, bool eachCta = false,
              unsigned count = 1) {
    gpu::MbarrierArriveOp::create(b, barrier, predicate, count,
                                  /*each_warp=*/true, eachCta);
  }

  void waitForMmas(unsigned pending) {
    gpu::MmaWaitOp::create(b, TypeRange(), pending, ValueRange());
  }

  void release(const Channel &channel, Value slot, Value predicate) {
    const RingBuffers &ring = shared.rings[channel.ring];
    if (channel.isReadByProducts && !shared.traffic.multiplier)
      commit(ring.empty, channel);
    if (channel.isReadByThreads)
      gpu::AsyncFenceOp::create(b);
    const Ring &plan = shared.traffic.rings[channel.ring];
    if (!plan.isFreedByWarps)
      return;
    Value empty = pick(ring.empty, slot, channel.lags ? ring.slots - 1 : 0);
    if (!plan.isShared)
      return arrive(empty, predicate, !ring.copyingCtas.empty());
    auto provided = [&](Value condition) -> Value {
      return predicate ? arith::AndIOp::create(b, predicate, condition)
                       : condition;
    };
    arrive(empty, provided(hasPartner), /*eachCta=*/true);
    arrive(empty, provided(negate(hasPartner)), /*eachCta=*/false, 2);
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
    for (const Channel &channel : shared.traffic.channels)
      if (op == channel.firstReader && shared.isConsumed(channel))
        waitUntilFull(channel);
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

void tilewright::writeRoles(Block &kernel, const RoleLinks &shared,
                            const ProgramSlice &consumer,
                            ArrayRef<gpu::BoxCopyOp> multicast,
                            gpu::RolesOp roles) {
  ConsumerWriter(shared, consumer, roles.getRoles()[0]).run(kernel);
  ProducerWriter(shared, multicast, roles.getRoles()[1]).run(kernel);
  if (shared.traffic.multiplier)
    MultiplierWriter(shared, *shared.traffic.multiplier, roles.getRoles()[2])
        .run(kernel);
}
