//===- Threads.cpp - NVIDIA's grid, warps and barriers --------------------===//

#include "NVIDIAEmitter.h"

using namespace mlir;
using namespace tilewright;

static constexpr int64_t allLanes = -1, lastLane = 31;

std::unique_ptr<Emitter> tilewright::createNVIDIAEmitter(CodeBuilder &builder,
                                                         const Target &target) {
  return std::make_unique<NVIDIAEmitter>(builder, target);
}

void NVIDIAEmitter::markKernel(unsigned threads) {
  LLVM::LLVMFuncOp function = b.getFunction();
  function.setCConv(LLVM::CConv::PTX_Kernel);
  function.setPassthroughAttr(b.getArrayAttr(
      {b.getStrArrayAttr({"nvvm.reqntid", std::to_string(threads)})}));
}

static Value readRegister(CodeBuilder &b, StringRef name, unsigned axis) {
  return b.intrinsic(
      ("llvm.nvvm.read.ptx.sreg." + name + "." + Twine("xyz"[axis])).str(),
      b.getI32Type());
}

Value NVIDIAEmitter::threadId() { return readRegister(b, "tid", 0); }

Value NVIDIAEmitter::programId(unsigned axis) {
  return readRegister(b, "ctaid", axis);
}

Value NVIDIAEmitter::numPrograms(unsigned axis) {
  return readRegister(b, "nctaid", axis);
}

void NVIDIAEmitter::barrier() {
  b.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", nullptr, b.i32(0));
}

Value NVIDIAEmitter::exchange(Value word, unsigned lanes) {
  return b.intrinsic("llvm.nvvm.shfl.sync.bfly.i32", word.getType(),
                     {b.i32(allLanes), word, b.i32(lanes), b.i32(lastLane)});
}

Value NVIDIAEmitter::uniform(Value word) {
  return b.intrinsic("llvm.nvvm.shfl.sync.idx.i32", word.getType(),
                     {b.i32(allLanes), word, b.i32(0), b.i32(lastLane)});
}
