//===- LowerBoxMoves.cpp - Copies and prefetches by a mover ---------------===//
//
// A descriptor has the address of the box itself, and what is left of the array
// from there. Every warp issues every copy, as a null one if it has no part or
// the predicate is false, so that all warps count alike.
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using LLVM::ICmpPredicate;

static Value isInRange(CodeBuilder &b, Value coordinate, Value extent) {
  return b.make<LLVM::ICmpOp>(ICmpPredicate::ult, coordinate,
                              b.with<LLVM::SMaxOp>(extent, 0));
}

/// As an i64.
static Value getAddress(Lowering &lowering, gpu::MakeMapOp map,
                        ArrayRef<Value> coordinates) {
  CodeBuilder &b = lowering.b;
  Value elements = b.make<LLVM::SExtOp>(b.getI64Type(), coordinates.back());
  for (auto [coordinate, stride] : llvm::zip(coordinates, map.getStrides()))
    elements = b.make<LLVM::AddOp>(
        elements,
        b.make<LLVM::MulOp>(b.make<LLVM::SExtOp>(b.getI64Type(), coordinate),
                            lowering.getScalar(stride)));
  return b.make<LLVM::AddOp>(
      b.bitcast(lowering.getScalar(map.getBase()), b.getI64Type()),
      b.with<LLVM::MulOp>(elements, tile::getElementBytes(
                                        map.getBase().getType().getPointee())));
}

static Values getScalars(Lowering &lowering, ValueRange values) {
  return llvm::map_to_vector(
      values, [&](Value value) { return lowering.getScalar(value); });
}

/// Null, and refused, unless the op's map is one that a mover takes.
static gpu::MakeMapOp getMap(Lowering &lowering, Operation *op) {
  auto map = op->getOperand(0).getDefiningOp<gpu::MakeMapOp>();
  if (map && isa<gpu::TiledMapType>(map.getType()) && !map.getFillsNan() &&
      !map.getPadsNibbles())
    return map;
  lowering.refuse(op, "needs a plain tiled descriptor that pads with zeros: "
                      "TDM takes no other");
  return nullptr;
}

template <typename Op>
static void move(Lowering &lowering, Op op) {
  CodeBuilder &b = lowering.b;
  gpu::MakeMapOp map = getMap(lowering, op);
  gpu::BufferType type = op.getBuffer().getType();
  constexpr bool isStore = std::is_same_v<Op, gpu::TmaStoreOp>;
  llvm::Expected<BoxMove> plan =
      planBoxMove(type, isStore, lowering.machine.warpBits);
  if (!plan)
    return lowering.refuse(op, "has the wrong buffer: " +
                                   toString(plan.takeError()));
  if (!map)
    return;

  Value warp =
      lowering.machine.warpBits ? lowering.getUniformWarpId() : b.i32(0);
  MovedBox box{*plan, tile::getElementBytes(type.getElementType())};
  box.predicate = lowering.getPredicate(op.getPredicate());
  if (plan->parts < int64_t{1} << lowering.machine.warpBits) {
    box.predicate =
        b.both(box.predicate, b.compare(ICmpPredicate::ult, warp, plan->parts));
    warp = b.with<LLVM::AndOp>(warp, plan->parts - 1);
  }
  box.buffer = b.make<LLVM::AddOp>(
      b.bitcast(lowering.getScalar(op.getBuffer()), b.getI32Type()),
      b.with<LLVM::MulOp>(warp, plan->partBytes));

  Values coordinates = getScalars(lowering, op.getCoordinates());
  unsigned flat = countFlatAxes(map, type.getShape());
  // Only signed arithmetic stays in the scalar unit.
  auto getRest = [&](Value extent, Value start) {
    return b.with<LLVM::SMaxOp>(b.make<LLVM::SubOp>(extent, start), 0);
  };
  Value isInside;
  for (auto [axis, extent] :
       llvm::enumerate(getScalars(lowering, map.getShape()))) {
    Value start = coordinates[axis];
    isInside =
        b.both(isInside, axis < flat ? isInRange(b, start, extent)
                                     : b.compare(ICmpPredicate::sge, start, 0));
    if (axis >= flat)
      box.extents.push_back(getRest(b.with<LLVM::SMaxOp>(extent, 0), start));
  }
  Value skipped = b.with<LLVM::MulOp>(warp, plan->part[plan->axis]);
  coordinates[flat] = b.make<LLVM::AddOp>(coordinates[flat], skipped);
  box.address = getAddress(lowering, map, coordinates);
  box.strides = getScalars(lowering, map.getStrides().drop_front(flat));
  box.extents.front() =
      b.select(isInside, getRest(box.extents.front(), skipped), b.i32(0));
  if (int64_t columns = type.getShape().back(); plan->part.back() > columns)
    box.extents.back() = b.with<LLVM::UMinOp>(box.extents.back(), columns);
  lowering.warpAccesses->moveBox(box, isStore);
}

static void lower(Lowering &lowering, gpu::TmaStoreOp store) {
  if (store.getCombines())
    return lowering.refuse(store, "combines, which TDM cannot");
  move(lowering, store);
  lowering.emitter->commitStores();
}

/// The threads take turns with the box's cache lines.
static void lower(Lowering &lowering, gpu::BoxPrefetchOp prefetch) {
  CodeBuilder &b = lowering.b;
  gpu::MakeMapOp map = getMap(lowering, prefetch);
  if (!map)
    return;
  const Target &target = lowering.machine.target;
  int64_t perLine = target.cacheLineBytes /
                    tile::getElementBytes(map.getBase().getType().getPointee());
  SmallVector<int64_t> lines(prefetch.getShape());
  lines.back() = llvm::divideCeilSigned(lines.back(), perLine);
  int64_t count = llvm::product_of(lines, int64_t{1});
  if (count > tile::maxTileElements / perLine)
    return lowering.refuse(prefetch, "has a box that is larger than any tile");
  for (int64_t first = 0; first < count;
       first += target.warpSize << lowering.machine.warpBits) {
    Value line = b.with<LLVM::AddOp>(lowering.threadId, first);
    Value predicate = b.both(lowering.getPredicate(prefetch.getPredicate()),
                             b.compare(ICmpPredicate::ult, line, count));
    Values coordinates = getScalars(lowering, prefetch.getCoordinates());
    for (size_t axis = lines.size(); axis-- > 0;) {
      Value step = b.with<LLVM::MulOp>(b.with<LLVM::URemOp>(line, lines[axis]),
                                       axis + 1 == lines.size() ? perLine : 1);
      line = b.with<LLVM::UDivOp>(line, lines[axis]);
      coordinates[axis] = b.make<LLVM::AddOp>(coordinates[axis], step);
      predicate = b.both(predicate,
                         isInRange(b, coordinates[axis],
                                   lowering.getScalar(map.getShape()[axis])));
    }
    lowering.warpAccesses->prefetch(
        b.bitcast(getAddress(lowering, map, coordinates),
                  CodeBuilder::lowerElement(map.getBase().getType())),
        predicate);
  }
}

bool tilewright::lowerBoxMoves(Lowering &lowering, Operation *op) {
  bool handled = lowering.machine.target.movesBoxes;
  if (handled)
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](gpu::BoxCopyOp copy) { move(lowering, copy); })
        .Case<gpu::TmaStoreOp, gpu::BoxPrefetchOp>(
            [&](auto typed) { lower(lowering, typed); })
        .Default([&](Operation *) { handled = false; });
  return handled || isa<gpu::MakeMapOp>(op);
}
