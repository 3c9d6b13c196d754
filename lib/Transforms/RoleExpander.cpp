//===- RoleExpander.cpp - Split a kernel by its producer's schedule -------===//
//
// Each role gets its own slice of the kernel's loops and branches. A buffer
// that crosses between them becomes a slot of a ring, with an mbarrier that
// says it is full and one that says it is empty. The result is the explicit
// layer.
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "RoleWriters.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/RolePlan.h"

using namespace mlir;
using namespace tilewright;

/// All that has an effect, but for what the other roles do.
static ProgramSlice sliceConsumer(func::FuncOp kernel,
                                  const RoleLinks &shared) {
  ProgramSlice slice;
  kernel.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<scf::ForOp, scf::IfOp>(op))
      return WalkResult::advance();
    const Channel *channel = shared.channels.lookup(op);
    const std::optional<ProgramSlice> &multiplier = shared.traffic.multiplier;
    bool isOthers = channel
                        ? getCopiedBuffer(op) || !shared.isConsumed(*channel)
                        : multiplier && multiplier->contains(op);
    // The waits before a slot's release count even an MMA that nothing uses.
    if (isa<gpu::MmaOp>(op) || (!op->hasTrait<OpTrait::IsTerminator>() &&
                                !wouldOpBeTriviallyDead(op) && !isOthers))
      slice.add(op);
    return WalkResult::skip();
  });
  return slice;
}

/// The arrivals that make a slot empty.
static unsigned countReleases(const Ring &ring, bool isPaired,
                              const gpu::Machine &machine) {
  SmallVector<int32_t, 2> masks = ring.getCopyingCtas(machine);
  unsigned count = 0;
  if (ring.isFreedByWarps)
    count = 1U << (machine.warpBits +
                   (masks.empty() ? ring.isShared : machine.ctaBits));
  masks.push_back(0);
  for (int cta = 0; ring.isFreedByProducts && cta < 1 << machine.ctaBits;
       cta += isPaired ? 2 : 1)
    count += llvm::any_of(masks, [&](int32_t mask) { return !(cta & ~mask); });
  return count;
}

gpu::RolesOp tilewright::expandRoles(func::FuncOp kernel,
                                     const ProducerSchedule &schedule,
                                     const gpu::Machine &machine,
                                     ArrayRef<MmaPair> turns) {
  RoleLinks shared(schedule.traffic, turns);
  shared.hasPartners = !schedule.shared.empty();
  const Traffic &traffic = schedule.traffic;
  for (const Channel &channel : traffic.channels) {
    for (Operation *copy : channel.copies)
      shared.channels[copy] = &channel;
    for (gpu::AllocOp buffer : channel.buffers)
      shared.channels[buffer] = shared.channels[buffer.getFree()] = &channel;
  }
  ProgramSlice consumer = sliceConsumer(kernel, shared);

  Block made;
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  b.setInsertionPointToStart(&made);
  auto allocate = [&](gpu::BufferType type, unsigned slots) -> Value {
    gpu::AllocOp alloc = createBuffer(b, b.getLoc(), type, slots);
    alloc.setManual(true);
    return alloc;
  };
  auto makeBarriers = [&](unsigned slots, unsigned arrivals,
                          bool servesPair = false) {
    Value ring = allocate(getMbarrierType(b, servesPair), slots),
          zero = arith::ConstantIntOp::create(b, 0, 32);
    for (unsigned slot = 0; slot < slots; ++slot)
      gpu::MbarrierInitOp::create(b, gpu::SlotOp::create(b, ring, zero, slot),
                                  arrivals);
    return ring;
  };
  for (const Ring &ring : schedule.traffic.rings) {
    RingBuffers &buffers = shared.rings.emplace_back(
        RingBuffers{ring.holdsSums() ? schedule.sumSlots
                    : ring.isStaged  ? schedule.stages
                                     : 1});
    for (gpu::BufferType type : ring.types)
      buffers.data.push_back(allocate(type, buffers.slots));
    buffers.copyingCtas = ring.getCopyingCtas(machine);
    buffers.full = makeBarriers(
        buffers.slots,
        (ring.boxBytes || ring.holdsSums() ? 1 : 0) +
            (ring.gathers ? schedule.warps * machine.target.warpSize : 0),
        traffic.isPaired && ring.isFreedByProducts);
    buffers.empty = makeBarriers(buffers.slots,
                                 countReleases(ring, traffic.isPaired, machine),
                                 traffic.isPaired && ring.holdsSums());
  }
  if (!turns.empty())
    shared.turnBarriers = makeBarriers(2, 1 << (machine.warpBits - 1));

  SmallVector<int> warps = {schedule.warps};
  if (traffic.multiplier)
    warps.push_back(1);
  auto roles = gpu::RolesOp::create(
      b, TypeRange(), warps, SmallVector<int>(warps.size(), schedule.registers),
      /*chosen=*/true, warps.size() + 1);
  Block &block = kernel.front();
  writeRoles(block, shared, consumer, schedule.shared, roles);
  while (Operation *old = block.getTerminator()->getPrevNode())
    old->erase();
  block.getOperations().splice(block.begin(), made.getOperations());
  return roles;
}

LogicalResult tilewright::recordRoles(gpu::RolesOp roles,
                                      const gpu::Machine &machine,
                                      int maxRegisters) {
  FailureOr<RolePlan> plan = planRoles(roles, machine, maxRegisters);
  if (failed(plan))
    return failure();
  auto module = roles->getParentOfType<ModuleOp>();
  Builder builder(module);
  module->setAttr(gpu::totalWarpsAttrName,
                  builder.getI32IntegerAttr(plan->totalWarps()));
  if (plan->entryRegisters)
    module->setAttr(gpu::maxRegistersAttrName,
                    builder.getI32IntegerAttr(plan->entryRegisters));
  return success();
}
