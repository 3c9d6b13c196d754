//===- HipDriver.h - The part of HIP's API that we use ----------*- C++ -*-===//
//
// Declared here, so that building needs no ROCm. Where there are HIP's headers,
// unittests/Runtime/HipDriverTest.cpp holds every line against them.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_RUNTIME_HIPDRIVER_H
#define TILEWRIGHT_LIB_RUNTIME_HIPDRIVER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <cstddef>

/// Each entry is a symbol of libamdhip64 from HIP 6 on, and its type. An `int`
/// result is a status, which is 0 for success. Handles are `void *`, and
/// enumerations `int`.
#define TILEWRIGHT_HIP_FUNCTIONS(X)                                            \
  X(hipInit, int(unsigned))                                                    \
  X(hipGetErrorName, const char *(int))                                        \
  X(hipGetErrorString, const char *(int))                                      \
  X(hipGetLastError, int())                                                    \
  X(hipGetDeviceCount, int(int *))                                             \
  X(hipGetDevice, int(int *))                                                  \
  X(hipSetDevice, int(int))                                                    \
  X(hipGetDevicePropertiesR0600, int(void *, int))                             \
  X(hipDeviceGetAttribute, int(int *, int, int))                               \
  X(hipDeviceSynchronize, int())                                               \
  X(hipModuleLoadData, int(void **, const void *))                             \
  X(hipModuleGetFunction, int(void **, void *, const char *))                  \
  X(hipFuncGetAttribute, int(int *, int, void *))                              \
  X(hipModuleLaunchKernel,                                                     \
    int(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
        unsigned, void *, void **, void **))                                   \
  X(hipModuleLaunchCooperativeKernel,                                          \
    int(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
        unsigned, void *, void **))                                            \
  X(hipMalloc, int(void **, size_t))                                           \
  X(hipFree, int(void *))                                                      \
  X(hipMemcpyHtoD, int(void *, const void *, size_t))                          \
  X(hipMemcpyDtoH, int(void *, void *, size_t))                                \
  X(hipMemcpyDtoDAsync, int(void *, void *, size_t, void *))                   \
  X(hipMemsetD8Async, int(void *, unsigned char, size_t, void *))              \
  X(hipEventCreateWithFlags, int(void **, unsigned))                           \
  X(hipEventDestroy, int(void *))                                              \
  X(hipEventRecord, int(void *, void *))                                       \
  X(hipEventSynchronize, int(void *))                                          \
  X(hipEventElapsedTime, int(float *, void *, void *))

/// Each entry is our name, the headers' name and the value.
#define TILEWRIGHT_HIP_CONSTANTS(X)                                            \
  X(noDevice, hipErrorNoDevice, 100)                                           \
  X(deviceClock, hipDeviceAttributeClockRate, 5)                               \
  X(deviceMajor, hipDeviceAttributeComputeCapabilityMajor, 23)                 \
  X(deviceProcessorThreads, hipDeviceAttributeMaxThreadsPerMultiProcessor, 57) \
  X(deviceMemoryBusBits, hipDeviceAttributeMemoryBusWidth, 59)                 \
  X(deviceMemoryClock, hipDeviceAttributeMemoryClockRate, 60)                  \
  X(deviceMinor, hipDeviceAttributeComputeCapabilityMinor, 61)                 \
  X(deviceProcessors, hipDeviceAttributeMultiprocessorCount, 63)               \
  X(deviceRegisters, hipDeviceAttributeMaxRegistersPerBlock, 71)               \
  X(deviceSharedBytes, hipDeviceAttributeMaxSharedMemoryPerBlock, 74)          \
  X(deviceWarpSize, hipDeviceAttributeWarpSize, 87)                            \
  X(functionMaxThreads, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)           \
  X(functionStaticShared, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)

namespace tilewright::runtime::hip {

#define TILEWRIGHT_DEFINE(name, original, value) constexpr int name = value;
TILEWRIGHT_HIP_CONSTANTS(TILEWRIGHT_DEFINE)
#undef TILEWRIGHT_DEFINE

/// The text in hipDeviceProp_tR0600.
struct alignas(8) DeviceProperties {
  char name[256], between[904], architecture[256], after[56];
};

struct Driver {
#define TILEWRIGHT_DEFINE(name, type) std::add_pointer_t<type> name = nullptr;
  TILEWRIGHT_HIP_FUNCTIONS(TILEWRIGHT_DEFINE)
#undef TILEWRIGHT_DEFINE

  /// Opens and initialises the first of `libraries` that loads.
  static llvm::Expected<Driver> open(llvm::ArrayRef<std::string> libraries);

  /// Turns a status into an error that reads "cannot <action>: <cause>".
  llvm::Error check(int status, const char *action) const;
};

} // namespace tilewright::runtime::hip

#endif // TILEWRIGHT_LIB_RUNTIME_HIPDRIVER_H
