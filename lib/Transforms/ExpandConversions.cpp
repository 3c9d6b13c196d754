//===- ExpandConversions.cpp - Move tiles between threads -----------------===//
//
// Expects: tiles have layouts.
// Ensures: each conversion, remap and histogram is stores to a buffer of its
// own and loads from it. So is the result of an atomic that several threads
// need. Barriers come later.
//
// A large conversion runs in rounds through a window. It may be as large as the
// budget, or as the rings that are dead at that point, whose memory is free.
// Neighbouring conversions all store before any loads, to share one barrier.
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Planning/SharedCopy.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_EXPANDCONVERSIONS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// A row-major buffer that holds `tile`.
static gpu::AllocOp storeRowMajor(OpBuilder &builder, Location loc,
                                  Value tile) {
  gpu::AllocOp buffer =
      createBuffer(builder, loc,
                   gpu::BufferType::get(
                       getElementTypeOrSelf(tile),
                       SharedLayout::rowMajor(gpu::getBox(tile.getType()))));
  gpu::SharedStoreOp::create(builder, loc, tile, buffer);
  return buffer;
}

static void expand(tile::RemapOp remap) {
  OpBuilder builder(remap);
  gpu::AllocOp buffer =
      storeRowMajor(builder, remap.getLoc(), remap.getSource());
  remap.replaceAllUsesWith(gpu::SharedGatherOp::create(builder, remap.getLoc(),
                                                       remap.getType(), buffer,
                                                       remap.getIndex())
                               .getResult());
  remap.erase();
}

static void expand(tile::HistogramOp histogram) {
  OpBuilder builder(histogram);
  Location loc = histogram.getLoc();
  RankedTensorType type = histogram.getType();
  gpu::AllocOp bins = storeRowMajor(
      builder, loc,
      arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type)));
  gpu::SharedCountOp::create(builder, loc, bins, histogram.getSource(),
                             histogram.getMask());
  histogram.replaceAllUsesWith(
      gpu::SharedLoadOp::create(builder, loc, type, bins, Value()).getResult());
  histogram.erase();
}

/// Of the threads that hold copies of an element, only the first makes its
/// atomic. A conversion to the same layout hands the result to the others.
static void shareResult(tile::AtomicOp atomic, const gpu::Machine &machine) {
  const Layout *layout = gpu::getLayout(atomic.getType());
  if (atomic->use_empty() || (layout && !layout->threads().ignoredInputs()))
    return;
  ImplicitLocOpBuilder b(atomic.getLoc(), atomic->getNextNode());
  Type type = atomic.getType();
  if (layout) {
    auto shared = gpu::ConvertOp::create(b, type, atomic, machine.ctaBits > 0);
    atomic.getResult().replaceAllUsesExcept(shared, shared);
    return;
  }
  RankedTensorType single = gpu::withLayout(type, machine.getCopies(Box({1})));
  auto splat = tile::SplatOp::create(b, single, atomic);
  auto scalar = tile::ReduceOp::create(
      b, type,
      ValueRange(gpu::ConvertOp::create(b, single, splat, machine.ctaBits > 0)),
      0);
  Block *combiner = b.createBlock(&scalar.getCombiner(), {}, {type, type},
                                  {b.getLoc(), b.getLoc()});
  tile::YieldOp::create(b, combiner->getArgument(0));
  atomic.getResult().replaceAllUsesExcept(scalar.getResult(0), splat);
}

/// The bytes that the rings freed before `op`, in its block or one around it,
/// took together.
static int64_t getFreedRingBytes(Operation *op, ArrayRef<gpu::AllocOp> rings) {
  int64_t most = 0;
  DenseMap<Operation *, int64_t> byLoop;
  for (gpu::AllocOp ring : rings) {
    Operation *free = ring.getFree();
    Operation *here = ring->getBlock()->findAncestorOpInBlock(*op);
    if (!here || here->isBeforeInBlock(ring))
      continue;
    if (here->isBeforeInBlock(free))
      return 0;
    while (isa<gpu::FreeOp>(free))
      free = free->getPrevNode();
    most = std::max(most, byLoop[free] +=
                          ring.getType().getBytes() * ring.getSlots());
  }
  return most;
}

namespace {
struct ExpandConversions
    : tilewright::impl::ExpandConversionsBase<ExpandConversions> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<gpu::Machine> machine = gpu::Machine::of(module);
    if (!machine || failed(verifyLayouts(module, *machine)))
      return signalPassFailure();
    module.walk([](tile::RemapOp remap) { expand(remap); });
    module.walk([](tile::HistogramOp histogram) { expand(histogram); });
    module.walk([&](tile::AtomicOp atomic) {
      shareResult(atomic, machine->at(atomic));
    });

    SmallVector<gpu::AllocOp> rings;
    module.walk([&](gpu::AllocOp alloc) {
      if (alloc.getSlots() > 1 && !alloc.getManual())
        rings.push_back(alloc);
    });
    SmallVector<gpu::ConvertOp> converts;
    module.walk([&](gpu::ConvertOp convert) { converts.push_back(convert); });
    Batch batch;
    for (gpu::ConvertOp convert : converts) {
      int64_t budget =
          std::max<int64_t>(scratchBytes, getFreedRingBytes(convert, rings));
      expandConversion(convert, budget, machine->target, batch);
    }
  }

  /// Conversions that share a barrier.
  struct Batch {
    Operation *firstLoad = nullptr, *lastFree = nullptr;
    int64_t bytes = 0;
  };

  static void expandConversion(gpu::ConvertOp convert, int64_t budget,
                               const Target &target, Batch &batch) {
    Value source = convert.getSource();
    Conversion plan = planConversion(
        *gpu::getLayout(source.getType()), *gpu::getLayout(convert.getType()),
        tile::getElementBytes(source.getType()), budget, target);
    auto type = gpu::BufferType::get(getElementTypeOrSelf(source), plan.buffer);
    bool joins = batch.lastFree && batch.lastFree->getNextNode() == convert &&
                 plan.origins.size() == 1 &&
                 batch.bytes + type.getBytes() <= budget &&
                 !source.getDefiningOp<gpu::SharedLoadOp>();
    if (!joins)
      batch = {};

    OpBuilder builder(convert);
    Location loc = convert.getLoc();
    gpu::AllocOp buffer = createBuffer(builder, loc, type);
    Value result;
    for (ArrayRef<int64_t> origin : plan.origins) {
      if (plan.origins.size() == 1)
        origin = {};
      auto store =
          gpu::SharedStoreOp::create(builder, loc, source, buffer, origin);
      if (joins) {
        buffer->moveBefore(batch.firstLoad);
        store->moveBefore(batch.firstLoad);
      }
      result =
          gpu::SharedLoadOp::create(builder, loc, convert.getType(), buffer,
                                    result, origin, convert.getFirstCopy());
    }
    batch = {joins ? batch.firstLoad : result.getDefiningOp(), buffer.getFree(),
             batch.bytes + type.getBytes()};
    convert.replaceAllUsesWith(result);
    convert.erase();
  }
};
} // namespace
