//===- NamedLayouts.h - Products in the user's layouts ----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_NAMEDLAYOUTS_H
#define TILEWRIGHT_LIB_TRANSFORMS_NAMEDLAYOUTS_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// If the user named a layout for the accumulator of `dot`, and an instruction
/// for the types of `chosen` gives it or its transpose, takes that instruction
/// and those warps. It prefers one that also has the operands' named layouts.
/// `depth` is the number of values along K.
void followNamedLayout(mlir::Operation *dot, int64_t depth,
                       const MatrixInstruction *&chosen, Layout &layout,
                       const Target &target);

} // namespace tilewright

#endif
