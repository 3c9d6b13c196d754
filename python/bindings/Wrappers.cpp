//===- Wrappers.cpp - Launches through autotune and heuristics ------------===//
//
// These are methods of Python's classes, and keep no state. Each launch reads
// the attributes afresh, since libraries subclass the wrappers and change them.
// Only a key with no choice calls Python: `self._choose(key, args, kwargs)`.
//
//===----------------------------------------------------------------------===//

#include "Arrays.h"
#include "Bindings.h"
#include "Calls.h"

namespace py = pybind11;

namespace tilewright::python {

/// `bound` is (run, grid).
static PyObject *callWithGrid(PyObject *bound, PyObject *const *arguments,
                              Py_ssize_t count, PyObject *names) {
  static const Name grid("grid"), warmup("warmup");
  return guarded([&] {
    Given given(arguments, count, names);
    given.keywords.emplace_back(grid.get(), PyTuple_GET_ITEM(bound, 1));
    given.keywords.emplace_back(warmup.get(), Py_False);
    return given.passTo(PyTuple_GET_ITEM(bound, 0));
  });
}

py::object bindGrid(py::handle run, py::handle grid) {
  static PyMethodDef method = {"launch",
                               std::bit_cast<PyCFunction>(&callWithGrid),
                               METH_FASTCALL | METH_KEYWORDS, nullptr};
  py::object bound = steal(PyTuple_Pack(2, run.ptr(), grid.ptr()));
  return steal(PyCFunction_New(&method, bound.ptr()));
}

static py::object subscript(py::handle self, Given &given) {
  static const Name run("run");
  if (given.positional.size() != 1)
    throw py::type_error("a kernel's subscript is its grid");
  return bindGrid(run.of(self), given.positional[0]);
}

static py::dict withKeywords(py::dict named, const Given &given) {
  for (auto [keyword, value] : given.keywords)
    named[keyword] = value;
  return named;
}

static py::dict nameArguments(py::handle self, const Given &given) {
  static const Name argNames("arg_names");
  py::object names = steal(
      PySequence_Fast(argNames.of(self).ptr(), "arg_names must be a sequence"));
  llvm::ArrayRef labels(PySequence_Fast_ITEMS(names.ptr()),
                        PySequence_Fast_GET_SIZE(names.ptr()));
  py::dict named;
  for (auto [label, value] : llvm::zip(labels, given.positional))
    named[py::handle(label)] = py::handle(value);
  return withKeywords(named, given);
}

static py::handle *findKeyword(Given &given, py::handle name) {
  for (auto &[keyword, value] : given.keywords)
    if (keyword.equal(name))
      return &value;
  return nullptr;
}

static py::object runInner(py::handle self, const Given &given) {
  static const Name fn("fn"), run("run");
  return given.passTo(run.of(fn.of(self)));
}

static py::object getKeywords(py::handle config, Given &) {
  static const Name kwargs("kwargs"),
      options[] = {Name("num_warps"), Name("num_ctas"), Name("num_stages"),
                   Name("maxnreg"), Name("ir_override")};
  py::dict keywords;
  if (PyDict_Update(keywords.ptr(), kwargs.of(config).ptr()))
    throw py::error_already_set();
  for (const Name &option : options)
    if (py::object value = py::getattr(config, option.get(), py::none());
        !value.is_none())
      keywords[option.get()] = value;
  return std::move(keywords);
}

/// The values of `keys`, then the dtype of each argument that has one.
static py::object makeKey(py::handle self, const Given &given) {
  static const Name keys("keys"), parametersName("_parameters"), dtype("dtype"),
      spell("_spell");
  py::dict named = nameArguments(self, given);
  py::object parameters = parametersName.of(self), speller = spell.of(self);
  auto isParameter = [&](py::handle name) {
    return PySet_Contains(parameters.ptr(), name.ptr()) == 1;
  };
  py::list parts;
  for (py::handle name : keys.of(self))
    if (py::handle value = PyDict_GetItem(named.ptr(), name.ptr());
        value && isParameter(name))
      parts.append(value);
  for (auto [name, value] : named)
    if (!PyLong_CheckExact(value.ptr()) && py::hasattr(value, dtype.get()) &&
        isParameter(name))
      parts.append(
          steal(PyObject_CallOneArg(speller.ptr(), dtype.of(value).ptr())));
  return steal(PyList_AsTuple(parts.ptr()));
}

static py::object findConfig(py::handle self, const Given &given) {
  static const Name configsName("configs"), cache("cache"), get("get");
  py::object configs = configsName.of(self);
  if (py::len(configs) == 1)
    return steal(PySequence_GetItem(configs.ptr(), 0));
  py::object key = makeKey(self, given);
  py::object config = steal(PyObject_CallMethodOneArg(
      cache.of(self).ptr(), get.get().ptr(), key.ptr()));
  if (!config.is_none())
    return config;
  return self.attr("_choose")(key, toTuple(given.positional),
                              withKeywords({}, given));
}

static py::object runTuned(py::handle self, Given &given) {
  static const Name bestConfig("best_config"), allKwargs("all_kwargs"),
      preHook("pre_hook");
  py::object config = findConfig(self, given);
  py::setattr(self, bestConfig.get(), config);
  py::dict chosen = allKwargs.call(config);
  // That raises the error.
  if (llvm::any_of(given.keywords, [&](auto keyword) {
        return PyDict_GetItem(chosen.ptr(), keyword.first.ptr());
      }))
    self.attr("_merge")(withKeywords({}, given), config);
  llvm::append_range(given.keywords, chosen);
  if (py::object hook = preHook.of(config); !hook.is_none())
    hook(nameArguments(self, given));
  return runInner(self, given);
}

static py::object runWithHeuristics(py::handle self, Given &given) {
  static const Name values("values");
  py::dict known = nameArguments(self, given), rules = values.of(self);
  // A rule may change either dict.
  llvm::SmallVector<py::object, 16> kept;
  for (auto [name, rule] : rules) {
    kept.push_back(py::reinterpret_borrow<py::object>(name));
    py::handle value =
        kept.emplace_back(steal(PyObject_CallOneArg(rule.ptr(), known.ptr())));
    known[name] = value;
    if (py::handle *passed = findKeyword(given, name))
      *passed = value;
    else
      given.keywords.emplace_back(name, value);
  }
  return runInner(self, given);
}

} // namespace tilewright::python

void bindWrappers(py::module_ &module) {
  using namespace tilewright::python;
  const char *run = "run(self, /, *args, **kwargs)\n--\n\nAdds its arguments, "
                    "and calls `fn.run`.";
  module.attr("run_tuned") = makeMethod<runTuned>("run", run);
  module.attr("run_with_heuristics") =
      makeMethod<runWithHeuristics>("run", run);
  module.attr("bind_grid") = makeMethod<subscript>("__getitem__", nullptr);
  module.attr("config_keywords") = makeMethod<getKeywords>(
      "all_kwargs", "all_kwargs(self, /)\n--\n\nThe keywords that a launch "
                    "gets: `kwargs`, and each option that is not None.");
}
