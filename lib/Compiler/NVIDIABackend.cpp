//===- NVIDIABackend.cpp - NVPTX, libdevice and ptxas ---------------------===//

#include "Ptxas.h"

#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace tilewright {
namespace {

class NVIDIABackend : public Backend {
public:
  NVIDIABackend(const Target &target, const CompileOptions &options)
      : Backend(target, options) {}

  Expected<Assembled> assemble(StringRef assembly) override {
    return options.ptxas.empty() ? Assembled() : runPtxas(assembly, options);
  }

protected:
  void annotate(Function &kernel) override {
    if (options.maxRegisters > 0)
      kernel.addFnAttr("nvvm.maxnreg", std::to_string(options.maxRegisters));
    // The copy engine reads a tensor map where the launch put it.
    for (Argument &parameter : kernel.args())
      if (parameter.hasByValAttr())
        parameter.addAttr(
            Attribute::get(kernel.getContext(), "nvvm.grid_constant"));
    // Assembly may hold instructions that a whole warp has to reach together.
    for (Instruction &instruction : instructions(kernel))
      if (auto *call = dyn_cast<CallInst>(&instruction))
        if (auto *assembly = dyn_cast<InlineAsm>(call->getCalledOperand()))
          if (assembly->hasSideEffects())
            call->setConvergent();
  }

  /// The driver provides the first four, and a pass answers the last.
  bool isProvided(StringRef name) const override {
    return is_contained(
        {"vprintf", "__assertfail", "malloc", "free", "__nvvm_reflect"}, name);
  }

  Error linkMath() override {
    if (!options.libdevice.empty() && findUndefined())
      if (Error error = link(options.libdevice, "libdevice"))
        return error;
    if (!linked.empty())
      module->setModuleFlag(Module::Override, "nvvm-reflect-ftz",
                            options.flushSubnormals ? 1U : 0U);
    return Error::success();
  }

  std::optional<std::string> explainMissing(StringRef name) const override {
    if (!name.starts_with("__nv_"))
      return std::nullopt;
    if (options.libdevice.empty())
      return formatv("this kernel calls '{0}', but NVIDIA's math library, "
                     "libdevice, was not found",
                     name);
    return formatv("libdevice has no function '{0}'", name);
  }
};

} // namespace

std::unique_ptr<Backend> createNVIDIABackend(const Target &target,
                                             const CompileOptions &options) {
  return std::make_unique<NVIDIABackend>(target, options);
}

} // namespace tilewright
