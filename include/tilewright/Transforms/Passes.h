//===- Passes.h - The compiler's passes -------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_TRANSFORMS_PASSES_H
#define TILEWRIGHT_TRANSFORMS_PASSES_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#include "tilewright/Transforms/Passes.h.inc"

/// Declares `registerTilewrightPasses()`.
#define GEN_PASS_REGISTRATION
#include "tilewright/Transforms/Passes.h.inc"

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PASSES_H
