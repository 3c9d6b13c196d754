//===- launcher.h - What every exported kernel's launcher has -------------===//
//
// `tilewright compile` copies this into each bundle, ahead of the part that it
// writes from the launch recipes. It follows lib/Launch and lib/Runtime, and
// needs only C11 with GCC's builtins, and `dlopen`.
//
// A function that can fail returns a message, which is static, or else NULL.
//
//===----------------------------------------------------------------------===//

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The part written for a kernel defines these before this text.
#ifndef TW_PARAMETERS
#define TW_PARAMETERS 1
#define TW_MAPS 1
#define TW_BINARIES 1
#endif

#define TW_FUNCTION static inline __attribute__((unused))

//===----------------------------------------------------------------------===//
// The expressions of a recipe
//===----------------------------------------------------------------------===//

typedef struct {
  /// Each parameter is in the low bytes of its slot, and sign-extended.
  int64_t slots[TW_PARAMETERS];
  /// The size of each array; 0 if it is unknown.
  uint64_t bytes[TW_PARAMETERS];
  int64_t grid[3], processors;
  /// Set by overflow and by division by zero.
  bool failed;
} TwFacts;

/// Ends an expression.
TW_FUNCTION bool twHolds(TwFacts *f, int64_t value) {
  bool holds = value && !f->failed;
  f->failed = false;
  return holds;
}

#define TW_CHECKED(name, builtin)                                              \
  TW_FUNCTION int64_t name(TwFacts *f, int64_t a, int64_t b) {                 \
    int64_t result;                                                            \
    f->failed |= builtin(a, b, &result);                                       \
    return result;                                                             \
  }
TW_CHECKED(twAdd, __builtin_add_overflow)
TW_CHECKED(twSubtract, __builtin_sub_overflow)
TW_CHECKED(twMultiply, __builtin_mul_overflow)

TW_FUNCTION bool twCanDivide(TwFacts *f, int64_t a, int64_t b) {
  bool can = b && !(a == INT64_MIN && b == -1);
  f->failed |= !can;
  return can;
}

TW_FUNCTION int64_t twDivide(TwFacts *f, int64_t a, int64_t b) {
  return twCanDivide(f, a, b) ? a / b : 0;
}

TW_FUNCTION int64_t twRemainder(TwFacts *f, int64_t a, int64_t b) {
  return twCanDivide(f, a, b) ? a % b : 0;
}

TW_FUNCTION int64_t twCdiv(TwFacts *f, int64_t a, int64_t b) {
  return twCanDivide(f, a, b) ? a / b + (a % b && (a < 0) == (b < 0)) : 0;
}

TW_FUNCTION int64_t twMin(int64_t a, int64_t b) { return a < b ? a : b; }
TW_FUNCTION int64_t twMax(int64_t a, int64_t b) { return a > b ? a : b; }

TW_FUNCTION int64_t twApart(const TwFacts *f, int i, int j) {
  uint64_t a = (uint64_t)f->slots[i], b = (uint64_t)f->slots[j];
  return f->bytes[i] && f->bytes[j] &&
         (a + f->bytes[i] <= b || b + f->bytes[j] <= a);
}

TW_FUNCTION int64_t twWithin(const TwFacts *f, int i, int64_t most) {
  return f->bytes[i] && most > 0 && f->bytes[i] <= (uint64_t)most;
}

//===----------------------------------------------------------------------===//
// What a recipe makes of a launch
//===----------------------------------------------------------------------===//

/// Lists are innermost first, and `type` and `swizzle` are the driver's.
typedef struct {
  int type, swizzle, fillsNaN, rank, elementBits;
  bool isIm2col, isInferred;
  int64_t address, shape[5], strides[4];
  uint32_t box[5], steps[5];
  int lower[3], upper[3];
} TwMap;

typedef struct {
  uint32_t threads, sharedBytes, scratchBytes;
  bool takesGrid, cooperative, dependent;
  int64_t grid[3];
  int mapCount;
  TwMap maps[TW_MAPS];
  /// Why no binary can run this launch.
  const char *error;
} TwPlan;

/// Whether TMA takes `map`, whose expressions have just been evaluated.
TW_FUNCTION bool twBinds(TwFacts *f, const TwMap *map) {
  int64_t unit = map->elementBits == 4 ? 32 : 16;
  bool binds = map->address && map->address % unit == 0 &&
               (map->elementBits != 4 || map->shape[0] % 128 == 0);
  for (int i = 0; i < map->rank; ++i)
    binds &= map->shape[i] > 0 && map->shape[i] <= (int64_t)1 << 32;
  for (int i = 0; i + 1 < map->rank; ++i)
    binds &=
        (uint64_t)map->strides[i] >> 40 == 0 && map->strides[i] % unit == 0;
  return twHolds(f, binds);
}

/// The binaries of a target are together, from the one that assumes the most to
/// one that assumes nothing.
typedef struct {
  /// The compute capability, or 0 for one of AMD's.
  int capability;
  /// Whether later GPUs of the same major version run it too.
  bool isPortable, isLast;
  const unsigned char *image;
  const char *entry;
  uint32_t sharedBytes, ctas;
  /// Gives false if the binary assumes what is not so.
  bool (*plan)(TwFacts *, TwPlan *);
} TwBinary;

//===----------------------------------------------------------------------===//
// The drivers
//===----------------------------------------------------------------------===//

/// Each entry is our name, CUDA's, HIP's if it is needed, and the parameters.
#define TW_DRIVER(X)                                                           \
  X(init, "cuInit", "hipInit", unsigned)                                       \
  X(loadModule, "cuModuleLoadData", "hipModuleLoadData", void **,              \
    const void *)                                                              \
  X(unloadModule, "cuModuleUnload", "hipModuleUnload", void *)                 \
  X(getFunction, "cuModuleGetFunction", "hipModuleGetFunction", void **,       \
    void *, const char *)                                                      \
  X(launch, "cuLaunchKernel", "hipModuleLaunchKernel", void *, unsigned,       \
    unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,        \
    void **, void **)                                                          \
  X(launchTogether, NULL, "hipModuleLaunchCooperativeKernel", void *,          \
    unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
    void *, void **)                                                           \
  X(launchWith, "cuLaunchKernelEx", NULL, void *, void *, void **, void **)    \
  X(describe, "cuGetErrorString", NULL, int, const char **)                    \
  X(getVersion, "cuDriverGetVersion", NULL, int *)                             \
  X(getContext, "cuCtxGetCurrent", NULL, void **)                              \
  X(setContext, "cuCtxSetCurrent", NULL, void *)                               \
  X(retainContext, "cuDevicePrimaryCtxRetain", NULL, void **, int)             \
  X(getDevice, "cuCtxGetDevice", NULL, int *)                                  \
  X(getAttribute, "cuDeviceGetAttribute", NULL, int *, int, int)               \
  X(setAttribute, "cuFuncSetAttribute", NULL, void *, int, int)                \
  X(allocate, "cuMemAllocAsync", NULL, unsigned long long *, size_t, void *)   \
  X(release, "cuMemFreeAsync", NULL, unsigned long long, void *)               \
  X(encodeTiled, "cuTensorMapEncodeTiled", NULL, void *, int, uint32_t,        \
    void *, const int64_t *, const int64_t *, const uint32_t *,                \
    const uint32_t *, int, int, int, int)                                      \
  X(encodeIm2col, "cuTensorMapEncodeIm2col", NULL, void *, int, uint32_t,      \
    void *, const int64_t *, const int64_t *, const int *, const int *,        \
    uint32_t, uint32_t, const uint32_t *, int, int, int, int)

enum {
  twDeviceProcessors = 16,
  twDeviceMajor = 75,
  twDeviceMinor = 76,
  twFunctionDynamicShared = 8,
  twFunctionLargeClusters = 14,
  twLaunchCooperative = 2,
  twLaunchDependent = 6,
  twMapPromotes128 = 2
};

typedef struct {
#define TW_DECLARE(name, cuda, hip, ...) int (*name)(__VA_ARGS__);
  TW_DRIVER(TW_DECLARE)
  /// Null unless the driver is HIP.
  const char *(*describeHip)(int);
  int version, processors;
  /// The chosen target's first binary, and how many it has.
  const TwBinary *binaries;
  int count;
  void *modules[TW_BINARIES], *functions[TW_BINARIES];
} TwKernel;

TW_FUNCTION const char *twCheck(const TwKernel *kernel, int status) {
  const char *text = NULL;
  if (status && kernel->describeHip)
    text = kernel->describeHip(status);
  else if (status)
    kernel->describe(status, &text);
  return status && !text ? "the GPU's driver reports an unknown error" : text;
}

TW_FUNCTION bool twResolve(void *library, const char *name, void *function) {
  void *symbol = name ? dlsym(library, name) : NULL;
  memcpy(function, (const void *)&symbol, sizeof symbol);
  return symbol || !name;
}

/// The library stays open for the life of the process.
TW_FUNCTION const char *twOpen(TwKernel *kernel, bool isHip) {
  static const char *const hips[] = {"libamdhip64.so.7", "libamdhip64.so.6",
                                     "libamdhip64.so"};
  void *library = isHip ? NULL : dlopen("libcuda.so.1", RTLD_NOW);
  // A program that has loaded HIP must not be given a second one.
  for (int i = 0; isHip && !library && i < 6; ++i)
    library = dlopen(hips[i % 3], RTLD_NOW | (i < 3 ? RTLD_NOLOAD : 0));
  if (!library)
    return isHip ? "HIP's library, libamdhip64.so, was not found"
                 : "the CUDA driver, libcuda.so.1, was not found";
  bool isWhole = twResolve(library, isHip ? "hipGetErrorString" : NULL,
                           (void *)&kernel->describeHip);
#define TW_RESOLVE(name, cuda, hip, ...)                                       \
  isWhole &= twResolve(library, isHip ? (hip) : (const char *)(cuda),          \
                       (void *)&kernel->name);
  TW_DRIVER(TW_RESOLVE)
  return isWhole ? twCheck(kernel, kernel->init(0))
                 : "the GPU's driver is too old";
}

TW_FUNCTION void twUnload(TwKernel *kernel) {
  while (kernel->count)
    kernel->unloadModule(kernel->modules[--kernel->count]);
}

TW_FUNCTION int twLoadTarget(TwKernel *kernel, const TwBinary *first) {
  kernel->binaries = first;
  for (const TwBinary *binary = first;; ++binary) {
    void **module = &kernel->modules[kernel->count],
         **function = &kernel->functions[kernel->count];
    int status = kernel->loadModule(module, binary->image);
    kernel->count += !status;
    if (!status)
      status = kernel->getFunction(function, *module, binary->entry);
    if (!status && binary->capability && binary->sharedBytes > 48 * 1024)
      status = kernel->setAttribute(*function, twFunctionDynamicShared,
                                    (int)binary->sharedBytes);
    if (!status && binary->ctas > 8)
      status = kernel->setAttribute(*function, twFunctionLargeClusters, 1);
    if (status)
      twUnload(kernel);
    if (status || binary->isLast)
      return status;
  }
}

TW_FUNCTION const char *twLoadCuda(TwKernel *kernel, const TwBinary *binaries) {
  const char *error = twOpen(kernel, false);
  if (error)
    return error;
  void *context = NULL;
  int device = 0, major = 0, minor = 0, status = kernel->getContext(&context);
  if (!status && !context) {
    status = kernel->retainContext(&context, 0);
    status = status ? status : kernel->setContext(context);
  }
  status = status ? status : kernel->getDevice(&device);
  status = status ? status : kernel->getVersion(&kernel->version);
  status =
      status ? status : kernel->getAttribute(&major, twDeviceMajor, device);
  status =
      status ? status : kernel->getAttribute(&minor, twDeviceMinor, device);
  status = status ? status
                  : kernel->getAttribute(&kernel->processors,
                                         twDeviceProcessors, device);
  if (status)
    return twCheck(kernel, status);
  const TwBinary *best = NULL;
  for (const TwBinary *it = binaries; it < binaries + TW_BINARIES; ++it)
    if (it->capability / 10 == major &&
        (it->isPortable ? it->capability % 10 <= minor
                        : it->capability % 10 == minor) &&
        (!best || it->capability > best->capability))
      best = it;
  return best ? twCheck(kernel, twLoadTarget(kernel, best))
              : "the kernel was not compiled for this GPU";
}

/// HIP refuses the code of another chip.
TW_FUNCTION const char *twLoadHip(TwKernel *kernel, const TwBinary *binaries) {
  const char *error = twOpen(kernel, true);
  int status = 1;
  for (int i = 0; !error && status && i < TW_BINARIES; ++i)
    if (!binaries[i].capability && (i == 0 || binaries[i - 1].isLast))
      status = twLoadTarget(kernel, &binaries[i]);
  return error ? error : twCheck(kernel, status);
}

/// NVIDIA's binaries come before AMD's.
TW_FUNCTION const char *twLoad(TwKernel *kernel, const TwBinary *binaries) {
  bool hasCuda = binaries[0].capability,
       hasHip = !binaries[TW_BINARIES - 1].capability;
  const char *error = hasCuda ? twLoadCuda(kernel, binaries) : NULL;
  if (!hasHip || (hasCuda && !error))
    return error;
  const char *other = twLoadHip(kernel, binaries);
  return other && error && !kernel->describeHip ? error : other;
}

TW_FUNCTION int twEncode(const TwKernel *kernel, const TwMap *map,
                         uint64_t *words) {
  void *address = NULL;
  memcpy((void *)&address, &map->address, sizeof address);
  int status = map->isIm2col
                   ? kernel->encodeIm2col(words, map->type, map->rank, address,
                                          map->shape, map->strides, map->lower,
                                          map->upper, map->box[0], map->box[1],
                                          map->steps, 0, map->swizzle,
                                          twMapPromotes128, map->fillsNaN)
                   : kernel->encodeTiled(words, map->type, map->rank, address,
                                         map->shape, map->strides, map->box,
                                         map->steps, 0, map->swizzle,
                                         twMapPromotes128, map->fillsNaN);
  double bytes = (double)map->shape[0] * map->elementBits / 8;
  for (int i = 1; i < map->rank; ++i)
    bytes += (double)(map->shape[i] - 1) * (double)map->strides[i - 1];
  // Drivers up to 13.1 set a bit that is wrong for small arrays, and no driver
  // can tell the size of an inferred map's array.
  if (map->isInferred || (kernel->version <= 13010 && bytes < 128 * 1024))
    words[1] &= ~((uint64_t)1 << 21);
  return status;
}

TW_FUNCTION int twEnqueue(const TwKernel *kernel, void *function,
                          const TwPlan *plan, void *stream, void **parameters) {
  unsigned x = plan->grid[0], y = plan->grid[1], z = plan->grid[2];
  if (kernel->describeHip && plan->cooperative)
    return kernel->launchTogether(function, x, y, z, plan->threads, 1, 1,
                                  plan->sharedBytes, stream, parameters);
  // A kernel must not start while the one before may still use its scratch.
  bool isDependent = plan->dependent && !plan->scratchBytes;
  if (kernel->describeHip || !(plan->cooperative || isDependent))
    return kernel->launch(function, x, y, z, plan->threads, 1, 1,
                          plan->sharedBytes, stream, parameters, NULL);
  struct {
    int id;
    _Alignas(8) int value[16];
  } attributes[] = {{twLaunchCooperative, {1}}, {twLaunchDependent, {1}}};
  struct {
    unsigned grid[3], block[3], sharedBytes;
    void *stream, *attributes;
    unsigned count;
  } settings = {{x, y, z},
                {plan->threads, 1, 1},
                plan->sharedBytes,
                stream,
                attributes + !plan->cooperative,
                plan->cooperative + isDependent};
  return kernel->launchWith(&settings, function, parameters, NULL);
}

TW_FUNCTION bool twFits(const int64_t *grid, int64_t most) {
  return grid[0] <= most && grid[1] <= 65535 && grid[2] <= 65535;
}

/// `count` is the number of the recipe's parameters.
TW_FUNCTION const char *twLaunch(const TwKernel *kernel, TwFacts *facts,
                                 int count, void *stream) {
  const int64_t *logical = facts->grid;
  if (!twFits(logical, INT32_MAX))
    return "the grid is larger than a GPU allows";
  if (!logical[0] || !logical[1] || !logical[2])
    return NULL;
  facts->processors = kernel->processors;
  TwPlan plan;
  int chosen = 0;
  while (!kernel->binaries[chosen].plan(facts, &plan))
    ++chosen;
  if (plan.error)
    return plan.error;
  uint32_t ctas = kernel->binaries[chosen].ctas;
  // CUDA's grid counts CTAs, and AMD's hardware counts threads.
  if (!twFits(plan.grid, kernel->describeHip ? UINT32_MAX / plan.threads
                                             : INT32_MAX / ctas))
    return "the grid is larger than a GPU allows";
  plan.grid[0] *= ctas;

  void *parameters[TW_PARAMETERS + 4 + TW_MAPS];
  for (int i = 0; i < count; ++i)
    parameters[i] = &facts->slots[i];
  for (int axis = 0; plan.takesGrid && axis < 3; ++axis)
    parameters[count++] = &facts->grid[axis];
  unsigned long long scratch = 0;
  if (plan.scratchBytes)
    parameters[count++] = &scratch;
  _Alignas(128) uint64_t encoded[TW_MAPS][16] = {{0}};
  int status = 0;
  for (int i = 0; !status && i < plan.mapCount; ++i) {
    status = twEncode(kernel, &plan.maps[i], encoded[i]);
    parameters[count++] = encoded[i];
  }
  size_t bytes;
  if (__builtin_mul_overflow(plan.grid[0] * plan.grid[1] * plan.grid[2],
                             plan.scratchBytes, &bytes))
    bytes = SIZE_MAX;
  if (!status && bytes)
    status = kernel->allocate(&scratch, bytes, stream);
  if (!status)
    status =
        twEnqueue(kernel, kernel->functions[chosen], &plan, stream, parameters);
  int freeing = scratch ? kernel->release(scratch, stream) : 0;
  return twCheck(kernel, status ? status : freeing);
}
