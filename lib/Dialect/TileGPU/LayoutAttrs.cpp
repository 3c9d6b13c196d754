//===- LayoutAttrs.cpp - The text of layouts ------------------------------===//

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::gpu;

static ParseResult parseBox(AsmParser &parser, Box &box) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  if (parser.parseDimensionList(shape, /*allowDynamic=*/false,
                                /*withTrailingX=*/false))
    return failure();
  if (shape.empty() || !Box::isValid(shape))
    return parser.emitError(loc, "expected a shape of 1 to 2^")
           << Box::maxBits << " elements";
  box = Box(shape);
  return success();
}

static ParseResult parseKey(AsmParser &parser, StringRef key) {
  return failure(parser.parseComma() || parser.parseKeyword(key) ||
                 parser.parseEqual());
}

static ParseResult parseIntegers(AsmParser &parser,
                                 SmallVectorImpl<int32_t> &values) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parser.parseInteger(values.emplace_back());
  });
}

static ParseResult parseSteps(AsmParser &parser, const Box &box,
                              BitMatrix &steps) {
  auto parseStep = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    SmallVector<int32_t> step;
    if (parseIntegers(parser, step))
      return failure();
    if (step.size() != box.rank())
      return parser.emitError(loc, "a step has one entry for each axis");
    if (steps.size() == Box::maxBits)
      return parser.emitError(loc, "too many steps");
    Point point = 0;
    for (auto [axis, coordinate] : llvm::enumerate(step)) {
      if (coordinate < 0 || coordinate >= box.span(axis))
        return parser.emitError(loc, "this step leaves the shape");
      point |= box.point(axis, coordinate);
    }
    steps.append(point);
    return success();
  };
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                        parseStep);
}

static void printSteps(AsmPrinter &printer, StringRef key, const Box &box,
                       const BitMatrix &steps) {
  printer << ", " << key << " = [";
  llvm::interleaveComma(steps, printer, [&](Point step) {
    printer << '[';
    llvm::interleaveComma(llvm::seq(box.rank()), printer, [&](unsigned axis) {
      printer << box.coordinate(step, axis);
    });
    printer << ']';
  });
  printer << ']';
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  Box box;
  BitMatrix lanes, warps, ctas;
  if (parser.parseLess() || parseBox(parser, box) ||
      parseKey(parser, "lanes") || parseSteps(parser, box, lanes) ||
      parseKey(parser, "warps") || parseSteps(parser, box, warps) ||

      (failed(parser.parseOptionalGreater()) &&
       (parseKey(parser, "ctas") || parseSteps(parser, box, ctas) ||
        parser.parseGreater())))
    return {};
  if (!Layout::isValid(box, lanes, warps, ctas)) {
    parser.emitError(loc, "each step must be zero, or a power of two along one "
                          "axis that no other step takes");
    return {};
  }
  return get(parser.getContext(), Layout(box, lanes, warps, ctas));
}

void LayoutAttr::print(AsmPrinter &printer) const {
  const Layout &layout = getValue();
  printer << '<';
  printer.printDimensionList(layout.box().shape());
  printSteps(printer, "lanes", layout.box(), layout.lanes());
  printSteps(printer, "warps", layout.box(), layout.warps());
  if (layout.ctas().size())
    printSteps(printer, "ctas", layout.box(), layout.ctas());
  printer << '>';
}

LogicalResult
LayoutAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                           function_ref<InFlightDiagnostic()> emitError) const {
  if (shape != getValue().box().shape())
    return emitError() << "the layout is for another shape";
  return success();
}

Attribute SharedAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  Box box, atom;
  BitMatrix points, ctas;
  SmallVector<int32_t> order;
  if (parser.parseLess() || parseBox(parser, box) || parseKey(parser, "atom") ||
      parseBox(parser, atom) || parseKey(parser, "offsets") ||
      parseSteps(parser, atom, points) || parseKey(parser, "order") ||
      parseIntegers(parser, order))
    return {};
  Box within = box;
  bool more = succeeded(parser.parseOptionalComma());
  SharedLayout::Gaps gaps;
  if (more && succeeded(parser.parseOptionalKeyword("gaps"))) {
    if (parser.parseEqual() || parser.parseInteger(gaps.amount) ||
        parser.parseKeyword("every") || parser.parseInteger(gaps.interval))
      return {};
    more = succeeded(parser.parseOptionalComma());
  }
  if (more && succeeded(parser.parseOptionalKeyword("within"))) {
    if (parser.parseEqual() || parseBox(parser, within))
      return {};
    more = succeeded(parser.parseOptionalComma());
  }
  if ((more && (parser.parseKeyword("ctas") || parser.parseEqual() ||
                parseSteps(parser, box, ctas))) ||
      parser.parseGreater())
    return {};
  if (!SharedLayout::isValid(box, atom, points, order, ctas) ||
      !llvm::all_of_zip(box.shape(), within.shape(), std::less_equal<>()) ||
      !SharedLayout::isValid(within, atom, points, order,
                             box.mapTo(within).after(ctas))) {
    parser.emitError(loc, "the atom must divide the shape, the offsets reach "
                          "each of its elements once, and the order name each "
                          "axis once");
    return {};
  }
  SharedLayout whole(within, atom, points, order,
                     box.mapTo(within).after(ctas));
  if (gaps != SharedLayout::Gaps() && !whole.canHave(gaps)) {
    parser.emitError(
        loc, "gaps must be whole atoms if those are swizzled, and come after "
             "each power of two of "
             "atoms; that must divide any row whose length is no power of two");
    return {};
  }
  return get(parser.getContext(), whole.with(gaps).sliced(box));
}

void SharedAttr::print(AsmPrinter &printer) const {
  const SharedLayout &layout = getValue();
  printer << '<';
  printer.printDimensionList(layout.box().shape());
  printer << ", atom = ";
  printer.printDimensionList(layout.atom().shape());
  printSteps(printer, "offsets", layout.atom(), layout.points());
  printer << ", order = [" << layout.order() << ']';
  if (layout.gaps().amount)
    printer << ", gaps = " << layout.gaps().amount << " every "
            << layout.gaps().interval;
  if (layout.within() != layout.box()) {
    printer << ", within = ";
    printer.printDimensionList(layout.within().shape());
  }
  if (layout.ctas().size())
    printSteps(printer, "ctas", layout.box(), layout.ctas());
  printer << '>';
}
