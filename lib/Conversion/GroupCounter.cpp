//===- GroupCounter.cpp - Groups as phases of mbarriers -------------------===//

#include "GroupCounter.h"

#include "Lowering.h"

using namespace mlir;
using namespace tilewright;

GroupCounter::GroupCounter(Lowering &lowering, Value buffers)
    : lowering(lowering), ring(lowering.b.bitcast(lowering.getScalar(buffers),
                                                  lowering.b.getI32Type())),
      committed(lowering.declareCounter()), pending(lowering.declareCounter()),
      slots(buffers.getDefiningOp<gpu::AllocOp>().getSlots()),
      slotBytes(cast<gpu::BufferType>(buffers.getType()).getBytes()) {}

Value GroupCounter::read(Value variable) const {
  return LLVM::LoadOp::create(lowering.b, lowering.b.getI32Type(), variable);
}

SharedAddress GroupCounter::get(Value group) const {
  CodeBuilder &b = lowering.b;
  Value slot = b.with<LLVM::AndOp>(group, slots - 1);
  return {b.make<LLVM::AddOp>(ring, b.with<LLVM::MulOp>(slot, slotBytes)), 0};
}

void GroupCounter::close() const {
  CodeBuilder &b = lowering.b;
  for (Value variable : {committed, pending})
    LLVM::StoreOp::create(b, b.with<LLVM::AddOp>(read(variable), 1), variable);
}

/// In most loops LLVM can tell that one group is due, and drops all the tests.
void GroupCounter::wait(unsigned allowed) const {
  CodeBuilder &b = lowering.b;
  auto waitFor = [&](Value age) {
    Value group = b.make<LLVM::SubOp>(read(committed), age);
    lowering.units->waitForPhase(
        get(group), b.with<LLVM::AndOp>(b.with<LLVM::UDivOp>(group, slots), 1),
        nullptr);
  };
  Value count = read(pending);
  b.when(b.compare(LLVM::ICmpPredicate::ugt, count, allowed + 1), [&] {
    Block *body = b.addBlock(b.getI32Type()), *exit = b.addBlock();
    LLVM::BrOp::create(b, count, body);
    b.setInsertionPointToEnd(body);
    waitFor(body->getArgument(0));
    Value next = b.with<LLVM::SubOp>(body->getArgument(0), 1);
    LLVM::CondBrOp::create(
        b, b.compare(LLVM::ICmpPredicate::ugt, next, allowed + 1), body, next,
        exit, ValueRange());
    b.setInsertionPointToEnd(exit);
    return Values();
  });
  b.when(b.compare(LLVM::ICmpPredicate::ugt, count, allowed), [&] {
    waitFor(b.i32(allowed + 1));
    return Values();
  });
  LLVM::StoreOp::create(b, b.with<LLVM::UMinOp>(count, allowed), pending);
}
