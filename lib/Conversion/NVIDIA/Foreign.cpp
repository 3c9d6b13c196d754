//===- Foreign.cpp - Users' assembly, and CUDA's printf and assert --------===//

#include "../Assembly.h"
#include "NVIDIAEmitter.h"

using namespace mlir;
using namespace tilewright;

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
  return checkOperands(text, constraints, outputs, inputs, "PTX",
                       getRegisterBits);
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
