//===- Diagnostics.h - From MLIR's diagnostics to messages ------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_DIAGNOSTICS_H
#define TILEWRIGHT_LIB_COMPILER_DIAGNOSTICS_H

#include "tilewright/Compiler/Compiler.h"

#include "mlir/IR/Diagnostics.h"

namespace tilewright {

/// The line that `loc` names, then each call site that led to it.
llvm::SmallVector<mlir::FileLineColLoc> getCallStack(mlir::Location loc);

Message makeMessage(mlir::Location loc, const llvm::Twine &text);

/// While it lives, keeps a context's diagnostics instead of printing them.
class DiagnosticCollector {
public:
  explicit DiagnosticCollector(mlir::MLIRContext *context);

  /// The first error since the last call, for a step that has failed.
  Message takeError();
  /// The remarks and warnings since the last call, each once.
  std::vector<Message> takeRemarks();

private:
  void collect(mlir::Diagnostic &diagnostic);

  std::optional<Message> error;
  std::vector<Message> remarks;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_DIAGNOSTICS_H
