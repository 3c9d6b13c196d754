//===- Memory.cpp - NVIDIA's loads, stores and asynchronous copies --------===//
//
// LLVM has no predicated access, and would branch round each masked one, so
// accesses are inline PTX.
//
//===----------------------------------------------------------------------===//

#include "NVIDIAEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

static std::string spellVector(ArrayRef<Value> words) {
  unsigned bits = words.front().getType().getIntOrFloatBitWidth();
  return words.size() == 1 ? formatv(".b{0}", bits).str()
                           : formatv(".v{0}.b{1}", words.size(), bits).str();
}

/// PTX takes one of these qualifiers at most.
static std::string spellGlobal(GlobalOptions options) {
  if (options.isVolatile)
    return ".volatile.global";
  if (options.cache != tile::CacheModifier::none)
    return (".global." + stringifyCacheModifier(options.cache)).str();
  if (options.eviction != tile::Eviction::normal)
    return (".global.L1::evict_" + stringifyEviction(options.eviction)).str();
  return ".global";
}

Values NVIDIAEmitter::loadGlobal(Value pointer, Value predicate,
                                 Words otherwise, GlobalOptions options) {
  InlinePtx ptx(b);
  ptx.setOutputs(otherwise, /*tied=*/predicate != nullptr);
  std::string guard = ptx.guard(predicate);
  return ptx.emit(formatv("{0}ld{1}{2} {3}, [{4}];", guard,
                          spellGlobal(options), spellVector(otherwise),
                          InlinePtx::outputs(0, otherwise.size()),
                          ptx.input(pointer)));
}

void NVIDIAEmitter::storeGlobal(Value pointer, Value predicate, Words words,
                                GlobalOptions options) {
  InlinePtx ptx(b);
  std::string guard = ptx.guard(predicate), address = ptx.input(pointer);
  ptx.emit(formatv("{0}st{1}{2} [{3}], {4};", guard, spellGlobal(options),
                   spellVector(words), address, ptx.inputs(words)));
}

void NVIDIAEmitter::prefetch(Value pointer, Value predicate) {
  InlinePtx ptx(b);
  std::string guard = ptx.guard(predicate);
  ptx.emit(formatv("{0}prefetch.global.L2 [{1}];", guard, ptx.input(pointer)));
}

/// What follows `ld` or `st`.
static std::string spellShared(SharedCopy::Kind kind, ArrayRef<Value> words) {
  if (kind == SharedCopy::Vector)
    return ".shared" + spellVector(words);
  return formatv("matrix.sync.aligned.m8n8.x{0}{1}.shared.b16", words.size(),
                 kind == SharedCopy::TransposedMatrices ? ".trans" : "");
}

SharedAddress NVIDIAEmitter::mapToCluster(SharedAddress address) {
  InlinePtx ptx(b);
  ptx.setOutputs(address.cta, /*tied=*/false);
  std::string local = ptx.input(b.bitcast(address.base, b.getI32Type()));
  return {ptx.emitPure(formatv("mapa.shared::cluster.u32 $0, {0}, {1};", local,
                               ptx.input(address.cta)))[0],
          address.offset};
}

Values NVIDIAEmitter::loadShared(SharedCopy::Kind kind, SharedAddress address,
                                 Value predicate, Words otherwise) {
  std::string form = spellShared(kind, otherwise);
  if (address.cta) {
    address = mapToCluster(address);
    form = ".shared::cluster" + spellVector(otherwise);
  }
  InlinePtx ptx(b);
  ptx.setOutputs(otherwise, /*tied=*/predicate != nullptr);
  std::string guard = ptx.guard(predicate);
  return ptx.emit(formatv("{0}ld{1} {2}, {3};", guard, form,
                          InlinePtx::outputs(0, otherwise.size()),
                          ptx.address(address)));
}

void NVIDIAEmitter::storeShared(SharedCopy::Kind kind, SharedAddress address,
                                Value predicate, Words words) {
  InlinePtx ptx(b);
  std::string guard = ptx.guard(predicate), where = ptx.address(address);
  ptx.emit(formatv("{0}st{1} {2}, {3};", guard, spellShared(kind, words), where,
                   ptx.inputs(words)));
}

void NVIDIAEmitter::send(SharedAddress address, SharedAddress barrier,
                         Value predicate, Value word) {
  address = mapToCluster(address);
  barrier = mapToCluster(barrier);
  InlinePtx ptx(b);
  std::string guard = ptx.guard(predicate), where = ptx.address(address),
              value = ptx.input(word);
  ptx.emit(formatv("{0}st.async.shared::cluster.mbarrier::complete_tx::bytes{1}"
                   " {2}, {3}, {4};",
                   guard, spellVector(word), where, value,
                   ptx.address(barrier)));
}

void NVIDIAEmitter::copyAsync(SharedAddress address, Value pointer,
                              unsigned bytes, Value predicate, Value reads) {
  InlinePtx ptx(b);
  std::string guard = ptx.guard(predicate), where = ptx.address(address);
  std::string source = ptx.input(pointer);
  std::string skip =
      reads ? ", " + ptx.input(b.with<LLVM::XOrOp>(reads, 1)) : "";
  // Only copies of 16 bytes can go round the L1 cache.
  ptx.emit(formatv("{0}cp.async.{1}.shared.global {2}, [{3}], {4}{5};", guard,
                   bytes == 16 ? "cg" : "ca", where, source, bytes, skip));
}

void NVIDIAEmitter::commitCopies() {
  b.intrinsic("llvm.nvvm.cp.async.commit.group", nullptr);
}

void NVIDIAEmitter::waitForCopies(unsigned pending) {
  b.intrinsic("llvm.nvvm.cp.async.wait.group", nullptr, b.i32(pending));
}

void NVIDIAEmitter::fenceAsync(bool global) {
  InlinePtx(b).emit("fence.proxy.async.shared::cta;");
  // One fence for both memories would also order the writes for the whole GPU.
  if (global)
    InlinePtx(b).emit("fence.proxy.async.global;");
}
