//===- AllocateShared.cpp - Pack buffers into their memories --------------===//
//
// Expects: waits are placed, so nothing is in flight when a buffer is freed.
// Ensures: buffers that live at the same time do not overlap, and the module
// records what it uses of each memory. Whether they fit the GPU is the caller's
// question.
//
// A buffer's life is an interval of the ops in program order, since it ends in
// the block where it began. The largest go first, each to the lowest gap.
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/TileGPU/TensorMemory.h"
#include "tilewright/Planning/TensorCopy.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// Reusing memory costs a barrier. Buffers this small get their own, up to a
/// total that hardly changes how many programs fit on a processor.
static constexpr int64_t smallBytes = 256, smallTotalBytes = 1024;

namespace {
struct Lifetime {
  gpu::AllocOp alloc;
  int64_t first, last, bytes;
  bool isSmallGrid;
  /// Roles run at the same time.
  Region *role;
  int64_t offset = 0;
};
} // namespace

static Region *findRole(Operation *op) {
  auto roles = op->getParentOfType<gpu::RolesOp>();
  while (roles && op->getParentOp() != roles)
    op = op->getParentOp();
  return roles ? op->getParentRegion() : nullptr;
}

static SmallVector<Lifetime> getLifetimes(Operation *root,
                                          bool inTensorMemory) {
  DenseMap<Operation *, int64_t> positions;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<gpu::AllocOp, gpu::FreeOp>(op))
      positions.insert({op, positions.size()});
  });
  SmallVector<Lifetime> lifetimes;
  root->walk([&](gpu::AllocOp alloc) {
    if (alloc.getType().isInTensorMemory() == inTensorMemory)
      lifetimes.push_back({alloc, positions[alloc], positions[alloc.getFree()],
                           alloc.getType().getBytes() * alloc.getSlots(),
                           alloc.getSmallGrid(), findRole(alloc)});
  });
  return lifetimes;
}

static bool overlap(const Lifetime &a, const Lifetime &b) {
  return (a.first <= b.last && b.first <= a.last) ||
         (a.role && b.role && a.role != b.role);
}

/// Small buffers keep clear of one another, but still reuse large ones.
static int64_t place(MutableArrayRef<Lifetime> lifetimes, bool isShared) {
  llvm::stable_sort(lifetimes, [](const Lifetime &a, const Lifetime &b) {
    return std::pair(a.isSmallGrid, b.bytes) <
           std::pair(b.isSmallGrid, a.bytes);
  });
  int64_t total = 0, small = 0;
  SmallVector<const Lifetime *> placed;
  for (Lifetime &buffer : lifetimes) {
    bool apart = isShared && buffer.bytes <= smallBytes &&
                 (small += buffer.bytes) <= smallTotalBytes;
    int64_t alignment = buffer.alloc.getType().getAlignment();
    if (isShared && buffer.alloc.getManual() &&
        !gpu::isMbarrier(buffer.alloc.getType()))
      alignment = std::max(alignment, tensorCopyAlignment);
    for (const Lifetime *other : placed) {
      if (!overlap(buffer, *other) && !(apart && other->bytes <= smallBytes))
        continue;
      if (buffer.offset + buffer.bytes <= other->offset)
        break;
      buffer.offset = std::max(
          buffer.offset,
          llvm::divideCeilSigned(other->offset + other->bytes, alignment) *
              alignment);
    }
    placed.insert(llvm::partition_point(placed,
                                        [&](const Lifetime *other) {
                                          return other->offset < buffer.offset;
                                        }),
                  &buffer);
    total = std::max(total, buffer.offset + buffer.bytes);
    buffer.alloc.setOffset(buffer.offset);
    buffer.alloc.setBytes(buffer.bytes);
  }
  return total;
}

namespace {
struct AllocateShared : tilewright::impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<Lifetime> lifetimes = getLifetimes(module, true);
    if (!lifetimes.empty())
      module->setAttr(gpu::tensorColumnsAttrName,
                      Builder(module).getI64IntegerAttr(
                          place(lifetimes, false) / gpu::cellBytes));
    lifetimes = getLifetimes(module, false);
    module->setAttr(gpu::sharedBytesAttrName,
                    Builder(module).getI64IntegerAttr(place(lifetimes, true)));
    int64_t largeGridBytes = 0;
    for (Lifetime &buffer : lifetimes)
      if (!buffer.isSmallGrid)
        largeGridBytes = std::max(largeGridBytes, buffer.offset + buffer.bytes);
    if (module->hasAttr(gpu::smallGridAttrName))
      module->setAttr(gpu::largeGridBytesAttrName,
                      Builder(module).getI64IntegerAttr(largeGridBytes));
  }
};
} // namespace
