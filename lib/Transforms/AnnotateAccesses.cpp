//===- AnnotateAccesses.cpp - Record how addresses run --------------------===//
//
// Ensures: every load, store and atomic of a tile has an `access` attribute.
//
// Later passes rewrite the address arithmetic, so what it proves is written
// down here, once. An attribute that is already there stays: the hints behind
// it are gone when a stage's text is compiled again.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/AxisFacts.h"
#include "tilewright/Transforms/Passes.h"

using namespace mlir;

namespace tilewright {
#define GEN_PASS_DEF_ANNOTATEACCESSES
#include "tilewright/Transforms/Passes.h.inc"

namespace {

constexpr int64_t maxVectorBytes = 16;

template <typename Access>
void annotate(Access op, const AxisFactsAnalysis &analysis) {
  ArrayRef<int64_t> shape = tile::getShape(op.getPointer().getType());
  if (shape.empty() || op.getAccess())
    return;
  AxisFacts pointers = analysis.lookup(op.getPointer());
  std::optional<AxisFacts> mask;
  if (op.getMask())
    mask = analysis.lookup(op.getMask());

  // The widest vector, then the longest run, then the last axis with an extent.
  std::tuple<int64_t, int64_t, bool, size_t> best;
  for (auto [d, axis] : llvm::enumerate(pointers.axes)) {
    int64_t bytes =
        std::clamp(axis.divisibility, pointers.unit, maxVectorBytes);
    int64_t width =
        std::gcd(std::min(bytes / pointers.unit, axis.contiguity), shape[d]);
    if (mask)
      width = std::min(width, mask->axes[d].constancy);
    best = std::max(best, {width, axis.contiguity, shape[d] > 1, d});
  }
  auto [width, run, hasExtent, axis] = best;
  op.setAccessAttr(tile::AccessAttr::get(op.getContext(), axis, run, width));

  if (run == 1 && pointers.hidesRuns) {
    InFlightDiagnostic remark = emitRemark(
        op.getLoc(), "this moves one element at a time, because its offsets "
                     "pass through '%' or a cast and may be negative or wrap");
    remark.attachNote() << "help: if the first offset is never negative, say "
                           "so with tl.assume(first >= 0)";
  }
}

struct AnnotateAccesses : impl::AnnotateAccessesBase<AnnotateAccesses> {
  void runOnOperation() override {
    AxisFactsAnalysis analysis(getOperation());
    getOperation().walk([&](Operation *op) {
      if (auto load = dyn_cast<tile::LoadOp>(op))
        annotate(load, analysis);
      else if (auto store = dyn_cast<tile::StoreOp>(op))
        annotate(store, analysis);
      else if (auto atomic = dyn_cast<tile::AtomicOp>(op))
        annotate(atomic, analysis);
    });
  }
};

} // namespace
} // namespace tilewright
