//===- MarkHints.cpp - Note where the user makes each promise -------------===//
//
// Expects: nothing has been hoisted or removed yet.
// Ensures: a `tile.check_hint` follows each hint, for each axis on which it
// says something, and precedes each assumption. They stay where the user's
// program reaches them, so a promise in a loop of zero trips is not checked.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_MARKHINTS
#include "tilewright/Transforms/Passes.h.inc"

namespace {
struct MarkHints : impl::MarkHintsBase<MarkHints> {
  void runOnOperation() override {
    getOperation().walk([](tile::HintOp hint) {
      mlir::OpBuilder builder(hint->getNextNode());
      for (auto [axis, value] : llvm::enumerate(hint.getValues()))
        if (value > 1)
          tile::CheckHintOp::create(builder, hint.getLoc(), hint,
                                    hint.getKind(), axis, value, /*run=*/1);
    });
    getOperation().walk([](tile::AssumeOp assume) {
      mlir::OpBuilder builder(assume);
      tile::CheckAssumptionOp::create(builder, assume.getLoc(),
                                      assume.getCondition());
    });
  }
};
} // namespace
} // namespace tilewright
