//===- Ptxas.h - Running NVIDIA's assembler ---------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_PTXAS_H
#define TILEWRIGHT_LIB_COMPILER_PTXAS_H

#include "Backend.h"

namespace tilewright {

llvm::Expected<Assembled> runPtxas(llvm::StringRef ptx,
                                   const CompileOptions &options);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_PTXAS_H
