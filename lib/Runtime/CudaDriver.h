//===- CudaDriver.h - The part of CUDA's driver API that we use -*- C++ -*-===//
//
// Declared here, so that building needs no CUDA toolkit. Where there is one,
// unittests/Runtime/CudaDriverTest.cpp holds every line against cuda.h.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_RUNTIME_CUDADRIVER_H
#define TILEWRIGHT_LIB_RUNTIME_CUDADRIVER_H

#include "llvm/Support/Error.h"

#include <cstddef>
#include <cstdint>

/// Each entry is a symbol of libcuda and its parameters. All return a status,
/// which is 0 for success. Handles are `void *`, and enumerations `int`.
#define TILEWRIGHT_CUDA_FUNCTIONS(X)                                           \
  X(cuInit, unsigned)                                                          \
  X(cuDriverGetVersion, int *)                                                 \
  X(cuGetErrorName, int, const char **)                                        \
  X(cuGetErrorString, int, const char **)                                      \
  X(cuDeviceGetCount, int *)                                                   \
  X(cuDeviceGet, int *, int)                                                   \
  X(cuDeviceGetName, char *, int, int)                                         \
  X(cuDeviceGetAttribute, int *, int, int)                                     \
  X(cuDevicePrimaryCtxRetain, void **, int)                                    \
  X(cuCtxGetCurrent, void **)                                                  \
  X(cuCtxGetDevice, int *)                                                     \
  X(cuCtxSetCurrent, void *)                                                   \
  X(cuCtxSynchronize, void)                                                    \
  X(cuModuleLoadData, void **, const void *)                                   \
  X(cuModuleUnload, void *)                                                    \
  X(cuStreamIsCapturing, void *, int *)                                        \
  X(cuModuleGetFunction, void **, void *, const char *)                        \
  X(cuFuncGetAttribute, int *, int, void *)                                    \
  X(cuFuncSetAttribute, void *, int, int)                                      \
  X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    unsigned, unsigned, void *, void **, void **)                              \
  X(cuLaunchKernelEx, void *, void *, void **, void **)                        \
  X(cuTensorMapEncodeTiled, void *, int, uint32_t, void *, const uint64_t *,   \
    const uint64_t *, const uint32_t *, const uint32_t *, int, int, int, int)  \
  X(cuTensorMapEncodeIm2col, void *, int, uint32_t, void *, const uint64_t *,  \
    const uint64_t *, const int *, const int *, uint32_t, uint32_t,            \
    const uint32_t *, int, int, int, int)                                      \
  X(cuMemAlloc_v2, unsigned long long *, size_t)                               \
  X(cuMemFree_v2, unsigned long long)                                          \
  X(cuMemAllocAsync, unsigned long long *, size_t, void *)                     \
  X(cuMemFreeAsync, unsigned long long, void *)                                \
  X(cuMemcpyHtoD_v2, unsigned long long, const void *, size_t)                 \
  X(cuMemcpyDtoH_v2, void *, unsigned long long, size_t)                       \
  X(cuMemcpyDtoDAsync_v2, unsigned long long, unsigned long long, size_t,      \
    void *)                                                                    \
  X(cuMemsetD8Async, unsigned long long, unsigned char, size_t, void *)        \
  X(cuEventCreate, void **, unsigned)                                          \
  X(cuEventDestroy_v2, void *)                                                 \
  X(cuEventRecord, void *, void *)                                             \
  X(cuEventSynchronize, void *)                                                \
  X(cuEventElapsedTime, float *, void *, void *)

/// Each entry is our name, cuda.h's name and the value.
#define TILEWRIGHT_CUDA_CONSTANTS(X)                                           \
  X(deviceWarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                         \
  X(deviceRegisters, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 12)          \
  X(deviceClock, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                           \
  X(deviceProcessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)            \
  X(deviceMemoryClock, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)              \
  X(deviceMemoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)      \
  X(deviceProcessorThreads,                                                    \
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                    \
  X(deviceMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)             \
  X(deviceMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)             \
  X(deviceSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,  \
    97)                                                                        \
  X(launchCooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                     \
  X(launchDependent, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
  X(mapU8, CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                   \
  X(mapU16, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                 \
  X(mapU32, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                 \
  X(mapI32, CU_TENSOR_MAP_DATA_TYPE_INT32, 3)                                  \
  X(mapU64, CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                                 \
  X(mapI64, CU_TENSOR_MAP_DATA_TYPE_INT64, 5)                                  \
  X(mapF16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)                                \
  X(mapF32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 7)                                \
  X(mapF64, CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8)                                \
  X(mapPaddedFP4, CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, 14)                   \
  X(mapBF16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 9)                              \
  X(mapNotInterleaved, CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                       \
  X(mapUnswizzled, CU_TENSOR_MAP_SWIZZLE_NONE, 0)                              \
  X(mapSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B, 1)                                \
  X(mapSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B, 2)                                \
  X(mapSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B, 3)                              \
  X(mapPromotes128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                     \
  X(mapFillsZero, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)                        \
  X(mapFillsNaN, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA, 1)         \
  X(functionMaxThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)            \
  X(functionStaticShared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)              \
  X(functionDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(functionLargeClusters,                                                     \
    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)

namespace tilewright::runtime::cuda {

#define TILEWRIGHT_DEFINE(name, original, value) constexpr int name = value;
TILEWRIGHT_CUDA_CONSTANTS(TILEWRIGHT_DEFINE)
#undef TILEWRIGHT_DEFINE

/// CUlaunchAttribute.
struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

/// CUlaunchConfig.
struct LaunchSettings {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

struct Driver {
#define TILEWRIGHT_DEFINE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  TILEWRIGHT_CUDA_FUNCTIONS(TILEWRIGHT_DEFINE)
#undef TILEWRIGHT_DEFINE

  /// Opens and initialises libcuda.
  static llvm::Expected<Driver> open();

  /// Turns a status into an error that reads "cannot <action>: <cause>".
  llvm::Error check(int status, const char *action) const {
    return status == 0 ? llvm::Error::success() : describe(status, action);
  }

private:
  llvm::Error describe(int status, const char *action) const;
};

} // namespace tilewright::runtime::cuda

#endif // TILEWRIGHT_LIB_RUNTIME_CUDADRIVER_H
