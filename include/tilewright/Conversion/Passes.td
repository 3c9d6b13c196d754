//===- Passes.td - The lowering to LLVM --------------------*- tablegen -*-===//

#ifndef TILEWRIGHT_CONVERSION_PASSES_TD
#define TILEWRIGHT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerToLLVM : Pass<"tile-gpu-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Rewrites each kernel as the code of one thread";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // TILEWRIGHT_CONVERSION_PASSES_TD
