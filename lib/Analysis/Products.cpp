//===- Products.cpp - Where the operands of dots come from ----------------===//

#include "tilewright/Analysis/Products.h"

using namespace mlir;
using namespace tilewright;

Value tilewright::findSource(Value value, function_ref<bool(Value)> matches) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (matches(sources[i]))
      return sources[i];
    Operation *op = sources[i].getDefiningOp();
    if (op && op->hasTrait<OpTrait::Elementwise>())
      sources.insert_range(op->getOperands());
  }
  return nullptr;
}

unsigned tilewright::getNaturalAxis(Value value) {
  if (auto permute = value.getDefiningOp<tile::PermuteOp>())
    return getNaturalAxis(permute.getSource()) ^ permute.getOrder()[0];
  Value loaded = findSource(value, [](Value source) {
    auto load = source.getDefiningOp<tile::LoadOp>();
    return load && load.getAccess() && isa<TensorType>(source.getType());
  });
  return loaded ? loaded.getDefiningOp<tile::LoadOp>().getAccess()->getAxis()
                : 1;
}

Value tilewright::skipViews(Value value) {
  while (isa_and_nonnull<tile::PermuteOp, tile::ReshapeOp, arith::BitcastOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

bool tilewright::isComputedIn(scf::ForOp loop, Value value) {
  Operation *op = skipViews(value).getDefiningOp();
  return op && loop->isProperAncestor(op) &&
         (isMemoryEffectFree(op) || op->hasTrait<OpTrait::Elementwise>());
}

bool tilewright::chainsProducts(scf::ForOp loop) {
  SetVector<Value> reached;
  loop.walk([&](Operation *op) {
    if (isa<tile::DotOp, tile::DotScaledOp>(op))
      reached.insert(op->getResult(0));
  });
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      Operation *user = use.getOwner();
      if (!loop->isProperAncestor(user))
        continue;
      if (tile::isFactor(use))
        return true;
      if (user == loop.getBody()->getTerminator()) {
        reached.insert(loop.getRegionIterArg(use.getOperandNumber()));
        continue;
      }
      if (user->hasTrait<OpTrait::IsTerminator>())
        user = user->getParentOp();
      reached.insert_range(user->getResults());
      for (Region &region : user->getRegions())
        reached.insert_range(region.getArguments());
    }
  }
  return false;
}
