//===- Calls.h - Calls from Python, without pybind11's cost -----*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_CALLS_H
#define TILEWRIGHT_PYTHON_CALLS_H

#include "Devices.h"

namespace tilewright::python {

/// What a call from Python was given. It owns nothing.
struct Given {
  Given(PyObject *const *arguments, Py_ssize_t count, PyObject *names)
      : positional(arguments, count) {
    for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names); ++i)
      keywords.emplace_back(PyTuple_GET_ITEM(names, i), arguments[count + i]);
  }

  pybind11::object passTo(pybind11::handle function) const {
    llvm::SmallVector<PyObject *, 64> values(positional);
    pybind11::tuple names(keywords.size());
    for (auto [index, keyword] : llvm::enumerate(keywords)) {
      PyTuple_SET_ITEM(names.ptr(), index, keyword.first.inc_ref().ptr());
      values.push_back(keyword.second.ptr());
    }
    return steal(PyObject_Vectorcall(function.ptr(), values.data(),
                                     positional.size(),
                                     keywords.empty() ? nullptr : names.ptr()));
  }

  llvm::ArrayRef<PyObject *> positional;
  llvm::SmallVector<std::pair<pybind11::handle, pybind11::handle>, 24> keywords;
};

template <typename Item>
pybind11::object toTuple(llvm::ArrayRef<Item> items) {
  pybind11::tuple result(items.size());
  for (auto [index, item] : llvm::enumerate(items))
    result[index] = pybind11::handle(item);
  return std::move(result);
}

/// Turns C++ exceptions into Python's, for a function that CPython calls.
template <typename Body>
PyObject *guarded(Body body) {
  try {
    return body().release().ptr();
  } catch (pybind11::error_already_set &error) {
    error.restore();
  } catch (const pybind11::builtin_exception &error) {
    error.set_error();
  } catch (const std::exception &error) {
    pybind11::set_error(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

template <pybind11::object (*body)(pybind11::handle, Given &)>
PyObject *callMethod(PyObject *, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *names) {
  return guarded([&] {
    if (count < 1)
      throw pybind11::type_error("a method needs its object");
    Given given(arguments + 1, count - 1, names);
    return body(arguments[0], given);
  });
}

/// A function that binds to an object, as one written in Python does.
template <pybind11::object (*body)(pybind11::handle, Given &)>
pybind11::object makeMethod(const char *name, const char *documentation) {
  static PyMethodDef method = {name,
                               std::bit_cast<PyCFunction>(&callMethod<body>),
                               METH_FASTCALL | METH_KEYWORDS, documentation};
  return steal(
      PyInstanceMethod_New(steal(PyCFunction_New(&method, nullptr)).ptr()));
}

/// A function that calls `run` with `grid=grid, warmup=False` added.
pybind11::object bindGrid(pybind11::handle run, pybind11::handle grid);

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_CALLS_H
