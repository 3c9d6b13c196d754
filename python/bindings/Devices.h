//===- Devices.h - Where a launch from Python runs --------------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_DEVICES_H
#define TILEWRIGHT_PYTHON_DEVICES_H

#include "tilewright/Runtime/Kernel.h"

#include <pybind11/pybind11.h>

namespace tilewright::python {

struct Placement {
  static constexpr int simulator = -1;

  /// The simulator if TILEWRIGHT_SIMULATE or TRITON_INTERPRET says so, or there
  /// is no GPU. Otherwise PyTorch's current device and stream, once PyTorch has
  /// started CUDA, or else the thread's current GPU and its default stream.
  static Placement current();

  bool isSimulated() const { return ordinal == simulator; }

  int ordinal = simulator;
  void *stream = nullptr;
  /// The value of TILEWRIGHT_SIMULATE.
  llvm::StringRef forcedTarget;
};

/// The kernel in a capsule that `_C.load` made.
const runtime::Kernel &loadedKernel(pybind11::handle capsule);

/// Waits for the work of every stream of a GPU.
void synchronize(int ordinal);

/// Throws a failure as OutOfResources or RuntimeError.
void raiseOnError(llvm::Error error);

/// Launches `kernel` in the simulator, and hands on its warning and its counts.
/// `elementSizes` is a dict, from the number of each pointer parameter.
llvm::Error simulate(const runtime::Kernel &kernel, const launch::Grid &grid,
                     llvm::ArrayRef<runtime::Argument> arguments,
                     llvm::ArrayRef<runtime::ArgumentSpan> spans,
                     pybind11::handle elementSizes,
                     bool copiesNeedFences = true, bool strictTcgen05 = true);

/// Takes a new reference from the C API, or throws the error that it set.
inline pybind11::object steal(PyObject *object) {
  if (!object)
    throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(object);
}

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_DEVICES_H
