//===- Specializer.h - From Python arguments to a launch --------*- C++ -*-===//
//
// One walk over the arguments gives the values to pack and a key. Two launches
// have the same key only if one compiled kernel serves both. When a key is new,
// the same walk is made again to describe the kernel to compile, so the key and
// the description cannot disagree.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PYTHON_SPECIALIZER_H
#define TILEWRIGHT_PYTHON_SPECIALIZER_H

#include "Arrays.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallString.h"

namespace tilewright::python {

/// How one parameter treats its argument.
struct Rule {
  enum class Kind : uint8_t {
    /// The argument decides.
    Inferred,
    Constexpr,
    Bool,
    Signed,
    Unsigned,
    Real,
    Pointer,
    Descriptor
  };

  /// `type` is as a signature spells it, or empty if the argument decides.
  Rule(std::string name, std::string type, bool onValue, bool onAlignment);

  std::string name, type;
  Kind kind = Kind::Inferred;
  /// The width of a `Signed` or `Unsigned` type.
  unsigned bits = 0;
  /// Whether 1, and multiples of 16, get kernels of their own.
  bool onValue, onAlignment;
};

/// Numbers the constants that have no spelling in a key, such as dtypes.
class ConstantTable {
public:
  uint64_t numberOf(pybind11::handle value);

  /// From (type, value). It keeps the keys of `byIdentity` alive.
  pybind11::dict numbers;

private:
  llvm::DenseMap<PyObject *, uint64_t> byIdentity;
};

struct Description {
  /// The arguments of `ASTSource`.
  pybind11::dict signature, constexprs, attrs;
  /// The power of two in each integer that is no multiple of 16, by its number
  /// among the values. The key leaves these out.
  pybind11::dict factors;
};

class Specializer {
public:
  /// With no `placement`, arrays may be anywhere.
  Specializer(llvm::StringRef kernel, ConstantTable &constants,
              const Placement *placement, Description *description = nullptr)
      : kernel(kernel), constants(constants), placement(placement),
        description(description) {}

  void addArgument(unsigned number, const Rule &rule, pybind11::handle value);
  void addOption(pybind11::handle name, pybind11::handle value);

  void addToKey(char tag, uint64_t number) {
    key.push_back(tag);
    key.append(llvm::StringRef(reinterpret_cast<const char *>(&number), 8));
  }
  void addToKey(char tag, llvm::StringRef text) {
    addToKey(tag, text.size());
    key.append(text);
  }

  /// `wanted` has two bytes for each value, the low one first: the factors that
  /// matter in it, as bits.
  void addFactorsToKey(llvm::StringRef wanted) {
    key.push_back('%');
    for (size_t i = 0; i < std::min(wanted.size() / 2, values.size()); ++i) {
      uint64_t factors = wanted.bytes_begin()[2 * i] |
                         wanted.bytes_begin()[2 * i + 1] << 8,
               bits = values[i].bits;
      key.push_back(
          static_cast<char>(std::bit_width(factors & (bits ^ (bits - 1)))));
    }
  }

  llvm::SmallString<512> key;
  llvm::SmallVector<runtime::Argument, 48> values;
  /// Filled in only for the simulator.
  llvm::SmallVector<runtime::ArgumentSpan, 0> spans;

private:
  // These return the value's part of the signature when describing, and a null
  // object otherwise.
  pybind11::object add(pybind11::handle value, const Rule &rule);
  pybind11::object addConstant(pybind11::handle value);
  pybind11::object addInteger(pybind11::handle value, const Rule &rule);
  pybind11::object addReal(pybind11::handle value, const Rule &rule);
  pybind11::object addTuple(pybind11::handle value, const Rule &rule);
  pybind11::object addArray(pybind11::handle value, Category category,
                            const Rule &rule);
  pybind11::object addDescriptor(pybind11::handle value, const Rule &rule);
  pybind11::object spell(const llvm::Twine &type);

  Array addPointer(pybind11::handle value, Category category, const Rule &rule);
  void keyConstant(pybind11::handle value, unsigned depth = 0);
  void noteFact(const char *name, const pybind11::object &value);
  void noteDivisibility(unsigned divisor);
  pybind11::tuple currentPath() const;

  llvm::StringRef kernel;
  ConstantTable &constants;
  const Placement *placement;
  Description *description;
  /// The parameter's number, then an index for each level of tuple.
  llvm::SmallVector<unsigned, 8> path;
};

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_SPECIALIZER_H
