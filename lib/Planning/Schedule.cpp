//===- Schedule.cpp - When each op of a loop runs -------------------------===//

#include "tilewright/Planning/Schedule.h"

using namespace mlir;
using namespace tilewright;

unsigned Schedule::leadOf(Value value) const {
  Operation *op = value.getDefiningOp();
  return op ? leads.lookup(op) : carriedLeads.lookup(value);
}

unsigned Schedule::maxLead() const {
  unsigned result = 0;
  for (auto [op, lead] : leads)
    result = std::max(result, lead);
  return result;
}

bool tilewright::canRunAhead(Operation *op) {
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return !load.getIsVolatile();
  // Assembly that is called pure may still read memory.
  if (isa<tile::InlineAsmOp>(op))
    return false;
  if (isa<gpu::AsyncCopyOp, gpu::BoxCopyOp>(op))
    return true;
  // A loop with made-up bounds might never end.
  WalkResult loops =
      op->walk([](LoopLikeOpInterface) { return WalkResult::interrupt(); });
  return isMemoryEffectFree(op) && !loops.wasInterrupted();
}

LogicalResult Schedule::verify(scf::ForOp loop) const {
  DenseSet<Operation *> done;
  auto isReady = [&](Value value, unsigned lead) {
    if (value.getParentBlock() != loop.getBody() ||
        value == loop.getInductionVar())
      return true;
    Operation *source = value.getDefiningOp();
    if (source && llvm::is_contained(llvm::make_first_range(rings), source))
      return true;
    return leadOf(value) > lead ||
           (leadOf(value) == lead && (!source || done.contains(source)));
  };
  for (Operation *op : order) {
    unsigned lead = leads.lookup(op);
    bool ready = lead == 0 || canRunAhead(op) || isa<gpu::SharedLoadOp>(op);
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        ready &= isReady(operand, lead);
    });
    if (!ready)
      return op->emitOpError("cannot run where the loop's schedule puts it");
    done.insert(op);
  }
  for (auto [carried, next] :
       llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues()))
    if (!isReady(next, leadOf(carried)))
      return loop.emitOpError("has a schedule that carries a value too early");
  return success();
}
