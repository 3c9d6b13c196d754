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

constexpr uint64_t MaxScratchBytes = 1 << 30;

class SimulatedFunction : public runtime::Function {
public:
  explicit SimulatedFunction(std::shared_ptr<ProgramPool> pool)
      : pool(std::move(pool)) {}

  Error load(StringRef image, StringRef name);
  Error launch(const runtime::LaunchConfig &given, void **parameters) override;
  /// So that a persistent kernel's loop goes round on any grid, and a large one
  /// still has work for every core.
  int64_t countProcessors(const launch::Grid &grid) const override {
    return divideCeilSigned(grid[0] * grid[1] * grid[2], 3);
  }

private:
  Error check(const runtime::LaunchConfig &config) const;
  uint64_t countScratchBytes(const runtime::LaunchConfig &config) const {
    uint64_t bytes = uint64_t(config.scratchBytes) * kernel.ctas;
    for (uint64_t extent : config.grid)
      bytes = SaturatingMultiply(bytes, extent);
    return bytes;
  }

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
  if (config.threads == 0 || config.threads > kernel.maxThreads)
    return refuse(Twine(config.threads) + " threads: a program has 1 to " +
                  Twine(kernel.maxThreads));
  if (kernel.requiredThreads && config.threads != kernel.requiredThreads)
    return refuse(Twine(config.threads) + " threads: it was compiled for " +
                  Twine(kernel.requiredThreads));
  if (config.maps.size() != kernel.maps)
    return refuse(Twine(config.maps.size()) + " tensor maps: it takes " +
                  Twine(kernel.maps));
  if (config.sharedBytes > kernel.maxSharedBytes)
    return refuse(Twine(config.sharedBytes) + " bytes of shared memory" +
                  (kernel.hasWaves ? ": " + kernel.target + " has " +
                                         std::to_string(kernel.maxSharedBytes)
                                   : ""));
  if (countScratchBytes(config) > MaxScratchBytes)
    return refuse("more than 1 GiB of scratch memory");
  if (config.grid[0] > INT32_MAX || config.grid[1] > UINT16_MAX ||
      config.grid[2] > UINT16_MAX)
    return refuse("a grid larger than (2147483647, 65535, 65535)");
  if (uint64_t(config.grid[0]) * kernel.ctas > INT32_MAX)
    return refuse(Twine(config.grid[0]) + " programs of " + Twine(kernel.ctas) +
                  " CTAs along axis 0: a GPU allows 2147483647 CTAs");
  return Error::success();
}

Error SimulatedFunction::launch(const runtime::LaunchConfig &given,
                                void **parameters) {
  if (Error error = check(given))
    return error;
  runtime::LaunchConfig config = given;
  if (!config.logicalGrid[0])
    config.logicalGrid = config.grid;
  std::vector<runtime::EncodedMap> scratch(countScratchBytes(config) /
                                           sizeof(runtime::EncodedMap));
  SmallVector<runtime::ArgumentSpan, 0> spans(config.spans);
  auto address = std::bit_cast<uintptr_t>(scratch.data());
  if (config.scratchBytes) {
    unsigned number = config.firstMap - 1;
    parameters[number] = &address;
    spans.push_back({number, "<scratch memory>", address,
                     address + countScratchBytes(config)});
    config.spans = spans;
  }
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
