//===- Assembly.cpp - Checks of users' assembly ---------------------------===//

#include "Assembly.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

std::optional<std::string> tilewright::checkOperands(
    StringRef text, StringRef constraints, TypeRange outputs, TypeRange inputs,
    StringRef language, function_ref<unsigned(StringRef)> getRegisterBits) {
  SmallVector<StringRef> entries;
  if (!constraints.empty())
    constraints.split(entries, ',');
  SmallVector<Type> types(outputs);
  llvm::append_range(types, inputs);
  for (auto [i, entry] : llvm::enumerate(entries)) {
    StringRef letter = entry;
    if (i >= types.size()) {
      if (letter.consume_front("~{") && letter.consume_back("}") &&
          llvm::all_of(letter, llvm::isAlnum))
        continue;
    } else if (i < outputs.size()) {
      letter.consume_front("=");
      letter.consume_front("&");
    } else if (size_t tied = 0;
               letter == "n" ||
               (!letter.getAsInteger(10, tied) && tied < outputs.size() &&
                types[tied] == types[i])) {
      continue;
    }
    unsigned bits = getRegisterBits(letter);
    if (!bits || i >= types.size())
      return formatv("has the constraint '{0}', which {1} does not take here",
                     entry, language);
    unsigned needed =
        types[i].isIntOrFloat() ? types[i].getIntOrFloatBitWidth() : 64;
    if (needed > bits)
      return formatv("has the constraint '{0}' of {1} bits for a value of {2}",
                     entry, bits, needed);
  }
  while (!text.empty()) {
    text = text.split('$').second;
    size_t number = 0;
    if (text.consume_front("$"))
      continue;
    text.consume_front("{");
    if (!text.consumeInteger(10, number) && number >= types.size())
      return formatv("names ${0}, but has {1} operands", number, types.size());
  }
  return std::nullopt;
}
