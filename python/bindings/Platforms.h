//===- Platforms.h - Whose GPUs this process uses ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_PLATFORMS_H
#define TILEWRIGHT_PYTHON_PLATFORMS_H

#include "tilewright/Runtime/Gpu.h"

namespace tilewright::python {

/// CUDA if it has a GPU, and otherwise HIP; or the other way round, once a
/// PyTorch that is built for ROCm has been imported. The first call chooses for
/// good, since arrays and kernels name a GPU by its ordinal. Needs the GIL.
runtime::Platform &platform();

/// Why that platform has no GPU, and nor has the other.
std::string whyNoGpu();

/// Throws unless the imported PyTorch is built for that platform.
void checkPyTorchsPlatform();

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_PLATFORMS_H
