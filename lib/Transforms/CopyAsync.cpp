//===- CopyAsync.cpp - Load matrix operands straight into buffers ---------===//
//
// Expects: dots are MMAs; loads have their `access`.
// Ensures: a load that would be stored to a buffer is an asynchronous copy into
// it, if its vectors allow one. So is a load that reaches an MMA's operand
// through arithmetic, where that lets a loop start it early. Other readers of
// the tile get it from the buffer, just before the first of them. The copy
// engine takes the loads that are marked as boxes, and only stores keep marks.
//===----------------------------------------------------------------------===//

#include "Boxes.h"
#include "Buffers.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/LayoutPlan.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Planning/Schedule.h"
#include "tilewright/Planning/TensorCopy.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace tilewright {
#define GEN_PASS_DEF_COPYASYNC
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// The box that `load` reads, if the copy engine can fill `buffer` with it.
static gpu::BoxPointersOp getBox(tile::LoadOp load,
                                 const SharedLayout &buffer) {
  auto box = load.getPointer().getDefiningOp<gpu::BoxPointersOp>();
  auto type =
      gpu::BufferType::get(getElementTypeOrSelf(load.getType()), buffer);
  return box && type.getShape() == tile::getShape(load.getType()) &&
                 canCopyBox(box.getMap(), type)
             ? box
             : nullptr;
}

/// Whether the engine, or copies of the target's narrowest size or more can
/// fill `buffer`.
static bool canCopy(tile::LoadOp load, const SharedLayout &buffer,
                    const Target &target) {
  if (getBox(load, buffer))
    return true;
  GlobalAccess access =
      getGlobalAccess(load.getPointer(), load.getAccessAttr());
  Box box = gpu::getBox(load.getType());
  // Copying single elements across the buffer's rows would clash in its banks.
  if (access.run > 1 &&
      !(buffer.contiguousBits(box).outputMask() & box.mask(access.axis)))
    return false;
  BitMatrix vector = getCommonBits(box, access, buffer);
  return access.elementBytes << vector.size() >= target.minAsyncCopyBytes;
}

/// The store that a copy can stand for: it follows the load with only other
/// buffers' bookkeeping in between.
static gpu::SharedStoreOp findStore(tile::LoadOp load, const Target &target) {
  for (Operation *op = load->getNextNode();
       isa<gpu::AllocOp, gpu::SharedStoreOp>(op); op = op->getNextNode()) {
    auto store = dyn_cast<gpu::SharedStoreOp>(op);
    if (!store || store.getValue() != load || !store.getOrigin().empty() ||
        isManual(store.getBuffer()) ||
        !store.getBuffer().getDefiningOp<gpu::AllocOp>())
      continue;
    gpu::BufferType type = store.getBuffer().getType();
    if (llvm::all_of_zip(type.getShape(), tile::getShape(load.getType()),
                         std::greater_equal<>()) &&
        canCopy(load, type.getLayout(), target))
      return store;
  }
  return nullptr;
}

/// Whether `value` becomes an operand of an MMA, through views alone or, with
/// `computed`, through arithmetic too.
static bool feedsMma(Value value, bool computed) {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      Operation *user = use.getOwner();
      if ((isa<gpu::MmaOp>(user) && use.getOperandNumber() != 2) ||
          (computed && isa<gpu::SharedStoreOp, gpu::TensorStoreOp>(user)))
        return true;
      if (isa<tile::PermuteOp, tile::ReshapeOp>(user) ||
          (computed &&
           (isa<tile::BroadcastOp, tile::DecodeOp, tile::JoinOp, tile::SplitOp>(
                user) ||
            user->hasTrait<OpTrait::Elementwise>())))
        reached.insert_range(user->getResults());
    }
  }
  return false;
}

static void rewrite(tile::LoadOp load, const gpu::Machine &machine) {
  const Target &target = machine.target;
  Value other = load.getOther();
  if (!isa<TensorType>(load.getType()) || !load.getAccess() ||
      load.getIsVolatile() || load.getCache() == tile::CacheModifier::cv ||
      (other && !matchPattern(other, m_Zero()) &&
       !matchPattern(other, m_PosZeroFloat())))
    return;

  OpBuilder builder(load);
  gpu::AllocOp alloc;
  gpu::SharedStoreOp store = findStore(load, target);
  if (store) {
    alloc = getAlloc(store.getBuffer());
    if (load->isBeforeInBlock(alloc) && alloc->getBlock() == load->getBlock())
      alloc->moveBefore(load);
    store.erase();
  } else {
    auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
    Box box = gpu::getBox(load.getType());
    unsigned axis = load.getAccess()->getAxis();
    SharedLayout layout = chooseOperandBuffer(
        box, axis, tile::getElementBytes(load.getType()), box.span(axis));
    // In a cluster it is not yet known which CTA will want each element.
    if (machine.ctaBits || !canCopy(load, layout, target) ||
        !feedsMma(load, loop && getLoadLead(loop)))
      return;
    alloc = createBuffer(
        builder, load.getLoc(),
        gpu::BufferType::get(getElementTypeOrSelf(load.getType()), layout));
  }
  if (gpu::BoxPointersOp box = getBox(load, alloc.getType().getLayout())) {
    gpu::BoxCopyOp::create(builder, load.getLoc(), box.getMap(),
                           box.getCoordinates(), box.getOffsets(), alloc,
                           Value());
    emitRemark(load.getLoc(), "TMA makes this load");
  } else {
    if (load.getPointer().getDefiningOp<gpu::BoxPointersOp>())
      emitRemark(load.getLoc(), "TMA does not make this load: it cannot fill "
                                "the buffer that the product needs");
    gpu::AsyncCopyOp::create(builder, load.getLoc(), load.getPointer(), alloc,
                             load.getMask(), load.getAccessAttr());
  }

  Operation *first = nullptr;
  for (Operation *user : load->getUsers()) {
    Operation *here = load->getBlock()->findAncestorOpInBlock(*user);
    if (!first || here->isBeforeInBlock(first))
      first = here;
  }
  if (first) {
    builder.setInsertionPoint(first);
    auto read = gpu::SharedLoadOp::create(builder, load.getLoc(),
                                          load.getType(), alloc, Value());
    keepAliveFor(alloc, read);
    load.replaceAllUsesWith(read.getResult());
  }
  eraseWithSources(load);
}

namespace {
struct CopyAsync : tilewright::impl::CopyAsyncBase<CopyAsync> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    SmallVector<tile::LoadOp> loads;
    if (machine->target.minAsyncCopyBytes)
      getOperation().walk([&](tile::LoadOp load) { loads.push_back(load); });
    for (tile::LoadOp load : loads)
      rewrite(load, *machine);

    getOperation().walk([](gpu::BoxPointersOp box) {
      if (llvm::none_of(box->getUsers(), llvm::IsaPred<tile::StoreOp>))
        dropBox(box);
    });
  }
};
} // namespace
