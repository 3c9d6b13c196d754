//===- AssignRoles.cpp - Give a kernel's copies warps of their own --------===//
//
// Expects: matrix operands are copied asynchronously; no loop is pipelined yet.
// Ensures: a kernel for which the policy finds a producer's schedule is split
// into roles, after being made persistent and having its products
// overlapped where the schedule says so. Each decision leaves a remark at the
// first loop that copies for an asynchronous MMA.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "Roles.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_ASSIGNROLES
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct AssignRoles : tilewright::impl::AssignRolesBase<AssignRoles> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>())
      if (machine->target.copiesTensors && kernel.getBody().hasOneBlock() &&
          failed(assign(kernel, *machine)))
        return signalPassFailure();
  }

  LogicalResult assign(func::FuncOp kernel, const gpu::Machine &machine) {
    scf::ForOp loop = findCopyingLoop(kernel);
    if (!loop)
      return success();
    Location loc = loop.getLoc();
    std::string reason = obstacle;
    std::optional<ProducerSchedule> schedule =
        reason.empty()
            ? scheduleProducer(kernel, machine,
                               {choosesStages, persists, isAlone, scratchBytes},
                               reason)
            : std::nullopt;
    SmallVector<MmaPair> pairs;
    if (schedule && overlaps && !schedule->overlapped.empty()) {
      for (scf::ForOp each : schedule->overlapped) {
        emitRemark(each.getLoc(), "the work between this loop's two products "
                                  "runs against the second");
        pairs.push_back(overlapProducts(each));
      }
      if (std::optional<Traffic> traffic = findTraffic(kernel, reason))
        schedule->traffic = std::move(*traffic);
      else
        schedule.reset();
    }
    if (!schedule) {
      emitRemark(loc, "the warps that multiply also load: ") << reason;
      if (reason == hasNeighbours)
        mark(gpu::hasNeighboursAttrName);
      return success();
    }

    if (multicasts && persists)
      shareLoads(*schedule, kernel, machine);
    if (!schedule->shared.empty())
      mark(gpu::partnersAttrName);
    report(loc, *schedule, machine);
    for (const std::string &condition : schedule->assumptions)
      assumeAtLaunch(kernel, "roles", condition);
    if (persists && schedule->whyNotPersistent.empty()) {
      Operation *marker = makePersistent(kernel, marksPrograms);
      schedule->traffic.slice(kernel);
      if (marker)
        schedule->traffic.producer.add(marker);
    }
    constexpr unsigned twoGroups = 3;
    if (machine.warpBits != twoGroups)
      pairs.clear();
    return recordRoles(expandRoles(kernel, *schedule, machine, pairs), machine,
                       0);
  }

  void mark(StringRef name) {
    getOperation()->setAttr(name, UnitAttr::get(&getContext()));
  }

  void report(Location loc, const ProducerSchedule &schedule,
              const gpu::Machine &machine) {
    InFlightDiagnostic remark = emitRemark(loc);
    remark << (schedule.warps == 1 ? "one more warp makes"
                                   : "four more warps make")
           << " this loop's loads, with " << schedule.stages << " stages";
    if (schedule.stages < schedule.askedStages)
      remark << ", since " << schedule.askedStages
             << " do not fit in shared memory";
    remark.report();
    if (schedule.traffic.multiplier)
      emitRemark(loc, "another warp starts the products, into ")
          << (schedule.sumSlots == 1 ? "one accumulator"
                                     : "two accumulators in turn");
    if (llvm::any_of(schedule.traffic.rings, [&](const Ring &ring) {
          return !ring.getCopyingCtas(machine).empty();
        }))
      emitRemark(loc, "CTAs that share an operand each load a part for all");
    if (!schedule.shared.empty())
      emitRemark(loc, "two neighbouring programs each load half of any tile "
                      "that both want, and multicast it");
    if (persists && schedule.whyNotPersistent.empty())
      emitRemark(loc, "the kernel is persistent: a program's first loads "
                      "overlap the stores of the one before");
    else if (persists)
      emitRemark(loc, "the kernel is not made persistent: ")
          << schedule.whyNotPersistent;
  }
};
} // namespace
