//===- CodeSize.h - How long one thread's code will be ----------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_CODESIZE_H
#define TILEWRIGHT_ANALYSIS_CODESIZE_H

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Emits an error, at the line with the largest share, if the ops under `root`
/// would expand to more code than docs/limits.md allows. Tiles have layouts.
mlir::LogicalResult verifyCodeSize(mlir::Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_CODESIZE_H
