//===- Producer.cpp - The schedule in which other warps copy --------------===//
//
// Several CTAs on one processor hide each other's waits, so a producer pays
// where only one fits. Such a CTA also gains from being persistent, if all
// programs have the same work. A role that only starts products always pays,
// since no barrier then stands between a load and its product.
//
// Persistent programs keep step, so two neighbours can share the loads that
// they have in common. Waiting for each other costs them one or two percent on
// an H200, so they do that only where the engine is what holds them up: it
// takes twice as long over rows that start inside a sector.
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/Producer.h"

#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Analysis/Arrays.h"
#include "tilewright/Analysis/AxisFacts.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Analysis/Obstacles.h"
#include "tilewright/Dialect/TileGPU/TensorMemory.h"
#include "tilewright/Planning/LaunchValues.h"
#include "tilewright/Planning/Schedule.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

static constexpr int groupWarps = 4, mostConsumerWarps = 8;
/// The producer's budget with scalars alone, and with tiles of addresses.
static constexpr int lightRegisters = 40, heavyRegisters = 88;
/// What a consumer's thread needs beside the tiles of its MMAs.
static constexpr int64_t otherRegisters = 32;
static constexpr int64_t barrierBytes = 1024;
static constexpr unsigned mostChosenStages = 6;

static constexpr StringLiteral unknownPointers =
    "some of its pointers come from memory, so its loads may not pass its "
    "stores";

static SmallVector<gpu::MmaOp> getMmas(scf::ForOp loop) {
  SmallVector<gpu::MmaOp> mmas;
  loop.walk([&](gpu::MmaOp mma) { mmas.push_back(mma); });
  return mmas;
}

scf::ForOp tilewright::findCopyingLoop(func::FuncOp kernel) {
  scf::ForOp found;
  kernel.walk([&](Operation *op) {
    Value buffer = getCopiedBuffer(op);
    auto loop = buffer && !isManual(buffer) && !found
                    ? op->getParentOfType<scf::ForOp>()
                    : nullptr;
    if (loop)
      loop.walk([&](Operation *inner) {
        found = multipliesInBackground(inner) ? loop : found;
      });
  });
  return found;
}

/// The accumulators and register operands of one thread. Unless the products
/// overlap, an operand takes the place of the sum that it is made from.
static int64_t countRegisters(scf::ForOp loop, const gpu::Machine &machine,
                              bool overlaps) {
  int64_t bytes = 0;
  for (auto [index, mma] : llvm::enumerate(getMmas(loop)))
    for (Value value : {Value(mma.getResult()), Value(mma.getLhs())})
      if (isa<TensorType>(value.getType()) && !feedsLikeMma(value, mma) &&
          (overlaps || index == 0 || value == mma.getResult()))
        bytes +=
            llvm::product_of(tile::getShape(value.getType()),
                             int64_t{tile::getElementBytes(value.getType())});
  return bytes / (int64_t{4} * machine.target.warpSize << machine.warpBits);
}

/// Whether it has at most two trips.
static bool isShort(scf::ForOp loop) {
  APInt span, step;
  if (auto end = loop.getUpperBound().getDefiningOp<arith::AddIOp>();
      end && end.getLhs() == loop.getLowerBound() &&
      matchPattern(end.getRhs(), m_ConstantInt(&span)) &&
      matchPattern(loop.getStep(), m_ConstantInt(&step)))
    return span.ashr(1).sle(step);
  std::optional<APInt> trips = loop.getStaticTripCount();
  return trips && trips->ule(2);
}

/// Whether `loop` is two MMAs with work between them, of which only the first
/// reaches anything in its own trip, and whose operands need no barrier.
static bool canOverlap(scf::ForOp loop, const gpu::Machine &machine) {
  constexpr int64_t mostRegisters = 168;
  SmallVector<gpu::MmaOp> mmas = getMmas(loop);
  if (mmas.size() != 2 || !llvm::all_of(mmas, isAsyncMma) || isShort(loop) ||
      onlyAccumulates(loop) || loop.getUnsignedCmp() ||
      countRegisters(loop, machine, /*overlaps=*/true) > mostRegisters)
    return false;
  for (Operation &op : loop.getBody()->without_terminator())
    if (isa<RegionBranchOpInterface>(op) ||
        !(isMemoryEffectFree(&op) ||
          isa<gpu::AllocOp, gpu::FreeOp, gpu::BoxCopyOp, gpu::MmaOp,
              tile::LoadOp, tile::AssumeOp, tile::CheckHintOp,
              tile::CheckAssumptionOp>(op)))
      return false;
  gpu::MmaOp first = mmas[0], second = mmas[1];
  gpu::AllocOp buffer = getAlloc(second.getRhs());
  if (!isa<TensorType>(second.getLhs().getType()) || !second->hasOneUse() ||
      !isa<scf::YieldOp>(*second->user_begin()) || !buffer ||
      buffer->getBlock() != loop.getBody() ||
      llvm::any_of(getSharedAccesses(first), [&](const SharedAccess &access) {
        return access.alloc == buffer;
      }))
    return false;
  BlockArgument sum =
      loop.getRegionIterArg(second->use_begin()->getOperandNumber());
  return !first->use_empty() && !sum.use_empty() &&
         llvm::all_of(sum.getUsers(), [&](Operation *user) {
           return first->isBeforeInBlock(user) &&
                  !user->hasTrait<OpTrait::IsTerminator>();
         });
}

/// Fails, and says why, if the launch could not tell that no store reaches what
/// the producer reads.
static LogicalResult assumeApart(func::FuncOp kernel,
                                 ProducerSchedule &schedule,
                                 std::string &reason) {
  ArrayUses uses(kernel);
  SetVector<Value> read;
  SmallVector<Operation *> ahead(schedule.traffic.producer.getOps());
  if (schedule.traffic.multiplier)
    llvm::append_range(ahead, schedule.traffic.multiplier->getOps());
  for (Operation *op : ahead)
    if (!isa<scf::ForOp, scf::IfOp>(op))
      op->walk([&](Operation *inner) { read.insert_range(findRoots(inner)); });
  for (Value written : llvm::make_first_range(uses.writes)) {
    for (Value root : read) {
      if (!root || !written || root == written) {
        reason = root && written
                     ? StringRef("it stores to an array that it loads from")
                     : StringRef(unknownPointers);
        return failure();
      }
      schedule.assumptions.push_back(spellApart(root, written));
    }
  }
  return success();
}

static StringRef whyNotPersistent(const Traffic &traffic) {
  for (Operation *op : traffic.producer.getOps())
    if (isa<scf::IfOp>(op) ||
        (isa<scf::ForOp>(op) &&
         !llvm::all_of(op->getOperands().take_front(3), [](Value bound) {
           return spellForLaunch(bound).has_value();
         })))
      return "its programs may have unequal work, or it loops over tiles "
             "itself";
  return "";
}

namespace {
/// Shared memory, by what it grows with.
struct Demand {
  int64_t perStage = 0, fixed = 0, result = 0;
  /// Tensor memory, for one slot of each ring of sums and for all else.
  int64_t perSum = 0, otherCells = 0;
};
} // namespace

static Demand countBytes(func::FuncOp kernel, const Traffic &traffic) {
  Demand demand;
  for (const Ring &ring : traffic.rings)
    for (gpu::BufferType type : ring.types)
      (ring.holdsSums() ? demand.perSum
       : ring.isStaged  ? demand.perStage
                        : demand.fixed) += type.getBytes();
  kernel.walk([&](Operation *op) {
    if (auto alloc = dyn_cast<gpu::AllocOp>(op);
        alloc && llvm::none_of(traffic.channels, [&](const Channel &channel) {
          return llvm::is_contained(channel.buffers, alloc);
        }))
      (alloc.getType().isInTensorMemory() ? demand.otherCells : demand.fixed) +=
          alloc.getType().getBytes();
    if (auto store = dyn_cast<tile::StoreOp>(op)) {
      Type type = store.getValue().getType();
      demand.result =
          std::max(demand.result,
                   llvm::product_of(tile::getShape(type),
                                    int64_t{tile::getElementBytes(type)}));
    }
  });
  return demand;
}

/// Whether, with no producer, `loop` would leave no room for a second CTA. A
/// buffer that the threads read then needs one slot fewer than it has stages.
static bool fillsProcessor(scf::ForOp loop, const Traffic &traffic,
                           const gpu::Machine &machine) {
  int64_t bytes = 0, cells = 0;
  for (const Channel &channel : traffic.channels)
    if (channel.release->getParentOp() == loop && !channel.copies.empty())
      for (gpu::BufferType type : traffic.rings[channel.ring].types)
        bytes += type.getBytes() *
                 (getStages(loop) -
                  (channel.pendingMmas || channel.isReadByProducts ? 0 : 1));
  for (Operation *inner = loop; !isa<func::FuncOp>(inner);
       inner = inner->getParentOp())
    for (gpu::AllocOp alloc : inner->getBlock()->getOps<gpu::AllocOp>())
      if (alloc->isBeforeInBlock(inner) &&
          inner->isBeforeInBlock(alloc.getFree()))
        (alloc.getType().isInTensorMemory() ? cells : bytes) +=
            alloc.getType().getBytes();
  const Target &target = machine.target;
  int64_t registers = std::min<int64_t>(
      countRegisters(loop, machine, /*overlaps=*/false) + otherRegisters,
      target.registersPerThread);
  return 2 * bytes > target.sharedBytes ||
         2 * cells > target.tensorColumns * gpu::cellBytes ||
         (2 * registers * target.warpSize << machine.warpBits) >
             target.registersPerCta;
}

static StringRef findObstacle(func::FuncOp kernel,
                              const gpu::Machine &machine) {
  if (ArrayUses uses(kernel); uses.writes.contains(Value()))
    return unknownPointers;
  if (StringRef reason = findThreadDependence(kernel); !reason.empty())
    return reason;
  if (StringRef reason = findSynchronization(kernel); !reason.empty())
    return reason;
  if (1 << machine.warpBits > mostConsumerWarps)
    return "more than 8 warps leave too few registers";
  WalkResult debugs = kernel.walk([](Operation *op) {
    return isa<tile::PrintOp, tile::AssertOp>(op) ? WalkResult::interrupt()
                                                  : WalkResult::advance();
  });
  return debugs.wasInterrupted() ? "it prints or asserts" : "";
}

/// A pair's operands are counted in the even CTA, where its products start.
static StringRef findPairObstacle(const Traffic &traffic) {
  if (traffic.isPaired &&
      (!traffic.multiplier || llvm::any_of(traffic.rings, [](const Ring &ring) {
        return ring.gathers || (ring.isFreedByWarps && ring.isFreedByProducts);
      })))
    return "a pair's roles need operands that TMA brings and only products "
           "read";
  return "";
}

/// Whether the rows of a box of pointers are likely to start inside a sector.
/// The launch says only if a pitch is a multiple of 16 elements, so bytes may
/// well be aligned without it showing. So may a descriptor's rows.
static bool splitsSectors(gpu::BoxCopyOp box, const AxisFactsAnalysis &facts) {
  constexpr int64_t sectorBytes = 32;
  auto map = box.getMap().getDefiningOp<gpu::MakeMapOp>();
  int64_t bytes = tile::getElementBytes(map.getBase().getType().getPointee());
  return map.getInferred() && bytes > 1 &&
         facts.lookup(map.getStrides().back()).getDivisibility() <
             sectorBytes / bytes;
}

void tilewright::shareLoads(ProducerSchedule &schedule, func::FuncOp kernel,
                            const gpu::Machine &machine) {
  if (!schedule.whyNotPersistent.empty() || machine.ctaBits)
    return;
  AxisFactsAnalysis facts(kernel);
  for (const Channel &channel : schedule.traffic.channels) {
    Ring &ring = schedule.traffic.rings[channel.ring];
    if (!ring.isStaged || !channel.pendingMmas)
      continue;
    for (Operation *copy : channel.copies) {
      if (auto box = dyn_cast<gpu::BoxCopyOp>(copy);
          box && splitsSectors(box, facts)) {
        schedule.shared.push_back(box);
        ring.isShared = true;
      }
    }
  }
}

std::optional<ProducerSchedule>
tilewright::scheduleProducer(func::FuncOp kernel, const gpu::Machine &machine,
                             ProducerLimits limits, std::string &reason) {
  reason = findObstacle(kernel, machine);
  std::optional<Traffic> found =
      reason.empty() ? findTraffic(kernel, reason) : std::nullopt;
  if (found)
    reason = findPairObstacle(*found);
  if (!reason.empty())
    return std::nullopt;
  ProducerSchedule schedule{std::move(*found)};
  const Traffic &traffic = schedule.traffic;
  SetVector<scf::ForOp> loops;
  for (const Channel &channel : traffic.channels)
    if (auto loop = channel.release->getParentOfType<scf::ForOp>();
        loop && traffic.rings[channel.ring].isStaged)
      loops.insert(loop);

  bool isAskedFor = false, isAlone = limits.isAlone;
  kernel.walk([&](scf::ForOp loop) {
    isAskedFor |= loop->hasAttr(tile::specializeAttrName);
  });
  for (scf::ForOp loop : loops) {
    schedule.askedStages = std::max(schedule.askedStages, getStages(loop));
    isAlone |= fillsProcessor(loop, traffic, machine);
    if (canOverlap(loop, machine))
      schedule.overlapped.push_back(loop);
  }
  const Target &target = machine.target;
  Demand demand = countBytes(kernel, traffic);

  int64_t room =
      target.sharedBytes - barrierBytes - demand.fixed -
      std::min(demand.result >> machine.ctaBits, limits.scratchBytes);
  schedule.stages =
      std::clamp<int64_t>(room / std::max<int64_t>(demand.perStage, 1), 0,
                          isAlone && limits.choosesStages
                              ? std::max(mostChosenStages, schedule.askedStages)
                              : schedule.askedStages);
  if (schedule.askedStages < 2)
    reason = "it has only one stage";
  else if (!isAlone && !isAskedFor && !traffic.multiplier)
    reason = hasNeighbours;
  else if (schedule.stages < 2)
    reason =
        "two stages would not fit in shared memory beside its other buffers";
  if (!reason.empty() || failed(assumeApart(kernel, schedule, reason)))
    return std::nullopt;

  schedule.warps = traffic.hasTiles ? groupWarps : 1;
  schedule.registers = traffic.hasTiles ? heavyRegisters : lightRegisters;
  schedule.whyNotPersistent = isAlone ? whyNotPersistent(traffic)
                                      : "several programs fit on a processor";
  // Larger clusters leave some processors out, so not all would start at once.
  if (machine.ctaBits > 1)
    schedule.whyNotPersistent = "it has more than two CTAs";
  bool repeats = (limits.persists && schedule.whyNotPersistent.empty()) ||
                 llvm::any_of(traffic.channels, [](const Channel &channel) {
                   return channel.handover &&
                          channel.handover->getParentOfType<scf::ForOp>();
                 });
  if (repeats && 2 * demand.perSum + demand.otherCells <=
                     target.tensorColumns * gpu::cellBytes)
    schedule.sumSlots = 2;
  return schedule;
}
