//===- CudaDriver.cpp - Open CUDA's driver at run time --------------------===//

#include "CudaDriver.h"

#include <dlfcn.h>

using namespace llvm;

namespace tilewright::runtime::cuda {

Expected<Driver> Driver::open() {
  // The library stays open for the life of the process.
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return createStringError("the CUDA driver, libcuda.so.1, was not found");

  Driver driver;
#define TILEWRIGHT_RESOLVE(name, ...)                                          \
  driver.name = reinterpret_cast<decltype(name)>(dlsym(library, #name));       \
  if (!driver.name)                                                            \
    return createStringError("the CUDA driver has no function " #name);
  TILEWRIGHT_CUDA_FUNCTIONS(TILEWRIGHT_RESOLVE)
#undef TILEWRIGHT_RESOLVE

  if (Error error = driver.check(driver.cuInit(0), "start the CUDA driver"))
    return error;
  return driver;
}

Error Driver::describe(int status, const char *action) const {
  const char *name = nullptr, *text = nullptr;
  if (cuGetErrorName(status, &name) || cuGetErrorString(status, &text))
    return createStringError(Twine("cannot ") + action + ": CUDA error " +
                             Twine(status));
  return createStringError(Twine("cannot ") + action + ": " + text + " (" +
                           name + ")");
}

} // namespace tilewright::runtime::cuda
