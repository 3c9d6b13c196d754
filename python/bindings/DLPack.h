//===- DLPack.h - The parts of DLPack's ABI that we read --------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_DLPACK_H
#define TILEWRIGHT_PYTHON_DLPACK_H

#include "Bindings.h"

namespace tilewright::python {

/// The start of DLPack's DLManagedTensor.
struct DLTensor {
  uintptr_t data;
  int32_t deviceType, deviceOrdinal, rank;
  uint32_t elementType;
  /// In elements. There are no strides if the array is contiguous.
  const Py_ssize_t *shape, *strides;
  uint64_t byteOffset;
};

/// DLPack's table of C functions, in its first major version.
struct DLExchange {
  uint32_t majorVersion, minorVersion;
  const void *older, *allocate, *exportOwned, *importOwned;
  /// These give 0, or set a Python error.
  int (*describe)(void *object, DLTensor *result);
  int (*currentStream)(int deviceType, int32_t ordinal, void **stream);
};

enum DLDeviceType : uint8_t {
  kDLCPU = 1,
  kDLCUDA = 2,
  kDLCUDAHost = 3,
  kDLROCM = 10,
  kDLROCMHost = 11,
  kDLCUDAManaged = 13
};

/// The table of one of PyTorch's own types of tensor, or null.
const DLExchange *exchangeOf(pybind11::handle type);

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_DLPACK_H
