//===- Translate.cpp - From the LLVM dialect to LLVM IR -------------------===//
//
// Each instruction keeps its line, and the calls that led there as `inlinedAt`.
// Only debug directives are asked for: with line tables LLVM marks the PTX as a
// debug build, and ptxas then gives up some optimizations.
//===----------------------------------------------------------------------===//

#include "Translate.h"

#include "Diagnostics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace tilewright {

static LLVM::DIFileAttr getFile(FileLineColLoc line) {
  return LLVM::DIFileAttr::get(line.getContext(), line.getFilename(), "");
}

static LLVM::DISubprogramAttr createScope(LLVM::LLVMFuncOp function,
                                          FileLineColLoc line) {
  MLIRContext *context = function.getContext();
  auto fresh = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
  auto unit = LLVM::DICompileUnitAttr::get(
      fresh(), llvm::dwarf::DW_LANG_C, getFile(line),
      StringAttr::get(context, "tilewright"), /*isOptimized=*/true,
      LLVM::DIEmissionKind::DebugDirectivesOnly);
  return LLVM::DISubprogramAttr::get(
      context, fresh(), unit, getFile(line), function.getSymNameAttr(),
      function.getSymNameAttr(), getFile(line), line.getLine(), line.getLine(),
      LLVM::DISubprogramFlags::Definition | LLVM::DISubprogramFlags::Optimized,
      LLVM::DISubroutineTypeAttr::get(context, llvm::dwarf::DW_CC_normal, {}),
      /*retainedNodes=*/{}, /*annotations=*/{});
}

static void attachScopes(LLVM::LLVMFuncOp function) {
  MLIRContext *context = function.getContext();
  SmallVector<FileLineColLoc> head = getCallStack(function.getLoc());
  if (head.empty() || function.isExternal())
    return;
  LLVM::DISubprogramAttr scope = createScope(function, head.front());
  function->setLoc(FusedLoc::get(context, {head.front()}, scope));

  auto withScope = [&](FileLineColLoc line) -> Location {
    if (line.getFilename() == head.front().getFilename())
      return FusedLoc::get(context, {line}, scope);
    return FusedLoc::get(
        context, {line},
        LLVM::DILexicalBlockFileAttr::get(context, scope, getFile(line), 0));
  };
  DenseMap<Location, LocationAttr> scoped;
  function.getBody().walk([&](Operation *op) {
    LocationAttr &loc = scoped[op->getLoc()];
    if (!loc) {
      SmallVector<FileLineColLoc> stack = getCallStack(op->getLoc());
      // LLVM wants a line on every call that it may inline.
      loc = withScope(stack.empty() ? head.front() : stack.pop_back_val());
      for (FileLineColLoc callee : llvm::reverse(stack))
        loc = CallSiteLoc::get(withScope(callee), loc);
    }
    op->setLoc(loc);
  });
}

std::unique_ptr<llvm::Module> translateToLLVM(ModuleOp module,
                                              llvm::LLVMContext &context) {
  registerBuiltinDialectTranslation(*module.getContext());
  registerLLVMDialectTranslation(*module.getContext());
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    attachScopes(function);
  return translateModuleToLLVMIR(module, context, "kernel");
}

} // namespace tilewright
