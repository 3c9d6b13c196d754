//===- LowerGlobal.cpp - Loads, stores and atomics ------------------------===//
//
// A vector's width divides its axis, so it is all live or all holes, and its
// first element gives its address and its mask.
//
//===----------------------------------------------------------------------===//

#include "Groups.h"
#include "Positions.h"
#include "tilewright/Planning/LayoutPlan.h"

using namespace mlir;
using namespace tilewright;

GlobalAddress tilewright::getGlobalAddress(Lowering &lowering,
                                           Operation *access, unsigned reg) {
  Value pointers = access->getOperand(0);
  GlobalAddress address{lowering.get(pointers)[reg]};
  if (!lowering.machine.target.takesOffsets ||
      !access->hasAttr(gpu::nearAttrName))
    return address;
  if (auto cast = pointers.getDefiningOp<tile::PtrCastOp>())
    pointers = cast.getSource();
  auto sum = pointers.getDefiningOp<tile::AddPtrOp>();
  auto base = sum ? sum.getPointer().getDefiningOp<tile::SplatOp>() : nullptr;
  if (!base || !getElementTypeOrSelf(sum.getOffset()).isInteger(32) ||
      tile::getElementBytes(tile::getPointeesType(sum.getType())) != 1)
    return address;
  Value offsets = sum.getOffset();
  if (auto parts = offsets.getDefiningOp<arith::AddIOp>()) {
    if (auto shift = parts.getRhs().getDefiningOp<tile::SplatOp>()) {
      address.shift = lowering.getScalar(shift.getSource());
      offsets = parts.getLhs();
    }
  }
  address.base = lowering.getScalar(base.getSource());
  address.offset = lowering.get(offsets)[reg];
  return address;
}

/// Visits each vector of a load or store with its address and its predicate.
template <typename Op>
static void
forEachVector(Lowering &lowering, Op op, const GlobalAccess &access,
              function_ref<void(const Groups &, Point, Value, Value)> visit) {
  const Layout &layout = lowering.getLayout(op.getPointer());

  Groups vectors(
      layout,
      layout.box().rank() == 0
          ? BitMatrix()
          : getVectorBits(layout, getContiguousBits(layout.box(), access),
                          access.elementBytes, lowering.machine.target));
  Positions positions(lowering, layout);
  Value owner = isa<tile::LoadOp>(op) ? nullptr : positions.isFirstCopy();
  vectors.forEach(Window(layout.box().shape()), [&](Point first) {
    unsigned reg = layout.registerOf(first);
    Value predicate = lowering.b.both(owner, positions.isLive(first));
    if (op.getMask())
      predicate = lowering.b.both(predicate, lowering.get(op.getMask())[reg]);
    visit(vectors, first, lowering.get(op.getPointer())[reg], predicate);
  });
}

static void lower(Lowering &lowering, tile::LoadOp load) {
  if (lowerUnaligned(lowering, load))
    return;
  CodeBuilder &b = lowering.b;
  Type element = CodeBuilder::lowerElement(load.getType());
  GlobalOptions options{load.getCache(), load.getEviction(),
                        load.getIsVolatile()};
  ArrayRef<Value> other =
      load.getOther() ? lowering.get(load.getOther()) : ArrayRef<Value>();
  const Layout &layout = lowering.getLayout(load);
  GlobalAccess access =
      getGlobalAccess(load.getPointer(), load.getAccessAttr());
  Values result(layout.numRegisters());
  forEachVector(
      lowering, load, access,
      [&](const Groups &vectors, Point first, Value pointer, Value predicate) {
        if (Point step = first & access.getRepeatedBits(layout.box())) {
          result[layout.registerOf(first)] =
              result[layout.registerOf(first ^ step)];
          return;
        }
        Values words = b.pack(vectors.read(other, first, b.zero(element)));
        GlobalAddress address =
            getGlobalAddress(lowering, load, layout.registerOf(first));
        words = address.base ? lowering.warpAccesses->loadNear(
                                   address, predicate, words, options)
                             : lowering.emitter->loadGlobal(pointer, predicate,
                                                            words, options);
        vectors.write(result, first, b.unpack(words, element));
      });
  lowering.set(load, std::move(result));
}

/// The cache takes whole sectors, so the start of each vector is enough.
static void lower(Lowering &lowering, gpu::PrefetchOp prefetch) {
  if (!lowering.units)
    return lowering.refuse(prefetch, "has no instruction on this GPU");
  forEachVector(
      lowering, prefetch,
      getGlobalAccess(prefetch.getPointer(), prefetch.getAccessAttr()).atBest(),
      [&](const Groups &, Point, Value pointer, Value predicate) {
        lowering.units->prefetch(pointer, predicate);
      });
}

static void lower(Lowering &lowering, tile::StoreOp store) {
  if (lowerUnaligned(lowering, store))
    return;
  GlobalOptions options{store.getCache(), store.getEviction(), false};
  forEachVector(
      lowering, store,
      getGlobalAccess(store.getPointer(), store.getAccessAttr()),
      [&](const Groups &vectors, Point first, Value pointer, Value predicate) {
        Values elements =
            vectors.read(lowering.get(store.getValue()), first, nullptr);
        lowering.emitter->storeGlobal(pointer, predicate,
                                      lowering.b.pack(elements), options);
      });
}

/// One fence on either side orders the whole tile, where an ordering on each
/// instruction would put fences between its elements.
static void lower(Lowering &lowering, tile::AtomicOp op) {
  CodeBuilder &b = lowering.b;
  Emitter &emitter = *lowering.emitter;
  const Layout &layout = lowering.getLayout(op);
  Type element = CodeBuilder::lowerElement(op.getType());
  Value owner = Positions(lowering, layout).isFirstCopy();
  // To the user, the narrowest scope is the program.
  tile::Scope scope = lowering.machine.ctaBits
                          ? std::max(op.getScope(), tile::Scope::gpu)
                          : op.getScope();
  if (op.releases())
    emitter.fence(scope, owner);
  Values result(layout.numRegisters());
  forEachVector(
      lowering, op, getGlobalAccess(op, lowering.machine.target),
      [&](const Groups &vectors, Point first, Value pointer, Value predicate) {
        auto read = [&](Value tile) {
          return b.pack(vectors.read(lowering.get(tile), first, nullptr));
        };
        Atomic atomic{op.getKind(),
                      scope,
                      element,
                      read(op.getValue()),
                      op.getExpected() ? read(op.getExpected())[0] : nullptr,
                      !op->use_empty()};
        vectors.write(result, first,
                      b.unpack(emitter.updateGlobal(atomic, pointer, predicate),
                               element));
      });
  if (op.acquires())
    emitter.fence(scope, owner);
  lowering.set(op, std::move(result));
}

bool tilewright::lowerGlobal(Lowering &lowering, Operation *op) {
  if (auto load = dyn_cast<tile::LoadOp>(op))
    lower(lowering, load);
  else if (auto store = dyn_cast<tile::StoreOp>(op))
    lower(lowering, store);
  else if (auto atomic = dyn_cast<tile::AtomicOp>(op))
    lower(lowering, atomic);
  else if (auto prefetch = dyn_cast<gpu::PrefetchOp>(op))
    lower(lowering, prefetch);
  else
    return false;
  return true;
}
