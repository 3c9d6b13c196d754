//===- Markers.h - Calls that only the simulator runs -----------*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_MARKERS_H
#define TILEWRIGHT_CONVERSION_MARKERS_H

#include "llvm/ADT/StringRef.h"

namespace tilewright {

/// A call to a function whose name starts with this emits no GPU code.
inline constexpr llvm::StringLiteral markerPrefix = "tilewright.check.";

} // namespace tilewright

#endif // TILEWRIGHT_CONVERSION_MARKERS_H
