//===- Pipeline.h - The passes of a compile, in order -----------*- C++ -*-===//
//
// Each of the three pipelines runs on a module.
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_COMPILER_PIPELINE_H
#define TILEWRIGHT_COMPILER_PIPELINE_H

#include "tilewright/Compiler/Compiler.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace tilewright {

/// Adds every dialect that appears in some stage.
void registerDialects(mlir::DialectRegistry &registry);
/// Makes every pass available by name.
void registerPasses();

/// The choices that a compile may revise when its result does not fit.
struct Plan {
  /// The most stages that any loop's pipeline may have.
  int maxStages;
  /// The shared memory that one layout conversion may use at a time.
  int scratchBytes;
  /// Whether each word of an MMA's operand is forced into a register of its
  /// own, and each wait leaves at most one MMA in flight.
  bool separatesOperands = false;
  /// What each thread of a cluster that the compiler chose may use beside its
  /// tiles' registers; 0 for no limit.
  int spareRegisters = 16;
  /// Whether the kernel may be split into a producer and a consumer, and
  /// whether that consumer may overlap its products, which takes more
  /// registers.
  bool assignsRoles = false, overlaps = false;
  /// Whether it may then be persistent, and whether partners may multicast.
  /// Each takes more registers too.
  bool persists = true, multicasts = true;
  /// Whether a role's stores may take all the shared memory that is left.
  bool fillsMemory = true;
  /// Whether an earlier plan has shown that no second CTA fits on a processor.
  bool isAlone = false;
  /// Whether plain dots may accumulate in tensor memory.
  bool usesTensorMemory = true;
};

/// The plans to try, best first. There is at least one.
std::vector<Plan> getPlans(const CompileOptions &options);

/// From the front end's `tile` IR to simplified and annotated `tile` IR.
void buildTilePipeline(mlir::OpPassManager &pm, const CompileOptions &options);
/// From there to `tile_gpu` IR, with `tile_gpu.shared_bytes` on the module.
void buildGPUPipeline(mlir::OpPassManager &pm, const CompileOptions &options,
                      const Plan &plan);
/// From there to the LLVM dialect.
void buildLoweringPipeline(mlir::OpPassManager &pm, const Plan &plan);

} // namespace tilewright

#endif // TILEWRIGHT_COMPILER_PIPELINE_H
