//===- Cuda.cpp - NVIDIA's GPUs, through the driver API -------------------===//
//
// Work runs in each GPU's primary context, which CUDA's runtime, and so
// PyTorch, shares. A context costs time and memory, so it is retained only when
// its GPU is first used.
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"
#include "CudaTensorMaps.h"
#include "DriverGpu.h"

#include "llvm/Support/MathExtras.h"

#include <atomic>

using namespace llvm;

namespace tilewright::runtime {

static CommonApi<unsigned long long> commonApiOf(const cuda::Driver &driver) {
  return {.deviceAttribute = driver.cuDeviceGetAttribute,
          .synchronize = driver.cuCtxSynchronize,
          .loadModule = driver.cuModuleLoadData,
          .getFunction = driver.cuModuleGetFunction,
          .functionAttribute = driver.cuFuncGetAttribute,
          .allocate = driver.cuMemAlloc_v2,
          .release = driver.cuMemFree_v2,
          .copyIn = driver.cuMemcpyHtoD_v2,
          .copyOut = driver.cuMemcpyDtoH_v2,
          .enqueueCopy = driver.cuMemcpyDtoDAsync_v2,
          .enqueueFill = driver.cuMemsetD8Async,
          .createEvent = driver.cuEventCreate,
          .recordEvent = driver.cuEventRecord,
          .awaitEvent = driver.cuEventSynchronize,
          .timeEvents = driver.cuEventElapsedTime,
          .releaseEvent = driver.cuEventDestroy_v2,
          .deviceMajor = cuda::deviceMajor,
          .deviceMinor = cuda::deviceMinor,
          .deviceProcessors = cuda::deviceProcessors,
          .deviceProcessorThreads = cuda::deviceProcessorThreads,
          .deviceWarpSize = cuda::deviceWarpSize,
          .deviceSharedBytes = cuda::deviceSharedBytes,
          .deviceRegisters = cuda::deviceRegisters,
          .deviceClock = cuda::deviceClock,
          .deviceMemoryClock = cuda::deviceMemoryClock,
          .deviceMemoryBusBits = cuda::deviceMemoryBusBits,
          .functionMaxThreads = cuda::functionMaxThreads,
          .functionStaticShared = cuda::functionStaticShared};
}

namespace {

class CudaGpu final : public DriverGpu<unsigned long long> {
public:
  CudaGpu(const cuda::Driver &driver, int handle)
      : DriverGpu(commonApiOf(driver), handle), driver(driver) {}

  Error whileCurrent(const char *action, function_ref<int()> calls) override {
    void *ours = context.load(std::memory_order_acquire);
    if (!ours) {
      // Threads that race here are given the same context.
      if (int status = driver.cuDevicePrimaryCtxRetain(&ours, handle))
        return driver.check(status, "open the GPU");
      context.store(ours, std::memory_order_release);
    }
    void *theirs = nullptr;
    int status = driver.cuCtxGetCurrent(&theirs);
    if (!status && theirs != ours)
      status = driver.cuCtxSetCurrent(ours);
    if (!status)
      status = calls();
    if (theirs != ours)
      driver.cuCtxSetCurrent(theirs);
    return driver.check(status, action);
  }

  Expected<std::unique_ptr<Function>> load(StringRef image, StringRef name,
                                           uint32_t sharedBytes,
                                           uint32_t ctas) override;

  /// A kernel may be dropped at any time, and unloading waits for the GPU. So
  /// that is left to the first launch of a later kernel, and done in batches.
  void drop(void *module) {
    std::lock_guard lock(mutex);
    dropped.push_back(module);
  }

  void unloadDropped() {
    constexpr size_t batch = 32;
    std::vector<void *> modules;
    if (std::lock_guard lock(mutex); dropped.size() >= batch)
      modules.swap(dropped);
    for (void *module : modules)
      driver.cuModuleUnload(module);
  }

  const cuda::Driver &driver;

private:
  Error check(int status, const char *action) const override {
    return driver.check(status, action);
  }

  int readNames(GpuProperties &properties) const override {
    char name[256] = {};
    int status = driver.cuDeviceGetName(name, sizeof(name) - 1, handle);
    properties.name = name;
    return status;
  }

  std::atomic<void *> context = nullptr;
  std::mutex mutex;
  std::vector<void *> dropped;
};

class CudaFunction final : public DriverFunction {
public:
  CudaFunction(CudaGpu &gpu, const LoadedKernel &kernel, uint32_t ctas)
      : DriverFunction(kernel), gpu(gpu), ctas(ctas) {}

  /// A graph may launch a kernel long after its owner has dropped it.
  ~CudaFunction() override {
    if (!isCaptured)
      gpu.drop(kernel.module);
  }

private:
  Error start(const LaunchConfig &config, void **parameters) override {
    if (config.maps.empty())
      return submit(config, parameters);
    // A SmallVector would lose the alignment on the heap.
    thread_local std::vector<EncodedMap> encoded;
    encoded.resize(config.maps.size());
    if (Error error = gpu.whileCurrent("encode a tensor map", [&] {
          return encoder.encode(gpu.driver, config.maps, config.stream,
                                encoded);
        }))
      return error;
    for (auto [i, map] : enumerate(encoded))
      parameters[config.firstMap + i] = &map;
    return submit(config, parameters);
  }

  Error submit(const LaunchConfig &config, void **parameters) {
    return gpu.whileCurrent("launch the kernel", [&] {
      noteLaunch(config.stream);
      return config.scratchBytes ? enqueueWithScratch(config, parameters)
                                 : enqueue(config, parameters);
    });
  }

  /// The default stream cannot be captured.
  void noteLaunch(void *stream) {
    int capture = 0;
    if (stream && !isCaptured &&
        (gpu.driver.cuStreamIsCapturing(stream, &capture) || capture))
      isCaptured = true;
    if (!hasRun && !hasRun.exchange(true) && !isCaptured)
      gpu.unloadDropped();
  }

  /// The memory is the stream's for just this launch, in a captured graph too.
  /// So the kernel must not start while the one before it may still use it.
  int enqueueWithScratch(LaunchConfig config, void **parameters) {
    uint64_t bytes = uint64_t{config.scratchBytes} * ctas;
    for (uint64_t extent : config.grid)
      bytes = SaturatingMultiply(bytes, extent);
    unsigned long long scratch = 0;
    if (int status = gpu.driver.cuMemAllocAsync(&scratch, bytes, config.stream))
      return status;
    parameters[config.firstMap - 1] = &scratch;
    config.dependent = false;
    int status = enqueue(config, parameters);
    int freeing = gpu.driver.cuMemFreeAsync(scratch, config.stream);
    parameters[config.firstMap - 1] = nullptr;
    return status ? status : freeing;
  }

  int enqueue(const LaunchConfig &config, void **parameters) {
    if (config.cooperative || config.dependent)
      return launchWithAttributes(config, parameters);
    return gpu.driver.cuLaunchKernel(kernel.handle, config.grid[0] * ctas,
                                     config.grid[1], config.grid[2],
                                     config.threads, 1, 1, config.sharedBytes,
                                     config.stream, parameters, nullptr);
  }

  int launchWithAttributes(const LaunchConfig &config, void **parameters) {
    cuda::LaunchAttribute attributes[2] = {};
    unsigned count = 0;
    if (config.cooperative)
      attributes[count++] = {cuda::launchCooperative, {1}};
    if (config.dependent)
      attributes[count++] = {cuda::launchDependent, {1}};
    cuda::LaunchSettings settings{
        {config.grid[0] * ctas, config.grid[1], config.grid[2]},
        {config.threads, 1, 1},
        config.sharedBytes,
        config.stream,
        attributes,
        count};
    return gpu.driver.cuLaunchKernelEx(&settings, kernel.handle, parameters,
                                       nullptr);
  }

  CudaGpu &gpu;
  /// The driver's grid counts CTAs.
  uint32_t ctas;
  cuda::MapEncoder encoder;
  std::atomic<bool> hasRun = false, isCaptured = false;
};

class CudaPlatform final : public Platform {
public:
  CudaPlatform() : Platform(Vendor::NVIDIA) { settle(open()); }

  std::optional<int> currentOrdinal() const override {
    int handle = 0;
    void *context = nullptr;
    // Asking for the device of no context is an error that sanitizers report.
    if (gpus.empty() || driver.cuCtxGetCurrent(&context) || !context ||
        driver.cuCtxGetDevice(&handle))
      return std::nullopt;
    for (size_t ordinal = 0; ordinal < gpus.size(); ++ordinal)
      if (static_cast<CudaGpu &>(*gpus[ordinal]).handle == handle)
        return static_cast<int>(ordinal);
    return std::nullopt;
  }

private:
  Error open() {
    if (Error error = cuda::Driver::open().moveInto(driver))
      return error;
    int count = 0;
    int status = driver.cuDeviceGetCount(&count);
    for (int ordinal = 0; !status && ordinal < count; ++ordinal) {
      int handle = 0;
      status = driver.cuDeviceGet(&handle, ordinal);
      gpus.push_back(std::make_unique<CudaGpu>(driver, handle));
    }
    if (!status && gpus.empty())
      return createStringError("the CUDA driver offers no device");
    return driver.check(status, "list the GPUs");
  }

  cuda::Driver driver;
};

} // namespace

Expected<std::unique_ptr<Function>> CudaGpu::load(StringRef image,
                                                  StringRef name,
                                                  uint32_t sharedBytes,
                                                  uint32_t ctas) {
  Expected<LoadedKernel> kernel =
      loadKernel(image.data(), name.str(), sharedBytes);
  if (!kernel)
    return kernel.takeError();
  // A kernel has to ask for more than 48 KiB.
  if (kernel->sharedBytes > int64_t{48} * 1024)
    if (Error error = whileCurrent("reserve shared memory", [&] {
          return driver.cuFuncSetAttribute(kernel->handle,
                                           cuda::functionDynamicShared,
                                           static_cast<int>(sharedBytes));
        }))
      return error;
  // And for clusters of more than 8 CTAs.
  if (ctas > 8)
    if (Error error = whileCurrent("allow clusters of more than 8 CTAs", [&] {
          return driver.cuFuncSetAttribute(kernel->handle,
                                           cuda::functionLargeClusters, 1);
        }))
      return error;
  return std::make_unique<CudaFunction>(*this, *kernel, ctas);
}

Platform &cudaPlatform() {
  // Never destroyed, since arrays may be freed while the process exits.
  static auto *platform = new CudaPlatform;
  return *platform;
}

} // namespace tilewright::runtime
