//===- Specializer.cpp - From Python arguments to a launch ----------------===//
//
// Every part of a key starts with a tag that fixes its length, so different
// arguments cannot run together into the same key.
//
//===----------------------------------------------------------------------===//

#include "Specializer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace py = pybind11;
using llvm::StringRef;
using tilewright::runtime::Argument;

namespace tilewright::python {

/// How deeply tuples may nest. A list that holds itself ends here too.
static constexpr unsigned maxDepth = 32;

[[noreturn]] static void complain(PyObject *type, const llvm::Twine &text) {
  throw BadArgument{type, text.str()};
}

static std::string typeOf(py::handle value) {
  return "'" + std::string(Py_TYPE(value.ptr())->tp_name) + "'";
}

static StringRef textOf(py::handle string) {
  Py_ssize_t size = 0;
  const char *text = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
  if (!text)
    throw py::error_already_set();
  return {text, static_cast<size_t>(size)};
}

Rule::Rule(std::string parameter, std::string fixedType, bool onValue,
           bool onAlignment)
    : name(std::move(parameter)), type(std::move(fixedType)), onValue(onValue),
      onAlignment(onValue && onAlignment) {
  StringRef text = type;
  if (text.empty())
    return;
  if (text == "constexpr")
    kind = Kind::Constexpr;
  else if (text.starts_with("*"))
    kind = Kind::Pointer;
  else if (text.starts_with("tensordesc<"))
    kind = Kind::Descriptor;
  else if (text == "u1" || text == "i1")
    kind = Kind::Bool;
  else if (llvm::is_contained({"fp16", "bf16", "fp32", "fp64"}, text))
    kind = Kind::Real;
  else if ((text[0] == 'i' || text[0] == 'u') &&
           !text.drop_front().getAsInteger(10, bits) && bits > 1 && bits <= 64)
    kind = text[0] == 'i' ? Kind::Signed : Kind::Unsigned;
  else
    throw py::type_error("parameter '" + name + "' has type " + type +
                         ", which a launch cannot pass");
}

uint64_t ConstantTable::numberOf(py::handle value) {
  if (auto found = byIdentity.find(value.ptr()); found != byIdentity.end())
    return found->second;
  if (PyObject_Hash(value.ptr()) == -1) {
    PyErr_Clear();
    complain(PyExc_TypeError,
             "has type " + typeOf(value) + ", but a constant must be hashable");
  }
  py::tuple typed = py::make_tuple(py::type::handle_of(value), value);
  py::int_ next(numbers.size());
  py::handle number = PyDict_SetDefault(numbers.ptr(), typed.ptr(), next.ptr());
  if (!number)
    throw py::error_already_set();
  if (number.is(next))
    byIdentity[value.ptr()] = number.cast<uint64_t>();
  return number.cast<uint64_t>();
}

void Specializer::addArgument(unsigned number, const Rule &rule,
                              py::handle value) {
  path.assign(1, number);
  try {
    py::object type = add(value, rule);
    if (description)
      description->signature[py::str(rule.name)] = type;
  } catch (const BadArgument &bad) {
    std::string name = rule.name;
    for (unsigned index : llvm::drop_begin(path))
      name += "[" + std::to_string(index) + "]";
    py::set_error(bad.exceptionType, ("argument '" + name + "' of '" + kernel +
                                      "' " + bad.complaint)
                                         .str()
                                         .c_str());
    throw py::error_already_set();
  }
}

void Specializer::addOption(py::handle name, py::handle value) {
  addToKey('o', textOf(name));
  try {
    // `extern_libs` is a dict.
    if (PyDict_Check(value.ptr()))
      keyConstant(steal(PyDict_Items(value.ptr())));
    else
      keyConstant(value);
  } catch (const BadArgument &) {
    throw py::type_error(("'" + kernel + "' has no parameter '" + textOf(name) +
                          "', and no launch option takes a " + typeOf(value))
                             .str());
  }
}

py::object Specializer::add(py::handle value, const Rule &rule) {
  using Kind = Rule::Kind;
  if (rule.kind == Kind::Constexpr)
    return addConstant(value);
  if (value.is_none())
    return rule.kind == Kind::Pointer ? addInteger(py::int_(0), rule)
                                      : addConstant(value);

  Category category = categoryOf(value);
  bool inferred = rule.kind == Kind::Inferred;
  switch (category) {
  case Category::Bool:
    if (inferred || rule.kind == Kind::Bool)
      break;
    return add(py::int_(PyObject_IsTrue(value.ptr())), rule);
  case Category::Integer:
    if (rule.kind == Kind::Real)
      return addReal(value, rule);
    if (rule.kind == Kind::Bool)
      break;
    return addInteger(value, rule);
  case Category::Real:
    if (inferred || rule.kind == Kind::Real)
      return addReal(value, rule);
    break;
  case Category::Tuple:
    if (inferred)
      return addTuple(value, rule);
    break;
  case Category::Constant:
    if (inferred)
      return addConstant(value);
    break;
  case Category::Wrapped:
    return inferred ? addConstant(value) : add(value.attr("value"), rule);
  case Category::Descriptor:
    if (inferred || rule.kind == Kind::Descriptor)
      return addDescriptor(value, rule);
    break;
  case Category::Unknown:
    complain(PyExc_TypeError,
             "has type " + typeOf(value) +
                 ", but a kernel takes arrays, numbers, tensor descriptors, "
                 "None and tuples of those; annotate a compile-time parameter "
                 "with tl.constexpr");
  default:
    if (inferred || rule.kind == Kind::Pointer)
      return addArray(value, category, rule);
  }

  bool isTruth = category == Category::Bool ||
                 (category == Category::Integer && rule.kind == Kind::Bool);
  if (!isTruth)
    complain(PyExc_TypeError, "has type " + typeOf(value) +
                                  ", but the parameter is " + rule.type);
  key.push_back('b');
  values.push_back(Argument::integer(PyObject_IsTrue(value.ptr()) == 1));
  return spell("u1");
}

py::object Specializer::spell(const llvm::Twine &type) {
  return description ? py::str(type.str()) : py::object();
}

py::tuple Specializer::currentPath() const {
  py::tuple indices(path.size());
  for (auto [level, index] : llvm::enumerate(path))
    indices[level] = index;
  return indices;
}

void Specializer::noteFact(const char *name, const py::object &value) {
  py::list facts =
      description->attrs.attr("setdefault")(currentPath(), py::list());
  facts.append(py::list(py::make_tuple(name, value)));
}

void Specializer::noteDivisibility(unsigned divisor) {
  key.push_back(static_cast<char>(divisor));
  if (description && divisor > 1)
    noteFact("tt.divisibility", py::int_(divisor));
}

py::object Specializer::addConstant(py::handle value) {
  keyConstant(value);
  if (description)
    description->constexprs[currentPath()] = value;
  return spell("constexpr");
}

void Specializer::keyConstant(py::handle value, unsigned depth) {
  static const Name wrapped("value");
  PyObject *object = value.ptr();
  if (depth > maxDepth)
    complain(PyExc_ValueError, "is nested too deeply");

  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
      return addToKey('I', number);
  }
  if (value.is_none() || PyBool_Check(object))
    return key.push_back(value.is_none() ? 'N' : object == Py_True ? 'T' : 'U');
  // By their bits, since 0.0 equals -0.0 and a NaN equals nothing.
  if (PyFloat_Check(object))
    return addToKey('F', std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object)));
  if (PyUnicode_CheckExact(object))
    return addToKey('S', textOf(value));
  if (PyTuple_Check(object) || PyList_Check(object)) {
    addToKey('Y', constants.numberOf(py::type::handle_of(value)));
    for (py::handle item : value)
      keyConstant(item, depth + 1);
    return key.push_back(')');
  }
  Category category = categoryOf(value);
  if (category == Category::Wrapped)
    return keyConstant(wrapped.of(value), depth + 1);
  if (isArray(category) || category == Category::Descriptor)
    complain(PyExc_TypeError, "has type " + typeOf(value) +
                                  ", but must be known at compile time");
  addToKey('O', constants.numberOf(value));
}

py::object Specializer::addInteger(py::handle value, const Rule &rule) {
  using Kind = Rule::Kind;
  py::object number = steal(PyNumber_Index(value.ptr()));
  int overflow = 0;
  int64_t low = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  bool fits = overflow == 0;
  if (overflow > 0) {
    low = static_cast<int64_t>(PyLong_AsUnsignedLongLong(number.ptr()));
    fits = !PyErr_Occurred() && rule.kind != Kind::Signed &&
           (rule.kind != Kind::Unsigned || rule.bits == 64);
    PyErr_Clear();
  } else if (fits && rule.bits) {
    fits = llvm::isIntN(rule.bits, low) ||
           (rule.kind == Kind::Unsigned && llvm::isUIntN(rule.bits, low));
  }
  if (rule.kind == Kind::Descriptor)
    complain(PyExc_TypeError, "is an int, but the parameter is " + rule.type);
  if (!fits)
    complain(PyExc_OverflowError,
             "does not fit in " + (rule.type.empty() ? "64 bits" : rule.type));

  StringRef type = rule.type;
  if (rule.kind == Kind::Inferred) {
    if (low == 1 && rule.onValue)
      return addConstant(number);
    bool narrow = !overflow && llvm::isInt<32>(low);
    type = narrow ? "i32" : overflow ? "u64" : "i64";
    key.push_back(narrow ? 'i' : overflow ? 'u' : 'l');
  } else {
    key.push_back('=');
  }
  noteDivisibility(rule.onAlignment && low % 16 == 0 ? 16 : 1);
  if (description && rule.onAlignment)
    description->factors[py::int_(values.size())] =
        1 << std::countr_zero(static_cast<uint16_t>(low | 0x8000));
  values.push_back(Argument::integer(low));
  return spell(type);
}

py::object Specializer::addReal(py::handle value, const Rule &rule) {
  double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred())
    throw py::error_already_set();
  key.push_back('f');
  values.push_back(Argument::real(number));
  return spell(rule.type.empty() ? StringRef("fp32") : StringRef(rule.type));
}

py::object Specializer::addTuple(py::handle value, const Rule &rule) {
  if (path.size() > maxDepth) {
    path.truncate(1);
    complain(PyExc_ValueError, "is nested too deeply");
  }
  addToKey('(', constants.numberOf(py::type::handle_of(value)));
  llvm::SmallVector<py::object, 8> types;
  for (py::handle item : py::reinterpret_borrow<py::tuple>(value)) {
    path.push_back(types.size());
    types.push_back(add(item, rule));
    path.pop_back();
  }
  key.push_back(')');
  if (!description)
    return {};
  py::tuple result(types.size());
  for (auto [index, type] : llvm::enumerate(types))
    result[index] = type;
  if (py::hasattr(value, "_fields"))
    return py::type::handle_of(value).attr("_make")(result);
  return std::move(result);
}

Array Specializer::addPointer(py::handle value, Category category,
                              const Rule &rule) {
  Array array = readArray(value, category, placement);
  if (placement && placement->isSimulated())
    spans.push_back({static_cast<unsigned>(values.size()), rule.name,
                     array.begin, array.end, array.readOnly});
  values.push_back({array.address, false, {array.begin, array.end}});
  if (array.end - array.begin >= uint64_t{array.element.bytes} << 31) {
    key.push_back('L');
    if (description)
      noteFact("tilewright.large", py::bool_(true));
  }
  return array;
}

py::object Specializer::addArray(py::handle value, Category category,
                                 const Rule &rule) {
  Array array = addPointer(value, category, rule);
  key.push_back('*');
  key.append(array.element.name);
  key.push_back(';');
  noteDivisibility(rule.onAlignment && array.address % 16 == 0 ? 16 : 1);
  if (rule.kind == Rule::Kind::Pointer)
    return spell(rule.type);
  return spell("*" + array.element.name);
}

static llvm::SmallVector<int64_t, 5> readIntegers(py::handle sequence) {
  py::object items = steal(PySequence_Tuple(sequence.ptr()));
  llvm::SmallVector<int64_t, 5> numbers;
  for (py::handle item : py::reinterpret_borrow<py::tuple>(items)) {
    numbers.push_back(PyLong_AsLongLong(item.ptr()));
    if (numbers.back() == -1 && PyErr_Occurred())
      throw py::error_already_set();
  }
  return numbers;
}

py::object Specializer::addDescriptor(py::handle value, const Rule &rule) {
  static const Name baseName("base"), shapeName("shape"),
      stridesName("strides"), blockName("block_shape"), paddingName("padding"),
      layoutName("layout"), walkName("_walk");
  py::object base = baseName.of(value);
  Category category = categoryOf(base);
  if (!isArray(category))
    complain(PyExc_TypeError, "is a tensor descriptor whose base has type " +
                                  typeOf(base) + ", which is no array");
  Array array = addPointer(base, category, rule);
  auto shape = readIntegers(shapeName.of(value));
  auto strides = readIntegers(stridesName.of(value));
  auto block = readIntegers(blockName.of(value));
  bool padsWithNaN = textOf(paddingName.of(value)) == "nan";
  py::object layout = layoutName.of(value), walk = walkName.of(value);

  // The fields may have changed since the descriptor was made, and the compiled
  // kernel relies on all of this.
  auto require = [](bool holds, const char *what) {
    if (!holds)
      complain(PyExc_ValueError,
               llvm::Twine("is a tensor descriptor, so ") + what);
  };
  require(!shape.empty() && shape.size() == strides.size() &&
              (!walk.is_none() || shape.size() == block.size()),
          "its shape, strides and block_shape must have one length");
  require(walk.is_none() ||
              (block.size() == 2 && shape.size() == py::len(walk) + 2),
          "its block_shape must be [pixels, channels], and its corners have "
          "an entry for each spatial axis");
  require(array.address % 16 == 0, "its base must be 16-byte aligned");
  require(strides.back() == 1, "its last stride must be 1");
  for (int64_t extent : shape) {
    require(llvm::isUInt<31>(extent), "its extents must be 0 to 2**31 - 1");
    values.push_back(Argument::integer(extent));
  }
  unsigned vector = 16 / array.element.bytes;
  for (int64_t stride : llvm::drop_end(strides)) {
    require(stride % vector == 0, "its strides must be multiples of 16 bytes");
    values.push_back(Argument::integer(stride));
  }

  addToKey(padsWithNaN ? 'D' : 'd', array.element.name);
  for (int64_t extent : block)
    addToKey('x', extent);
  key.push_back(')');
  keyConstant(layout);
  keyConstant(walk);
  // A vector load or store must not straddle the end of a row.
  path.push_back(shape.size() - 1);
  noteDivisibility(rule.onAlignment && shape.back() % vector == 0 ? vector : 1);
  path.pop_back();
  if (!description)
    return {};
  if (padsWithNaN)
    noteFact("tilewright.padding", py::str("nan"));
  if (!layout.is_none())
    noteFact("tilewright.layout", layout);
  if (!walk.is_none())
    noteFact("tilewright.im2col", walk);
  return spell(llvm::formatv("tensordesc<{0}[{1:$[,]}]>", array.element.name,
                             llvm::make_range(block.begin(), block.end())));
}

} // namespace tilewright::python
