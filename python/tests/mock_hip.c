//===- mock_hip.c - A libamdhip64 with three GPUs that run nothing --------===//
//
// Is declared by HIP's own headers. Reads each code object's metadata, holds
// every launch against it, and records the last in `mockLaunch`, with the
// arguments laid out as the metadata says. The GPUs are a gfx942, a gfx950 and
// a gfx1250.
//
//===----------------------------------------------------------------------===//

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include <elf.h>
#include <stdio.h>
#include <string.h>

static const struct {
  const char *processor;
  int flag, waveSize, sharedKiB, major, minor;
} gpus[] = {{"gfx942", 0x4c, 64, 64, 9, 4},
            {"gfx950", 0x4f, 64, 160, 9, 5},
            {"gfx1250", 0x49, 32, 320, 12, 5}};

typedef const unsigned char *Packed;

/// A module, and its one function. Like HIP, it keeps no copy of the image.
struct ihipModule_t {
  int device;
  Packed kernels, kernel;
  int sizes[32];
};

static _Thread_local int current;
static _Thread_local hipError_t lastError;
static _Thread_local const char *complaint;
static int started;

// Read and written by the tests.
struct {
  uint64_t count, device, grid[3], threads, sharedBytes, stream, cooperative;
  unsigned char arguments[256];
} mockLaunch;
/// The bytes of each argument that the next module's kernel will be given.
int mockSizes[32];
int mockModules, mockAllocations, mockEvents, mockSharedLimit;
static uint64_t now;

#define REQUIRE(condition, status)                                             \
  if (!(condition))                                                            \
  return complaint = #condition, lastError = status

// MessagePack, in which the metadata is written.

typedef struct {
  /// A number, the bytes of a string, or the items of an array or a map.
  uint64_t value;
  enum { scalar, text, items } kind;
  Packed body;
} Head;

static Head sized(Packed at, int bytes, int kind, int scale) {
  uint64_t value = 0;
  for (int i = 1; i <= bytes; ++i)
    value = value << 8 | at[i];
  return (Head){value * scale, kind, at + 1 + bytes};
}

static Head headOf(Packed at) {
  int tag = *at;
  if (tag < 0x80 || tag == 0xc2 || tag == 0xc3)
    return (Head){tag < 0x80 ? tag : tag & 1, scalar, at + 1};
  if (tag < 0xa0)
    return (Head){(tag & 15) * (tag < 0x90 ? 2 : 1), items, at + 1};
  if (tag < 0xc0)
    return (Head){tag & 31, text, at + 1};
  if (tag >= 0xcc && tag <= 0xcf)
    return sized(at, 1 << (tag - 0xcc), scalar, 1);
  if (tag >= 0xd9 && tag <= 0xdb)
    return sized(at, 1 << (tag - 0xd9), text, 1);
  if (tag >= 0xdc && tag <= 0xdf)
    return sized(at, tag & 1 ? 4 : 2, items, tag < 0xde ? 1 : 2);
  abort();
}

static Packed skip(Packed at) {
  Head head = headOf(at);
  at = head.body + (head.kind == text ? head.value : 0);
  for (uint64_t i = 0; head.kind == items && i < head.value; ++i)
    at = skip(at);
  return at;
}

/// Null past the last.
static Packed item(Packed list, uint64_t index) {
  if (!list || index >= headOf(list).value)
    return NULL;
  Packed at = headOf(list).body;
  while (index--)
    at = skip(at);
  return at;
}

static int startsWith(Packed at, const char *start) {
  Head head = headOf(at);
  return head.value >= strlen(start) &&
         !memcmp(head.body, start, strlen(start));
}

static int equals(Packed at, const char *wanted) {
  return headOf(at).value == strlen(wanted) && startsWith(at, wanted);
}

static Packed field(Packed map, const char *key) {
  for (int i = 0; item(map, i); i += 2)
    if (equals(item(map, i), key))
      return item(map, i + 1);
  return NULL;
}

static uint64_t number(Packed map, const char *key) {
  return headOf(field(map, key)).value;
}

static Packed metadataOf(const Elf64_Ehdr *header) {
  enum { metadataNote = 32 };
  Packed image = (Packed)header;
  const Elf64_Phdr *segments = (const Elf64_Phdr *)(image + header->e_phoff);
  for (int i = 0; i < header->e_phnum; ++i) {
    const Elf64_Nhdr *note = (const Elf64_Nhdr *)(image + segments[i].p_offset);
    if (segments[i].p_type == PT_NOTE && note->n_type == metadataNote)
      return (Packed)(note + 1) + ((note->n_namesz + 3) & ~3u);
  }
  return NULL;
}

// HIP.

hipError_t hipInit(unsigned flags) {
  started = !flags && !getenv("MOCK_NO_HIP_DEVICE");
  REQUIRE(started, hipErrorNoDevice);
  return hipSuccess;
}

const char *hipGetErrorName(hipError_t status) {
  static _Thread_local char name[32];
  snprintf(name, sizeof name, "mockError%d", status);
  return name;
}

const char *hipGetErrorString(hipError_t status) { return complaint; }

hipError_t hipGetLastError(void) {
  hipError_t status = lastError;
  lastError = hipSuccess;
  return status;
}

hipError_t hipGetDeviceCount(int *count) {
  REQUIRE(started, hipErrorNotInitialized);
  *count = 3;
  return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
  *device = current;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  REQUIRE(device >= 0 && device < 3, hipErrorInvalidDevice);
  current = device;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  memset(properties, 0xFF, sizeof *properties);
  sprintf(properties->name, "Mock Instinct %d", device);
  sprintf(properties->gcnArchName, "%s:sramecc+:xnack-",
          gpus[device].processor);
  return hipSuccess;
}

static int sharedLimit(int device) {
  return mockSharedLimit ? mockSharedLimit : gpus[device].sharedKiB << 10;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute,
                                 int device) {
  const int values[128] = {
      [hipDeviceAttributeWarpSize] = gpus[device].waveSize,
      [hipDeviceAttributeMaxRegistersPerBlock] = 65536,
      [hipDeviceAttributeClockRate] = 2100000,
      [hipDeviceAttributeMultiprocessorCount] = 304,
      [hipDeviceAttributeMaxThreadsPerMultiProcessor] = 2048,
      [hipDeviceAttributeMemoryClockRate] = 1300000,
      [hipDeviceAttributeMemoryBusWidth] = 8192,
      [hipDeviceAttributeComputeCapabilityMajor] = gpus[device].major,
      [hipDeviceAttributeComputeCapabilityMinor] = gpus[device].minor,
      [hipDeviceAttributeMaxSharedMemoryPerBlock] = sharedLimit(device)};
  REQUIRE(attribute < 128 && values[attribute], hipErrorInvalidValue);
  *value = values[attribute];
  return hipSuccess;
}

hipError_t hipDeviceSynchronize(void) { return hipSuccess; }

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  const Elf64_Ehdr *header = image;
  REQUIRE(!memcmp(image, ELFMAG, SELFMAG), hipErrorInvalidImage);
  REQUIRE(header->e_machine == EM_AMDGPU, hipErrorInvalidImage);
  REQUIRE(header->e_type == ET_DYN && metadataOf(header), hipErrorInvalidImage);
  REQUIRE((header->e_flags & 0xFF) == gpus[current].flag,
          hipErrorNoBinaryForGpu);
  *module = malloc(sizeof **module);
  **module = (struct ihipModule_t){current,
                                   field(metadataOf(header), "amdhsa.kernels")};
  memcpy((*module)->sizes, mockSizes, sizeof mockSizes);
  ++mockModules;
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  free(module);
  --mockModules;
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module,
                                const char *name) {
  for (int i = 0; item(module->kernels, i); ++i)
    if (equals(field(item(module->kernels, i), ".name"), name))
      module->kernel = item(module->kernels, i);
  REQUIRE(module->kernel, hipErrorNotFound);
  *function = (hipFunction_t)module;
  return hipSuccess;
}

hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attribute,
                               hipFunction_t function) {
  Packed kernel = ((hipModule_t)function)->kernel;
  int isThreads = attribute == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
  REQUIRE(isThreads || attribute == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
          hipErrorInvalidValue);
  *value = (int)number(kernel, isThreads ? ".max_flat_workgroup_size"
                                         : ".group_segment_fixed_size");
  return hipSuccess;
}

static hipError_t layOutArguments(hipModule_t module, void **parameters) {
  Packed arguments = field(module->kernel, ".args"), argument;
  uint64_t end = 0;
  int count = 0;
  for (; (argument = item(arguments, count)); ++count) {
    if (startsWith(field(argument, ".value_kind"), "hidden_"))
      break;
    uint64_t size = number(argument, ".size");
    uint64_t offset = number(argument, ".offset");
    REQUIRE(count < 31 && size == module->sizes[count], hipErrorInvalidValue);
    REQUIRE(offset == (end + size - 1) / size * size, hipErrorInvalidValue);
    memcpy(mockLaunch.arguments + offset, parameters[count], size);
    end = offset + size;
  }
  REQUIRE(!module->sizes[count], hipErrorInvalidValue);
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y,
                                 unsigned z, unsigned threads, unsigned height,
                                 unsigned depth, unsigned sharedBytes,
                                 hipStream_t stream, void **parameters,
                                 void **extra) {
  hipModule_t module = (hipModule_t)function;
  Packed kernel = module->kernel;
  Packed required = item(field(kernel, ".reqd_workgroup_size"), 0);
  uint64_t wave = number(kernel, ".wavefront_size");
  uint64_t staticBytes = number(kernel, ".group_segment_fixed_size");
  REQUIRE(module->device == current, hipErrorInvalidHandle);
  REQUIRE(x && y && z && height == 1 && depth == 1 && !extra,
          hipErrorInvalidValue);
  REQUIRE((uint64_t)x * threads <= UINT32_MAX, hipErrorInvalidConfiguration);
  REQUIRE(wave == gpus[current].waveSize && threads % wave == 0,
          hipErrorInvalidValue);
  REQUIRE(threads <= number(kernel, ".max_flat_workgroup_size"),
          hipErrorLaunchFailure);
  REQUIRE(!required || threads == headOf(required).value, hipErrorInvalidValue);
  REQUIRE(staticBytes + sharedBytes <= sharedLimit(current),
          hipErrorInvalidValue);
  mockLaunch = (__typeof__(mockLaunch)){
      mockLaunch.count + 1, current,          {x, y, z}, threads,
      sharedBytes,          (uintptr_t)stream};
  now += x;
  return layOutArguments(module, parameters);
}

hipError_t
hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned x, unsigned y,
                                 unsigned z, unsigned threads, unsigned height,
                                 unsigned depth, unsigned sharedBytes,
                                 hipStream_t stream, void **parameters) {
  REQUIRE((uint64_t)x * y * z * threads <= 304 * 2048,
          hipErrorCooperativeLaunchTooLarge);
  hipError_t status =
      hipModuleLaunchKernel(function, x, y, z, threads, height, depth,
                            sharedBytes, stream, parameters, NULL);
  mockLaunch.cooperative = 1;
  return status;
}

hipError_t hipMalloc(void **address, size_t bytes) {
  REQUIRE(bytes <= 1 << 20 && !posix_memalign(address, 256, bytes),
          hipErrorOutOfMemory);
  ++mockAllocations;
  return hipSuccess;
}

hipError_t hipFree(void *address) {
  free(address);
  --mockAllocations;
  return hipSuccess;
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
  return hipSuccess;
}

hipError_t hipMemcpyDtoH(void *to, hipDeviceptr_t from, size_t bytes) {
  return hipMemcpyHtoD(to, from, bytes);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from,
                              size_t bytes, hipStream_t stream) {
  mockLaunch.stream = (uintptr_t)stream;
  return hipMemcpyHtoD(to, from, bytes);
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value,
                            size_t bytes, hipStream_t stream) {
  mockLaunch.stream = (uintptr_t)stream;
  memset(to, value, bytes);
  return hipSuccess;
}

// A launch takes 1 ms for each program along its grid's first axis.
struct ihipEvent_t {
  uint64_t time;
};

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  REQUIRE(flags == hipEventDefault, hipErrorInvalidValue);
  *event = malloc(sizeof **event);
  ++mockEvents;
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  event->time = now;
  return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  REQUIRE(event, hipErrorInvalidHandle);
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start,
                               hipEvent_t end) {
  *milliseconds = end->time - start->time;
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  free(event);
  --mockEvents;
  return hipSuccess;
}
