//===- Deferral.cpp - Moving emitted code to where it is needed -----------===//
//
// Arithmetic may go anywhere before its first use. A read may too, as long as
// it passes only other reads and the op's own parts, which write no memory.
//
//===----------------------------------------------------------------------===//

#include "Deferral.h"

using namespace mlir;
using namespace tilewright;

Deferral::Deferral(Lowering &lowering, ArrayRef<Values> needs,
                   ArrayRef<Value> kept)
    : b(lowering.b), batches(2 * needs.size() + 1) {
  DenseMap<Operation *, size_t> wanted;
  for (auto [part, values] : llvm::enumerate(needs))
    for (Value value : values)
      wanted.try_emplace(value.getDefiningOp(), 2 * part + 1);
  DenseSet<Operation *> stays;
  for (Value value : kept)
    stays.insert(value.getDefiningOp());

  bool readsMove = true;
  for (Operation &op : llvm::reverse(*b.getInsertionBlock())) {
    bool reads = lowering.sharedReads.contains(&op);
    if (!reads && !isMemoryEffectFree(&op)) {
      readsMove = false;
      continue;
    }
    bool moves = !stays.contains(&op) && (readsMove || !reads);
    size_t batch = wanted.lookup_or(&op, batches.size() - 1);
    for (Operation *user : op.getUsers()) {
      moves &= places.contains(user);
      batch = std::min(batch, places.lookup(user));
    }
    if (!moves)
      continue;
    if (reads)
      batch -= batch % 2;
    places[&op] = batch;
    batches[batch].push_back(&op);
  }
}

void Deferral::emit(size_t batch) {
  for (Operation *op : llvm::reverse(batches[batch]))
    op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
}

bool Deferral::isComputedBy(unsigned part, Value value) const {
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<LLVM::InsertElementOp>(op))
    return isComputedBy(part, op->getOperand(0)) &&
           isComputedBy(part, op->getOperand(1));
  if (isa_and_nonnull<LLVM::BitcastOp, LLVM::ExtractElementOp,
                      LLVM::ExtractValueOp>(op))
    return isComputedBy(part, op->getOperand(0));
  return isa_and_nonnull<LLVM::PoisonOp>(op) ||
         places.lookup(op) == 2 * part + 1;
}
