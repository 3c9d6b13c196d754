//===- OpenAccesses.cpp - Accesses that nothing has ordered yet -----------===//

#include "tilewright/Analysis/OpenAccesses.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

static bool isRingCounter(scf::ForOp loop, BlockArgument carried,
                          gpu::AllocOp ring) {
  OpOperand *yielded = loop.getTiedLoopYieldedValue(carried);
  auto next =
      yielded ? yielded->get().getDefiningOp<gpu::NextSlotOp>() : nullptr;
  return next && next.getIndex() == carried &&
         next.getSlots() == ring.getSlots();
}

BlockArgument tilewright::getRingCounter(scf::ForOp loop,
                                         const SharedAccess &access) {
  for (auto [carried, start] :
       llvm::zip(loop.getRegionIterArgs(), loop.getInitArgs()))
    if (start == access.index && isRingCounter(loop, carried, access.alloc))
      return carried;
  return nullptr;
}

bool tilewright::conflictsInside(
    Operation *loop, const SharedAccess &access,
    function_ref<bool(const SharedAccess &)> counts) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  if (counted && getRingCounter(counted, access))
    return false;
  WalkResult result = loop->walk([&](Operation *op) {
    for (const SharedAccess &inner : getSharedAccesses(op))
      if (inner.conflictsWith(access) && (!counts || counts(inner)))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return result.wasInterrupted();
}

bool OpenAccesses::add(const OpenAccess &entry) {
  for (OpenAccess &known : entries) {
    if (known.access != entry.access || known.state != entry.state)
      continue;
    bool younger = entry.age < known.age;
    known.age = std::min(known.age, entry.age);
    return younger;
  }
  entries.push_back(entry);
  return true;
}

bool OpenAccesses::merge(const OpenAccesses &other) {
  bool changed = false;
  for (const OpenAccess &entry : other.entries)
    changed |= add(entry);
  return changed;
}

void OpenAccesses::update(function_ref<void(OpenAccess &)> change) {
  for (OpenAccess &entry : std::exchange(entries, {})) {
    change(entry);
    add(entry);
  }
}

void OpenAccesses::forgetSlotsDefinedIn(Operation *op) {
  update([&](OpenAccess &entry) {
    Value index = entry.access.index;
    if (index && op->isAncestor(index.getParentBlock()->getParentOp())) {
      entry.access.index = nullptr;
      entry.access.ahead = 0;
    }
  });
}

void OpenAccesses::forgetComplete() {
  llvm::erase_if(entries, [](const OpenAccess &entry) {
    return entry.state >= OpenAccess::Complete;
  });
}

void OpenAccesses::passBarrier(bool publishes) {
  llvm::erase_if(entries, [&](const OpenAccess &entry) {
    return entry.state >= OpenAccess::Complete && !entry.access.isRemote &&
           (publishes || !entry.access.writes ||
            !kernel->reachedRemotely.contains(entry.access.alloc));
  });
  update([](OpenAccess &entry) {
    if (entry.state == OpenAccess::Complete && !entry.access.isRemote)
      entry.state = OpenAccess::Local;
  });
}

void OpenAccesses::apply(Operation *op) {
  auto closeGroup = [&](OpenAccess::State queue) {
    for (OpenAccess &entry : entries)
      entry.age += entry.state == queue;
  };
  auto wait = [&](OpenAccess::State queue, int64_t pending) {
    update([&](OpenAccess &entry) {
      if (entry.state != queue || entry.age < pending)
        return;
      entry = {entry.access, OpenAccess::Complete};
      // Reading needs no barrier, but the engine may not lap a thread that
      // still waits.
      entry.access.writes &= !entry.access.isBox;
    });
    // Which slots or slices of a user's buffer the wait frees cannot be
    // followed, so it may be any.
    for (OpenAccess entry : llvm::to_vector(entries))
      if (entry.state == queue && entry.access.alloc &&
          entry.access.alloc.getManual())
        add({{.alloc = entry.access.alloc, .writes = entry.access.writes},
             OpenAccess::Complete});
  };
  auto start = [&](OpenAccess::State state, int age) {
    for (const SharedAccess &access : getSharedAccesses(op))
      add({access, state, age});
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case<gpu::AsyncCopyOp, gpu::BoxCopyOp>(
          [&](auto) { start(OpenAccess::Copying, -1); })
      .Case([&](gpu::CopyCommitOp) { closeGroup(OpenAccess::Copying); })
      .Case([&](gpu::CopyWaitOp it) {
        wait(OpenAccess::Copying, it.getPending());
      })
      .Case([&](gpu::MmaOp mma) {
        if (!mma.isAsync())
          return;
        closeGroup(OpenAccess::Multiplying);
        start(OpenAccess::Multiplying, 0);
      })
      // Each CTA of a pair hears of a product's end, so only its start is
      // remote.
      .Case([&](gpu::TensorMmaOp mma) {
        if (mma.getManual())
          return;
        closeGroup(OpenAccess::Multiplying);
        for (SharedAccess access : getSharedAccesses(op)) {
          access.isRemote = false;
          add({access, OpenAccess::Multiplying, 0});
        }
      })
      .Case([&](gpu::MmaWaitOp it) {
        wait(OpenAccess::Multiplying, it.getPending());
      })
      .Case([&](tile::BarrierOp) { forgetComplete(); })
      .Case([&](gpu::BarrierOp) { passBarrier(/*publishes=*/false); })
      .Case([&](gpu::ClusterBarrierOp it) {
        if (it.getPublishes() == gpu::Publishes::everything)
          forgetComplete();
        else if (it.getPublishes() == gpu::Publishes::shared)
          passBarrier(/*publishes=*/true);
      })
      .Case([&](gpu::ClusterWaitOp) {
        llvm::erase_if(entries, [](const OpenAccess &entry) {
          gpu::AllocOp alloc = entry.access.alloc;
          return entry.access.isLeader && alloc &&
                 gpu::isMbarrier(alloc.getType());
        });
      })
      // An mbarrier orders what the engine writes, and a wait what it reads.
      .Case<gpu::TmaLoadOp, gpu::TryCancelOp>([&](auto) {
        for (const SharedAccess &access : getSharedAccesses(op))
          if (!access.writes)
            add({access, OpenAccess::Complete});
      })
      .Case([&](gpu::TmaStoreWaitOp) {
        for (Operation *alloc : kernel->storedFrom)
          add({{.alloc = cast<gpu::AllocOp>(alloc), .isLeader = true},
               OpenAccess::Complete});
      })
      .Case<gpu::FreeOp, gpu::TmaStoreOp, gpu::TensorCopyOp>([](auto) {})
      .Default([&](Operation *) { start(OpenAccess::Complete, 0); });
}

void OpenAccesses::walk(func::FuncOp function, Visitor visit) {
  OpenAccesses none;
  none.kernel = std::make_shared<Kernel>();
  function.walk([&](Operation *op) {
    for (SharedAccess access : getSharedAccesses(op)) {
      if (access.isRemote)
        none.kernel->reachedRemotely.insert(access.alloc);
      if (access.alloc && isa<gpu::TmaStoreOp>(op))
        none.kernel->storedFrom.insert(access.alloc);
    }
  });
  for (Block &block : function.getBody())
    OpenAccesses(none).walk(block, visit);
}

void OpenAccesses::walk(Block &block, Visitor visit) {
  for (Operation &op : block) {
    visit(&op, *this);
    llvm::TypeSwitch<Operation *>(&op)
        .Case<scf::ForOp, scf::WhileOp, scf::IfOp, gpu::RolesOp>(
            [&](auto typed) { walk(typed, visit); })
        .Default([&](Operation *) { apply(&op); });
  }
}

void OpenAccesses::walk(scf::ForOp loop, Visitor visit) {
  update([&](OpenAccess &entry) {
    if (BlockArgument counter = getRingCounter(loop, entry.access))
      entry.access.index = counter;
  });
  for (bool changed = true; changed;) {
    OpenAccesses next = *this;
    next.walk(*loop.getBody(), visit);
    // The next iteration sees each slot one step nearer.
    next.update([&](OpenAccess &entry) {
      SharedAccess &access = entry.access;
      if (!access.index || loop.isDefinedOutsideOfLoop(access.index))
        return;
      auto counter = dyn_cast<BlockArgument>(access.index);
      unsigned slots = access.alloc.getSlots();
      if (counter && isRingCounter(loop, counter, access.alloc)) {
        access.ahead = (access.ahead + slots - 1) % slots;
      } else {
        access.index = nullptr;
        access.ahead = 0;
      }
    });
    changed = merge(next);
  }
  forgetSlotsDefinedIn(loop);
}

void OpenAccesses::walk(scf::WhileOp loop, Visitor visit) {
  OpenAccesses head = *this;
  for (bool changed = true; changed;) {
    *this = head;
    walk(*loop.getBeforeBody(), visit);
    OpenAccesses next = *this;
    next.walk(*loop.getAfterBody(), visit);
    next.forgetSlotsDefinedIn(loop);
    changed = head.merge(next);
  }
  forgetSlotsDefinedIn(loop);
}

void OpenAccesses::walk(scf::IfOp branch, Visitor visit) {
  OpenAccesses otherwise = *this;
  walk(*branch.thenBlock(), visit);
  if (Block *block = branch.elseBlock())
    otherwise.walk(*block, visit);
  merge(otherwise);
  forgetSlotsDefinedIn(branch);
}

void OpenAccesses::walk(gpu::RolesOp roles, Visitor visit) {
  forgetComplete();
  for (Region &role : llvm::drop_begin(roles.getRoles())) {
    OpenAccesses none;
    none.kernel = kernel;
    none.walk(role.front(), visit);
  }
  walk(roles.getRoles().front().front(), visit);
  forgetComplete();
  forgetSlotsDefinedIn(roles);
}
