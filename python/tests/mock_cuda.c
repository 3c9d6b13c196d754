//===- mock_cuda.c - A libcuda with two GPUs that run nothing -------------===//
//
// Keeps the rules of the driver API that a launcher can break: start-up, a
// current context for each thread, handles that belong to one context, and
// asking for large shared memory and clusters. It records the last launch in
// `mockLaunch`. GPU 0 has compute capability 9.0, and GPU 1 has 8.6.
//
//===----------------------------------------------------------------------===//

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  invalidValue = 1,
  outOfMemory = 2,
  notInitialized = 3,
  noDevice = 100,
  invalidImage = 200,
  invalidContext = 201,
  invalidHandle = 400,
  notFound = 500,
  invalidClusterSize = 912
};

typedef struct {
  int device;
} Context;

/// A module, and its one function.
typedef struct {
  Context *context;
  int dynamicBytes;
  int ctas, allowsLargeClusters;
} Module;

static Context contexts[2] = {{0}, {1}};
static _Thread_local Context *current;
static int started;

// Read and written by the tests.
struct {
  uint64_t count, device, grid[3], threads, sharedBytes, stream, values[16];
  /// A bit for the ID of each attribute that was on.
  uint64_t attributes;
} mockLaunch;
int mockSizes[16], mockMaxThreads = 1024, mockSharedLimit = 232448;
int mockLaunchStatus, mockModules, mockAllocations, mockEvents;
/// The stream whose launches go into a graph.
void *mockCapturing;
int mockMemoryLimit = 1 << 20, mockFills;
/// The size of the cluster that the next module's kernel declares.
int mockCtas = 1;
uint64_t mockClock;
int mockVersion = 13000, mockEncodings;
/// The arguments of the last encoding, with each list padded to five entries.
int64_t mockMap[38];
/// The first parameter that is a tensor map, if any, and its first two words.
int mockFirstMap = -1;
uint64_t mockMapWords[2];

#define REQUIRE(condition, status)                                             \
  if (!(condition))                                                            \
  return status

int cuInit(unsigned flags) {
  started = !flags && !getenv("MOCK_NO_DEVICE");
  return started ? 0 : noDevice;
}

int cuDriverGetVersion(int *version) {
  *version = mockVersion;
  return 0;
}

int cuGetErrorName(int status, const char **name) {
  static _Thread_local char text[32];
  snprintf(text, sizeof text, "MOCK_ERROR_%d", status);
  *name = text;
  return 0;
}

int cuGetErrorString(int status, const char **text) {
  *text = status == outOfMemory ? "out of memory" : "refused";
  return 0;
}

int cuDeviceGetCount(int *count) {
  *count = 2;
  return started ? 0 : notInitialized;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, size, "Mock GPU %d", device);
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  const int values[98] = {[10] = 32,
                          [12] = 65536,
                          [13] = 1980000,
                          [16] = 132,
                          [36] = 2619000,
                          [37] = 5120,
                          [75] = device ? 8 : 9,
                          [76] = device ? 6 : 0,
                          [97] = mockSharedLimit};
  REQUIRE(attribute < 98, invalidValue);
  *value = values[attribute];
  return 0;
}

int cuDevicePrimaryCtxRetain(Context **context, int device) {
  *context = &contexts[device];
  return 0;
}

int cuCtxGetCurrent(Context **context) {
  *context = current;
  return 0;
}

int cuCtxSetCurrent(Context *context) {
  current = context;
  return 0;
}

int cuCtxGetDevice(int *device) {
  REQUIRE(current, invalidContext);
  *device = current->device;
  return 0;
}

int mockWaits;

int cuCtxSynchronize(void) {
  ++mockWaits;
  return current ? 0 : invalidContext;
}

int cuModuleLoadData(Module **module, const void *image) {
  REQUIRE(current, invalidContext);
  REQUIRE(!memcmp(image, "\177ELF", 4), invalidImage);
  *module = malloc(sizeof(Module));
  **module = (Module){current, 48 * 1024, mockCtas, 0};
  ++mockModules;
  return 0;
}

int cuModuleUnload(Module *module) {
  REQUIRE(module->context == current, invalidHandle);
  free(module);
  --mockModules;
  return 0;
}

int cuStreamIsCapturing(void *stream, int *status) {
  *status = stream == mockCapturing;
  return 0;
}

int cuModuleGetFunction(Module **function, Module *module, const char *name) {
  *function = module;
  return *name ? 0 : notFound;
}

int cuFuncGetAttribute(int *value, int attribute, Module *function) {
  REQUIRE(function->context == current, invalidHandle);
  REQUIRE(attribute <= 1, invalidValue);
  *value = attribute == 0 ? mockMaxThreads : 0;
  return 0;
}

int cuFuncSetAttribute(Module *function, int attribute, int value) {
  if (attribute == 14) {
    function->allowsLargeClusters = value;
    return 0;
  }
  REQUIRE(attribute == 8 && value <= mockSharedLimit, invalidValue);
  function->dynamicBytes = value;
  return 0;
}

int cuLaunchKernel(Module *function, unsigned x, unsigned y, unsigned z,
                   unsigned threads, unsigned height, unsigned depth,
                   unsigned sharedBytes, void *stream, void **parameters,
                   void **extra) {
  REQUIRE(function->context == current, invalidHandle);
  REQUIRE(x && y && z && height == 1 && depth == 1 && !extra, invalidValue);
  REQUIRE(sharedBytes <= (unsigned)function->dynamicBytes, invalidValue);
  REQUIRE(x % function->ctas == 0, invalidClusterSize);
  REQUIRE(function->ctas <= 8 || function->allowsLargeClusters,
          invalidClusterSize);
  mockLaunch = (__typeof__(mockLaunch)){
      mockLaunch.count + 1, current->device,  {x, y, z}, threads,
      sharedBytes,          (uintptr_t)stream};
  for (int i = 0; i < 16 && mockSizes[i]; ++i)
    memcpy(&mockLaunch.values[i], parameters[i], mockSizes[i]);
  if (mockFirstMap >= 0)
    memcpy(mockMapWords, parameters[mockFirstMap], sizeof mockMapWords);
  mockClock += x;
  return mockLaunchStatus;
}

typedef struct {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  struct {
    int id, padding, value[16];
  } *attributes;
  unsigned count;
} Config;

int cuLaunchKernelEx(const Config *config, Module *function, void **parameters,
                     void **extra) {
  const unsigned *grid = config->grid, *block = config->block;
  int status = cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0],
                              block[1], block[2], config->sharedBytes,
                              config->stream, parameters, extra);
  for (unsigned i = 0; i < config->count; ++i)
    mockLaunch.attributes |= config->attributes[i].value[0]
                             << config->attributes[i].id;
  return status;
}

int cuTensorMapEncodeTiled(uint64_t *map, int type, unsigned rank,
                           void *address, const uint64_t *shape,
                           const uint64_t *strides, const uint32_t *box,
                           const uint32_t *steps, int interleave, int swizzle,
                           int promotion, int fill) {
  REQUIRE(current, invalidContext);
  REQUIRE((uintptr_t)map % 64 == 0 && address && (uintptr_t)address % 16 == 0,
          invalidValue);
  const int64_t record[38] = {
      type, rank, (intptr_t)address, interleave, swizzle, promotion, fill};
  memcpy(mockMap, record, sizeof record);
  for (unsigned i = 0; i < rank; ++i) {
    REQUIRE(shape[i] && steps[i], invalidValue);
    mockMap[8 + i] = (int64_t)shape[i];
    mockMap[13 + i] = i + 1 < rank ? (int64_t)strides[i] : 0;
    mockMap[18 + i] = box[i];
    mockMap[23 + i] = steps[i];
  }
  map[0] = (uintptr_t)address;
  map[1] = UINT64_MAX;
  ++mockEncodings;
  return 0;
}

int cuTensorMapEncodeIm2col(uint64_t *map, int type, unsigned rank,
                            void *address, const uint64_t *shape,
                            const uint64_t *strides, const int *lower,
                            const int *upper, uint32_t channels,
                            uint32_t pixels, const uint32_t *steps,
                            int interleave, int swizzle, int promotion,
                            int fill) {
  const uint32_t box[5] = {channels, pixels};
  int status =
      cuTensorMapEncodeTiled(map, type, rank, address, shape, strides, box,
                             steps, interleave, swizzle, promotion, fill);
  mockMap[7] = 1;
  for (unsigned i = 0; i + 2 < rank; ++i) {
    REQUIRE((int64_t)shape[i + 1] + upper[i] > lower[i], invalidValue);
    mockMap[28 + i] = lower[i];
    mockMap[33 + i] = upper[i];
  }
  return status;
}

int cuMemAlloc_v2(void **address, size_t bytes) {
  REQUIRE(current, invalidContext);
  REQUIRE(bytes, invalidValue);
  REQUIRE(bytes <= (size_t)mockMemoryLimit &&
              !posix_memalign(address, 256, bytes),
          outOfMemory);
  ++mockAllocations;
  return 0;
}

int cuMemFree_v2(void *address) {
  REQUIRE(current, invalidContext);
  free(address);
  --mockAllocations;
  return 0;
}

int mockScratchBytes;

int cuMemAllocAsync(void **address, size_t bytes, void *stream) {
  mockScratchBytes = (int)bytes;
  return cuMemAlloc_v2(address, bytes);
}

int cuMemFreeAsync(void *address, void *stream) {
  return cuMemFree_v2(address);
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
  REQUIRE(current, invalidContext);
  memcpy(to, from, bytes);
  return 0;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes,
                         void *stream) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}

// Only the start of a large buffer is set, to save time.
int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream) {
  REQUIRE(current, invalidContext);
  memset(to, value, bytes < 4096 ? bytes : 4096);
  ++mockFills;
  return 0;
}

// A launch takes 1 ms for each program along its grid's first axis.
int cuEventCreate(uint64_t **event, unsigned flags) {
  REQUIRE(current && !flags, invalidContext);
  *event = malloc(sizeof(uint64_t));
  ++mockEvents;
  return 0;
}

int cuEventRecord(uint64_t *event, void *stream) {
  *event = mockClock;
  return 0;
}

int cuEventSynchronize(uint64_t *event) { return event ? 0 : invalidHandle; }

int cuEventElapsedTime(float *milliseconds, uint64_t *start, uint64_t *end) {
  *milliseconds = *end - *start;
  return 0;
}

int cuEventDestroy_v2(uint64_t *event) {
  free(event);
  --mockEvents;
  return 0;
}
