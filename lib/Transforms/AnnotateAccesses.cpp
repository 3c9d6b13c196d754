//===- AnnotateAccesses.cpp - Record how addresses run --------------------===//
//
// Ensures: every load, store and atomic of a tile has an `access` attribute.
// Pointers stay marked as a box only if its rows start where the engine can.
//
// Later passes rewrite the address arithmetic, so what it proves is written
// down here, once. An attribute that is already there stays: the hints behind
// it are gone when a stage's text is compiled again.
//===----------------------------------------------------------------------===//

#include "Boxes.h"
#include "tilewright/Analysis/Arrays.h"
#include "tilewright/Analysis/AxisFacts.h"
#include "tilewright/Transforms/Passes.h"

using namespace mlir;

namespace tilewright {
#define GEN_PASS_DEF_ANNOTATEACCESSES
#include "tilewright/Transforms/Passes.h.inc"

namespace {

constexpr int64_t maxVectorBytes = 16;

/// A shorter row has too little middle to pay for shifting its vectors.
constexpr int64_t leastShiftedBytes = 512;

/// Whether, along `axis`, `mask` changes at only a few edges: it joins bounds
/// on indices that count up in groups of `size`.
bool hasFewEdges(Value mask, size_t axis, int64_t size,
                 const AxisFactsAnalysis &analysis, unsigned depth = 0) {
  constexpr unsigned maxDepth = 12;
  auto along = [&](Value value) { return analysis.lookup(value).axes[axis]; };
  if (!mask)
    return true;
  Operation *op = mask.getDefiningOp();
  if (isa_and_nonnull<arith::CmpIOp>(op))
    return llvm::all_of(op->getOperands(), [&](Value side) {
      return std::max(along(side).contiguity, along(side).constancy) >= size;
    });
  if (auto broadcast = dyn_cast_or_null<tile::BroadcastOp>(op);
      broadcast && broadcast.getSource().getType().getDimSize(axis) == 1)
    return true;
  if (auto reshape = dyn_cast_or_null<tile::ReshapeOp>(op)) {
    ArrayRef<int64_t> to = reshape.getType().getShape();
    auto groups =
        tile::getReshapeGroups(reshape.getSource().getType().getShape(), to);
    auto *group = llvm::find_if(
        groups, [&](tile::ReshapeGroup it) { return it.toEnd == axis + 1; });
    if (group == groups.end() || reshape.getSource().getType().getDimSize(
                                     group->fromEnd - 1) != to[axis])
      return false;
    axis = group->fromEnd - 1;
  } else if (!isa_and_nonnull<arith::AndIOp, tile::BroadcastOp>(op)) {
    return op && !isa<tile::HintOp>(op) && op->getNumRegions() == 0 &&
           along(mask).constancy >= size;
  }
  return depth < maxDepth &&
         llvm::all_of(
             op->getOperands(),
             [&](Value part) {
               return hasFewEdges(part, axis, size, analysis, depth + 1);
             });
}

int64_t countRepeats(tile::LoadOp load, size_t axis,
                     const AxisFactsAnalysis &analysis) {
  int64_t repeats =
      load.getIsVolatile() ? 1 : gpu::getBox(load.getType()).span(axis);
  for (Value operand : load->getOperands())
    repeats = std::min(repeats, analysis.lookup(operand).axes[axis].constancy);
  return repeats;
}

template <typename Access>
void annotate(Access op, const AxisFactsAnalysis &analysis,
              bool unalignedVectors) {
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
  int64_t unit = pointers.unit;
  int64_t usual = std::min(
      std::clamp(pointers.axes[axis].divisibility, unit, maxVectorBytes) / unit,
      run);
  // A pointer from memory is most likely aligned, though nothing says so.
  bool shifted = usual * unit < 4 &&
                 std::min(run, shape[axis]) * unit >=
                     (llvm::is_contained(findRoots(op.getPointer()), Value())
                          ? maxVectorBytes
                          : leastShiftedBytes);
  if (shifted)
    usual = maxVectorBytes / unit;
  if (!unalignedVectors || usual <= width ||
      2 * width * unit >= maxVectorBytes || usual > shape[axis] ||
      !hasFewEdges(op.getMask(), axis, usual, analysis)) {
    usual = 0;
    shifted = false;
  }
  int64_t repeats = 1;
  if (auto load = dyn_cast<tile::LoadOp>(op.getOperation()); load && run == 1)
    repeats = countRepeats(load, axis, analysis);
  op.setAccessAttr(tile::AccessAttr::get(op.getContext(), axis, run, width,
                                         usual, shifted,
                                         repeats > 1 ? repeats : 0));

  if (run == 1 && pointers.hidesRuns) {
    InFlightDiagnostic remark = emitRemark(
        op.getLoc(), "this moves one element at a time, because its offsets "
                     "pass through '%' or a cast and may be negative or wrap");
    remark.attachNote() << "help: if the first offset is never negative, say "
                           "so with tl.assume(first >= 0)";
  }
}

bool startsAligned(gpu::BoxPointersOp box, const AxisFactsAnalysis &analysis) {
  if (auto map = box.getMap().getDefiningOp<gpu::MakeMapOp>();
      map && map.getInferred())
    return true;
  return analysis.lookup(box.getCoordinates().back()).getDivisibility() *
             analysis.lookup(box.getSource()).unit >=
         maxVectorBytes;
}

struct AnnotateAccesses : impl::AnnotateAccessesBase<AnnotateAccesses> {
  using Base::Base;

  void runOnOperation() override {
    AxisFactsAnalysis analysis(getOperation());
    SmallVector<gpu::BoxPointersOp> unaligned;
    getOperation().walk([&](Operation *op) {
      if (auto load = dyn_cast<tile::LoadOp>(op))
        annotate(load, analysis, unalignedVectors && !load.getIsVolatile());
      else if (auto store = dyn_cast<tile::StoreOp>(op))
        annotate(store, analysis, unalignedVectors);
      else if (auto copy = dyn_cast<gpu::AsyncCopyOp>(op))
        annotate(copy, analysis, /*unalignedVectors=*/false);
      else if (auto box = dyn_cast<gpu::BoxPointersOp>(op);
               box && !startsAligned(box, analysis))
        unaligned.push_back(box);
      else if (auto atomic = dyn_cast<tile::AtomicOp>(op))
        annotate(atomic, analysis, /*unalignedVectors=*/false);
    });
    llvm::for_each(unaligned, dropBox);
  }
};

} // namespace
} // namespace tilewright
