//===- Foreign.cpp - Users' assembly, and ROCm's printf -------------------===//

#include "../Assembly.h"
#include "AMDEmitter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

/// PTX spells its types and modifiers with dots, which no instruction here has.
static std::optional<StringRef> findPtx(StringRef text) {
  while (!text.empty()) {
    StringRef word = text.ltrim(" \t\r{}").take_until(
        [](char c) { return llvm::isSpace(c) || c == ';'; });
    if (word.starts_with("@") || word == ".reg" ||
        (word.contains('.') && llvm::isAlpha(word.front()) &&
         !word.ends_with(":")))
      return word;
    text = text.split('\n').second;
  }
  return std::nullopt;
}

std::optional<std::string> AMDEmitter::checkAssembly(StringRef text,
                                                     StringRef constraints,
                                                     TypeRange outputs,
                                                     TypeRange inputs) {
  if (std::optional<StringRef> word = findPtx(text))
    return formatv("has NVIDIA's PTX ('{0}'), which {1} cannot run", *word,
                   target.name);
  return checkOperands(text, constraints, outputs, inputs, "AMDGCN",
                       [](StringRef letter) -> unsigned {
                         return letter == "v" || letter == "s" || letter == "r"
                                    ? 64
                                    : 0;
                       });
}

/// With its final zero, for a result of `CodeBuilder::string`.
static int64_t getLength(Value text) {
  auto address =
      text.getDefiningOp()->getOperand(0).getDefiningOp<LLVM::AddressOfOp>();
  auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
      address, address.getGlobalNameAttr());
  return static_cast<int64_t>(
      cast<LLVM::LLVMArrayType>(global.getType()).getNumElements());
}

/// The host formats a message from its parts: strings, and up to seven numbers.
static void send(CodeBuilder &b, Value message, ArrayRef<Value> parts) {
  constexpr size_t mostNumbers = 7;
  Type wide = b.getI64Type();
  auto isText = [](Value part) {
    return isa<LLVM::LLVMPointerType>(part.getType());
  };
  while (!parts.empty()) {
    ArrayRef<Value> numbers = parts.take_until(isText).take_front(mostNumbers);
    Values operands = {message};
    if (numbers.empty()) {
      operands.append(
          {parts.front(), b.integer(wide, getLength(parts.front()))});
    } else {
      operands.push_back(b.i32(static_cast<int64_t>(numbers.size())));
      for (Value number : numbers)
        operands.push_back(b.resize(b.pack(number)[0], 64));
      operands.resize(2 + mostNumbers, b.zero(wide));
    }
    parts = parts.drop_front(std::max<size_t>(numbers.size(), 1));
    operands.push_back(b.i32(parts.empty()));
    message = b.call(numbers.empty() ? "__ockl_printf_append_string_n"
                                     : "__ockl_printf_append_args",
                     wide, operands);
  }
}

void AMDEmitter::print(Value format, Words arguments) {
  Values parts(arguments);
  parts.insert(parts.begin(), format);
  send(b, b.call("__ockl_printf_begin", b.getI64Type(), b.zero(b.getI64Type())),
       parts);
}

void AMDEmitter::failAssertion(StringRef message, StringRef file,
                               unsigned line) {
  Values parts = {b.string("%s:%u: %s: assertion failed: %s\n"), b.string(file),
                  b.i32(line), b.string(b.getFunction().getName()),
                  b.string(message)};
  send(b, b.call("__ockl_fprintf_stderr_begin", b.getI64Type(), {}), parts);
  b.intrinsic("llvm.trap", nullptr);
}
