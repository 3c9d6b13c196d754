//===- RegisterPressure.cpp - What a program has to hold ------------------===//
//
// The assembler interleaves elementwise work, so its temporaries are not
// counted. What counts is all that lives across an op that needs whole tiles: a
// fold, a product, a store (which no load may pass) or the end of a loop's
// body.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/RegisterPressure.h"

#include "tilewright/Analysis/LayoutSites.h"

using namespace mlir;
using namespace tilewright;

static bool isOnlyMultiplied(Value value) {
  return llvm::all_of(value.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    return isa<tile::PermuteOp>(user) ? isOnlyMultiplied(user->getResult(0))
                                      : tile::isFactor(use);
  });
}

namespace {
class Estimator {
public:
  explicit Estimator(Operation *root) : recomputable(findRecomputable(root)) {}

  /// Walks backwards. `bytes` starts as what the blocks around this one hold.
  void walk(Block &block, int64_t bytes) {
    DenseSet<Value> live;
    auto use = [&](Operation *user) {
      for (Value value : user->getOperands())
        if (value.getParentBlock() == &block && live.insert(value).second)
          bytes += getBytes(value);
    };
    for (Operation &op : llvm::reverse(block)) {
      if (isa<tile::DotOp, tile::DotScaledOp, tile::ScanOp, tile::ReduceOp>(op))
        note(op, bytes);
      for (Value result : op.getResults())
        if (live.erase(result))
          bytes -= getBytes(result);
      for (Region &region : op.getRegions())
        region.walk(use);
      if (isa<RegionBranchOpInterface>(op))
        for (Region &region : op.getRegions())
          for (Block &inner : region)
            walk(inner, bytes);
      use(&op);
      if (isa<tile::StoreOp, tile::AtomicOp, scf::YieldOp>(op))
        note(op, bytes);
    }
  }

  RegisterPressure peak;

private:
  void note(Operation &op, int64_t bytes) {
    if (bytes && bytes >= peak.bytes)
      peak = {bytes, &op};
  }

  /// A vector needs one pointer and one predicate, and operands go to buffers.
  int64_t getBytes(Value value) const {
    Type element = getElementTypeOrSelf(value);
    if (!isa<TensorType>(value.getType()) ||
        recomputable.contains(value.getDefiningOp()) ||
        isa<tile::PointerType>(element) || element.isInteger(1) ||
        isOnlyMultiplied(value))
      return 0;
    if (auto broadcast = value.getDefiningOp<tile::BroadcastOp>())
      value = broadcast.getSource();
    return llvm::product_of(tile::getShape(value.getType()),
                            int64_t{tile::getElementBytes(element)});
  }

  SetVector<Operation *> recomputable;
};
} // namespace

RegisterPressure tilewright::estimateRegisterPressure(Operation *root) {
  Estimator estimator(root);
  root->walk([&](func::FuncOp kernel) {
    for (Block &block : kernel.getBody())
      estimator.walk(block, 0);
  });
  return estimator.peak;
}
