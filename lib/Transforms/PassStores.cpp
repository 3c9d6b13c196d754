//===- PassStores.cpp - Let a loop's loads pass its stores ----------------===//
//
// Expects: dots are MMAs, and each loop with one has its stages.
// Ensures: in a matrix loop that could load ahead but for its stores, these are
// marked as unread, and the recipe assumes their arrays to be apart from all
// that the kernel reads. A loop gets no marks unless they set it free.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "tilewright/Analysis/Arrays.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/LaunchValues.h"
#include "tilewright/Planning/Schedule.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_PASSSTORES
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static bool canBePassed(Operation *op, const ArrayUses &uses) {
  auto atomic = dyn_cast<tile::AtomicOp>(op);
  return (atomic ? !atomic.acquires() && !atomic.releases()
                 : isa<tile::StoreOp>(op)) &&
         llvm::all_of(findRoots(op), [&](Value root) {
           return root && !uses.reads.contains(root);
         });
}

static bool loadsTiles(scf::ForOp loop) {
  return llvm::any_of(loop.getOps<tile::LoadOp>(), [](tile::LoadOp load) {
    return tile::getShape(load.getType()).size() > 1;
  });
}

static void passStores(func::FuncOp kernel) {
  // Each pair of arrays costs every launch a check.
  constexpr size_t mostArrays = 32;
  std::optional<ArrayUses> uses;
  kernel.walk([&](scf::ForOp loop) {
    if (getStages(loop) < 2 || !loadsTiles(loop) ||
        !isInInnermostProduct(loop.getBody()->getTerminator()) ||
        getLoadLead(loop))
      return;
    SmallVector<Operation *> obstacles;
    loop.walk([&](Operation *op) {
      if (ordersGlobalLoads(op))
        obstacles.push_back(op);
    });
    if (!uses)
      uses.emplace(kernel);
    if (uses->reads.contains(Value()) ||
        uses->reads.size() + uses->writes.size() > mostArrays ||
        !llvm::all_of(obstacles,
                      [&](Operation *op) { return canBePassed(op, *uses); }))
      return;
    for (Operation *store : obstacles) {
      store->setAttr(gpu::unreadAttrName, UnitAttr::get(store->getContext()));
      for (Value written : findRoots(store))
        for (Value read : llvm::make_first_range(uses->reads))
          assumeAtLaunch(store, "passing-stores", spellApart(read, written));
    }
    emitRemark(loop.getLoc(), "this loop's loads may pass its stores, in a "
                              "launch whose arrays are apart");
  });
}

namespace {
struct PassStores : tilewright::impl::PassStoresBase<PassStores> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<func::FuncOp>(), passStores);
  }
};
} // namespace
