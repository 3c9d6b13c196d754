//===- LowerRoles.cpp - Warps that run different code ---------------------===//
//
// The other roles' warps branch off as the kernel starts, and never join it
// again. That is the shape in which the assembler gives each role its own
// registers.
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace tilewright;

/// Each role's own barrier has its region's number.
static constexpr unsigned commonBarrier = 15;

/// Partners share nothing but rings, so they publish only `toPartner`.
static void meet(Lowering &lowering, gpu::Publishes toPartner) {
  if (lowering.machine.hasPartner)
    lowering.units->clusterBarrier(toPartner);
  else if (lowering.machine.ctaBits)
    lowering.units->clusterBarrier(gpu::Publishes::everything);
  else
    lowering.emitter->barrier(commonBarrier, 0);
}

static void run(Lowering &lowering, const RolePlan &plan,
                const RoleWarps &warps) {
  meet(lowering, gpu::Publishes::shared);
  if (warps.registers)
    lowering.units->setRegisters(plan.entryRegisters, warps.registers);
  if (warps.role)
    lowering.lower(warps.role->front());
  if (warps.first)
    finishProducts(lowering);
  meet(lowering, gpu::Publishes::nothing);
}

void tilewright::branchToRoles(Lowering &lowering, gpu::RolesOp roles) {
  if (!lowering.roles)
    return;
  CodeBuilder &b = lowering.b;
  const RolePlan &plan = *lowering.roles;
  b.setLoc(roles.getLoc());
  Value warp = lowering.emitter->uniform(b.with<LLVM::LShrOp>(
      lowering.emitter->threadId(), lowering.machine.target.laneBits()));
  for (size_t number = plan.runs.size(); --number > 0;) {
    const RoleWarps &warps = plan.runs[number];
    Block *taken = b.addBlock(), *rest = b.addBlock();
    LLVM::CondBrOp::create(
        b, b.compare(LLVM::ICmpPredicate::uge, warp, warps.first), taken, rest);
    b.setInsertionPointToEnd(taken);
    lowering.enterRole(number);
    SetVector<Value> outside;
    if (warps.role)
      getUsedValuesDefinedAbove(*warps.role, outside);
    for (Value value : outside) {
      Operation *op = value.getDefiningOp();
      if (op && !(isa<gpu::AllocOp>(op) && (lowerTensorMemory(lowering, op) ||
                                            lowerShared(lowering, op))))
        lowering.refuse(
            op,
            "is used by another role; run --tile-gpu-prepare-explicit first");
    }
    run(lowering, plan, warps);
    LLVM::ReturnOp::create(b, ValueRange());
    lowering.products.reset();
    b.setInsertionPointToEnd(rest);
  }
  lowering.enterRole(0);
}

bool tilewright::lowerRoles(Lowering &lowering, Operation *op) {
  if (!lowering.roles || lowering.roles->runs.front().role->getParentOp() != op)
    return false;
  const RoleWarps &own = lowering.roles->runs.front();
  run(lowering, *lowering.roles, own);
  for (auto [result, value] : llvm::zip(
           op->getResults(), own.role->front().getTerminator()->getOperands()))
    lowering.set(result, Values(lowering.get(value)));
  return true;
}
