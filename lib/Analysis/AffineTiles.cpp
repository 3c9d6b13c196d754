//===- AffineTiles.cpp - Tiles that are an origin plus strides ------------===//
//
// A scalar stands for itself, so it may come from anywhere, and may have
// wrapped round on its way.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/AffineTiles.h"

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilewright;
using Factor = Polynomial::Factor;

/// These bound the time that a strange kernel can take.
static constexpr size_t maxDepth = 128, maxTerms = 32, maxFactors = 8,
                        maxEdges = 16;

static bool isView(Operation *op) {
  return isa<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp>(op);
}

std::optional<unsigned> tilewright::getViewedAxis(Operation *view,
                                                  unsigned axis) {
  if (auto permute = dyn_cast<tile::PermuteOp>(view))
    return llvm::find(permute.getOrder(), axis) - permute.getOrder().begin();
  ArrayRef<int64_t> from = tile::getShape(view->getOperand(0).getType()),
                    to = tile::getShape(view->getResult(0).getType());
  if (isa<tile::BroadcastOp>(view))
    return from[axis] == to[axis] ? std::optional(axis) : std::nullopt;
  int64_t before = llvm::product_of(from.take_front(axis), int64_t{1});
  for (unsigned i = 0; i < to.size(); ++i)
    if (to[i] == from[axis] &&
        llvm::product_of(to.take_front(i), int64_t{1}) == before)
      return i;
  return std::nullopt;
}

static bool moveEdges(Operation *view, MutableArrayRef<Edge> edges) {
  return llvm::all_of(edges, [&](Edge &edge) {
    std::optional<unsigned> axis = getViewedAxis(view, edge.axis);
    edge.axis = axis.value_or(0);
    return axis.has_value();
  });
}

static std::optional<AffineTile> view(Operation *op, const AffineTile &source) {
  AffineTile result = source;
  result.strides.assign(tile::getShape(op->getResult(0).getType()).size(), 0);
  for (auto [axis, stride] : llvm::enumerate(source.strides)) {
    if (stride.isZero())
      continue;
    std::optional<unsigned> to = getViewedAxis(op, axis);
    if (!to)
      return std::nullopt;
    result.strides[*to] = stride;
  }
  return moveEdges(op, result.wraps) ? std::optional(result) : std::nullopt;
}

static AffineTile scale(AffineTile tile, const Polynomial &weight) {
  tile.origin = tile.origin * weight;
  for (Polynomial &stride : tile.strides)
    stride = stride * weight;
  return tile;
}

static AffineTile add(AffineTile left, const AffineTile &right) {
  left.origin = left.origin + right.origin;
  for (auto [stride, other] : llvm::zip(left.strides, right.strides))
    stride = stride + other;
  left.wraps.append(right.wraps);
  return left;
}

static bool isSmall(const Polynomial &sum) {
  return sum.getTerms().size() <= maxTerms &&
         llvm::all_of(sum.getTerms(), [](const Polynomial::Term &term) {
           return term.factors.size() <= maxFactors;
         });
}

/// The one axis along which `tile` changes.
static std::optional<unsigned> getOnlyAxis(const AffineTile &tile) {
  auto changes = [](const Polynomial &stride) { return !stride.isZero(); };
  if (llvm::count_if(tile.strides, changes) != 1 || !tile.wraps.empty())
    return std::nullopt;
  return llvm::find_if(tile.strides, changes) - tile.strides.begin();
}

std::optional<Polynomial> AffineTiles::getUniform(Value value) {
  std::optional<AffineTile> tile = getTile(value);
  if (!tile || !tile->wraps.empty() ||
      !llvm::all_of(tile->strides, std::mem_fn(&Polynomial::isZero)))
    return std::nullopt;
  return tile->origin;
}

/// What one trip adds to `carried`, if all trips add the same.
std::optional<Polynomial> AffineTiles::getStep(scf::ForOp loop,
                                               BlockArgument carried) {
  Polynomial total;
  for (Value value = loop.getTiedLoopYieldedValue(carried)->get();
       value != carried;) {
    Operation *op = value.getDefiningOp();
    if (!op || !loop->isAncestor(op))
      return std::nullopt;
    std::optional<Polynomial> step = 0;
    if (auto inner = dyn_cast<scf::ForOp>(op);
        inner && !inner.getUnsignedCmp()) {
      BlockArgument within =
          inner.getTiedLoopRegionIterArg(cast<OpResult>(value));
      if ((step = getStep(inner, within)))
        step = *step * Polynomial({inner.getInductionVar(), Factor::AllTrips});
      value = inner.getTiedLoopInit(within)->get();
    } else if (isa<tile::AddPtrOp, arith::AddIOp, arith::SubIOp>(op)) {
      bool swaps = isa<arith::AddIOp>(op) &&
                   loop.isDefinedOutsideOfLoop(op->getOperand(0));
      Value amount = op->getOperand(!swaps);
      step = loop.isDefinedOutsideOfLoop(amount) ||
                     amount.getDefiningOp<tile::SplatOp>()
                 ? getUniform(amount)
                 : std::nullopt;
      if (step && isa<arith::SubIOp>(op))
        step = *step * -1;
      value = op->getOperand(swaps);
    } else if (isa<tile::HintOp>(op)) {
      value = op->getOperand(0);
    } else {
      return std::nullopt;
    }
    if (!step || !isSmall(total = total + *step))
      return std::nullopt;
  }
  return total.isInvariantIn(loop) ? std::optional(total) : std::nullopt;
}

std::optional<AffineTile> AffineTiles::expandCarried(scf::ForOp loop,
                                                     BlockArgument carried,
                                                     Factor::Kind trips) {
  std::optional<AffineTile> tile =
      getTile(loop.getTiedLoopInit(carried)->get());
  std::optional<Polynomial> step = getStep(loop, carried);
  if (!tile || !step || loop.getUnsignedCmp())
    return std::nullopt;
  tile->origin =
      tile->origin + *step * Polynomial({loop.getInductionVar(), trips});
  return tile;
}

/// `x % n`, `minimum(x, n)` and `where(x < n, x, y)` are all `x` up to an edge.
std::optional<AffineTile> AffineTiles::expandWrapped(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    std::optional<AffineTile> tile = getTile(select.getTrueValue());
    std::optional<BoxMask> mask = getMask(select.getCondition());
    if (!tile || !mask || !mask->conditions.empty() || !mask->starts.empty())
      return std::nullopt;
    tile->wraps.append(mask->ends);
    return tile;
  }
  bool isMinimum = isa<arith::MinSIOp>(op),
       swaps = isMinimum && getUniform(op->getOperand(0));
  std::optional<AffineTile> tile = getTile(op->getOperand(swaps));
  std::optional<Polynomial> limit = getUniform(op->getOperand(!swaps));
  std::optional<unsigned> axis = tile ? getOnlyAxis(*tile) : std::nullopt;
  if (!tile || !limit || !axis || tile->strides[*axis] != 1 ||
      (!isMinimum && !facts.lookup(op->getOperand(0)).isNonNegative))
    return std::nullopt;
  tile->wraps.push_back({*axis, *limit + (isMinimum ? 1 : 0) - tile->origin});
  return tile;
}

std::optional<AffineTile> AffineTiles::expandScalar(Value value) {
  if (isa<tile::PointerType>(value.getType()))
    return AffineTile{value};
  std::optional<AffineTile> same;
  Operation *op = value.getDefiningOp();
  // `n - 1` is how a bound is spelled inclusively.
  if (isa_and_nonnull<arith::ExtSIOp, arith::ConstantOp>(op) ||
      (isa_and_nonnull<arith::SubIOp>(op) &&
       matchPattern(op->getOperand(1), m_One())))
    same = expand(value);
  return same.value_or(AffineTile{nullptr, Polynomial(Factor{value})});
}

std::optional<AffineTile> AffineTiles::expand(Value value) {
  ArrayRef<int64_t> shape = tile::getShape(value.getType());
  Operation *op = value.getDefiningOp();
  if (!op) {
    auto loop = dyn_cast<scf::ForOp>(value.getParentBlock()->getParentOp());
    return loop ? expandCarried(loop, cast<BlockArgument>(value),
                                Factor::TripsSoFar)
                : std::nullopt;
  }
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return expandCarried(loop,
                         loop.getTiedLoopRegionIterArg(cast<OpResult>(value)),
                         Factor::AllTrips);
  if (APInt number; matchPattern(value, m_ConstantInt(&number)))
    return AffineTile{nullptr, number.getSExtValue(),
                      SmallVector<Polynomial, 2>(shape.size())};
  if (auto range = dyn_cast<tile::ArangeOp>(op))
    return AffineTile{
        nullptr, range.getStartAttr().getInt(), {shape[0] > 1 ? 1 : 0}};
  if (isa<arith::SelectOp, arith::RemSIOp, arith::MinSIOp>(op))
    return expandWrapped(op);
  if (!isView(op) && !isa<tile::SplatOp, tile::HintOp, gpu::BoxPointersOp,
                          tile::AddPtrOp, arith::AddIOp, arith::SubIOp,
                          arith::MulIOp, arith::ExtSIOp, arith::ExtUIOp>(op))
    return std::nullopt;

  std::optional<AffineTile> first = getTile(op->getOperand(0));
  if (!first || (isa<arith::ExtUIOp>(op) &&
                 !facts.lookup(op->getOperand(0)).isNonNegative))
    return std::nullopt;
  if (isView(op))
    return view(op, *first);
  first->strides.resize(shape.size());
  if (!isa<tile::AddPtrOp, arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return first;
  std::optional<AffineTile> second = getTile(op->getOperand(1));
  if (!second)
    return std::nullopt;
  if (!isa<arith::MulIOp>(op))
    return add(*first, scale(*second, isa<arith::SubIOp>(op) ? -1 : 1));
  if (std::optional<Polynomial> weight = getUniform(op->getOperand(1)))
    return scale(*first, *weight);
  std::optional<Polynomial> weight = getUniform(op->getOperand(0));
  return weight ? std::optional(scale(*second, *weight)) : std::nullopt;
}

std::optional<AffineTile> AffineTiles::getTile(Value value) {
  if (auto known = tiles.find(value); known != tiles.end())
    return known->second;
  // Narrower arithmetic may wrap.
  Type element = getElementTypeOrSelf(value);
  if (depth > maxDepth || !(isa<tile::PointerType>(element) ||
                            element.isInteger(32) || element.isInteger(64)))
    return std::nullopt;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<AffineTile> tile =
      isa<TensorType>(value.getType()) ? expand(value) : expandScalar(value);
  if (tile &&
      (!isSmall(tile->origin) || !llvm::all_of(tile->strides, isSmall) ||
       tile->wraps.size() > maxEdges))
    tile.reset();
  return tiles[value] = tile;
}

std::optional<BoxMask> AffineTiles::compare(arith::CmpIOp comparison) {
  using enum arith::CmpIPredicate;
  Value lhs = comparison.getLhs(), rhs = comparison.getRhs();
  arith::CmpIPredicate predicate = comparison.getPredicate();
  bool isNatural = facts.lookup(lhs).isNonNegative;
  if (isNatural && predicate == sge && matchPattern(rhs, m_Zero()))
    return BoxMask();
  if (predicate == eq || predicate == ne ||
      (predicate >= ult && !(isNatural && facts.lookup(rhs).isNonNegative)))
    return std::nullopt;
  if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
    std::swap(lhs, rhs);
  std::optional<AffineTile> left = getTile(lhs), right = getTile(rhs);
  if (!left || !right)
    return std::nullopt;

  // The mask is true where this is negative.
  AffineTile excess = add(*left, scale(*right, -1));
  if (llvm::is_contained({sle, sge, ule, uge}, predicate))
    excess.origin = excess.origin - 1;
  std::optional<unsigned> axis = getOnlyAxis(excess);
  if (axis && excess.strides[*axis] == 1)
    return BoxMask{{}, {}, {{*axis, excess.origin * -1}}};
  if (axis && excess.strides[*axis] == -1)
    return BoxMask{{}, {{*axis, excess.origin + 1}}, {}};
  return std::nullopt;
}

std::optional<BoxMask> AffineTiles::expandMask(Value mask) {
  if (!isa<TensorType>(mask.getType()))
    return BoxMask{{mask}};
  Operation *op = mask.getDefiningOp();
  if (auto comparison = dyn_cast_or_null<arith::CmpIOp>(op))
    return compare(comparison);
  if (isa_and_nonnull<arith::XOrIOp>(op) &&
      matchPattern(op->getOperand(1), m_One())) {
    std::optional<BoxMask> opposite = getMask(op->getOperand(0));
    if (!opposite || !opposite->conditions.empty() ||
        opposite->starts.size() + opposite->ends.size() != 1)
      return std::nullopt;
    return BoxMask{{}, opposite->ends, opposite->starts};
  }
  if (!op ||
      !(isView(op) || isa<tile::SplatOp, tile::HintOp, arith::AndIOp>(op)))
    return std::nullopt;
  BoxMask all;
  for (Value operand : op->getOperands()) {
    std::optional<BoxMask> part = getMask(operand);
    if (!part)
      return std::nullopt;
    auto join = [](auto &list, const auto &more) {
      for (const auto &item : more)
        if (!llvm::is_contained(list, item))
          list.push_back(item);
      return list.size() <= maxEdges;
    };
    if (!join(all.conditions, part->conditions) ||
        !join(all.starts, part->starts) || !join(all.ends, part->ends))
      return std::nullopt;
  }
  if (isView(op) && !(moveEdges(op, all.starts) && moveEdges(op, all.ends)))
    return std::nullopt;
  return all;
}

std::optional<BoxMask> AffineTiles::getMask(Value mask) {
  if (!mask || matchPattern(mask, m_One()))
    return BoxMask();
  if (auto known = masks.find(mask); known != masks.end())
    return known->second;
  if (depth > maxDepth)
    return std::nullopt;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<BoxMask> result = expandMask(mask);
  return masks[mask] = result;
}
