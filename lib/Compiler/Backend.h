//===- Backend.h - From LLVM IR to assembly ---------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_BACKEND_H
#define TILEWRIGHT_LIB_COMPILER_BACKEND_H

#include "tilewright/Compiler/Compiler.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace tilewright {

struct Target;

/// LLVM's side of one compile. What LLVM would print or die of is an error.
class Backend {
public:
  Backend(const Target &target, const CompileOptions &options);
  ~Backend();

  llvm::LLVMContext &getContext() { return *context; }

  /// Takes a module of this context, links the library functions that it calls,
  /// optimizes it, and gives its text.
  llvm::Expected<std::string> optimize(std::unique_ptr<llvm::Module> input);
  /// Gives the assembly of the module that was optimized.
  llvm::Expected<std::string> emitAssembly();

private:
  llvm::Error linkLibraries();
  /// Adds the names of what it brings in to `linked`.
  llvm::Error link(llvm::StringRef path, llvm::StringRef title,
                   llvm::StringSet<> &linked);
  llvm::Error takeError();

  const Target &target;
  const CompileOptions &options;
  std::string firstError;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_BACKEND_H
