//===- Architectures.h - Which GPUs have an instruction ---------*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_ARCHITECTURES_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_ARCHITECTURES_H

#include "llvm/IR/Function.h"

namespace tilewright::simulator::nvidia {

/// The 90 of `"target-cpu"="sm_90a"`, or 0 if `function` does not say.
unsigned architectureOf(const llvm::Function &function);
/// `name` has the instruction's modifiers. Architecture 0 has everything.
bool hasInstruction(unsigned architecture, llvm::StringRef name);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_ARCHITECTURES_H
