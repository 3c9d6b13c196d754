//===- MemoryAccesses.cpp - Which memory an op touches --------------------===//

#include "tilewright/Analysis/MemoryAccesses.h"

using namespace mlir;
using namespace tilewright;

bool SharedAccess::conflictsWith(const SharedAccess &other) const {
  if ((!writes && !other.writes) || (isLeader && other.isLeader))
    return false;
  if (alloc == other.alloc)
    return !(isOwn && other.isOwn) &&
           (!index || index != other.index || ahead == other.ahead);
  gpu::AllocOp a = alloc, b = other.alloc;
  if (!a || !b)
    return true;
  std::optional<uint64_t> startA = a.getOffset(), startB = b.getOffset();
  return startA && startB &&
         a.getType().isInTensorMemory() == b.getType().isInTensorMemory() &&
         *startA < *startB + b.getType().getBytes() * b.getSlots() &&
         *startB < *startA + a.getType().getBytes() * a.getSlots();
}

static SharedAccess trace(Value buffer) {
  while (gpu::isBufferView(buffer.getDefiningOp()) &&
         !buffer.getDefiningOp<gpu::SlotOp>())
    buffer = buffer.getDefiningOp()->getOperand(0);
  if (auto slot = buffer.getDefiningOp<gpu::SlotOp>())
    return {slot.getRing().getDefiningOp<gpu::AllocOp>(), slot.getIndex(),
            slot.getAhead()};
  return {buffer.getDefiningOp<gpu::AllocOp>()};
}

gpu::AllocOp tilewright::getAlloc(Value buffer) { return trace(buffer).alloc; }

Value tilewright::getCopiedBuffer(Operation *op) {
  if (auto copy = dyn_cast<gpu::AsyncCopyOp>(op))
    return copy.getBuffer();
  auto box = dyn_cast<gpu::BoxCopyOp>(op);
  return box ? box.getBuffer() : Value();
}

bool tilewright::isManual(Value buffer) {
  gpu::AllocOp alloc = getAlloc(buffer);
  return alloc && alloc.getManual();
}

static bool isRemote(Operation *op, Value buffer) {
  if (auto load = dyn_cast<gpu::SharedLoadOp>(op))
    return load.isRemote();
  if (cast<gpu::BufferType>(buffer.getType()).servesPair())
    return isa<gpu::TmaLoadOp, gpu::MbarrierExpectOp, gpu::MbarrierArriveOp>(
        op);
  if (auto load = dyn_cast<gpu::TmaLoadOp>(op))
    return load.getMulticast() && buffer == load.getBarrier();
  if (auto mma = dyn_cast<gpu::TensorMmaOp>(op))
    return mma.getPair();
  if (auto copy = dyn_cast<gpu::TensorCopyOp>(op))
    return copy.getPair();
  if (auto commit = dyn_cast<gpu::TensorCommitOp>(op))
    return commit.getPair() || !commit.getCopying().empty();
  if (auto cancel = dyn_cast<gpu::TryCancelOp>(op))
    return buffer == cancel.getBarrier() &&
           op->getParentOfType<ModuleOp>()->hasAttr(gpu::numCtasAttrName);
  auto arrive = dyn_cast<gpu::MbarrierArriveOp>(op);
  return arrive && arrive.getEachCta();
}

static bool isLeader(Operation *op) {
  auto arrive = dyn_cast<gpu::MbarrierArriveOp>(op);
  return arrive ? !arrive.getEachWarp() && !arrive.getEachCta()
                : isa<gpu::MbarrierInitOp, gpu::MbarrierInvalidateOp,
                      gpu::MbarrierExpectOp, gpu::TmaLoadOp, gpu::TmaStoreOp,
                      gpu::TensorMmaOp, gpu::TensorCopyOp, gpu::TensorCommitOp,
                      gpu::TryCancelOp>(op);
}

static bool isOwn(Operation *op, Value buffer) {
  if (!isa<gpu::TensorLoadOp, gpu::TensorStoreOp>(op))
    return false;
  const Layout *layout = gpu::getLayout(
      (op->getNumResults() ? op->getResult(0) : op->getOperand(0)).getType());
  gpu::AllocOp alloc = getAlloc(buffer);
  return layout && !layout->warps().ignoredInputs() && alloc &&
         alloc.getType() == buffer.getType();
}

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
    accesses.back().isBox = isa<gpu::BoxCopyOp>(op) && !gpu::hasMover(op);
    accesses.back().isRemote = isRemote(op, effect.getValue());
    accesses.back().isLeader =
        isLeader(op) && (!accesses.back().isRemote ||
                         isa<gpu::TensorMmaOp, gpu::TensorCopyOp>(op));
    accesses.back().isOwn = isOwn(op, effect.getValue());
  }
  return accesses;
}

bool tilewright::ordersGlobalLoads(Operation *op) {
  if (op->hasAttr(gpu::unreadAttrName))
    return false;
  return isa<gpu::MbarrierWaitOp>(op) ||
         llvm::any_of(getEffects(op), [](const auto &effect) {
           return effect.getResource() == tile::GlobalMemory::get() &&
                  isa<MemoryEffects::Write>(effect.getEffect());
         });
}
