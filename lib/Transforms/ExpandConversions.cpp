//===- ExpandConversions.cpp - Move tiles between threads -----------------===//
//
// Expects: tiles have layouts.
// Ensures: each `tile_gpu.convert` and `tile.remap` is stores to a buffer of
// its own and loads from it. Barriers come later.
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

static void expand(tile::RemapOp remap) {
  OpBuilder builder(remap);
  Value source = remap.getSource();
  gpu::AllocOp buffer =
      createBuffer(builder, remap.getLoc(),
                   gpu::BufferType::get(
                       getElementTypeOrSelf(source),
                       SharedLayout::rowMajor(gpu::getBox(source.getType()))));
  gpu::SharedStoreOp::create(builder, remap.getLoc(), source, buffer);
  remap.replaceAllUsesWith(gpu::SharedGatherOp::create(builder, remap.getLoc(),
                                                       remap.getType(), buffer,
                                                       remap.getIndex())
                               .getResult());
  remap.erase();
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

    SmallVector<gpu::AllocOp> rings;
    module.walk([&](gpu::AllocOp alloc) {
      if (alloc.getSlots() > 1)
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
      result = gpu::SharedLoadOp::create(builder, loc, convert.getType(),
                                         buffer, result, origin);
    }
    batch = {joins ? batch.firstLoad : result.getDefiningOp(), buffer.getFree(),
             batch.bytes + type.getBytes()};
    convert.replaceAllUsesWith(result);
    convert.erase();
  }
};
} // namespace
