//===- SelectScaled.cpp - Choose how each scaled dot is computed ----------===//
//
// Ensures: each `tile.dot_scaled` is a block-scaled `tile_gpu.mma`, or else a
// plain dot of operands that are decoded to 16 bits. A remark says which.
//
// bfloat16 has the range of the scales, and holds any 8-bit float times any
// scale. Beside a float16 operand, values are decoded to that type. Neither of
// the two holds the other, so they meet in tf32.
//===----------------------------------------------------------------------===//

#include "NamedLayouts.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SELECTSCALED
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

static Value multiplyDecoded(ImplicitLocOpBuilder &b, tile::DotScaledOp dot) {
  Value lhs = decode(b, dot, 0), rhs = decode(b, dot, 1);
  auto precision = tile::Precision::ieee;
  if (getElementTypeOrSelf(lhs) != getElementTypeOrSelf(rhs)) {
    precision = tile::Precision::tf32;
    for (Value *operand : {&lhs, &rhs})
      *operand = arith::ExtFOp::create(
          b, tile::withElementType(operand->getType(), b.getF32Type()),
          *operand);
  }
  return tile::DotOp::create(b, lhs, rhs, dot.getAcc(), precision);
}

static const MatrixInstruction *findInstruction(tile::DotScaledOp dot,
                                                const gpu::Machine &machine) {
  DotShape shape{gpu::getBox(dot.getType()), dot.getDepth()};
  auto takes = [&](const MatrixInstruction *it, unsigned index) {
    Value scale = dot.getScale(index);
    return getName(index ? it->rhsElement : it->lhsElement) ==
               stringifyFormat(dot.getFormat(index)) &&
           (!scale || tile::getScaleBlock(scale.getType()) == it->scaleBlock);
  };
  for (const MatrixInstruction *it : machine.target.matrixInstructions)
    if (it->scaleBlock && takes(it, 0) && takes(it, 1) &&
        dot.getDepth() % it->scaleBlock == 0 &&
        suits(*it, shape, machine.target, machine.warpBits))
      return it;
  return nullptr;
}

static Value multiply(ImplicitLocOpBuilder &b, tile::DotScaledOp dot,
                      const MatrixInstruction *instruction,
                      const gpu::Machine &machine) {
  Box whole = gpu::getBox(dot.getType());
  DotShape shape{whole, dot.getDepth()};
  BitMatrix ctas = chooseAccumulatorCtas(shape, machine.ctaBits);
  shape.acc = whole.squeezed(ctas.outputMask());
  Layout layout = chooseAccumulatorLayout(shape, instruction, machine.target,
                                          machine.warpBits)
                      .inCluster(whole, ctas);
  followNamedLayout(dot, shape.k, instruction, layout, machine.target);

  SmallVector<Value, 2> scales{dot.getLhsScale(), dot.getRhsScale()};
  for (auto [index, scale] : llvm::enumerate(scales)) {
    if (scale)
      continue;
    // The codes of 1.
    int8_t one =
        instruction->scaleElement == MatrixElement::UE8M0 ? 0x7f : 0x38;
    SmallVector<int64_t> extents(
        whole.withoutAxis(whole.rank() - 1 - index).shape());
    extents.push_back(dot.getDepth() / instruction->scaleBlock);
    scale = arith::ConstantOp::create(
        b, DenseElementsAttr::get(RankedTensorType::get(extents, b.getI8Type()),
                                  one));
  }
  auto mma = gpu::MmaOp::create(b, dot.getLhs(), dot.getRhs(), dot.getAcc(),
                                Value(), b.getStringAttr(instruction->name),
                                gpu::LayoutAttr::get(b.getContext(), layout));
  mma.getScalesMutable().assign(scales);
  return mma;
}

namespace {
struct SelectScaled : tilewright::impl::SelectScaledBase<SelectScaled> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    getOperation().walk([&](tile::DotScaledOp dot) {
      ImplicitLocOpBuilder b(dot.getLoc(), dot);
      const MatrixInstruction *instruction =
          findInstruction(dot, machine->at(dot));
      emitRemark(dot.getLoc(),
                 instruction
                     ? "the matrix instruction applies this product's scales"
                     : "this product's operands are decoded to 16 bits: no "
                       "matrix instruction takes them as they are");
      dot.replaceAllUsesWith(
          instruction ? multiply(b, dot, instruction, machine->at(dot))
                      : multiplyDecoded(b, dot));
      dot.erase();
    });
  }
};
} // namespace
