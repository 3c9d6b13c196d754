//===- NamedLayouts.cpp - Products in the user's layouts ------------------===//

#include "NamedLayouts.h"

using namespace mlir;
using namespace tilewright;

static Layout fit(gpu::LayoutAttr named, const Box &box) {
  return named.getValue().mapped(named.getValue().box().mapTo(box), box);
}

/// Whether the user named just the layout in which `it` takes that operand.
static bool takesAsNamed(const MatrixInstruction &it, const Layout &acc,
                         Operation *dot, unsigned index) {
  Value operand = dot->getOperand(index);
  if (auto carried = dyn_cast<BlockArgument>(operand))
    if (auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp()))
      operand = loop.getTiedLoopYieldedValue(carried)->get();
  auto named = operand.getDefiningOp<gpu::WithLayoutOp>();
  Box box = gpu::getBox(operand.getType());
  return named && named.getLayout().getValue().box().rank() == box.rank() &&
         fit(named.getLayout(), box) == getOperandLayout(&it, acc, box, index);
}

/// `wanted`, with the lanes of `it` if it has those or their transpose. Both
/// have the same operands.
static std::optional<Layout> withLanesOf(const MatrixInstruction &it,
                                         const Layout &wanted) {
  const Box &box = wanted.box();
  auto transposed = it.acc.lanes;
  for (Fragment::Step &step : transposed)
    std::swap(step.row, step.column);
  BitMatrix lanes = Fragment::place(it.acc.lanes, box);
  if ((wanted.lanes() != lanes &&
       wanted.lanes() != Fragment::place(transposed, box)) ||
      !Layout::isValid(box, lanes, wanted.warps(), wanted.ctas()))
    return std::nullopt;
  return Layout(box, lanes, wanted.warps(), wanted.ctas());
}

void tilewright::followNamedLayout(Operation *dot, int64_t depth,
                                   const MatrixInstruction *&chosen,
                                   Layout &layout, const Target &target) {
  auto named = dot->getAttrOfType<gpu::LayoutAttr>(gpu::layoutAttrName);
  if (!named || named.getValue().box().rank() != layout.box().rank())
    return;
  const Layout wanted = fit(named, layout.box());
  const MatrixInstruction &usual = *chosen;
  int best = -1;
  for (const MatrixInstruction *it : target.matrixInstructions) {
    if (it->lhsElement != usual.lhsElement ||
        it->rhsElement != usual.rhsElement || it->isAsync ||
        it->scaleBlock != usual.scaleBlock ||
        it->scaleElement != usual.scaleElement || depth <= it->k / 2)
      continue;
    std::optional<Layout> acc = withLanesOf(*it, wanted);
    if (!acc || !canAccumulateIn(*it, *acc))
      continue;
    int fitting =
        takesAsNamed(*it, *acc, dot, 0) + takesAsNamed(*it, *acc, dot, 1);
    int merit = fitting ? 1 + fitting : it->isChained == usual.isChained;
    if (merit > best) {
      best = merit;
      chosen = it;
      layout = *acc;
    }
  }
}
