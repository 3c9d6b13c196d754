//===- InlinePtx.cpp - A piece of inline PTX ------------------------------===//

#include "InlinePtx.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;

static std::string getRegisterClass(Type type) {
  if (type.isF32() || type.isF64())
    return type.isF32() ? "f" : "d";
  unsigned bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 64;
  return bits == 1 ? "b" : bits <= 16 ? "h" : bits == 32 ? "r" : "l";
}

/// PTX has no registers of 8 bits.
static Value widenByte(CodeBuilder &b, Value value) {
  return value.getType().isInteger(8) ? b.resize(value, 16) : value;
}

void InlinePtx::setOutputs(ArrayRef<Value> values, bool tied) {
  for (Value value : values) {
    results.push_back(value.getType());
    constraints.push_back("=" + getRegisterClass(value.getType()));
  }
  for (size_t i = 0; tied && i < values.size(); ++i) {
    operands.push_back(widenByte(b, values[i]));
    constraints.push_back(std::to_string(i));
  }
}

std::string InlinePtx::outputs(size_t first, size_t count) {
  auto spell = [](size_t i) { return "$" + std::to_string(i); };
  return "{" +
         llvm::join(llvm::map_range(llvm::seq(first, first + count), spell),
                    ", ") +
         "}";
}

std::string InlinePtx::input(Value value) {
  operands.push_back(widenByte(b, value));
  constraints.push_back(getRegisterClass(value.getType()));
  return "$" + std::to_string(constraints.size() - 1);
}

std::string InlinePtx::inputs(ArrayRef<Value> values) {
  size_t first = constraints.size();
  for (Value value : values)
    input(value);
  return outputs(first, values.size());
}

std::string InlinePtx::address(SharedAddress address) {
  return llvm::formatv("[{0} + {1}]",
                       input(b.bitcast(address.base, b.getI32Type())),
                       address.offset);
}

std::string InlinePtx::guard(Value predicate) {
  return predicate ? "@" + input(predicate) + " " : "";
}

Values InlinePtx::emit(const Twine &text, bool pure) {
  SmallVector<Type> registers = llvm::map_to_vector(results, [&](Type type) {
    return type.isInteger(8) ? b.getI16Type() : type;
  });
  if (!pure)
    constraints.emplace_back("~{memory}");
  Values values = b.assemble(text.str(), llvm::join(constraints, ","),
                             registers, operands, pure);
  for (auto [value, type] : llvm::zip(values, results))
    if (type.isInteger(8))
      value = b.resize(value, 8);
  return values;
}
