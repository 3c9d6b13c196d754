//===- OrderGlobal.cpp - Keep global accesses in program order ------------===//
//
// Expects: tiles have layouts; waits and other barriers are placed.
// Ensures: accesses through one argument take effect in the order written,
// whichever threads make them, and an atomic's ordering covers all threads.
//
// We walk forward with the accesses made since the last barrier, as the pass
// for shared memory does. A thread's own accesses are ordered already, so a
// kernel that updates a tile in place gets no barrier.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/GlobalRaces.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_ORDERGLOBAL
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
/// An access, and the outermost loop that has gone round since, or null.
using Recent = SetVector<std::pair<Operation *, Operation *>>;

/// A copy reads until the wait that precedes the next store.
struct State {
  Recent complete, copying;

  bool merge(const State &other) {
    bool changed = complete.set_union(other.complete);
    return copying.set_union(other.copying) || changed;
  }
};

class Orderer {
public:
  explicit Orderer(bool isCluster) : isCluster(isCluster) {}

  void walk(Block &block, State &state) {
    for (Operation &op : block) {
      if (ordersGlobalLoads(&op))
        state.complete.set_union(std::exchange(state.copying, {}));
      if (needsBarrier(&op, state.complete)) {
        OpBuilder builder(&op);
        if (isCluster)
          gpu::ClusterBarrierOp::create(builder, op.getLoc(),
                                        gpu::Publishes::everything);
        else
          gpu::BarrierOp::create(builder, op.getLoc());
        state.complete.clear();
      }
      if (ordersProgram(&op))
        state.complete.clear();
      else if (auto wait = dyn_cast<gpu::CopyWaitOp>(op);
               wait && !wait.getPending())
        state.complete.set_union(std::exchange(state.copying, {}));
      else if (getGlobalPointer(&op))
        (isa<gpu::AsyncCopyOp>(op) ? state.copying : state.complete)
            .insert({&op, nullptr});
      else if (isa<LoopLikeOpInterface>(op))
        walkLoop(&op, state);
      else if (auto branch = dyn_cast<scf::IfOp>(op))
        walkBranch(branch, state);
      else if (auto roles = dyn_cast<gpu::RolesOp>(op))
        walkRoles(roles, state);
    }
  }

private:
  bool ordersProgram(Operation *op) const {
    if (auto barrier = dyn_cast<gpu::ClusterBarrierOp>(op))
      return barrier.getPublishes() == gpu::Publishes::everything;
    return isa<tile::BarrierOp>(op) || (!isCluster && isa<gpu::BarrierOp>(op));
  }

  bool conflict(Operation *earlier, Operation *later, Operation *repeated) {
    auto first = dyn_cast<tile::AtomicOp>(earlier);
    auto second = dyn_cast<tile::AtomicOp>(later);
    // The first thread makes every scalar store and atomic.
    auto isFirstThread = [](Operation *op) {
      return !isa<tile::LoadOp>(op) &&
             !isa<TensorType>(getGlobalPointer(op).getType());
    };
    if ((first && first.acquires()) || (second && second.releases()))
      return !isFirstThread(earlier) || !isFirstThread(later);
    return races.mayRace(earlier, later, repeated);
  }

  /// A conflict inside a loop with an access before it is settled outside.
  bool needsBarrier(Operation *op, const Recent &recent) {
    // A spare barrier keeps the time linear in the length of a huge kernel. It
    // comes early for a loop, so as to stay outside.
    bool isLoop = isa<LoopLikeOpInterface>(op);
    size_t mostRecent = isLoop ? 512 : 1024;
    auto check = [&](Operation *later) {
      return getGlobalPointer(later) &&
             (recent.size() >= mostRecent ||
              llvm::any_of(recent, [&](auto entry) {
                return conflict(entry.first, later, entry.second);
              }));
    };
    if (!isLoop)
      return check(op);
    return op
        ->walk([&](Operation *inner) {
          return check(inner) ? WalkResult::interrupt() : WalkResult::advance();
        })
        .wasInterrupted();
  }

  void walkBranch(scf::IfOp branch, State &state) {
    State otherwise = state;
    walk(*branch.thenBlock(), state);
    if (Block *block = branch.elseBlock())
      walk(*block, otherwise);
    state.merge(otherwise);
  }

  /// All warps meet before and after. In between, the user orders the roles.
  void walkRoles(gpu::RolesOp roles, State &state) const {
    state.complete.clear();
    for (Region &role : roles->getRegions()) {
      State own;
      Orderer(isCluster && roles.getChosen()).walk(role.front(), own);
    }
  }

  void walkLoop(Operation *loop, State &state) {
    // Each trip of a persistent kernel is another program.
    if (loop->hasAttr(gpu::persistentAttrName))
      return walk(loop->getRegion(0).front(), state);
    auto repeat = [&](Recent &recent) {
      for (auto [op, repeated] : recent.takeVector())
        recent.insert({op, loop->isAncestor(op) &&
                                   (!repeated || loop->isAncestor(repeated))
                               ? loop
                               : repeated});
    };
    State head = state;
    for (bool changed = true; changed;) {
      State next = head;
      for (Region &region : loop->getRegions()) {
        walk(region.front(), next);
        state.merge(next);
      }
      repeat(next.complete);
      repeat(next.copying);
      changed = head.merge(next);
    }
  }

  bool isCluster;
  GlobalRaces races;
};

struct OrderGlobal : tilewright::impl::OrderGlobalBase<OrderGlobal> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine || failed(verifyLayouts(getOperation(), *machine)))
      return signalPassFailure();
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>()) {
      State state;
      Orderer(machine->ctaBits > 0).walk(kernel.front(), state);
    }
  }
};
} // namespace
