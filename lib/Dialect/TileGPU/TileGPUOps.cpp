//===- TileGPUOps.cpp - Verifiers of buffers, copies and partial folds ----===//

#include "tilewright/Dialect/TileGPU/TileGPU.h"
#include "tilewright/Layout/AxisSplit.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::gpu;

#define GET_OP_CLASSES
#include "tilewright/Dialect/TileGPU/TileGPUOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

Operation *AllocOp::getFree() {
  for (Operation *user : (*this)->getUsers())
    if (isa<FreeOp>(user))
      return user;
  return nullptr;
}

/// Whether `buffer`, and each view of it, is used only before `end`.
static bool isUsedBefore(Value buffer, Operation *end) {
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    if (user == end)
      return true;
    Operation *ancestor = end->getBlock()->findAncestorOpInBlock(*user);
    if (!ancestor || !ancestor->isBeforeInBlock(end) || isa<FreeOp>(user) ||
        !isa_and_nonnull<TileGPUDialect>(user->getDialect()))
      return false;
    return !isBufferView(user) || (user->getNumResults() == 1 &&
                                   isUsedBefore(user->getResult(0), end));
  });
}

/// The first user of `buffer`, or of a view of it, that needs shared memory.
static Operation *findSharedUser(Value buffer) {
  for (Operation *user : buffer.getUsers()) {
    if (isa<SlotOp, BufferSliceOp, BufferCastOp>(user)) {
      if (Operation *found = user->getNumResults() == 1
                                 ? findSharedUser(user->getResult(0))
                                 : nullptr)
        return found;
    } else if (!isa<FreeOp, TensorLoadOp, TensorStoreOp, TensorCopyOp,
                    TensorMmaOp>(user)) {
      return user;
    }
  }
  return nullptr;
}

LogicalResult AllocOp::verify() {
  if (Operation *user =
          getType().isInTensorMemory() ? findSharedUser(*this) : nullptr)
    return user->emitOpError("cannot take a buffer in tensor memory");
  Operation *free = getFree();
  if (!free && getManual())
    return success();
  if (!free || free->getBlock() != (*this)->getBlock())
    return emitOpError("needs a 'tile_gpu.free' in its block");
  if (!isUsedBefore(getResult(), free))
    return emitOpError("may be used only by 'tile_gpu' ops before its free");
  if (getOffset() && *getOffset() % getType().getAlignment())
    return emitOpError("needs an offset that is a multiple of ")
           << getType().getAlignment();
  return success();
}

LogicalResult FreeOp::verify() {
  if (!getBuffer().getDefiningOp<AllocOp>())
    return emitOpError("takes the result of a 'tile_gpu.alloc'");
  return success();
}

LogicalResult SlotOp::verify() {
  auto alloc = getRing().getDefiningOp<AllocOp>();
  if (!alloc)
    return emitOpError("takes the result of a 'tile_gpu.alloc'");
  if (getAhead() >= alloc.getSlots())
    return emitOpError("looks past the ring's ")
           << alloc.getSlots() << " slots";
  return success();
}

LogicalResult SlabOp::verify() {
  BufferType source = getSource().getType();
  const SharedLayout &layout = source.getLayout();
  if (layout.ctas().outputMask() & layout.box().mask(layout.order().back()) ||
      layout.within() != layout.box())
    return emitOpError("cannot cut a slice, or an axis that CTAs share out");
  if (layout.gaps().amount)
    return emitOpError("cannot cut a buffer with gaps");
  if (getType() !=
      BufferType::get(source.getElementType(), source.getLayout().slab()))
    return emitOpError("must give one atom's thickness along the slowest axis");
  return success();
}

LogicalResult BufferPermuteOp::verify() {
  BufferType source = getSource().getType();
  ArrayRef<int32_t> order = getOrder(), axes = source.getLayout().order();
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(),
                           axes.end()))
    return emitOpError("must name each axis once");
  if (getType() != BufferType::get(source.getElementType(),
                                   source.getLayout().permuted(order)))
    return emitOpError("must give the permuted buffer");
  return success();
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

static LogicalResult verifyElements(Operation *op, Type tile,
                                    BufferType buffer) {
  if (getElementTypeOrSelf(tile) != buffer.getElementType())
    return op->emitOpError("needs a buffer of ") << getElementTypeOrSelf(tile);
  return success();
}

static LogicalResult verifyWindow(Operation *op, Type tile, BufferType buffer,
                                  ArrayRef<int64_t> origin) {
  Box box = getBox(tile);
  const SharedLayout &shared = buffer.getLayout();
  if (shared.box().rank() != box.rank() ||
      (!origin.empty() && origin.size() != box.rank()))
    return op->emitOpError("needs a buffer and an origin of the tile's rank");
  Window window(buffer.getShape(), origin);
  for (unsigned axis = 0; axis < box.rank(); ++axis) {
    int64_t start = window.origin[axis];
    if (start < 0 || start > box.span(axis) - window.shape[axis] ||
        start % shared.box().span(axis))
      return op->emitOpError("has a window that is misaligned, or leaves the "
                             "tile's power-of-two box, along axis ")
             << axis;
  }
  return verifyElements(op, tile, buffer);
}

LogicalResult SharedStoreOp::verify() {
  return verifyWindow(*this, getValue().getType(), getBuffer().getType(),
                      getOrigin());
}

LogicalResult SharedSendOp::verify() {
  Type tile = getValue().getType();
  BufferType buffer = getBuffer().getType();
  if (failed(verifyWindow(*this, tile, buffer, {})))
    return failure();
  if (tile::getElementBytes(tile) < 4)
    return emitOpError("needs elements of 32 or 64 bits");
  const Layout *layout = getLayout(tile);
  if (!layout || !layout->ctas().size())
    return emitOpError("needs a tile that is laid out over a cluster");
  const Box &box = layout->box();
  if (buffer.getLayout().box().numElements() != int64_t{1} << box.bits())
    return emitOpError("needs a buffer of the tile's power-of-two box");
  for (auto [own, shared] :
       llvm::zip(layout->ctas(),
                 buffer.getLayout().ctasIn(box, layout->ctas().size())))
    if (shared && shared != own)
      return emitOpError("needs a buffer that is copied, or shared out as the "
                         "tile is, along each bit of a CTA's number");
  return success();
}

LogicalResult SharedLoadOp::verify() {
  return verifyWindow(*this, getType(), getBuffer().getType(), getOrigin());
}

bool SharedLoadOp::isRemote() {
  const Layout *layout = getLayout(getType());
  return layout && layout->ctas().size() &&
         (getFirstCopy() ||
          getBuffer().getType().getLayout().isRemoteFor(*layout));
}

LogicalResult SharedGatherOp::verify() {
  return verifyElements(*this, getType(), getBuffer().getType());
}

LogicalResult SharedCountOp::verify() {
  return verifyElements(*this, getIndex().getType(), getBuffer().getType());
}

LogicalResult AsyncCopyOp::verify() {
  Type pointers = getPointer().getType();
  Box box = getBox(pointers);
  tile::AccessAttr access = getAccessAttr();
  if (access && (access.getAxis() >= box.rank() ||
                 box.extent(access.getAxis()) % access.getWidth()))
    return emitOpError("has an access that does not fit its shape");
  return verifyWindow(*this, tile::getPointeesType(pointers),
                      getBuffer().getType(), {});
}

//===----------------------------------------------------------------------===//
// The parts of reductions and scans
//===----------------------------------------------------------------------===//

/// Checks an op that combines `count` tiles at a time. Its sources and its
/// results are such groups, and `layouts` gives theirs from the first's.
static LogicalResult verifyCombining(
    Operation *op, unsigned axis, unsigned count,
    function_ref<std::vector<Layout>(const Layout &first)> layouts) {
  const Layout *first =
      count ? getLayout(op->getOperand(0).getType()) : nullptr;
  if (!first || axis >= first->box().rank())
    return op->emitOpError("needs tiles with a layout, and one of their axes");
  SmallVector<Type> elements, expected;
  for (Value source : op->getOperands().take_front(count))
    elements.push_back(getElementTypeOrSelf(source));
  for (const Layout &layout : layouts(*first))
    for (Type element : elements)
      expected.push_back(withLayout(element, layout));
  SmallVector<Type> found(op->getOperandTypes());
  llvm::append_range(found, op->getResultTypes());
  if (found != expected)
    return op->emitOpError(
        "has types that do not follow from its first source");

  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? nullptr : dyn_cast<tile::YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), elements) ||
      !llvm::equal(body.getArgumentTypes(),
                   llvm::concat<Type>(elements, elements)))
    return op->emitOpError("needs a combiner of its sources' elements");
  return success();
}

LogicalResult WarpReduceOp::verifyRegions() {
  return verifyCombining(
      *this, getAxis(), getNumOperands(), [&](const Layout &first) {
        return std::vector<Layout>{first, getPartialsLayout(first, getAxis())};
      });
}

LogicalResult ThreadReduceOp::verifyRegions() {
  return verifyCombining(
      *this, getAxis(), getNumOperands(), [&](const Layout &first) {
        return std::vector<Layout>{first,
                                   getThreadPartialsLayout(first, getAxis())};
      });
}

LogicalResult ThreadSpreadOp::verify() {
  const Layout *layout = getLayout(getType());
  if (!layout || getAxis() >= layout->box().rank() ||
      getSource().getType() !=
          withLayout(getType(), getThreadPartialsLayout(*layout, getAxis())))
    return emitOpError("needs one element for each thread along its axis");
  return success();
}

LogicalResult WarpScanOp::verifyRegions() {
  return verifyCombining(*this, getAxis(), getNumOperands(),
                         [&](const Layout &first) {
                           return std::vector<Layout>{
                               first, first, getTotalsLayout(first, getAxis())};
                         });
}

LogicalResult ScanCarryOp::verifyRegions() {
  return verifyCombining(
      *this, getAxis(), getNumOperands() / 2, [&](const Layout &first) {
        Layout totals = getTotalsLayout(first, getAxis());
        return std::vector<Layout>{
            first, totals.gathered(totals.box().mask(getAxis())), first};
      });
}
