//===- Arrays.h - What kind of thing a Python argument is -------*- C++ -*-===//
//
// tilewright/runtime/arguments.py decides, once for each type and dtype, so
// that this module needs the headers of neither NumPy nor PyTorch.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PYTHON_ARRAYS_H
#define TILEWRIGHT_PYTHON_ARRAYS_H

#include "Devices.h"

namespace tilewright::python {

/// In the order of `Category` in arguments.py.
enum class Category : uint8_t {
  Unknown,
  Bool,
  Integer,
  Real,
  Tuple,
  /// A value that exists only at compile time, such as a dtype or a kernel.
  Constant,
  /// A `tl.constexpr`, which holds its constant in `value`.
  Wrapped,
  Descriptor,
  Tensor,
  NumPy,
  DeviceArray,
  /// Anything else with `dtype`, and `data_ptr()` or DLPack's methods.
  Foreign,
  /// Anything else with `__cuda_array_interface__`.
  Interfaced,
  /// A `TensorWrapper`: the array `base`, with elements of its own `dtype`.
  Reinterpreted
};

Category categoryOf(pybind11::handle value);
inline bool isArray(Category category) { return category >= Category::Tensor; }

/// What is wrong with an argument. The catcher knows which one it is.
struct BadArgument {
  PyObject *exceptionType;
  /// Completes a sentence that starts "argument 'x' of 'kernel' ".
  std::string complaint;
};

struct ElementType {
  /// As a signature spells it: "fp32".
  llvm::StringRef name;
  unsigned bytes;
};

struct Array {
  ElementType element;
  uintptr_t address;
  /// The bytes of its first to its last element; empty if they are unknown.
  uintptr_t begin, end;
  bool readOnly = false;
};

/// Throws unless the array is in the memory of `placement`, if there is one.
Array readArray(pybind11::handle value, Category category,
                const Placement *placement);

/// An interned attribute name that is never freed.
class Name {
public:
  explicit Name(const char *text) : name(PyUnicode_InternFromString(text)) {}
  pybind11::handle get() const { return name; }
  pybind11::object of(pybind11::handle owner) const {
    return steal(PyObject_GetAttr(owner.ptr(), name));
  }
  pybind11::object call(pybind11::handle owner) const {
    return steal(PyObject_CallMethodNoArgs(owner.ptr(), name));
  }

private:
  PyObject *name;
};

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_ARRAYS_H
