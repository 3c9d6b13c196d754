//===- Shortages.h - Why a kernel does not fit ------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_COMPILER_SHORTAGES_H
#define TILEWRIGHT_LIB_COMPILER_SHORTAGES_H

#include "Kernel.h"
#include "tilewright/Compiler/Compiler.h"
#include "tilewright/Target/Target.h"

namespace tilewright {

/// The errors for too much tensor memory and too much shared memory, at the
/// line of the largest buffer.
Message describeColumns(mlir::ModuleOp module, const Kernel &kernel,
                        const Target &target, int64_t required);
Message describeShortage(mlir::ModuleOp module, const Kernel &kernel,
                         const Target &target, int64_t required);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_COMPILER_SHORTAGES_H
