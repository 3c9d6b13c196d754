//===- HipDriver.cpp - Open HIP's library at run time ---------------------===//

#include "HipDriver.h"

#include <dlfcn.h>

using namespace llvm;

namespace tilewright::runtime::hip {

/// The library stays open for the life of the process.
static Expected<void *> openFirst(ArrayRef<std::string> libraries) {
  std::string cause;
  for (const std::string &name : libraries) {
    if (void *library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL))
      return library;
    StringRef error = dlerror();
    // That one of several guesses does not exist is no news.
    bool isAbsent = error.starts_with(name + ": cannot open");
    if (cause.empty() && (libraries.size() == 1 || !isAbsent))
      cause = error;
  }
  if (cause.empty())
    return createStringError("HIP's library, libamdhip64.so, was not found");
  return createStringError(Twine("HIP's library does not load: ") + cause);
}

Expected<Driver> Driver::open(ArrayRef<std::string> libraries) {
  Expected<void *> library = openFirst(libraries);
  if (!library)
    return library.takeError();

  Driver driver;
#define TILEWRIGHT_RESOLVE(name, type)                                         \
  driver.name = reinterpret_cast<decltype(name)>(dlsym(*library, #name));      \
  if (!driver.name)                                                            \
    return createStringError("HIP's library has no function " #name            \
                             ", so it is not of HIP 6 or later");
  TILEWRIGHT_HIP_FUNCTIONS(TILEWRIGHT_RESOLVE)
#undef TILEWRIGHT_RESOLVE

  if (Error error = driver.check(driver.hipInit(0), "start HIP"))
    return error;
  return driver;
}

Error Driver::check(int status, const char *action) const {
  if (!status)
    return Error::success();
  // HIP also keeps the error for the thread, where PyTorch would find it and
  // blame its own next call.
  hipGetLastError();
  const char *text =
      status == noDevice ? "it finds no AMD GPU" : hipGetErrorString(status);
  return createStringError(Twine("cannot ") + action + ": " + text + " (" +
                           hipGetErrorName(status) + ")");
}

} // namespace tilewright::runtime::hip
