//===- Translate.h - From the GPU's module to the host's --------*- C++ -*-===//
//
// Expects: any text.
// Ensures: a host module that reaches memory only through the models. An
// instruction that has no model becomes a failure of the program that runs it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_TRANSLATE_H
#define TILEWRIGHT_SIMULATOR_TRANSLATE_H

#include "Kernel.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace tilewright::simulator {

/// Translates the function `kernel.name` of the LLVM IR in `text`, and all that
/// it calls, into `host`. Fills in `kernel` but for its `entry`, and returns
/// the function to compile for that.
llvm::Expected<llvm::Function *> translate(llvm::StringRef text, Kernel &kernel,
                                           llvm::Module &host);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_TRANSLATE_H
