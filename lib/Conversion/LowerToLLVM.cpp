//===- LowerToLLVM.cpp - Rewrite a kernel as one thread's code ------------===//
//
// Expects: every GPU pass has run.
// Ensures: each kernel is an `llvm.func`.
//
// One walk emits the new function beside the old. Each register is a value of
// its own, so rearranging a tile emits nothing, and no op is visited twice.
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Conversion/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_LOWERTOLLVM
#include "tilewright/Conversion/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static LogicalResult verifyTypes(func::FuncOp kernel) {
  WalkResult result = kernel.walk([](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes())
      if (!isa<TensorType>(type) && !tile::isScalar(type) &&
          !(isa<gpu::TileGPUDialect>(type.getDialect()) &&
            op->getNumRegions() == 0))
        return op->emitOpError("has a result that no thread can hold: ")
               << type;
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// These are lowered as the kernel starts, before any op can be refused.
static LogicalResult verifyFeatures(func::FuncOp kernel, const Target &target) {
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    auto alloc = dyn_cast<gpu::AllocOp>(op);
    if (!target.namesBarriers &&
        (isa<gpu::RolesOp>(op) ||
         (alloc && alloc.getType().isInTensorMemory())))
      return op->emitOpError("needs what ") << target.name << " lacks";
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static LogicalResult lowerKernel(func::FuncOp kernel,
                                 const gpu::Machine &machine,
                                 bool separatesOperands) {
  if (failed(verifyTypes(kernel)) ||
      failed(verifyFeatures(kernel, machine.target)))
    return failure();
  FailureOr<TensorCopies> copies = planTensorCopies(kernel, machine);
  if (failed(copies))
    return failure();
  gpu::RolesOp roles;
  std::optional<RolePlan> rolePlan;
  if (auto all = kernel.getOps<gpu::RolesOp>(); !all.empty()) {
    roles = *all.begin();
    auto entry = kernel->getParentOp()->getAttrOfType<IntegerAttr>(
        gpu::maxRegistersAttrName);
    FailureOr<RolePlan> plan = planRoles(
        roles, machine,
        entry ? static_cast<int>(entry.getValue().getLimitedValue(INT16_MAX))
              : 0);
    if (failed(plan))
      return failure();
    rolePlan = *plan;
  }

  OpBuilder builder(kernel);
  // A boolean argument is passed as a byte.
  SmallVector<Type> parameters;
  for (Type type : kernel.getArgumentTypes())
    parameters.push_back(type.isInteger(1) ? builder.getI8Type()
                                           : CodeBuilder::lowerElement(type));
  size_t gridAxes =
      kernel->getParentOp()->hasAttr(gpu::persistentAttrName) ? 3 : 0;
  parameters.append(gridAxes, builder.getI32Type());
  parameters.append(copies->built.empty() ? 0 : 1, builder.getI64Type());
  size_t firstMap = parameters.size();
  parameters.append(copies->maps.size(),
                    builder.getType<LLVM::LLVMPointerType>());
  auto function = LLVM::LLVMFuncOp::create(
      builder, kernel.getLoc(), kernel.getName(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  parameters));
  function.addEntryBlock(builder);

  Lowering lowering(function, machine, rolePlan);
  llvm::append_range(lowering.grid, function.getArguments().slice(
                                        kernel.getNumArguments(), gridAxes));
  if (!copies->built.empty())
    lowering.scratch = function.getArgument(firstMap - 1);
  for (size_t i = 0; i < copies->built.size(); ++i)
    lowering.builtMaps.push_back({lowering.declareCounter()});
  for (size_t i = firstMap; i < parameters.size(); ++i)
    lowering.maps.push_back(lowering.units->takeMap(i));
  lowering.tensorCopies = std::move(*copies);
  lowering.separatesOperands = separatesOperands;
  for (auto [old, parameter] :
       llvm::zip(kernel.getArguments(), function.getArguments()))
    lowering.set(
        old, {old.getType().isInteger(1)
                  ? lowering.b.compare(LLVM::ICmpPredicate::ne, parameter, 0)
                  : parameter});
  if (lowering.units)
    takeTensorMemory(lowering, kernel);
  if (roles)
    branchToRoles(lowering, roles);
  lowering.lower(kernel.front());
  if (lowering.units)
    returnTensorMemory(lowering, kernel);
  LLVM::ReturnOp::create(lowering.b, ValueRange());
  lowering.emitter->finish();
  kernel.erase();
  return failure(lowering.hasFailed());
}

namespace {
struct LowerToLLVM : tilewright::impl::LowerToLLVMBase<LowerToLLVM> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<gpu::Machine> machine = gpu::Machine::of(module);
    if (!machine || failed(verifyLayouts(module, *machine)))
      return signalPassFailure();
    for (auto kernel :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      if (failed(lowerKernel(kernel, *machine, separateOperands)))
        return signalPassFailure();
  }
};
} // namespace
