//===- Simulator.cpp - A device that runs kernels on the CPU --------------===//
//
// A launch hands out its programs in order to one host thread for each core.
// Those threads end with the launch; only their memory is kept for the next.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Simulator/Simulator.h"

#include "HostCompiler.h"
#include "Program.h"
#include "Translate.h"

#include "llvm/Support/Threading.h"

#include <cfenv>
#include <mutex>
#include <thread>

using namespace llvm;

namespace tilewright::simulator {
namespace {

constexpr unsigned MaxThreads = 1024;
/// More than any GPU gives a program.
constexpr unsigned MaxSharedBytes = 1 << 20;

/// Programs that are not running.
class ProgramPool {
public:
  std::unique_ptr<Program> take() {
    std::lock_guard lock(mutex);
    return idle.empty() ? std::make_unique<Program>() : idle.pop_back_val();
  }
  void give(std::unique_ptr<Program> program) {
    std::lock_guard lock(mutex);
    idle.push_back(std::move(program));
  }

private:
  std::mutex mutex;
  SmallVector<std::unique_ptr<Program>> idle;
};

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
  if (config.sharedBytes > MaxSharedBytes)
    return refuse(Twine(config.sharedBytes) + " bytes of shared memory");
  if (config.grid[0] > INT32_MAX || config.grid[1] > UINT16_MAX ||
      config.grid[2] > UINT16_MAX)
    return refuse("a grid larger than (2147483647, 65535, 65535)");
  return Error::success();
}

Error SimulatedFunction::launch(const runtime::LaunchConfig &config,
                                void **parameters) {
  if (Error error = check(config))
    return error;
  uint64_t count = uint64_t(config.grid[0]) * config.grid[1] * config.grid[2];
  Launch launch{kernel, config, parameters};
  std::atomic<uint64_t> next = 0;
  std::mutex mutex;
  std::string report;
  auto record = [&](uint64_t index, std::string fault) {
    std::lock_guard lock(mutex);
    if (index < launch.firstFailure) {
      launch.firstFailure = index;
      report = std::move(fault);
    }
  };
  auto work = [&] {
    // The caller may have asked the host to flush subnormals.
    std::fenv_t environment;
    std::fegetenv(&environment);
    std::fesetenv(FE_DFL_ENV);
    std::unique_ptr<Program> program = pool->take();
    if (Error error = program->prepare(launch))
      record(0, toString(std::move(error)));
    for (uint64_t index;
         (index = next++) < std::min(count, launch.firstFailure.load());)
      if (std::string fault = program->run(index); !fault.empty())
        record(index, std::move(fault));
    pool->give(std::move(program));
    std::fesetenv(&environment);
  };

  uint64_t cores = hardware_concurrency().compute_thread_count();
  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < std::min(count, cores))
      helpers.emplace_back(work);
  } catch (const std::system_error &) {
    // The threads that did start do all the work.
  }
  work();
  for (std::thread &helper : helpers)
    helper.join();
  return report.empty() ? Error::success() : createStringError(Twine(report));
}

class SimulatedDevice : public runtime::Device {
public:
  Expected<std::unique_ptr<runtime::Function>>
  load(StringRef image, StringRef name, uint32_t) override {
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
