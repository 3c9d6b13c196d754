//===- PrepareExplicit.cpp - Complete what the user wrote by hand ---------===//
//
// Expects: the target is set; nothing will merge equal computations again.
// Ensures: each manual buffer is freed after its last use, and after the wait
// for any work that this use started. A role on warps of its own computes for
// itself all that it needs, but for the kernel's arguments and buffers. The
// module records the warps of all roles, and the registers that they start
// with.
//===----------------------------------------------------------------------===//

#include "Roles.h"
#include "tilewright/Planning/BoxMove.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace tilewright {
#define GEN_PASS_DEF_PREPAREEXPLICIT
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// Whether `op` is, or holds, a wait that may end the work that `start` begins.
static bool waitsFor(Operation *op, Operation *start) {
  return op
      ->walk([&](Operation *inner) {
        auto mmas = dyn_cast<gpu::MmaWaitOp>(inner);
        auto copies = dyn_cast<gpu::CopyWaitOp>(inner);
        auto stores = dyn_cast<gpu::TmaStoreWaitOp>(inner);
        bool ends =
            (mmas && !mmas.getPending() && isa<gpu::AsyncDotOp>(start)) ||
            (copies && !copies.getPending() &&
             isa<gpu::AsyncCopyOp, gpu::BoxCopyOp>(start)) ||
            (stores && !stores.getPending() && isa<gpu::TmaStoreOp>(start));
        return ends ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// The ops that use the buffer or a view of it.
static SmallVector<Operation *> findUsers(gpu::AllocOp alloc) {
  SmallVector<Operation *> users(alloc->getUsers());
  for (size_t i = 0; i < users.size(); ++i)
    if (gpu::isBufferView(users[i]))
      llvm::append_range(users, users[i]->getUsers());
  return users;
}

/// A pipelined loop leaves loads in flight that nothing will read. If there are
/// no others, a wait before `alloc` costs little, and lets it have their
/// memory.
static void endIdleLoads(gpu::AllocOp alloc) {
  Block *block = alloc->getBlock();
  Operation *load = nullptr, *place = nullptr;
  for (gpu::AllocOp other : block->getOps<gpu::AllocOp>()) {
    if (other == alloc)
      break;
    SmallVector<Operation *> users = findUsers(other);
    if (llvm::none_of(users, llvm::IsaPred<gpu::BoxCopyOp, gpu::AsyncCopyOp>))
      continue;
    for (Operation *user : users) {
      Operation *here = block->findAncestorOpInBlock(*user);
      if (alloc->isBeforeInBlock(here))
        return;
      if (isa<gpu::BoxCopyOp>(user) &&
          (!place || place->isBeforeInBlock(here))) {
        load = user;
        place = here;
      }
    }
  }
  if (!load)
    return;
  while ((place = place->getNextNode()) != alloc)
    if (waitsFor(place, load))
      return;
  OpBuilder builder(alloc);
  gpu::CopyWaitOp::create(builder, alloc.getLoc(), 0);
}

/// A load by TMA needs no wait: something reads what it brings.
static void addFree(gpu::AllocOp alloc) {
  Block *block = alloc->getBlock();
  Operation *last = alloc;
  for (Operation *user : findUsers(alloc)) {
    Operation *end = block->findAncestorOpInBlock(*user);
    if (isa<gpu::AsyncDotOp, gpu::AsyncCopyOp, gpu::BoxCopyOp, gpu::TmaStoreOp>(
            user))
      while (end->getNextNode() != block->getTerminator() &&
             !waitsFor(end = end->getNextNode(), user))
        continue;
    // Which mbarrier ends a product in tensor memory cannot be followed, and an
    // mbarrier's bytes are free for other uses only once it is invalid.
    if (isa<gpu::TensorMmaOp, gpu::TensorCopyOp>(user) ||
        (isa<gpu::MbarrierInitOp>(user) &&
         llvm::none_of(alloc->getUsers(),
                       llvm::IsaPred<gpu::MbarrierInvalidateOp>)))
      end = block->getTerminator()->getPrevNode();
    if (last->isBeforeInBlock(end))
      last = end;
  }
  OpBuilder builder(last->getNextNode());
  gpu::FreeOp::create(builder, alloc.getLoc(), alloc);
}

static LogicalResult standAlone(Region &role) {
  SetVector<Value> needed;
  getUsedValuesDefinedAbove(role, needed);
  SmallVector<Operation *> ops;
  for (size_t i = 0; i < needed.size(); ++i) {
    Operation *op = needed[i].getDefiningOp();
    if (!op || isa<gpu::AllocOp>(op))
      continue;
    if (!isMemoryEffectFree(op) || op->getNumRegions() != 0) {
      InFlightDiagnostic error = emitError(
          op->getLoc(), "a role on warps of its own cannot be given this "
                        "value, which comes from memory or control flow");
      error.attachNote()
          << "help: compute it inside the role, or pass it through a buffer";
      return error;
    }
    if (!llvm::is_contained(ops, op))
      ops.push_back(op);
    needed.insert_range(op->getOperands());
  }
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  OpBuilder builder(role);
  IRMapping mapping;
  for (Operation *op : ops)
    builder.clone(*op, mapping);
  for (Operation *op : ops)
    for (Value result : op->getResults())
      replaceAllUsesInRegionWith(result, mapping.lookup(result), role);
  return success();
}

static LogicalResult checkEngine(Operation *op, const Target &target) {
  auto lacks = [&](StringRef feature) -> LogicalResult {
    return emitError(op->getLoc()) << target.name << " has no " << feature;
  };
  if (!target.movesBoxes && isa<gpu::BoxCopyOp, gpu::BoxPrefetchOp>(op))
    return lacks("tensor data mover (TDM)");
  bool usesMbarrier =
      isa<gpu::MbarrierInitOp, gpu::MbarrierInvalidateOp, gpu::MbarrierExpectOp,
          gpu::MbarrierArriveOp, gpu::MbarrierTrackCopiesOp,
          gpu::MbarrierWaitOp, gpu::TmaLoadOp>(op);
  if (!target.copiesTensors && !target.movesBoxes &&
      (usesMbarrier || isa<gpu::TmaStoreOp, gpu::TmaStoreWaitOp>(op)))
    return lacks("tensor copy engine and no mbarriers for it");
  if (!target.copiesTensors && usesMbarrier)
    return lacks("TMA and no mbarriers");
  if (target.vendor == Vendor::AMD && isa<gpu::MmaWaitOp>(op))
    return lacks("asynchronous matrix instruction to wait for");
  if (!target.namesBarriers && isa<gpu::RolesOp>(op))
    return lacks("barriers for some of its warps, which roles need");
  return success();
}

static LogicalResult checkMove(Operation *op, const Target &target) {
  auto store = dyn_cast<gpu::TmaStoreOp>(op);
  auto load = dyn_cast<gpu::BoxCopyOp>(op);
  if (!target.movesBoxes || (!store && !load))
    return success();
  llvm::Error error =
      planBoxMove((store ? store.getBuffer() : load.getBuffer()).getType(),
                  /*isStore=*/!load, 0)
          .takeError();
  return error ? emitError(op->getLoc(), toString(std::move(error)))
               : success();
}

static LogicalResult checkTensorMemory(Operation *op,
                                       const gpu::Machine &machine) {
  const Target &target = machine.target;
  auto alloc = dyn_cast<gpu::AllocOp>(op);
  auto mma = dyn_cast<gpu::TensorMmaOp>(op);
  bool servesPair = alloc && alloc.getType().servesPair();
  if (!target.tensorColumns && (isa<gpu::TensorCommitOp>(op) || servesPair ||
                                (alloc && alloc.getType().isInTensorMemory())))
    return emitError(op->getLoc())
           << target.name << " has no tensor memory, and no pairs of CTAs";
  if (!target.cancelsPrograms &&
      isa<gpu::TryCancelOp, gpu::ReadCancelledOp>(op))
    return emitError(op->getLoc())
           << target.name << " has no cluster launch control";
  if (!machine.ctaBits && (servesPair || (mma && mma.getPair())))
    return emitError(op->getLoc(), "a pair needs num_ctas of 2 or more");
  if (mma && !target.hasIntegerTensorMma &&
      mma.getAcc().getType().getElementType().isInteger())
    return emitError(op->getLoc())
           << target.name << " has no product of integers in tensor memory";
  if (machine.warpBits < 2 && isa<gpu::TensorLoadOp, gpu::TensorStoreOp>(op))
    return emitError(op->getLoc(),
                     "a warp reaches a quarter of tensor memory, so this needs "
                     "four warps or more");
  return success();
}

namespace {
struct PrepareExplicit
    : tilewright::impl::PrepareExplicitBase<PrepareExplicit> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine || getOperation()
                        .walk([&](Operation *op) {
                          return WalkResult(prepare(op, *machine));
                        })
                        .wasInterrupted())
      return signalPassFailure();
    getOperation().walk([&](gpu::AllocOp alloc) {
      if (machine->target.movesBoxes && isa<func::FuncOp>(alloc->getParentOp()))
        endIdleLoads(alloc);
    });
    getOperation().walk([](gpu::AllocOp alloc) {
      if (!alloc.getFree())
        addFree(alloc);
    });
  }

  LogicalResult prepare(Operation *op, const gpu::Machine &machine) {
    if (failed(checkEngine(op, machine.target)) ||
        failed(checkMove(op, machine.target)) ||
        failed(checkTensorMemory(op, machine.at(op))))
      return failure();
    if (auto named = dyn_cast<gpu::WithLayoutOp>(op);
        named || op->hasAttr(gpu::layoutAttrName)) {
      const Layout &layout =
          (named ? named.getLayout()
                 : op->getAttrOfType<gpu::LayoutAttr>(gpu::layoutAttrName))
              .getValue();
      Layout all = machine.at(op).getCopies({});
      if (layout.lanes().size() != all.lanes().size())
        return emitError(op->getLoc())
               << "this has a layout for warps of "
               << (1 << layout.lanes().size()) << " lanes, but those of "
               << machine.target.name << " have " << machine.target.warpSize;
      if (layout.warps().size() != all.warps().size() ||
          layout.ctas().size() != all.ctas().size())
        return emitError(op->getLoc())
               << "this has a layout for " << (1 << layout.warps().size())
               << " warps in " << (1 << layout.ctas().size())
               << " CTAs, but runs on " << (1 << all.warps().size()) << " in "
               << (1 << all.ctas().size());
    }
    auto roles = dyn_cast<gpu::RolesOp>(op);
    if (!roles)
      return success();
    ModuleOp module = getOperation();
    if (!isa<func::FuncOp>(roles->getParentOp()) ||
        module->hasAttr(gpu::totalWarpsAttrName))
      return emitError(roles.getLoc(),
                       "a kernel can split into roles only once, and not "
                       "inside a loop, a branch or a role");
    if (failed(recordRoles(roles, machine, maxRegisters)))
      return failure();
    return success(
        llvm::all_of(llvm::drop_begin(roles.getRoles()),
                     [](Region &role) { return succeeded(standAlone(role)); }));
  }
};
} // namespace
