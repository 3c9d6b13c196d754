//===- MmaOp.cpp - What a matrix instruction asks of its operands ---------===//

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::gpu;

static Type getElement(Type type) {
  auto buffer = dyn_cast<BufferType>(type);
  return buffer ? buffer.getElementType() : getElementTypeOrSelf(type);
}

std::optional<MatrixElement> gpu::getMatrixElement(Type type, bool isInput) {
  using enum MatrixElement;
  Type element = getElement(type);
  if (element.isInteger(isInput ? 8 : 32))
    return isInput ? S8 : S32;
  return llvm::TypeSwitch<Type, std::optional<MatrixElement>>(element)
      .Case([](Float16Type) { return F16; })
      .Case([](BFloat16Type) { return BF16; })
      .Case([&](Float32Type) { return isInput ? TF32 : F32; })
      .Case([](Float8E4M3FNType) { return E4M3; })
      .Case([](Float8E5M2Type) { return E5M2; })
      .Case([](Float8E4M3FNUZType) { return E4M3FNUZ; })
      .Case([](Float8E5M2FNUZType) { return E5M2FNUZ; })
      .Case([](Float64Type) { return F64; })
      .Default(std::nullopt);
}

std::optional<OperandWalk> gpu::getOperandWalk(BufferType buffer) {
  const SharedLayout &layout = buffer.getLayout();
  unsigned bytes = tile::getElementBytes(buffer.getElementType());
  if (layout.box().rank() != 2 || layout.gaps().amount)
    return std::nullopt;
  for (unsigned axis : {1, 0}) {
    auto rowBytes = static_cast<unsigned>(layout.atom().extent(axis) * bytes);
    if (rowBytes >= 16 && rowBytes <= 128 &&
        layout.atom().extent(1 - axis) == 8 &&
        layout.points() ==
            SharedLayout::swizzled(layout.atom(), axis, bytes, rowBytes)
                .points())
      return OperandWalk{axis, rowBytes};
  }
  return std::nullopt;
}

Box gpu::getPaddedOperand(const MatrixInstruction &instruction,
                          const Layout &acc, const Box &operand,
                          unsigned index) {
  // All warps run the same instructions, so a step spans all of them.
  int64_t warps = acc.box().coordinate(acc.warps().outputMask(), index);
  int64_t step = std::max(index == 0 ? instruction.m : instruction.n,
                          static_cast<int64_t>(llvm::NextPowerOf2(warps)));
  auto pad = [](int64_t extent, int64_t unit) {
    return llvm::divideCeilSigned(extent, unit) * unit;
  };
  return operand.withExtent(index, pad(operand.extent(index), step))
      .withExtent(1 - index, pad(operand.extent(1 - index), instruction.k));
}

const MatrixInstruction *MmaOp::getMatrixInstruction() {
  return MatrixInstruction::find(getInstruction().value_or(""));
}

bool MmaOp::isAsync() { return isa<BufferType>(getRhs().getType()); }

void MmaOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  // The user's waits count it, so it stays even if its result is not used.
  if (getManual())
    effects.emplace_back(MemoryEffects::Write::get(), SharedMemory::get());
  for (OpOperand &operand : getOperation()->getOpOperands())
    if (isa<BufferType>(operand.get().getType()))
      effects.emplace_back(MemoryEffects::Read::get(), &operand,
                           SharedMemory::get());
}

static LogicalResult verifyBufferOperand(MmaOp op, unsigned index) {
  const MatrixInstruction &instruction = *op.getMatrixInstruction();
  const Layout &acc = op.getLayout().getValue();
  auto buffer = cast<BufferType>(op.getOperand(index).getType());
  Box box = getBox(buffer);
  std::optional<OperandWalk> walk = getOperandWalk(buffer);
  if (!walk || (walk->contiguousAxis == index && !instruction.transposes))
    return op.emitOpError("cannot read operand ") << index << " in its layout";
  if (buffer.getLayout().ctasIn(box, acc.ctas().size()) !=
      getOperandLayout(nullptr, acc, box, index).ctas())
    return op.emitOpError("needs operand ")
           << index << " shared out among the CTAs as its result is";
  Box needed = getPaddedOperand(
      instruction, acc, box.withExtent(index, acc.box().extent(index)), index);
  if (box.extent(0) < needed.extent(0) || box.extent(1) < needed.extent(1))
    return op.emitOpError("reads past the end of operand ") << index;
  return success();
}

LogicalResult MmaOp::verify() {
  const MatrixInstruction *instruction = getMatrixInstruction();
  if (getInstruction() && !instruction)
    return emitOpError("names an unknown instruction");
  bool async = instruction && instruction->isAsync;
  bool lhsInBuffer = isa<BufferType>(getLhs().getType());
  if (async != isAsync() || (lhsInBuffer && !async))
    return emitOpError("takes buffers if, and only if, it is asynchronous");

  if (!async && (getManual() || getAccumulates()))
    return emitOpError(
        "can be manual, or drop its accumulator, only if it is asynchronous");

  bool scaled = instruction && instruction->scaleBlock;
  if (getScales().size() != (scaled ? 2 : 0))
    return emitOpError(
        "takes two scales if, and only if, its instruction does");

  Box lhs = getBox(getLhs().getType()), rhs = getBox(getRhs().getType());
  Box acc = getBox(getType());
  unsigned rank = acc.rank();
  if (scaled && rank >= 2 && lhs.rank() == rank && rhs.rank() == rank) {
    lhs = lhs.withExtent(rank - 1,
                         lhs.extent(rank - 1) * instruction->packing(0));
    rhs = rhs.withExtent(rank - 2,
                         rhs.extent(rank - 2) * instruction->packing(1));
  }
  // A buffer may be padded, up to the tile's box.
  auto agree = [](int64_t left, int64_t right, bool padded) {
    return padded ? llvm::PowerOf2Ceil(left) == llvm::PowerOf2Ceil(right)
                  : left == right;
  };
  if (rank < 2 || rank > 3 || lhs.rank() != rank || rhs.rank() != rank ||
      acc != getLayout().getValue().box() ||
      (rank == 3 &&
       (lhs.extent(0) != acc.extent(0) || rhs.extent(0) != acc.extent(0))) ||
      !agree(lhs.extent(rank - 2), acc.extent(rank - 2), lhsInBuffer) ||
      !agree(rhs.extent(rank - 1), acc.extent(rank - 1), async) ||
      !agree(lhs.extent(rank - 1), rhs.extent(rank - 2), async) ||
      (lhsInBuffer && lhs.extent(1) != rhs.extent(0)))
    return emitOpError("has shapes that do not make a matrix product");

  if (getParts() > 1 &&
      (!async || lhsInBuffer || getManual() ||
       getParts() > llvm::divideCeil(lhs.extent(1), instruction->k)))
    return emitOpError("can have parts only if it is asynchronous and not "
                       "manual, and each has a step of K in registers");

  if (!instruction) {
    Type element = getElement(getType());
    if (!(element.isF32() || element.isF64() || element.isInteger(32)) ||
        getElement(getLhs().getType()) != element ||
        getElement(getRhs().getType()) != element)
      return emitOpError("with no instruction needs one 32- or 64-bit type");
    return success();
  }
  auto takes = [&](Value operand, MatrixElement element) {
    return getMatrixElement(operand.getType(), element != MatrixElement::F32) ==
               element ||
           (scaled && getElement(operand.getType()).isInteger(8));
  };
  if (!takes(getLhs(), instruction->lhsElement) ||
      !takes(getRhs(), instruction->rhsElement) ||
      getMatrixElement(getType(), false) != instruction->accElement)
    return emitOpError("has element types that its instruction does not take");
  if (lhs.span(rank - 1) < instruction->k ||
      !canAccumulateIn(*instruction, getLayout().getValue()))
    return emitOpError(
        "has a layout or depth that its instruction cannot give");
  for (auto [index, scales] : llvm::enumerate(getScales())) {
    SmallVector<int64_t> shape(acc.withoutAxis(rank - 1 - index).shape());
    shape.push_back(
        llvm::divideCeilSigned(lhs.extent(rank - 1), instruction->scaleBlock));
    if (tile::getShape(scales.getType()) != ArrayRef(shape) ||
        tile::getElementBytes(scales.getType()) != 1)
      return emitOpError("needs a byte of scale for each ")
             << instruction->scaleBlock << " values of operand " << index;
  }
  return failure((lhsInBuffer && failed(verifyBufferOperand(*this, 0))) ||
                 (async && failed(verifyBufferOperand(*this, 1))));
}
