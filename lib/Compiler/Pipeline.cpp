//===- Pipeline.cpp - The passes of a compile, in order -------------------===//

#include "tilewright/Compiler/Pipeline.h"

#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tilewright {

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, func::FuncDialect, LLVM::LLVMDialect,
                  math::MathDialect, scf::SCFDialect, tile::TileDialect>();
}

void registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerTilewrightPasses();
}

std::vector<Plan> getPlans(const CompileOptions &options) {
  return {{options.numStages, 32 * 1024}};
}

void buildTilePipeline(OpPassManager &pm) {
  pm.addPass(createExpandOps());
  pm.addPass(createUnrollLoops());
  pm.addPass(createSimplify());
  pm.addPass(createAnnotateAccesses());
  pm.addPass(createDropHints());
}

void buildGPUPipeline(OpPassManager &pm, const CompileOptions &options,
                      const Plan &plan) {}

void buildLoweringPipeline(OpPassManager &pm, const CompileOptions &options) {}

} // namespace tilewright
