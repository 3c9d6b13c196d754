//===- AssignLayouts.cpp - Give each tile its layout, once ----------------===//
//
// Expects: dots are MMAs, and reshapes keep their elements' coordinate bits.
// Ensures: every tile has the layout that `planLayouts` chose. A use that wants
// another gets a conversion, made once, right after the definition. Index and
// mask arithmetic is cloned for each layout instead, as late as possible
// without entering a loop. A conversion is always legal, so this fails only if
// the layouts give each thread too much to do.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/CodeSize.h"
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
  /// A value, wanted with a type, before an op.
  struct Request {
    Value value;
    RankedTensorType type;
    Operation *user;
  };

  Value find(const Request &request) const {
    if (request.value.getType() == request.type &&
        !plan.recomputed.contains(request.value.getDefiningOp()))
      return request.value;
    return provided.lookup({request.value, request.type});
  }

  /// A chain of arithmetic can be too long to follow by recursion.
  Value provide(Value value, const Layout &layout, Operation *user) {
    Request first{value, gpu::withLayout(value.getType(), layout), user};
    SmallVector<Request> pending = {first};
    while (!pending.empty()) {
      Request request = pending.back();
      Value result = find(request);
      if (!result)
        result = plan.recomputed.contains(request.value.getDefiningOp())
                     ? recompute(request, pending)
                     : convert(request.value, request.type);
      if (result) {
        provided[{request.value, request.type}] = result;
        pending.pop_back();
      }
    }
    return find(first);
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

  /// Gives null after adding to `pending` an operand that has to come first.
  Value recompute(const Request &request, SmallVectorImpl<Request> &pending) {
    auto [value, type, user] = request;
    Operation *op = value.getDefiningOp();
    Operation *anchor = op->getBlock()->findAncestorOpInBlock(*user);
    LayoutSite site = getLayoutSites(op).front();
    SmallVector<Value> operands(op->getOperands());
    for (const LayoutPort &port : site.ports) {
      if (!port.use)
        continue;
      Layout layout = site.toPort(*gpu::getLayout(type), port);
      Request operand{port.value, gpu::withLayout(port.value.getType(), layout),
                      anchor};
      Value found = find(operand);
      if (!found) {
        pending.push_back(operand);
        return nullptr;
      }
      operands[port.use->getOperandNumber()] = found;
    }
    Operation *copy = op->clone();
    copy->setOperands(operands);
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
    if (failed(verifyCodeSize(getOperation())))
      signalPassFailure();
  }
};
} // namespace
