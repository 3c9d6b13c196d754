//===- SendPartials.cpp - Folds across a cluster, with no barrier ---------===//
//
// Expects: reductions and scans are split.
// Ensures: outside loops, each CTA writes its partial results into the memory
// of those that need them, and they wait on an mbarrier of their own.
//
// A conversion would take a cluster barrier, a remote load and a last barrier
// before the exit, and each of those round trips queues behind the processor's
// global loads. A send goes one way. All that it needs is that the receivers
// have started, which they announce before their first loads.
//
// Each buffer is written once, and is set aside from the kernel's start.
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SENDPARTIALS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// What a CTA may receive, in one send and in all. Each element is a message.
static constexpr int64_t mostBytes = 1024, mostTotalBytes = 4096;
static constexpr size_t mostMbarriers = 16;

/// The buffer that receives the source of `op`, or null if it is not sent.
static gpu::BufferType planBuffer(Operation *op) {
  constexpr unsigned leastElementBytes = 4;
  auto convert = dyn_cast<gpu::ConvertOp>(op);
  if (!convert || convert.getFirstCopy() ||
      !isa_and_nonnull<gpu::WarpReduceOp, gpu::WarpScanOp>(
          convert.getSource().getDefiningOp()) ||
      tile::getElementBytes(convert.getType()) < leastElementBytes ||
      op->getParentOfType<LoopLikeOpInterface>())
    return nullptr;
  const Layout &from = *gpu::getLayout(convert.getSource().getType());
  const BitMatrix &kept = gpu::getLayout(convert.getType())->ctas();
  if (kept == from.ctas())
    return nullptr;
  for (auto [own, wanted] : llvm::zip(from.ctas(), kept))
    if (wanted && wanted != own)
      return nullptr;
  Box whole = from.box();
  for (unsigned axis = 0; axis < whole.rank(); ++axis)
    whole = whole.withExtent(axis, whole.span(axis));
  auto type = gpu::BufferType::get(
      getElementTypeOrSelf(convert.getType()),
      SharedLayout::rowMajor(whole.squeezed(kept.outputMask()))
          .inCluster(whole, kept));
  return type.getBytes() <= mostBytes ? type : nullptr;
}

namespace {
/// Neighbouring conversions, which share an mbarrier.
struct Batch {
  SmallVector<std::pair<gpu::ConvertOp, gpu::BufferType>, 2> parts;
  int64_t bytes = 0;
};
} // namespace

static SmallVector<Batch> findBatches(func::FuncOp kernel) {
  SmallVector<Batch> batches;
  int64_t total = 0;
  kernel.walk([&](Operation *op) {
    gpu::BufferType type = planBuffer(op);
    if (!type)
      return WalkResult::advance();
    bool joins = !batches.empty() &&
                 batches.back().parts.back().first->getNextNode() == op;
    total += type.getBytes();
    if (total > mostTotalBytes || (!joins && batches.size() == mostMbarriers))
      return WalkResult::interrupt();
    Batch &batch = joins ? batches.back() : batches.emplace_back();
    batch.parts.emplace_back(cast<gpu::ConvertOp>(op), type);
    batch.bytes +=
        type.getLayout().size() * tile::getElementBytes(type.getElementType());
    return WalkResult::advance();
  });
  return batches;
}

/// False for the ops that no later pass puts a barrier of the cluster before,
/// as long as only such ops precede them.
static bool mayNeedBarrier(Operation *op) {
  if (isa<tile::LoadOp, gpu::PrefetchOp>(op))
    return false;
  return !isMemoryEffectFree(op) ||
         isa<gpu::ConvertOp, tile::RemapOp, tile::HistogramOp,
             RegionBranchOpInterface>(op);
}

static void send(func::FuncOp kernel, ArrayRef<Batch> batches) {
  Block &body = kernel.front();
  Operation *first =
      &*llvm::find_if(body, [](Operation &op) { return mayNeedBarrier(&op); });
  OpBuilder builder(first);
  auto started = gpu::ClusterWaitOp::create(builder, first->getLoc());

  OpBuilder start = OpBuilder::atBlockBegin(&body);
  auto setAside = [&](Location loc, gpu::BufferType type, Operation *end) {
    auto alloc = gpu::AllocOp::create(start, loc, type);
    OpBuilder before(end);
    gpu::FreeOp::create(before, loc, alloc);
    return alloc;
  };
  for (const Batch &batch : batches) {
    gpu::ConvertOp head = batch.parts.front().first;
    Location loc = head.getLoc();
    // An mbarrier's bytes have no other use until it is invalidated.
    Value barrier = setAside(loc, getMbarrierType(start), body.getTerminator());
    gpu::MbarrierInitOp::create(start, loc, barrier, 1);
    builder.setInsertionPointAfter(started);
    gpu::MbarrierExpectOp::create(builder, loc, barrier, Value(), batch.bytes);
    builder.setInsertionPoint(head);
    auto wait = gpu::MbarrierWaitOp::create(
        builder, loc, barrier,
        arith::ConstantIntOp::create(builder, loc, 0, 32), Value());
    for (auto [convert, type] : batch.parts) {
      loc = convert.getLoc();
      Value buffer = setAside(
          loc, type, body.findAncestorOpInBlock(*convert)->getNextNode());
      builder.setInsertionPoint(wait);
      gpu::SharedSendOp::create(builder, loc, convert.getSource(), buffer,
                                barrier);
      builder.setInsertionPoint(convert);
      convert.replaceAllUsesWith(gpu::SharedLoadOp::create(builder, loc,
                                                           convert.getType(),
                                                           buffer, Value())
                                     .getResult());
      convert.erase();
    }
  }
  gpu::ClusterArriveOp::create(start, kernel.getLoc());
}

namespace {
struct SendPartials : tilewright::impl::SendPartialsBase<SendPartials> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine || failed(verifyLayouts(getOperation(), *machine)))
      return signalPassFailure();
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>()) {
      // Roles have barriers of their own.
      if (!machine->ctaBits ||
          kernel.walk([](gpu::RolesOp) { return WalkResult::interrupt(); })
              .wasInterrupted())
        continue;
      if (SmallVector<Batch> batches = findBatches(kernel); !batches.empty())
        send(kernel, batches);
    }
  }
};
} // namespace
