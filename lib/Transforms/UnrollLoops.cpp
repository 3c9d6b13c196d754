//===- UnrollLoops.cpp - Unroll the loops that ask for it -----------------===//
//
// Ensures: no loop carries `tile.unroll`.
//
// A loop becomes one over whole groups of iterations, followed by the original
// loop for those left over. Upstream's unroller is not used because it runs the
// leftover loop when the bounds of an empty loop are known only at run time.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
#define GEN_PASS_DEF_UNROLLLOOPS
#include "tilewright/Transforms/Passes.h.inc"

namespace {

/// Bounds the time that a compile can take.
constexpr int64_t maxUnrolledOps = 20000;

void unroll(scf::ForOp loop, int64_t factor) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value lower = loop.getLowerBound(), upper = loop.getUpperBound();
  Value step = loop.getStep();
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantOp::create(b,
                                     b.getIntegerAttr(step.getType(), value));
  };

  Value end = loop.getUnsignedCmp()
                  ? b.createOrFold<arith::MaxUIOp>(upper, lower)
                  : b.createOrFold<arith::MaxSIOp>(upper, lower);
  Value span = b.createOrFold<arith::SubIOp>(end, lower);
  // A loop that never runs may have any step.
  Value divisor = b.createOrFold<arith::MaxUIOp>(step, constant(1));
  Value slack = b.createOrFold<arith::SubIOp>(divisor, constant(1));
  Value trips = b.createOrFold<arith::DivUIOp>(
      b.createOrFold<arith::AddIOp>(span, slack), divisor);
  Value groups = b.createOrFold<arith::DivUIOp>(trips, constant(factor));
  Value stride = b.createOrFold<arith::MulIOp>(step, constant(factor));
  Value middle = b.createOrFold<arith::AddIOp>(
      lower, b.createOrFold<arith::MulIOp>(groups, stride));

  auto buildBody = [&](OpBuilder &, Location, Value index, ValueRange start) {
    SmallVector<Value> carried(start);
    for (int64_t copy : llvm::seq(factor)) {
      IRMapping mapping;
      Value offset = b.createOrFold<arith::MulIOp>(step, constant(copy));
      mapping.map(loop.getInductionVar(),
                  b.createOrFold<arith::AddIOp>(index, offset));
      mapping.map(loop.getRegionIterArgs(), carried);
      for (Operation &op : loop.getBody()->without_terminator())
        b.clone(op, mapping);
      for (auto [next, yielded] : llvm::zip(carried, loop.getYieldedValues()))
        next = mapping.lookupOrDefault(yielded);
    }
    scf::YieldOp::create(b, carried);
  };
  auto unrolled =
      scf::ForOp::create(b, lower, middle, stride, loop.getInitArgs(),
                         buildBody, loop.getUnsignedCmp());
  unrolled->setDiscardableAttrs(loop->getDiscardableAttrDictionary());

  loop.setLowerBound(middle);
  loop.getInitArgsMutable().assign(unrolled.getResults());
  // Too few iterations are left for loading ahead to pay.
  loop->setAttr(tile::numStagesAttrName, b.getI32IntegerAttr(1));
}

struct UnrollLoops : impl::UnrollLoopsBase<UnrollLoops> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      auto attr =
          cast_if_present<IntegerAttr>(loop->removeAttr(tile::unrollAttrName));
      int64_t factor = attr ? attr.getValue().getSExtValue() : 1;
      if (factor <= 1)
        return;
      int64_t ops = 0;
      loop.getBody()->walk([&](Operation *) { ++ops; });
      auto index = dyn_cast<IntegerType>(loop.getStep().getType());
      if (factor > maxUnrolledOps / ops ||
          (index && !llvm::isIntN(index.getWidth(), factor))) {
        emitRemark(loop.getLoc())
            << "this loop is not unrolled: " << factor
            << " copies of its body are too many; the limit is "
            << maxUnrolledOps << " operations";
        return;
      }
      unroll(loop, factor);
    });
  }
};

} // namespace
} // namespace tilewright
