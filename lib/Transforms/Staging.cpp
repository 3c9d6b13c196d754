//===- Staging.cpp - A product's operands in buffers ----------------------===//

#include "Staging.h"

#include "Buffers.h"

using namespace mlir;
using namespace tilewright;

bool tilewright::isBetterInBuffer(Value lhs, Operation *dot) {
  auto loop = dot->getParentOfType<LoopLikeOpInterface>();
  return isa_and_nonnull<tile::LoadOp, tile::PermuteOp>(lhs.getDefiningOp()) ||
         (loop && loop.isDefinedOutsideOfLoop(lhs));
}

/// Steps `matrix` back over its permutes, and says whether they transpose it.
static bool skipPermutes(Value &matrix) {
  bool transposed = false;
  while (auto permute = matrix.getDefiningOp<tile::PermuteOp>()) {
    transposed ^= permute.getOrder()[0] == 1;
    matrix = permute.getSource();
  }
  return transposed;
}

gpu::AllocOp Staging::store(Operation *user, Value tile,
                            const SharedLayout &layout) {
  auto type = gpu::BufferType::get(getElementTypeOrSelf(tile), layout);
  gpu::AllocOp &alloc = buffers[{tile, type}];
  if (!alloc) {
    OpBuilder builder(user->getContext());
    builder.setInsertionPointAfterValue(tile);
    // Only the next store waits for the MMA if the buffer outlives the trip.
    Operation *made = tile.getDefiningOp();
    bool outlives = made && made->hasAttr(gpu::interleavedAttrName) &&
                    isa<scf::ForOp>(made->getParentOp());
    if (outlives)
      builder.setInsertionPoint(made->getParentOp());
    alloc = createBuffer(builder, user->getLoc(), type);
    if (outlives)
      builder.setInsertionPointAfter(made);
    gpu::SharedStoreOp::create(builder, user->getLoc(), tile, alloc);
  }
  keepAliveFor(alloc, user);
  return alloc;
}

Value Staging::stage(Operation *user, Value matrix,
                     const SharedLayout &layout) {
  if (!skipPermutes(matrix))
    return store(user, matrix, layout);
  const int32_t swap[] = {1, 0};
  gpu::AllocOp alloc = store(user, matrix, layout.permuted(swap));
  OpBuilder builder(user);
  return gpu::BufferPermuteOp::create(
      builder, user->getLoc(),
      gpu::BufferType::get(getElementTypeOrSelf(matrix), layout), alloc, swap);
}
