//===- LowerControlFlow.cpp - Loops and branches --------------------------===//
//
// Conditions are scalars, on which all threads agree, so no branch diverges.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "tilewright/Analysis/Accumulation.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

/// The axis along K, if `tile` is an operand of an MMA.
static std::optional<unsigned> findDepthAxis(Value tile) {
  if (!tile.hasOneUse())
    return std::nullopt;
  OpOperand &use = *tile.use_begin();
  if (auto permute = dyn_cast<tile::PermuteOp>(use.getOwner()))
    if (std::optional<unsigned> axis = findDepthAxis(permute))
      return permute.getOrder()[*axis];
  if (!isa<gpu::MmaOp>(use.getOwner()) || use.getOperandNumber() > 1)
    return std::nullopt;
  return tile::getShape(tile.getType()).size() - 1 - use.getOperandNumber();
}

/// The steps between the narrow elements that share a word, in a tile that is
/// loaded a trip ahead. AMD's back end would give each a register of its own,
/// and wait for the load in order to take the words apart.
static BitMatrix getWordSteps(Lowering &lowering, Value passed, Value taken) {
  const Layout &layout = lowering.getLayout(passed);
  const Box &box = layout.box();
  if (lowering.machine.target.vendor != Vendor::AMD || !box.rank() ||
      getElementTypeOrSelf(passed).isInteger(1))
    return {};
  auto load = passed.getDefiningOp<tile::LoadOp>();
  std::optional<unsigned> axis = load && load.getAccess()
                                     ? load.getAccess()->getAxis()
                                     : findDepthAxis(taken);
  BitMatrix steps;
  if (axis && *axis < box.rank())
    for (Point step : BitMatrix::spread(layout.registerMask() &
                                        box.wholeBits() & box.mask(*axis)))
      if (tile::getElementBytes(passed.getType()) << steps.size() < 4)
        steps.append(step);
  return steps;
}

namespace {
/// The registers of some values that cross from one block to another.
class Carried {
public:
  /// The holes that an MMA in flight writes are carried too, since its
  /// registers have to stay the same ones. A loop has `taken` them.
  Carried(Lowering &lowering, ValueRange passed, ValueRange taken = {})
      : lowering(lowering) {
    for (auto [index, value] : llvm::enumerate(passed)) {
      const Layout &layout = lowering.getLayout(value);
      auto mma = value.getDefiningOp<gpu::MmaOp>();
      Window window = mma && mma.isAsync() ? getWrittenWindow(mma)
                                           : Window(layout.box().shape());
      BitMatrix steps = taken.empty()
                            ? BitMatrix()
                            : getWordSteps(lowering, value, taken[index]);
      Type element = CodeBuilder::lowerElement(value.getType());
      SmallVector<Word> &list = words.emplace_back();
      for (unsigned reg = 0; reg < layout.numRegisters(); ++reg) {
        Point first = layout.pointOf(reg);
        if (first & steps.outputMask() ||
            layout.within(first, window) == Extent::None)
          continue;
        Word &word = list.emplace_back();
        for (unsigned i = 0; i < 1U << steps.size(); ++i)
          word.push_back(layout.registerOf(first | steps.apply(i)));
        types.push_back(
            word.size() == 1
                ? element
                : lowering.b.getIntegerType(word.size() *
                                            element.getIntOrFloatBitWidth()));
      }
    }
  }

  Block *addBlock() const { return lowering.b.addBlock(types); }

  /// LLVM cannot tell how the pointers among them that are `sealed` were made.
  Values flatten(ValueRange values, ArrayRef<Value> sealed = {}) const {
    Values flat;
    for (auto [value, list] : llvm::zip(values, words)) {
      for (const Word &word : list) {
        Values elements;
        for (unsigned reg : word) {
          Value known = lowering.get(value)[reg];
          if (known && llvm::is_contained(sealed, value))
            known = lowering.units->seal(known);
          elements.push_back(known ? known
                                   : lowering.b.zero(CodeBuilder::lowerElement(
                                         value.getType())));
        }
        flat.append(word.size() == 1 ? elements : lowering.b.pack(elements));
      }
    }
    return flat;
  }

  /// Goes on in `block`, whose first arguments stand for `values`.
  void enter(Block *block, ValueRange values) const {
    Region &body = *block->getParent();
    block->moveBefore(&body, body.end());
    lowering.b.setInsertionPointToEnd(block);
    unsigned next = 0;
    for (auto [value, list] : llvm::zip(values, words)) {
      Values all(lowering.getLayout(value).numRegisters());
      for (const Word &word : list) {
        Values elements{block->getArgument(next++)};
        if (word.size() > 1)
          elements = lowering.b.unpack(
              elements, CodeBuilder::lowerElement(value.getType()));
        for (auto [reg, element] : llvm::zip(word, elements))
          all[reg] = element;
      }
      lowering.set(value, std::move(all));
    }
  }

private:
  /// The registers that travel as one value.
  using Word = SmallVector<unsigned, 4>;

  Lowering &lowering;
  SmallVector<SmallVector<Word>> words;
  SmallVector<Type> types;
};
} // namespace

/// The first values of the pointers that `loop` advances by a stride, if LLVM
/// should not take them apart. It would add their column on every trip, for
/// which ptxas uses a wide multiply, and each of those waits some 45 cycles
/// while a `wgmma` runs.
static SmallVector<Value> findStridedPointers(scf::ForOp loop) {
  SmallVector<Value> starts;
  if (llvm::none_of(*loop.getBody(),
                    [](Operation &op) { return isAsyncMma(&op); }))
    return starts;
  for (auto [start, next] :
       llvm::zip(loop.getInitArgs(), loop.getYieldedValues()))
    if (auto step = next.getDefiningOp<tile::AddPtrOp>();
        step && isa<TensorType>(step.getType()) &&
        !matchPattern(step.getOffset(), m_Constant()))
      starts.push_back(start);
  return starts;
}

static void lower(Lowering &lowering, scf::ForOp loop) {
  CodeBuilder &b = lowering.b;
  Value first = lowering.getScalar(loop.getLowerBound());
  Value end = lowering.getScalar(loop.getUpperBound());
  Value step = lowering.getScalar(loop.getStep());
  auto less = [&](Value left, Value right) {
    return b.make<LLVM::ICmpOp>(loop.getUnsignedCmp()
                                    ? LLVM::ICmpPredicate::ult
                                    : LLVM::ICmpPredicate::slt,
                                left, right);
  };
  // Testing the index before it steps keeps the test from overflowing.
  Value last = loop.getUnsignedCmp() ? b.make<LLVM::USubSat>(end, step)
                                     : b.make<LLVM::SSubSat>(end, step);

  Carried carried(lowering, loop.getYieldedValues(), loop.getRegionIterArgs());
  Block *body = carried.addBlock(), *exit = carried.addBlock();
  Value index = body->addArgument(first.getType(), b.getLoc());
  auto branch = [&](Value condition, ValueRange values, Value nextIndex,
                    ArrayRef<Value> sealed = {}) {
    Values flat = carried.flatten(values, sealed);
    flat.push_back(nextIndex);
    LLVM::CondBrOp::create(b, condition, body, flat, exit,
                           ArrayRef(flat).drop_back());
  };
  branch(less(first, end), loop.getInitArgs(), first,
         findStridedPointers(loop));

  carried.enter(body, loop.getRegionIterArgs());
  lowering.set(loop.getInductionVar(), {index});
  lowering.lower(*loop.getBody());
  branch(less(index, last), loop.getYieldedValues(),
         b.make<LLVM::AddOp>(index, step));
  carried.enter(exit, loop.getResults());
}

static void lower(Lowering &lowering, scf::IfOp branch) {
  CodeBuilder &b = lowering.b;
  Carried results(lowering, branch.getResults()), nothing(lowering, {});
  Block *then = b.addBlock(), *otherwise = b.addBlock();
  Block *join = results.addBlock();
  LLVM::CondBrOp::create(b, lowering.getScalar(branch.getCondition()), then,
                         otherwise);
  for (auto [arm, block] : {std::pair(branch.thenBlock(), then),
                            std::pair(branch.elseBlock(), otherwise)}) {
    nothing.enter(block, {});
    Values yielded;
    if (arm) {
      lowering.lower(*arm);
      yielded = results.flatten(arm->getTerminator()->getOperands());
    }
    LLVM::BrOp::create(b, yielded, join);
  }
  results.enter(join, branch.getResults());
}

static void lower(Lowering &lowering, scf::WhileOp loop) {
  CodeBuilder &b = lowering.b;
  Carried before(lowering, loop.getBeforeArguments());
  Carried after(lowering, loop.getAfterArguments());
  Block *test = before.addBlock();
  Block *body = after.addBlock(), *exit = after.addBlock();
  LLVM::BrOp::create(b, before.flatten(loop.getInits()), test);

  before.enter(test, loop.getBeforeArguments());
  lowering.lower(*loop.getBeforeBody());
  scf::ConditionOp condition = loop.getConditionOp();
  Values passed = after.flatten(condition.getArgs());
  LLVM::CondBrOp::create(b, lowering.getScalar(condition.getCondition()), body,
                         passed, exit, passed);

  after.enter(body, loop.getAfterArguments());
  lowering.lower(*loop.getAfterBody());
  LLVM::BrOp::create(b, before.flatten(loop.getYieldOp().getOperands()), test);
  after.enter(exit, loop.getResults());
}

bool tilewright::lowerControlFlow(Lowering &lowering, Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<scf::ForOp, scf::IfOp, scf::WhileOp>([&](auto typed) {
        lower(lowering, typed);
        return true;
      })
      .Default(false);
}
