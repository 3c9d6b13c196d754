//===- Operations.cpp - LLVM's instructions, for the host -----------------===//
//
// Where LLVM leaves a result undefined, it is what the GPU's instruction gives.
// Flags that promise something (nsw, inbounds, fast-math) are dropped.
//
//===----------------------------------------------------------------------===//

#include "Operations.h"

#include "DeviceTypes.h"

#include "llvm/IR/GetElementPtrTypeIterator.h"

using namespace llvm;

namespace tilewright::simulator {
namespace {

using Scalars = ArrayRef<Value *>;

Value *emitCast(Emitter &emit, unsigned opcode, Type *from, Type *to,
                unsigned width, Value *value) {
  switch (opcode) {
  case Instruction::FPExt:
  case Instruction::FPTrunc:
    return emit.floating({FloatOp::Convert, formatOf(from), formatOf(to)},
                         value);
  case Instruction::SIToFP:
  case Instruction::UIToFP:
    if (widthOf(value) > 64)
      emit.unsupported("a conversion from an integer of over 64 bits");
    return emit.floating({opcode == Instruction::SIToFP ? FloatOp::FromSigned
                                                        : FloatOp::FromUnsigned,
                          formatOf(to)},
                         value);
  case Instruction::FPToSI:
  case Instruction::FPToUI: {
    if (width > 64)
      emit.unsupported("a conversion to an integer of over 64 bits");
    FloatInstruction how{opcode == Instruction::FPToSI ? FloatOp::ToSigned
                                                       : FloatOp::ToUnsigned,
                         formatOf(from)};
    how.rounding = Rounding::Zero;
    // The GPU saturates to a whole register, and its narrowest has 16 bits.
    how.integerBits = width <= 16 ? 16 : width <= 32 ? 32 : 64;
    return emit.resize(emit.floating(how, value), width);
  }
  case Instruction::AddrSpaceCast:
    return emit.resize(
        emit.displace(emit.resize(value, 64),
                      windowOf(spaceOf(from)) - windowOf(spaceOf(to))),
        width);
  default:
    return emit.resize(value, width, opcode == Instruction::SExt);
  }
}

Value *emitAddress(Emitter &emit, const DataLayout &layout, Operator &op,
                   Scalars operands) {
  Value *address = operands.front();
  unsigned width = widthOf(address);
  auto type = gep_type_begin(op);
  for (Value *index : operands.drop_front()) {
    Value *offset = emit.resize(index, width, true);
    if (StructType *record = type.getStructTypeOrNull())
      offset =
          emit.constant(width, layout.getStructLayout(record)->getElementOffset(
                                   cast<ConstantInt>(index)->getZExtValue()));
    else if (uint64_t stride = type.getSequentialElementStride(layout);
             stride != 1)
      offset = emit.builder.CreateMul(offset, emit.constant(width, stride));
    address = emit.builder.CreateAdd(address, offset);
    ++type;
  }
  return emit.derive(address, operands.front());
}

/// The position, among an aggregate's scalars, of the member at `indices`.
size_t positionOf(Type *type, ArrayRef<unsigned> indices,
                  const DataLayout &layout) {
  size_t position = 0;
  for (unsigned index : indices) {
    if (type->isArrayTy()) {
      type = type->getArrayElementType();
      position += index * flatten(type, layout).size();
      continue;
    }
    for (Type *member : type->subtypes().take_front(index))
      position += member->isIntegerTy() || member->isFloatingPointTy()
                      ? 1
                      : flatten(member, layout).size();
    type = type->getStructElementType(index);
  }
  return position;
}

/// Visits each scalar or vector in `type`, with its offset in memory.
void forEachPart(Type *type, const DataLayout &layout, uint64_t offset,
                 function_ref<void(const Widths &, uint64_t)> visit) {
  if (auto *record = dyn_cast<StructType>(type)) {
    for (auto [i, member] : enumerate(record->elements()))
      forEachPart(member, layout,
                  offset + layout.getStructLayout(record)->getElementOffset(i),
                  visit);
  } else if (auto *array = dyn_cast<ArrayType>(type)) {
    Type *element = array->getElementType();
    for (uint64_t i = 0; i < array->getNumElements(); ++i)
      forEachPart(element, layout,
                  offset + i * layout.getTypeAllocSize(element), visit);
  } else {
    visit(flatten(type, layout), offset);
  }
}

Values emitLoad(Emitter &emit, const DataLayout &layout, LoadInst &load,
                Value *address) {
  Values values;
  forEachPart(
      load.getType(), layout, 0, [&](const Widths &widths, uint64_t offset) {
        values.append(emit.load(
            spaceOf(load.getPointerOperandType()),
            emit.displace(address, offset), widths.front(), widths.size(),
            commonAlignment(load.getAlign(), offset).value(),
            !load.isSimple()));
      });
  return values;
}

void emitStore(Emitter &emit, const DataLayout &layout, StoreInst &store,
               Scalars values, Value *address) {
  forEachPart(store.getValueOperand()->getType(), layout, 0,
              [&](const Widths &widths, uint64_t offset) {
                emit.store(spaceOf(store.getPointerOperandType()),
                           emit.displace(address, offset),
                           values.take_front(widths.size()),
                           commonAlignment(store.getAlign(), offset).value(),
                           !store.isSimple());
                values = values.drop_front(widths.size());
              });
}

std::optional<Values> emitAtomic(Emitter &emit, AtomicRMWInst &update,
                                 Value *address, Scalars values) {
  static constexpr struct {
    AtomicRMWInst::BinOp from;
    AtomicOp to;
    FloatOp arithmetic = FloatOp::Add;
  } table[] = {{AtomicRMWInst::Xchg, AtomicOp::Exchange},
               {AtomicRMWInst::Add, AtomicOp::Add},
               {AtomicRMWInst::Sub, AtomicOp::Sub},
               {AtomicRMWInst::And, AtomicOp::And},
               {AtomicRMWInst::Or, AtomicOp::Or},
               {AtomicRMWInst::Xor, AtomicOp::Xor},
               {AtomicRMWInst::Min, AtomicOp::SignedMin},
               {AtomicRMWInst::Max, AtomicOp::SignedMax},
               {AtomicRMWInst::UMin, AtomicOp::UnsignedMin},
               {AtomicRMWInst::UMax, AtomicOp::UnsignedMax},
               {AtomicRMWInst::UIncWrap, AtomicOp::Increment},
               {AtomicRMWInst::UDecWrap, AtomicOp::Decrement},
               {AtomicRMWInst::FAdd, AtomicOp::Float, FloatOp::Add},
               {AtomicRMWInst::FSub, AtomicOp::Float, FloatOp::Sub},
               {AtomicRMWInst::FMin, AtomicOp::Float, FloatOp::Min},
               {AtomicRMWInst::FMax, AtomicOp::Float, FloatOp::Max}};
  for (const auto &row : table) {
    if (row.from != update.getOperation())
      continue;
    Values old;
    for (auto [i, value] : enumerate(values))
      old.push_back(
          emit.atomic(spaceOf(update.getPointerOperand()->getType()),
                      emit.displace(address, i * widthOf(value) / 8), row.to,
                      {row.arithmetic, formatOf(update.getType())}, value));
    return old;
  }
  return std::nullopt;
}

Value *isIndex(Emitter &emit, Value *index, uint64_t value) {
  return emit.compare(CmpInst::ICMP_EQ, emit.resize(index, 64),
                      emit.constant(64, value));
}

/// Operations that only move scalars about, or reach memory.
std::optional<Values> emitMove(Emitter &emit, const DataLayout &layout,
                               Instruction &op, Operands operands) {
  Values result;
  switch (op.getOpcode()) {
  case Instruction::Freeze:
    return Values(operands[0]);
  case Instruction::ExtractValue:
    return Values(operands[0].slice(
        positionOf(op.getOperand(0)->getType(),
                   cast<ExtractValueInst>(op).getIndices(), layout),
        flatten(op.getType(), layout).size()));
  case Instruction::InsertValue:
    result = Values(operands[0]);
    copy(operands[1],
         result.begin() + positionOf(op.getType(),
                                     cast<InsertValueInst>(op).getIndices(),
                                     layout));
    return result;
  case Instruction::ExtractElement:
    result = {operands[0].front()};
    for (size_t i = 1; i < operands[0].size(); ++i)
      result[0] = emit.select(isIndex(emit, operands[1][0], i), operands[0][i],
                              result[0]);
    return result;
  case Instruction::InsertElement:
    for (auto [i, old] : enumerate(operands[0]))
      result.push_back(
          emit.select(isIndex(emit, operands[2][0], i), operands[1][0], old));
    return result;
  case Instruction::ShuffleVector:
    for (int source : cast<ShuffleVectorInst>(op).getShuffleMask()) {
      size_t index = std::max(source, 0), size = operands[0].size();
      result.push_back(operands[index / size][index % size]);
    }
    return result;
  case Instruction::Load:
    return emitLoad(emit, layout, cast<LoadInst>(op), operands[0][0]);
  case Instruction::Store:
    emitStore(emit, layout, cast<StoreInst>(op), operands[0], operands[1][0]);
    return result;
  case Instruction::AtomicRMW:
    return emitAtomic(emit, cast<AtomicRMWInst>(op), operands[0][0],
                      operands[1]);
  case Instruction::AtomicCmpXchg: {
    Value *old = emit.atomic(spaceOf(op.getOperand(0)->getType()),
                             operands[0][0], AtomicOp::CompareExchange, {},
                             operands[2][0], operands[1][0]);
    return Values{old, emit.compare(CmpInst::ICMP_EQ, old, operands[1][0])};
  }
  case Instruction::Fence:
    // The host keeps the order of stores, and its atomics order the rest.
    return result;
  default:
    return std::nullopt;
  }
}

std::optional<FloatOp> floatOpOf(unsigned opcode) {
  switch (opcode) {
  case Instruction::FNeg:
    return FloatOp::Neg;
  case Instruction::FAdd:
    return FloatOp::Add;
  case Instruction::FSub:
    return FloatOp::Sub;
  case Instruction::FMul:
    return FloatOp::Mul;
  case Instruction::FDiv:
    return FloatOp::Div;
  case Instruction::FRem:
    return FloatOp::Rem;
  default:
    return std::nullopt;
  }
}

} // namespace

Values mapElements(Operands operands, function_ref<Value *(Scalars)> function) {
  size_t count = 0;
  for (Scalars operand : operands) {
    if (operand.empty())
      return {};
    count = std::max(count, operand.size());
  }
  Values results;
  for (size_t i = 0; i < count; ++i) {
    SmallVector<Value *, 4> scalars;
    for (Scalars operand : operands)
      scalars.push_back(operand[operand.size() == 1 ? 0 : i]);
    results.push_back(function(scalars));
  }
  return results;
}

std::optional<Values> emitOperation(Emitter &emit, const DataLayout &layout,
                                    Operator &op, Operands operands) {
  unsigned opcode = op.getOpcode();
  if (std::optional<FloatOp> arithmetic = floatOpOf(opcode))
    return mapElements(operands, [&](Scalars x) {
      return emit.floating({*arithmetic, formatOf(op.getType())}, x);
    });
  // The back end takes it for a sum, which shows where the bits do overlap.
  if (auto *either = dyn_cast<PossiblyDisjointInst>(&op);
      either && either->isDisjoint())
    opcode = Instruction::Add;
  if (Instruction::isBinaryOp(opcode))
    return mapElements(operands, [&](Scalars x) {
      // AMD's shifts read only the low bits of their amount.
      bool wraps = emit.kernel.hasWaves && Instruction::isShift(opcode) &&
                   (widthOf(x[0]) == 32 || widthOf(x[0]) == 64);
      return emit.integer(
          Instruction::BinaryOps(opcode), x[0],
          wraps ? emit.builder.CreateAnd(x[1], widthOf(x[0]) - 1) : x[1]);
    });
  // A buffer resource is only passed about: its bits are not the GPU's.
  if (opcode != Instruction::Select && opcode != Instruction::Freeze &&
      opcode != Instruction::InsertValue &&
      opcode != Instruction::ExtractValue &&
      (isBuffer(op.getType()) || any_of(op.operands(), [](Value *operand) {
         return isBuffer(operand->getType());
       })))
    return std::nullopt;
  if (Instruction::isCast(opcode)) {
    Widths widths = flatten(op.getType(), layout);
    if (opcode == Instruction::BitCast)
      return emit.repack(operands[0], widths.front(), widths.size());
    return mapElements(operands, [&](Scalars x) {
      return emitCast(emit, opcode, op.getOperand(0)->getType(), op.getType(),
                      widths.front(), x[0]);
    });
  }
  if (opcode == Instruction::GetElementPtr)
    return mapElements(
        operands, [&](Scalars x) { return emitAddress(emit, layout, op, x); });
  if (opcode == Instruction::Select)
    return mapElements(
        operands, [&](Scalars x) { return emit.select(x[0], x[1], x[2]); });
  if (auto *comparison = dyn_cast<CmpInst>(&op))
    return mapElements(operands, [&](Scalars x) {
      if (comparison->isIntPredicate())
        return emit.compare(comparison->getPredicate(), x[0], x[1]);
      return emit.compareFloats(comparison->getPredicate(),
                                formatOf(op.getOperand(0)->getType()), x[0],
                                x[1]);
    });
  if (auto *instruction = dyn_cast<Instruction>(&op))
    return emitMove(emit, layout, *instruction, operands);
  return std::nullopt;
}

} // namespace tilewright::simulator
