//===- Emitter.cpp - Writes the host's code for GPU operations ------------===//
//
// Common arithmetic is inline, and the rest is a call. A guard selects between
// a model and a function that does nothing, which keeps blocks whole.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

#include "Program.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator {
namespace {

struct FailureSite : Site {
  const char *message;
};

void failThread(Thread &thread, const FailureSite &site) {
  thread.program->fail(site, thread, site.message);
}
void pollThread(Thread &thread, const Site &site) {
  thread.program->poll(site, true);
}
void countTrip(Thread &thread, const Site &site, uint64_t advanced) {
  ++thread.trips;
  thread.program->poll(site, advanced);
}
void endThread(Thread &thread, const Site &) { thread.program->exitThread(); }
uint64_t doNothing() { return 0; }

uint64_t evaluatePacked(uint64_t instruction, uint64_t a, uint64_t b,
                        uint64_t c) {
  return evaluate(std::bit_cast<FloatInstruction>(instruction), a, b, c);
}
uint64_t evaluateUnary(uint64_t instruction, uint64_t a) {
  return evaluatePacked(instruction, a, 0, 0);
}

uint64_t unsignedQuotient(uint64_t a, uint64_t b) {
  return b ? a / b : UINT64_MAX;
}
uint64_t unsignedRemainder(uint64_t a, uint64_t b) { return b ? a % b : a; }
uint64_t signedQuotient(uint64_t a, uint64_t b) {
  return b == 0 ? UINT64_MAX : b == UINT64_MAX ? -a : int64_t(a) / int64_t(b);
}
uint64_t signedRemainder(uint64_t a, uint64_t b) {
  return a - signedQuotient(a, b) * b;
}

bool isHostFormat(Format format) {
  return format == Format::F32 || format == Format::F64;
}

/// The width at which memory holds a value.
unsigned slotWidth(unsigned width) {
  return std::bit_ceil(std::max(width, 8u));
}

} // namespace

Value *Emitter::callAddress(Value *address, ArrayRef<Value *> arguments,
                            bool returns) {
  SmallVector<Value *, 6> operands;
  SmallVector<Type *, 6> types;
  for (Value *argument : arguments) {
    operands.push_back(argument == thread ? thread : resize(argument, 64));
    types.push_back(operands.back()->getType());
  }
  Type *result = returns ? builder.getInt64Ty() : builder.getVoidTy();
  return builder.CreateCall(FunctionType::get(result, types, false),
                            builder.CreateIntToPtr(address, builder.getPtrTy()),
                            operands);
}

Value *Emitter::callModel(uintptr_t model, const void *site,
                          ArrayRef<Value *> arguments, bool returns) {
  Value *address = builder.getInt64(model);
  if (guard)
    address = select(guard, address,
                     builder.getInt64(reinterpret_cast<uintptr_t>(doNothing)));
  SmallVector<Value *, 6> operands{
      thread, builder.getInt64(reinterpret_cast<uintptr_t>(site))};
  append_range(operands, arguments);
  return callAddress(address, operands, returns);
}

Value *Emitter::nextSlot(uint64_t &offset, unsigned width, bool needed) {
  uint64_t bytes = slotWidth(width) / 8, start = alignTo(offset, bytes);
  offset = start + bytes;
  if (offset > ExchangeBytes) {
    unsupported("an operand list of over " + Twine(ExchangeBytes) + " bytes");
    offset = 0;
    return thread;
  }
  return needed && start
             ? builder.CreateConstGEP1_64(builder.getInt8Ty(), thread, start)
             : thread;
}

void Emitter::send(ArrayRef<Value *> values) {
  bool present = receivedIn == builder.GetInsertBlock();
  uint64_t offset = 0;
  for (auto [i, value] : enumerate(values)) {
    present = present && i < received.size() && received[i] == value;
    Value *slot = nextSlot(offset, widthOf(value), !present);
    if (!present)
      builder.CreateAlignedStore(resize(value, slotWidth(widthOf(value))), slot,
                                 Align(1));
  }
  receivedIn = nullptr;
}

Values Emitter::receive(ArrayRef<unsigned> widths) {
  received.clear();
  uint64_t offset = 0;
  for (unsigned width : widths)
    received.push_back(
        resize(builder.CreateAlignedLoad(builder.getIntNTy(slotWidth(width)),
                                         nextSlot(offset, width), Align(1)),
               width));
  receivedIn = builder.GetInsertBlock();
  return received;
}

void Emitter::fail(const Twine &message) {
  call(failThread, FailureSite{{}, intern(message)});
}

void Emitter::unsupported(const Twine &what) {
  fail("the simulator does not support " + what);
}

void Emitter::endTrip(Value *advanced) { call(countTrip, Site{}, advanced); }
void Emitter::poll() { call(pollThread, Site{}); }
void Emitter::exitThread() { call(endThread, Site{}); }

Value *Emitter::originOf(Value *value) {
  return origins.lookup_or(value, builder.getInt64(0));
}

void Emitter::setOrigin(Value *value, Value *origin) {
  // A constant is shared by all its uses.
  if (!isa<Constant>(value) && origin != builder.getInt64(0))
    origins[value] = origin;
}

Value *Emitter::derive(Value *value, Value *base) {
  setOrigin(value, originOf(base));
  return value;
}

Value *Emitter::displace(Value *address, uint64_t offset) {
  if (!offset)
    return address;
  return derive(builder.CreateAdd(address, constant(widthOf(address), offset)),
                address);
}

Values Emitter::load(Space space, Value *address, unsigned width,
                     unsigned count, uint64_t alignment, bool isStrong) {
  uint64_t bytes = divideCeil(uint64_t(width) * count, 8);
  AccessSite site{{}, {space, bytes, alignment, isStrong}};
  if (count == 1 && width <= 64)
    return {resize(call(loadScalar, site, address, originOf(address)), width)};
  if (bytes > ExchangeBytes) {
    unsupported("a load of " + Twine(bytes) + " bytes");
    return Values(count, constant(width, 0));
  }
  call(loadVector, site, address, originOf(address));
  if (width == slotWidth(width))
    return receive(Widths(count, width));
  return repack(receive(Widths(bytes, 8)), width, count);
}

void Emitter::store(Space space, Value *address, ArrayRef<Value *> values,
                    uint64_t alignment, bool isStrong) {
  unsigned width = widthOf(values.front());
  uint64_t bytes = divideCeil(width * values.size(), 8);
  AccessSite site{{}, {space, bytes, alignment, isStrong}};
  if (values.size() == 1 && width <= 64) {
    call(storeScalar, site, address, originOf(address), values.front());
    return;
  }
  send(width == slotWidth(width) ? Values(values) : repack(values, 8, bytes));
  call(storeVector, site, address, originOf(address));
}

Value *Emitter::atomic(Space space, Value *address, AtomicOp op,
                       FloatInstruction arithmetic, Value *value,
                       Value *expected, uint64_t alignment) {
  unsigned width = widthOf(value);
  if (width > 64 || width != slotWidth(width)) {
    unsupported("an atomic of " + Twine(width) + " bits");
    return value;
  }
  AtomicSite site{
      {{}, {space, width / 8, std::max<uint64_t>(alignment, width / 8)}},
      op,
      arithmetic};
  return resize(call(updateAtomically, site, address, originOf(address), value,
                     expected ? expected : value),
                width);
}

ConstantInt *Emitter::constant(unsigned width, uint64_t value) {
  return builder.getInt(APInt(64, value).sextOrTrunc(width));
}

Value *Emitter::resize(Value *value, unsigned width, bool isSigned) {
  // Looks through an extension, as when a narrow value leaves a wide register.
  if (auto *extension = dyn_cast<ZExtInst>(value))
    if (widthOf(extension->getOperand(0)) == width)
      return extension->getOperand(0);
  return builder.CreateIntCast(value, builder.getIntNTy(width), isSigned);
}

Values Emitter::repack(ArrayRef<Value *> values, unsigned width,
                       unsigned count) {
  Values pieces;
  // The bits of `values.front()` that earlier pieces took.
  unsigned taken = 0;
  while (pieces.size() < count) {
    Value *piece = nullptr;
    for (unsigned filled = 0; filled < width && !values.empty();) {
      Value *part = values.front();
      unsigned bits = std::min(widthOf(part) - taken, width - filled);
      part = resize(taken ? builder.CreateLShr(part, taken) : part, width);
      piece = piece ? builder.CreateOr(piece, builder.CreateShl(part, filled))
                    : part;
      filled += bits;
      taken += bits;
      if (taken == widthOf(values.front())) {
        values = values.drop_front();
        taken = 0;
      }
    }
    pieces.push_back(piece ? piece : constant(width, 0));
  }
  return pieces;
}

Value *Emitter::join(ArrayRef<Value *> values) {
  unsigned width = 0;
  for (Value *value : values)
    width += widthOf(value);
  return repack(values, std::max(width, 1u), 1).front();
}

Value *Emitter::select(Value *condition, Value *a, Value *b) {
  if (auto *known = dyn_cast<ConstantInt>(condition))
    return known->isOne() ? a : b;
  unsigned width = widthOf(a);
  if (width >= 16) {
    Value *result = builder.CreateSelect(condition, a, b);
    if (width == 64) {
      Value *first = originOf(a), *second = originOf(b);
      setOrigin(result, first == second
                            ? first
                            : builder.CreateSelect(condition, first, second));
    }
    return result;
  }
  // The host has no conditional move of a byte.
  return resize(builder.CreateSelect(condition, resize(a, 32), resize(b, 32)),
                width);
}

Value *Emitter::compare(CmpInst::Predicate predicate, Value *a, Value *b) {
  unsigned width = slotWidth(widthOf(a));
  bool isSigned = CmpInst::isSigned(predicate);
  return builder.CreateICmp(predicate, resize(a, width, isSigned),
                            resize(b, width, isSigned));
}

Value *Emitter::extremum(CmpInst::Predicate predicate, Value *a, Value *b) {
  return select(compare(predicate, a, b), a, b);
}

Value *Emitter::absolute(Value *value) {
  return extremum(
      CmpInst::ICMP_SGT, value,
      integer(Instruction::Sub, constant(widthOf(value), 0), value));
}

Value *Emitter::integer(Instruction::BinaryOps op, Value *a, Value *b) {
  unsigned width = widthOf(a);
  if (Instruction::isBitwiseLogicOp(op))
    return builder.CreateBinOp(op, a, b);
  if (Instruction::isIntDivRem(op)) {
    if (width > 64) {
      unsupported("a division of " + Twine(width) + "-bit integers");
      return a;
    }
    bool isSigned = op == Instruction::SDiv || op == Instruction::SRem;
    auto *function = op == Instruction::SDiv   ? signedQuotient
                     : op == Instruction::SRem ? signedRemainder
                     : op == Instruction::UDiv ? unsignedQuotient
                                               : unsignedRemainder;
    return resize(
        callPure(function, resize(a, 64, isSigned), resize(b, 64, isSigned)),
        width);
  }
  unsigned wide = std::max(slotWidth(width), 16u);
  a = resize(a, wide, op == Instruction::AShr);
  if (!Instruction::isShift(op))
    return resize(builder.CreateBinOp(op, a, resize(b, wide)), width);

  // The amount may have a width of its own.
  b = resize(b, std::max(widthOf(b), wide));
  Value *last = constant(widthOf(b), wide - 1);
  Value *inRange = compare(CmpInst::ICMP_ULE, b, last);
  Value *shifted =
      builder.CreateBinOp(op, a, resize(select(inRange, b, last), wide));
  if (op != Instruction::AShr)
    shifted = select(inRange, shifted, constant(wide, 0));
  return resize(shifted, width);
}

Value *Emitter::asHostFloat(Value *bits) {
  if (auto *cast = dyn_cast<BitCastInst>(bits))
    return cast->getOperand(0);
  return builder.CreateBitCast(
      bits, widthOf(bits) == 64 ? builder.getDoubleTy() : builder.getFloatTy());
}

Value *Emitter::floating(FloatInstruction how, ArrayRef<Value *> operands) {
  Value *a = operands.front();
  unsigned width = how.integerBits               ? how.integerBits
                   : how.op == FloatOp::Classify ? 32
                                                 : storageBits(how.result);
  if (how.clamp == Clamp::None && !how.flushSubnormals && !how.relu) {
    uint64_t sign = uint64_t(1) << (width - 1);
    if (how.op == FloatOp::Neg)
      return builder.CreateXor(a, constant(width, sign));
    if (how.op == FloatOp::Abs)
      return builder.CreateAnd(a, constant(width, sign - 1));
    if (how.op == FloatOp::Convert && how.source == Format::BF16 &&
        how.result == Format::F32)
      return builder.CreateShl(resize(a, 32), 16);
    if (how.op <= FloatOp::Div && isHostFormat(how.source) &&
        how.rounding == Rounding::NearestEven) {
      static constexpr Instruction::BinaryOps ops[] = {
          Instruction::FAdd, Instruction::FSub, Instruction::FMul,
          Instruction::FDiv};
      return builder.CreateBitCast(
          builder.CreateBinOp(ops[unsigned(how.op)], asHostFloat(a),
                              asHostFloat(operands[1])),
          a->getType());
    }
  }
  if (how.op == FloatOp::FromSigned)
    a = resize(a, 64, true);
  Value *packed = builder.getInt64(std::bit_cast<uint64_t>(how));
  if (operands.size() == 1)
    return resize(callPure(evaluateUnary, packed, a), width);
  Value *c = operands.size() > 2 ? operands[2] : builder.getInt64(0);
  return resize(callPure(evaluatePacked, packed, a, operands[1], c), width);
}

Value *Emitter::compareFloats(CmpInst::Predicate predicate, Format format,
                              Value *a, Value *b) {
  if (!isHostFormat(format)) {
    a = floating({FloatOp::Convert, format, Format::F32}, a);
    b = floating({FloatOp::Convert, format, Format::F32}, b);
  }
  return builder.CreateFCmp(predicate, asHostFloat(a), asHostFloat(b));
}

Value *Emitter::isInClass(Format format, Value *value, unsigned classes) {
  return builder.CreateIsNotNull(
      builder.CreateAnd(floating({FloatOp::Classify, format}, value), classes));
}

Value *Emitter::copySign(Value *magnitude, Value *sign) {
  APInt mask = APInt::getSignMask(widthOf(sign));
  return builder.CreateOr(builder.CreateAnd(magnitude, ~mask),
                          builder.CreateAnd(sign, mask));
}

} // namespace tilewright::simulator
