//===- Dispatcher.cpp - kernel[grid](...) ---------------------------------===//
//
// `Dispatcher` is the base class of JITFunction. It binds a call's arguments to
// parameters, looks up their key, and launches. Only a new key calls Python:
// `self._compile(key, device, signature, constexprs, attrs, factors, options)`,
// and then `_load(device)` on the result. So do hooks while there are any, and
// a `run` that has been overridden or patched.
//
// A compile may say that the finer alignment of some integers matters to it.
// Only those then extend the key, so a size that changes freely costs no more
// compiles than under Triton.
//
// It is written on Python's C API, since pybind11's overload resolution alone
// would cost a good part of a launch.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "Calls.h"
#include "Launches.h"

#include <pybind11/stl.h>

namespace py = pybind11;

namespace tilewright::python {
namespace {

class Dispatcher {
public:
  /// `parameters` holds (name, type, on value, on alignment, is an option).
  Dispatcher(std::string name, const py::list &parameters, unsigned positional,
             py::dict defaults);

  py::object call(py::handle self, py::handle grid, bool warmup,
                  const Given &given);

  int traverse(visitproc visit, void *arg) {
    for (py::handle owned : std::initializer_list<py::handle>{
             defaults, table, lastEntry, watched, constants.numbers})
      Py_VISIT(owned.ptr());
    return 0;
  }

private:
  struct Call {
    /// One for each parameter.
    llvm::SmallVector<py::handle, 48> arguments;
    llvm::SmallVector<std::pair<py::handle, py::handle>, 8> options;
  };

  Call bind(const Given &given) const;
  void specialize(const Call &call, Specializer &specializer) const;
  py::object compile(py::handle self, const Call &call, int device,
                     const py::bytes &key);
  /// Compiles and loads what `table` lacks. It may extend the key.
  py::object findEntry(py::handle self, const Call &call,
                       Specializer &specializer, int device, bool loads);
  bool isStale() const;

  std::string name;
  std::vector<Rule> rules;
  /// For each parameter, whether it shares its name with a launch option.
  std::vector<bool> isAlsoOption;
  unsigned maxPositional;
  py::list names;
  /// From a parameter's name to its number, and to its default.
  py::dict numbers, defaults;
  /// From a key to (compiled kernel, loaded kernel or None), or to the bytes
  /// that say how to extend it.
  py::dict table;
  /// The last launch's, which the next most often has too.
  llvm::SmallString<0> lastKey;
  py::object lastEntry;
  /// (holder, name, value) for the outside variables that `table` rests on.
  py::list watched;
  ConstantTable constants;
};

struct DispatcherObject {
  PyObject base;
  Dispatcher *dispatcher;
};

} // namespace

static void callPreRunHooks(py::handle self, const Given &given) {
  static const Name preRunHooks("pre_run_hooks");
  py::object hooks = preRunHooks.of(self);
  if (PyObject_Not(hooks.ptr()) == 1)
    return;
  for (py::handle hook : hooks)
    given.passTo(hook);
}

Dispatcher::Dispatcher(std::string name, const py::list &parameters,
                       unsigned positional, py::dict defaults)
    : name(std::move(name)), maxPositional(positional),
      defaults(std::move(defaults)) {
  for (py::handle parameter : parameters) {
    auto [label, type, onValue, onAlignment, isOption] =
        parameter.cast<std::tuple<py::str, std::string, bool, bool, bool>>();
    isAlsoOption.push_back(isOption);
    numbers[label] = rules.size();
    names.append(label);
    rules.emplace_back(label, type, onValue, onAlignment);
  }
}

Dispatcher::Call Dispatcher::bind(const Given &given) const {
  llvm::ArrayRef<PyObject *> positional = given.positional;
  if (positional.size() > maxPositional)
    throw py::type_error(
        "'" + name + "' takes " + std::to_string(maxPositional) +
        " positional arguments, but got " + std::to_string(positional.size()));
  Call call;
  call.arguments.assign(positional.begin(), positional.end());
  call.arguments.resize(rules.size());

  for (auto [keyword, value] : given.keywords) {
    PyObject *number = PyDict_GetItem(numbers.ptr(), keyword.ptr());
    size_t index = number ? PyLong_AsSize_t(number) : 0;
    if (!number || isAlsoOption[index])
      call.options.emplace_back(keyword, value);
    if (!number)
      continue;
    py::handle &slot = call.arguments[index];
    if (slot)
      throw py::type_error("'" + name + "' got two values for argument '" +
                           std::string(py::str(keyword)) + "'");
    slot = value;
  }

  std::string missing;
  for (size_t i = positional.size(); i < rules.size(); ++i) {
    if (!call.arguments[i])
      call.arguments[i] =
          PyDict_GetItem(defaults.ptr(), PyList_GET_ITEM(names.ptr(), i));
    if (!call.arguments[i])
      missing += (missing.empty() ? "'" : ", '") + rules[i].name + "'";
  }
  if (!missing.empty())
    throw py::type_error("'" + name + "' is missing an argument for " +
                         missing);
  return call;
}

void Dispatcher::specialize(const Call &call, Specializer &specializer) const {
  for (unsigned i = 0; i < rules.size(); ++i)
    specializer.addArgument(i, rules[i], call.arguments[i]);
  for (auto [option, value] : call.options)
    specializer.addOption(option, value);
}

bool Dispatcher::isStale() const {
  return llvm::any_of(watched, [](py::handle binding) {
    PyObject *holder = PyTuple_GET_ITEM(binding.ptr(), 0);
    PyObject *now =
        PyCell_Check(holder)
            ? PyCell_GET(holder)
            : PyDict_GetItem(holder, PyTuple_GET_ITEM(binding.ptr(), 1));
    return now != PyTuple_GET_ITEM(binding.ptr(), 2);
  });
}

py::object Dispatcher::compile(py::handle self, const Call &call, int device,
                               const py::bytes &key) {
  Description description;
  Specializer describer(name, constants, nullptr, &description);
  specialize(call, describer);
  py::dict options;
  for (auto [option, value] : call.options)
    options[option] = value;

  auto [compiled, bindings] =
      self.attr("_compile")(key, device, description.signature,
                            description.constexprs, description.attrs,
                            description.factors, options)
          .cast<std::pair<py::object, py::list>>();
  for (py::handle binding : bindings) {
    auto [holder, variable, value] =
        binding.cast<std::tuple<py::object, py::str, py::object>>();
    auto isSame = [&](py::handle known) {
      return holder.is(py::handle(PyTuple_GET_ITEM(known.ptr(), 0))) &&
             variable.equal(py::handle(PyTuple_GET_ITEM(known.ptr(), 1)));
    };
    if (llvm::none_of(watched, isSame))
      watched.append(py::make_tuple(holder, variable, value));
  }
  return compiled;
}

py::object Dispatcher::call(py::handle self, py::handle grid, bool warmup,
                            const Given &given) {
  callPreRunHooks(self, given);
  Call call = bind(given);
  Placement placement = Placement::current();
  Specializer specializer(name, constants, warmup ? nullptr : &placement);
  specializer.addToKey('@', placement.ordinal);
  if (placement.isSimulated())
    specializer.addToKey('@', placement.forcedTarget);
  specialize(call, specializer);

  launch::Grid extents{};
  if (!warmup && PyCallable_Check(grid.ptr())) {
    py::dict byName;
    for (size_t i = 0; i < rules.size(); ++i)
      byName[py::handle(PyList_GET_ITEM(names.ptr(), i))] = call.arguments[i];
    extents =
        readGrid(steal(PyObject_CallOneArg(grid.ptr(), byName.ptr())), name);
  } else if (!warmup) {
    extents = readGrid(grid, name);
  }

  if (isStale()) {
    table = py::dict();
    watched = py::list();
    lastKey.clear();
  }
  py::object entry = specializer.key.str() == lastKey
                         ? lastEntry
                         : findEntry(self, call, specializer, placement.ordinal,
                                     /*loads=*/!warmup);
  auto compiled =
      py::reinterpret_borrow<py::object>(PyTuple_GET_ITEM(entry.ptr(), 0));
  if (!warmup)
    run(compiled, PyTuple_GET_ITEM(entry.ptr(), 1), extents, specializer,
        placement, call.arguments);
  return compiled;
}

py::object Dispatcher::findEntry(py::handle self, const Call &call,
                                 Specializer &specializer, int device,
                                 bool loads) {
  py::bytes key;
  auto find = [&] {
    key = py::bytes(specializer.key.data(), specializer.key.size());
    return py::reinterpret_borrow<py::object>(
        PyDict_GetItem(table.ptr(), key.ptr()));
  };
  py::object entry = find(), fresh;
  if (!entry) {
    fresh = compile(self, call, device, key);
    if (py::object wanted = fresh.attr("_wanted_factors"); py::len(wanted))
      table[key] = entry = wanted;
  }
  if (entry && PyBytes_Check(entry.ptr())) {
    specializer.addFactorsToKey(entry.cast<std::string_view>());
    entry = find();
  }
  if (!entry)
    table[key] = entry = py::make_tuple(
        fresh ? fresh : compile(self, call, device, key), py::none());
  if (!loads)
    return entry;
  if (py::handle compiled = PyTuple_GET_ITEM(entry.ptr(), 0);
      PyTuple_GET_ITEM(entry.ptr(), 1) == Py_None)
    table[key] = entry =
        py::make_tuple(compiled, compiled.attr("_load")(device));
  lastKey = specializer.key.str();
  lastEntry = entry;
  return entry;
}

static Dispatcher *&slotOf(PyObject *self) {
  return reinterpret_cast<DispatcherObject *>(self)->dispatcher;
}

static Dispatcher &dispatcherOf(PyObject *self) {
  if (!slotOf(self))
    throw py::type_error("JITFunction.__init__ has not run");
  return *slotOf(self);
}

static PyObject *runMethod(PyObject *self, PyObject *const *arguments,
                           Py_ssize_t count, PyObject *keywords) {
  return guarded([&] {
    Given given(arguments, count, keywords);
    auto take = [&](const char *name) {
      auto *found = llvm::find_if(given.keywords, [&](auto keyword) {
        return PyUnicode_CompareWithASCIIString(keyword.first.ptr(), name) == 0;
      });
      if (found == given.keywords.end())
        throw py::type_error(std::string("run needs the keyword '") + name +
                             "'");
      py::handle value = found->second;
      given.keywords.erase(found);
      return value;
    };
    py::handle grid = take("grid");
    bool warmup = py::bool_(py::reinterpret_borrow<py::object>(take("warmup")));
    return dispatcherOf(self).call(self, grid, warmup, given);
  });
}

/// `bound` is (self, grid).
static PyObject *callBound(PyObject *bound, PyObject *const *arguments,
                           Py_ssize_t count, PyObject *keywords) {
  return guarded([&] {
    PyObject *self = PyTuple_GET_ITEM(bound, 0);
    return dispatcherOf(self).call(self, PyTuple_GET_ITEM(bound, 1), false,
                                   Given(arguments, count, keywords));
  });
}

static PyObject *subscript(PyObject *self, PyObject *grid) {
  static PyMethodDef method = {"launch", std::bit_cast<PyCFunction>(&callBound),
                               METH_FASTCALL | METH_KEYWORDS, nullptr};
  static const Name runName("run");
  return guarded([&]() -> py::object {
    py::object current = runName.of(self);
    if (!PyCFunction_Check(current.ptr()) ||
        PyCFunction_GET_FUNCTION(current.ptr()) !=
            std::bit_cast<PyCFunction>(&runMethod) ||
        PyCFunction_GET_SELF(current.ptr()) != self)
      return bindGrid(current, grid);
    py::object bound = steal(PyTuple_Pack(2, self, grid));
    return steal(PyCFunction_New(&method, bound.ptr()));
  });
}

static PyObject *configure(PyObject *self, PyObject *arguments) {
  return guarded([&] {
    auto [name, parameters, positional, defaults] =
        py::handle(arguments)
            .cast<std::tuple<std::string, py::list, unsigned, py::dict>>();
    if (slotOf(self))
      throw py::type_error("JITFunction.__init__ has already run");
    slotOf(self) = new Dispatcher(name, parameters, positional, defaults);
    return py::none();
  });
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  return slotOf(self) ? slotOf(self)->traverse(visit, arg) : 0;
}

static int clear(PyObject *self) {
  delete std::exchange(slotOf(self), nullptr);
  return 0;
}

static void deallocate(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  clear(self);
  type->tp_free(self);
  Py_DECREF(type);
}

} // namespace tilewright::python

void bindDispatcher(py::module_ &module) {
  using namespace tilewright::python;
  static PyMethodDef methods[] = {
      {"run", std::bit_cast<PyCFunction>(&runMethod),
       METH_FASTCALL | METH_KEYWORDS,
       "run($self, /, *args, grid, warmup, **kwargs)\n--\n\n"
       "Launches on `grid`, or with `warmup` only compiles. Returns the "
       "compiled kernel."},
      {"_configure", configure, METH_VARARGS, nullptr},
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_methods, methods},
      {Py_tp_new, std::bit_cast<void *>(&PyType_GenericNew)},
      {Py_tp_dealloc, std::bit_cast<void *>(&deallocate)},
      {Py_tp_traverse, std::bit_cast<void *>(&traverse)},
      {Py_tp_clear, std::bit_cast<void *>(&clear)},
      {Py_mp_subscript, std::bit_cast<void *>(&subscript)},
      {}};
  static PyType_Spec spec = {
      "tilewright._C.Dispatcher", sizeof(DispatcherObject), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
  module.attr("Dispatcher") = steal(PyType_FromSpec(&spec));
}
