//===- Cuda.cpp - NVIDIA's GPUs, through the driver API -------------------===//
//
// Work runs in each GPU's primary context, which CUDA's runtime, and so
// PyTorch, shares. A context costs time and memory, so it is retained only when
// its GPU is first used.
//
// Modules are never unloaded: a captured graph may launch a kernel long after
// its owner has dropped it.
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"
#include "CudaTensorMaps.h"
#include "tilewright/Runtime/Gpu.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <atomic>

using namespace llvm;

namespace tilewright::runtime {

char ResourceError::ID;

void ResourceError::log(raw_ostream &os) const {
  os << "the kernel needs " << required << " of " << resource
     << ", but the device allows " << limit;
}

namespace {

class CudaGpu final : public Gpu {
public:
  CudaGpu(const cuda::Driver &driver, int handle)
      : driver(driver), handle(handle) {}

  /// Runs `calls`, which returns a driver status, in the primary context.
  template <typename Calls>
  Error inContext(const char *action, Calls calls) {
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
  Expected<GpuProperties> properties() override;

  Error synchronize() override {
    return inContext("finish the GPU's work", driver.cuCtxSynchronize);
  }

  Expected<uint64_t> allocate(size_t bytes) override {
    unsigned long long address = 0;
    if (Error error = inContext("allocate GPU memory", [&] {
          return driver.cuMemAlloc_v2(&address, std::max<size_t>(bytes, 1));
        }))
      return error;
    return address;
  }

  Error release(uint64_t address) override {
    return inContext("free GPU memory",
                     [&] { return driver.cuMemFree_v2(address); });
  }

  Error copyIn(uint64_t to, const void *from, size_t bytes) override {
    if (Error error = synchronize())
      return error;
    if (Error error = inContext("copy to the GPU", [&] {
          return bytes ? driver.cuMemcpyHtoD_v2(to, from, bytes) : 0;
        }))
      return error;
    // The driver returns once it has staged the data, before it has arrived.
    return synchronize();
  }

  Error copyOut(void *to, uint64_t from, size_t bytes) override {
    if (Error error = synchronize())
      return error;
    return inContext("copy from the GPU", [&] {
      return bytes ? driver.cuMemcpyDtoH_v2(to, from, bytes) : 0;
    });
  }

  Error enqueueZero(uint64_t address, size_t bytes, void *stream) override {
    return inContext("zero GPU memory", [&] {
      return bytes ? driver.cuMemsetD8Async(address, 0, bytes, stream) : 0;
    });
  }

  Error enqueueCopy(uint64_t to, uint64_t from, size_t bytes,
                    void *stream) override {
    return inContext("copy on the GPU", [&] {
      return bytes ? driver.cuMemcpyDtoDAsync_v2(to, from, bytes, stream) : 0;
    });
  }

  Expected<void *> recordEvent(void *stream) override {
    void *event = nullptr;
    if (Error error = inContext("record an event", [&] {
          int status = driver.cuEventCreate(&event, 0);
          return status ? status : driver.cuEventRecord(event, stream);
        }))
      return error;
    return event;
  }

  Expected<float> millisecondsBetween(void *start, void *end) override {
    float milliseconds = 0;
    if (Error error = inContext("time the GPU's work", [&] {
          int status = driver.cuEventSynchronize(end);
          return status ? status
                        : driver.cuEventElapsedTime(&milliseconds, start, end);
        }))
      return error;
    return milliseconds;
  }

  Error releaseEvent(void *event) override {
    return inContext("free an event",
                     [&] { return driver.cuEventDestroy_v2(event); });
  }

  const cuda::Driver &driver;
  const int handle;

private:
  std::atomic<void *> context = nullptr;
};

class CudaFunction final : public Function {
public:
  CudaFunction(CudaGpu &gpu, void *function, int maxThreads, uint32_t ctas,
               int processors)
      : gpu(gpu), function(function), maxThreads(maxThreads), ctas(ctas),
        processors(processors) {}

  int64_t countProcessors(const launch::Grid &) const override {
    return processors;
  }

  Error launch(const LaunchConfig &config, void **parameters) override {
    // The driver's limit accounts for the registers that each thread uses.
    if (config.threads > maxThreads)
      return make_error<ResourceError>("threads", config.threads, maxThreads);
    if (config.maps.empty())
      return start(config, parameters);
    // A SmallVector would lose the alignment on the heap.
    thread_local std::vector<EncodedMap> encoded;
    encoded.resize(config.maps.size());
    if (Error error = gpu.inContext("encode a tensor map", [&] {
          return encoder.encode(gpu.driver, config.maps, config.stream,
                                encoded);
        }))
      return error;
    for (auto [i, map] : enumerate(encoded))
      parameters[config.firstMap + i] = &map;
    return start(config, parameters);
  }

private:
  Error start(const LaunchConfig &config, void **parameters) {
    return gpu.inContext("launch the kernel", [&] {
      return config.scratchBytes ? enqueueWithScratch(config, parameters)
                                 : enqueue(config, parameters);
    });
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
    return gpu.driver.cuLaunchKernel(function, config.grid[0] * ctas,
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
    return gpu.driver.cuLaunchKernelEx(&settings, function, parameters,
                                       nullptr);
  }

  CudaGpu &gpu;
  void *function;
  uint32_t maxThreads;
  /// The driver's grid counts CTAs.
  uint32_t ctas;
  int processors;
  cuda::MapEncoder encoder;
};

class CudaPlatform final : public Platform {
public:
  CudaPlatform() {
    if (Error error = open()) {
      gpus.clear();
      absence = toString(std::move(error));
    }
  }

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
  void *function = nullptr;
  int maxThreads = 0, staticBytes = 0, limit = 0, processors = 0;
  if (Error error = inContext("load the kernel", [&] {
        void *module = nullptr;
        int status = driver.cuModuleLoadData(&module, image.data());
        if (!status)
          status =
              driver.cuModuleGetFunction(&function, module, name.str().c_str());
        if (!status)
          status = driver.cuFuncGetAttribute(
              &maxThreads, cuda::functionMaxThreads, function);
        if (!status)
          status = driver.cuFuncGetAttribute(
              &staticBytes, cuda::functionStaticShared, function);
        if (!status)
          status = driver.cuDeviceGetAttribute(&limit, cuda::deviceSharedBytes,
                                               handle);
        if (!status)
          status = driver.cuDeviceGetAttribute(&processors,
                                               cuda::deviceProcessors, handle);
        return status;
      }))
    return error;

  int64_t required = int64_t{sharedBytes} + staticBytes;
  if (required > limit)
    return make_error<ResourceError>("shared memory", required, limit);
  // A kernel has to ask for more than 48 KiB.
  if (required > int64_t{48} * 1024)
    if (Error error = inContext("reserve shared memory", [&] {
          return driver.cuFuncSetAttribute(function,
                                           cuda::functionDynamicShared,
                                           static_cast<int>(sharedBytes));
        }))
      return error;
  // And for clusters of more than 8 CTAs.
  if (ctas > 8)
    if (Error error = inContext("allow clusters of more than 8 CTAs", [&] {
          return driver.cuFuncSetAttribute(function,
                                           cuda::functionLargeClusters, 1);
        }))
      return error;
  return std::make_unique<CudaFunction>(*this, function, maxThreads, ctas,
                                        processors);
}

Expected<GpuProperties> CudaGpu::properties() {
  GpuProperties result;
  char name[256] = {};
  int major = 0, minor = 0;
  int status = driver.cuDeviceGetName(name, sizeof(name) - 1, handle);
  for (auto [field, attribute] :
       {std::pair{&major, cuda::deviceMajor},
        {&minor, cuda::deviceMinor},
        {&result.multiprocessors, cuda::deviceProcessors},
        {&result.warpSize, cuda::deviceWarpSize},
        {&result.sharedBytes, cuda::deviceSharedBytes},
        {&result.registers, cuda::deviceRegisters},
        {&result.clockKHz, cuda::deviceClock},
        {&result.memoryClockKHz, cuda::deviceMemoryClock},
        {&result.memoryBusBits, cuda::deviceMemoryBusBits}})
    if (!status)
      status = driver.cuDeviceGetAttribute(field, attribute, handle);
  if (status)
    return driver.check(status, "query the GPU");
  result.name = name;
  result.capability = 10 * major + minor;
  return result;
}

Platform &cudaPlatform() {
  // Never destroyed, since arrays may be freed while the process exits.
  static auto *platform = new CudaPlatform;
  return *platform;
}

} // namespace tilewright::runtime
