//===- Overlap.cpp - Run the work between two MMAs against one ------------===//
//
// A trip is a head, which ends with the first MMA; a middle; and the second
// MMA. Delaying the last by a trip puts an MMA in flight behind each middle:
//
//     head(0) middle(0)
//     for i in 1..n:  head(i) second(i - 1) middle(i)
//     second(n - 1)
//
// What reads the second MMA's result, or overwrites its operand, ends the
// middle.
//===----------------------------------------------------------------------===//

#include "Roles.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/LaunchValues.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilewright;

namespace {
class Rotator {
public:
  explicit Rotator(scf::ForOp loop) : loop(loop), b(loop.getLoc(), loop) {
    auto mmas = llvm::to_vector(loop.getOps<gpu::MmaOp>());
    first = mmas[0];
    second = mmas[1];
    sum = second->use_begin()->getOperandNumber();
    findDelayed();
    sortRest();
  }

  MmaPair run() {
    Value runs =
        arith::CmpIOp::create(b, arith::CmpIPredicate::slt,
                              loop.getLowerBound(), loop.getUpperBound());
    auto guard = scf::IfOp::create(b, loop.getResultTypes(), runs,
                                   /*withElseRegion=*/true);
    b.setInsertionPointToStart(guard.elseBlock());
    scf::YieldOp::create(b, loop.getInitArgs());

    b.setInsertionPointToStart(guard.thenBlock());
    IRMapping opening;
    opening.map(loop.getInductionVar(), loop.getLowerBound());
    opening.map(loop.getRegionIterArgs(), loop.getInitArgs());
    clone(head, opening);
    clone(middle, opening);

    // The index lags by a trip too, so that no bound can overflow.
    auto rotated = scf::ForOp::create(b, loop.getLowerBound(), getLastIndex(),
                                      loop.getStep(), getCarried(opening));
    rotated->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
    b.setInsertionPointToStart(rotated.getBody());
    IRMapping trip;
    trip.map(loop.getInductionVar(),
             arith::AddIOp::create(b, rotated.getInductionVar(), loop.getStep())
                 .getResult());
    trip.map(loop.getRegionIterArgs(),
             getState(rotated.getRegionIterArgs(), nullptr));
    clone(head, trip);
    Value total = finish(rotated.getRegionIterArgs());
    trip.map(loop.getRegionIterArg(sum), total);
    clone(middle, trip);
    scf::YieldOp::create(b, getCarried(trip));

    b.setInsertionPointAfter(rotated);
    scf::YieldOp::create(
        b, getState(rotated.getResults(), finish(rotated.getResults())));
    loop.replaceAllUsesWith(guard.getResults());
    MmaPair pair{trip.lookup(first.getResult()).getDefiningOp(),
                 total.getDefiningOp()};
    loop.erase();
    return pair;
  }

private:
  /// The second MMA, and all that concerns its buffer. A map cannot be carried,
  /// so it is made again.
  void findDelayed() {
    gpu::AllocOp buffer = getAlloc(second.getRhs());
    delayed.insert(buffer);
    for (Operation &op : *loop.getBody())
      if (llvm::any_of(op.getOperands(), [&](Value operand) {
            return isa<gpu::BufferType>(operand.getType()) &&
                   getAlloc(operand) == buffer;
          }))
        delayed.insert(&op);
    for (Operation *op : delayed)
      for (Value operand : op->getOperands())
        need(operand);
  }

  void need(Value value) {
    Operation *op = value.getDefiningOp();
    if (loop.isDefinedOutsideOfLoop(value) || delayed.contains(op))
      return;
    if (!op || (!isa<gpu::MakeMapOp>(op) && !spellForLaunch(value))) {
      handed.insert(value);
      return;
    }
    for (Value operand : op->getOperands())
      need(operand);
    repeated.insert(op);
  }

  void sortRest() {
    DenseSet<Value> late = {loop.getRegionIterArg(sum)};
    SmallVector<Operation *> ending;
    for (Operation &op : loop.getBody()->without_terminator()) {
      if (delayed.contains(&op))
        continue;
      bool isLate = llvm::is_contained(op.getResults(), second.getLhs()) &&
                    isa<arith::TruncFOp>(op);
      op.walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          isLate |= late.contains(operand);
      });
      if (!first->isBeforeInBlock(&op)) {
        head.push_back(&op);
      } else if (isLate) {
        late.insert_range(op.getResults());
        ending.push_back(&op);
      } else {
        middle.push_back(&op);
      }
    }
    // The wait stands before the first use of the sum, so that comes first.
    auto *use = llvm::find_if(ending, [&](Operation *op) {
      return llvm::is_contained(op->getOperands(), loop.getRegionIterArg(sum));
    });
    if (use != ending.end() &&
        llvm::none_of((*use)->getOperands(), [&](Value operand) {
          return operand.getDefiningOp() && late.contains(operand);
        }))
      std::rotate(ending.begin(), use, use + 1);
    middle.append(ending);
  }

  void clone(ArrayRef<Operation *> ops, IRMapping &mapping) {
    for (Operation *op : ops)
      b.clone(*op, mapping);
  }

  /// The index of the last trip.
  Value getLastIndex() {
    Value one =
        arith::ConstantOp::create(b, b.getOneAttr(loop.getStep().getType()));
    Value last = b.createOrFold<arith::SubIOp>(loop.getUpperBound(), one);
    return b.createOrFold<arith::SubIOp>(
        last, b.createOrFold<arith::RemUIOp>(
                  b.createOrFold<arith::SubIOp>(last, loop.getLowerBound()),
                  loop.getStep()));
  }

  /// What the delayed MMA needs, then the old loop's values but for the sum.
  SmallVector<Value> getCarried(const IRMapping &mapping) {
    SmallVector<Value> values(handed.getArrayRef());
    for (auto [number, value] : llvm::enumerate(loop.getYieldedValues()))
      if (number != sum)
        values.push_back(value);
    for (Value &value : values)
      value = mapping.lookupOrDefault(value);
    return values;
  }

  /// The old loop's values.
  SmallVector<Value> getState(ValueRange carried, Value total) {
    SmallVector<Value> values = carried.drop_front(handed.size());
    values.insert(values.begin() + sum, total);
    return values;
  }

  Value finish(ValueRange carried) {
    IRMapping mapping;
    mapping.map(handed, carried.take_front(handed.size()));
    clone(repeated.getArrayRef(), mapping);
    clone(delayed.getArrayRef(), mapping);
    return mapping.lookup(second.getResult());
  }

  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  gpu::MmaOp first, second;
  /// The number of the carried value that the second MMA gives.
  unsigned sum;
  SmallVector<Operation *> head, middle;
  SetVector<Operation *> delayed, repeated;
  SetVector<Value> handed;
};
} // namespace

MmaPair tilewright::overlapProducts(scf::ForOp loop) {
  return Rotator(loop).run();
}
