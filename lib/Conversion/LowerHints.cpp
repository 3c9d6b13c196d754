//===- LowerHints.cpp - Markers for the simulator's checks of hints -------===//
//
// A marker is a call that the simulator models and that the back end deletes.
// lib/Simulator/Hints.h says what its operands mean.
//
//===----------------------------------------------------------------------===//

#include "Positions.h"
#include "tilewright/Conversion/Markers.h"

using namespace mlir;
using namespace tilewright;

static void callMarker(CodeBuilder &b, StringRef name, ValueRange operands) {
  b.call((markerPrefix + name).str(), b.getType<LLVM::LLVMVoidType>(),
         operands);
}

static void lower(Lowering &lowering, tile::CheckHintOp check) {
  CodeBuilder &b = lowering.b;
  Value source = check.getSource();
  const Layout &layout = lowering.getLayout(source);
  const Box &box = layout.box();
  Type element = getElementTypeOrSelf(source);
  unsigned along = check.getAxis();
  if (along >= std::max(box.rank(), 1U) || isa<FloatType>(element))
    return lowering.refuse(check, "needs an axis of integers or pointers");

  auto i64 = [&](int64_t value) { return b.integer(b.getI64Type(), value); };
  ArrayRef<int64_t> shape = box.shape().drop_front(along);
  Values operands = {
      i64(lowering.numberMarker()),
      i64(static_cast<int64_t>(check.getKind())),
      i64(check.getValueAttr().getInt()),
      i64(check.getRunAttr().getInt()),
      i64(isa<tile::PointerType>(element)
              ? tile::getElementBytes(tile::getPointeesType(element))
              : 1),
      i64(shape.empty() ? 1 : shape.front()),
      i64(shape.empty() ? 1
                        : llvm::product_of(shape.drop_front(), int64_t{1}))};

  Positions positions(lowering, layout);
  Value owner = positions.isFirstCopy();
  forEachPoint(layout.registerMask(), [&](Point point) {
    if (!box.isLive(point))
      return;
    Value index = b.i32(0);
    for (unsigned axis = 0; axis < box.rank(); ++axis)
      index = b.make<LLVM::AddOp>(b.with<LLVM::MulOp>(index, box.extent(axis)),
                                  positions.coordinate(point, axis));
    Value word = b.pack(lowering.get(source)[layout.registerOf(point)])[0];
    if (!word.getType().isInteger(64))
      word = b.make<LLVM::SExtOp>(b.getI64Type(), word);
    Values all = operands;
    all.append({b.select(b.both(owner, positions.isLive(point)),
                         b.resize(index, 64), i64(-1)),
                word});
    callMarker(b, "hint", all);
  });
}

bool tilewright::lowerHints(Lowering &lowering, Operation *op) {
  if (auto check = dyn_cast<tile::CheckHintOp>(op))
    lower(lowering, check);
  else if (auto assumption = dyn_cast<tile::CheckAssumptionOp>(op))
    callMarker(lowering.b, "assume",
               lowering.getScalar(assumption.getCondition()));
  else if (auto program = dyn_cast<gpu::CheckProgramOp>(op))
    callMarker(lowering.b, "program", lowering.getScalar(program.getIndex()));
  else
    return false;
  return true;
}
