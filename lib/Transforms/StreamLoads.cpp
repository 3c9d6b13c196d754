//===- StreamLoads.cpp - Pipeline loops that have no matrix product -------===//
//
// Expects: tiles have layouts; there are no waits yet.
// Ensures: the wide loads of an innermost loop are asynchronous copies that
// start early, by as many iterations as keep memory busy, or as the loop's
// `tile.num_stages` says. No loop has that attribute afterwards.
//
// Each thread copies the elements that it will read, so the rings need no
// barrier.
//
// A large grid keeps memory busy by itself. There, rings would only crowd out
// CTAs and the L1 cache. So unless the user named its stages, the loop as
// written stays too, and runs if the rings would keep any of the programs from
// being resident.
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

/// The programs that a GPU holds at once, if each CTA has rings of `bytes`.
static int64_t countResident(const gpu::Machine &machine, int64_t bytes) {
  constexpr int64_t mostPerProcessor = 8;
  const Target &target = machine.target;
  return target.processors * std::clamp<int64_t>(target.sharedBytes / bytes, 1,
                                                 mostPerProcessor) >>
         machine.ctaBits;
}

/// Makes `loop` run only in a grid of at most `programs`, and a copy of it
/// otherwise.
static scf::IfOp keepForLargeGrids(scf::ForOp loop, int64_t programs) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value count = arith::ConstantIntOp::create(b, 1, 64);
  for (unsigned axis : {0, 1, 2})
    count = arith::MulIOp::create(
        b, count,
        arith::ExtUIOp::create(b, b.getI64Type(),
                               tile::NumProgramsOp::create(b, axis)));
  Value isSmall =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ule, count,
                            arith::ConstantIntOp::create(b, programs, 64));
  auto branch = scf::IfOp::create(b, loop.getResultTypes(), isSmall,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  loop.replaceAllUsesWith(branch.getResults());
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, b.clone(*loop)->getResults());
  b.setInsertionPointToStart(branch.thenBlock());
  loop->moveBefore(scf::YieldOp::create(b, loop.getResults()));
  return branch;
}

namespace {
struct Stream {
  scf::ForOp loop;
  llvm::MapVector<tile::LoadOp, gpu::BufferType> loads;
  int64_t ringBytes;
  bool isNamed;
};
} // namespace

static LogicalResult apply(Stream &stream, int64_t smallGrid) {
  scf::IfOp branch =
      stream.isNamed ? nullptr : keepForLargeGrids(stream.loop, smallGrid);
  for (auto [load, type] : stream.loads)
    copyThrough(load, type);
  std::string reason;
  if (std::optional<Schedule> schedule =
          scheduleLoadsAhead(stream.loop, reason)) {
    if (failed(schedule->verify(stream.loop)))
      return failure();
    expandSchedule(stream.loop, *schedule);
  }
  if (branch)
    branch.walk([](gpu::AllocOp ring) { ring.setSmallGrid(true); });
  return success();
}

namespace {
struct StreamLoads : tilewright::impl::StreamLoadsBase<StreamLoads> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<gpu::Machine> machine = gpu::Machine::of(module);
    if (!machine || failed(verifyLayouts(module, *machine)))
      return signalPassFailure();
    // Its threads drift apart, which those that share the engine's groups may
    // not.
    if (module.walk([](gpu::BoxCopyOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      return;
    SmallVector<scf::ForOp> loops;
    module.walk([&](scf::ForOp loop) {
      WalkResult inner = loop.getBody()->walk([](Operation *op) {
        return isa<LoopLikeOpInterface, gpu::MmaOp, gpu::TensorMmaOp,
                   gpu::AllocOp, gpu::AsyncCopyOp>(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      });
      if (!inner.wasInterrupted() && !loop.getUnsignedCmp() &&
          machine->target.copiesInOrder)
        loops.push_back(loop);
    });
    SmallVector<Stream, 0> streams;
    int64_t ringBytes = 0;
    for (scf::ForOp loop : loops) {
      if (std::optional<Stream> stream = plan(loop, machine->at(loop))) {
        ringBytes =
            std::max(ringBytes, stream->isNamed ? 0 : stream->ringBytes);
        streams.push_back(std::move(*stream));
      }
    }
    int64_t smallGrid = ringBytes ? countResident(*machine, ringBytes) : 0;
    if (ringBytes)
      module->setAttr(gpu::smallGridAttrName,
                      Builder(module).getI64IntegerAttr(smallGrid));
    for (Stream &stream : streams)
      if (failed(apply(stream, smallGrid)))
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

  std::optional<Stream> plan(scf::ForOp loop, const gpu::Machine &machine) {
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
      return std::nullopt;

    bool isNamed = loop->hasAttr(tile::numStagesAttrName);
    loop->setAttr(tile::numStagesAttrName, Builder(loop).getI32IntegerAttr(
                                               static_cast<int32_t>(lead + 1)));
    if (!getLoadLead(loop)) {
      emitRemark(loop.getLoc(), "this loop is not pipelined: it has a store or "
                                "barrier that its loads may not pass");
      return std::nullopt;
    }
    return Stream{loop, std::move(loads), lead * bytes, isNamed};
  }
};
} // namespace
