//===- Devices.cpp - GPUs and the simulator, for Python -------------------===//
//
// Python names a device by its ordinal, and the simulator by -1. Whatever may
// wait for a device releases the GIL.
//
//===----------------------------------------------------------------------===//

#include "Devices.h"
#include "Arrays.h"
#include "Bindings.h"
#include "DLPack.h"
#include "Platforms.h"

#include "tilewright/Simulator/Simulator.h"

#include <cstdlib>

namespace py = pybind11;
using namespace py::literals;

namespace tilewright::python {

static constexpr char capsuleName[] = "tilewright.kernel";

/// Asks PyTorch, if the program has imported it and it has started its GPUs.
/// Its build for ROCm keeps the names of CUDA.
static bool placeWithPyTorch(Placement &placement) {
  static PyObject *getDevice = nullptr, *getStream = nullptr;
  static const DLExchange *exchange = nullptr;
  if (!getDevice) {
    PyObject *modules = PyImport_GetModuleDict();
    py::handle cuda = PyDict_GetItemString(modules, "torch.cuda");
    py::handle core = PyDict_GetItemString(modules, "torch._C");
    if (!cuda || !core || !py::hasattr(cuda, "is_initialized") ||
        !cuda.attr("is_initialized")().cast<bool>())
      return false;
    checkPyTorchsPlatform();
    exchange = exchangeOf(py::module_::import("torch").attr("Tensor"));
    getStream = py::getattr(core, "_cuda_getCurrentRawStream").release().ptr();
    getDevice = py::getattr(core, "_cuda_getDevice").release().ptr();
  }
  py::object device = platform().gpus.size() == 1
                          ? py::int_(0)
                          : steal(PyObject_CallNoArgs(getDevice));
  placement.ordinal = static_cast<int>(PyLong_AsLong(device.ptr()));
  if (exchange && platform().vendor == runtime::Vendor::NVIDIA)
    exchange->currentStream(kDLCUDA, placement.ordinal, &placement.stream);
  else
    placement.stream = PyLong_AsVoidPtr(
        steal(PyObject_CallOneArg(getStream, device.ptr())).ptr());
  if (PyErr_Occurred())
    throw py::error_already_set();
  return true;
}

/// By the rule of knobs.py.
static bool isOn(const char *variable) {
  llvm::StringRef text = std::getenv(variable);
  return !text.empty() &&
         llvm::is_contained({"1", "true", "on", "y", "yes"}, text.lower());
}

Placement Placement::current() {
  Placement placement;
  placement.forcedTarget = std::getenv("TILEWRIGHT_SIMULATE");
  if (!placement.forcedTarget.empty() || isOn("TRITON_INTERPRET"))
    return placement;
  if (!platform().gpus.empty() && !placeWithPyTorch(placement))
    placement.ordinal = platform().currentOrdinal().value_or(0);
  return placement;
}

const runtime::Kernel &loadedKernel(py::handle capsule) {
  void *kernel = PyCapsule_GetPointer(capsule.ptr(), capsuleName);
  if (!kernel)
    throw py::error_already_set();
  return *static_cast<runtime::Kernel *>(kernel);
}

static py::object decode(const std::string &text) {
  return py::bytes(text).attr("decode")("utf-8", "replace");
}

void raiseOnError(llvm::Error error) {
  if (!error)
    return;
  py::object exception;
  llvm::handleAllErrors(
      std::move(error),
      [&](const runtime::ResourceError &lack) {
        exception = py::module_::import("tilewright.errors")
                        .attr("OutOfResources")(lack.required, lack.limit,
                                                lack.resource);
      },
      [&](const llvm::ErrorInfoBase &other) {
        exception = py::handle(PyExc_RuntimeError)(decode(other.message()));
      });
  py::set_error(py::type::handle_of(exception), exception);
  throw py::error_already_set();
}

template <typename Call>
static auto withoutGil(Call call) {
  py::gil_scoped_release unlocked;
  return call();
}

/// Adds the arrays that a kernel may reach without being given them, and
/// returns what keeps them alive. Only `expose` makes this run Python code.
static py::list
addReachable(py::handle simulator,
             llvm::SmallVectorImpl<runtime::ArgumentSpan> &spans) {
  constexpr auto noParameter = runtime::ArgumentSpan::noParameter;
  py::list owners;
  if (py::len(simulator.attr("_exposed").attr("get")()) != 0)
    owners = simulator.attr("_exposed_spans")();
  for (py::handle entry : owners) {
    auto [array, begin, end, readOnly, elementBytes] = entry.cast<
        std::tuple<py::handle, uintptr_t, uintptr_t, bool, unsigned>>();
    spans.push_back({noParameter, "<an exposed array>", begin, end, readOnly,
                     elementBytes});
  }
  static const Name addressName("_address"), bytesName("nbytes"),
      dtypeName("dtype"), sizeName("itemsize");
  py::dict live =
      py::module_::import("tilewright.runtime.array").attr("_in_simulator");
  // A copy, because an array that dies leaves the dict.
  py::object references = steal(PyDict_Values(live.ptr()));
  for (py::handle reference : references) {
    py::object array = reference();
    if (array.is_none())
      continue;
    owners.append(array);
    auto begin = addressName.of(array).cast<uintptr_t>();
    auto elementBytes = sizeName.of(dtypeName.of(array)).cast<unsigned>();
    spans.push_back({noParameter, "<an array from to_device>", begin,
                     begin + bytesName.of(array).cast<uintptr_t>(), false,
                     std::max(elementBytes, 1u)});
  }
  return owners;
}

llvm::Error simulate(const runtime::Kernel &kernel, const launch::Grid &grid,
                     llvm::ArrayRef<runtime::Argument> arguments,
                     llvm::ArrayRef<runtime::ArgumentSpan> spans,
                     py::handle elementSizes, bool copiesNeedFences,
                     bool strictTcgen05) {
  llvm::SmallVector<runtime::ArgumentSpan, 16> typedSpans(spans);
  for (runtime::ArgumentSpan &span : typedSpans)
    span.elementBytes =
        elementSizes.attr("get")(span.parameter, 1).cast<unsigned>();
  py::module_ simulator = py::module_::import("tilewright.simulator");
  py::list owners = addReachable(simulator, typedSpans);
  std::optional<py::error_already_set> interruption;
  auto isInterrupted = [&] {
    py::gil_scoped_acquire locked;
    if (PyErr_CheckSignals())
      interruption.emplace();
    return interruption.has_value();
  };
  runtime::Inspection inspection{
      isInterrupted, py::len(simulator.attr("_tallies").attr("get")()) != 0,
      copiesNeedFences, strictTcgen05};
  llvm::Error error = withoutGil([&] {
    return kernel.launch(grid, arguments, nullptr, typedSpans, &inspection);
  });
  if (interruption) {
    llvm::consumeError(std::move(error));
    interruption->restore();
    throw py::error_already_set();
  }
  if (error)
    return error;
  for (auto &[location, n] : inspection.counts)
    simulator.attr("_record")(decode(location), n.globalRequests, n.sectors,
                              n.bytesUsed, n.sharedRequests, n.bankConflicts,
                              n.barriers, n.matrixInstructions,
                              n.tmaBytesLoaded, n.tmaBytesStored);
  if (!inspection.warning.empty())
    py::module_::import("warnings")
        .attr("warn")(decode(inspection.warning),
                      simulator.attr("RaceWarning"));
  return llvm::Error::success();
}

template <typename T>
static T valueOf(llvm::Expected<T> result) {
  raiseOnError(result.takeError());
  return std::move(*result);
}

static runtime::Gpu &gpuAt(int ordinal) {
  auto &gpus = platform().gpus;
  if (ordinal < 0 || static_cast<size_t>(ordinal) >= gpus.size())
    throw py::value_error("there is no GPU " + std::to_string(ordinal));
  return *gpus[ordinal];
}

void synchronize(int ordinal) {
  runtime::Gpu &gpu = gpuAt(ordinal);
  raiseOnError(withoutGil([&] { return gpu.synchronize(); }));
}

static runtime::Device &deviceAt(int ordinal) {
  if (ordinal != Placement::simulator)
    return gpuAt(ordinal);
  // Never destroyed, since kernels may be freed while the process exits.
  static runtime::Device *simulated = simulator::createDevice().release();
  return *simulated;
}

static py::capsule load(int ordinal, const std::string &recipeText,
                        const std::string &image) {
  launch::Recipe recipe = valueOf(launch::Recipe::parse(recipeText));
  runtime::Device &device = deviceAt(ordinal);
  auto *kernel = new runtime::Kernel(valueOf(withoutGil([&] {
    return runtime::Kernel::load(device, std::move(recipe), image);
  })));
  return {kernel, capsuleName,
          [](void *owned) { delete static_cast<runtime::Kernel *>(owned); }};
}

static py::dict propertiesOf(int ordinal) {
  runtime::GpuProperties gpu = valueOf(gpuAt(ordinal).properties());
  py::dict result("name"_a = gpu.name, "capability"_a = gpu.capability,
                  "max_shared_mem"_a = gpu.sharedBytes,
                  "max_num_regs"_a = gpu.registers,
                  "max_threads_per_sm"_a = gpu.multiprocessorThreads,
                  "multiprocessor_count"_a = gpu.multiprocessors,
                  "warpSize"_a = gpu.warpSize, "sm_clock_rate"_a = gpu.clockKHz,
                  "mem_clock_rate"_a = gpu.memoryClockKHz,
                  "mem_bus_width"_a = gpu.memoryBusBits);
  if (platform().vendor == runtime::Vendor::AMD)
    result["arch"] = gpu.architecture;
  return result;
}

static void *toPointer(uintptr_t address) {
  return std::bit_cast<void *>(address);
}

} // namespace tilewright::python

void bindDevices(py::module_ &module) {
  using namespace tilewright;
  using namespace tilewright::python;

  module.attr("SIMULATOR") = Placement::simulator;
  module.def("current_device", [] { return Placement::current().ordinal; });
  module.def("count_gpus", [] { return platform().gpus.size(); });
  module.def("why_no_gpu", [] { return decode(whyNoGpu()); });
  module.def("device_properties", &propertiesOf);
  module.def("load", &load);

  module.def("synchronize", &synchronize);
  module.def("allocate", [](int ordinal, size_t bytes) {
    runtime::Gpu &gpu = gpuAt(ordinal);
    return valueOf(withoutGil([&] { return gpu.allocate(bytes); }));
  });
  // Freeing fails only after a fault that some other call reports.
  module.def("release", [](int ordinal, uint64_t address) {
    runtime::Gpu &gpu = gpuAt(ordinal);
    llvm::consumeError(withoutGil([&] { return gpu.release(address); }));
  });
  module.def(
      "copy_in", [](int ordinal, uint64_t to, uintptr_t from, size_t bytes) {
        runtime::Gpu &gpu = gpuAt(ordinal);
        raiseOnError(
            withoutGil([&] { return gpu.copyIn(to, toPointer(from), bytes); }));
      });
  module.def("copy_out",
             [](int ordinal, uintptr_t to, uint64_t from, size_t bytes) {
               runtime::Gpu &gpu = gpuAt(ordinal);
               raiseOnError(withoutGil(
                   [&] { return gpu.copyOut(toPointer(to), from, bytes); }));
             });

  // These use the current device and stream.
  module.def("enqueue_zero", [](uint64_t address, size_t bytes) {
    Placement placement = Placement::current();
    runtime::Gpu &gpu = gpuAt(placement.ordinal);
    raiseOnError(withoutGil(
        [&] { return gpu.enqueueZero(address, bytes, placement.stream); }));
  });
  module.def("enqueue_copy", [](uint64_t to, uint64_t from, size_t bytes) {
    Placement placement = Placement::current();
    runtime::Gpu &gpu = gpuAt(placement.ordinal);
    raiseOnError(withoutGil(
        [&] { return gpu.enqueueCopy(to, from, bytes, placement.stream); }));
  });
  module.def("record_event", [] {
    Placement placement = Placement::current();
    void *event =
        valueOf(gpuAt(placement.ordinal).recordEvent(placement.stream));
    return std::bit_cast<uintptr_t>(event);
  });
  module.def(
      "milliseconds_between", [](int ordinal, uintptr_t start, uintptr_t end) {
        runtime::Gpu &gpu = gpuAt(ordinal);
        return valueOf(withoutGil([&] {
          return gpu.millisecondsBetween(toPointer(start), toPointer(end));
        }));
      });
  module.def("release_event", [](int ordinal, uintptr_t event) {
    llvm::consumeError(gpuAt(ordinal).releaseEvent(toPointer(event)));
  });
}
