//===- SplitReductions.cpp - Keep each fold inside a warp -----------------===//
//
// Expects: tiles have layouts.
// Ensures: no warp moves along the axis of a `tile.reduce` or `tile.scan`.
//
// Each warp first folds its own part. A conversion then gives every warp all of
// the partial results, and each finishes the fold for itself, so one barrier is
// enough and the results keep their layout.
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
static Layout getFinishingLayout(const Layout &partials, unsigned axis) {
  const Box &box = partials.box();
  Layout gathered = partials.gathered(box.mask(axis));
  BitMatrix lanes = gathered.lanes();
  int64_t step = partials.numRegisters() <= 2 ? 4 : 1;
  for (unsigned i = 0; i < lanes.size() && step < box.span(axis); ++i) {
    if (!lanes[i]) {
      lanes[i] = box.point(axis, step);
      step *= 2;
    }
  }
  return {box, lanes, gathered.warps(), gathered.ctas()};
}

static void split(tile::ReduceOp reduce, const Layout &layout) {
  OpBuilder builder(reduce);
  Layout partials = getPartialsLayout(layout, reduce.getAxis());
  ValueRange parts = createFold<gpu::WarpReduceOp>(
      builder, reduce, withLayout(reduce.getSources(), partials),
      reduce.getSources());
  reduce.getSourcesMutable().assign(
      convert(builder, reduce.getLoc(), parts,
              getFinishingLayout(partials, reduce.getAxis())));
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
  }
};
} // namespace
