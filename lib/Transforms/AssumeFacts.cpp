//===- AssumeFacts.cpp - Facts that the launch can check ------------------===//
//
// Expects: the IR is simplified.
// Ensures: the module lists the integer arguments whose alignment, though not
// 16, would make the rows of some access whole vectors: a finer one, or in a
// kernel with a dot a coarser one, for a pitch such as `K // 32` or for rows
// that TMA would pad. Those that have it in the launch at hand are marked so.
// With no launch, a multiple of 16 is taken to have the coarser one. In a
// kernel with a dot, an index that wraps by `%` on its way to a pointer is
// assumed not to start below 0.
//
// Each such fact is also an assumption of the recipe, so none can be false.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "Padding.h"
#include "tilewright/Analysis/AffineTiles.h"
#include "tilewright/Analysis/Arrays.h"
#include "tilewright/Analysis/Products.h"
#include "tilewright/Planning/LaunchValues.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace tilewright {
#define GEN_PASS_DEF_ASSUMEFACTS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static constexpr int64_t vectorBytes = 16, wordBytes = 4;
/// Every launch tells whether an integer has the first, and none looks past the
/// second.
static constexpr int64_t usualFactor = 16, largestFactor = 1 << 15;

static bool isView(Operation *op) {
  return isa<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp>(op);
}

/// The values whose alignment decides that of `value`.
static SmallVector<Value> getParts(Value value) {
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && value == loop.getInductionVar())
    return {loop.getLowerBound(), loop.getStep()};
  Operation *op = value.getDefiningOp();
  auto loop =
      dyn_cast<scf::ForOp>(op ? op : value.getParentBlock()->getParentOp());
  if (loop) {
    BlockArgument carried =
        op ? loop.getTiedLoopRegionIterArg(cast<OpResult>(value))
           : cast<BlockArgument>(value);
    return {loop.getTiedLoopInit(carried)->get(),
            loop.getTiedLoopYieldedValue(carried)->get()};
  }
  if (isa_and_nonnull<arith::SelectOp>(op))
    return op->getOperands().drop_front();
  if (isa_and_nonnull<gpu::BoxPointersOp>(op))
    return {op->getOperand(0)};
  if (op && (isView(op) ||
             isa<tile::SplatOp, tile::HintOp, tile::AddPtrOp, arith::AddIOp,
                 arith::SubIOp, arith::MulIOp, arith::ExtSIOp, arith::MinSIOp,
                 arith::MaxSIOp>(op) ||
             (isa<arith::RemSIOp>(op) && isa<TensorType>(value.getType()))))
    return op->getOperands();
  return {};
}

/// The power of two by which `op` divides an argument or a product; else 0.
static int64_t getDivisor(Operation *op) {
  APInt by;
  if (!isa_and_nonnull<arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp,
                       arith::ShRUIOp>(op) ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&by)) ||
      !(isa<BlockArgument>(op->getOperand(0)) ||
        isa<arith::MulIOp, arith::ExtSIOp>(op->getOperand(0).getDefiningOp())))
    return 0;
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op))
    return int64_t{1} << by.getLimitedValue(31);
  return by.isPowerOf2() ? static_cast<int64_t>(by.getLimitedValue(INT32_MAX))
                         : 0;
}

namespace {
class Wishes {
public:
  Wishes(func::FuncOp kernel, const AxisFactsAnalysis &facts, bool divides)
      : factors(kernel.getNumArguments()), facts(facts), divides(divides) {}

  /// Wishes that `start`, counted in elements, were a multiple of `factor`.
  void wish(Value start, int64_t factor) {
    SmallVector<Value> pending = {start};
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      AxisFacts known = facts.lookup(value);
      if (!seen.insert({value, factor}).second ||
          known.getDivisibility() >= factor * known.unit)
        continue;
      auto argument = dyn_cast<BlockArgument>(value);
      if (argument && isa<func::FuncOp>(argument.getOwner()->getParentOp()) &&
          value.getType().isInteger() && factor != usualFactor)
        factors[argument.getArgNumber()] |= static_cast<int32_t>(factor);
      if (int64_t divisor = getDivisor(value.getDefiningOp());
          divides && divisor > 1 && factor * divisor <= largestFactor)
        wish(value.getDefiningOp()->getOperand(0), factor * divisor);
      pending.append(getParts(value));
    }
  }

  /// The same for the bounds that `mask` sets along `axis`.
  void wishBounds(Value mask, unsigned axis, int64_t factor) {
    Operation *op = mask.getDefiningOp();
    if (!op || !seen.insert({mask, -int64_t{axis} - 1 - 32 * factor}).second ||
        facts.lookup(mask).axes[axis].constancy >= factor)
      return;
    for (Value operand : op->getOperands()) {
      if (isa<arith::CmpIOp>(op))
        wish(operand, factor);
      else if (isa<arith::AndIOp>(op))
        wishBounds(operand, axis, factor);
      else if (isView(op))
        for (unsigned from = 0; from < tile::getShape(operand.getType()).size();
             ++from)
          if (getViewedAxis(op, from) == axis)
            wishBounds(operand, from, factor);
    }
  }

  SmallVector<int32_t> factors;

private:
  const AxisFactsAnalysis &facts;
  bool divides;
  DenseSet<std::pair<Value, int64_t>> seen;
};
} // namespace

/// The load that gives `dot` an e2m1 operand beside one of 8 bits, or null.
static tile::LoadOp findPaddedLoad(tile::DotScaledOp dot) {
  for (unsigned side : {0, 1})
    if (dot.getFormat(side) == tile::Format::e2m1 &&
        llvm::is_contained({tile::Format::e4m3, tile::Format::e5m2},
                           dot.getFormat(1 - side)))
      return skipViews(dot->getOperand(side)).getDefiningOp<tile::LoadOp>();
  return nullptr;
}

/// A kernel with no dot has vectors in the middle of its rows whatever their
/// ends. In one with a dot, only matrices matter.
static SmallVector<int32_t> findWishes(func::FuncOp kernel,
                                       const AxisFactsAnalysis &facts,
                                       bool multiplies, bool padsNibbles) {
  Wishes wishes(kernel, facts, multiplies);
  auto add = [&](auto access) {
    ArrayRef<int64_t> shape = tile::getShape(access.getPointer().getType());
    AxisFacts pointers = facts.lookup(access.getPointer());
    int64_t factor = vectorBytes / pointers.unit;
    if (shape.size() < (multiplies ? 2 : 1) || factor < 4 ||
        (pointers.unit == 1 && !multiplies))
      return;
    // A row of scales is short, but a word of them is enough to copy.
    if (pointers.unit == 1)
      factor = std::min(
          factor,
          llvm::max_element(pointers.axes, [](const AxisFacts::Axis &a,
                                              const AxisFacts::Axis &b) {
            return a.contiguity < b.contiguity;
          })->contiguity);
    if (factor < wordBytes)
      return;
    if (pointers.unit == 1 && factor < vectorBytes)
      factor = wordBytes;
    if (multiplies ||
        llvm::any_of(pointers.axes, [&](const AxisFacts::Axis &axis) {
          return axis.contiguity >= factor;
        }))
      wishes.wish(access.getPointer(), factor);
    for (auto [axis, along] : llvm::enumerate(pointers.axes))
      if (multiplies && access.getMask() && along.contiguity >= factor)
        wishes.wishBounds(access.getMask(), axis, factor);
  };
  kernel.walk([&](Operation *op) {
    if (auto load = dyn_cast<tile::LoadOp>(op))
      add(load);
    else if (auto store = dyn_cast<tile::StoreOp>(op))
      add(store);
    auto dot = dyn_cast<tile::DotScaledOp>(op);
    if (tile::LoadOp load =
            dot && padsNibbles ? findPaddedLoad(dot) : nullptr) {
      wishes.wish(load.getPointer(), NibblePadding::rowBytes);
      AxisFacts pointers = facts.lookup(load.getPointer());
      for (auto [axis, along] : llvm::enumerate(pointers.axes))
        if (load.getMask() && along.contiguity > 1)
          wishes.wishBounds(load.getMask(), axis, NibblePadding::rowBytes);
    }
  });
  return wishes.factors;
}

static void assumeFactors(func::FuncOp kernel, MutableArrayRef<int32_t> wished,
                          ArrayRef<int> given) {
  Builder builder(kernel);
  for (auto [number, factors] : llvm::enumerate(wished)) {
    auto known = kernel.getArgAttrOfType<IntegerAttr>(
        number, tile::divisibilityAttrName);
    int most = number < given.size() ? given[number] : 0;
    if (most < 1 && known && known.getInt() >= usualFactor)
      most = largestFactor;
    // A kernel is compiled either for multiples of 16 or for other integers.
    factors &= most < 1 ? 0 : most < usualFactor ? usualFactor - 1 : -1;
    unsigned factor =
        std::bit_floor(static_cast<unsigned>(factors & (most ^ (most - 1))));
    if (!factor)
      continue;
    kernel.setArgAttr(number, tile::divisibilityAttrName,
                      builder.getI64IntegerAttr(factor));
    assumeAtLaunch(kernel, "alignment",
                   "$" + Twine(number) + " % " + Twine(factor) + " == 0");
  }
  if (llvm::any_of(wished, [](int32_t factors) { return factors != 0; }))
    kernel->getParentOp()->setAttr(gpu::wantedFactorsAttrName,
                                   builder.getDenseI32ArrayAttr(wished));
}

static bool reachesPointer(Value index) {
  SetVector<Operation *> users(llvm::from_range, index.getUsers());
  for (size_t i = 0; i < users.size(); ++i)
    if (isView(users[i]) ||
        isa<tile::HintOp, arith::AddIOp, arith::MulIOp, arith::ExtSIOp>(
            users[i]))
      users.insert_range(users[i]->getUsers());
  return llvm::any_of(users, llvm::IsaPred<tile::AddPtrOp>);
}

static void assumeSigns(arith::RemSIOp wrap, const AxisFactsAnalysis &facts) {
  if (!isa<TensorType>(wrap.getType()) || !reachesPointer(wrap))
    return;
  SetVector<Value> parts;
  parts.insert(wrap.getLhs());
  for (size_t i = 0; i < parts.size(); ++i) {
    Value part = parts[i];
    Operation *op = part.getDefiningOp();
    if (facts.lookup(part).isNonNegative)
      continue;
    if (isa<TensorType>(part.getType())) {
      if (op &&
          (isView(op) || isa<tile::SplatOp, arith::AddIOp, arith::ExtSIOp>(op)))
        parts.insert_range(op->getOperands());
      continue;
    }
    std::optional<SmallVector<std::string>> conditions = proveNonNegative(part);
    if (!conditions)
      continue;
    for (const std::string &condition : *conditions)
      assumeAtLaunch(wrap, "signs", condition);
    ImplicitLocOpBuilder b(wrap.getLoc(), wrap);
    b.setInsertionPointAfterValue(part);
    tile::AssumeOp::create(
        b, arith::CmpIOp::create(
               b, arith::CmpIPredicate::sge, part,
               arith::ConstantOp::create(b, b.getZeroAttr(part.getType()))));
  }
}

namespace {
struct AssumeFacts : tilewright::impl::AssumeFactsBase<AssumeFacts> {
  using Base::Base;

  void runOnOperation() override {
    bool multiplies = false;
    SmallVector<arith::RemSIOp> wraps;
    getOperation().walk([&](Operation *op) {
      multiplies |= isa<tile::DotOp, tile::DotScaledOp>(op);
      if (auto wrap = dyn_cast<arith::RemSIOp>(op);
          wrap && signs && isa<TensorType>(wrap.getType()))
        wraps.push_back(wrap);
    });
    if (!multiplies)
      wraps.clear();
    bool aligns =
        alignments && (multiplies || llvm::any_of(factors, [](int factor) {
                         return factor > 0 && factor < usualFactor;
                       }));
    if (!wraps.empty()) {
      AxisFactsAnalysis facts(getOperation());
      for (arith::RemSIOp wrap : wraps)
        assumeSigns(wrap, facts);
    }
    if (!aligns)
      return;
    AxisFactsAnalysis facts(getOperation());
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>()) {
      SmallVector<int32_t> wished =
          findWishes(kernel, facts, multiplies, padsNibbles);
      assumeFactors(kernel, wished, llvm::to_vector(factors));
    }
  }
};
} // namespace
