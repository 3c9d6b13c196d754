//===- Assembly.h - Checks of users' assembly -------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_ASSEMBLY_H
#define TILEWRIGHT_LIB_CONVERSION_ASSEMBLY_H

#include "mlir/IR/TypeRange.h"

namespace tilewright {

/// What is wrong with the constraints, or with the operands that `text` names.
/// `getRegisterBits` gives 0 for a letter that `language` does not have.
std::optional<std::string>
checkOperands(llvm::StringRef text, llvm::StringRef constraints,
              mlir::TypeRange outputs, mlir::TypeRange inputs,
              llvm::StringRef language,
              llvm::function_ref<unsigned(llvm::StringRef)> getRegisterBits);

} // namespace tilewright

#endif
