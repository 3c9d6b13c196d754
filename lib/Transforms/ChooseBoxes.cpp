//===- ChooseBoxes.cpp - Which boxes the copy engine may move -------------===//
//
// Expects: dots are MMAs.
// Ensures: pointers stay marked as a box only for accesses that the engine may
// make, and each other mark leaves a remark. It stores only in a kernel that
// has asynchronous MMAs, whose results pass through shared memory in any case,
// or with a mover through a descriptor.
//
// The engine's accesses are not ordered with the threads' own. So it takes only
// an array that the kernel just reads, or that one store alone touches, and
// only in a kernel that does not synchronise through global memory. Where
// pointers come from memory, and so may be to anything, fences give the order.
// The launch checks that other arguments do not alias where order matters.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "Boxes.h"
#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Analysis/Arrays.h"
#include "tilewright/Analysis/AxisFacts.h"
#include "tilewright/Analysis/Obstacles.h"
#include "tilewright/Planning/BoxMove.h"
#include "tilewright/Planning/LaunchValues.h"
#include "tilewright/Planning/Schedule.h"
#include "tilewright/Planning/TensorCopy.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_CHOOSEBOXES
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// Whether a copy can use `map` without first building it in memory.
static bool isReady(gpu::MakeMapOp map) {
  return gpu::hasMover(map) || isBuiltByLaunch(map);
}

static StringRef getOptimization(gpu::MakeMapOp map) {
  return map.getInferred() ? "pointer-boxes" : "tensor-copies";
}

/// A mover knows only how much of the array is left, so it takes no negative
/// coordinate, and no negative stride. What the launch has to check of that is
/// added to `conditions`.
static StringRef findMoverObstacle(Operation *access, gpu::BoxPointersOp box,
                                   const AxisFactsAnalysis &facts,
                                   SmallVectorImpl<std::string> &conditions) {
  auto map = box.getMap().getDefiningOp<gpu::MakeMapOp>();
  if (map.getFillsNan() || !isa<gpu::TiledMapType>(map.getType()))
    return "it can only fill a box with zeros";
  unsigned flat = countFlatAxes(map, box.getType().getShape());
  auto values = llvm::to_vector_of<Value>(map.getStrides().drop_front(flat));
  // An inferred box starts inside its window, and a store tests for itself.
  if (!map.getInferred() && isa<tile::LoadOp>(access))
    llvm::append_range(values, box.getCoordinates().drop_front(flat));
  for (Value value : values) {
    if (facts.lookup(value).isNonNegative)
      continue;
    std::optional<SmallVector<std::string>> proof = proveNonNegative(value);
    if (!proof)
      return "an offset or a stride may be negative";
    conditions.append(*proof);
  }
  return "";
}

/// A map that the kernel builds takes time, which a loop has to win back.
static bool isWorthBuilding(gpu::MakeMapOp map, Operation *load) {
  auto loop = load->getParentOfType<scf::ForOp>();
  return loop && !loop->isAncestor(map) &&
         isa<gpu::TiledMapType>(map.getType());
}

static StringRef findObstacle(Operation *access, gpu::MakeMapOp map,
                              const ArrayUses &uses) {
  SmallVector<Value, 2> roots = findRoots(access);
  if (isa<tile::LoadOp>(access)) {
    if (llvm::any_of(roots, [&](Value root) {
          return root && uses.writes.contains(root);
        }))
      return "the kernel also stores to this array";
    return isReady(map) || isWorthBuilding(map, access)
               ? ""
               : "the kernel would have to build a map for one load";
  }
  if (map.getInferred() && isInInnermostProduct(access))
    return "each trip of this loop would wait for it";
  if (!isReady(map))
    return "the kernel would have to build a map for one store";
  if (uses.reads.contains(Value()) || uses.writes.contains(Value()))
    return "some pointers come from memory, and may be to this array";
  bool isAlone = llvm::all_of(roots, [&](Value root) {
    return !uses.reads.contains(root) && uses.writes.lookup(root).size() == 1;
  });
  return isAlone ? "" : "the kernel has other accesses to this array";
}

/// Whether one program may run `second` after `first`.
static bool mayFollow(Operation *first, Operation *second) {
  for (Operation *op = first; !isa<func::FuncOp>(op); op = op->getParentOp()) {
    Operation *beside = op->getBlock()->findAncestorOpInBlock(*second);
    if (beside && (beside == op ? isa<LoopLikeOpInterface>(op)
                                : op->isBeforeInBlock(beside)))
      return true;
  }
  return false;
}

/// A load may pass a write before it. A store may land before or after any
/// other write, and after a read that follows it.
static void assumeApart(Operation *access, const ArrayUses &uses,
                        StringRef name) {
  bool isLoad = isa<tile::LoadOp>(access);
  SmallVector<Value> others;
  for (const auto &[root, writes] : uses.writes)
    if (!isLoad || llvm::any_of(writes, [&](Operation *write) {
          return mayFollow(write, access);
        }))
      others.push_back(root);
  for (const auto &[root, reads] : uses.reads)
    if (!isLoad && llvm::any_of(reads, [&](Operation *read) {
          return mayFollow(access, read);
        }))
      others.push_back(root);
  for (Value root : findRoots(access))
    for (Value other : others)
      if (root && other && root != other)
        assumeAtLaunch(access, name, spellApart(root, other));
}

static void choose(Operation *access, gpu::MakeMapOp map,
                   const ArrayUses &uses) {
  StringRef name = getOptimization(map);
  map.setChosenBy(name);
  assumeApart(access, uses, name);
  if (isReady(map))
    return;
  int64_t bytes = tile::getElementBytes(map.getBase().getType().getPointee());
  for (Value stride : map.getStrides())
    if (std::optional<std::string> text = spellForLaunch(stride)) {
      assumeAtLaunch(map, name, *text + " >= 0");
      assumeAtLaunch(map, name,
                     *text + " < " + Twine((int64_t{1} << 40) / bytes));
      assumeAtLaunch(map, name, *text + " % " + Twine(16 / bytes) + " == 0");
    }
}

static void fenceWrites(const ArrayUses &uses, bool readsAnything) {
  SetVector<Operation *> writes;
  for (const auto &[root, ops] : uses.writes)
    if (readsAnything || !root)
      writes.insert_range(ops);
  for (Operation *write : writes) {
    OpBuilder builder(write->getNextNode());
    gpu::AsyncFenceOp::create(builder, write->getLoc(), /*global=*/true);
    gpu::BarrierOp::create(builder, write->getLoc());
  }
}

namespace {
struct ChooseBoxes : tilewright::impl::ChooseBoxesBase<ChooseBoxes> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    bool multiplies = false, multipliesAsync = false;
    SmallVector<gpu::BoxPointersOp> boxes;
    getOperation().walk([&](Operation *op) {
      multiplies |= isa<gpu::MmaOp, gpu::TensorMmaOp>(op);
      multipliesAsync |= multipliesInBackground(op);
      if (auto box = dyn_cast<gpu::BoxPointersOp>(op))
        boxes.push_back(box);
    });
    if (boxes.empty())
      return;

    ArrayUses uses(getOperation());
    StringRef obstacle = findSynchronization(getOperation());
    if (machine->ctaBits &&
        (uses.reads.contains(Value()) || uses.writes.contains(Value())))
      obstacle = "it runs on a cluster, and some pointers come from memory";
    const Target &target = machine->target;
    auto wants = [&](Operation *access, gpu::MakeMapOp map) {
      bool isLoad = isa<tile::LoadOp>(access);
      if (isLoad ? !loads : !stores || !isa<tile::StoreOp>(access))
        return false;
      if (target.movesBoxes)
        return multiplies && (isLoad || !map.getInferred());
      return target.copiesTensors &&
             (isLoad && !map.getInferred() ? multiplies : multipliesAsync);
    };
    std::optional<AxisFactsAnalysis> facts;
    if (target.movesBoxes)
      facts.emplace(getOperation());
    bool readsBoxes = false, readsAnything = false;
    for (gpu::BoxPointersOp box : boxes) {
      auto map = box.getMap().getDefiningOp<gpu::MakeMapOp>();
      for (OpOperand &use : llvm::make_early_inc_range(box->getUses())) {
        Operation *access = use.getOwner();
        bool isLoad = isa<tile::LoadOp>(access);
        bool isWanted =
            map && use.getOperandNumber() == 0 && wants(access, map);
        StringRef reason = !isWanted || !obstacle.empty()
                               ? obstacle
                               : findObstacle(access, map, uses);
        SmallVector<std::string> conditions;
        if (isWanted && reason.empty() && facts)
          reason = findMoverObstacle(access, box, *facts, conditions);
        if (isWanted && !reason.empty())
          emitRemark(access->getLoc(), target.getEngineName())
              << " does not make this " << (isLoad ? "load: " : "store: ")
              << reason;
        if (!isWanted || !reason.empty()) {
          use.set(box.getSource());
          continue;
        }
        choose(access, map, uses);
        for (const std::string &condition : conditions)
          assumeAtLaunch(access, getOptimization(map), condition);
        readsBoxes |= isLoad;
        readsAnything |= llvm::is_contained(findRoots(access), Value());
      }
    }
    if (readsBoxes)
      fenceWrites(uses, readsAnything);
    for (gpu::BoxPointersOp box : boxes)
      if (box->use_empty())
        dropBox(box);
  }
};
} // namespace
