//===- DropHints.cpp - Forget the user's hints ----------------------------===//
//
// Expects: whatever reads hints has run.
// Ensures: no `tile.hint` is left, so later passes see the values themselves.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_DROPHINTS
#include "tilewright/Transforms/Passes.h.inc"

namespace {
struct DropHints : impl::DropHintsBase<DropHints> {
  void runOnOperation() override {
    getOperation().walk([](tile::HintOp hint) {
      hint.replaceAllUsesWith(hint.getSource());
      hint.erase();
    });
  }
};
} // namespace
} // namespace tilewright
