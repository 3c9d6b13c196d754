//===- TensorMmaPlan.cpp - Dots in tensor memory --------------------------===//

#include "tilewright/Planning/TensorMmaPlan.h"

#include "tilewright/Dialect/TileGPU/TensorMemory.h"
#include "tilewright/Planning/MmaPlan.h"

using namespace mlir;
using namespace tilewright;

Product::Product(Operation *dot)
    : op(dot), acc(gpu::getBox(dot->getResultTypes()[0])),
      depth(tile::getShape(dot->getOperandTypes()[0]).back()) {
  auto scaled = dyn_cast<tile::DotScaledOp>(dot);
  for (unsigned index : {0, 1}) {
    elements[index] = getElementTypeOrSelf(dot->getOperand(index));
    if (!scaled)
      continue;
    if (Type type =
            tile::getFloatType(dot->getContext(), scaled.getFormat(index)))
      elements[index] = type;
    if ((scales[index] = scaled.getScale(index)))
      scaleElement = getElementTypeOrSelf(scales[index]);
    isScaled = true;
    depth = scaled.getDepth();
  }
}

int64_t Product::getStoredDepth() const {
  return isScaled && elements[0].isInteger() && elements[1].isInteger()
             ? depth / 2
             : depth;
}

static StringRef findScaleObstacle(const Product &product) {
  bool isDense = product.getStoredDepth() != product.depth;
  if (!product.scaleElement ||
      llvm::any_of(product.elements, [](Type it) { return it.isFloat(16); }))
    return "its instructions take scaled values of 4 or 8 bits";
  for (Value scales : product.scales)
    if (scales && getElementTypeOrSelf(scales) != product.scaleElement)
      return "its scales are of two types";
  if (!product.scaleElement.isInteger() && !isDense)
    return "e4m3 scales need two e2m1 operands";
  if (product.getStoredDepth() % gpu::tensorStepBytes)
    return "K is no multiple of 32 bytes";
  if (product.acc.span(0) < gpu::tensorLanes)
    return "scales need more than 64 rows";
  return "";
}

StringRef tilewright::findTensorMmaObstacle(const Product &product,
                                            const gpu::Machine &machine) {
  Type input = product.elements[0];
  auto plain = dyn_cast<tile::DotOp>(product.op);
  if (machine.warpBits < 2)
    return "that takes four warps";
  if (product.acc.rank() != 2)
    return "it has a batch axis";
  if (product.acc.span(0) < gpu::tensorLanes / 2)
    return "it has at most 32 rows";
  if (product.isScaled)
    if (StringRef reason = findScaleObstacle(product); !reason.empty())
      return reason;
  if (plain &&
      (input.isF64() ||
       (input.isF32() && plain.getPrecision() == tile::Precision::ieee) ||
       (input.isInteger() &&
        (!input.isInteger(8) || !machine.target.hasIntegerTensorMma)) ||
       (isa<FloatType>(input) && input.isFloat(8) &&
        !llvm::all_of(product.elements,
                      llvm::IsaPred<Float8E4M3FNType, Float8E5M2Type>))))
    return "no instruction takes its types";
  int64_t bytes = tile::getElementBytes(input);
  if (2 * product.getStoredDepth() * bytes <= gpu::tensorStepBytes ||
      product.acc.span(1) <
          gpu::TensorMmaShape::getColumnStep(product.elements[1],
                                             product.isScaled, true, false))
    return "it is smaller than one instruction";
  return "";
}

std::optional<BitMatrix> tilewright::chooseTensorMmaCtas(const Product &product,
                                                         unsigned ctaBits,
                                                         bool isPair) {
  const Box &box = product.acc;
  if (!isPair) {
    BitMatrix ctas = chooseAccumulatorCtas({box}, ctaBits);
    // CTAs make copies rather than leave one too few rows for scales.
    for (unsigned i = 0; product.isScaled && i < ctas.size(); ++i)
      if (box.coordinate(ctas[i], 0) % gpu::tensorLanes)
        ctas[i] = 0;
    return ctas;
  }
  constexpr int64_t leastColumns = 32;
  int64_t rows = box.extent(0), columns = box.extent(1);
  if (!ctaBits || !llvm::isPowerOf2_64(rows) || !llvm::isPowerOf2_64(columns))
    return std::nullopt;
  BitMatrix ctas = {box.point(0, rows /= 2)};
  while (ctas.size() < ctaBits)
    ctas.append(columns > gpu::mostTensorColumns || rows == gpu::tensorLanes
                    ? box.point(1, columns /= 2)
                    : box.point(0, rows /= 2));
  if (rows < gpu::tensorLanes || columns < leastColumns ||
      columns > gpu::mostTensorColumns)
    return std::nullopt;
  return ctas;
}
