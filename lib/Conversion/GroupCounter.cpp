//===- GroupCounter.cpp - Groups as phases of mbarriers -------------------===//

#include "GroupCounter.h"

#include "Lowering.h"

using namespace mlir;
using namespace tilewright;

GroupCounter::GroupCounter(Lowering &lowering, Value buffers)
    : lowering(lowering), ring(lowering.b.bitcast(lowering.getScalar(buffers),
                                                  lowering.b.getI32Type())),
      committed(lowering.declareCounter()), awaited(lowering.declareCounter()),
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
  LLVM::StoreOp::create(b, b.with<LLVM::AddOp>(read(committed), 1), committed);
}

void GroupCounter::wait(unsigned pending) const {
  CodeBuilder &b = lowering.b;
  Block *test = b.addBlock(), *body = b.addBlock(), *exit = b.addBlock();
  LLVM::BrOp::create(b, test);
  b.setInsertionPointToEnd(test);
  Value group = read(awaited);
  Value open = b.make<LLVM::SubOp>(read(committed), group);
  LLVM::CondBrOp::create(b, b.compare(LLVM::ICmpPredicate::ugt, open, pending),
                         body, exit);
  b.setInsertionPointToEnd(body);
  Value round = b.with<LLVM::UDivOp>(group, slots);
  lowering.units->waitForPhase(get(group), b.with<LLVM::AndOp>(round, 1),
                               nullptr);
  LLVM::StoreOp::create(b, b.with<LLVM::AddOp>(group, 1), awaited);
  LLVM::BrOp::create(b, test);
  b.setInsertionPointToEnd(exit);
}
