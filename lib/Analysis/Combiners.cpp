//===- Combiners.cpp - Folds by one known operator ------------------------===//

#include "tilewright/Analysis/Combiners.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

Operation *tilewright::getSoleOperator(Operation *fold) {
  Block &body = fold->getRegion(0).front();
  Operation *only = &body.front();
  if (body.getOperations().size() != 2 || body.getNumArguments() != 2 ||
      only->getNumOperands() != 2 ||
      !std::is_permutation(body.args_begin(), body.args_end(),
                           only->operand_begin()) ||
      body.getTerminator()->getOperand(0).getDefiningOp() != only ||
      !arith::getNeutralElement(only))
    return nullptr;
  return only;
}

TypedAttr tilewright::getNeutralValue(Operation *combiner) {
  if (isa<arith::AddFOp>(combiner))
    return FloatAttr::get(combiner->getResult(0).getType(), -0.0);
  return arith::getNeutralElement(combiner).value_or(nullptr);
}
