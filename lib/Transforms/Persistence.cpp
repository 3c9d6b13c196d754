//===- Persistence.cpp - One CTA for many programs ------------------------===//
//
// Worker `w` of `n` runs the programs `w`, `w + n` and so on, counted with x
// first, which is the order in which the hardware would start them.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "Roles.h"

using namespace mlir;
using namespace tilewright;

Operation *tilewright::makePersistent(func::FuncOp kernel, bool marksPrograms) {
  assumeAtLaunch(kernel, "persistence",
                 "grid.x * grid.y * grid.z <= 1073741824");
  Block &block = kernel.front();
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(block.without_terminator()));
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &block);
  kernel->getParentOp()->setAttr(gpu::persistentAttrName, b.getUnitAttr());

  auto worker = gpu::WorkerOp::create(b);
  Value across = tile::NumProgramsOp::create(b, 0),
        down = tile::NumProgramsOp::create(b, 1);
  Value plane = arith::MulIOp::create(b, across, down);
  Value total =
      arith::MulIOp::create(b, plane, tile::NumProgramsOp::create(b, 2));
  auto loop =
      scf::ForOp::create(b, worker.getNumber(), total, worker.getCount());
  loop->setAttr(gpu::persistentAttrName, b.getUnitAttr());
  b.setInsertionPointToStart(loop.getBody());
  Value index = loop.getInductionVar();
  Operation *marker =
      marksPrograms ? gpu::CheckProgramOp::create(b, index) : nullptr;
  Value ids[] = {
      arith::RemUIOp::create(b, index, across),
      arith::RemUIOp::create(b, arith::DivUIOp::create(b, index, across), down),
      arith::DivUIOp::create(b, index, plane)};
  for (Operation *op : ops)
    op->moveBefore(loop.getBody()->getTerminator());
  loop.walk(
      [&](tile::ProgramIdOp id) { id.replaceAllUsesWith(ids[id.getAxis()]); });
  return marker;
}
