//===- ExplicitOps.cpp - Verifiers of views, maps and roles ---------------===//

#include "tilewright/Dialect/TileGPU/TensorMemory.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::gpu;

static constexpr unsigned maxMapRank = 5;

LogicalResult TiledMapType::verify(function_ref<InFlightDiagnostic()> emitError,
                                   unsigned rank) {
  return rank >= 1 && rank <= maxMapRank
             ? success()
             : emitError() << "a tiled map has rank 1 to 5, not " << rank;
}

LogicalResult
Im2colMapType::verify(function_ref<InFlightDiagnostic()> emitError,
                      unsigned rank) {
  return rank >= 3 && rank <= maxMapRank
             ? success()
             : emitError() << "an im2col map has rank 3 to 5, not " << rank;
}

static unsigned getRank(Value map) {
  auto tiled = dyn_cast<TiledMapType>(map.getType());
  return tiled ? tiled.getRank() : cast<Im2colMapType>(map.getType()).getRank();
}

/// A slice counts its gaps from its own start. Whether they are then in the
/// same places as the buffer's.
static bool keepsGaps(const SharedLayout &layout, unsigned axis, int64_t start,
                      int64_t extent) {
  auto offsetOf = [&](int64_t coordinate) {
    return layout.offsetOf(axis, coordinate).atomStart;
  };
  for (int64_t step = 0; layout.gaps().amount && step < extent;
       step += layout.atom().extent(axis))
    if (offsetOf(start + step) != offsetOf(start) + offsetOf(step))
      return false;
  return true;
}

LogicalResult BufferSliceOp::verify() {
  const SharedLayout &source = getSource().getType().getLayout();
  const Box &whole = source.box(), &part = getType().getLayout().box();
  if (getOrigin().size() != whole.rank() || part.rank() != whole.rank())
    return emitOpError("needs an origin and a result of the buffer's rank");
  for (auto [axis, start] : llvm::enumerate(getOrigin())) {
    if (start < 0 || start > whole.extent(axis) - part.extent(axis))
      return emitOpError("leaves the buffer along axis ") << axis;
    if (start % source.atom().extent(axis))
      return emitOpError("must start at a multiple of ")
             << source.atom().extent(axis) << " along axis " << axis;
    if (!keepsGaps(source, axis, start, part.extent(axis)))
      return emitOpError("must start right after a gap, or end before the "
                         "next, along axis ")
             << axis;
    if (source.ctas().outputMask() & whole.mask(axis) &&
        part.extent(axis) != whole.extent(axis))
      return emitOpError("cannot cut an axis that CTAs share out");
  }
  BufferType from = getSource().getType();
  if (from.isInTensorMemory() &&
      (from.getPlace() == Place::scales || part.extent(0) != whole.extent(0) ||
       getOrigin()[1] % TensorPlacement(from).perCell()))
    return emitOpError("cuts tensor memory only between a matrix's cells");
  if (getType().getElementType() != from.getElementType() ||
      getType().getLayout() != source.sliced(part) ||
      getType().getPlace() != from.getPlace())
    return emitOpError("must keep the buffer's elements, atoms and strides");
  return success();
}

LogicalResult BufferCastOp::verify() {
  BufferType from = getSource().getType(), to = getType();
  if (from.getLayout().within() != from.getLayout().box() ||
      to.getLayout().within() != to.getLayout().box())
    return emitOpError("cannot take or give a slice");
  if (from.isInTensorMemory() != to.isInTensorMemory() || from.servesPair() ||
      to.servesPair())
    return emitOpError("must stay in its memory");
  // Only a swizzle asks for more than the copy engine does.
  constexpr int64_t plainAlignment = 128;
  bool isSwizzled = !llvm::all_of(to.getLayout().points(), llvm::isPowerOf2_32);
  if (to.getBytes() > from.getBytes() ||
      std::min(to.getAlignment(), isSwizzled ? INT64_MAX : plainAlignment) >
          from.getAlignment())
    return emitOpError("needs ")
           << to.getBytes() << " bytes aligned to " << to.getAlignment()
           << ", but has " << from.getBytes() << " aligned to "
           << from.getAlignment();
  return success();
}

LogicalResult MakeMapOp::verify() {
  size_t rank = getRank(getResult());
  if (getShape().size() != rank || getStrides().size() != rank - 1)
    return emitOpError("needs ")
           << rank << " extents and " << rank - 1 << " strides";
  size_t spatial = isa<Im2colMapType>(getType()) ? rank - 2 : 0;
  if (getLower().size() != spatial || getUpper().size() != spatial ||
      getSteps().size() != spatial)
    return emitOpError("needs ")
           << spatial << " each of lower corners, upper corners and steps";
  return success();
}

LogicalResult BuildMapOp::verify() {
  constexpr int64_t mapBytes = 128;
  if (!getMap().getDefiningOp<MakeMapOp>())
    return emitOpError("needs the result of a 'tile_gpu.make_map'");
  if (getStaging().getType().getAlignment() < mapBytes)
    return emitOpError("needs a buffer of 128 bytes, aligned to its size");
  return success();
}

static LogicalResult verifyCopy(Operation *op, Value map,
                                ValueRange coordinates, ArrayRef<int64_t> shape,
                                Type element) {
  size_t rank = getRank(map);
  if (coordinates.size() != rank)
    return op->emitOpError("needs ")
           << rank << " coordinates, but has " << coordinates.size();
  if (isa<Im2colMapType>(map.getType()) && shape.size() != 2)
    return op->emitOpError("needs a buffer of rank 2");
  if (shape.empty() || shape.size() > rank)
    return op->emitOpError("needs a buffer of rank 1 to ") << rank;
  auto made = map.getDefiningOp<MakeMapOp>();
  if (made && made.getBase().getType().getPointee() != element)
    return op->emitOpError("needs a buffer of ")
           << made.getBase().getType().getPointee();
  return success();
}

template <typename Op>
static LogicalResult verifyLoad(Op op, ArrayRef<int64_t> shape, Type element) {
  size_t spatial = getRank(op.getMap()) - 2, offsets = op.getOffsets().size();
  if (isa<TiledMapType>(op.getMap().getType())) {
    if (offsets)
      return op.emitOpError("takes no offsets with a tiled map");
  } else if (!offsets) {
    return op.emitOpError("needs offsets with an im2col map");
  } else if (offsets != spatial) {
    return op.emitOpError("needs ")
           << spatial << " offsets, but has " << offsets;
  }
  return verifyCopy(op, op.getMap(), op.getCoordinates(), shape, element);
}

LogicalResult TmaLoadOp::verify() {
  return verifyLoad(*this, getBuffer().getType().getShape(),
                    getBuffer().getType().getElementType());
}

LogicalResult BoxCopyOp::verify() {
  return verifyLoad(*this, getBuffer().getType().getShape(),
                    getBuffer().getType().getElementType());
}

LogicalResult BoxPrefetchOp::verify() {
  size_t rank = getRank(getMap());
  if (getCoordinates().size() != rank || getShape().size() != rank ||
      !Box::isValid(getShape()))
    return emitOpError("needs ")
           << rank << " coordinates and as many positive extents";
  return success();
}

LogicalResult BoxPointersOp::verify() {
  Type pointers = getSource().getType();
  return verifyLoad(*this, tile::getShape(pointers),
                    getElementTypeOrSelf(tile::getPointeesType(pointers)));
}

LogicalResult CountGroupsOp::verify() {
  auto ring = getRing().getDefiningOp<AllocOp>();
  if (!ring || !llvm::isPowerOf2_32(ring.getSlots()))
    return emitOpError("needs a ring whose size is a power of two");
  return success();
}

LogicalResult TmaStoreOp::verify() {
  using enum tile::AtomicKind;
  Type element = getBuffer().getType().getElementType();
  if (std::optional<tile::AtomicKind> kind = getCombines()) {
    bool isExtremum = kind == smin || kind == smax;
    bool fits = element.isInteger(32) || element.isInteger(64) ||
                (element.isFloat(16) && (kind == add || isExtremum)) ||
                (element.isF32() && kind == add);
    if (!fits || kind == exchange || kind == cas)
      return emitOpError("cannot combine ")
             << element << " by " << stringifyAtomicKind(*kind);
  }
  return verifyCopy(*this, getMap(), getCoordinates(),
                    getBuffer().getType().getShape(), element);
}

static LogicalResult verifyAnswer(Operation *op, BufferType answer) {
  const SharedLayout &layout = answer.getLayout();
  if (!answer.getElementType().isInteger(64) ||
      answer.getShape() != ArrayRef<int64_t>{2} || layout.ctas().size() ||
      layout.within() != layout.box())
    return op->emitOpError("needs a buffer of two i64 in each CTA");
  return success();
}

LogicalResult TryCancelOp::verify() {
  if (getBarrier().getType().servesPair())
    return emitOpError(
        "answers in each CTA, so its mbarrier cannot be a pair's");
  return verifyAnswer(*this, getAnswer().getType());
}

LogicalResult ReadCancelledOp::verify() {
  return verifyAnswer(*this, getAnswer().getType());
}

LogicalResult RolesOp::verifyRegions() {
  if (getRoles().size() != getWarps().size() + 1 ||
      getRegisters().size() != getWarps().size())
    return emitOpError("needs warps and registers for each role but the first");
  for (auto [warps, registers] : llvm::zip(getWarps(), getRegisters())) {
    if (warps < 1 || warps > 32 || !llvm::isPowerOf2_32(warps))
      return emitOpError("gives a role ")
             << warps << " warps, which is no power of two up to 32";
    if (registers < 24 || registers > 256 || registers % 8)
      return emitOpError("gives a role ")
             << registers
             << " registers, which is no multiple of 8 from 24 to 256";
  }
  for (Region &role : getRoles()) {
    auto end = role.front().empty() ? nullptr
                                    : dyn_cast<EndRoleOp>(role.front().back());
    if (!end || (role.getRegionNumber()
                     ? end.getNumOperands() != 0
                     : !llvm::equal(end.getOperandTypes(), getResultTypes())))
      return emitOpError(
          "needs each role to end, and only the first to yield its results");
  }
  return success();
}
