//===- DecodeOperands.cpp - Scaled dots with no instruction of their own --===//
//
// Ensures: each `tile.dot_scaled` that is left has an instruction, and both its
// scales. The others are plain dots of operands that are decoded to 16 bits.
//
// bfloat16 has the range of the scales, and holds any 8-bit float times any
// scale. Beside a float16 operand, values are decoded to that type. Neither of
// the two holds the other, so they meet in tf32.
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/TileGPU/TileGPU.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_DECODEOPERANDS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;
using tile::Format;

static Value decode(ImplicitLocOpBuilder &b, tile::DotScaledOp dot,
                    unsigned index) {
  Value data = dot.getOperand(index), scale = dot.getScale(index);
  Format format = dot.getFormat(index);
  Type element =
      format == Format::fp16 || (format != Format::bf16 &&
                                 dot.getFormat(1 - index) == Format::fp16)
          ? b.getF16Type()
          : b.getBF16Type();
  if (!scale && tile::getElementBytes(data.getType()) == 2)
    return b.createOrFold<arith::BitcastOp>(
        tile::withElementType(data.getType(), element), data);
  if (index == 1)
    data = tile::transpose(b, b.getLoc(), data);
  SmallVector<int64_t> shape(tile::getShape(data.getType()));
  shape.back() = dot.getDepth();
  Value values =
      tile::DecodeOp::create(b, RankedTensorType::get(shape, element), data,
                             scale, format, dot.getFastMath());
  return index == 1 ? tile::transpose(b, b.getLoc(), values) : values;
}

static void expand(tile::DotScaledOp dot) {
  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  Value lhs = decode(b, dot, 0), rhs = decode(b, dot, 1);
  auto precision = tile::Precision::ieee;
  if (getElementTypeOrSelf(lhs) != getElementTypeOrSelf(rhs)) {
    precision = tile::Precision::tf32;
    for (Value *operand : {&lhs, &rhs})
      *operand = arith::ExtFOp::create(
          b, tile::withElementType(operand->getType(), b.getF32Type()),
          *operand);
  }
  dot.replaceAllUsesWith(
      tile::DotOp::create(b, lhs, rhs, dot.getAcc(), precision).getResult());
  dot.erase();
}

namespace {
struct DecodeOperands : tilewright::impl::DecodeOperandsBase<DecodeOperands> {
  void runOnOperation() override { getOperation().walk(expand); }
};
} // namespace
