//===- HostCompiler.h - Compiles and links code for the host ----*- C++ -*-===//
//
// Most kernels are simulated once, on little data, so compile time counts for
// more than the quality of the code: nothing is optimised.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_HOSTCOMPILER_H
#define TILEWRIGHT_SIMULATOR_HOSTCOMPILER_H

#include "llvm/IR/Function.h"
#include "llvm/Support/Error.h"

namespace tilewright::simulator {

/// Compiles the module of `entry`, which may name no outside symbol. The result
/// points at `entry`'s code and owns the module's. Safe from any thread.
llvm::Expected<std::shared_ptr<void>> compileForHost(llvm::Function &entry);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_HOSTCOMPILER_H
