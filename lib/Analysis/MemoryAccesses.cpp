//===- MemoryAccesses.cpp - Which memory an op touches --------------------===//

#include "tilewright/Analysis/MemoryAccesses.h"

using namespace mlir;
using namespace tilewright;

bool SharedAccess::conflictsWith(const SharedAccess &other) const {
  if (!writes && !other.writes)
    return false;
  if (alloc == other.alloc)
    return !index || index != other.index || ahead == other.ahead;
  gpu::AllocOp a = alloc, b = other.alloc;
  if (!a || !b)
    return true;
  std::optional<uint64_t> startA = a.getOffset(), startB = b.getOffset();
  return startA && startB &&
         *startA < *startB + b.getType().getBytes() * b.getSlots() &&
         *startB < *startA + a.getType().getBytes() * a.getSlots();
}

static SharedAccess trace(Value buffer) {
  while (isa_and_nonnull<gpu::BufferPermuteOp, gpu::SlabOp>(
      buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  if (auto slot = buffer.getDefiningOp<gpu::SlotOp>())
    return {slot.getRing().getDefiningOp<gpu::AllocOp>(), slot.getIndex(),
            slot.getAhead()};
  return {buffer.getDefiningOp<gpu::AllocOp>()};
}

gpu::AllocOp tilewright::getAlloc(Value buffer) { return trace(buffer).alloc; }

static SmallVector<MemoryEffects::EffectInstance, 4> getEffects(Operation *op) {
  SmallVector<MemoryEffects::EffectInstance, 4> effects;
  if (auto interface = dyn_cast<MemoryEffectOpInterface>(op))
    interface.getEffects(effects);
  return effects;
}

SmallVector<SharedAccess, 2> tilewright::getSharedAccesses(Operation *op) {
  SmallVector<SharedAccess, 2> accesses;
  for (const MemoryEffects::EffectInstance &effect : getEffects(op)) {
    if (effect.getResource() != gpu::SharedMemory::get() ||
        !effect.getValue() || isa<MemoryEffects::Allocate>(effect.getEffect()))
      continue;
    accesses.push_back(trace(effect.getValue()));
    accesses.back().writes = !isa<MemoryEffects::Read>(effect.getEffect());
    if (auto load = dyn_cast<gpu::SharedLoadOp>(op))
      accesses.back().isRemote = load.isRemote();
  }
  return accesses;
}

bool tilewright::ordersGlobalLoads(Operation *op) {
  return llvm::any_of(getEffects(op), [](const auto &effect) {
    return effect.getResource() == tile::GlobalMemory::get() &&
           isa<MemoryEffects::Write>(effect.getEffect());
  });
}
