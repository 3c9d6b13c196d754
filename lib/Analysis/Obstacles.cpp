//===- Obstacles.cpp - What ties a kernel to how it was written -----------===//

#include "tilewright/Analysis/Obstacles.h"

using namespace mlir;
using namespace tilewright;

/// The ops by which a user's own use of the explicit layer shows, before waits
/// are placed.
static bool isByHand(Operation *op) {
  if (auto alloc = dyn_cast<gpu::AllocOp>(op))
    return alloc.getManual();
  return isa<gpu::RolesOp, gpu::CopyCommitOp, gpu::CopyWaitOp, gpu::BarrierOp,
             gpu::MmaWaitOp, gpu::TmaStoreWaitOp>(op);
}

static bool isImpure(Operation *op) {
  return isa<tile::InlineAsmOp, tile::ExternCallOp>(op) &&
         !isMemoryEffectFree(op);
}

StringRef tilewright::findThreadDependence(Operation *root) {
  StringRef reason;
  root->walk([&](Operation *op) {
    auto assembly = dyn_cast<tile::InlineAsmOp>(op);
    auto load = dyn_cast<tile::LoadOp>(op);
    if (isByHand(op) || isa<gpu::WithLayoutOp>(op) ||
        (op->hasAttr(gpu::layoutAttrName) &&
         !op->hasAttr(gpu::interleavedAttrName)))
      reason = "it places its own buffers or layouts";
    else if (isImpure(op))
      reason = "it has impure assembly or an impure call";
    else if (assembly && (assembly.getText().contains('%') ||
                          assembly.getText().contains("bar")))
      reason = "its assembly may name a special register or a barrier";
    else if ((isa<tile::AtomicOp>(op) || (load && load.getIsVolatile())) &&
             op->getParentOfType<scf::WhileOp>())
      reason = "it may spin on memory";
  });
  return reason;
}

StringRef tilewright::findSynchronization(Operation *root) {
  StringRef reason;
  root->walk([&](Operation *op) {
    auto atomic = dyn_cast<tile::AtomicOp>(op);
    auto load = dyn_cast<tile::LoadOp>(op);
    if (isByHand(op))
      reason = "it places its own buffers";
    else if (isImpure(op))
      reason = "it has impure assembly or an impure call";
    else if (isa<tile::BarrierOp>(op) || (load && load.getIsVolatile()) ||
             (atomic && (atomic.acquires() || atomic.releases())))
      reason = "it has a barrier, a volatile load or an ordering atomic";
  });
  return reason;
}
