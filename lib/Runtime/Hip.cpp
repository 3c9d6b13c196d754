//===- Hip.cpp - AMD's GPUs, through HIP ----------------------------------===//

#include "DriverGpu.h"
#include "HipDriver.h"

#include <mutex>
#include <set>

using namespace llvm;

namespace tilewright::runtime {

static CommonApi<void *> commonApiOf(const hip::Driver &driver) {
  return {.deviceAttribute = driver.hipDeviceGetAttribute,
          .synchronize = driver.hipDeviceSynchronize,
          .loadModule = driver.hipModuleLoadData,
          .getFunction = driver.hipModuleGetFunction,
          .functionAttribute = driver.hipFuncGetAttribute,
          .allocate = driver.hipMalloc,
          .release = driver.hipFree,
          .copyIn = driver.hipMemcpyHtoD,
          .copyOut = driver.hipMemcpyDtoH,
          .enqueueCopy = driver.hipMemcpyDtoDAsync,
          .enqueueFill = driver.hipMemsetD8Async,
          .createEvent = driver.hipEventCreateWithFlags,
          .recordEvent = driver.hipEventRecord,
          .awaitEvent = driver.hipEventSynchronize,
          .timeEvents = driver.hipEventElapsedTime,
          .releaseEvent = driver.hipEventDestroy,
          .deviceMajor = hip::deviceMajor,
          .deviceMinor = hip::deviceMinor,
          .deviceProcessors = hip::deviceProcessors,
          .deviceProcessorThreads = hip::deviceProcessorThreads,
          .deviceWarpSize = hip::deviceWarpSize,
          .deviceSharedBytes = hip::deviceSharedBytes,
          .deviceRegisters = hip::deviceRegisters,
          .deviceClock = hip::deviceClock,
          .deviceMemoryClock = hip::deviceMemoryClock,
          .deviceMemoryBusBits = hip::deviceMemoryBusBits,
          .functionMaxThreads = hip::functionMaxThreads,
          .functionStaticShared = hip::functionStaticShared};
}

namespace {

class HipGpu final : public DriverGpu<void *> {
public:
  HipGpu(const hip::Driver &driver, int ordinal)
      : DriverGpu(commonApiOf(driver), ordinal), driver(driver) {}

  Error whileCurrent(const char *action, function_ref<int()> calls) override {
    int theirs = handle;
    int status = driver.hipGetDevice(&theirs);
    if (!status && theirs != handle)
      status = driver.hipSetDevice(handle);
    if (!status)
      status = calls();
    if (theirs != handle)
      driver.hipSetDevice(theirs);
    return check(status, action);
  }

  Expected<std::unique_ptr<Function>> load(StringRef image, StringRef name,
                                           uint32_t sharedBytes,
                                           uint32_t ctas) override;

  const hip::Driver &driver;

private:
  Error check(int status, const char *action) const override {
    return driver.check(status, action);
  }

  int readNames(GpuProperties &properties) const override {
    hip::DeviceProperties found{};
    int status = driver.hipGetDevicePropertiesR0600(&found, handle);
    properties.name = found.name;
    properties.architecture = found.architecture;
    return status;
  }

  /// HIP does not promise to copy a code object, so each outlives its module.
  /// Modules stay loaded too.
  const char *keep(StringRef image) {
    std::lock_guard lock(mutex);
    return images.emplace(image).first->data();
  }

  std::mutex mutex;
  std::set<std::string> images;
};

class HipFunction final : public DriverFunction {
public:
  HipFunction(HipGpu &gpu, const LoadedKernel &kernel)
      : DriverFunction(kernel), gpu(gpu) {}

private:
  /// A dependent launch is a plain one, which keeps the same promises.
  Error start(const LaunchConfig &config, void **parameters) override {
    if (config.scratchBytes || !config.maps.empty())
      return createStringError(
          "a kernel on an AMD GPU takes no tensor maps or scratch memory");
    // The hardware counts threads along each axis, in 32 bits. Those of a
    // program all lie along the first.
    if (uint64_t{config.grid[0]} * config.threads > UINT32_MAX)
      return createStringError("cannot launch " + Twine(config.grid[0]) +
                               " programs of " + Twine(config.threads) +
                               " threads along axis 0: an AMD GPU allows " +
                               Twine(UINT32_MAX / config.threads));
    return gpu.whileCurrent("launch the kernel", [&] {
      auto [x, y, z] = config.grid;
      if (config.cooperative)
        return gpu.driver.hipModuleLaunchCooperativeKernel(
            kernel.handle, x, y, z, config.threads, 1, 1, config.sharedBytes,
            config.stream, parameters);
      return gpu.driver.hipModuleLaunchKernel(
          kernel.handle, x, y, z, config.threads, 1, 1, config.sharedBytes,
          config.stream, parameters, nullptr);
    });
  }

  HipGpu &gpu;
};

class HipPlatform final : public Platform {
public:
  explicit HipPlatform(ArrayRef<std::string> libraries)
      : Platform(Vendor::AMD) {
    settle(open(libraries));
  }

  std::optional<int> currentOrdinal() const override {
    int ordinal = 0;
    if (gpus.empty() || driver.hipGetDevice(&ordinal))
      return std::nullopt;
    return ordinal;
  }

private:
  Error open(ArrayRef<std::string> libraries) {
    if (Error error = hip::Driver::open(libraries).moveInto(driver))
      return error;
    int count = 0;
    int status = driver.hipGetDeviceCount(&count);
    for (int ordinal = 0; ordinal < count; ++ordinal)
      gpus.push_back(std::make_unique<HipGpu>(driver, ordinal));
    return driver.check(status || count ? status : hip::noDevice, "start HIP");
  }

  hip::Driver driver;
};

} // namespace

Expected<std::unique_ptr<Function>> HipGpu::load(StringRef image,
                                                 StringRef name,
                                                 uint32_t sharedBytes,
                                                 uint32_t ctas) {
  if (ctas != 1)
    return createStringError("a kernel on an AMD GPU cannot be a cluster");
  Expected<LoadedKernel> kernel =
      loadKernel(keep(image), name.str(), sharedBytes);
  if (!kernel)
    return kernel.takeError();
  return std::make_unique<HipFunction>(*this, *kernel);
}

Platform &hipPlatform(ArrayRef<std::string> libraries) {
  // Never destroyed, since arrays may be freed while the process exits.
  static auto *platform = new HipPlatform(libraries);
  return *platform;
}

} // namespace tilewright::runtime
