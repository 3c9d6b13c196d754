//===- LowerTensorCopies.cpp - mbarriers and the copy engine --------------===//

#include "Lowering.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using LLVM::ICmpPredicate;

static bool servesPair(Value barrier) {
  return cast<gpu::BufferType>(barrier.getType()).servesPair();
}

static SharedAddress getAddress(Lowering &lowering, Value buffer) {
  return {lowering.getScalar(buffer), 0};
}

/// The mbarrier on which arrivals and bytes count.
static SharedAddress getCounting(Lowering &lowering, Value barrier) {
  SharedAddress address = getAddress(lowering, barrier);
  if (servesPair(barrier))
    address.cta = lowering.b.with<LLVM::AndOp>(lowering.emitter->ctaId(), ~1);
  return address;
}

static void lower(Lowering &lowering, gpu::MbarrierArriveOp arrive) {
  CodeBuilder &b = lowering.b;
  SharedAddress barrier = getCounting(lowering, arrive.getBarrier());
  Value predicate = lowering.getPredicate(arrive.getPredicate());
  if (arrive.getEachWarp())
    lowering.emitter->warpBarrier();
  else
    predicate = b.both(predicate, lowering.isFirstWarp());
  if (int64_t ctas = int64_t{1} << lowering.machine.getClusterBits();
      arrive.getEachCta() && ctas > 1) {
    Value lane = b.with<LLVM::AndOp>(lowering.threadId,
                                     lowering.machine.target.warpSize - 1);
    barrier.cta = b.with<LLVM::AndOp>(lane, ctas - 1);
    predicate = b.both(predicate, b.compare(ICmpPredicate::ult, lane, ctas));
  } else {
    predicate = b.both(predicate, lowering.emitter->electLane());
  }
  lowering.units->arrive(barrier, arrive.getCount(), predicate);
}

/// The coordinates that an im2col walk has after `pixels` more. Its first pass
/// along an axis begins at the coordinate, and all others at the lower corner.
static void walk(Lowering &lowering, gpu::MakeMapOp map, Values &coordinates,
                 Value pixels) {
  CodeBuilder &b = lowering.b;
  for (size_t axis = map.getSteps().size(); axis > 0; --axis) {
    int64_t step = map.getSteps()[axis - 1];
    Value start = coordinates[axis], lower = b.i32(map.getLower()[axis - 1]);
    Value end = b.with<LLVM::AddOp>(lowering.getScalar(map.getShape()[axis]),
                                    map.getUpper()[axis - 1] + step - 1);
    auto countFrom = [&](Value first) {
      return b.with<LLVM::UDivOp>(b.make<LLVM::SubOp>(end, first), step);
    };
    Value later = b.make<LLVM::SubOp>(pixels, countFrom(start)),
          perPass = b.with<LLVM::UMaxOp>(countFrom(lower), 1);
    Value isFirst = b.compare(ICmpPredicate::slt, later, 0);
    coordinates[axis] = b.make<LLVM::AddOp>(
        b.select(isFirst, start, lower),
        b.with<LLVM::MulOp>(
            b.select(isFirst, pixels, b.make<LLVM::URemOp>(later, perPass)),
            step));
    pixels =
        b.select(isFirst, b.i32(0),
                 b.with<LLVM::AddOp>(b.make<LLVM::UDivOp>(later, perPass), 1));
  }
  coordinates[0] = b.make<LLVM::AddOp>(coordinates[0], pixels);
}

/// Visits the boxes of this CTA's share. `part` is its place among those of a
/// multicast.
template <typename Op>
static void forEachBox(Lowering &lowering, Op op, Value part,
                       function_ref<void(TensorBox &)> visit) {
  CodeBuilder &b = lowering.b;
  const TensorCopy &copy = lowering.tensorCopies.copies.at(op);
  gpu::BufferType type = op.getBuffer().getType();
  const SharedLayout &layout = type.getLayout();
  int64_t bytes = tile::getElementBytes(type.getElementType());
  Value base = b.bitcast(lowering.getScalar(op.getBuffer()), b.getI32Type());
  // Where this CTA's first box lies in the buffer; null for 0.
  Values starts(layout.box().rank());
  for (auto [axis, start] : llvm::enumerate(starts)) {
    BitMatrix steps;
    for (Point step : layout.ctas())
      steps.append(layout.box().coordinate(step, axis));
    if (steps.outputMask())
      start = b.apply(steps, lowering.emitter->ctaId());
    if (copy.partAxis == axis) {
      start = b.make<LLVM::AddOp>(start ? start : b.i32(0),
                                  b.with<LLVM::MulOp>(part, copy.box[axis]));
      base = b.make<LLVM::AddOp>(
          base,
          b.with<LLVM::MulOp>(
              part, layout.offsetOf(axis, copy.box[axis]).total() * bytes));
    }
  }

  for (ArrayRef<int64_t> origin : copy.origins) {
    TensorBox box{.address = {base, 0}};
    for (Value coordinate : op.getCoordinates())
      box.coordinates.push_back(lowering.getScalar(coordinate));
    for (auto [axis, start] : llvm::enumerate(starts)) {
      box.address.offset += layout.offsetOf(axis, origin[axis]).total() * bytes;
      if (!start && !origin[axis])
        continue;
      Value distance =
          b.with<LLVM::AddOp>(start ? start : b.i32(0), origin[axis]);
      Value &coordinate =
          box.coordinates[box.coordinates.size() - starts.size() + axis];
      if (axis == 0 && isa<gpu::Im2colMapType>(op.getMap().getType()))
        walk(lowering, op.getMap().template getDefiningOp<gpu::MakeMapOp>(),
             box.coordinates, distance);
      else
        coordinate = b.make<LLVM::AddOp>(coordinate, distance);
    }
    useMap(lowering, copy, op, box, visit);
  }
}

/// The other warps branch round what starts a copy. They then skip its
/// arithmetic, and ptxas keeps its operands in uniform registers.
static void inFirstWarp(Lowering &lowering, Value predicate,
                        function_ref<void(Value isElected)> body) {
  CodeBuilder &b = lowering.b;
  b.when(b.both(lowering.isFirstWarp(), lowering.getPredicate(predicate)), [&] {
    body(lowering.emitter->electLane());
    return Values();
  });
}

static void lower(Lowering &lowering, gpu::TmaLoadOp load) {
  CodeBuilder &b = lowering.b;
  uint32_t copying =
      load.getMulticast()
          ? getMulticastCtas(load.getBuffer().getType(), lowering.machine)
          : 0;
  inFirstWarp(lowering, load.getPredicate(), [&](Value predicate) {
    Value part, receivers;
    if (copying) {
      receivers = lowering.getReceivers(copying);
      part = b.apply(BitMatrix::spread(copying).transposed(
                         lowering.machine.getClusterBits()),
                     lowering.units->clusterRank());
      if (!lowering.tensorCopies.copies.at(load).partAxis)
        predicate = b.both(predicate, lowering.isFirstCta(copying));
    }
    forEachBox(lowering, load, part, [&](TensorBox &box) {
      box.predicate = predicate;
      for (Value offset : load.getOffsets())
        box.offsets.push_back(lowering.getScalar(offset));
      lowering.units->loadBox(box, getCounting(lowering, load.getBarrier()),
                              receivers);
    });
  });
}

static void lower(Lowering &lowering, gpu::TmaStoreOp store) {
  Value predicate = lowering.b.both(
      lowering.elect(store.getPredicate()),
      lowering.isFirstCta(getCopyingCtas(
          store.getBuffer().getType().getLayout(), lowering.machine)));
  forEachBox(lowering, store, nullptr, [&](TensorBox &box) {
    box.predicate = predicate;
    lowering.units->storeBox(box, store.getCombines());
  });
  lowering.emitter->commitStores();
}

static void lower(Lowering &lowering, gpu::CountGroupsOp count) {
  CodeBuilder &b = lowering.b;
  const GroupCounter &groups =
      lowering.groups.emplace(lowering, count.getRing());
  lowering.hasThreadCopies =
      count->getParentOp()
          ->walk([](gpu::AsyncCopyOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  for (int64_t first = 0; first < groups.size();
       first += lowering.machine.target.warpSize << lowering.machine.warpBits) {
    Value slot = b.with<LLVM::AddOp>(lowering.emitter->threadId(), first);
    lowering.units->initMbarrier(
        groups.get(slot), 1,
        b.compare(ICmpPredicate::ult, slot, groups.size()));
  }
  lowering.synchronizeCta();
}

static void lower(Lowering &lowering, gpu::BoxCopyOp copy) {
  if (!lowering.groups)
    return lowering.refuse(
        copy, "has no mbarrier; run --tile-gpu-count-groups first");
  inFirstWarp(lowering, copy.getPredicate(), [&](Value predicate) {
    SharedAddress barrier = lowering.groups->getOpen();
    lowering.units->expectBytes(barrier, countBoxBytes(copy),
                                /*arrives=*/false, predicate);
    forEachBox(lowering, copy, nullptr, [&](TensorBox &box) {
      box.predicate = predicate;
      for (Value offset : copy.getOffsets())
        box.offsets.push_back(lowering.getScalar(offset));
      lowering.units->loadBox(box, barrier, nullptr);
    });
  });
}

static void lower(Lowering &lowering, gpu::CopyCommitOp) {
  if (lowering.hasThreadCopies)
    lowering.emitter->commitCopies();
  SharedAddress barrier = lowering.groups->getOpen();
  lowering.units->arrive(barrier, 1, lowering.elect());
  lowering.groups->close();
}

static void lower(Lowering &lowering, gpu::CopyWaitOp wait) {
  if (lowering.hasThreadCopies)
    lowering.emitter->waitForCopies(wait.getPending());
  lowering.groups->wait(wait.getPending());
}

static void lower(Lowering &lowering, gpu::MbarrierWaitOp wait) {
  CodeBuilder &b = lowering.b;
  Value predicate = lowering.getPredicate(wait.getPredicate());
  if (wait.getFirstWarp())
    predicate = b.both(predicate, lowering.isFirstWarp());
  if (servesPair(wait.getBarrier()))
    predicate = b.both(predicate, lowering.isFirstCta(1));
  lowering.units->waitForPhase(
      getAddress(lowering, wait.getBarrier()),
      b.with<LLVM::AndOp>(lowering.getScalar(wait.getPhase()), 1), predicate);
}

static void lower(Lowering &lowering, gpu::TryCancelOp cancel) {
  Value isFirst = lowering.isFirstCta((1U << lowering.machine.ctaBits) - 1);
  lowering.units->tryCancel(getAddress(lowering, cancel.getAnswer()),
                            getAddress(lowering, cancel.getBarrier()),
                            lowering.b.both(isFirst, lowering.elect()));
}

static void lower(Lowering &lowering, gpu::ReadCancelledOp read) {
  for (auto [result, value] :
       llvm::zip(read.getResults(), lowering.units->readCancelled(getAddress(
                                        lowering, read.getAnswer()))))
    lowering.set(result, {value});
}

bool tilewright::lowerTensorCopies(Lowering &lowering, Operation *op) {
  if (!lowering.groups && isa<gpu::CopyCommitOp, gpu::CopyWaitOp>(op))
    return false;
  auto barrier = [&] { return getAddress(lowering, op->getOperand(0)); };
  bool handled = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case<gpu::MbarrierArriveOp, gpu::TmaLoadOp, gpu::TmaStoreOp,
            gpu::CountGroupsOp, gpu::BoxCopyOp, gpu::CopyCommitOp,
            gpu::CopyWaitOp, gpu::MbarrierWaitOp, gpu::TryCancelOp,
            gpu::ReadCancelledOp>([&](auto typed) { lower(lowering, typed); })
      .Case([&](gpu::MbarrierInitOp it) {
        lowering.units->initMbarrier(
            barrier(), it.getCount() * (servesPair(it.getBarrier()) ? 2 : 1),
            lowering.elect());
      })
      .Case([&](gpu::MbarrierInvalidateOp) {
        lowering.units->invalidateMbarrier(barrier(), lowering.elect());
      })
      .Case([&](gpu::MbarrierExpectOp it) {
        lowering.units->expectBytes(getCounting(lowering, it.getBarrier()),
                                    it.getBytes(), /*arrives=*/true,
                                    lowering.elect(it.getPredicate()));
      })
      .Case([&](gpu::MbarrierTrackCopiesOp) {
        lowering.units->arriveAfterCopies(barrier());
      })
      .Default([&](Operation *) { handled = false; });
  return handled;
}
