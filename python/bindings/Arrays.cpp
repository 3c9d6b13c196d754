//===- Arrays.cpp - What kind of thing a Python argument is ---------------===//
//
// Answers are kept by the identity of the type or dtype, which is kept alive.
// The GIL guards the tables.
//
//===----------------------------------------------------------------------===//

#include "Arrays.h"
#include "DLPack.h"
#include "Platforms.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringSet.h"

namespace py = pybind11;

namespace tilewright::python {

/// A program that makes types without end gets slow answers, not a leak.
static constexpr unsigned maxRemembered = 1024;

static py::object askPython(const char *function, py::handle argument) {
  return py::module_::import("tilewright.runtime.arguments")
      .attr(function)(argument);
}

Category categoryOf(py::handle value) {
  static llvm::DenseMap<PyObject *, Category> known;
  if (PyLong_CheckExact(value.ptr()))
    return Category::Integer;
  py::handle type = py::type::handle_of(value);
  if (auto found = known.find(type.ptr()); found != known.end())
    return found->second;
  auto category =
      static_cast<Category>(askPython("category_of", value).cast<int>());
  if (category != Category::Unknown && known.size() < maxRemembered)
    known[type.inc_ref().ptr()] = category;
  return category;
}

static ElementType elementTypeOf(py::object dtype) {
  static llvm::DenseMap<PyObject *, ElementType> known;
  static llvm::StringSet<> names;
  if (auto found = known.find(dtype.ptr()); found != known.end())
    return found->second;

  py::object answer = askPython("element_type", dtype);
  if (answer.is_none())
    throw BadArgument{PyExc_TypeError, "has elements of type " +
                                           std::string(py::str(dtype)) +
                                           ", which kernels do not have"};
  auto [name, bytes] = answer.cast<std::pair<std::string, unsigned>>();
  ElementType element{names.insert(name).first->getKey(), bytes};
  if (known.size() < maxRemembered)
    known[dtype.release().ptr()] = element;
  return element;
}

static py::object dtypeOf(py::handle array) {
  static const Name dtype("dtype");
  return dtype.of(array);
}

static uintptr_t toAddress(py::handle number) {
  void *address = PyLong_AsVoidPtr(number.ptr());
  if (!address && PyErr_Occurred())
    throw py::error_already_set();
  return std::bit_cast<uintptr_t>(address);
}

static llvm::SmallVector<Py_ssize_t> readSizes(const py::object &numbers) {
  llvm::SmallVector<Py_ssize_t> sizes;
  for (py::handle number : numbers)
    sizes.push_back(number.cast<Py_ssize_t>());
  return sizes;
}

static void setSpan(Array &array, llvm::ArrayRef<Py_ssize_t> shape,
                    llvm::ArrayRef<Py_ssize_t> strides, Py_ssize_t unit) {
  array.begin = array.end = array.address;
  if (llvm::is_contained(shape, 0))
    return;
  array.end += array.element.bytes;
  for (auto [extent, stride] : llvm::zip(shape, strides))
    (stride < 0 ? array.begin : array.end) += (extent - 1) * stride * unit;
}

[[noreturn]] static void misplaced(const std::string &what,
                                   const Placement &placement) {
  std::string complaint = "is " + what + ", but the kernel runs ";
  if (!placement.isSimulated())
    complaint += "on GPU " + std::to_string(placement.ordinal) +
                 "; move it there with tilewright.to_device or PyTorch's "
                 ".cuda(), or set TILEWRIGHT_SIMULATE=sm_90a to simulate";
  else
    complaint += "in the simulator, which takes NumPy arrays and CPU tensors";
  throw BadArgument{PyExc_ValueError, complaint};
}

static void checkPlacement(py::handle tensor, const Placement &placement) {
  static const Name isCuda("is_cuda"), isCpu("is_cpu"), isPinned("is_pinned");
  // A GPU can reach pinned host memory.
  bool reachable = placement.isSimulated()
                       ? isCpu.of(tensor).ptr() == Py_True
                       : isCuda.of(tensor).ptr() == Py_True ||
                             isPinned.call(tensor).ptr() == Py_True;
  if (!reachable)
    misplaced("a tensor on '" + std::string(py::str(tensor.attr("device"))) +
                  "'",
              placement);
}

static void readTensorSpan(py::handle tensor, Array &array) {
  static const Name isContiguous("is_contiguous"), bytes("nbytes"),
      size("size"), stride("stride");
  if (isContiguous.call(tensor).ptr() == Py_True) {
    array.begin = array.address;
    array.end = array.begin + toAddress(bytes.of(tensor));
    return;
  }
  setSpan(array, readSizes(size.call(tensor)), readSizes(stride.call(tensor)),
          array.element.bytes);
}

static void readNumPy(py::handle value, Array &array) {
  // No format is asked for, as ml_dtypes' types have none.
  Py_buffer view;
  if (PyObject_GetBuffer(value.ptr(), &view, PyBUF_STRIDES))
    throw py::error_already_set();
  array.address = std::bit_cast<uintptr_t>(view.buf);
  array.readOnly = view.readonly;
  size_t rank = view.ndim;
  setSpan(array, {view.shape, rank}, {view.strides, rank}, 1);
  PyBuffer_Release(&view);
}

const DLExchange *exchangeOf(py::handle type) {
  static llvm::DenseMap<PyObject *, const DLExchange *> known;
  if (auto found = known.find(type.ptr()); found != known.end())
    return found->second;
  if (known.size() == maxRemembered)
    return nullptr;
  constexpr char name[] = "dlpack_exchange_api";
  py::object capsule = askPython("exchange_of", type);
  const auto *table =
      PyCapsule_IsValid(capsule.ptr(), name)
          ? static_cast<DLExchange *>(PyCapsule_GetPointer(capsule.ptr(), name))
          : nullptr;
  return known[type.inc_ref().ptr()] =
             table && table->majorVersion == 1 && table->describe ? table
                                                                  : nullptr;
}

static void setPlace(Array &array, const DLTensor &tensor) {
  array.address = tensor.data + tensor.byteOffset;
  llvm::ArrayRef shape(tensor.shape, tensor.rank);
  if (tensor.strides)
    setSpan(array, shape, {tensor.strides, shape.size()}, array.element.bytes);
  else
    setSpan(array, llvm::product_of(shape), 1, array.element.bytes);
}

/// Checks where an array is, and gives the stream that its owner must order
/// after its own work, as DLPack numbers it.
static py::object placeDLPack(py::handle value, const Placement &placement) {
  auto [type, ordinal] =
      value.attr("__dlpack_device__")().cast<std::pair<int, int>>();
  if (placement.isSimulated()) {
    if (type == kDLCPU)
      return py::none();
  } else {
    bool isAMD = platform().vendor == runtime::Vendor::AMD;
    if (type == (isAMD ? kDLROCMHost : kDLCUDAHost))
      return py::none();
    auto stream = std::bit_cast<uintptr_t>(placement.stream);
    // CUDA's default stream is called 1.
    if ((type == (isAMD ? kDLROCM : kDLCUDA) && ordinal == placement.ordinal) ||
        (type == kDLCUDAManaged && !isAMD))
      return py::int_(stream || isAMD ? stream : 1);
  }
  std::string place = type == kDLCPU    ? "in host memory"
                      : type == kDLCUDA ? "on NVIDIA's GPU "
                      : type == kDLROCM ? "on AMD's GPU "
                                        : "on a device of DLPack's type ";
  if (type != kDLCPU)
    place +=
        std::to_string(type == kDLCUDA || type == kDLROCM ? ordinal : type);
  misplaced("an array " + place, placement);
}

/// The capsule is left unclaimed, since `value` keeps the memory alive.
static void readDLPack(py::handle value, const Placement *placement,
                       Array &array) {
  py::object stream = placement ? placeDLPack(value, *placement) : py::none();
  py::object capsule = value.attr("__dlpack__")(py::arg("stream") = stream);
  const auto *tensor =
      static_cast<DLTensor *>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (!tensor)
    throw py::error_already_set();
  setPlace(array, *tensor);
}

/// One C call takes the place of a tensor's methods. They are left whatever it
/// cannot describe, or finds in another memory.
static std::optional<Array> readThroughExchange(py::handle value,
                                                const Placement &placement) {
  static llvm::SmallDenseMap<uint32_t, ElementType, 16> known;
  const DLExchange *exchange = exchangeOf(py::type::handle_of(value));
  DLTensor tensor{};
  if (!exchange || exchange->describe(value.ptr(), &tensor)) {
    PyErr_Clear();
    return std::nullopt;
  }
  if (placement.isSimulated()
          ? tensor.deviceType != kDLCPU
          : tensor.deviceType != kDLCUDA && tensor.deviceType != kDLROCM)
    return std::nullopt;
  Array array{known.lookup(tensor.elementType), 0, 0, 0};
  // DLPack spells PyTorch's integers of fewer bits as bytes.
  if (array.element.bytes <= 1)
    known[tensor.elementType] = array.element = elementTypeOf(dtypeOf(value));
  setPlace(array, tensor);
  return array;
}

/// The interface does not say which GPU an array is on. It may name a stream
/// whose work has to end first, where 1 is the default stream.
static Array readInterface(py::handle value, const Placement *placement) {
  if (placement && placement->isSimulated())
    misplaced("an array on a GPU", *placement);
  py::dict fields = value.attr("__cuda_array_interface__");
  auto optional = [&](const char *name) { return fields.attr("get")(name); };
  if (!optional("mask").is_none())
    throw BadArgument{PyExc_TypeError, "has a mask, which kernels cannot take"};
  Array array{elementTypeOf(py::module_::import("numpy").attr("dtype")(
                  fields["typestr"])),
              toAddress(py::object(fields["data"][py::int_(0)])), 0, 0};
  llvm::SmallVector<Py_ssize_t> shape = readSizes(fields["shape"]);
  if (py::object strides = optional("strides"); strides.is_none())
    setSpan(array, llvm::product_of(shape), 1, array.element.bytes);
  else
    setSpan(array, shape, readSizes(strides), 1);
  if (py::object stream = optional("stream");
      placement && !stream.is_none() &&
      toAddress(stream) !=
          std::max<uintptr_t>(std::bit_cast<uintptr_t>(placement->stream), 1))
    synchronize(placement->ordinal);
  return array;
}

Array readArray(py::handle value, Category category,
                const Placement *placement) {
  static const Name dataPtr("data_ptr"), address("_address"), device("_device"),
      bytes("nbytes"), baseName("base");
  if (category == Category::Interfaced)
    return readInterface(value, placement);
  if (category == Category::Tensor && placement)
    if (std::optional<Array> array = readThroughExchange(value, *placement))
      return *array;
  Array array{elementTypeOf(dtypeOf(value)), 0, 0, 0};
  switch (category) {
  case Category::Tensor:
    array.address = toAddress(dataPtr.call(value));
    if (placement)
      checkPlacement(value, *placement);
    readTensorSpan(value, array);
    break;
  case Category::NumPy:
    if (placement && !placement->isSimulated())
      misplaced("a NumPy array in host memory", *placement);
    readNumPy(value, array);
    break;
  case Category::DeviceArray:
    array.begin = array.address = toAddress(address.of(value));
    array.end = array.begin + toAddress(bytes.of(value));
    if (int ordinal = device.of(value).cast<int>();
        placement && ordinal != placement->ordinal)
      misplaced(ordinal == Placement::simulator
                    ? "an array of the simulator's"
                    : "an array on GPU " + std::to_string(ordinal),
                *placement);
    break;
  case Category::Reinterpreted: {
    py::object base = baseName.of(value);
    Category inner = categoryOf(base);
    if (!isArray(inner) || inner == Category::Reinterpreted)
      throw BadArgument{PyExc_TypeError,
                        "reinterprets something that is no plain array"};
    ElementType element = array.element;
    array = readArray(base, inner, placement);
    array.element = element;
    break;
  }
  default:
    if (!py::hasattr(value, "data_ptr")) {
      readDLPack(value, placement, array);
      break;
    }
    if (placement && placement->isSimulated())
      misplaced("a '" + std::string(Py_TYPE(value.ptr())->tp_name) + "'",
                *placement);
    array.address = toAddress(dataPtr.call(value));
  }
  return array;
}

} // namespace tilewright::python
