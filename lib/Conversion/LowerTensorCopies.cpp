//===- LowerTensorCopies.cpp - mbarriers and the copy engine --------------===//

#include "Lowering.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using LLVM::ICmpPredicate;

static Value getPredicate(Lowering &lowering, Value predicate) {
  return predicate && !matchPattern(predicate, m_One())
             ? lowering.getScalar(predicate)
             : nullptr;
}

/// True in one thread of the role in each CTA, if the user's `predicate` is.
static Value elect(Lowering &lowering, Value predicate = nullptr) {
  CodeBuilder &b = lowering.b;
  return b.both(
      b.both(lowering.isFirstWarp(), getPredicate(lowering, predicate)),
      lowering.emitter->electLane());
}

static SharedAddress getAddress(Lowering &lowering, Value buffer) {
  return {lowering.getScalar(buffer), 0};
}

static void lower(Lowering &lowering, gpu::MbarrierArriveOp arrive) {
  CodeBuilder &b = lowering.b;
  SharedAddress barrier = getAddress(lowering, arrive.getBarrier());
  Value predicate = getPredicate(lowering, arrive.getPredicate());
  if (arrive.getEachWarp())
    lowering.emitter->warpBarrier();
  else
    predicate = b.both(predicate, lowering.isFirstWarp());
  if (arrive.getEachCta() && lowering.machine.ctaBits) {
    int64_t ctas = int64_t{1} << lowering.machine.ctaBits;
    Value lane = b.with<LLVM::AndOp>(lowering.threadId,
                                     lowering.machine.target.warpSize - 1);
    barrier.cta = b.with<LLVM::AndOp>(lane, ctas - 1);
    predicate = b.both(predicate, b.compare(ICmpPredicate::ult, lane, ctas));
  } else {
    predicate = b.both(predicate, lowering.emitter->electLane());
  }
  lowering.emitter->arrive(barrier, arrive.getCount(), predicate);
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

static Value isFirstCopy(Lowering &lowering, uint32_t copying) {
  CodeBuilder &b = lowering.b;
  return copying
             ? b.compare(
                   ICmpPredicate::eq,
                   b.with<LLVM::AndOp>(lowering.emitter->ctaId(), copying), 0)
             : nullptr;
}

static void lower(Lowering &lowering, gpu::TmaLoadOp load) {
  CodeBuilder &b = lowering.b;
  uint32_t copying =
      load.getMulticast()
          ? getCopyingCtas(load.getBuffer().getType().getLayout(),
                           lowering.machine)
          : 0;
  Value predicate = elect(lowering, load.getPredicate()), part, receivers;
  if (copying) {
    Value cta = lowering.emitter->ctaId();
    int64_t group = 0;
    forEachPoint(copying, [&](Point other) { group |= int64_t{1} << other; });
    receivers =
        b.resize(b.make<LLVM::ShlOp>(
                     b.i32(group), b.with<LLVM::AndOp>(cta, ~int64_t{copying})),
                 16);
    part = b.apply(
        BitMatrix::spread(copying).transposed(lowering.machine.ctaBits), cta);
    if (!lowering.tensorCopies.copies.at(load).partAxis)
      predicate = b.both(predicate, isFirstCopy(lowering, copying));
  }
  forEachBox(lowering, load, part, [&](TensorBox &box) {
    box.predicate = predicate;
    for (Value offset : load.getOffsets())
      box.offsets.push_back(lowering.getScalar(offset));
    lowering.emitter->loadBox(box, getAddress(lowering, load.getBarrier()),
                              receivers);
  });
}

static void lower(Lowering &lowering, gpu::TmaStoreOp store) {
  Value predicate = lowering.b.both(
      elect(lowering, store.getPredicate()),
      isFirstCopy(lowering,
                  getCopyingCtas(store.getBuffer().getType().getLayout(),
                                 lowering.machine)));
  forEachBox(lowering, store, nullptr, [&](TensorBox &box) {
    box.predicate = predicate;
    lowering.emitter->storeBox(box, store.getCombines());
  });
  lowering.emitter->commitStores();
}

static SharedAddress getMbarrier(Lowering &lowering, Value group) {
  CodeBuilder &b = lowering.b;
  Value slot = b.with<LLVM::AndOp>(group, lowering.groups->slots - 1);
  return {b.make<LLVM::AddOp>(
              lowering.groups->ring,
              b.with<LLVM::MulOp>(slot, lowering.groups->slotBytes)),
          0};
}

static Value read(CodeBuilder &b, Value variable) {
  return LLVM::LoadOp::create(b, b.getI32Type(), variable);
}

static void lower(Lowering &lowering, gpu::CountGroupsOp count) {
  CodeBuilder &b = lowering.b;
  unsigned slots = count.getRing().getDefiningOp<gpu::AllocOp>().getSlots();
  bool isMixed =
      count->getParentOp()
          ->walk([](gpu::AsyncCopyOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  lowering.groups = {
      b.bitcast(lowering.getScalar(count.getRing()), b.getI32Type()),
      lowering.declareCounter(),
      lowering.declareCounter(),
      slots,
      count.getRing().getType().getBytes(),
      isMixed};
  for (int64_t first = 0; first < slots;
       first += lowering.machine.target.warpSize << lowering.machine.warpBits) {
    Value slot = b.with<LLVM::AddOp>(lowering.threadId, first);
    lowering.emitter->initMbarrier(getMbarrier(lowering, slot), 1,
                                   b.compare(ICmpPredicate::ult, slot, slots));
  }
  lowering.synchronizeCta();
}

static void lower(Lowering &lowering, gpu::BoxCopyOp copy) {
  if (!lowering.groups)
    return lowering.refuse(
        copy, "has no mbarrier; run --tile-gpu-count-groups first");
  SharedAddress barrier =
      getMbarrier(lowering, read(lowering.b, lowering.groups->committed));
  Value predicate = elect(lowering, copy.getPredicate());
  gpu::BufferType type = copy.getBuffer().getType();
  lowering.emitter->expectBytes(
      barrier,
      llvm::product_of(type.getShape(), int64_t{1}) *
          tile::getElementBytes(type.getElementType()),
      /*arrives=*/false, predicate);
  forEachBox(lowering, copy, nullptr, [&](TensorBox &box) {
    box.predicate = predicate;
    for (Value offset : copy.getOffsets())
      box.offsets.push_back(lowering.getScalar(offset));
    lowering.emitter->loadBox(box, barrier, nullptr);
  });
}

static void lower(Lowering &lowering, gpu::CopyCommitOp) {
  if (!lowering.groups || lowering.groups->isMixed)
    lowering.emitter->commitCopies();
  if (!lowering.groups)
    return;
  CodeBuilder &b = lowering.b;
  Value group = read(b, lowering.groups->committed);
  lowering.emitter->arrive(getMbarrier(lowering, group), 1, elect(lowering));
  LLVM::StoreOp::create(b, b.with<LLVM::AddOp>(group, 1),
                        lowering.groups->committed);
}

/// Groups land in any order, so each gets a wait of its own.
static void lower(Lowering &lowering, gpu::CopyWaitOp wait) {
  if (!lowering.groups || lowering.groups->isMixed)
    lowering.emitter->waitForCopies(wait.getPending());
  if (!lowering.groups)
    return;
  CodeBuilder &b = lowering.b;
  Block *test = b.addBlock(), *body = b.addBlock(), *exit = b.addBlock();
  LLVM::BrOp::create(b, test);
  b.setInsertionPointToEnd(test);
  Value group = read(b, lowering.groups->awaited);
  Value open = b.make<LLVM::SubOp>(read(b, lowering.groups->committed), group);
  LLVM::CondBrOp::create(
      b, b.compare(ICmpPredicate::ugt, open, wait.getPending()), body, exit);
  b.setInsertionPointToEnd(body);
  Value round = b.with<LLVM::UDivOp>(group, lowering.groups->slots);
  lowering.emitter->waitForPhase(getMbarrier(lowering, group),
                                 b.with<LLVM::AndOp>(round, 1), nullptr);
  LLVM::StoreOp::create(b, b.with<LLVM::AddOp>(group, 1),
                        lowering.groups->awaited);
  LLVM::BrOp::create(b, test);
  b.setInsertionPointToEnd(exit);
}

bool tilewright::lowerTensorCopies(Lowering &lowering, Operation *op) {
  Emitter &emitter = *lowering.emitter;
  auto barrier = [&] { return getAddress(lowering, op->getOperand(0)); };
  bool handled = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case<gpu::MbarrierArriveOp, gpu::TmaLoadOp, gpu::TmaStoreOp,
            gpu::CountGroupsOp, gpu::BoxCopyOp, gpu::CopyCommitOp,
            gpu::CopyWaitOp>([&](auto typed) { lower(lowering, typed); })
      .Case([&](gpu::MbarrierInitOp it) {
        emitter.initMbarrier(barrier(), it.getCount(), elect(lowering));
      })
      .Case([&](gpu::MbarrierInvalidateOp) {
        emitter.invalidateMbarrier(barrier(), elect(lowering));
      })
      .Case([&](gpu::MbarrierExpectOp it) {
        emitter.expectBytes(barrier(), it.getBytes(), /*arrives=*/true,
                            elect(lowering, it.getPredicate()));
      })
      .Case([&](gpu::MbarrierTrackCopiesOp) {
        emitter.arriveAfterCopies(barrier());
      })
      .Case([&](gpu::MbarrierWaitOp it) {
        emitter.waitForPhase(
            barrier(),
            lowering.b.with<LLVM::AndOp>(lowering.getScalar(it.getPhase()), 1),
            getPredicate(lowering, it.getPredicate()));
      })
      .Case([&](gpu::TmaStoreWaitOp it) {
        emitter.waitForStores(it.getPending(), it.getWritten());
      })
      .Default([&](Operation *) { handled = false; });
  return handled;
}
