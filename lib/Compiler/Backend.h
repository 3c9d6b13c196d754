//===- Backend.h - From LLVM IR to assembly ---------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_BACKEND_H
#define TILEWRIGHT_LIB_COMPILER_BACKEND_H

#include "tilewright/Compiler/Compiler.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Function;
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace tilewright {

struct Target;

struct Assembled {
  std::string binary;
  std::string log;
  int registers = 0, spilledBytes = 0;
  /// Whether each `wgmma` was made to wait for the one before.
  bool isSerialised = false;
};

/// LLVM's side of one compile, and the vendor's tools after it. What LLVM would
/// print or die of is an error.
class Backend {
public:
  static std::unique_ptr<Backend> create(const Target &target,
                                         const CompileOptions &options);
  virtual ~Backend();

  llvm::LLVMContext &getContext() { return *context; }

  /// Takes a module of this context, links the library functions that it calls,
  /// optimizes it, and gives its text.
  llvm::Expected<std::string> optimize(std::unique_ptr<llvm::Module> input);
  /// Gives the assembly of the module that was optimized.
  llvm::Expected<std::string> emitAssembly();
  /// Gives no binary if the options name no tool for it.
  virtual llvm::Expected<Assembled> assemble(llvm::StringRef assembly) = 0;

protected:
  Backend(const Target &target, const CompileOptions &options);

  virtual void annotate(llvm::Function &kernel) = 0;
  /// Whether `name` may stay undefined in the optimized module.
  virtual bool isProvided(llvm::StringRef name) const = 0;
  /// Runs after the user's libraries are linked.
  virtual llvm::Error linkMath() = 0;
  /// Why a function is still undefined, if it is one of the vendor's.
  virtual std::optional<std::string>
  explainMissing(llvm::StringRef name) const = 0;
  /// What follows the text of the IR, and so is not for the simulator.
  virtual llvm::Error prepareForAssembly() { return llvm::Error::success(); }

  /// Brings in what the module calls, to be inlined.
  llvm::Error link(llvm::StringRef path, llvm::StringRef title);
  llvm::Function *findUndefined() const;
  /// With `isLast`, the target also works out which inputs the kernel needs.
  void runPasses(bool isLast);
  llvm::Error takeError();

  const Target &target;
  const CompileOptions &options;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
  /// The names of what came from libraries.
  llvm::StringSet<> linked;

private:
  llvm::Error linkLibraries();
  void inlineLinked();

  std::string firstError;
};

std::unique_ptr<Backend> createNVIDIABackend(const Target &target,
                                             const CompileOptions &options);
std::unique_ptr<Backend> createAMDBackend(const Target &target,
                                          const CompileOptions &options);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_BACKEND_H
