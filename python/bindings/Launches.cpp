//===- Launches.cpp - Starting a compiled kernel from Python --------------===//

#include "Launches.h"
#include "Bindings.h"
#include "Calls.h"

#include <pybind11/stl.h>

namespace py = pybind11;

namespace tilewright::python {

/// Whether `knobs` has launch hooks. The GIL guards it.
static bool isObserved = false;

launch::Grid readGrid(py::handle grid, llvm::StringRef kernel) {
  auto refuse = [&](PyObject *type, const char *rule) {
    py::set_error(type, py::str("the grid of '{}' is {!r}, but {}")
                            .format(kernel.str(), grid, rule));
    throw py::error_already_set();
  };
  if (!PyTuple_Check(grid.ptr()) && !PyList_Check(grid.ptr()))
    refuse(PyExc_TypeError,
           "must be a tuple of 1 to 3 ints, or a function that returns one");
  py::object extents = steal(PySequence_Tuple(grid.ptr()));
  Py_ssize_t rank = PyTuple_GET_SIZE(extents.ptr());
  if (rank < 1 || rank > 3)
    refuse(PyExc_ValueError, "must have 1 to 3 extents");

  launch::Grid result = {1, 1, 1};
  for (Py_ssize_t axis = 0; axis < rank; ++axis) {
    // Values that are too large are clipped, and then refused below.
    result[axis] =
        PyNumber_AsSsize_t(PyTuple_GET_ITEM(extents.ptr(), axis), nullptr);
    if (result[axis] == -1 && PyErr_Occurred()) {
      PyErr_Clear();
      refuse(PyExc_TypeError, "its extents must be ints");
    }
    if (result[axis] < 0)
      refuse(PyExc_ValueError, "its extents cannot be negative");
    if (result[axis] > launch::maxGrid[axis])
      refuse(PyExc_ValueError,
             "a GPU allows at most (2147483647, 65535, 65535)");
  }
  return result;
}

/// Launches, or else names the optimisation whose assumption is false.
static std::optional<std::string> start(py::handle compiled, py::handle capsule,
                                        const launch::Grid &grid,
                                        const Specializer &arguments,
                                        const Placement &placement) {
  const runtime::Kernel &kernel = loadedKernel(capsule);
  auto onGpu = [&] {
    // A driver whose queue is full takes a while.
    PyThreadState *thread = PyEval_SaveThread();
    llvm::Error error =
        kernel.launch(grid, arguments.values, placement.stream, {});
    PyEval_RestoreThread(thread);
    return error;
  };
  std::optional<std::string> unmet;
  raiseOnError(llvm::handleErrors(
      placement.isSimulated()
          ? simulate(kernel, grid, arguments.values, arguments.spans,
                     compiled.attr("_element_sizes"))
          : onGpu(),
      [&](const runtime::AssumptionError &error) {
        unmet = error.optimization;
      }));
  return unmet;
}

void run(py::handle compiled, py::handle capsule, const launch::Grid &grid,
         const Specializer &arguments, const Placement &placement,
         std::optional<llvm::ArrayRef<py::handle>> forHooks) {
  py::object leave;
  if (forHooks && isObserved)
    leave = compiled.attr("_enter_launch")(
        py::make_tuple(grid[0], grid[1], grid[2]),
        std::bit_cast<uintptr_t>(placement.stream), toTuple(*forHooks));
  auto current = py::reinterpret_borrow<py::object>(compiled);
  auto loaded = py::reinterpret_borrow<py::object>(capsule);
  while (std::optional<std::string> unmet =
             start(current, loaded, grid, arguments, placement)) {
    static const Name standInsName("_stand_ins");
    py::object key = py::make_tuple(*unmet, placement.ordinal);
    auto found = py::reinterpret_borrow<py::object>(
        PyDict_GetItem(standInsName.of(current).ptr(), key.ptr()));
    if (!found)
      found = current.attr("_load_stand_in")(*key);
    std::tie(current, loaded) = found.cast<std::pair<py::object, py::object>>();
  }
  if (leave)
    leave();
}

/// `arguments` holds (name, type, value) for each run-time value. The spans
/// point at the names in the result.
static std::vector<Rule> addTyped(Specializer &specializer,
                                  const py::list &arguments) {
  std::vector<Rule> rules;
  rules.reserve(arguments.size());
  for (py::handle argument : arguments) {
    auto [label, type, value] =
        argument.cast<std::tuple<std::string, std::string, py::object>>();
    rules.emplace_back(label, type, false, false);
    specializer.addArgument(rules.size() - 1, rules.back(), value);
  }
  return rules;
}

/// Launches what `_C.load` gave for the simulator, even where there is a GPU.
static void launchSimulated(const std::string &name, py::handle capsule,
                            py::handle grid, const py::list &arguments,
                            const py::dict &elementSizes, bool copiesNeedFences,
                            bool strictTcgen05) {
  Placement placement;
  ConstantTable constants;
  Specializer specializer(name, constants, &placement);
  std::vector<Rule> rules = addTyped(specializer, arguments);
  raiseOnError(simulate(loadedKernel(capsule), readGrid(grid, name),
                        specializer.values, specializer.spans, elementSizes,
                        copiesNeedFences, strictTcgen05));
}

/// The memory of an array as the simulator sees it, and whether it is
/// read-only. `type` is as in a signature.
static std::tuple<uintptr_t, uintptr_t, bool> spanOf(const py::str &type,
                                                     const py::object &array) {
  const std::string name = "expose";
  Placement placement;
  ConstantTable constants;
  Specializer specializer(name, constants, &placement);
  py::list arguments;
  arguments.append(py::make_tuple("array", type, array));
  std::vector<Rule> rules = addTyped(specializer, arguments);
  if (specializer.spans.empty())
    throw py::type_error("expose takes an array");
  const auto &span = specializer.spans.front();
  return {span.begin, span.end, span.readOnly};
}

/// The addresses that an array starts and ends at, wherever it is. They are
/// equal if that is unknown, or if the array is read-only.
static std::pair<uintptr_t, uintptr_t> extentOf(py::handle value) {
  Category category = categoryOf(value);
  if (!isArray(category))
    return {0, 0};
  try {
    Array array = readArray(value, category, nullptr);
    return {array.begin, array.readOnly ? array.begin : array.end};
  } catch (const BadArgument &bad) {
    throw py::type_error("the array " + bad.complaint);
  }
}

/// The type that a launch would give `value`, and whether it is aligned.
static py::tuple describe(py::handle value, bool onValue, bool onAlignment) {
  ConstantTable constants;
  Description description;
  Specializer("a kernel", constants, nullptr, &description)
      .addArgument(0, Rule("arg", "", onValue, onAlignment), value);
  py::object facts =
      description.attrs.attr("get")(py::make_tuple(0), py::list());
  return py::make_tuple(
      description.signature["arg"],
      facts.contains(py::list(py::make_tuple("tt.divisibility", 16))));
}

namespace {
/// The types that a kernel was compiled for, with tuples taken apart.
struct Signature {
  Signature(std::string kernel, const py::list &leaves, bool hasTuples)
      : kernel(std::move(kernel)), hasTuples(hasTuples) {
    for (py::handle leaf : leaves) {
      auto [label, type] = leaf.cast<std::pair<std::string, std::string>>();
      rules.emplace_back(label, type, false, false);
    }
  }

  std::string kernel;
  bool hasTuples;
  std::vector<Rule> rules;
};
} // namespace

/// Launches a compiled kernel again, on all of its arguments.
static void relaunch(py::handle compiled, py::handle grid,
                     llvm::ArrayRef<py::handle> arguments, py::handle stream,
                     bool callsHooks) {
  static const Name signatureName("_signature"), moduleName("module");
  py::object held = signatureName.of(compiled), leaves;
  const auto &signature = held.cast<const Signature &>();
  llvm::SmallVector<py::handle, 48> values(arguments);
  // That raises the error if the count is wrong.
  if (signature.hasTuples || values.size() != signature.rules.size()) {
    leaves = compiled.attr("_flatten")(toTuple(arguments));
    values.clear();
    for (py::handle leaf : leaves)
      values.push_back(leaf);
  }
  Placement placement = Placement::current();
  if (!stream.is_none())
    placement.stream = std::bit_cast<void *>(stream.cast<uintptr_t>());
  ConstantTable constants;
  Specializer specializer(signature.kernel, constants, &placement);
  for (auto [index, rule, value] : llvm::enumerate(signature.rules, values))
    if (rule.kind != Rule::Kind::Constexpr)
      specializer.addArgument(index, rule, value);

  py::int_ device(placement.ordinal);
  auto loaded = py::reinterpret_borrow<py::object>(
      PyDict_GetItem(moduleName.of(compiled).ptr(), device.ptr()));
  run(compiled, loaded ? loaded : compiled.attr("_load")(device),
      readGrid(grid, signature.kernel), specializer, placement,
      callsHooks ? std::optional(arguments) : std::nullopt);
}

/// A `HookChain` with no functions is not worth a call.
static void callHook(py::handle hook, py::handle metadata) {
  static const Name calls("calls");
  if (hook.is_none())
    return;
  if (py::object all = py::getattr(hook, calls.get(), py::none());
      !PyList_Check(all.ptr()) || py::len(all))
    hook(metadata);
}

static py::object runBetweenHooks(py::handle compiled, Given &given) {
  enum : uint8_t {
    stream = 3,
    metadata = 6,
    enterHook,
    exitHook,
    firstArgument
  };
  llvm::SmallVector<py::handle, 64> all(given.positional.begin(),
                                        given.positional.end());
  if (all.size() < firstArgument || !given.keywords.empty())
    throw py::type_error(
        "run takes 9 values and then the kernel's arguments, all by position");
  callHook(all[enterHook], all[metadata]);
  relaunch(compiled, toTuple(given.positional.take_front(3)),
           llvm::ArrayRef(all).drop_front(firstArgument), all[stream], false);
  callHook(all[exitHook], all[metadata]);
  return py::none();
}

} // namespace tilewright::python

void bindLaunches(py::module_ &module) {
  using namespace tilewright::python;
  py::class_<Signature>(module, "Signature")
      .def(py::init<std::string, const py::list &, bool>())
      .def("__reduce__", [](const Signature &signature) {
        py::list leaves;
        for (const Rule &rule : signature.rules)
          leaves.append(py::make_tuple(rule.name, rule.type));
        return py::make_tuple(
            py::type::of<Signature>(),
            py::make_tuple(signature.kernel, leaves, signature.hasTuples));
      });
  module.attr("run_compiled") = makeMethod<runBetweenHooks>(
      "run", "run(self, x, y, z, stream, function, packed_metadata, "
             "launch_metadata, enter_hook, exit_hook, /, *args)\n--\n\n"
             "Launches on `stream` between the given hooks, in place of those "
             "in `knobs`.");
  module.def("relaunch",
             [](py::handle compiled, py::handle grid,
                const std::vector<py::handle> &arguments, py::handle stream) {
               relaunch(compiled, grid, arguments, stream, true);
             });
  module.def("simulate", &launchSimulated);
  module.def("describe", &describe);
  module.def("span_of", &spanOf);
  module.def("extent_of", &extentOf);
  module.def("observe_launches", [](bool observe) { isObserved = observe; });
}
