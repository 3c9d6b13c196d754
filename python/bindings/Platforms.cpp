//===- Platforms.cpp - Whose GPUs this process uses -----------------------===//

#include "Platforms.h"

#include <pybind11/stl.h>

namespace py = pybind11;

namespace tilewright::python {

using runtime::Vendor;

static py::object askPython(const char *function) {
  return py::module_::import("tilewright.runtime.hip").attr(function)();
}

static Vendor preferredVendor() {
  return askPython("is_wanted_by_pytorch").cast<bool>() ? Vendor::AMD
                                                        : Vendor::NVIDIA;
}

static runtime::Platform &open(Vendor vendor) {
  if (vendor == Vendor::NVIDIA)
    return runtime::cudaPlatform();
  return runtime::hipPlatform(
      askPython("libraries").cast<std::vector<std::string>>());
}

runtime::Platform &platform() {
  // Python may switch threads in here, so a static initialiser could deadlock.
  static runtime::Platform *chosen = nullptr;
  if (chosen)
    return *chosen;
  runtime::Platform *found = &open(preferredVendor());
  if (found->gpus.empty())
    found = &open(found->vendor == Vendor::AMD ? Vendor::NVIDIA : Vendor::AMD);
  if (!chosen)
    chosen = found;
  return *chosen;
}

std::string whyNoGpu() {
  if (!platform().gpus.empty())
    return "";
  return open(Vendor::NVIDIA).absence + "; " + open(Vendor::AMD).absence;
}

void checkPyTorchsPlatform() {
  auto nameOf = [](Vendor vendor) -> std::string {
    return vendor == Vendor::AMD ? "AMD's" : "NVIDIA's";
  };
  if (Vendor theirs = preferredVendor(); theirs != platform().vendor)
    throw std::runtime_error("PyTorch uses " + nameOf(theirs) +
                             " GPUs, but Tilewright has chosen " +
                             nameOf(platform().vendor) +
                             "; import torch before the first use of a device");
}

} // namespace tilewright::python
