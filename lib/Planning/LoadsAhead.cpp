//===- LoadsAhead.cpp - The schedule that copies ahead in the same warps --===//
//
// Each asynchronous copy, with all that its addresses depend on, gets a lead of
// `stages - 1`. Those ops go together, as early in the trip as a slot is free:
//
// - An asynchronous MMA reads its slot after the op, so the ring has a slot for
//   each stage. The copies start while the matrix unit is busy: after the last
//   MMA in a loop that only accumulates, and otherwise after the first.
// - Other readers are done at once. The copies follow the last of them and
//   refill the slot just read, which saves a slot. They follow the last MMA
//   too, or their barrier would force whole operands into registers before it.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/Schedule.h"

using namespace mlir;
using namespace tilewright;

namespace {
/// What a copy's addresses depend on, in this iteration and earlier ones.
struct Slice {
  DenseSet<Operation *> ops;
  DenseSet<Value> carried;

  /// Returns whether all that `root` needs, with one `exception`, can run
  /// ahead.
  bool grow(scf::ForOp loop, Operation *root, Value exception) {
    auto pending = llvm::to_vector_of<Value>(root->getOperands());
    llvm::erase(pending, exception);
    ops.insert(root);
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      if (value.getParentBlock() != loop.getBody() ||
          value == loop.getInductionVar())
        continue;
      Operation *op = value.getDefiningOp();
      if (!op) {
        if (carried.insert(value).second)
          pending.push_back(
              loop.getTiedLoopYieldedValue(cast<BlockArgument>(value))->get());
        continue;
      }
      if (!canRunAhead(op) || isa<gpu::MmaOp>(op))
        return false;
      if (ops.insert(op).second)
        op->walk([&](Operation *inner) {
          llvm::append_range(pending, inner->getOperands());
        });
    }
    return true;
  }
};
} // namespace

bool tilewright::multiplies(scf::ForOp loop) {
  return loop
      .walk([](Operation *op) {
        return isa<tile::DotOp, tile::DotScaledOp, gpu::MmaOp,
                   gpu::TensorMmaOp>(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

bool tilewright::isInInnermostProduct(Operation *op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  return loop && multiplies(loop) &&
         !loop.getBody()
              ->walk([](scf::ForOp inner) {
                return multiplies(inner) ? WalkResult::interrupt()
                                         : WalkResult::advance();
              })
              .wasInterrupted();
}

std::optional<DenseSet<Operation *>>
tilewright::getAddressOps(scf::ForOp loop, tile::LoadOp load) {
  Slice slice;
  if (!slice.grow(loop, load, load.getOther()))
    return std::nullopt;
  slice.ops.erase(load);
  return std::move(slice.ops);
}

/// Whether `copy` is the only writer of a buffer that lives for one iteration.
static bool fillsLocalBuffer(scf::ForOp loop, Operation *copy) {
  auto alloc = getCopiedBuffer(copy).getDefiningOp<gpu::AllocOp>();
  if (!alloc || alloc->getBlock() != loop.getBody() || alloc.getSlots() != 1 ||
      alloc.getManual())
    return false;
  bool alone = true;
  loop.walk([&](Operation *op) {
    for (const SharedAccess &access : getSharedAccesses(op))
      alone &= access.alloc != alloc || !access.writes || op == copy ||
               isa<gpu::FreeOp>(op);
  });
  return alone;
}

unsigned tilewright::getStages(scf::ForOp loop) {
  auto stages = loop->getAttrOfType<IntegerAttr>(tile::numStagesAttrName);
  // Each stage copies the loads once more. No plan asks for more than this.
  constexpr uint64_t maxStages = 32;
  return stages ? std::max<uint64_t>(
                      stages.getValue().getLimitedValue(maxStages), 1)
                : 1;
}

unsigned tilewright::getLoadLead(scf::ForOp loop) {
  WalkResult ordered = loop.walk([](Operation *op) {
    return ordersGlobalLoads(op) ? WalkResult::interrupt()
                                 : WalkResult::advance();
  });
  return ordered.wasInterrupted() ? 0 : getStages(loop) - 1;
}

std::optional<Schedule> tilewright::scheduleLoadsAhead(scf::ForOp loop,
                                                       std::string &reason) {
  SmallVector<Operation *> copies;
  for (Operation &op : *loop.getBody())
    if (Value buffer = getCopiedBuffer(&op); buffer && !isManual(buffer))
      copies.push_back(&op);
  if (getStages(loop) < 2 || copies.empty())
    return std::nullopt;
  unsigned lead = getLoadLead(loop);
  if (lead == 0) {
    reason = "it has a store or barrier that its loads may not pass";
    return std::nullopt;
  }

  Slice ahead;
  DenseSet<Operation *> rings;
  for (Operation *copy : copies) {
    Slice larger = ahead;
    if (!fillsLocalBuffer(loop, copy) ||
        !larger.grow(loop, copy, getCopiedBuffer(copy)))
      continue;
    ahead = std::move(larger);
    rings.insert(getAlloc(getCopiedBuffer(copy)));
  }
  if (rings.empty()) {
    reason = "its addresses depend on its own results";
    return std::nullopt;
  }

  Schedule schedule;
  SmallVector<Operation *> early;
  DenseMap<Operation *, size_t> afterReaders;
  std::optional<size_t> afterFirstMma;
  DenseSet<Operation *> readInBackground;
  size_t position = 0;
  for (Operation &op : loop.getBody()->without_terminator()) {
    auto free = dyn_cast<gpu::FreeOp>(op);
    if (rings.contains(free ? getAlloc(free.getBuffer()) : &op))
      continue;
    if (ahead.ops.contains(&op)) {
      early.push_back(&op);
      schedule.leads[&op] = lead;
      continue;
    }
    schedule.order.push_back(&op);
    if (isa<gpu::MmaOp>(op) && !isAsyncMma(&op))
      position = schedule.order.size();
    op.walk([&](Operation *inner) {
      for (const SharedAccess &access : getSharedAccesses(inner)) {
        if (!rings.contains(access.alloc))
          continue;
        position = afterReaders[access.alloc] = schedule.order.size();
        if (isa<gpu::MmaOp, gpu::TensorMmaOp>(inner)) {
          readInBackground.insert(access.alloc);
          afterFirstMma = afterFirstMma.value_or(position);
        }
      }
    });
  }
  if (!onlyAccumulates(loop))
    position = afterFirstMma.value_or(position);
  schedule.order.insert(schedule.order.begin() + position, early.begin(),
                        early.end());
  for (Value carried : ahead.carried)
    schedule.carriedLeads[carried] = lead;
  for (gpu::AllocOp alloc : loop.getBody()->getOps<gpu::AllocOp>()) {
    bool stillRead = readInBackground.contains(alloc) ||
                     afterReaders.lookup(alloc) > position;
    if (rings.contains(alloc))
      schedule.rings.emplace_back(alloc, stillRead ? lead + 1 : lead);
  }
  return schedule;
}
