//===- LowerGlobal.cpp - Loads and stores of global memory ----------------===//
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

/// Visits each vector of a load or store with its address and its predicate.
template <typename Op>
static void
forEachVector(Lowering &lowering, Op op,
              function_ref<void(const Groups &, Point, Value, Value)> visit) {
  const Layout &layout = lowering.getLayout(op.getPointer());
  GlobalAccess access = getGlobalAccess(op.getPointer(), op.getAccessAttr());
  Groups vectors(
      layout,
      layout.box().rank() == 0
          ? BitMatrix()
          : getVectorBits(layout, getContiguousBits(layout.box(), access),
                          access.elementBytes, lowering.machine.target));
  Positions positions(lowering, layout);
  Value owner = isa<tile::StoreOp>(op) ? positions.isFirstCopy() : nullptr;
  vectors.forEach(Window(layout.box().shape()), [&](Point first) {
    unsigned reg = layout.registerOf(first);
    Value predicate = lowering.b.both(owner, positions.isLive(first));
    if (op.getMask())
      predicate = lowering.b.both(predicate, lowering.get(op.getMask())[reg]);
    visit(vectors, first, lowering.get(op.getPointer())[reg], predicate);
  });
}

static void lower(Lowering &lowering, tile::LoadOp load) {
  CodeBuilder &b = lowering.b;
  Type element = CodeBuilder::lowerElement(load.getType());
  GlobalOptions options{load.getCache(), load.getEviction(),
                        load.getIsVolatile()};
  ArrayRef<Value> other =
      load.getOther() ? lowering.get(load.getOther()) : ArrayRef<Value>();
  Values result(lowering.getLayout(load).numRegisters());
  forEachVector(
      lowering, load,
      [&](const Groups &vectors, Point first, Value pointer, Value predicate) {
        Values words = lowering.emitter->loadGlobal(
            pointer, predicate,
            b.pack(vectors.read(other, first, b.zero(element))), options);
        vectors.write(result, first, b.unpack(words, element));
      });
  lowering.set(load, std::move(result));
}

static void lower(Lowering &lowering, tile::StoreOp store) {
  GlobalOptions options{store.getCache(), store.getEviction(), false};
  forEachVector(
      lowering, store,
      [&](const Groups &vectors, Point first, Value pointer, Value predicate) {
        Values elements =
            vectors.read(lowering.get(store.getValue()), first, nullptr);
        lowering.emitter->storeGlobal(pointer, predicate,
                                      lowering.b.pack(elements), options);
      });
}

bool tilewright::lowerGlobal(Lowering &lowering, Operation *op) {
  if (auto load = dyn_cast<tile::LoadOp>(op))
    lower(lowering, load);
  else if (auto store = dyn_cast<tile::StoreOp>(op))
    lower(lowering, store);
  else
    return false;
  return true;
}
