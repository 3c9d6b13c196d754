//===- Simulator.h - A device that runs kernels on the CPU ------*- C++ -*-===//
//
// The simulator loads the LLVM IR that the GPU's back end would be given. Its
// global memory is the host's: a kernel may reach the spans of its launch and
// nothing else. A launch returns when every program has ended, or with an error
// that names the program and the source line at fault.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_SIMULATOR_H
#define TILEWRIGHT_SIMULATOR_SIMULATOR_H

#include "tilewright/Runtime/Device.h"

namespace tilewright::simulator {

/// The device and its functions may be used from several threads at once, and
/// a function may outlive its device.
std::unique_ptr<runtime::Device> createDevice();

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_SIMULATOR_H
