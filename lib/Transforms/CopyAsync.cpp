//===- CopyAsync.cpp - Load matrix operands straight into buffers ---------===//
//
// Expects: dots are MMAs; loads have their `access`.
// Ensures: a load that would be stored to a buffer is an asynchronous copy into
// it, if its vectors allow one. So is a load that reaches an MMA's operand
// through arithmetic, where that lets a loop start it early. Other readers of
// the tile get it from the buffer, just before the first of them. The copy
// engine takes the loads that are marked as boxes, and only stores keep marks.
//
// On a target that tailors its loops, a load that no copy can make still gets a
// buffer, and a store to it, so that its loop can start it early.
//===----------------------------------------------------------------------===//

#include "Boxes.h"
#include "Buffers.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/LayoutPlan.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Planning/Schedule.h"
#include "tilewright/Planning/SharedCopy.h"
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
  if (Value other = load.getOther(); other && !matchPattern(other, m_Zero()) &&
                                     !matchPattern(other, m_PosZeroFloat()))
    return false;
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
  return target.minAsyncCopyBytes &&
         access.elementBytes << vector.size() >= target.minAsyncCopyBytes &&
         (!target.copiesByWarp ||
          getLanesSideBySide(box, buffer, access.elementBytes, target));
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

/// The layout in which an MMA takes `tile`, if that is all that becomes of it.
static std::optional<Layout> findReader(Value tile) {
  if (!tile.hasOneUse())
    return std::nullopt;
  OpOperand *use = &*tile.use_begin();
  Operation *user = use->getOwner();
  if (!isa<tile::PermuteOp, gpu::MmaOp>(user))
    return std::nullopt;
  for (const LayoutSite &site : getLayoutSites(user)) {
    if (site.ports.back().use != use)
      continue;
    if (std::optional<Layout> layout =
            site.fixed ? site.fixed : findReader(user->getResult(0)))
      return site.toPort(*layout, site.ports.back());
  }
  return std::nullopt;
}

static SharedLayout chooseBuffer(tile::LoadOp load,
                                 const gpu::Machine &machine) {
  const Target &target = machine.target;
  Box box = gpu::getBox(load.getType());
  GlobalAccess access =
      getGlobalAccess(load.getPointer(), load.getAccessAttr());
  if (!target.tailorsLoops) {
    SharedLayout swizzled = chooseOperandBuffer(
        box, access.axis, access.elementBytes, box.span(access.axis));
    // Packed scales have too few rows for the engine to swizzle.
    SharedLayout plain =
        SharedLayout::inRows(box, access.axis, box.span(access.axis));
    bool isPacked =
        box.rank() > 2 && !getBox(load, swizzled) && getBox(load, plain);
    return isPacked ? plain : swizzled;
  }
  // Whatever computes an operand reads it much as an MMA would: down its rows.
  unsigned across = access.axis == 0 ? box.rank() - 1 : access.axis - 1;
  Layout reader = findReader(load).value_or(
      getCoalescedLayout(box, {across, 1, 1, access.elementBytes}, target,
                         machine.warpBits, false)
          .gathered(box.mask(access.axis)));
  return chooseBufferFor(reader, access.axis, access.elementBytes, target);
}

/// The buffer for a tile that passes through registers. Where the MMA's lanes
/// run along the array's rows and no load transposes, each thread loads a block
/// of several rows, and stores its columns.
static SharedLayout chooseStagingBuffer(tile::LoadOp load,
                                        const gpu::Machine &machine) {
  const Target &target = machine.target;
  SharedLayout buffer = chooseBuffer(load, machine);
  std::optional<Layout> reader = findReader(load);
  GlobalAccess access =
      getGlobalAccess(load.getPointer(), load.getAccessAttr()).atBest();
  if (!reader || load->hasAttr(gpu::layoutAttrName) ||
      planSharedCopy(*reader, buffer, access.elementBytes, Direction::Load,
                     target)
          .elements.size())
    return buffer;
  const Box &box = reader->box();
  Point free =
            reader->registerMask() & box.wholeBits() & ~box.mask(access.axis),
        block = 0;
  unsigned threadBits =
      target.laneBits() + machine.warpBits + llvm::Log2_32(access.width);
  for (unsigned bits = 0; free && threadBits + bits < box.bits() &&
                          access.elementBytes << bits < target.vectorBytes;
       ++bits) {
    block |= free & -free;
    free &= free - 1;
  }
  Layout layout =
      getCoalescedLayout(box.squeezed(block), access, target, machine.warpBits,
                         true)
          .mapped(box.squeeze(block).transposed(box.squeezed(block).bits()),
                  box);
  load->setAttr(gpu::layoutAttrName,
                gpu::LayoutAttr::get(load.getContext(), layout));
  return planConversion(layout, *reader, access.elementBytes, INT32_MAX, target)
      .buffer;
}

static void createCopy(OpBuilder &builder, tile::LoadOp load,
                       gpu::AllocOp alloc, const Target &target) {
  if (gpu::BoxPointersOp box = getBox(load, alloc.getType().getLayout())) {
    gpu::BoxCopyOp::create(builder, load.getLoc(), box.getMap(),
                           box.getCoordinates(), box.getOffsets(), alloc,
                           Value());
    emitRemark(load.getLoc(), target.getEngineName()) << " makes this load";
    return;
  }
  if (load.getPointer().getDefiningOp<gpu::BoxPointersOp>())
    emitRemark(load.getLoc(), target.getEngineName())
        << " does not make this load: it cannot fill the buffer that the "
           "product needs";
  auto copy =
      gpu::AsyncCopyOp::create(builder, load.getLoc(), load.getPointer(), alloc,
                               load.getMask(), load.getAccessAttr());
  if (Attribute near = load->getAttr(gpu::nearAttrName))
    copy->setAttr(gpu::nearAttrName, near);
}

static void rewrite(tile::LoadOp load, const gpu::Machine &machine) {
  const Target &target = machine.target;
  if (!isa<TensorType>(load.getType()) || !load.getAccess() ||
      load.getIsVolatile() || load.getCache() == tile::CacheModifier::cv)
    return;

  OpBuilder builder(load);
  gpu::AllocOp alloc;
  bool isStaged = false;
  if (gpu::SharedStoreOp store = findStore(load, target)) {
    alloc = getAlloc(store.getBuffer());
    if (load->isBeforeInBlock(alloc) && alloc->getBlock() == load->getBlock())
      alloc->moveBefore(load);
    store.erase();
  } else {
    auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
    bool startsEarly = loop && getLoadLead(loop);
    // In a cluster it is not yet known which CTA will want each element.
    if (machine.ctaBits || !feedsMma(load, startsEarly))
      return;
    SharedLayout layout = chooseBuffer(load, machine);
    isStaged = !canCopy(load, layout, target);
    if (isStaged &&
        (!target.tailorsLoops || !loop || getStages(loop) < 2 ||
         llvm::any_of(load->getUsers(), llvm::IsaPred<gpu::SharedStoreOp>)))
      return;
    alloc = createBuffer(
        builder, load.getLoc(),
        gpu::BufferType::get(getElementTypeOrSelf(load.getType()),
                             isStaged ? chooseStagingBuffer(load, machine)
                                      : layout));
  }
  if (isStaged)
    gpu::SharedStoreOp::create(builder, load.getLoc(),
                               builder.clone(*load)->getResult(0), alloc);
  else
    createCopy(builder, load, alloc, target);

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
