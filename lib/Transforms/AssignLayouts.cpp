//===- AssignLayouts.cpp - Give each tile its layout, once ----------------===//
//
// Expects: dots are MMAs, and reshapes keep their elements' coordinate bits.
// Ensures: every tile has the layout that `planLayouts` chose. A use that wants
// another gets a conversion, made once, right after the definition. Index and
// mask arithmetic is cloned for each layout instead, as late as possible
// without entering a loop. A conversion is always legal, so this cannot fail.
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/LayoutPlan.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
class Assigner {
public:
  explicit Assigner(LayoutPlan plan) : plan(std::move(plan)) {}

  void run(Operation *root) {
    // In program order, a clone made for one use dominates the later ones.
    SmallVector<OpOperand *> uses;
    root->walk<WalkOrder::PreOrder>([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        if (plan.uses.contains(&use))
          uses.push_back(&use);
    });
    for (auto &[value, layout] : plan.definitions)
      value.setType(gpu::withLayout(value.getType(), layout));
    for (OpOperand *use : uses)
      use->set(provide(use->get(), plan.uses[use], use->getOwner()));
    for (Operation *op : llvm::reverse(plan.recomputed))
      op->erase();
  }

private:
  Value provide(Value value, const Layout &layout, Operation *user) {
    RankedTensorType type = gpu::withLayout(value.getType(), layout);
    bool recomputed = plan.recomputed.contains(value.getDefiningOp());
    if (value.getType() == type && !recomputed)
      return value;
    if (Value known = provided.lookup({value, type}))
      return known;
    Value result = recomputed ? recompute(value.getDefiningOp(), type, user)
                              : convert(value, type);
    return provided[{value, type}] = result;
  }

  static Value convert(Value value, RankedTensorType type) {
    OpBuilder builder(value.getContext());
    builder.setInsertionPointAfterValue(value);
    // Conversions of one op's results stay together, to share a barrier, and
    // follow its frees, to reuse that memory.
    while (isa<gpu::ConvertOp, gpu::FreeOp>(*builder.getInsertionPoint()))
      builder.setInsertionPointAfter(&*builder.getInsertionPoint());
    return gpu::ConvertOp::create(builder, value.getLoc(), type, value);
  }

  Value recompute(Operation *op, RankedTensorType type, Operation *user) {
    Operation *anchor = op->getBlock()->findAncestorOpInBlock(*user);
    LayoutSite site = getLayoutSites(op).front();
    Operation *copy = op->clone();
    for (const LayoutPort &port : site.ports)
      if (port.use)
        copy->setOperand(port.use->getOperandNumber(),
                         provide(port.value,
                                 site.toPort(*gpu::getLayout(type), port),
                                 anchor));
    copy->getResult(0).setType(type);
    if (auto constant = dyn_cast<arith::ConstantOp>(copy))
      constant.setValueAttr(
          cast<DenseElementsAttr>(constant.getValue()).reshape(type));
    return OpBuilder(anchor).insert(copy)->getResult(0);
  }

  LayoutPlan plan;
  DenseMap<std::pair<Value, Type>, Value> provided;
};

struct AssignLayouts : tilewright::impl::AssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine || failed(verifyLayoutSites(getOperation())))
      return signalPassFailure();
    Assigner(planLayouts(getOperation(), *machine)).run(getOperation());
  }
};
} // namespace
