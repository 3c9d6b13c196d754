//===- ReadLayouts.cpp - Take the user's layouts to where they matter -----===//
//
// Ensures: no `tile_gpu.with_layout` is left on index arithmetic, which is
// cloned for whichever layout wants it. Instead, each access through those
// indices has the layout as its `tile_gpu.layout`. So has each product that
// accumulates into a tile with a named layout.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/GlobalRaces.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_READLAYOUTS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// Whether `op`'s result has its operand's axes, and perhaps more of extent 1.
static bool keepsAxes(Operation *op) {
  if (auto reshape = dyn_cast<tile::ReshapeOp>(op)) {
    auto longer = [](Value tile) {
      return llvm::to_vector(
          llvm::make_filter_range(tile::getShape(tile.getType()),
                                  [](int64_t extent) { return extent > 1; }));
    };
    return longer(reshape.getSource()) == longer(reshape.getResult());
  }
  return isa<tile::BroadcastOp>(op) ||
         (op->hasTrait<OpTrait::Elementwise>() && !isa<gpu::WithLayoutOp>(op));
}

static void handOn(gpu::WithLayoutOp named, bool toAccesses) {
  SetVector<Value> reached;
  reached.insert(named);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      Operation *op = use.getOwner();
      bool accumulates =
          isa<gpu::AsyncDotOp, tile::DotOp, tile::DotScaledOp>(op) &&
          use.getOperandNumber() == 2;
      if ((accumulates || (toAccesses && getGlobalPointer(op) == use.get())) &&
          !op->hasAttr(gpu::layoutAttrName) &&
          tile::getShape(use.get().getType()).size() ==
              named.getLayout().getValue().box().rank())
        op->setAttr(gpu::layoutAttrName, named.getLayout());
      if (accumulates || keepsAxes(op))
        reached.insert_range(op->getResults());
      else if (isa<gpu::MmaWaitOp>(op))
        reached.insert(op->getResult(use.getOperandNumber()));
      else if (auto loop = dyn_cast<scf::ForOp>(op))
        reached.insert_range(ArrayRef<Value>{
            loop.getTiedLoopRegionIterArg(&use), loop.getTiedLoopResult(&use)});
    }
  }
}

namespace {
struct ReadLayouts : tilewright::impl::ReadLayoutsBase<ReadLayouts> {
  void runOnOperation() override {
    DenseSet<Operation *> indices;
    SmallVector<gpu::WithLayoutOp> spent;
    getOperation().walk([&](Operation *op) {
      auto named = dyn_cast<gpu::WithLayoutOp>(op);
      if (op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return !isa<TensorType>(operand.getType()) ||
                   indices.contains(operand.getDefiningOp());
          }))
        indices.insert(op);
      if (named && (indices.contains(op) ||
                    named.getType().getRank() !=
                        named.getLayout().getValue().box().rank()))
        spent.push_back(named);
      if (named)
        handOn(named, indices.contains(op));
    });
    for (gpu::WithLayoutOp named : spent) {
      named.replaceAllUsesWith(named.getSource());
      named.erase();
    }
  }
};
} // namespace
