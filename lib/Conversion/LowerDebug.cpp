//===- LowerDebug.cpp - Printing and assertions ---------------------------===//

#include "Float8.h"
#include "Positions.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tilewright;

/// `printf`'s conversion for the elements of `print`.
static std::string getConversion(tile::PrintOp print) {
  Type type = getElementTypeOrSelf(print.getValue());
  unsigned bytes = tile::getElementBytes(type);
  if (isa<tile::PointerType>(type))
    return "0x%llx";
  if (print.getHex())
    return "0x%0" + std::to_string(2 * bytes) + "llx";
  if (isa<FloatType>(type))
    return "%f";
  return print.getIsUnsigned() ? "%llu" : "%lld";
}

/// The element as the 64 bits that its conversion takes.
static Value widen(Lowering &lowering, tile::PrintOp print, Value element) {
  CodeBuilder &b = lowering.b;
  Type type = getElementTypeOrSelf(print.getValue());
  if (auto real = dyn_cast<FloatType>(type); real && !print.getHex()) {
    if (real.isFloat(8))
      element = widenFloat8(lowering, element, real)[0];
    return real.isF64() ? element
                        : b.make<LLVM::FPExtOp>(b.getF64Type(), element);
  }
  Value word = b.pack(element)[0];
  if (print.getHex() || print.getIsUnsigned() || word.getType().isInteger(64))
    return b.resize(word, 64);
  return b.make<LLVM::SExtOp>(b.getI64Type(), word);
}

static void lower(Lowering &lowering, tile::PrintOp print) {
  CodeBuilder &b = lowering.b;
  Value value = print.getValue();
  const Layout &layout = lowering.getLayout(value);
  const Box &box = layout.box();
  std::string format = "pid (%u, %u, %u)";
  if (value) {
    SmallVector<std::string> fields;
    for (int64_t extent : box.shape())
      fields.push_back("%" + std::to_string(std::to_string(extent - 1).size()) +
                       "u");
    format += " idx (" + llvm::join(fields, ", ") + ")";
  }
  format += "%s" + (value ? getConversion(print) : "") + "\n";

  Values head;
  for (unsigned axis : {0, 1, 2})
    head.push_back(lowering.emitter->programId(axis));
  Value formatText = b.string(format), prefix = b.string(print.getPrefix());
  Positions positions(lowering, layout);
  Value owner = positions.isFirstCopy();
  forEachPoint(layout.registerMask(), [&](Point point) {
    if (!box.isLive(point))
      return;
    Values arguments = head;
    for (unsigned axis = 0; axis < box.rank(); ++axis)
      arguments.push_back(positions.coordinate(point, axis));
    arguments.push_back(prefix);
    if (value)
      arguments.push_back(widen(lowering, print,
                                lowering.get(value)[layout.registerOf(point)]));
    b.when(b.both(owner, positions.isLive(point)), [&] {
      lowering.emitter->print(formatText, arguments);
      return Values();
    });
  });
}

static void lower(Lowering &lowering, tile::AssertOp assertion) {
  CodeBuilder &b = lowering.b;
  Value condition = assertion.getCondition();
  const Layout &layout = lowering.getLayout(condition);
  Positions positions(lowering, layout);
  Value always = b.integer(b.getI1Type(), 1), holds;
  forEachPoint(layout.registerMask(), [&](Point point) {
    if (layout.box().isLive(point))
      holds = b.both(holds,
                     b.select(positions.isLive(point),
                              lowering.get(condition)[layout.registerOf(point)],
                              always));
  });
  auto line = assertion.getLoc()->findInstanceOf<FileLineColLoc>();
  b.when(
      b.both(positions.isFirstCopy(), b.make<LLVM::XOrOp>(holds, always)), [&] {
        lowering.emitter->failAssertion(assertion.getMessage(),
                                        line ? line.getFilename().strref() : "",
                                        line ? line.getLine() : 0);
        return Values();
      });
  // The other threads must not run on into the fault that this guards against.
  lowering.synchronizeProgram();
}

bool tilewright::lowerDebug(Lowering &lowering, Operation *op) {
  if (auto print = dyn_cast<tile::PrintOp>(op))
    lower(lowering, print);
  else if (auto assertion = dyn_cast<tile::AssertOp>(op))
    lower(lowering, assertion);
  else
    return false;
  return true;
}
