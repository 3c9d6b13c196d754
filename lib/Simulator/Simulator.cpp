//===- Simulator.cpp - A device that runs kernels on the CPU --------------===//
//
// Loading translates a kernel for the host, and a launch runs it to its end.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Simulator/Simulator.h"

#include "HostCompiler.h"
#include "NVIDIA/TensorCopies.h"
#include "Scheduler.h"
#include "Translate.h"

using namespace llvm;

namespace tilewright::simulator {
namespace {

constexpr unsigned MaxThreads = 1024;
/// More than any GPU gives a program.
constexpr unsigned MaxSharedBytes = 1 << 20;

class SimulatedFunction : public runtime::Function {
public:
  explicit SimulatedFunction(std::shared_ptr<ProgramPool> pool)
      : pool(std::move(pool)) {}

  Error load(StringRef image, StringRef name);
  Error launch(const runtime::LaunchConfig &config, void **parameters) override;

private:
  Error check(const runtime::LaunchConfig &config) const;

  std::shared_ptr<ProgramPool> pool;
  Kernel kernel;
  std::shared_ptr<void> code;
};

Error SimulatedFunction::load(StringRef image, StringRef name) {
  kernel.name = name;
  LLVMContext context;
  context.setDiscardValueNames(true);
  Module host("host", context);
  Expected<llvm::Function *> entry = translate(image, kernel, host);
  if (!entry)
    return entry.takeError();
  if (Error error = compileForHost(**entry).moveInto(code))
    return error;
  kernel.entry = reinterpret_cast<decltype(kernel.entry)>(code.get());
  return Error::success();
}

Error SimulatedFunction::check(const runtime::LaunchConfig &config) const {
  auto refuse = [&](const Twine &why) {
    return createStringError("cannot launch '" + kernel.name + "' with " + why);
  };
  if (config.threads == 0 || config.threads > MaxThreads)
    return refuse(Twine(config.threads) + " threads: a program has 1 to " +
                  Twine(MaxThreads));
  if (kernel.requiredThreads && config.threads != kernel.requiredThreads)
    return refuse(Twine(config.threads) + " threads: it was compiled for " +
                  Twine(kernel.requiredThreads));
  if (config.maps.size() != kernel.maps)
    return refuse(Twine(config.maps.size()) + " tensor maps: it takes " +
                  Twine(kernel.maps));
  if (config.sharedBytes > MaxSharedBytes)
    return refuse(Twine(config.sharedBytes) + " bytes of shared memory");
  if (config.grid[0] > INT32_MAX || config.grid[1] > UINT16_MAX ||
      config.grid[2] > UINT16_MAX)
    return refuse("a grid larger than (2147483647, 65535, 65535)");
  if (uint64_t(config.grid[0]) * kernel.ctas > INT32_MAX)
    return refuse(Twine(config.grid[0]) + " programs of " + Twine(kernel.ctas) +
                  " CTAs along axis 0: a GPU allows 2147483647 CTAs");
  return Error::success();
}

Error SimulatedFunction::launch(const runtime::LaunchConfig &config,
                                void **parameters) {
  if (Error error = check(config))
    return error;
  std::vector<runtime::EncodedMap> maps(config.maps.size());
  transform(config.maps, maps.begin(), nvidia::encodeMap);
  runtime::Inspection unread;
  Launch launch{kernel, config, parameters,
                config.inspection ? *config.inspection : unread, maps};
  return runPrograms(launch, *pool);
}

class SimulatedDevice : public runtime::Device {
public:
  Expected<std::unique_ptr<runtime::Function>>
  load(StringRef image, StringRef name, uint32_t, uint32_t) override {
    auto function = std::make_unique<SimulatedFunction>(pool);
    if (Error error = function->load(image, name))
      return error;
    return function;
  }

private:
  std::shared_ptr<ProgramPool> pool = std::make_shared<ProgramPool>();
};

} // namespace

std::unique_ptr<runtime::Device> createDevice() {
  return std::make_unique<SimulatedDevice>();
}

} // namespace tilewright::simulator
