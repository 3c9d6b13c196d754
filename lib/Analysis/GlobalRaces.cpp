//===- GlobalRaces.cpp - Two threads at one global address ----------------===//
//
// Two accesses in one layout, without copies, give each element to the same
// thread. They cannot race if equal addresses imply equal elements. That holds
// when their addresses differ by a scalar that is zero, or else a multiple of
// something larger than the tile's reach, as between the blocks of a row.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/GlobalRaces.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;

/// Small enough that sums of products of a few cannot overflow unseen.
static std::optional<int64_t> getConstant(Value value) {
  APInt number;
  if (!matchPattern(value, m_ConstantInt(&number)) || !number.isSignedIntN(32))
    return std::nullopt;
  return number.getSExtValue();
}

void GlobalRaces::Sum::add(const Sum &other, int64_t weight) {
  // Addresses wrap round at 64 bits, and so may these.
  auto accumulate = [&](int64_t &total, int64_t term) {
    total = static_cast<int64_t>(static_cast<uint64_t>(total) +
                                 static_cast<uint64_t>(term) * weight);
  };
  accumulate(constant, other.constant);
  for (auto [total, term] : llvm::zip(axes, other.axes))
    accumulate(total, term);
  for (auto [value, term] : other.scalars)
    accumulate(scalars[value], term);
  for (auto [value, term] : other.tiles)
    accumulate(tiles[value], term);
}

/// A value that a loop steps by a constant is its start, plus that step times
/// a count, for which the value itself stands.
std::optional<GlobalRaces::Sum>
GlobalRaces::expandCarried(BlockArgument carried) {
  auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
  if (!loop)
    return std::nullopt;
  Value start = loop.getLowerBound(), step = loop.getStep();
  if (carried != loop.getInductionVar()) {
    start = loop.getTiedLoopInit(carried)->get();
    Operation *next =
        loop.getTiedLoopYieldedValue(carried)->get().getDefiningOp();
    if (!isa_and_nonnull<arith::AddIOp, tile::AddPtrOp>(next) ||
        next->getOperand(0) != carried)
      return std::nullopt;
    step = next->getOperand(1);
  }
  std::optional<int64_t> weight = getConstant(step);
  if (!weight)
    return std::nullopt;
  Sum sum = getSum(start);
  sum.scalars[carried] = *weight;
  return sum;
}

std::optional<GlobalRaces::Sum> GlobalRaces::expand(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return expandCarried(cast<BlockArgument>(value));
  ArrayRef<int64_t> shape = tile::getShape(value.getType());
  Sum sum;
  sum.axes.resize(shape.size());
  if (std::optional<int64_t> constant = getConstant(value)) {
    sum.constant = *constant;
  } else if (auto range = dyn_cast<tile::ArangeOp>(op)) {
    sum.constant = static_cast<int32_t>(range.getStart());
    sum.axes[0] = shape[0] > 1 ? 1 : 0;
  } else if (isa<arith::AddIOp, arith::SubIOp, tile::AddPtrOp>(op)) {
    sum.add(getSum(op->getOperand(0)), 1);
    sum.add(getSum(op->getOperand(1)), isa<arith::SubIOp>(op) ? -1 : 1);
  } else if (isa<arith::MulIOp>(op) && getConstant(op->getOperand(1))) {
    sum.add(getSum(op->getOperand(0)),
            getConstant(op->getOperand(1)).value_or(0));
  } else if (isa<arith::ExtSIOp, tile::SplatOp>(op)) {
    sum.add(getSum(op->getOperand(0)), 1);
  } else if (isa<tile::BroadcastOp, tile::ReshapeOp>(op)) {
    Sum source = getSum(op->getOperand(0));
    if (!source.tiles.empty())
      return std::nullopt;
    if (isa<tile::ReshapeOp>(op)) {
      ArrayRef<int64_t> from = tile::getShape(op->getOperand(0).getType());
      SmallVector<int64_t, 4> axes(shape.size());
      for (tile::ReshapeGroup group : tile::getReshapeGroups(from, shape)) {
        if (from[group.fromBegin] != shape[group.toBegin])
          return std::nullopt;
        axes[group.toBegin] = source.axes[group.fromBegin];
      }
      source.axes = axes;
    }
    sum.add(source, 1);
  } else {
    return std::nullopt;
  }
  return sum;
}

GlobalRaces::Sum GlobalRaces::getSum(Value value) {
  if (auto known = sums.find(value); known != sums.end())
    return known->second;
  // Any value may stand for itself, so a very long chain is cut short.
  constexpr unsigned maxDepth = 256;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<Sum> sum = depth > maxDepth ? std::nullopt : expand(value);
  if (!sum) {
    sum.emplace().axes.resize(tile::getShape(value.getType()).size());
    (sum->axes.empty() ? sum->scalars : sum->tiles)[value] = 1;
  }
  return sums[value] = *sum;
}

bool GlobalRaces::meetOnlyInPlace(Value first, Value second,
                                  Operation *repeated) {
  auto changes = [&](Value value) {
    return repeated &&
           repeated->isAncestor(value.getParentBlock()->getParentOp());
  };
  Sum earlier = getSum(first), difference = getSum(second);
  difference.add(earlier, -1);
  if (llvm::any_of(difference.axes,
                   [](int64_t weight) { return weight != 0; }) ||
      llvm::any_of(difference.tiles, [&](auto term) {
        return term.second != 0 || changes(term.first);
      }))
    return false;

  // The two addresses of an element differ by a multiple of this.
  auto size = [](int64_t number) { return llvm::AbsoluteValue(number); };
  uint64_t period = size(difference.constant);
  for (auto [value, weight] : difference.scalars) {
    period = std::gcd(period, size(weight));
    if (changes(value))
      period = std::gcd(period, size(earlier.scalars.lookup(value)));
  }
  uint64_t reach = 0;
  for (auto [weight, extent] :
       llvm::zip(earlier.axes, tile::getShape(first.getType())))
    reach =
        llvm::SaturatingMultiplyAdd<uint64_t>(size(weight), extent - 1, reach);
  return period == 0 || (earlier.tiles.empty() && period > reach);
}

SmallVector<Value, 2> GlobalRaces::getRoots(Value pointer) {
  auto [entry, isNew] = roots.try_emplace(pointer);
  if (isNew)
    entry->second = findRoots(pointer);
  return entry->second;
}

bool GlobalRaces::mayRace(Operation *earlier, Operation *later,
                          Operation *repeated) {
  auto writes = llvm::IsaPred<tile::StoreOp, tile::AtomicOp>;
  if ((!writes(earlier) && !writes(later)) ||
      (isa<tile::AtomicOp>(earlier) && isa<tile::AtomicOp>(later)))
    return false;
  Value first = getGlobalPointer(earlier), second = getGlobalPointer(later);
  SmallVector<Value, 2> left = getRoots(first), right = getRoots(second);
  if (!llvm::is_contained(left, Value()) &&
      llvm::none_of(right, [&](Value root) {
        return !root || llvm::is_contained(left, root);
      }))
    return false;

  // Every copy of an element reads it, but only the first writes it.
  bool bothWrite = writes(earlier) && writes(later);
  const Layout *layout = gpu::getLayout(first.getType());
  if (first.getType() != second.getType())
    return true;
  if (!layout)
    return !bothWrite;
  return (layout->threads().ignoredInputs() && !bothWrite) ||
         !meetOnlyInPlace(first, second, repeated);
}
