//===- Lockstep.cpp - Where the lanes of a wave meet ----------------------===//

#include "Lockstep.h"

#include "../DeviceTypes.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

bool mayAccessLds(const Instruction &instruction) {
  return isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst,
             MemIntrinsic>(instruction) &&
         any_of(instruction.operands(), [](const Value *operand) {
           Type *type = operand->getType();
           return type->isPointerTy() &&
                  is_contained({Space::Shared, Space::Generic}, spaceOf(type));
         });
}

/// Reverse post-order, but with each loop's blocks together.
SmallVector<BasicBlock *> orderBlocks(Function &function,
                                      const LoopInfo &loops) {
  SmallVector<BasicBlock *> blocks;
  DenseMap<BasicBlock *, SmallVector<unsigned, 4>> keys;
  for (BasicBlock *block : ReversePostOrderTraversal(&function)) {
    const Loop *outer = loops.getLoopFor(block);
    if (loops.isLoopHeader(block))
      outer = outer->getParentLoop();
    auto key = keys.lookup(outer ? outer->getHeader() : nullptr);
    key.push_back(blocks.size());
    keys[block] = std::move(key);
    blocks.push_back(block);
  }
  sort(blocks,
       [&](BasicBlock *a, BasicBlock *b) { return keys.at(a) < keys.at(b); });
  return blocks;
}

class Planner {
public:
  explicit Planner(function_ref<bool(const Instruction &)> isForWave)
      : isForWave(isForWave) {}
  void plan(Function &function);

  Meetings meetings;

private:
  void plan(BasicBlock &block);

  function_ref<bool(const Instruction &)> isForWave;
  DenseSet<const Function *> functionsThatMeet;
  uint32_t next = 0;
};

void Planner::plan(BasicBlock &block) {
  // Whether every lane has made the writes that come before this point.
  bool isSettled = false;
  for (Instruction &instruction : block) {
    auto *call = dyn_cast<CallInst>(&instruction);
    if (isForWave(instruction)) {
      meetings.within[&instruction] = next++;
      isSettled = true;
    } else if (call && functionsThatMeet.contains(call->getCalledFunction())) {
      meetings.before[call] = next++;
      isSettled = false;
    } else if (mayAccessLds(instruction)) {
      bool onlyReads = isa<LoadInst>(instruction);
      if (!onlyReads || !isSettled)
        meetings.before[&instruction] = next++;
      isSettled = onlyReads;
    }
  }
}

void Planner::plan(Function &function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  uint32_t first = next;
  // The loops that hold the current block, and the first position of each.
  SmallVector<std::pair<const Loop *, uint32_t>> open;
  auto closeLoops = [&](BasicBlock *block) {
    while (!open.empty() && !(block && open.back().first->contains(block))) {
      auto [loop, start] = open.pop_back_val();
      if (next != start)
        meetings.loops[&*loop->getHeader()->getFirstNonPHIIt()] = next++;
    }
  };
  for (BasicBlock *block : orderBlocks(function, loops)) {
    closeLoops(block);
    if (loops.isLoopHeader(block))
      open.emplace_back(loops.getLoopFor(block), next);
    plan(*block);
  }
  closeLoops(nullptr);
  if (next != first)
    functionsThatMeet.insert(&function);
}

} // namespace

Meetings planMeetings(Function &kernel,
                      function_ref<bool(const Instruction &)> isForWave) {
  Planner planner(isForWave);
  CallGraph graph(*kernel.getParent());
  for (CallGraphNode *node : post_order(graph[&kernel]))
    if (Function *function = node->getFunction();
        function && !function->isDeclaration())
      planner.plan(*function);
  return std::move(planner.meetings);
}

} // namespace tilewright::simulator::amd
