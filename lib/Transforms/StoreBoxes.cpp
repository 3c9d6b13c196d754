//===- StoreBoxes.cpp - Store tiles with the copy engine ------------------===//
//
// Expects: only stores that the engine may make have their pointers marked.
// Ensures: no mark is left.
//
// Without roles, a tile goes through a buffer that is free again at once. A
// role's rings leave little room, and it has the next tile to get on with. So
// it keeps one buffer, sends the tile in rounds if that is too small, and waits
// for a round only when it needs the buffer again.
//
// One branch has all the rounds of a tile that the threads must store, so that
// their pointers take no registers on the usual path.
//===----------------------------------------------------------------------===//

#include "Boxes.h"
#include "Buffers.h"
#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Planning/TensorCopy.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright {
#define GEN_PASS_DEF_STOREBOXES
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static constexpr int64_t unitBytes = 16, rowBytes = 128,
                         mostStoredBytes = int64_t{64} * 1024;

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

/// The whole tile, or its largest window within `budget`. Columns are cut
/// first, since each warp then has a share in every round. CTAs differ in the
/// bits of `shared`, and their axes stay whole.
static Box chooseWindow(Box box, Point shared, int64_t bytes, int64_t budget) {
  constexpr int64_t leastRows = 8;
  const Box whole = box;
  budget <<= llvm::popcount(shared);
  for (unsigned axis = box.rank(); axis-- > 0;) {
    if (shared & whole.mask(axis))
      continue;
    int64_t least = axis + 1 == box.rank() ? rowBytes / bytes : leastRows;
    while (box.numElements() * bytes > budget &&
           llvm::isPowerOf2_64(box.extent(axis)) && box.extent(axis) > least)
      box = box.withExtent(axis, box.extent(axis) / 2);
  }
  return box;
}

static SmallVector<SmallVector<int64_t>> getOrigins(const Box &whole,
                                                    const Box &window) {
  SmallVector<SmallVector<int64_t>> origins(1,
                                            SmallVector<int64_t>(whole.rank()));
  for (unsigned axis = 0; axis < whole.rank(); ++axis)
    for (size_t i = 0; i < origins.size(); ++i)
      if (origins[i][axis] + window.extent(axis) < whole.extent(axis))
        origins.emplace_back(SmallVector<int64_t>(origins[i]))[axis] +=
            window.extent(axis);
  return origins;
}

/// Whether another trip of the same program may write the same elements.
static bool repeats(Operation *op) {
  auto loop = op->getParentOfType<LoopLikeOpInterface>();
  return loop && !loop->hasAttr(gpu::persistentAttrName);
}

/// A copy of the arithmetic on indices that gives `tile`, so that a branch
/// which is not taken pays nothing for it.
static Value recompute(OpBuilder &b, Value tile,
                       const SetVector<Operation *> &recomputable,
                       IRMapping &copies) {
  Operation *op = tile ? tile.getDefiningOp() : nullptr;
  if (!op || !recomputable.contains(op))
    return tile;
  if (!copies.contains(tile)) {
    for (Value operand : op->getOperands())
      recompute(b, operand, recomputable, copies);
    b.clone(*op, copies);
  }
  return copies.lookup(tile);
}

/// `mask`, which may be null, in a window alone.
static Value restrictMask(ImplicitLocOpBuilder &b, Value mask, Type tile,
                          const Box &window, ArrayRef<int64_t> origin) {
  Type type = tile::getMaskType(tile);
  for (auto [axis, extent] : llvm::enumerate(tile::getShape(type))) {
    if (extent == window.extent(axis))
      continue;
    SmallVector<int64_t> shape(window.rank(), 1);
    shape[axis] = extent;
    auto line = RankedTensorType::get(extent, b.getI32Type());
    Value inside = arith::CmpIOp::create(
        b, arith::CmpIPredicate::ult,
        tile::ArangeOp::create(b, line, -origin[axis]),
        tile::SplatOp::create(
            b, line, arith::ConstantIntOp::create(b, window.extent(axis), 32)));
    inside = tile::BroadcastOp::create(
        b, type,
        tile::ReshapeOp::create(b, RankedTensorType::get(shape, b.getI1Type()),
                                inside));
    mask = mask ? arith::AndIOp::create(b, mask, inside) : inside;
  }
  return mask;
}

namespace {
/// The rounds in which a store's tile passes through a buffer.
struct Rounds {
  tile::StoreOp store;
  gpu::BoxPointersOp box;
  gpu::AllocOp buffer;
  Box window;
  /// Whether the engine may still be reading an earlier tile from the buffer.
  bool isKept;

  /// Fills the buffer for each round, and then calls `send`.
  void forEach(ImplicitLocOpBuilder &b,
               function_ref<void(ArrayRef<int64_t>, bool isFirst)> send) {
    Box whole = gpu::getBox(store.getValue().getType());
    bool isFirst = true;
    for (ArrayRef<int64_t> origin : getOrigins(whole, window)) {
      if (isKept || !isFirst)
        gpu::TmaStoreWaitOp::create(b, 0, /*written=*/false);
      gpu::SharedStoreOp::create(b, store.getValue(), buffer,
                                 window == whole ? ArrayRef<int64_t>()
                                                 : origin);
      if (isFirst && repeats(store))
        gpu::TmaStoreWaitOp::create(b, 0, /*written=*/true);
      send(origin, std::exchange(isFirst, false));
    }
  }

  void storeByEngine(ImplicitLocOpBuilder &b) {
    forEach(b, [&](ArrayRef<int64_t> origin, bool) {
      SmallVector<Value> coordinates = box.getCoordinates();
      for (auto [coordinate, start] :
           llvm::zip(llvm::reverse(coordinates), llvm::reverse(origin)))
        coordinate = b.createOrFold<arith::AddIOp>(
            coordinate, arith::ConstantIntOp::create(b, start, 32));
      auto copy = gpu::TmaStoreOp::create(b, box.getMap(), coordinates, buffer,
                                          Value(), nullptr);
      if (Attribute unread = store->getAttr(gpu::unreadAttrName))
        copy->setAttr(gpu::unreadAttrName, unread);
    });
  }

  void storeByThreads(ImplicitLocOpBuilder &b) {
    SetVector<Operation *> recomputable =
        findRecomputable(store->getParentOfType<func::FuncOp>());
    IRMapping copies;
    Value pointers = recompute(b, box.getSource(), recomputable, copies),
          mask = recompute(b, store.getMask(), recomputable, copies);
    Type tile = store.getValue().getType();
    forEach(b, [&](ArrayRef<int64_t> origin, bool isFirst) {
      if (isFirst && repeats(store))
        gpu::BarrierOp::create(b);
      Value inside = restrictMask(b, mask, tile, window, origin);
      Value value = gpu::SharedLoadOp::create(b, tile, buffer, Value(), origin);
      auto copy = cast<tile::StoreOp>(b.clone(*store));
      copy.getPointerMutable().assign(pointers);
      copy.getValueMutable().assign(value);
      if (inside)
        copy.getMaskMutable().assign(inside);
    });
    if (repeats(store))
      gpu::AsyncFenceOp::create(b, /*global=*/true);
  }
};
} // namespace

/// The shared memory that no buffer takes, if no second CTA could use it.
static int64_t findRoom(tile::StoreOp store) {
  std::optional<gpu::Machine> machine = gpu::Machine::around(store);
  if (!machine)
    return 0;
  int64_t used = 0;
  store->getParentOfType<func::FuncOp>().walk([&](gpu::AllocOp alloc) {
    if (!alloc.getType().isInTensorMemory())
      used += alloc.getType().getBytes() * alloc.getSlots();
  });
  int64_t room = machine->target.sharedBytes - used;
  return room < used ? std::min(room, mostStoredBytes) : 0;
}

namespace {
struct StoreBoxes : tilewright::impl::StoreBoxesBase<StoreBoxes> {
  using Base::Base;

  void runOnOperation() override {
    kept.clear();
    SmallVector<tile::StoreOp> stores;
    getOperation().walk([&](tile::StoreOp store) { stores.push_back(store); });
    budget = scratchBytes;
    if (fillsMemory && stores.size() == 1)
      budget = std::max(budget, findRoom(stores.front()));
    for (tile::StoreOp store : stores)
      if (auto box = store.getPointer().getDefiningOp<gpu::BoxPointersOp>())
        rewrite(store, box);
    getOperation().walk(dropBox);
  }

  /// A buffer that lives as long as the role.
  gpu::AllocOp keep(Block &role, gpu::BufferType type, Location loc) {
    gpu::AllocOp &buffer = kept[type];
    if (!buffer) {
      OpBuilder builder = OpBuilder::atBlockBegin(&role);
      buffer = gpu::AllocOp::create(builder, loc, type);
      builder.setInsertionPoint(role.getTerminator());
      gpu::TmaStoreWaitOp::create(builder, loc, 0, /*written=*/false);
      gpu::FreeOp::create(builder, loc, buffer);
    }
    return buffer;
  }

  void rewrite(tile::StoreOp store, gpu::BoxPointersOp box) {
    auto roles = store->getParentOfType<gpu::RolesOp>();
    Type tile = store.getValue().getType();
    unsigned bytes = tile::getElementBytes(tile);
    Box whole = gpu::getBox(tile);
    std::optional<gpu::Machine> machine = gpu::Machine::around(store);
    std::optional<BitMatrix> ctas = BitMatrix();
    if (machine && machine->ctaBits)
      ctas = findProductCtas(getOperation(), whole, machine->ctaBits);
    if (!ctas || (ctas->size() && repeats(store))) {
      emitRemark(store.getLoc(), "TMA does not make this store: a cluster's "
                                 "engines store only a product's tile, once");
      return;
    }
    Box window =
        roles ? chooseWindow(whole, ctas->outputMask(), bytes, budget) : whole;
    BitMatrix windowCtas = whole.mapTo(window).after(*ctas);
    unsigned last = whole.rank() - 1;
    auto type = gpu::BufferType::get(
        getElementTypeOrSelf(tile),
        gpu::hasMover(store)
            ? SharedLayout::inRows(window, last, unitBytes / bytes)
            : chooseOperandBuffer(window.squeezed(windowCtas.outputMask()),
                                  last, bytes, window.span(last))
                  .inCluster(window, windowCtas));
    StringRef engine = machine ? machine->target.getEngineName() : "TMA";
    if (type.getBytes() > mostStoredBytes ||
        (gpu::hasMover(store) && type.getShape() != window.shape()) ||
        !box.getOffsets().empty() || !canCopyBox(box.getMap(), type)) {
      emitRemark(store.getLoc(), engine)
          << " does not make this store: the tile fits no buffer that it can "
             "read";
      return;
    }
    emitRemark(store.getLoc(), engine) << " makes this store";

    ImplicitLocOpBuilder b(store.getLoc(), store);
    bool isKept =
        roles &&
        roles.getRoles().front().isAncestor(store->getParentRegion()) &&
        store->getParentOfType<LoopLikeOpInterface>();
    gpu::AllocOp buffer =
        isKept ? keep(roles.getRoles().front().front(), type, store.getLoc())
               : createBuffer(b, store.getLoc(), type);
    Rounds rounds{store, box, buffer, window, isKept};
    if (box.getMap().getDefiningOp<gpu::MakeMapOp>().getInferred()) {
      rounds.storeByEngine(b);
    } else {
      auto branch = scf::IfOp::create(b, canStoreNow(b, box, bytes),
                                      /*withElseRegion=*/true);
      b.setInsertionPoint(branch.thenYield());
      rounds.storeByEngine(b);
      b.setInsertionPoint(branch.elseYield());
      rounds.storeByThreads(b);
      b.setInsertionPointAfter(branch);
    }
    if (!isKept)
      gpu::TmaStoreWaitOp::create(b, 0, /*written=*/false);
    eraseWithSources(store);
  }

  DenseMap<Type, gpu::AllocOp> kept;
  int64_t budget = 0;
};
} // namespace
