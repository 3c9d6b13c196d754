//===- Pipeline.cpp - The passes of a compile, in order -------------------===//

#include "tilewright/Compiler/Pipeline.h"

#include "tilewright/Conversion/Passes.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tilewright {

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, func::FuncDialect, LLVM::LLVMDialect,
                  math::MathDialect, scf::SCFDialect, tile::TileDialect,
                  gpu::TileGPUDialect>();
}

void registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerTilewrightPasses();
  registerTilewrightConversionPasses();
}

static constexpr int leastBytes = 2048;

std::vector<Plan> getPlans(const CompileOptions &options) {
  // The first plan leaves alone a loop that names more stages than the kernel.
  constexpr int mostStages = 32, scratchBytes = 32 * 1024;
  std::vector<Plan> plans = {{mostStages, scratchBytes}};
  for (int stages = std::clamp(options.numStages, 1, mostStages); stages > 0;
       --stages) {
    plans.push_back({stages, scratchBytes});
    plans.push_back({stages, leastBytes});
  }
  return plans;
}

static bool isEnabled(const CompileOptions &options, StringRef optimization) {
  return !llvm::is_contained(options.disabled, optimization);
}

void buildTilePipeline(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(createReadLayouts());
  if (options.checksHints)
    pm.addPass(createMarkHints());
  if (options.wideAddresses) {
    pm.addPass(createCSEPass());
    pm.addPass(createWidenAddresses());
  }
  pm.addPass(createExpandOps());
  pm.addPass(createUnrollLoops());
  pm.addPass(createSimplify());
  pm.addPass(createAnnotateAccesses({isEnabled(options, "unaligned-vectors")}));
  pm.addPass(createDropHints());
}

void buildGPUPipeline(OpPassManager &pm, const CompileOptions &options,
                      const Plan &plan) {
  pm.addPass(
      createSetTarget({options.target, options.numWarps, options.numStages,
                       plan.maxStages, std::max(options.numCtas, 1)}));
  pm.addPass(createPrepareExplicit({options.maxRegisters}));
  if (isEnabled(options, "resizing") && options.numCtas == 0)
    pm.addPass(createResize({options.maxRegisters ? "maxnreg is set"
                             : options.cooperative || options.dependent
                                 ? "the launch is cooperative or dependent"
                                 : "",
                             plan.spareRegisters}));
  pm.addPass(createSelectMma());
  bool boxes = isEnabled(options, "tensor-copies");
  pm.addPass(
      createChooseBoxes({boxes, boxes && plan.scratchBytes > leastBytes}));
  pm.addPass(createCopyAsync());
  pm.addPass(createPipelineLoops());
  pm.addPass(createSplitDepth());
  pm.addPass(createAssignLayouts());
  if (isEnabled(options, "local-reductions"))
    pm.addPass(createLocalizeReductions());
  pm.addPass(createStreamLoads(
      {isEnabled(options, "streaming") ? plan.maxStages : 1}));
  pm.addPass(createSplitReductions());
  pm.addPass(createExpandConversions({plan.scratchBytes}));
  pm.addPass(createPlaceWaits());
  pm.addPass(createCountGroups());
  pm.addPass(createAllocateShared());
  pm.addPass(createInsertBarriers());
  pm.addPass(createOrderGlobal());
}

void buildLoweringPipeline(OpPassManager &pm, const Plan &plan) {
  pm.addPass(createLowerToLLVM({plan.separatesOperands}));
}

} // namespace tilewright
