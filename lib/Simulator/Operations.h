//===- Operations.h - LLVM's target-independent operations ------*- C++ -*-===//
//
// Emits the host's code for one operation of the GPU's module, given the host's
// values of its operands. Every type involved must be supported.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_OPERATIONS_H
#define TILEWRIGHT_SIMULATOR_OPERATIONS_H

#include "Emitter.h"

#include "llvm/IR/Operator.h"

namespace tilewright::simulator {

/// The host's values for each operand.
using Operands = llvm::ArrayRef<llvm::ArrayRef<llvm::Value *>>;

/// Emits an instruction or a constant expression that is neither a call nor
/// control flow. Gives nothing if it is unknown.
std::optional<Values> emitOperation(Emitter &emit,
                                    const llvm::DataLayout &layout,
                                    llvm::Operator &op, Operands operands);

/// Gives nothing if `call` is not to a known, target-independent intrinsic.
std::optional<Values> emitIntrinsic(Emitter &emit, llvm::CallInst &call,
                                    Operands arguments);

/// Applies `function` to the operands' elements in turn. A scalar operand is
/// repeated.
Values mapElements(
    Operands operands,
    llvm::function_ref<llvm::Value *(llvm::ArrayRef<llvm::Value *>)> function);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_OPERATIONS_H
