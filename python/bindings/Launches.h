//===- Launches.h - Starting a compiled kernel from Python ------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_LAUNCHES_H
#define TILEWRIGHT_PYTHON_LAUNCHES_H

#include "Specializer.h"

namespace tilewright::python {

launch::Grid readGrid(pybind11::handle grid, llvm::StringRef kernel);

/// Launches `compiled`, which is loaded as `capsule`, or else a stand-in that
/// assumes less. With `forHooks`, which are all of the arguments, it calls the
/// hooks of `knobs`.
void run(pybind11::handle compiled, pybind11::handle capsule,
         const launch::Grid &grid, const Specializer &arguments,
         const Placement &placement,
         std::optional<llvm::ArrayRef<pybind11::handle>> forHooks);

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_LAUNCHES_H
