//===- Calls.h - Calls that only AMD's back end knows -----------*- C++ -*-===//
//
// Its intrinsics, inline assembly and the printing functions of ockl. This is
// all that the rest of the simulator knows of the vendor.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_AMD_CALLS_H
#define TILEWRIGHT_SIMULATOR_AMD_CALLS_H

#include "../Vendor.h"

namespace tilewright::simulator::amd {

/// Fills in what `kernel.target` and the attributes of `entry` decide.
llvm::Error readTarget(const llvm::Function &entry, Kernel &kernel);
/// For `entry` and all that it calls, once `readTarget` has succeeded.
std::unique_ptr<Vendor> createCalls(Emitter &emit, llvm::Function &entry);

} // namespace tilewright::simulator::amd

#endif // TILEWRIGHT_SIMULATOR_AMD_CALLS_H
