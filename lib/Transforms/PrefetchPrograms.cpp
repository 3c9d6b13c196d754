//===- PrefetchPrograms.cpp - Keep memory busy for later programs ---------===//
//
// Expects: tiles have layouts.
// Ensures: in a kernel that folds a tile and has no loop, each large load whose
// addresses follow from the program's id is also prefetched for a later id.
//
// Such a program loads, folds and stores in turn, and its tiles fill the
// registers. So too few loads are in flight, and all its warps wait for the
// slowest. Programs start in the order of their ids, and the L2 cache has room
// for what the next ones will want.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Analysis/Slices.h"
#include "tilewright/Planning/LayoutPlan.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright {
#define GEN_PASS_DEF_PREFETCHPROGRAMS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// What programs load and store between a prefetch and its use. On an H200, a
/// third of this gains little, and more than twice as much is evicted unread.
static constexpr int64_t aheadBytes = 12 << 20;
/// Smaller tiles leave room for enough programs on a processor.
static constexpr int64_t leastBytes = 8192;

static bool isFirstId(Operation *op) {
  auto id = dyn_cast<tile::ProgramIdOp>(op);
  return id && id.getAxis() == 0;
}

static int64_t countBytes(Value tile) {
  return gpu::getBox(tile.getType()).numElements() *
         tile::getElementBytes(tile.getType());
}

/// Whether arithmetic alone leads from the program's id to the load's vectors.
static bool canPrefetch(tile::LoadOp load) {
  if (countBytes(load) < leastBytes || load.getIsVolatile() ||
      getGlobalAccess(load.getPointer(), load.getAccessAttr()).atBest().width <
          2)
    return false;
  ProgramSlice slice;
  slice.add(load.getPointer());
  if (llvm::none_of(slice.getOps(), isFirstId))
    return false;
  if (load.getMask())
    slice.add(load.getMask());
  return llvm::all_of(slice.getOps(), [](Operation *op) {
    return isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
           !isa<gpu::ConvertOp, tile::RemapOp, tile::HistogramOp,
                tile::InlineAsmOp>(op);
  });
}

static void prefetch(tile::LoadOp load, int64_t distance) {
  ImplicitLocOpBuilder b(load.getLoc(), load->getNextNode());
  Value own = tile::ProgramIdOp::create(b, 0);
  Value later = arith::AddIOp::create(
      b, own, arith::ConstantIntOp::create(b, distance, 32));
  Value exists = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, later,
                                       tile::NumProgramsOp::create(b, 0));
  // The arithmetic need not be defined for an id that no program has.
  later = arith::SelectOp::create(b, exists, later, own);

  ProgramSlice slice;
  slice.add(load.getPointer());
  if (load.getMask())
    slice.add(load.getMask());
  IRMapping mapping;
  for (Operation &op :
       llvm::make_range(load->getBlock()->begin(), load->getIterator())) {
    if (isFirstId(&op))
      mapping.map(op.getResult(0), later);
    else if (slice.contains(&op) &&
             llvm::any_of(op.getOperands(), [&](Value operand) {
               return mapping.contains(operand);
             }))
      b.clone(op, mapping);
  }
  Value pointers = mapping.lookup(Value(load.getPointer()));
  Value mask =
      tile::SplatOp::create(b, tile::getMaskType(pointers.getType()), exists);
  if (Value wanted = load.getMask())
    mask = arith::AndIOp::create(b, mask, mapping.lookupOrDefault(wanted));
  gpu::PrefetchOp::create(b, pointers, mask, load.getAccessAttr());
}

static void prefetch(func::FuncOp kernel) {
  bool folds = false, loops = false;
  int64_t bytes = 0;
  kernel.walk([&](Operation *op) {
    folds |= isa<tile::ReduceOp, tile::ScanOp>(op);
    loops |= isa<LoopLikeOpInterface>(op);
    if (auto store = dyn_cast<tile::StoreOp>(op))
      bytes += countBytes(store.getValue());
  });
  if (!folds || loops)
    return;
  SmallVector<tile::LoadOp> loads;
  for (tile::LoadOp load : kernel.getOps<tile::LoadOp>()) {
    if (!canPrefetch(load))
      continue;
    loads.push_back(load);
    bytes += countBytes(load);
  }
  for (tile::LoadOp load : loads)
    prefetch(load, llvm::divideCeilSigned(aheadBytes, bytes));
}

namespace {
struct PrefetchPrograms
    : tilewright::impl::PrefetchProgramsBase<PrefetchPrograms> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine || failed(verifyLayouts(getOperation(), *machine)))
      return signalPassFailure();
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>())
      if (machine->target.copiesTensors)
        prefetch(kernel);
  }
};
} // namespace
