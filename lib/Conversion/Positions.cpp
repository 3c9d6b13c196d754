//===- Positions.cpp - Where this thread's registers lie ------------------===//

#include "Positions.h"

using namespace mlir;
using namespace tilewright;
using LLVM::ICmpPredicate;

Value Positions::coordinate(Point point, unsigned axis) {
  const Box &box = layout.box();
  int64_t offset = box.coordinate(point & layout.registerMask(), axis);
  if (Value known = coordinates.lookup({axis, offset}))
    return known;
  CodeBuilder &b = lowering.b;
  Value result;
  if (offset) {
    result = b.with<LLVM::AddOp>(coordinate(0, axis), offset);
  } else {
    BitMatrix steps;
    for (Point step : layout.threads())
      steps.append(box.coordinate(step, axis));
    result = b.apply(steps, lowering.threadId);
  }
  return coordinates[{axis, offset}] = result;
}

Value Positions::isWithin(Point point, const Window &window, unsigned axis) {
  if (layout.within(point, window, axis) == Extent::All)
    return nullptr;
  Value here = coordinate(point, axis);
  int64_t origin = window.origin[axis], extent = window.shape[axis];
  Value &test = tests[{here, origin, extent}];
  if (!test)
    test = lowering.b.compare(
        ICmpPredicate::ult, lowering.b.with<LLVM::SubOp>(here, origin), extent);
  return test;
}

Value Positions::isWithin(Point point, const Window &window) {
  Value result;
  for (unsigned axis = 0; axis < layout.box().rank(); ++axis)
    result = lowering.b.both(result, isWithin(point, window, axis));
  return result;
}

Value Positions::isFirstCopyInCta() {
  return hasNone(layout.lanes().ignoredInputs() | layout.warps().ignoredInputs()
                                                      << layout.lanes().size());
}

Value Positions::hasNone(uint32_t bits) {
  if (!bits)
    return nullptr;
  CodeBuilder &b = lowering.b;
  return b.compare(ICmpPredicate::eq,
                   b.with<LLVM::AndOp>(lowering.threadId, bits), 0);
}

Value Positions::hasBit(Point bit) {
  Value &test = bitTests[bit];
  if (!test) {
    CodeBuilder &b = lowering.b;
    uint32_t mask = layout.threads().transposed(layout.box().bits()).apply(bit);
    test = b.compare(ICmpPredicate::ne,
                     b.with<LLVM::AndOp>(lowering.threadId, mask), 0);
  }
  return test;
}
