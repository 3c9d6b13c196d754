//===- RolePlan.cpp - The warps and registers of each role ----------------===//
//
// Registers move between groups of four warps, within the pool that the CTA
// started with. A group that asks for more than the others give up waits for
// ever.
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/RolePlan.h"

using namespace mlir;
using namespace tilewright;

static constexpr int groupWarps = 4, registerUnit = 8, leastRegisters = 24,
                     mostRegisters = 256;
/// Each role has a barrier of its own, and one more is for all of them.
static constexpr size_t mostRoles = 15;

FailureOr<RolePlan> tilewright::planRoles(gpu::RolesOp roles,
                                          const gpu::Machine &machine,
                                          int maxRegisters) {
  const Target &target = machine.target;
  SmallVector<RoleWarps> others;
  for (auto [role, warps, registers] :
       llvm::zip(llvm::drop_begin(roles.getRoles()), roles.getWarps(),
                 roles.getRegisters()))
    others.push_back({0, warps, registers, &role});
  llvm::stable_sort(others, [](const RoleWarps &a, const RoleWarps &b) {
    return a.count > b.count;
  });

  RolePlan plan;
  int own = 1 << machine.warpBits;
  plan.runs.push_back({0, own, 0, &roles.getRoles().front()});
  auto fillTo = [&](int multiple) {
    if (int spare = -plan.totalWarps() & (multiple - 1))
      plan.runs.push_back({plan.totalWarps(), spare, leastRegisters});
  };
  for (RoleWarps &run : others) {
    fillTo(std::min(run.count, groupWarps));
    run.first = plan.totalWarps();
    plan.runs.push_back(run);
  }

  int grouped = static_cast<int>(llvm::alignTo(plan.totalWarps(), groupWarps));
  if (grouped > target.maxWarps || roles.getRoles().size() > mostRoles)
    return emitError(roles.getLoc())
           << "there are " << roles.getRoles().size() << " roles of "
           << plan.totalWarps() << " warps in all, but the limits are "
           << mostRoles << " and " << target.maxWarps;
  int share = target.registersPerCta / (grouped * target.warpSize);
  int entry = std::min(maxRegisters ? maxRegisters : share, share) /
              registerUnit * registerUnit;
  if (!target.copiesTensors || own % groupWarps ||
      entry + registerUnit > target.registersPerThread) {
    for (RoleWarps &run : plan.runs)
      run.registers = 0;
    return plan;
  }

  fillTo(groupWarps);
  plan.entryRegisters = entry;
  int left = entry * grouped;
  for (RoleWarps &run : llvm::drop_begin(plan.runs))
    for (const RoleWarps &other : llvm::drop_begin(plan.runs))
      if (other.first / groupWarps == run.first / groupWarps)
        run.registers = std::max(run.registers, other.registers);
  for (const RoleWarps &run : llvm::drop_begin(plan.runs))
    left -= run.registers * run.count;
  plan.runs.front().registers =
      std::min(left / own / registerUnit * registerUnit, mostRegisters);
  if (plan.runs.front().registers < leastRegisters)
    return emitError(roles.getLoc())
           << "these budgets would hang: " << grouped << " warps start with "
           << entry << " registers each, which leaves " << left / own
           << " for the first role, and it needs " << leastRegisters
           << " or more";
  return plan;
}
