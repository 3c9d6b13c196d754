//===- ChooseBoxes.cpp - Which boxes the copy engine may move -------------===//
//
// Expects: dots are MMAs.
// Ensures: pointers are marked as a box only for loads that the engine may
// make. The engine stores the boxes of a kernel that has asynchronous MMAs,
// whose results pass through shared memory in any case.
//
// The engine's accesses are not ordered with the threads' own. So it takes only
// an array that the kernel just reads, or that one store alone touches, and
// only in a kernel that does not synchronise through global memory.
//===----------------------------------------------------------------------===//

#include "Boxes.h"
#include "Buffers.h"
#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Planning/TensorCopy.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace tilewright {
#define GEN_PASS_DEF_CHOOSEBOXES
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static constexpr int64_t unitBytes = 16, mostStoredBytes = int64_t{64} * 1024;

static bool synchronizes(Operation *op) {
  if (auto atomic = dyn_cast<tile::AtomicOp>(op))
    return atomic.acquires() || atomic.releases();
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return load.getIsVolatile();
  if (auto alloc = dyn_cast<gpu::AllocOp>(op))
    return alloc.getManual();
  return isa<tile::BarrierOp, gpu::RolesOp, gpu::CopyCommitOp, gpu::CopyWaitOp>(
             op) ||
         (isa<tile::InlineAsmOp, tile::ExternCallOp>(op) &&
          !isMemoryEffectFree(op));
}

/// The launch works out each map, even one in a branch that guards a division.
static bool mayDivideByZero(Operation *map) {
  SetVector<Operation *> ops;
  ops.insert(map);
  for (size_t i = 0; i < ops.size(); ++i) {
    if (isa<arith::DivSIOp, arith::RemSIOp>(ops[i]) &&
        !matchPattern(ops[i]->getOperand(1), m_NonZero()))
      return true;
    for (Value operand : ops[i]->getOperands())
      if (Operation *source = operand.getDefiningOp())
        ops.insert(source);
  }
  return false;
}

/// The ops that use the array of `box` other than to compute pointers.
static SetVector<Operation *> getAccesses(gpu::BoxPointersOp box) {
  Value base = box.getMap().getDefiningOp()->getOperand(0);
  while (isa_and_nonnull<tile::AddPtrOp, tile::PtrCastOp>(base.getDefiningOp()))
    base = base.getDefiningOp()->getOperand(0);
  SetVector<Value> pointers;
  SetVector<Operation *> accesses;
  pointers.insert(base);
  for (size_t i = 0; i < pointers.size(); ++i)
    for (Operation *user : pointers[i].getUsers())
      if (isa<tile::AddPtrOp, tile::PtrCastOp, tile::SplatOp, tile::BroadcastOp,
              tile::ReshapeOp, gpu::BoxPointersOp>(user))
        pointers.insert(user->getResult(0));
      else if (!isa<gpu::MakeMapOp, tile::CheckHintOp>(user))
        accesses.insert(user);
  return accesses;
}

/// The engine takes no negative coordinate, and clips a row only at whole
/// units.
static Value canStoreNow(ImplicitLocOpBuilder &b, gpu::BoxPointersOp box,
                         int64_t bytes) {
  Value zero = arith::ConstantIntOp::create(b, 0, 32), signs = zero;
  for (Value coordinate : box.getCoordinates())
    signs = b.createOrFold<arith::OrIOp>(signs, coordinate);
  Value rest = b.createOrFold<arith::AndIOp>(
      box.getMap().getDefiningOp<gpu::MakeMapOp>().getShape().back(),
      arith::ConstantIntOp::create(b, unitBytes / bytes - 1, 32));
  return b.createOrFold<arith::AndIOp>(
      b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sge, signs, zero),
      b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, rest, zero));
}

static void storeBox(tile::StoreOp store, gpu::BoxPointersOp box) {
  Type tile = store.getValue().getType();
  Box shape = gpu::getBox(tile);
  unsigned last = shape.rank() - 1, bytes = tile::getElementBytes(tile);
  auto type = gpu::BufferType::get(
      getElementTypeOrSelf(tile),
      chooseOperandBuffer(shape, last, bytes, shape.span(last)));
  if (type.getBytes() > mostStoredBytes || !box.getOffsets().empty() ||
      !canCopyBox(box.getMap(), type))
    return;
  ImplicitLocOpBuilder b(store.getLoc(), store);
  gpu::AllocOp buffer = createBuffer(b, store.getLoc(), type);
  gpu::SharedStoreOp::create(b, store.getValue(), buffer);
  auto branch =
      scf::IfOp::create(b, canStoreNow(b, box, bytes), /*withElseRegion=*/true);
  // Another trip may write the same elements, by either branch.
  bool repeats = store->getParentOfType<LoopLikeOpInterface>();
  b.setInsertionPoint(branch.thenYield());
  if (repeats)
    gpu::TmaStoreWaitOp::create(b, 0, /*written=*/true);

  gpu::TmaStoreOp::create(b, box.getMap(), box.getCoordinates(), buffer,
                          Value(), nullptr);
  gpu::TmaStoreWaitOp::create(b, 0, /*written=*/false);
  store->moveBefore(branch.elseYield());
  b.setInsertionPoint(store);
  if (repeats) {
    gpu::TmaStoreWaitOp::create(b, 0, /*written=*/true);
    gpu::BarrierOp::create(b);
  }
  store.getValueMutable().assign(
      gpu::SharedLoadOp::create(b, tile, buffer, Value()));
  b.setInsertionPointAfter(store);
  if (repeats)
    gpu::AsyncFenceOp::create(b, /*global=*/true);
}

namespace {
struct ChooseBoxes : tilewright::impl::ChooseBoxesBase<ChooseBoxes> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    bool allowed = machine->target.copiesTensors && !machine->ctaBits,
         multiplies = false;
    SmallVector<gpu::BoxPointersOp> boxes, declined;
    getOperation().walk([&](Operation *op) {
      allowed &= !synchronizes(op);
      multiplies |= isAsyncMma(op);
      if (auto box = dyn_cast<gpu::BoxPointersOp>(op))
        boxes.push_back(box);
    });
    for (gpu::BoxPointersOp box : boxes) {
      SetVector<Operation *> accesses;
      if (auto map = box.getMap().getDefiningOp<gpu::MakeMapOp>();
          allowed && map && !mayDivideByZero(map))
        accesses = getAccesses(box);
      auto store =
          accesses.size() == 1 ? dyn_cast<tile::StoreOp>(accesses[0]) : nullptr;
      if (stores && multiplies && store && store.getPointer() == box)
        storeBox(store, box);
      if (!loads || accesses.empty() ||
          !llvm::all_of(accesses, llvm::IsaPred<tile::LoadOp>))
        declined.push_back(box);
    }
    llvm::for_each(declined, dropBox);
  }
};
} // namespace
