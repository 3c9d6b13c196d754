//===- OpenAccesses.h - Accesses that nothing has ordered yet ---*- C++ -*-===//
//
// A forward walk over structured control flow that knows, before each op, which
// accesses to shared memory are in flight, and which are complete but have met
// no barrier. Loop bodies are walked again until no new access reaches their
// head. Slots of a ring are followed round the loop that advances its index.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_OPENACCESSES_H
#define TILEWRIGHT_ANALYSIS_OPENACCESSES_H

#include "tilewright/Analysis/MemoryAccesses.h"

namespace tilewright {

struct OpenAccess {
  /// A write that one CTA's barrier has ordered is `Local`: others cannot see
  /// it.
  enum State : uint8_t { Copying, Multiplying, Complete, Local };

  SharedAccess access;
  State state;
  /// In flight: the fewest groups that can be queued behind its own, so the
  /// most that a wait for it may leave pending. -1 before a copy's commit.
  int age = 0;
};

class OpenAccesses {
public:
  /// Called before each op, perhaps several times. It may put waits and
  /// barriers before the op, and has to `apply` those itself.
  using Visitor = llvm::function_ref<void(mlir::Operation *, OpenAccesses &)>;

  static void walk(mlir::func::FuncOp function, Visitor visit);

  llvm::ArrayRef<OpenAccess> get() const { return entries; }
  /// Steps over an op that has no regions to run.
  void apply(mlir::Operation *op);
  /// As after a barrier that orders everything.
  void forgetComplete();

private:
  void walk(mlir::Block &block, Visitor visit);
  void walk(mlir::scf::ForOp loop, Visitor visit);
  void walk(mlir::scf::WhileOp loop, Visitor visit);
  void walk(mlir::scf::IfOp branch, Visitor visit);
  void walk(gpu::RolesOp roles, Visitor visit);

  /// Each returns whether it learnt something new.
  bool add(const OpenAccess &entry);
  bool merge(const OpenAccesses &other);
  void update(llvm::function_ref<void(OpenAccess &)> change);
  void forgetSlotsDefinedIn(mlir::Operation *op);

  void passBarrier(bool publishes);

  llvm::SmallVector<OpenAccess> entries;
  struct Kernel {
    /// The buffers that other CTAs reach, and those that the copy engine reads.
    llvm::SetVector<mlir::Operation *> reachedRemotely, storedFrom;
  };
  std::shared_ptr<Kernel> kernel;
};

/// The carried value of `loop` that starts as the access's slot index and steps
/// once round its ring in each iteration, or null.
mlir::BlockArgument getRingCounter(mlir::scf::ForOp loop,
                                   const SharedAccess &access);

/// Whether an op inside `loop` conflicts with `access`, made before the loop,
/// other than by coming round to its slot. Such a conflict is better settled
/// once, outside.
bool conflictsInside(
    mlir::Operation *loop, const SharedAccess &access,
    llvm::function_ref<bool(const SharedAccess &inner)> counts = nullptr);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_OPENACCESSES_H
