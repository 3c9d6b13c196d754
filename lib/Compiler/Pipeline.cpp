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

static bool isEnabled(const CompileOptions &options, StringRef optimization) {
  return !llvm::is_contained(options.disabled, optimization);
}

/// Whether a program has a copy engine, and warps enough for the MMAs that read
/// what it brings.
static bool hasEngine(const CompileOptions &options) {
  const Target *target = Target::find(options.target);
  return target && target->copiesTensors && options.numWarps >= 4;
}

std::vector<Plan> getPlans(const CompileOptions &options) {
  // The first plans leave alone a loop that names more stages than the kernel.
  constexpr int mostStages = 32, scratchBytes = 32 * 1024;
  std::vector<Plan> plans;
  if (isEnabled(options, "roles") && hasEngine(options)) {
    Plan plan{.maxStages = mostStages,
              .scratchBytes = scratchBytes,
              .assignsRoles = true};
    if (isEnabled(options, "overlap"))
      plans.emplace_back(plan).overlaps = true;
    plans.push_back(plan);
    plan.fillsMemory = false;
    plans.emplace_back(plan).scratchBytes /= 4;
  }
  plans.push_back({mostStages, scratchBytes});
  for (int stages = std::clamp(options.numStages, 1, mostStages); stages > 0;
       --stages) {
    plans.push_back({stages, scratchBytes});
    plans.push_back({stages, leastBytes});
  }
  return plans;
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
  pm.addPass(createFoldBounds());
  pm.addPass(createUnrollLoops());
  pm.addPass(createSimplify());
  const Target *target = Target::find(options.target);
  pm.addPass(createAssumeFacts(
      {llvm::to_vector(options.factors), isEnabled(options, "signs"),
       isEnabled(options, "alignment"), target && target->tensorColumns}));
  bool hasMover = target && target->movesBoxes;
  if (isEnabled(options, "pointer-boxes") &&
      isEnabled(options, "tensor-copies") && (hasEngine(options) || hasMover))
    pm.addPass(createRaiseBoxes({hasMover}));
  pm.addPass(createAnnotateAccesses({isEnabled(options, "unaligned-vectors")}));
  pm.addPass(createDropHints());
  if (target && target->takesOffsets && !options.wideAddresses &&
      isEnabled(options, "offsets")) {
    pm.addPass(createNarrowPointers());
    pm.addPass(createSimplify());
  }
}

void buildGPUPipeline(OpPassManager &pm, const CompileOptions &options,
                      const Plan &plan) {
  pm.addPass(
      createSetTarget({options.target, options.numWarps, options.numStages,
                       plan.maxStages, std::max(options.numCtas, 1)}));
  pm.addPass(createPrepareExplicit({options.maxRegisters}));
  std::string obstacle = options.maxRegisters ? "maxnreg is set"
                         : options.cooperative || options.dependent
                             ? "the launch is cooperative or dependent"
                             : "";
  if (isEnabled(options, "resizing") && options.numCtas == 0)
    pm.addPass(createResize({obstacle, plan.spareRegisters}));
  const Target *target = Target::find(options.target);
  bool usesTensorMemory = target && target->tensorColumns &&
                          plan.usesTensorMemory &&
                          isEnabled(options, "tensor-memory");
  if (usesTensorMemory) {
    pm.addPass(createSelectTensorMma({/*scaled=*/true}));
    pm.addPass(createExpandOps()); // Padding a ragged tile moves its elements.
  }
  pm.addPass(createSelectScaled());
  if (usesTensorMemory) {
    pm.addPass(createSelectTensorMma());
    pm.addPass(createKeepAccumulators());
  }
  if (isEnabled(options, "swapping"))
    pm.addPass(createSwapOperands());
  if (isEnabled(options, "interleaving"))
    pm.addPass(createInterleaveDepth());
  pm.addPass(createSelectMma());
  bool boxes = isEnabled(options, "tensor-copies");
  pm.addPass(
      createChooseBoxes({boxes, boxes && plan.scratchBytes > leastBytes}));
  if (isEnabled(options, "passing-stores"))
    pm.addPass(createPassStores());
  pm.addPass(createCopyAsync());
  if (plan.assignsRoles)
    pm.addPass(createAssignRoles(
        {obstacle, plan.persists && isEnabled(options, "persistence"),
         plan.multicasts && isEnabled(options, "multicast"), plan.isAlone,
         plan.overlaps, options.choosesStages, plan.scratchBytes,
         options.checksHints}));
  pm.addPass(createStoreBoxes({plan.scratchBytes, plan.fillsMemory}));
  if (target && target->tailorsLoops && isEnabled(options, "steps"))
    pm.addPass(createSplitSteps());
  pm.addPass(createPipelineLoops({isEnabled(options, "crowding")}));
  pm.addPass(createSplitDepth());
  pm.addPass(createAssignLayouts());
  if (isEnabled(options, "local-reductions"))
    pm.addPass(createLocalizeReductions());
  pm.addPass(createStreamLoads(
      {isEnabled(options, "streaming") ? plan.maxStages : 1}));
  if (isEnabled(options, "prefetching"))
    pm.addPass(createPrefetchPrograms());
  pm.addPass(createSplitReductions());
  if (isEnabled(options, "sending"))
    pm.addPass(createSendPartials());
  pm.addPass(createExpandConversions({plan.scratchBytes}));
  if (isEnabled(options, "operand-parts"))
    pm.addPass(createSplitOperands());
  pm.addPass(createPlaceWaits());
  pm.addPass(createCountGroups());
  pm.addPass(createBuildMaps());
  pm.addPass(createHoldTensorMemory());
  pm.addPass(createAllocateShared());
  pm.addPass(createInsertBarriers());
  pm.addPass(createOrderGlobal());
}

void buildLoweringPipeline(OpPassManager &pm, const Plan &plan) {
  pm.addPass(createLowerToLLVM({plan.separatesOperands}));
}

} // namespace tilewright
