//===- Threads.cpp - NVIDIA's grid, warps and barriers --------------------===//

#include "NVIDIAEmitter.h"

using namespace mlir;
using namespace tilewright;

static constexpr int64_t allLanes = -1, lastLane = 31;

std::unique_ptr<Emitter> tilewright::createNVIDIAEmitter(CodeBuilder &builder,
                                                         const Target &target) {
  return std::make_unique<NVIDIAEmitter>(builder, target);
}

void NVIDIAEmitter::markKernel(unsigned threads, const gpu::Machine &machine) {
  ctas = 1U << machine.ctaBits;
  SmallVector<Attribute> attributes = {
      b.getStrArrayAttr({"nvvm.reqntid", std::to_string(threads)})};
  if (unsigned bits = machine.getClusterBits())
    attributes.push_back(b.getStrArrayAttr(
        {"nvvm.cluster_dim", std::to_string(1U << bits) + ",1,1"}));
  LLVM::LLVMFuncOp function = b.getFunction();
  function.setCConv(LLVM::CConv::PTX_Kernel);
  function.setPassthroughAttr(b.getArrayAttr(attributes));
}

static Value readRegister(CodeBuilder &b, StringRef name, unsigned axis) {
  return b.intrinsic(
      ("llvm.nvvm.read.ptx.sreg." + name + "." + Twine("xyz"[axis])).str(),
      b.getI32Type());
}

Value NVIDIAEmitter::threadId() { return readRegister(b, "tid", 0); }

Value NVIDIAEmitter::ctaId() { return ctas == 1 ? b.i32(0) : clusterRank(); }

Value NVIDIAEmitter::clusterRank() {
  return b.intrinsic("llvm.nvvm.read.ptx.sreg.cluster.ctarank", b.getI32Type());
}

Value NVIDIAEmitter::programId(unsigned axis) {
  return readRegister(b, ctas > 1 ? "clusterid" : "ctaid", axis);
}

Value NVIDIAEmitter::numPrograms(unsigned axis) {
  return readRegister(b, ctas > 1 ? "nclusterid" : "nctaid", axis);
}

void NVIDIAEmitter::barrier(unsigned number, unsigned threads) {
  if (threads)
    b.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.count", nullptr,
                {b.i32(number), b.i32(threads)});
  else if (number)
    // Roles reach this one from different places.
    b.intrinsic("llvm.nvvm.barrier.cta.sync.all", nullptr, b.i32(number));
  else
    b.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", nullptr, b.i32(0));
}

Value NVIDIAEmitter::electLane() {
  InlinePtx ptx(b);
  ptx.setOutputs(b.zero(b.getI1Type()), /*tied=*/false);
  return ptx.emit("elect.sync _|$0, 0xffffffff;")[0];
}

void NVIDIAEmitter::setRegisters(int from, int to) {
  if (from != to)
    InlinePtx(b).emit(Twine("setmaxnreg.") + (to > from ? "inc" : "dec") +
                      ".sync.aligned.u32 " + Twine(to) + ";");
}

Value NVIDIAEmitter::exchange(Value word, unsigned lanes) {
  return b.intrinsic("llvm.nvvm.shfl.sync.bfly.i32", word.getType(),
                     {b.i32(allLanes), word, b.i32(lanes), b.i32(lastLane)});
}

Value NVIDIAEmitter::readLane(Value word, Value lane) {
  return b.intrinsic("llvm.nvvm.shfl.sync.idx.i32", word.getType(),
                     {b.i32(allLanes), word, lane, b.i32(lastLane)});
}

Value NVIDIAEmitter::uniform(Value word) { return readLane(word, b.i32(0)); }

Value NVIDIAEmitter::reduceWarp(tile::AtomicKind kind, Value word) {
  static constexpr StringLiteral names[] = {"add", "and", "or",   "xor",
                                            "max", "min", "umax", "umin"};
  return b.intrinsic(
      ("llvm.nvvm.redux.sync." + names[static_cast<unsigned>(kind)]).str(),
      word.getType(), {word, b.i32(allLanes)});
}

void NVIDIAEmitter::warpBarrier() {
  b.intrinsic("llvm.nvvm.bar.warp.sync", nullptr, b.i32(allLanes));
}

/// An arrival that releases waits for all of the thread's writes to reach the
/// L2 cache. The restricted fence stays inside the processor.
void NVIDIAEmitter::arriveInCluster(gpu::Publishes publishes) {
  if (publishes == gpu::Publishes::shared)
    InlinePtx(b).emit("fence.release.sync_restrict::shared::cta.cluster;");
  InlinePtx(b).emit(publishes == gpu::Publishes::everything
                        ? "barrier.cluster.arrive.aligned;"
                        : "barrier.cluster.arrive.relaxed.aligned;");
}

void NVIDIAEmitter::waitForCluster() {
  InlinePtx(b).emit("barrier.cluster.wait.aligned;");
}

Value NVIDIAEmitter::pin(Value value) {
  InlinePtx ptx(b);
  ptx.setOutputs(value, /*tied=*/true);
  return ptx.emit("")[0];
}

Value NVIDIAEmitter::seal(Value pointer) {
  return b.assemble("", "=l,0", pointer.getType(), pointer, /*pure=*/true)[0];
}
