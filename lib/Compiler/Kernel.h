//===- Kernel.h - What a compile accepts as a kernel ------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_KERNEL_H
#define TILEWRIGHT_LIB_COMPILER_KERNEL_H

#include "tilewright/Launch/Recipe.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

struct Kernel {
  std::string name;
  /// The name of its symbol, which an assembler can spell.
  std::string entry;
  mlir::Location loc;
  std::vector<launch::Parameter> parameters;
  /// As in `Compilation`.
  std::vector<int> readArrays, writtenArrays;
};

/// Checks that the verified `module` holds one kernel, made only of ops and
/// types that the passes know, and renames that to its entry's name.
mlir::FailureOr<Kernel> prepareKernel(mlir::ModuleOp module);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_KERNEL_H
