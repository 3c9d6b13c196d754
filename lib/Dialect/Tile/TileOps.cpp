//===- TileOps.cpp - Memory accesses, reductions and hints ----------------===//
//
// What ODS cannot say about these ops: their verifiers, effects and folds.
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/Tile/Tile.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/TileOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Pointers and global memory
//===----------------------------------------------------------------------===//

LogicalResult AddPtrOp::verify() {
  if (getShape(getPointer().getType()) != getShape(getOffset().getType()))
    return emitOpError("needs one offset for each pointer");
  return success();
}

OpFoldResult AddPtrOp::fold(FoldAdaptor adaptor) {
  if (matchPattern(getOffset(), m_Zero()))
    return getPointer();
  return {};
}

OpFoldResult PtrCastOp::fold(FoldAdaptor adaptor) {
  if (getSource().getType() == getType())
    return getSource();
  auto inner = getSource().getDefiningOp<PtrCastOp>();
  if (inner && inner.getSource().getType() == getType())
    return inner.getSource();
  return {};
}

template <typename Access>
static LogicalResult verifyAccess(Access op) {
  Type pointers = op.getPointer().getType();
  if (getElementTypeOrSelf(getPointeesType(pointers)).isInteger(1))
    return op.emitOpError("cannot move 'i1': booleans are stored as 'i8'");
  AccessAttr access = op.getAccessAttr();
  if (!access)
    return success();
  ArrayRef<int64_t> shape = getShape(pointers);
  if (access.getAxis() >= shape.size())
    return op.emitOpError("has no axis ") << access.getAxis();
  if (shape[access.getAxis()] % access.getWidth() != 0)
    return op.emitOpError("cannot split an extent of ")
           << shape[access.getAxis()] << " into vectors of "
           << access.getWidth();
  return success();
}

template <typename Access>
static LogicalResult verifyAccess(Access op, ArrayRef<CacheModifier> refused) {
  if (llvm::is_contained(refused, op.getCache()))
    return op.emitOpError("does not take the cache modifier '")
           << stringifyCacheModifier(op.getCache()) << "'";
  return verifyAccess(op);
}

LogicalResult AtomicOp::verify() {
  if ((getKind() == AtomicKind::cas) != static_cast<bool>(getExpected()))
    return emitOpError("takes 'expected' if, and only if, it is a 'cas'");
  Type element = getElementTypeOrSelf(getType());
  unsigned bytes = getElementBytes(element);
  if (!element.isInteger(32) && !element.isInteger(64) &&
      !(getKind() == AtomicKind::add && isa<FloatType>(element) &&
        bytes >= 2) &&
      !(getKind() == AtomicKind::cas && bytes >= 2) &&
      !(getKind() == AtomicKind::exchange && bytes >= 4))
    return emitOpError("has no '")
           << stringifyAtomicKind(getKind()) << "' for " << element;
  return verifyAccess(*this);
}

LogicalResult LoadOp::verify() {
  if (getOther() && !getMask())
    return emitOpError("takes 'other' only with a mask");
  return verifyAccess(*this, {CacheModifier::wb, CacheModifier::wt});
}

LogicalResult StoreOp::verify() {
  return verifyAccess(*this, {CacheModifier::ca, CacheModifier::cv});
}

void LoadOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(MemoryEffects::Read::get(), GlobalMemory::get());
  if (getIsVolatile())
    effects.emplace_back(MemoryEffects::Write::get(), GlobalMemory::get());
}

LogicalResult LoadOp::canonicalize(LoadOp op, PatternRewriter &rewriter) {
  Value mask = op.getMask(), other = op.getOther();
  if (!mask)
    return failure();
  if (matchPattern(mask, m_One())) {
    rewriter.modifyOpInPlace(op, [&] {
      op.getOtherMutable().clear();
      op.getMaskMutable().clear();
    });
    return success();
  }
  if (matchPattern(mask, m_Zero()) && !op.getIsVolatile()) {
    if (other) {
      rewriter.replaceOp(op, other);
      return success();
    }
    if (getElementTypeOrSelf(op.getType()).isIntOrFloat()) {
      rewriter.replaceOpWithNewOp<arith::ConstantOp>(
          op, rewriter.getZeroAttr(op.getType()));
      return success();
    }
  }
  if (other && (matchPattern(other, m_Zero()) ||
                matchPattern(other, m_PosZeroFloat()))) {
    rewriter.modifyOpInPlace(op, [&] { op.getOtherMutable().clear(); });
    return success();
  }
  return failure();
}

LogicalResult StoreOp::canonicalize(StoreOp op, PatternRewriter &rewriter) {
  Value mask = op.getMask();
  if (mask && matchPattern(mask, m_One())) {
    rewriter.modifyOpInPlace(op, [&] { op.getMaskMutable().clear(); });
    return success();
  }
  if (mask && matchPattern(mask, m_Zero())) {
    rewriter.eraseOp(op);
    return success();
  }
  return failure();
}

//===----------------------------------------------------------------------===//
// Reductions and scans
//===----------------------------------------------------------------------===//

LogicalResult HistogramOp::verify() {
  if (getType().getRank() != 1)
    return emitOpError("gives a tile of rank 1");
  return success();
}

/// What reductions and scans share: sources, an axis and a combiner.
template <typename Fold>
static LogicalResult verifyFold(Fold op) {
  // A trait has checked that there are sources, and that their shapes agree.
  size_t rank = getShape(op.getSources().front().getType()).size();
  if (op.getAxis() >= rank)
    return op.emitOpError("has no axis ") << op.getAxisAttr().getInt();
  if (op.getNumResults() != op.getSources().size())
    return op.emitOpError("gives one result for each source");

  SmallVector<Type> elements;
  for (auto [source, result] : llvm::zip(op.getSources(), op.getResults())) {
    elements.push_back(getElementTypeOrSelf(source));
    if (getElementTypeOrSelf(result) != elements.back())
      return op.emitOpError("cannot turn elements of ")
             << elements.back() << " into " << getElementTypeOrSelf(result);
  }

  Block &combiner = op.getCombiner().front();
  if (!llvm::equal(combiner.getArgumentTypes(),
                   llvm::concat<Type>(elements, elements)))
    return op.emitOpError("combiner must take (") << elements << ") twice";
  auto yield = dyn_cast<YieldOp>(combiner.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), elements))
    return op.emitOpError("combiner must end in a 'tile.yield' of (")
           << elements << ")";
  for (Operation &inner : combiner)
    if (!isMemoryEffectFree(&inner))
      return inner.emitOpError("has side effects, which a combiner may not");
  return success();
}

LogicalResult ReduceOp::verifyRegions() {
  if (failed(verifyFold(*this)))
    return failure();
  SmallVector<int64_t> shape(getShape(getSources().front().getType()));
  shape.erase(shape.begin() + getAxis());
  for (Type type : getResultTypes())
    if (getShape(type) != ArrayRef(shape))
      return emitOpError("gives the shape [")
             << shape << "], not [" << getShape(type) << "]";
  return success();
}

LogicalResult ScanOp::verifyRegions() { return verifyFold(*this); }

//===----------------------------------------------------------------------===//
// The user's promises
//===----------------------------------------------------------------------===//

LogicalResult HintOp::verify() {
  size_t wanted = std::max<size_t>(getShape(getType()).size(), 1);
  if (getValues().size() != wanted)
    return emitOpError("needs ")
           << wanted << " values, but has " << getValues().size();
  if (llvm::any_of(getValues(), [](int64_t value) { return value < 1; }))
    return emitOpError("values must be positive");
  return success();
}
