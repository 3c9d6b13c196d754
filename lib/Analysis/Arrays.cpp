//===- Arrays.cpp - Which array an access reaches -------------------------===//

#include "tilewright/Analysis/Arrays.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

Value tilewright::getGlobalPointer(Operation *op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp, gpu::AsyncCopyOp>(
          [](auto access) { return access.getPointer(); })
      .Default([](Operation *) { return nullptr; });
}

/// The values that may flow into a result or an argument of control flow.
static SmallVector<Value> getSources(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto owner = dyn_cast<RegionBranchOpInterface>(
      argument ? argument.getOwner()->getParentOp() : value.getDefiningOp());
  SmallVector<Value> sources;
  if (!owner)
    return sources;
  RegionBranchInverseSuccessorMapping flows;
  owner.getSuccessorInputOperandMapping(flows);
  for (OpOperand *source : flows.lookup(value))
    sources.push_back(source->get());
  return sources;
}

SmallVector<Value, 2> tilewright::findRoots(Value pointer) {
  SmallVector<Value, 2> roots;
  SetVector<Value> reached;
  reached.insert(pointer);
  for (size_t i = 0; i < reached.size(); ++i) {
    Value value = reached[i];
    SmallVector<Value> sources = getSources(value);
    Operation *op = value.getDefiningOp();
    if (op && sources.empty() && !getGlobalPointer(op))
      llvm::copy_if(op->getOperands(), std::back_inserter(sources),
                    [](Value it) {
                      return isa<tile::PointerType>(getElementTypeOrSelf(it));
                    });
    reached.insert_range(sources);
    if (sources.empty())
      roots.push_back(op ? nullptr : value);
  }
  return roots;
}

SmallVector<Value, 2> tilewright::findRoots(Operation *access) {
  Value pointer = isa<gpu::BoxCopyOp, gpu::TmaLoadOp, gpu::TmaStoreOp>(access)
                      ? access->getOperand(0)
                      : getGlobalPointer(access);
  return pointer ? findRoots(pointer) : SmallVector<Value, 2>();
}

ArrayUses::ArrayUses(Operation *kernel) {
  kernel->walk([&](Operation *op) {
    for (Value root : findRoots(op))
      (isa<tile::StoreOp, tile::AtomicOp, gpu::TmaStoreOp>(op) ? writes
                                                               : reads)[root]
          .push_back(op);
  });
}
