//===- Translate.h - From the LLVM dialect to LLVM IR -----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_TRANSLATE_H
#define TILEWRIGHT_LIB_COMPILER_TRANSLATE_H

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace tilewright {

/// Gives LLVM IR with the user's lines, or null after a diagnostic. Rewrites
/// the locations in `module`.
std::unique_ptr<llvm::Module> translateToLLVM(mlir::ModuleOp module,
                                              llvm::LLVMContext &context);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_TRANSLATE_H
