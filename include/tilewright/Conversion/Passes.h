//===- Passes.h - The lowering to LLVM --------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_PASSES_H
#define TILEWRIGHT_CONVERSION_PASSES_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/Conversion/Passes.h.inc"

} // namespace tilewright

#endif // TILEWRIGHT_CONVERSION_PASSES_H
