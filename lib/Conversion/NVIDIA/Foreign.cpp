//===- Foreign.cpp - Users' assembly, and CUDA's printf and assert --------===//

#include "NVIDIAEmitter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

/// The bits of the register that a constraint names; 0 for no such letter.
static unsigned getRegisterBits(StringRef letter) {
  return llvm::StringSwitch<unsigned>(letter)
      .Case("b", 1)
      .Cases({"c", "h"}, 16)
      .Cases({"r", "f"}, 32)
      .Cases({"l", "d", "N"}, 64)
      .Default(0);
}

std::optional<std::string> NVIDIAEmitter::checkAssembly(StringRef text,
                                                        StringRef constraints,
                                                        TypeRange outputs,
                                                        TypeRange inputs) {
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
      return formatv("has the constraint '{0}', which PTX does not take here",
                     entry);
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

void NVIDIAEmitter::print(Value format, Words arguments) {
  auto record = LLVM::LLVMStructType::getLiteral(
      b.getContext(), to_vector(ValueRange(arguments).getTypes()));
  Value buffer = b.allocate(record);
  for (auto [i, argument] : llvm::enumerate(arguments))
    LLVM::StoreOp::create(b, argument,
                          b.make<LLVM::GEPOp>(buffer.getType(), record, buffer,
                                              ArrayRef<LLVM::GEPArg>{
                                                  0, static_cast<int32_t>(i)}));
  b.call("vprintf", b.getI32Type(), {format, buffer});
}

void NVIDIAEmitter::failAssertion(StringRef message, StringRef file,
                                  unsigned line) {
  Value characterBytes = b.integer(b.getI64Type(), 1);
  b.call("__assertfail", b.getType<LLVM::LLVMVoidType>(),
         {b.string(message), b.string(file), b.i32(line),
          b.string(b.getFunction().getName()), characterBytes});
}
