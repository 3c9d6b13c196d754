//===- PipelineLoops.cpp - Overlap a loop's iterations --------------------===//
//
// Expects: each loop has its `tile.num_stages`; there are no waits yet.
// Ensures: each loop that a policy can schedule is expanded. One that asks for
// stages and cannot have them gets a remark with the reason.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "ScheduleExpander.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_PIPELINELOOPS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// The programs for each processor that make a grid large.
static constexpr int crowd = 4;

namespace {
struct PipelineLoops : tilewright::impl::PipelineLoopsBase<PipelineLoops> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops) {
      // A loop that holds another is paced by it, and its rings would stand
      // beside the inner one's.
      bool innermost = true;
      loop.getBody()->walk([&](scf::ForOp) { innermost = false; });
      std::string reason;
      std::optional<Schedule> schedule =
          innermost && !loop.getUnsignedCmp()
              ? scheduleLoadsAhead(loop, reason, crowds)
              : std::nullopt;
      if (!reason.empty())
        emitRemark(loop.getLoc(), "this loop is not pipelined: ") << reason;
      if (!schedule)
        continue;
      if (failed(schedule->verify(loop)))
        return signalPassFailure();
      if (std::optional<gpu::Machine> machine = gpu::Machine::around(loop);
          machine && schedule->needsLargeGrid) {
        emitRemark(loop.getLoc(),
                   "this loop gathers, and buffers less so that more programs "
                   "fit on a processor");
        assumeAtLaunch(loop, "crowding",
                       "grid.x * grid.y * grid.z >= " +
                           Twine(crowd * machine->target.processors));
      }
      expandSchedule(loop, *schedule);
    }
    // Plans that differ only in stages that no loop used give the same IR.
    getOperation().walk([](scf::ForOp loop) {
      if (multiplies(loop))
        loop->removeAttr(tile::numStagesAttrName);
    });
  }
};
} // namespace
