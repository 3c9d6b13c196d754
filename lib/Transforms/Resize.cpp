//===- Resize.cpp - Give a program the registers that it needs ------------===//
//
// Expects: the target is set; dots are still `tile.dot`.
// Ensures: a program whose tiles would spill has more warps, or a cluster of
// CTAs. So has one that fills half a processor's registers and has no loop: two
// such CTAs cannot share a processor, so nothing would overlap its loads and
// stores.
//
// Program ids keep their meaning. A kernel that could tell the difference is
// left alone, with a remark.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Analysis/Obstacles.h"
#include "tilewright/Analysis/RegisterPressure.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_RESIZE
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// What a thread needs beside its tiles: addresses, predicates and temporaries.
static constexpr int64_t otherRegisters = 24;
/// The tile registers of a thread that leave room for several CTAs on a
/// processor.
static constexpr int64_t lightRegisters = 64;
/// Fewer warps than a group hold a dot's operands in registers too.
static constexpr int64_t groupWarps = 4, fragmentRegisters = 100;
static constexpr int64_t registerBytes = 4;

template <typename... Ops>
static bool contains(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return isa<Ops...>(op) ? WalkResult::interrupt()
                               : WalkResult::advance();
      })
      .wasInterrupted();
}

static bool hasShiftedLoad(Operation *root) {
  return root
      ->walk([](tile::LoadOp load) {
        return load.getAccess() && load.getAccess()->getShifted()
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {
struct Size {
  int64_t warps, ctas;

  bool operator==(const Size &) const = default;
};
} // namespace

/// The most registers that let as many CTAs share a processor as `needed` does.
static int64_t getRegisterLimit(const Target &target, Size size,
                                int64_t needed) {
  constexpr int64_t unit = 8;
  int64_t room = target.registersPerCta / (target.warpSize * size.warps);
  int64_t resident = std::max<int64_t>(room / llvm::alignTo(needed, unit), 1);
  return std::min<int64_t>(room / resident / unit * unit,
                           target.registersPerThread);
}

static Size chooseSize(ModuleOp module, const Target &target, Size size,
                       int64_t bytes) {
  auto getRegisters = [&](Size it) {
    return bytes / (registerBytes * target.warpSize * it.warps * it.ctas);
  };
  auto spills = [&](Size it, int64_t spare) {
    return getRegisters(it) + spare >
           std::min<int64_t>(target.registersPerThread,
                             target.registersPerCta /
                                 (target.warpSize * it.warps));
  };
  if (contains<tile::DotOp, tile::DotScaledOp>(module)) {
    // More warps would have too few registers each for their matrix
    // instructions.
    while (spills(size, size.warps < groupWarps ? fragmentRegisters : 0) &&
           target.warpSize * size.warps * target.registersPerThread * 2 <=
               target.registersPerCta)
      size.warps *= 2;
    return size;
  }

  // These two need a whole tile in each CTA.
  int64_t maxCtas =
      contains<tile::RemapOp, tile::HistogramOp>(module) ? 1 : target.maxCtas;
  int64_t file = target.registersPerCta * registerBytes;
  bool isCrowded = maxCtas > 1 && 2 * bytes >= file &&
                   !contains<LoopLikeOpInterface>(module);
  if (!spills(size, otherRegisters) && !isCrowded)
    return size;
  // A little more than a quarter leaves out the small tiles beside a large one.
  // Shifting a row takes more registers, and smaller CTAs fill the file better.
  int64_t share = file / (hasShiftedLoad(module) ? 6 : 3);
  while (size.ctas < maxCtas && bytes / size.ctas > share)
    size.ctas *= 2;
  if (size.ctas > 1)
    size.warps = 1;
  while (size.warps < target.maxWarps &&
         getRegisters(size) > lightRegisters + otherRegisters)
    size.warps *= 2;
  return size;
}

/// A reduction across a cluster takes long, so the loads after the first one
/// start before it, unless they depend on it or a store lies between.
static void startLoadsEarly(Block &block) {
  auto reductions = block.getOps<tile::ReduceOp>();
  if (reductions.empty())
    return;
  Operation *first = *reductions.begin();
  SetVector<Operation *> free;
  for (Operation *op = first->getNextNode();
       op && !ordersGlobalLoads(op) && !isa<RegionBranchOpInterface>(op);
       op = op->getNextNode())
    if (op->getNumRegions() == 0 &&
        (isa<tile::LoadOp>(op) || isMemoryEffectFree(op)) &&
        llvm::all_of(op->getOperands(), [&](Value operand) {
          Operation *source = operand.getDefiningOp();
          return !source || source->getBlock() != &block ||
                 source->isBeforeInBlock(first) || free.contains(source);
        }))
      free.insert(op);
  DenseSet<Operation *> needed;
  for (Operation *op : llvm::reverse(free))
    if (isa<tile::LoadOp>(op) ||
        llvm::any_of(op->getUsers(),
                     [&](Operation *user) { return needed.contains(user); }))
      needed.insert(op);
  for (Operation *op : free)
    if (needed.contains(op))
      op->moveBefore(first);
}

namespace {
struct Resize : tilewright::impl::ResizeBase<Resize> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<gpu::Machine> machine = gpu::Machine::of(module);
    if (!machine)
      return signalPassFailure();
    RegisterPressure pressure = estimateRegisterPressure(module);
    Size asked{1 << machine->warpBits, 1 << machine->ctaBits};
    Size size = chooseSize(module, machine->target, asked, pressure.bytes);
    if (size == asked)
      return;

    InFlightDiagnostic remark = emitRemark(pressure.op->getLoc());
    remark << "the tiles that live here take " << pressure.bytes / 1024
           << " KiB of registers, ";
    if (StringRef reason = obstacle.empty() ? findThreadDependence(module)
                                            : StringRef(obstacle);
        !reason.empty()) {
      remark << "but the program keeps its threads: " << reason;
      return;
    }
    remark << "so a program runs on " << size.ctas
           << (size.ctas > 1 ? " CTAs of " : " CTA of ") << size.warps
           << " warps";
    Builder builder(module);
    module->setAttr(
        gpu::numWarpsAttrName,
        builder.getI32IntegerAttr(static_cast<int32_t>(size.warps)));
    if (size.ctas == 1)
      return;
    module->setAttr(gpu::numCtasAttrName,
                    builder.getI32IntegerAttr(static_cast<int32_t>(size.ctas)));
    for (func::FuncOp kernel : module.getOps<func::FuncOp>())
      for (Block &block : kernel.getBody())
        startLoadsEarly(block);
    // Left alone, the assembler trades residency for a freer schedule.
    int64_t held = pressure.bytes / (registerBytes * machine->target.warpSize *
                                     size.warps * size.ctas);
    if (spareRegisters > 0)
      module->setAttr(gpu::maxRegistersAttrName,
                      builder.getI64IntegerAttr(getRegisterLimit(
                          machine->target, size, held + spareRegisters)));
  }
};
} // namespace
