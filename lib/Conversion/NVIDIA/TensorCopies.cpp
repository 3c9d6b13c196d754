//===- TensorCopies.cpp - NVIDIA's mbarriers and TMA ----------------------===//

#include "NVIDIAEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

Value NVIDIAEmitter::takeMap(unsigned index) {
  constexpr unsigned mapBytes = 128, mapAlignment = 64;
  LLVM::LLVMFuncOp function = b.getFunction();
  function.setArgAttr(
      index, "llvm.byval",
      TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), mapBytes)));
  function.setArgAttr(index, "llvm.align", b.getI32IntegerAttr(mapAlignment));
  return b.bitcast(function.getArgument(index), b.getI64Type());
}

/// `{name} {sink}[barrier]{rest};` under a predicate.
static void emitOnMbarrier(CodeBuilder &b, Value predicate, const Twine &head,
                           SharedAddress barrier, const Twine &rest = "") {
  InlinePtx ptx(b);
  std::string guard = ptx.guard(predicate);
  ptx.emit(guard + head + " " + ptx.address(barrier) + rest + ";");
}

void NVIDIAEmitter::initMbarrier(SharedAddress barrier, unsigned count,
                                 Value predicate) {
  emitOnMbarrier(b, predicate, "mbarrier.init.shared::cta.b64", barrier,
                 ", " + Twine(count));
  InlinePtx(b).emit("fence.mbarrier_init.release.cluster;");
}

void NVIDIAEmitter::invalidateMbarrier(SharedAddress barrier, Value predicate) {
  emitOnMbarrier(b, predicate, "mbarrier.inval.shared::cta.b64", barrier);
}

void NVIDIAEmitter::expectBytes(SharedAddress barrier, unsigned bytes,
                                bool arrives, Value predicate) {
  if (barrier.cta)
    return emitOnMbarrier(b, predicate,
                          "mbarrier.arrive.expect_tx.shared::cluster.b64 _,",
                          mapToCluster(barrier), ", " + Twine(bytes));
  emitOnMbarrier(b, predicate,
                 arrives ? "mbarrier.arrive.expect_tx.shared::cta.b64 _,"
                         : "mbarrier.expect_tx.relaxed.cta.shared::cta.b64",
                 barrier, ", " + Twine(bytes));
}

void NVIDIAEmitter::arrive(SharedAddress barrier, unsigned count,
                           Value predicate) {
  emitOnMbarrier(b, predicate,
                 Twine("mbarrier.arrive.shared::") +
                     (barrier.cta ? "cluster" : "cta") + ".b64 _,",
                 barrier.cta ? mapToCluster(barrier) : barrier,
                 ", " + Twine(count));
}

void NVIDIAEmitter::arriveAfterCopies(SharedAddress barrier) {
  emitOnMbarrier(b, nullptr, "cp.async.mbarrier.arrive.noinc.shared::cta.b64",
                 barrier);
}

/// The loop stays inside the assembly, where LLVM cannot move an MMA's
/// registers into it.
void NVIDIAEmitter::waitForPhase(SharedAddress barrier, Value phase,
                                 Value predicate) {
  InlinePtx ptx(b);
  std::string skip =
      predicate ? "@!" + ptx.input(predicate) + " bra.uni over;\n" : "";
  std::string where = ptx.address(barrier);
  ptx.emit(formatv("{{\n.reg .pred "
                   "done;\n{0}again:\nmbarrier.try_wait.parity.shared::cta.b64 "
                   "done, {1}, {2};\n@!done bra.uni again;\n{3}}",
                   skip, where, ptx.input(phase), predicate ? "over:\n" : ""));
}

/// `tensormap.replace` numbers the types otherwise than the driver does.
static int getTypeNumber(const launch::TensorMap &map) {
  using enum launch::ScalarKind;
  const std::pair<launch::ScalarKind, int> numbers[] = {
      {I8, 0},
      {I16, 1},
      {I32, map.isUnsigned ? 2 : 3},
      {I64, map.isUnsigned ? 4 : 5},
      {F16, 6},
      {F32, 7},
      {F64, 9},
      {BF16, 10}};
  constexpr int paddedFP4 = 14;
  if (map.isPaddedFP4)
    return paddedFP4;
  for (auto [kind, number] : numbers)
    if (kind == map.element)
      return number;
  return 0;
}

void NVIDIAEmitter::buildMap(const launch::TensorMap &like,
                             const MapFields &fields, SharedAddress staging,
                             Value target) {
  constexpr int64_t wordBytes = 4, mapBytes = 128;
  warpBarrier();
  Value word = b.with<LLVM::AndOp>(b.with<LLVM::MulOp>(threadId(), wordBytes),
                                   mapBytes - 1);
  storeShared(
      SharedCopy::Vector,
      {b.make<LLVM::AddOp>(b.bitcast(staging.base, b.getI32Type()), word),
       staging.offset},
      nullptr, b.i32(0));
  warpBarrier();

  InlinePtx ptx(b);
  std::string text, guard = ptx.guard(electLane()),
                    where = ptx.address(staging);
  auto replace = [&](StringRef field, unsigned bits, const Twine &value) {
    text += formatv(
        "{0}tensormap.replace.tile.{1}.shared::cta.b1024.b{2} {3}, {4};\n",
        guard, field, bits, where, value.str());
  };
  size_t rank = fields.shape.size();
  replace("global_address", 64, ptx.input(fields.address));
  replace("rank", 32, Twine(rank - 1));
  for (size_t i = 0; i < rank; ++i) {
    std::string axis = std::to_string(i) + ", ";
    replace("box_dim", 32, axis + Twine(like.box[rank - 1 - i]));
    replace("global_dim", 32, axis + ptx.input(fields.shape[rank - 1 - i]));
    replace("element_stride", 32, axis + "1");
    if (i + 1 < rank)
      replace("global_stride", 64,
              axis + ptx.input(fields.strides[rank - 2 - i]));
  }
  replace("elemtype", 32, Twine(getTypeNumber(like)));
  replace("interleave_layout", 32, "0");
  replace("swizzle_mode", 32, Twine(std::bit_width(like.swizzleBytes / 32)));
  replace("fill_mode", 32, like.fillsNaN ? "1" : "0");
  ptx.emit(text);
  warpBarrier();

  InlinePtx copy(b);
  std::string address = copy.input(target);
  copy.emit(formatv("tensormap.cp_fenceproxy.global.shared::cta.tensormap::"
                    "generic.release.gpu.sync.aligned [{0}], {1}, {2};",
                    address, copy.address(staging), mapBytes));
  warpBarrier();
  InlinePtx fence(b);
  fence.emit(formatv("fence.proxy.tensormap::generic.acquire.gpu [{0}], {1};",
                     fence.input(target), mapBytes));
  commitStores();
  waitForStores(0, /*written=*/false);
}

void NVIDIAEmitter::trap(Value predicate) {
  InlinePtx ptx(b);
  ptx.emit(ptx.guard(predicate) + "trap;");
}

static std::string spellInnermostFirst(InlinePtx &ptx, ArrayRef<Value> values) {
  return ptx.inputs(llvm::to_vector(llvm::reverse(values)));
}

static std::string spellBox(InlinePtx &ptx, const TensorBox &box) {
  std::string map = ptx.input(box.map);
  return "[" + map + ", " + spellInnermostFirst(ptx, box.coordinates) + "]";
}

void NVIDIAEmitter::loadBox(const TensorBox &box, SharedAddress barrier,
                            Value receivers) {
  bool isPair = barrier.cta != nullptr;
  if (isPair)
    barrier = mapToCluster(barrier);
  InlinePtx ptx(b);
  std::string text = ptx.guard(box.predicate);
  text += formatv("cp.async.bulk.tensor.{0}d.shared::cluster.global{1}."
                  "mbarrier::complete_tx::bytes{2}{3} ",
                  box.coordinates.size(), box.offsets.empty() ? "" : ".im2col",
                  receivers ? ".multicast::cluster" : "",
                  isPair ? ".cta_group::2" : "");
  text += ptx.address(box.address) + ", ";
  text += spellBox(ptx, box) + ", ";
  text += ptx.address(barrier);
  if (!box.offsets.empty())
    text += ", " + spellInnermostFirst(ptx, box.offsets);
  if (receivers)
    text += ", " + ptx.input(receivers);
  ptx.emit(text + ";");
}

void NVIDIAEmitter::storeBox(const TensorBox &box,
                             std::optional<tile::AtomicKind> combines) {
  static constexpr StringLiteral names[] = {".add", ".and", ".or",  ".xor",
                                            ".max", ".min", ".max", ".min"};
  InlinePtx ptx(b);
  std::string text = ptx.guard(box.predicate);
  text += formatv(
      "cp{0}.async.bulk.tensor.{1}d.global.shared::cta{2}.bulk_group ",
      combines ? ".reduce" : "", box.coordinates.size(),
      combines ? StringRef(names[static_cast<unsigned>(*combines)]) : "");
  text += spellBox(ptx, box) + ", ";
  ptx.emit(text + ptx.address(box.address) + ";");
}

void NVIDIAEmitter::commitStores() {
  InlinePtx(b).emit("cp.async.bulk.commit_group;");
}

void NVIDIAEmitter::waitForStores(unsigned pending, bool written) {
  InlinePtx(b).emit(formatv("cp.async.bulk.wait_group{0} {1};",
                            written ? "" : ".read", pending));
}
