//===- SplitReductions.cpp - Keep each fold inside a warp -----------------===//
//
// Expects: tiles have layouts.
// Ensures: no warp moves along the axis of a `tile.reduce` or `tile.scan`.
//
// Each warp first folds its own part. A conversion then gives every warp all of
// the partial results, and each finishes the fold for itself, so one barrier is
// enough and the results keep their layout. Reductions that do not depend on
// each other convert together, and share that barrier. Where that would be many
// partial results across a cluster, each CTA first finishes its own.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Layout/AxisSplit.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static SmallVector<Type> withLayout(ValueRange tiles, const Layout &layout) {
  return llvm::map_to_vector(tiles, [&](Value tile) -> Type {
    return gpu::withLayout(tile.getType(), layout);
  });
}

static SmallVector<Value> convert(OpBuilder &builder, Location loc,
                                  ValueRange tiles, const Layout &layout) {
  return llvm::map_to_vector(tiles, [&](Value tile) -> Value {
    return gpu::ConvertOp::create(
        builder, loc, gpu::withLayout(tile.getType(), layout), tile);
  });
}

/// Makes an op with the combiner of `like`.
template <typename OpType, typename Like, typename... Extra>
static ValueRange createFold(OpBuilder &builder, Like like, TypeRange types,
                             ValueRange sources, Extra... extra) {
  auto op = OpType::create(builder, like.getLoc(), types, sources,
                           like.getAxis(), extra...);
  IRMapping mapping;
  like.getCombiner().cloneInto(&op.getCombiner(), mapping);
  return op.getResults();
}

/// The layout in which a warp folds all partial results. A thread with few
/// results reads a vector of them; idle lanes share the rest.
static Layout getFinishingLayout(const Layout &partials, Point bits) {
  Layout gathered = partials.gathered(bits);
  BitMatrix lanes = gathered.lanes(), steps = BitMatrix::spread(bits);
  // A vector cannot come from several CTAs.
  unsigned next = 0;
  while (next < std::min(2U, steps.size()) && partials.numRegisters() <= 2 &&
         !(steps[next] & partials.ctas().outputMask()))
    ++next;
  for (unsigned i = 0; i < lanes.size() && next < steps.size(); ++i)
    if (!lanes[i])
      lanes[i] = steps[next++];
  return {partials.box(), lanes, gathered.warps(), gathered.ctas()};
}

static void split(tile::ReduceOp reduce, Layout layout) {
  constexpr int64_t mostAcrossCtas = 64;
  OpBuilder builder(reduce);
  unsigned axis = reduce.getAxis();
  while (getWarpBits(layout, axis)) {
    Layout partials = getPartialsLayout(layout, axis);
    ValueRange parts = createFold<gpu::WarpReduceOp>(
        builder, reduce, withLayout(reduce.getSources(), partials),
        reduce.getSources());
    Point bits = partials.box().mask(axis),
          inCta = bits & ~partials.ctas().outputMask();
    layout = getFinishingLayout(
        partials,
        inCta && partials.box().numElements() > mostAcrossCtas ? inCta : bits);
    reduce.getSourcesMutable().assign(
        convert(builder, reduce.getLoc(), parts, layout));
  }
}

static constexpr size_t mostTogether = 8;

/// Whether `op` may wait: it has no effects, and holds on to no large tile.
static bool canDefer(Operation *op, int64_t elements) {
  return isMemoryEffectFree(op) && !isa<RegionBranchOpInterface>(op) &&
         !op->hasTrait<OpTrait::IsTerminator>() &&
         llvm::all_of(op->getOperandTypes(), [&](Type type) {
           return gpu::getBox(type).numElements() <= elements;
         });
}

/// Moves each conversion of partial results down to the next one that does not
/// depend on it, along with the small ops that use it on the way.
static void convertTogether(Block &block) {
  SmallVector<Operation *> conversions, deferred;
  DenseSet<Operation *> waiting;
  int64_t elements = 0;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    bool depends = op.getNumRegions() != 0 && isa<RegionBranchOpInterface>(op);
    op.walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        depends |= waiting.contains(operand.getDefiningOp());
    });
    if (!depends && isa<gpu::ConvertOp>(op) &&
        op.getOperand(0).getDefiningOp<gpu::WarpReduceOp>()) {
      for (Operation *earlier : conversions)
        earlier->moveBefore(&op);
      for (Operation *later : llvm::reverse(deferred))
        later->moveAfter(&op);
      conversions.push_back(&op);
      waiting.insert(&op);
      elements =
          std::max(elements, gpu::getBox(op.getResultTypes()[0]).numElements());
    } else if (depends && !isa<gpu::WarpReduceOp>(op) &&
               canDefer(&op, elements)) {
      deferred.push_back(&op);
      waiting.insert(&op);
    } else if (depends || isa<gpu::MmaOp, gpu::TensorMmaOp>(op) ||
               conversions.size() >= mostTogether) {
      conversions.clear();
      deferred.clear();
      waiting.clear();
      elements = 0;
    }
  }
}

static void split(tile::ScanOp scan, const Layout &layout) {
  OpBuilder builder(scan);
  size_t count = scan.getSources().size();
  Layout totals = getTotalsLayout(layout, scan.getAxis());
  Layout gathered = totals.gathered(totals.box().mask(scan.getAxis()));

  SmallVector<Type> types(scan.getResultTypes());
  types.append(withLayout(scan.getSources(), totals));
  ValueRange local = createFold<gpu::WarpScanOp>(
      builder, scan, types, scan.getSources(), scan.getReverse());
  SmallVector<Value> sources = local.take_front(count);
  llvm::append_range(
      sources,
      createFold<tile::ScanOp>(
          builder, scan, withLayout(scan.getSources(), gathered),
          convert(builder, scan.getLoc(), local.drop_front(count), gathered),
          scan.getReverse()));
  scan.replaceAllUsesWith(createFold<gpu::ScanCarryOp>(
      builder, scan, scan.getResultTypes(), sources, scan.getReverse()));
  scan.erase();
}

template <typename OpType>
static void splitAll(ModuleOp module) {
  module.walk([](OpType op) {
    const Layout &layout = *gpu::getLayout(op.getSources().front().getType());
    if (getWarpBits(layout, op.getAxis()))
      split(op, layout);
  });
}

namespace {
struct SplitReductions
    : tilewright::impl::SplitReductionsBase<SplitReductions> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine || failed(verifyLayouts(getOperation(), *machine)))
      return signalPassFailure();
    splitAll<tile::ReduceOp>(getOperation());
    splitAll<tile::ScanOp>(getOperation());
    getOperation().walk([](Block *block) { convertTogether(*block); });
  }
};
} // namespace
