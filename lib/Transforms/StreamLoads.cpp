//===- StreamLoads.cpp - Pipeline loops that have no matrix product -------===//
//
// Expects: tiles have layouts; there are no waits yet.
// Ensures: the wide loads of an innermost loop are asynchronous copies that
// start early, by as many iterations as keep memory busy, or as the loop's
// `tile.num_stages` says. No loop has that attribute afterwards.
//
// Each thread copies the elements that it will read, so the rings need no
// barrier.
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "ScheduleExpander.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Planning/LayoutPlan.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace tilewright {
#define GEN_PASS_DEF_STREAMLOADS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// What one CTA should have in flight, if only two of them share a processor. A
/// CTA of few warps takes less, since many of those will.
static constexpr int64_t bytesPerCta = 32 << 10, bytesPerWarp = 8 << 10;
static constexpr int64_t mostLead = 8;

/// The buffer in which the threads of a warp keep their vectors side by side.
/// Null for a load that is too narrow to gain, or whose elements several
/// threads want.
static gpu::BufferType chooseBuffer(tile::LoadOp load, const Target &target) {
  const Layout *layout = gpu::getLayout(load.getType());
  if (!layout || !load.getAccess() || load.getIsVolatile() ||
      load.getCache() == tile::CacheModifier::cv ||
      layout->lanes().ignoredInputs() || layout->warps().ignoredInputs())
    return nullptr;
  GlobalAccess access =
      getGlobalAccess(load.getPointer(), load.getAccessAttr());
  auto getVectorBytes = [&](const GlobalAccess &it) {
    return it.elementBytes << getVectorBits(
                                  *layout, getContiguousBits(layout->box(), it),
                                  it.elementBytes, target)
                                  .size();
  };
  if (getVectorBytes(access) < target.minAsyncCopyBytes ||
      2 * getVectorBytes(access.atBest()) < target.vectorBytes)
    return nullptr;

  Layout share = layout->squeezed(layout->ctas().outputMask());
  BitMatrix points =
      getVectorBits(share, getContiguousBits(share.box(), access),
                    access.elementBytes, target);
  for (Point bit :
       BitMatrix::spread(share.registerMask() & ~points.outputMask()))
    if (access.elementBytes << points.size() < target.vectorBytes)
      points.append(bit);
  for (Point bit : share.lanes())
    points.append(bit);
  return gpu::BufferType::get(getElementTypeOrSelf(load.getType()),
                              SharedLayout::startingWith(share.box(), points)
                                  .inCluster(layout->box(), layout->ctas()));
}

static void copyThrough(tile::LoadOp load, gpu::BufferType type) {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  gpu::AllocOp buffer = createBuffer(b, load.getLoc(), type);
  gpu::AsyncCopyOp::create(b, load.getPointer(), buffer, load.getMask(),
                           load.getAccessAttr());
  Value tile = gpu::SharedLoadOp::create(b, load.getType(), buffer, Value());
  Value other = load.getOther();
  if (load.getMask() && other && !matchPattern(other, m_Zero()) &&
      !matchPattern(other, m_PosZeroFloat()))
    tile = arith::SelectOp::create(b, load.getMask(), tile, other);
  load.replaceAllUsesWith(tile);
  load.erase();
}

namespace {
struct StreamLoads : tilewright::impl::StreamLoadsBase<StreamLoads> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<gpu::Machine> machine = gpu::Machine::of(module);
    if (!machine || failed(verifyLayouts(module, *machine)))
      return signalPassFailure();
    SmallVector<scf::ForOp> loops;
    module.walk([&](scf::ForOp loop) {
      WalkResult inner = loop.getBody()->walk([](Operation *op) {
        return isa<LoopLikeOpInterface, gpu::MmaOp, gpu::AllocOp,
                   gpu::AsyncCopyOp>(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      });
      if (!inner.wasInterrupted() && !loop.getUnsignedCmp() &&
          machine->target.minAsyncCopyBytes)
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops)
      if (failed(stream(loop, *machine)))
        return signalPassFailure();
    module.walk(
        [](scf::ForOp loop) { loop->removeAttr(tile::numStagesAttrName); });
  }

  int64_t chooseLead(scf::ForOp loop, int64_t bytes,
                     const gpu::Machine &machine) {
    int64_t lead = std::min(
        std::min(bytesPerCta, bytesPerWarp << machine.warpBits) / bytes,
        mostLead);
    if (auto named = loop->getAttrOfType<IntegerAttr>(tile::numStagesAttrName))
      lead =
          static_cast<int64_t>(named.getValue().getLimitedValue(INT32_MAX)) - 1;
    if (std::optional<APInt> trips = loop.getStaticTripCount())
      lead = std::min(
          lead, static_cast<int64_t>(trips->getLimitedValue(INT32_MAX)) - 1);
    return std::min<int64_t>(lead, maxStages - 1);
  }

  LogicalResult stream(scf::ForOp loop, const gpu::Machine &machine) {
    llvm::MapVector<tile::LoadOp, gpu::BufferType> loads;
    DenseSet<Operation *> addressOps;
    for (tile::LoadOp load : loop.getBody()->getOps<tile::LoadOp>()) {
      gpu::BufferType type = chooseBuffer(load, machine.target);
      if (!type || loop.isDefinedOutsideOfLoop(load.getPointer()))
        continue;
      if (std::optional<DenseSet<Operation *>> needed =
              getAddressOps(loop, load)) {
        loads[load] = type;
        addressOps.insert_range(*needed);
      }
    }
    loads.remove_if(
        [&](auto entry) { return addressOps.contains(entry.first); });
    int64_t bytes = 0;
    for (auto [load, type] : loads)
      bytes += type.getBytes();
    int64_t lead = bytes ? chooseLead(loop, bytes, machine) : 0;
    if (lead < 1)
      return success();

    loop->setAttr(tile::numStagesAttrName, Builder(loop).getI32IntegerAttr(
                                               static_cast<int32_t>(lead + 1)));
    if (!getLoadLead(loop)) {
      emitRemark(loop.getLoc(), "this loop is not pipelined: it has a store or "
                                "barrier that its loads may not pass");
      return success();
    }
    for (auto [load, type] : loads)
      copyThrough(load, type);
    std::string reason;
    std::optional<Schedule> schedule = scheduleLoadsAhead(loop, reason);
    if (!schedule)
      return success();
    if (failed(schedule->verify(loop)))
      return failure();
    expandSchedule(loop, *schedule);
    return success();
  }
};
} // namespace
