//===- LowerBasic.cpp - The grid, new tiles, views and barriers -----------===//

#include "Positions.h"
#include "tilewright/Analysis/LayoutSites.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

bool tilewright::lowerBasic(Lowering &lowering, Operation *op) {
  CodeBuilder &b = lowering.b;
  auto fill = [&](Value value) {
    lowering.define(op->getResult(0), [&](Point) { return value; });
  };
  bool handled = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](tile::ProgramIdOp it) {
        fill(lowering.emitter->programId(it.getAxis()));
      })
      .Case([&](tile::NumProgramsOp it) {
        fill(lowering.grid.empty() ? lowering.emitter->numPrograms(it.getAxis())
                                   : lowering.grid[it.getAxis()]);
      })
      .Case([&](gpu::WarpGroupOp) {
        int64_t last = (int64_t{1} << lowering.machine.warpBits) - 1;
        fill(b.with<LLVM::LShrOp>(
            b.with<LLVM::AndOp>(lowering.getUniformWarpId(), last), 2));
      })
      .Case([&](gpu::WorkerOp it) {
        lowering.set(it.getNumber(), {lowering.emitter->programId(0)});
        lowering.set(it.getCount(), {lowering.emitter->numPrograms(0)});
      })
      .Case([&](arith::ConstantOp it) {
        auto splat = dyn_cast<SplatElementsAttr>(it.getValue());
        fill(b.constant(splat ? splat.getSplatValue<TypedAttr>()
                              : it.getValue()));
      })
      .Case([&](tile::SplatOp it) { fill(lowering.getScalar(it.getSource())); })
      .Case([&](tile::ArangeOp it) {
        Positions positions(lowering, lowering.getLayout(it));
        lowering.define(it, [&](Point point) {
          return b.with<LLVM::AddOp>(positions.coordinate(point, 0),
                                     it.getStart());
        });
      })
      .Case<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp, tile::HintOp,
            gpu::WithLayoutOp>([&](auto view) {
        Value source = view.getSource();
        BitMatrix map = isa<TensorType>(source.getType())
                            ? getLayoutSites(op).front().ports.back().map
                            : BitMatrix();
        const Layout &layout = lowering.getLayout(source);
        lowering.define(view, [&](Point point) {
          return lowering.get(source)[layout.registerOf(map.apply(point))];
        });
      })
      // The bit that tells the two of a pair apart is the lowest register bit.
      .Case([&](tile::JoinOp join) {
        Values pairs;
        for (auto [first, second] : llvm::zip(lowering.get(join.getFirst()),
                                              lowering.get(join.getSecond())))
          pairs.append({first, second});
        lowering.set(join, std::move(pairs));
      })
      .Case([&](tile::SplitOp split) {
        for (OpResult half : split->getResults())
          lowering.define(half, [&](Point point) {
            unsigned pair = lowering.getLayout(half).registerOf(point);
            return lowering.get(
                split.getSource())[2 * pair + half.getResultNumber()];
          });
      })
      .Case([&](tile::AssumeOp it) {
        LLVM::AssumeOp::create(b, lowering.getScalar(it.getCondition()));
      })
      .Case([&](gpu::ThreadSpreadOp spread) {
        const Layout &layout = lowering.getLayout(spread);
        BitMatrix map = layout.box().squeeze(
            layout.box().mask(spread.getAxis()) & layout.registerMask());
        const Layout &partials = lowering.getLayout(spread.getSource());
        lowering.define(spread, [&](Point point) {
          return lowering.get(
              spread.getSource())[partials.registerOf(map.apply(point))];
        });
      })
      .Case([&](tile::BarrierOp) { lowering.synchronizeProgram(); })
      .Case([&](gpu::BarrierOp) { lowering.synchronizeCta(); })
      .Case([&](gpu::ClusterBarrierOp it) {
        if (lowering.roles)
          return lowering.refuse(it, "is needed here, but with roles only "
                                     "mbarriers can order the CTAs");
        if (!lowering.machine.ctaBits)
          return lowering.synchronizeCta();
        lowering.units->clusterBarrier(it.getPublishes());
      })
      .Case<gpu::ClusterArriveOp, gpu::ClusterWaitOp>([&](auto) {
        if (lowering.roles || !lowering.machine.ctaBits)
          lowering.refuse(op, "needs a cluster that has no roles");
        else if (isa<gpu::ClusterArriveOp>(op))
          lowering.units->arriveInCluster(gpu::Publishes::nothing);
        else
          lowering.units->waitForCluster();
      })
      .Default([&](Operation *) { handled = false; });
  return handled;
}
