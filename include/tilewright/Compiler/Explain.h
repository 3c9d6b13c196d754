//===- Explain.h - What the compiler made of each line ----------*- C++ -*-===//

#ifndef TILEWRIGHT_COMPILER_EXPLAIN_H
#define TILEWRIGHT_COMPILER_EXPLAIN_H

#include "llvm/Support/Error.h"

namespace tilewright {

/// Takes the stages `tile` and `tile_gpu` of one compile. Gives JSON for
/// python/tilewright/explanation, which is no stable format.
llvm::Expected<std::string> explain(llvm::StringRef tileStage,
                                    llvm::StringRef gpuStage);

} // namespace tilewright

#endif // TILEWRIGHT_COMPILER_EXPLAIN_H
