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
// Where an address comes from memory, as a page's does, that load runs one trip
// before its copy. In a large grid, more programs on a processor hide more than
// deep buffers do. So there the load counts as a stage, and stays with its copy
// if its indices would take many registers.
//
// A target that tailors its loops has a slot for each stage, and its copies
// share the barrier that follows the wait. They precede the first reader. If
// the product is cut into steps, the reads for the first have a lead of 1, and
// the copies one more than before:
//
//     R1 M0 R2 M1 R3 M2  copies(t + stages)  R0(t + 1)  M3
//
// There, a load that no copy can make gets a lead of 1. It starts once its last
// tile has gone from its registers to a buffer.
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

/// Whether `op` is a load whose tile goes to a buffer and nowhere else.
static bool isStaged(Operation &op) {
  return isa<tile::LoadOp>(op) && canRunAhead(&op) && op.hasOneUse() &&
         isa<gpu::SharedStoreOp>(*op.user_begin()) &&
         op.user_begin()->getBlock() == op.getBlock() &&
         !isManual(op.user_begin()->getOperand(1));
}

namespace {
class Scheduler {
public:
  Scheduler(scf::ForOp loop, bool isCrowded)
      : loop(loop), machine(gpu::Machine::around(loop)), isCrowded(isCrowded),
        isTailored(machine && machine->target.tailorsLoops) {}

  std::optional<Schedule> run(std::string &reason) {
    SmallVector<Operation *> loads;
    for (Operation &op : *loop.getBody())
      if (Value buffer = getCopiedBuffer(&op);
          buffer ? !isManual(buffer) : isTailored && isStaged(op))
        loads.push_back(&op);
    if (getStages(loop) < 2 || loads.empty())
      return std::nullopt;
    lead = getLoadLead(loop);
    if (lead == 0) {
      reason = "it has a store or barrier that its loads may not pass";
      return std::nullopt;
    }
    for (Operation *load : loads)
      add(load);
    if (copies.ops.empty() && staged.ops.empty()) {
      reason = "its addresses depend on its own results";
      return std::nullopt;
    }
    findFirstStep();
    findIndices();
    return arrange();
  }

private:
  void add(Operation *load) {
    Value buffer = getCopiedBuffer(load);
    Slice &slice = buffer ? copies : staged, larger = slice;
    if ((buffer && !fillsLocalBuffer(loop, load)) ||
        !larger.grow(loop, load, buffer))
      return;
    slice = std::move(larger);
    if (buffer)
      rings.insert(getAlloc(buffer));
  }

  void findFirstStep() {
    for (gpu::BufferSliceOp slice :
         loop.getBody()->getOps<gpu::BufferSliceOp>())
      if (isTailored && rings.contains(slice.getSource().getDefiningOp()) &&
          slice->hasOneUse() && isa<gpu::SharedLoadOp>(*slice->user_begin()) &&
          slice->user_begin()->getNumOperands() == 1 &&
          slice->user_begin()->getBlock() == loop.getBody() &&
          llvm::all_of(slice.getOrigin(),
                       [](int64_t start) { return start == 0; }))
        firstStep.append({slice, *slice->user_begin()});
    lead += !firstStep.empty();
  }

  /// Whether a thread has few vectors in each copy, and so few indices to hold.
  bool hasFewVectors() {
    constexpr int64_t mostVectors = 4;
    return llvm::all_of(rings, [&](Operation *ring) {
      return cast<gpu::AllocOp>(ring).getType().getBytes() <=
             (mostVectors * machine->target.vectorBytes *
              machine->target.warpSize)
                 << machine->warpBits;
    });
  }

  void findIndices() {
    auto loads = llvm::filter_to_vector(
        loop.getBody()->getOps<tile::LoadOp>(),
        [&](tile::LoadOp load) { return copies.ops.contains(load); });
    if (!machine || isTailored || loads.empty())
      return;
    bool isAsync = llvm::any_of(*loop.getBody(), [](Operation &op) {
      return multipliesInBackground(&op);
    });
    bool spares = isCrowded && !isAsync;
    for (tile::LoadOp load : loads) {
      if (!isa<TensorType>(load.getType()) || hasFewVectors() ||
          !(spares || isAsync))
        indices.grow(loop, load, nullptr);
      else
        needsLargeGrid = spares;
    }
    if (spares && lead > 1) {
      --lead;
      needsLargeGrid = true;
    }
  }

  /// Places in the order of the ops that run for their own iteration.
  struct Marks {
    DenseMap<Operation *, size_t> afterReaders;
    DenseSet<Operation *> readInBackground;
    std::optional<size_t> firstReader, afterFirstMma;
    size_t afterLastReader = 0, afterLastMma = 0, afterStaging = 0;
  };

  Marks findMarks(ArrayRef<Operation *> order) {
    Marks marks;
    for (auto [index, op] : llvm::enumerate(order)) {
      size_t after = index + 1;
      if (isa<gpu::MmaOp>(op) && !isAsyncMma(op))
        marks.afterLastMma = after;
      if (auto store = dyn_cast<gpu::SharedStoreOp>(op);
          store && staged.ops.contains(store.getValue().getDefiningOp()))
        marks.afterStaging = after;
      op->walk([&](Operation *inner) {
        for (const SharedAccess &access : getSharedAccesses(inner)) {
          if (!rings.contains(access.alloc))
            continue;
          marks.firstReader = marks.firstReader.value_or(after - 1);
          marks.afterLastReader = marks.afterReaders[access.alloc] = after;
          if (isa<gpu::MmaOp, gpu::TensorMmaOp>(inner)) {
            marks.readInBackground.insert(access.alloc);
            marks.afterFirstMma = marks.afterFirstMma.value_or(after);
          }
        }
      });
    }
    return marks;
  }

  size_t placeCopies(const Marks &marks) {
    if (!firstStep.empty())
      return std::max(marks.afterLastReader + 1,
                      std::max<size_t>(marks.afterLastMma, 1)) -
             1;
    if (isTailored)
      return marks.firstReader.value_or(0);
    size_t last = std::max(marks.afterLastReader, marks.afterLastMma);
    return onlyAccumulates(loop) ? last : marks.afterFirstMma.value_or(last);
  }

  Schedule arrange() {
    Schedule schedule;
    schedule.needsLargeGrid = needsLargeGrid;
    SmallVector<Operation *> loading, copying, indexing;
    for (Operation &op : loop.getBody()->without_terminator()) {
      auto free = dyn_cast<gpu::FreeOp>(op);
      if (rings.contains(free ? getAlloc(free.getBuffer()) : &op) ||
          llvm::is_contained(firstStep, &op))
        continue;
      if (staged.ops.contains(&op) || copies.ops.contains(&op))
        schedule.leads[&op] =
            copies.ops.contains(&op) ? lead + indices.ops.contains(&op) : 1;
      (staged.ops.contains(&op)    ? loading
       : indices.ops.contains(&op) ? indexing
       : copies.ops.contains(&op)  ? copying
                                   : schedule.order)
          .push_back(&op);
    }
    copying.append(indexing);
    for (Operation *op : firstStep)
      schedule.leads[copying.emplace_back(op)] = 1;
    Marks marks = findMarks(schedule.order);
    // The copies may need what is computed for the other loads.
    size_t position = std::max(placeCopies(marks), marks.afterStaging);
    schedule.order.insert(schedule.order.begin() + position, copying.begin(),
                          copying.end());
    schedule.order.insert(schedule.order.begin() + marks.afterStaging,
                          loading.begin(), loading.end());
    for (Value carried : staged.carried)
      schedule.carriedLeads[carried] = 1;
    for (Value carried : copies.carried)
      schedule.carriedLeads[carried] = lead + indices.carried.contains(carried);
    for (gpu::AllocOp alloc : loop.getBody()->getOps<gpu::AllocOp>()) {
      bool stillRead = marks.readInBackground.contains(alloc) ||
                       marks.afterReaders.lookup(alloc) > position;
      if (rings.contains(alloc))
        schedule.rings.emplace_back(alloc, stillRead ? lead + 1 : lead);
    }
    return schedule;
  }

  scf::ForOp loop;
  std::optional<gpu::Machine> machine;
  bool isCrowded, isTailored, needsLargeGrid = false;
  unsigned lead = 0;
  Slice copies, staged;
  /// The part of `copies` that loads their indices.
  Slice indices;
  DenseSet<Operation *> rings;
  /// The reads for the first step of a product, and their slices.
  SmallVector<Operation *> firstStep;
};
} // namespace

std::optional<Schedule> tilewright::scheduleLoadsAhead(scf::ForOp loop,
                                                       std::string &reason,
                                                       bool isCrowded) {
  return Scheduler(loop, isCrowded).run(reason);
}
