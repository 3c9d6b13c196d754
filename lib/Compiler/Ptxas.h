//===- Ptxas.h - Running NVIDIA's assembler ---------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_PTXAS_H
#define TILEWRIGHT_LIB_COMPILER_PTXAS_H

#include "tilewright/Compiler/Compiler.h"

#include "llvm/Support/Error.h"

namespace tilewright {

struct Assembled {
  std::string binary;
  std::string log;
  int registers = 0, spilledBytes = 0;
  /// Whether each `wgmma` was made to wait for the one before.
  bool isSerialised = false;
};

llvm::Expected<Assembled> runPtxas(llvm::StringRef ptx,
                                   const CompileOptions &options);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_PTXAS_H
