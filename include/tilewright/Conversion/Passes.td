//===- Passes.td - The lowering to LLVM --------------------*- tablegen -*-===//

#ifndef TILEWRIGHT_CONVERSION_PASSES_TD
#define TILEWRIGHT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerToLLVM : Pass<"tile-gpu-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Rewrites each kernel as the code of one thread";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
  let options = [Option<"separateOperands", "separate-operands", "bool", "false",
                        "Give each word of an asynchronous MMA's operand a register of its own">];
}

#endif // TILEWRIGHT_CONVERSION_PASSES_TD
