//===- DropHints.cpp - Forget the user's hints ----------------------------===//
//
// Expects: whatever reads hints has run.
// Ensures: no `tile.hint` is left, so later passes see the values themselves.
// Each check of a `multiple_of` says which elements it was taken to speak of.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/AxisFacts.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_DROPHINTS
#include "tilewright/Transforms/Passes.h.inc"

namespace {
/// Hints on one value are read together, so the last of them has the runs.
void findRuns(tile::CheckHintOp check, const AxisFactsAnalysis &analysis) {
  llvm::SmallVector<mlir::Value> hinted = {check.getSource()};
  AxisFacts::Axis runs;
  while (!hinted.empty()) {
    mlir::Value value = hinted.pop_back_val();
    AxisFacts facts = analysis.lookup(value);
    if (check.getAxis() < facts.axes.size() &&
        facts.axes[check.getAxis()].contiguity >= runs.contiguity)
      runs = facts.axes[check.getAxis()];
    for (mlir::Operation *user : value.getUsers())
      if (mlir::isa<tile::HintOp>(user))
        hinted.push_back(user->getResult(0));
  }
  check.setRun(runs.contiguity);
  // Where the user may mean longer runs than these, less is relied on.
  uint64_t value = check.getValue();
  if (runs.divisibility < AxisFacts::unbounded &&
      static_cast<uint64_t>(runs.divisibility) < (value & -value))
    check.setValue(runs.divisibility);
}

struct DropHints : impl::DropHintsBase<DropHints> {
  void runOnOperation() override {
    std::optional<AxisFactsAnalysis> analysis;
    getOperation().walk([&](tile::CheckHintOp check) {
      if (check.getKind() != tile::HintKind::multiple_of ||
          !check.getSource().getDefiningOp<tile::HintOp>())
        return;
      if (!analysis)
        analysis.emplace(getOperation());
      findRuns(check, *analysis);
    });
    getOperation().walk([](tile::HintOp hint) {
      hint.replaceAllUsesWith(hint.getSource());
      hint.erase();
    });
  }
};
} // namespace
} // namespace tilewright
