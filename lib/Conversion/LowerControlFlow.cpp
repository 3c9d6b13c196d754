//===- LowerControlFlow.cpp - Loops and branches --------------------------===//
//
// Conditions are scalars, on which all threads agree, so no branch diverges.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

namespace {
/// The registers of some values that cross from one block to another.
class Carried {
public:
  /// The holes that an MMA in flight writes are carried too, since its
  /// registers have to stay the same ones.
  Carried(Lowering &lowering, ValueRange passed) : lowering(lowering) {
    for (Value value : passed) {
      const Layout &layout = lowering.getLayout(value);
      auto mma = value.getDefiningOp<gpu::MmaOp>();
      Window window = mma && mma.isAsync() ? getWrittenWindow(mma)
                                           : Window(layout.box().shape());
      SmallVector<unsigned> &list = registers.emplace_back();
      for (unsigned reg = 0; reg < layout.numRegisters(); ++reg) {
        if (layout.within(layout.pointOf(reg), window) == Extent::None)
          continue;
        list.push_back(reg);
        types.push_back(CodeBuilder::lowerElement(value.getType()));
      }
    }
  }

  Block *addBlock() const { return lowering.b.addBlock(types); }

  Values flatten(ValueRange values) const {
    Values flat;
    for (auto [value, list] : llvm::zip(values, registers)) {
      for (unsigned reg : list) {
        Value known = lowering.get(value)[reg];
        flat.push_back(known ? known : lowering.b.zero(types[flat.size()]));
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
    for (auto [value, list] : llvm::zip(values, registers)) {
      Values all(lowering.getLayout(value).numRegisters());
      for (unsigned reg : list)
        all[reg] = block->getArgument(next++);
      lowering.set(value, std::move(all));
    }
  }

private:
  Lowering &lowering;
  SmallVector<SmallVector<unsigned>> registers;
  SmallVector<Type> types;
};
} // namespace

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

  Carried carried(lowering, loop.getYieldedValues());
  Block *body = carried.addBlock(), *exit = carried.addBlock();
  Value index = body->addArgument(first.getType(), b.getLoc());
  auto branch = [&](Value condition, ValueRange values, Value nextIndex) {
    Values flat = carried.flatten(values);
    flat.push_back(nextIndex);
    LLVM::CondBrOp::create(b, condition, body, flat, exit,
                           ArrayRef(flat).drop_back());
  };
  branch(less(first, end), loop.getInitArgs(), first);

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
