//===- DriverGpu.h - What CUDA's and HIP's GPUs have in common --*- C++ -*-===//
//
// HIP's API follows CUDA's driver API call for call, under other names. A
// vendor lists its functions, and says how a thread chooses a GPU, what a GPU
// is like and how a kernel starts.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_RUNTIME_DRIVERGPU_H
#define TILEWRIGHT_LIB_RUNTIME_DRIVERGPU_H

#include "tilewright/Runtime/Gpu.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <bit>

namespace tilewright::runtime {

/// The functions and constants that both drivers have. Each function returns a
/// status, which is 0 for success.
template <typename Address>
struct CommonApi {
  int (*deviceAttribute)(int *value, int attribute, int device);
  int (*synchronize)();
  int (*loadModule)(void **module, const void *image);
  int (*getFunction)(void **function, void *module, const char *name);
  int (*functionAttribute)(int *value, int attribute, void *function);
  int (*allocate)(Address *, size_t bytes);
  int (*release)(Address);
  int (*copyIn)(Address, const void *, size_t bytes);
  int (*copyOut)(void *, Address, size_t bytes);
  int (*enqueueCopy)(Address to, Address from, size_t bytes, void *stream);
  int (*enqueueFill)(Address, unsigned char, size_t bytes, void *stream);
  int (*createEvent)(void **event, unsigned flags);
  int (*recordEvent)(void *event, void *stream);
  int (*awaitEvent)(void *event);
  int (*timeEvents)(float *milliseconds, void *start, void *end);
  int (*releaseEvent)(void *event);

  /// The numbers of attributes.
  int deviceMajor, deviceMinor, deviceProcessors, deviceProcessorThreads,
      deviceWarpSize, deviceSharedBytes, deviceRegisters, deviceClock,
      deviceMemoryClock, deviceMemoryBusBits, functionMaxThreads,
      functionStaticShared;
};

/// What a driver says of a kernel that it has loaded.
struct LoadedKernel {
  void *module = nullptr, *handle = nullptr;
  int maxThreads = 0, processors = 0;
  /// Static and dynamic together.
  int64_t sharedBytes = 0;
};

class DriverFunction : public Function {
public:
  explicit DriverFunction(const LoadedKernel &kernel) : kernel(kernel) {}

  int64_t countProcessors(const launch::Grid &) const final {
    return kernel.processors;
  }

  llvm::Error launch(const LaunchConfig &config, void **parameters) final {
    // The driver's limit accounts for the registers that each thread uses.
    if (int64_t{config.threads} > kernel.maxThreads)
      return llvm::make_error<ResourceError>("threads", config.threads,
                                             kernel.maxThreads);
    return start(config, parameters);
  }

protected:
  virtual llvm::Error start(const LaunchConfig &config, void **parameters) = 0;

  const LoadedKernel kernel;
};

template <typename Address>
class DriverGpu : public Gpu {
public:
  DriverGpu(const CommonApi<Address> &api, int handle)
      : handle(handle), api(api) {}

  /// Runs `calls`, which returns a status, with this GPU as the thread's. An
  /// error reads "cannot <action>: <cause>".
  virtual llvm::Error whileCurrent(const char *action,
                                   llvm::function_ref<int()> calls) = 0;

  llvm::Expected<GpuProperties> properties() final {
    GpuProperties result;
    int major = 0, minor = 0;
    int status = readNames(result);
    for (auto [field, attribute] :
         {std::pair{&major, api.deviceMajor},
          {&minor, api.deviceMinor},
          {&result.multiprocessors, api.deviceProcessors},
          {&result.multiprocessorThreads, api.deviceProcessorThreads},
          {&result.warpSize, api.deviceWarpSize},
          {&result.sharedBytes, api.deviceSharedBytes},
          {&result.registers, api.deviceRegisters},
          {&result.clockKHz, api.deviceClock},
          {&result.memoryClockKHz, api.deviceMemoryClock},
          {&result.memoryBusBits, api.deviceMemoryBusBits}})
      if (!status)
        status = api.deviceAttribute(field, attribute, handle);
    if (status)
      return check(status, "query the GPU");
    result.capability = 10 * major + minor;
    return result;
  }

  llvm::Error synchronize() final {
    return whileCurrent("finish the GPU's work", api.synchronize);
  }

  llvm::Expected<uint64_t> allocate(size_t bytes) final {
    Address address{};
    if (llvm::Error error = whileCurrent("allocate GPU memory", [&] {
          return api.allocate(&address, std::max<size_t>(bytes, 1));
        }))
      return error;
    return std::bit_cast<uint64_t>(address);
  }

  llvm::Error release(uint64_t address) final {
    return whileCurrent("free GPU memory",
                        [&] { return api.release(at(address)); });
  }

  llvm::Error copyIn(uint64_t to, const void *from, size_t bytes) final {
    if (llvm::Error error = synchronize())
      return error;
    if (llvm::Error error = whileCurrent("copy to the GPU", [&] {
          return bytes ? api.copyIn(at(to), from, bytes) : 0;
        }))
      return error;
    // The driver returns once it has staged the data, before it has arrived.
    return synchronize();
  }

  llvm::Error copyOut(void *to, uint64_t from, size_t bytes) final {
    if (llvm::Error error = synchronize())
      return error;
    return whileCurrent("copy from the GPU", [&] {
      return bytes ? api.copyOut(to, at(from), bytes) : 0;
    });
  }

  llvm::Error enqueueZero(uint64_t address, size_t bytes, void *stream) final {
    return whileCurrent("zero GPU memory", [&] {
      return bytes ? api.enqueueFill(at(address), 0, bytes, stream) : 0;
    });
  }

  llvm::Error enqueueCopy(uint64_t to, uint64_t from, size_t bytes,
                          void *stream) final {
    return whileCurrent("copy on the GPU", [&] {
      return bytes ? api.enqueueCopy(at(to), at(from), bytes, stream) : 0;
    });
  }

  llvm::Expected<void *> recordEvent(void *stream) final {
    void *event = nullptr;
    if (llvm::Error error = whileCurrent("record an event", [&] {
          int status = api.createEvent(&event, 0);
          return status ? status : api.recordEvent(event, stream);
        }))
      return error;
    return event;
  }

  llvm::Expected<float> millisecondsBetween(void *start, void *end) final {
    float milliseconds = 0;
    if (llvm::Error error = whileCurrent("time the GPU's work", [&] {
          int status = api.awaitEvent(end);
          return status ? status : api.timeEvents(&milliseconds, start, end);
        }))
      return error;
    return milliseconds;
  }

  llvm::Error releaseEvent(void *event) final {
    return whileCurrent("free an event",
                        [&] { return api.releaseEvent(event); });
  }

  /// The driver's number for this GPU.
  const int handle;

protected:
  virtual llvm::Error check(int status, const char *action) const = 0;
  /// Fills in the properties that are text, and gives a status.
  virtual int readNames(GpuProperties &properties) const = 0;

  /// Also checks that the GPU has the shared memory.
  llvm::Expected<LoadedKernel> loadKernel(const void *image,
                                          const std::string &name,
                                          uint32_t dynamicBytes) {
    LoadedKernel kernel;
    int staticBytes = 0, limit = 0;
    if (llvm::Error error = whileCurrent("load the kernel", [&] {
          int status = api.loadModule(&kernel.module, image);
          if (!status)
            status =
                api.getFunction(&kernel.handle, kernel.module, name.c_str());
          if (!status)
            status = api.functionAttribute(
                &kernel.maxThreads, api.functionMaxThreads, kernel.handle);
          if (!status)
            status = api.functionAttribute(
                &staticBytes, api.functionStaticShared, kernel.handle);
          if (!status)
            status = api.deviceAttribute(&limit, api.deviceSharedBytes, handle);
          if (!status)
            status = api.deviceAttribute(&kernel.processors,
                                         api.deviceProcessors, handle);
          return status;
        }))
      return error;
    kernel.sharedBytes = int64_t{dynamicBytes} + staticBytes;
    if (kernel.sharedBytes > limit)
      return llvm::make_error<ResourceError>("shared memory",
                                             kernel.sharedBytes, limit);
    return kernel;
  }

private:
  static Address at(uint64_t address) {
    return std::bit_cast<Address>(address);
  }

  const CommonApi<Address> api;
};

} // namespace tilewright::runtime

#endif // TILEWRIGHT_LIB_RUNTIME_DRIVERGPU_H
