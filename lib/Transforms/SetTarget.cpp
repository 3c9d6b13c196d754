//===- SetTarget.cpp - Write a compile's options into its IR --------------===//
//
// Ensures: the module names its GPU, warps and CTAs, and each loop with a dot
// its stages, so the passes that follow need no options and can be replayed
// from any stage.
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/Schedule.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SETTARGET
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct SetTarget : tilewright::impl::SetTargetBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Builder builder(module);
    module->setAttr(gpu::targetAttrName, builder.getStringAttr(target));
    module->setAttr(gpu::numWarpsAttrName, builder.getI32IntegerAttr(numWarps));
    if (numCtas != 1)
      module->setAttr(gpu::numCtasAttrName, builder.getI32IntegerAttr(numCtas));
    module.walk([&](scf::ForOp loop) {
      auto named = loop->getAttrOfType<IntegerAttr>(tile::numStagesAttrName);
      if (!named && !multiplies(loop))
        return;
      int64_t stages = named ? named.getValue().getSExtValue() : numStages;
      stages = std::max<int64_t>(std::min<int64_t>(stages, maxStages), 1);
      loop->setAttr(tile::numStagesAttrName,
                    builder.getI32IntegerAttr(static_cast<int32_t>(stages)));
    });
  }
};
} // namespace
