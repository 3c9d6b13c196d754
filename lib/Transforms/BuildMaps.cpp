//===- BuildMaps.cpp - Maps that only the kernel can build ----------------===//
//
// Expects: loops are pipelined, and each role stands alone.
// Ensures: a `build_map` directly follows each map that some copy uses and that
// the launch cannot work out. The map stands as early as its operands allow,
// within its role. A role has one staging buffer, which lives throughout.
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "tilewright/Planning/TensorCopy.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_BUILDMAPS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static bool needsBuilding(gpu::MakeMapOp map) {
  return isa<gpu::TiledMapType>(map.getType()) && !map->use_empty() &&
         llvm::none_of(map->getUsers(), llvm::IsaPred<gpu::BuildMapOp>) &&
         !gpu::hasMover(map) && !isBuiltByLaunch(map);
}

/// Moves `map` out of the loops, and the branches in loops, that it need not be
/// in.
static void hoist(gpu::MakeMapOp map) {
  for (Operation *outer = map->getParentOp();
       isa<scf::SCFDialect>(outer->getDialect());
       outer = outer->getParentOp()) {
    if (llvm::any_of(map->getOperands(), [&](Value operand) {
          return outer->isAncestor(operand.getParentBlock()->getParentOp());
        }))
      return;
    if (isa<LoopLikeOpInterface>(outer))
      map->moveBefore(outer);
  }
}

static void buildMaps(func::FuncOp kernel) {
  SmallVector<gpu::MakeMapOp> maps;
  kernel.walk([&](gpu::MakeMapOp map) {
    if (needsBuilding(map))
      maps.push_back(map);
  });
  DenseMap<unsigned, gpu::AllocOp> staging;
  for (gpu::MakeMapOp map : maps) {
    hoist(map);
    unsigned role = 0;
    for (Operation *op = map; op != kernel; op = op->getParentOp())
      if (isa<gpu::RolesOp>(op->getParentOp()))
        role = op->getParentRegion()->getRegionNumber();
    OpBuilder builder(kernel.getBody());
    gpu::AllocOp &buffer = staging[role];
    if (!buffer) {
      Box words(ArrayRef<int64_t>{tensorMapBytes / 4});
      buffer =
          createBuffer(builder, map.getLoc(),
                       gpu::BufferType::get(builder.getI32Type(),
                                            SharedLayout::rowMajor(words)));
      buffer.getFree()->moveBefore(kernel.front().getTerminator());
    }
    builder.setInsertionPointAfter(map);
    gpu::BuildMapOp::create(builder, map.getLoc(), map, buffer);
  }
}

namespace {
struct BuildMaps : tilewright::impl::BuildMapsBase<BuildMaps> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<func::FuncOp>(), buildMaps);
  }
};
} // namespace
