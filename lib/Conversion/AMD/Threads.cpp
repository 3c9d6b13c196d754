//===- Threads.cpp - AMD's grid, waves and barriers -----------------------===//

#include "AMDEmitter.h"

using namespace mlir;
using namespace tilewright;

static constexpr unsigned constantAddressSpace = 4;
/// `s_waitcnt` for shared memory alone.
static constexpr int64_t onlyShared = 0xc07f;

std::unique_ptr<Emitter> tilewright::createAMDEmitter(CodeBuilder &builder,
                                                      const Target &target) {
  return std::make_unique<AMDEmitter>(builder, target);
}

void AMDEmitter::markKernel(unsigned threads, const gpu::Machine &) {
  std::string size = std::to_string(threads);
  LLVM::LLVMFuncOp function = b.getFunction();
  function.setCConv(LLVM::CConv::AMDGPU_KERNEL);
  function.setPassthroughAttr(b.getArrayAttr(
      {b.getStrArrayAttr({"amdgpu-flat-work-group-size", size + "," + size}),
       b.getStrArrayAttr({"uniform-work-group-size", "true"})}));
}

Value AMDEmitter::threadId() { return call("workitem.id.x", b.getI32Type()); }

Value AMDEmitter::ctaId() { return b.i32(0); }

Value AMDEmitter::programId(unsigned axis) {
  return call("workgroup.id." + Twine("xyz"[axis]), b.getI32Type());
}

/// The hidden arguments start with the grid's size.
Value AMDEmitter::numPrograms(unsigned axis) {
  Value hidden = call("implicitarg.ptr",
                      b.getType<LLVM::LLVMPointerType>(constantAddressSpace));
  return LLVM::LoadOp::create(b, b.getI32Type(),
                              b.make<LLVM::GEPOp>(hidden.getType(),
                                                  b.getI32Type(), hidden,
                                                  ValueRange(b.i32(axis))));
}

/// On CDNA a fence for the workgroup would also wait for each copy in flight.
/// The waves share their L1 cache, so only shared memory needs a wait.
void AMDEmitter::barrier(unsigned, unsigned) {
  StringRef scope = isCdna() ? "wavefront" : "workgroup";
  LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, scope);
  if (isCdna())
    call("s.waitcnt", nullptr, b.i32(onlyShared));
  call("s.barrier", nullptr);
  LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire, scope);
}

Value AMDEmitter::electLane() {
  return b.compare(LLVM::ICmpPredicate::eq, getLane(), 0);
}

void AMDEmitter::warpBarrier() {
  LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, "wavefront");
  call("wave.barrier", nullptr);
  LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire, "wavefront");
}

Value AMDEmitter::readLane(Value word, Value lane) {
  return call("ds.bpermute", word.getType(),
              {b.with<LLVM::ShlOp>(lane, 2), word});
}

Value AMDEmitter::exchange(Value word, unsigned lanes) {
  constexpr int64_t allRows = 0xf, rotateHalfRow = 0x128,
                    mirrorHalfRows = 0x141, flipInRow = 0x160, keepLane = 0x1f;
  constexpr unsigned row = 16;
  Type type = word.getType();
  auto permute = [&](int64_t control) {
    return call("update.dpp", type,
                {b.make<LLVM::PoisonOp>(type), word, b.i32(control),
                 b.i32(allRows), b.i32(allRows), flag(true)});
  };
  if (lanes < 4)
    return permute(0b11'10'01'00 ^ lanes * 0b01'01'01'01);
  if (!isCdna()) {
    if (lanes < row)
      return permute(flipInRow + lanes);
    if (lanes == row)
      return call("permlanex16", type,
                  {word, word, b.i32(0x76543210), b.i32(0xfedcba98), flag(true),
                   flag(false)});
  }
  if (lanes == row / 2)
    return permute(rotateHalfRow);
  if (lanes < row / 2)
    return lanes == 7 ? permute(mirrorHalfRows)
                      : exchange(permute(mirrorHalfRows), lanes ^ 7);
  if (lanes < 2 * row)
    return call("ds.swizzle", type, {word, b.i32(lanes << 10 | keepLane)});
  if (lanes != 2 * row || target.name != "gfx950")
    return readLane(word, b.with<LLVM::XOrOp>(getLane(), lanes));
  Value halves =
      call("permlane32.swap",
           LLVM::LLVMStructType::getLiteral(b.getContext(), {type, type}),
           {word, word, flag(false), flag(false)});
  Value lower = b.make<LLVM::ExtractValueOp>(halves, 0),
        upper = b.make<LLVM::ExtractValueOp>(halves, 1);
  return b.select(b.compare(LLVM::ICmpPredicate::ult, getLane(), lanes), upper,
                  lower);
}

Value AMDEmitter::uniform(Value word) {
  return call("readfirstlane", word.getType(), word);
}

Value AMDEmitter::pin(Value value) {
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  Value word = b.resize(value, std::max(bits, 32U));
  return b.resize(
      b.assemble("", "=v,0", word.getType(), word, /*pure=*/false)[0], bits);
}
