//===- TensorMemoryOps.cpp - The rules of tensor memory -------------------===//
//
// Users of the explicit layer see these messages, so each gives its rule.
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/TileGPU/TensorMemory.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::gpu;

static LogicalResult verifyTile(Operation *op, Type tile, BufferType buffer) {
  if (getElementTypeOrSelf(tile) != buffer.getElementType() ||
      tile::getShape(tile) != buffer.getShape())
    return op->emitOpError("needs a tile of the buffer's shape and type");
  return success();
}

LogicalResult TensorLoadOp::verify() {
  return verifyTile(*this, getType(), getBuffer().getType());
}

LogicalResult TensorStoreOp::verify() {
  return verifyTile(*this, getValue().getType(), getBuffer().getType());
}

static size_t countCtaBits(ArrayRef<BufferType> buffers) {
  size_t bits = 1;
  for (BufferType buffer : buffers)
    bits = std::max<size_t>(bits, buffer.getLayout().ctas().size());
  return bits;
}

/// For each bit of a CTA's number, its step along `axis` in units of a share.
static SmallVector<int64_t> getSplit(BufferType buffer, unsigned axis,
                                     size_t bits) {
  const SharedLayout &layout = buffer.getLayout();
  SmallVector<int64_t> steps;
  for (Point step : layout.ctasIn(layout.box(), bits))
    steps.push_back(llvm::divideCeilSigned(layout.box().coordinate(step, axis),
                                           layout.share().extent(axis)));
  return steps;
}

static LogicalResult verifyCopy(Operation *op, BufferType source,
                                BufferType target) {
  size_t bits = countCtaBits({source, target});
  if (source.isInTensorMemory() || source.getShape() != target.getShape() ||
      source.getElementType() != target.getElementType() ||
      getSplit(source, 0, bits) != getSplit(target, 0, bits) ||
      getSplit(source, 1, bits) != getSplit(target, 1, bits))
    return op->emitOpError("copies from shared memory to a buffer of the same "
                           "shape, type and shares");
  const SharedLayout &layout = source.getLayout();
  Box share = layout.share();
  if (target.getPlace() != Place::scales) {
    std::optional<OperandWalk> walk = getOperandWalk(source);
    int64_t bytes = tile::getElementBytes(source.getElementType());
    if (!walk || walk->contiguousAxis != 1 || share.extent(0) % tensorLanes ||
        share.extent(1) * bytes % tensorStepBytes ||
        TensorPlacement(target).perCell() * bytes != cellBytes)
      return op->emitOpError(
          "copies a matrix whose rows are contiguous, multiples of 32 bytes "
          "and of 128 in number, to cells that it fills");
    return success();
  }
  SharedLayout chunks = getScaleChunks(share);
  bool fits = chunks.box() == share;
  for (Point bit : BitMatrix::identity(fits ? chunks.atom().bits() : 0))
    fits &= layout.offsetOf(chunks.atom(), bit).total() ==
            chunks.offsetOf(chunks.atom(), bit).total();
  for (unsigned axis : {0, 1})
    for (int64_t step = chunks.atom().extent(axis);
         fits && step < share.extent(axis); step *= 2)
      fits =
          layout.offsetOf(axis, step).total() % (tensorLanes * chunkScales) ==
          0;
  if (!fits)
    return op->emitOpError(
        "copies scales in chunks of 128 rows by 4, in which (r, s) is byte "
        "16 (r % 32) + 4 (r / 32) + s");
  return success();
}

LogicalResult TensorCopyOp::verify() {
  return verifyCopy(*this, getSource().getType(), getBuffer().getType());
}

static LogicalResult verifyElements(TensorMmaOp mma) {
  Type lhs = mma.getLhs().getType().getElementType(),
       rhs = mma.getRhs().getType().getElementType(),
       acc = mma.getAcc().getType().getElementType();
  auto isFloat8 = llvm::IsaPred<Float8E4M3FNType, Float8E5M2Type>;
  bool areFloat8 = isFloat8(lhs) && isFloat8(rhs), fits = false;
  if (!mma.getScales().empty())
    fits = acc.isF32() && (isFloat8(lhs) || lhs.isInteger(8)) &&
           (isFloat8(rhs) || rhs.isInteger(8));
  else if (acc.isInteger(32))
    fits = lhs.isInteger(8) && lhs == rhs;
  else if (acc.isF16())
    fits = areFloat8 || (lhs.isF16() && lhs == rhs);
  else if (acc.isF32())
    fits = areFloat8 || ((lhs.isFloat(16) || lhs.isF32()) && lhs == rhs);
  if (!fits)
    return mma.emitOpError("has no instruction that adds ")
           << lhs << " times " << rhs << " to " << acc;
  return success();
}

/// A pair's first bit shares out the rows, and the columns of `rhs` alone.
static LogicalResult verifyShares(TensorMmaOp mma) {
  BufferType lhs = mma.getLhs().getType(), rhs = mma.getRhs().getType(),
             acc = mma.getAcc().getType();
  size_t bits = countCtaBits({lhs, rhs, acc});
  SmallVector<int64_t> rows = getSplit(acc, 0, bits),
                       columns = getSplit(acc, 1, bits), none(bits);
  if (mma.getPair()) {
    Box share = acc.getLayout().share();
    for (int64_t &step : columns)
      step *= 2;
    columns[0] = 1;
    if (!rows[0] || share.extent(0) % tensorLanes ||
        !llvm::isPowerOf2_64(share.extent(1)) ||
        share.extent(1) > mostTensorColumns)
      return mma.emitOpError(
                 "cannot split this tile across a pair: each CTA takes half of "
                 "the rows, a multiple of 128, and up to 256 columns, a power "
                 "of two; here it has ")
             << share.extent(0) << " by " << share.extent(1);
  }
  if (getSplit(lhs, 0, bits) != rows || getSplit(lhs, 1, bits) != none ||
      getSplit(rhs, 1, bits) != columns || getSplit(rhs, 0, bits) != none)
    return mma.emitOpError(
        mma.getPair()
            ? "needs a pair to share out the rows of its left operand, and the "
              "columns of its right"
            : "needs its operands shared out among the CTAs as its result is");
  return success();
}

static LogicalResult verifyScales(TensorMmaOp mma,
                                  const TensorMmaShape &shape) {
  BufferType acc = mma.getAcc().getType();
  if (mma.getScales().size() != 2 ||
      (!mma.getSources().empty() && mma.getSources().size() != 2))
    return mma.emitOpError("needs scales for both operands or for neither");
  if (shape.rows != tensorLanes)
    return mma.emitOpError("needs more than 64 rows in each CTA for scales");
  int64_t count = shape.depthBytes / tensorStepBytes * shape.scalesPerStep;
  Type first = cast<BufferType>(mma.getScales()[0].getType()).getElementType();
  for (unsigned index : {0, 1}) {
    auto scales = cast<BufferType>(mma.getScales()[index].getType());
    if (scales.getPlace() != Place::scales ||
        scales.getElementType() != first ||
        !(first.isInteger() ||
          (isa<Float8E4M3FNType>(first) && shape.scalesPerStep > 2)))
      return mma.emitOpError("needs scales that are both e8m0, or both e4m3 "
                             "with two e2m1 operands");
    size_t bits = countCtaBits({scales, acc});
    auto agree = [](int64_t given, int64_t wanted, int64_t step) {
      return given == wanted ||
             given == llvm::divideCeilSigned(wanted, step) * step;
    };
    Box share = scales.getLayout().share();
    if (!agree(share.extent(0), acc.getLayout().share().extent(index),
               tensorLanes) ||
        !agree(share.extent(1), count, chunkScales))
      return mma.emitOpError("needs ")
             << acc.getShape()[index] << " by " << count << " scales for its "
             << (index ? "right" : "left") << " operand, one for each "
             << (shape.scalesPerStep > 2 ? 16 : 32) << " values of K";
    if (getSplit(scales, 0, bits) != getSplit(acc, index, bits))
      return mma.emitOpError("needs in each CTA the scales of all the rows "
                             "and columns that its result has there");
    if (!mma.getSources().empty() &&
        failed(verifyCopy(
            mma, cast<BufferType>(mma.getSources()[index].getType()), scales)))
      return failure();
  }
  return success();
}

LogicalResult TensorMmaOp::verify() {
  BufferType lhs = getLhs().getType(), rhs = getRhs().getType(),
             acc = getAcc().getType();
  if (acc.getPlace() != Place::cells || rhs.isInTensorMemory() ||
      lhs.getShape().size() != 2 || rhs.getShape().size() != 2)
    return emitOpError("multiplies matrices, the right one in shared memory, "
                       "into one element in each cell");
  if (failed(verifyElements(*this)) || failed(verifyShares(*this)))
    return failure();
  for (auto [index, operand] : llvm::enumerate(std::array{lhs, rhs})) {
    Type element = operand.getElementType();
    if (operand.isInTensorMemory()) {
      if (operand.getPlace() == Place::scales ||
          TensorPlacement(operand).perCell() * tile::getElementBytes(element) !=
              cellBytes)
        return emitOpError("needs a left operand that fills its cells");
      continue;
    }
    std::optional<OperandWalk> walk = getOperandWalk(operand);
    if (!walk)
      return emitOpError("cannot read operand ") << index << " in its layout";
    if (walk->contiguousAxis == index &&
        (element.isF32() || (element.isInteger() && !getScales().empty())))
      return emitOpError("needs tf32 and e2m1 operands contiguous along K");
  }

  TensorMmaShape shape(*this);
  Box sums = acc.getLayout().share(), left = lhs.getLayout().share();
  int64_t rows =
      llvm::divideCeilSigned(sums.extent(0), shape.rows) * shape.rows;
  if (lhs.getShape()[1] != rhs.getShape()[0] ||
      shape.depthBytes % tensorStepBytes)
    return emitOpError(
        "needs operands that agree on K, a multiple of 32 bytes");
  if ((lhs.isInTensorMemory() ? left.extent(0) != sums.extent(0)
                              : left.extent(0) != rows) ||
      rhs.getLayout().share().extent(1) * (getPair() ? 2 : 1) < shape.columns ||
      (acc.getLayout().within() != acc.getLayout().box() &&
       sums.extent(1) != shape.columns))
    return emitOpError("needs in each CTA 64 rows or a multiple of 128, and a "
                       "multiple of ")
           << shape.columnStep << " columns";
  return getScales().empty() && getSources().empty()
             ? success()
             : verifyScales(*this, shape);
}

LogicalResult TensorCommitOp::verify() {
  if (getBarrier().getType().servesPair())
    return emitOpError(
        "arrives in each CTA, so its mbarrier cannot be a pair's");
  if (llvm::any_of(getCopying(), [](int32_t mask) { return mask & ~15; }))
    return emitOpError("names CTAs that no cluster has");
  return success();
}

LogicalResult HoldTensorMemoryOp::verify() {
  if (!getNote().getDefiningOp<AllocOp>())
    return emitOpError("takes the result of a 'tile_gpu.alloc'");
  return success();
}

LogicalResult CountProductsOp::verify() {
  auto ring = getRing().getDefiningOp<AllocOp>();
  if (!ring || !llvm::isPowerOf2_32(ring.getSlots()) || ring.getSlots() < 2)
    return emitOpError("needs a ring whose size is a power of two above 1");
  return success();
}
