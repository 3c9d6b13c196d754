//===- Calls.h - Calls that only NVIDIA's back end knows --------*- C++ -*-===//
//
// Inline PTX, NVVM's intrinsics and the driver's own functions. This is all
// that the rest of the simulator knows of the vendor.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_CALLS_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_CALLS_H

#include "../Vendor.h"
#include "PTXParser.h"

#include <map>

namespace tilewright::simulator::nvidia {

class Calls : public Vendor {
public:
  explicit Calls(Emitter &emit) : emit(emit) {}

  std::optional<Values> translate(llvm::CallInst &call,
                                  Operands arguments) override;

private:
  /// A callee, as PTX.
  struct Assembly {
    std::string text;
    /// The register of each `$i`. The results come first.
    std::vector<unsigned> operands;
    /// The register that each argument sets.
    std::vector<unsigned> inputs;
    /// The least width of each register.
    std::vector<unsigned> widths;
    PTXBlock block;
    /// Why it cannot run, if so.
    std::string problem;
  };

  const Assembly &assemblyOf(llvm::CallInst &call);
  Values run(const Assembly &assembly, llvm::CallInst &call,
             Operands arguments);

  Emitter &emit;
  std::map<llvm::Value *, Assembly> assemblies;
};

/// The PTX instruction that an NVVM intrinsic stands for, or nothing. Its
/// results are `$0` and up, and its arguments follow them.
std::string spellIntrinsic(const llvm::Function &intrinsic);

/// The number of threads that `kernel` must be launched with, or 0.
uint64_t requiredThreads(const llvm::Function &kernel);
/// The registers that each thread starts with, or 0 if `kernel` does not say.
unsigned entryRegisters(const llvm::Function &kernel);

/// Fills in the size of the cluster that `entry` declares, if it does.
llvm::Error readClusterSize(const llvm::Function &entry, Kernel &kernel);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_CALLS_H
