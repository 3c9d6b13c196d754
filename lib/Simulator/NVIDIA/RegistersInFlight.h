//===- RegistersInFlight.h - Registers that a wgmma still owns --*- C++ -*-===//
//
// The model computes a product at once, so running cannot show that its result
// was used too early. Data flow on the GPU's IR does.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_REGISTERSINFLIGHT_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_REGISTERSINFLIGHT_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Function.h"

namespace tilewright::simulator::nvidia {

/// Maps each instruction that, on some path, touches a register between a
/// `wgmma` and the wait that covers it, to that `wgmma`.
llvm::DenseMap<const llvm::Instruction *, const llvm::Instruction *>
findEarlyUses(const llvm::Function &function);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_REGISTERSINFLIGHT_H
