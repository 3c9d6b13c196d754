//===- Slices.cpp - What some ops need in order to run --------------------===//

#include "tilewright/Analysis/Slices.h"

using namespace mlir;
using namespace tilewright;

void ProgramSlice::add(Operation *op) {
  ops.insert(op);
  close();
}

void ProgramSlice::add(Value value) {
  values.insert(value);
  close();
}

void ProgramSlice::close() {
  while (visitedOps < ops.size() || visitedValues < values.size()) {
    if (visitedOps < ops.size())
      visit(ops[visitedOps++]);
    else
      visit(values[visitedValues++]);
  }
}

void ProgramSlice::visit(Operation *op) {
  if (!isa<func::FuncOp>(op->getParentOp()))
    ops.insert(op->getParentOp());
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return values.insert_range(
        op->getOperands().take_front(loop.getNumControlOperands()));
  if (isa<scf::IfOp>(op))
    return values.insert_range(op->getOperands());
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
        values.insert(operand);
  });
}

void ProgramSlice::visit(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner =
      argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  if (isa<func::FuncOp>(owner))
    return;
  ops.insert(owner);
  if (auto branch = dyn_cast<scf::IfOp>(owner)) {
    unsigned number = cast<OpResult>(value).getResultNumber();
    values.insert(branch.thenYield().getOperand(number));
    values.insert(branch.elseYield().getOperand(number));
  }
  auto loop = dyn_cast<scf::ForOp>(owner);
  if (!loop || value == loop.getInductionVar())
    return;
  if (!argument)
    argument = loop.getTiedLoopRegionIterArg(cast<OpResult>(value));
  values.insert(argument);
  values.insert(loop.getTiedLoopInit(argument)->get());
  values.insert(loop.getTiedLoopYieldedValue(argument)->get());
}
