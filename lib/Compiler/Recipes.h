//===- Recipes.h - The recipe of a compiled kernel --------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_RECIPES_H
#define TILEWRIGHT_LIB_COMPILER_RECIPES_H

#include "Kernel.h"
#include "tilewright/Compiler/Compiler.h"

namespace tilewright {

/// The value of an integer attribute, or 0.
int64_t getInteger(mlir::Operation *op, llvm::StringRef name);

/// For `module` after the GPU pipeline. Emits an error if it has none.
mlir::FailureOr<launch::Recipe> writeRecipe(mlir::ModuleOp module,
                                            const Kernel &kernel,
                                            const CompileOptions &options);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_RECIPES_H
