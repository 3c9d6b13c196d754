//===- Kernel.cpp - What a compile accepts as a kernel --------------------===//
//
// Upstream's dialects allow far more than a kernel may hold: vectors, dynamic
// shapes, calls, parallel loops. Refusing those here, at their line, lets every
// pass take them for absent.
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "tilewright/Analysis/Arrays.h"
#include "tilewright/Analysis/MemoryAccesses.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tilewright {

// docs/limits.md gives the reasons.
static constexpr size_t maxRank = 32;
static constexpr unsigned maxLoopDepth = 12, maxRegionDepth = 1024;

static LogicalResult checkType(Type type, Location loc) {
  if (tile::isScalar(type))
    return success();
  if (!tile::hasTileShape(type) || !tile::isScalar(getElementTypeOrSelf(type)))
    return emitError(loc) << "a kernel cannot hold a value of type " << type;
  if (cast<RankedTensorType>(type).getEncoding())
    return emitError(loc) << "a tile cannot have an encoding, but " << type
                          << " has one";
  if (size_t rank = tile::getShape(type).size(); rank > maxRank)
    return emitError(loc) << "this tile has " << rank
                          << " axes, but the limit is " << maxRank;
  uint64_t elements = 1;
  for (int64_t extent : tile::getShape(type))
    elements = llvm::SaturatingMultiply<uint64_t>(elements, extent);
  if (elements > tile::maxTileElements)
    return emitError(loc) << "a tile can have " << tile::maxTileElements
                          << " elements, but " << type << " has more";
  return success();
}

/// The ops of `tile_gpu` that a user may write. The others are the passes' own.
static bool isExplicit(Operation *op) {
  using namespace gpu;
  if (auto alloc = dyn_cast<AllocOp>(op))
    return alloc.getManual();
  if (auto mma = dyn_cast<TensorMmaOp>(op))
    return mma.getManual();
  if (auto copy = dyn_cast<BoxCopyOp>(op))
    return isManual(copy.getBuffer());
  return isa<SlotOp, BufferPermuteOp, BufferSliceOp, BufferCastOp, SharedLoadOp,
             SharedStoreOp, AsyncCopyOp, CopyCommitOp, CopyWaitOp, AsyncFenceOp,
             gpu::BarrierOp, ClusterBarrierOp, WithLayoutOp, AsyncDotOp,
             MmaWaitOp, MbarrierInitOp, MbarrierInvalidateOp, MbarrierExpectOp,
             MbarrierArriveOp, MbarrierTrackCopiesOp, MbarrierWaitOp, MakeMapOp,
             BoxPointersOp, TmaLoadOp, TmaStoreOp, TmaStoreWaitOp, RolesOp,
             EndRoleOp, TensorLoadOp, TensorStoreOp, TensorCopyOp,
             TensorCommitOp, TryCancelOp, ReadCancelledOp, BoxPrefetchOp>(op);
}

static LogicalResult checkOp(Operation *op) {
  if (!isExplicit(op) &&
      !isa_and_present<tile::TileDialect, arith::ArithDialect,
                       math::MathDialect>(op->getDialect()) &&
      !isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::ConditionOp, scf::YieldOp,
           func::ReturnOp>(op))
    return op->emitError() << "a kernel cannot hold '" << op->getName() << "'";
  if (isa<tile::YieldOp>(op) &&
      !isa<tile::TileDialect>(op->getParentOp()->getDialect()))
    return op->emitOpError("can only end a combiner");
  // Every block argument has the type of some result or parameter.
  for (Type type : op->getResultTypes())
    if (!(isExplicit(op) && isa<gpu::TileGPUDialect>(type.getDialect())) &&
        failed(checkType(type, op->getLoc())))
      return failure();
  return success();
}

/// `loops` and `regions` count those around the ops of `region`.
static LogicalResult checkOps(Region &region, unsigned loops,
                              unsigned regions) {
  for (Operation &op : region.getOps()) {
    if (failed(checkOp(&op)))
      return failure();
    unsigned inner = loops + isa<LoopLikeOpInterface>(op);
    if (inner > maxLoopDepth)
      return emitError(op.getLoc())
             << "loops nest " << inner << " deep here, but the limit is "
             << maxLoopDepth;
    if (op.getNumRegions() != 0 && regions == maxRegionDepth)
      return emitError(op.getLoc())
             << "branches and loops nest " << regions + 1
             << " deep here, but the limit is " << maxRegionDepth;
    for (Region &body : op.getRegions())
      if (failed(checkOps(body, inner, regions + 1)))
        return failure();
  }
  return success();
}

static std::optional<launch::ScalarKind> getScalarKind(Type type) {
  using enum launch::ScalarKind;
  Builder b(type.getContext());
  if (isa<tile::PointerType>(type))
    return Pointer;
  const std::pair<Type, launch::ScalarKind> kinds[] = {
      {b.getI1Type(), I1},     {b.getI8Type(), I8},   {b.getI16Type(), I16},
      {b.getI32Type(), I32},   {b.getI64Type(), I64}, {b.getF16Type(), F16},
      {b.getBF16Type(), BF16}, {b.getF32Type(), F32}, {b.getF64Type(), F64}};
  for (auto [candidate, kind] : kinds)
    if (type == candidate)
      return kind;
  // An 8-bit float travels as its bits.
  return tile::isScalar(type) ? std::optional(I8) : std::nullopt;
}

/// `name` itself, unless it is no identifier or could be a library's symbol.
static std::string getEntryName(StringRef name) {
  auto isPlain = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  if (!name.empty() && name != "_" && name != "WARP_SZ" &&
      !llvm::isDigit(name.front()) && !name.starts_with("__") &&
      llvm::all_of(name, isPlain))
    return name.str();
  std::string entry = "kernel_";
  for (char c : name)
    entry += isPlain(c) ? std::string(1, c) : llvm::toHex(StringRef(&c, 1));
  return entry;
}

/// Whether `op` is code that we cannot see, and is given what may be an
/// address.
static bool mayAccessAnything(Operation *op) {
  return isa<tile::InlineAsmOp, tile::ExternCallOp>(op) &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           Type type = getElementTypeOrSelf(operand);
           return isa<tile::PointerType>(type) ||
                  (type.isInteger(64) && !isMemoryEffectFree(op));
         });
}

static void findArrays(func::FuncOp function, Kernel &kernel) {
  // A null entry stands for any.
  DenseSet<Value> read, written;
  function.walk([&](Operation *op) {
    bool isOpaque = mayAccessAnything(op);
    for (Value root : isOpaque ? SmallVector<Value, 2>(1) : findRoots(op)) {
      if (root && root.getParentBlock() != &function.front())
        root = nullptr;
      bool isStore = isa<tile::StoreOp, gpu::TmaStoreOp>(op);
      if (!isStore)
        read.insert(root);
      if (isStore || isOpaque || isa<tile::AtomicOp>(op))
        written.insert(root);
    }
  });
  int number = 0;
  for (Value argument : function.getArguments()) {
    if (!isa<tile::PointerType>(argument.getType()))
      continue;
    if (read.contains(argument) || read.contains(Value()))
      kernel.readArrays.push_back(number);
    if (written.contains(argument) || written.contains(Value()))
      kernel.writtenArrays.push_back(number);
    ++number;
  }
}

FailureOr<Kernel> prepareKernel(ModuleOp module) {
  for (Operation &op : *module.getBody())
    if (!isa<func::FuncOp>(op))
      return op.emitError() << "expected a kernel ('func.func'), but found '"
                            << op.getName() << "'";
  if (!llvm::hasSingleElement(*module.getBody()))
    return module.emitError() << "expected one kernel, but found "
                              << module.getBody()->getOperations().size();
  auto function = cast<func::FuncOp>(module.getBody()->front());
  if (!function.getBody().hasOneBlock())
    return function.emitError("a kernel's body must be one block");
  if (function.getNumResults() != 0)
    return function.emitError("a kernel cannot return a value");

  Kernel kernel{function.getName().str(), getEntryName(function.getName()),
                function.getLoc()};
  for (BlockArgument argument : function.getArguments()) {
    auto named = dyn_cast<NameLoc>(argument.getLoc());
    std::string name = named ? named.getName().str()
                             : "arg" + std::to_string(argument.getArgNumber());
    std::optional<launch::ScalarKind> kind = getScalarKind(argument.getType());
    if (!kind)
      return function.emitError()
             << "a kernel takes scalars and pointers, but '" << name
             << "' has type " << argument.getType();
    kernel.parameters.push_back({name, *kind});
  }

  if (failed(checkOps(function.getBody(), 0, 0)))
    return failure();
  findArrays(function, kernel);
  function.setName(kernel.entry);
  function.setPublic();
  return kernel;
}

} // namespace tilewright
