//===- LaunchValues.h - What a launch can work out --------------*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_LAUNCHVALUES_H
#define TILEWRIGHT_PLANNING_LAUNCHVALUES_H

#include "tilewright/Dialect/Tile/Tile.h"

namespace tilewright {

/// The scalar `value` as a launch expression, if it follows from the kernel's
/// arguments and its grid by integer arithmetic.
std::optional<std::string> spellForLaunch(mlir::Value value);

/// The launch expression that says two pointer arguments share no byte.
std::string spellApart(mlir::Value first, mlir::Value second);

/// Launch expressions that, if all are true, show the integer `value` to be 0
/// or more in every program and every trip.
std::optional<llvm::SmallVector<std::string>>
proveNonNegative(mlir::Value value);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_LAUNCHVALUES_H
