//===- Tool.h - Running a vendor's program ----------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_TOOL_H
#define TILEWRIGHT_LIB_COMPILER_TOOL_H

#include "Backend.h"

namespace tilewright {

/// Runs `program arguments INPUT -o OUTPUT` on files in a private folder, and
/// gives the output and the log. Messages call the program `title`.
llvm::Expected<Assembled> runTool(llvm::StringRef title,
                                  llvm::StringRef program,
                                  llvm::ArrayRef<llvm::StringRef> arguments,
                                  llvm::StringRef inputName,
                                  llvm::StringRef input);

/// The number that the one group of `pattern` finds in `log`, or 0.
int findFigure(llvm::StringRef log, llvm::StringRef pattern);

} // namespace tilewright

#endif
