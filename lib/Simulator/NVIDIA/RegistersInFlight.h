//===- RegistersInFlight.h - Registers that an engine owns ------*- C++ -*-===//
//
// The models of `wgmma` and `tcgen05.ld` act at once, so running cannot show
// that a result was used too early. Data flow on the GPU's IR does.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_REGISTERSINFLIGHT_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_REGISTERSINFLIGHT_H

#include "../Emitter.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Function.h"

namespace tilewright::simulator::nvidia {

/// Maps each instruction that, on some path, touches a register between a
/// `wgmma` or a `tcgen05.ld` and the wait that covers it, to that instruction.
llvm::DenseMap<const llvm::Instruction *, const llvm::Instruction *>
findEarlyUses(const llvm::Function &function);
/// Reports a use of the registers of `owner`, which is at `location`.
void failEarlyUse(Emitter &emit, const llvm::Instruction &owner,
                  llvm::StringRef location);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_REGISTERSINFLIGHT_H
