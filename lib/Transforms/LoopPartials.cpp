//===- LoopPartials.cpp - Partial results that a loop carries -------------===//

#include "LoopPartials.h"

#include "tilewright/Analysis/Combiners.h"
#include "tilewright/Layout/AxisSplit.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilewright;

bool tilewright::isView(Operation *op) {
  return isa_and_nonnull<gpu::ConvertOp, tile::ReshapeOp, tile::SplatOp,
                         tile::BroadcastOp>(op);
}

ReducedValue::ReducedValue(tile::ReduceOp reduce)
    : reduce(reduce), combiner(getSoleOperator(reduce)),
      value(reduce.getResult(0)) {
  while (value.hasOneUse() && isView(*value.user_begin())) {
    views.push_back(*value.user_begin());
    value = views.back()->getResult(0);
  }
}

Value ReducedValue::view(OpBuilder &builder, Value result) const {
  for (Operation *op : views) {
    Operation *copy = builder.clone(*op);
    copy->setOperand(0, result);
    result = copy->getResult(0);
  }
  return result;
}

Value tilewright::createFilled(ImplicitLocOpBuilder &b, Type type,
                               TypedAttr value) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    value = DenseElementsAttr::get(shaped, value);
  return arith::ConstantOp::create(b, value);
}

Value tilewright::createLike(OpBuilder &builder, Operation *like,
                             ValueRange operands) {
  Operation *op = builder.clone(*like);
  op->setOperands(operands);
  op->getResult(0).setType(operands.front().getType());
  return op->getResult(0);
}

Value LoopPartials::foldRegisters(tile::ReduceOp reduce) {
  Value source = reduce.getSources().front();
  Type type =
      gpu::withLayout(source.getType(),
                      getThreadPartialsLayout(*gpu::getLayout(source.getType()),
                                              reduce.getAxis()));
  if (type == source.getType())
    return source;
  OpBuilder builder(reduce);
  auto fold = gpu::ThreadReduceOp::create(builder, reduce.getLoc(), type,
                                          source, reduce.getAxis());
  IRMapping mapping;
  reduce.getCombiner().cloneInto(&fold.getCombiner(), mapping);
  return fold.getResult(0);
}

BlockArgument LoopPartials::carry(Type type, TypedAttr start) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  starts.push_back(createFilled(b, type, start));
  BlockArgument carried = loop.getBody()->addArgument(type, loop.getLoc());
  Operation *end = loop.getBody()->getTerminator();
  end->insertOperands(end->getNumOperands(), carried);
  return carried;
}

void LoopPartials::yield(BlockArgument carried, Value next) {
  loop.getBody()->getTerminator()->setOperand(indexOf(carried), next);
}

/// Moves the body to a new loop before the old one, which the caller erases.
void LoopPartials::rebuild(ValueRange inits) {
  OpBuilder builder(loop);
  auto fresh = scf::ForOp::create(builder, loop.getLoc(), loop.getLowerBound(),
                                  loop.getUpperBound(), loop.getStep(), inits);
  fresh->setAttrs(loop->getAttrDictionary());
  fresh.getRegion().takeBody(loop.getRegion());
  loop = fresh;
}

void LoopPartials::apply() {
  if (finishers.empty())
    return;
  scf::ForOp old = loop;
  rebuild(llvm::to_vector(llvm::concat<Value>(
      llvm::to_vector_of<Value>(loop.getInitArgs()), starts)));
  ImplicitLocOpBuilder b(old.getLoc(), old);
  SmallVector<Value> results(loop.getResults());
  for (const Finisher &finish : finishers)
    finish(b, results);
  old.replaceAllUsesWith(ArrayRef(results).take_front(old.getNumResults()));
  old.erase();

  Block *body = loop.getBody();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*body)))
    if (isOpTriviallyDead(&op))
      op.erase();

  // An outer loop can be localised only once its accumulator skips this one.
  SmallVector<Value> inits, kept;
  old = loop;
  for (unsigned i = old.getNumResults(); i-- > 0;) {
    BlockArgument carried = body->getArgument(i + 1);
    if (carried.hasOneUse() &&
        body->getTerminator()->getOperand(i) == carried) {
      old.getResult(i).replaceAllUsesWith(old.getInitArgs()[i]);
      body->getTerminator()->eraseOperand(i);
      body->eraseArgument(i + 1);
    } else {
      inits.insert(inits.begin(), old.getInitArgs()[i]);
      kept.insert(kept.begin(), old.getResult(i));
    }
  }
  rebuild(inits);
  for (auto [from, to] : llvm::zip(kept, loop.getResults()))
    from.replaceAllUsesWith(to);
  old.erase();
}
