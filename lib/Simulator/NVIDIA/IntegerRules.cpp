//===- IntegerRules.cpp - PTX's integer and bit instructions --------------===//
//
// Follows the PTX ISA's sections on integer arithmetic, extended precision,
// comparison, logic and shifts. The rarer instructions are plain functions.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"

#include "llvm/ADT/StringSwitch.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

/// `a + b` or `a - b`, with the carry flag as the opcode and `.cc` ask.
Value *addWithCarry(Step &step, Instruction::BinaryOps op, Value *a, Value *b) {
  Emitter &emit = step.emit;
  unsigned width = widthOf(a);
  if (step.take("sat")) {
    if (width != 32)
      step.refuse("only 32 bits saturate");
    return emit.builder.CreateBinaryIntrinsic(
        op == Instruction::Add ? Intrinsic::sadd_sat : Intrinsic::ssub_sat, a,
        b);
  }
  bool carriesIn = step.opcode.ends_with("c"), carriesOut = step.take("cc");
  unsigned wide = carriesOut ? 2 * width : width;
  Value *sum = emit.integer(op, emit.resize(a, wide), emit.resize(b, wide));
  if (carriesIn)
    sum =
        emit.integer(op, sum, emit.resize(step.read(step.carry(), Pred), wide));
  if (carriesOut)
    step.write(step.carry(), emit.builder.CreateLShr(sum, width));
  return emit.resize(sum, width);
}

Value *multiply(Step &step, PTXType type, Value *a, Value *b) {
  enum { Low, High, Wide };
  Emitter &emit = step.emit;
  std::optional<unsigned> part = step.takeOneOf({"lo", "hi", "wide"});
  if (!part)
    step.refuse("expected '.lo', '.hi' or '.wide'");
  if (part == Low)
    return emit.integer(Instruction::Mul, a, b);
  unsigned wide = 2 * type.width;
  Value *product =
      emit.integer(Instruction::Mul, emit.resize(a, wide, type.isSigned()),
                   emit.resize(b, wide, type.isSigned()));
  return part == Wide
             ? product
             : emit.resize(emit.builder.CreateLShr(product, type.width),
                           type.width);
}

void lowerArithmetic(Step &step) {
  Emitter &emit = step.emit;
  PTXType type = step.takeType();
  if (type.isFloat())
    return lowerFloatArithmetic(step, type);
  StringRef opcode = step.opcode;
  const PTXOperand &target = step.next();
  Value *a = step.read(type);
  if (opcode == "abs")
    return step.write(target, emit.absolute(a));
  if (opcode == "neg")
    return step.write(target, emit.integer(Instruction::Sub,
                                           emit.constant(type.width, 0), a));

  Value *b = step.read(type), *result;
  bool isSigned = type.isSigned();
  auto less = isSigned ? CmpInst::ICMP_SLT : CmpInst::ICMP_ULT;
  if (opcode.starts_with("add")) {
    result = addWithCarry(step, Instruction::Add, a, b);
  } else if (opcode.starts_with("sub")) {
    result = addWithCarry(step, Instruction::Sub, a, b);
  } else if (opcode == "mul") {
    result = multiply(step, type, a, b);
  } else if (opcode.starts_with("mad")) {
    result = multiply(step, type, a, b);
    result = addWithCarry(step, Instruction::Add, result,
                          step.read({type.kind, widthOf(result)}));
  } else if (opcode == "div") {
    result =
        emit.integer(isSigned ? Instruction::SDiv : Instruction::UDiv, a, b);
  } else if (opcode == "rem") {
    result =
        emit.integer(isSigned ? Instruction::SRem : Instruction::URem, a, b);
  } else if (opcode == "sad") {
    result = emit.select(emit.compare(less, a, b),
                         emit.integer(Instruction::Sub, b, a),
                         emit.integer(Instruction::Sub, a, b));
    result = emit.integer(Instruction::Add, result, step.read(type));
  } else {
    result = emit.extremum(
        opcode == "min" ? less : CmpInst::getSwappedPredicate(less), a, b);
  }
  step.write(target, result);
}

void lowerLogic(Step &step) {
  PTXType type = step.takeType();
  auto op =
      StringSwitch<Instruction::BinaryOps>(step.opcode)
          .Case("and", Instruction::And)
          .Case("or", Instruction::Or)
          .Case("xor", Instruction::Xor)
          .Case("shl", Instruction::Shl)
          .Default(type.isSigned() ? Instruction::AShr : Instruction::LShr);
  const PTXOperand &target = step.next();
  Value *a = step.read(type);
  step.write(target,
             step.emit.integer(
                 op, a, step.read(Instruction::isShift(op) ? B32 : type)));
}

void lowerUnary(Step &step) {
  IRBuilder<> &builder = step.emit.builder;
  PTXType type = step.takeType();
  const PTXOperand &target = step.next();
  Value *a = step.read(type);
  if (step.opcode == "not")
    step.write(target, builder.CreateNot(a));
  else if (step.opcode == "cnot")
    step.write(target, builder.CreateIsNull(a));
  else if (step.opcode == "clz")
    step.write(target, builder.CreateBinaryIntrinsic(Intrinsic::ctlz, a,
                                                     builder.getFalse()));
  else
    step.write(target, builder.CreateUnaryIntrinsic(step.opcode == "popc"
                                                        ? Intrinsic::ctpop
                                                        : Intrinsic::bitreverse,
                                                    a));
}

/// `a` is extended to 64 bits as its type says.
uint64_t findBit(uint64_t a, uint64_t isSigned, uint64_t width,
                 uint64_t asShift) {
  int position = std::bit_width(isSigned && int64_t(a) < 0 ? ~a : a) - 1;
  return asShift && position >= 0 ? width - 1 - position : position;
}

uint64_t extractField(uint64_t a, uint64_t start, uint64_t length,
                      uint64_t isSigned) {
  start &= 0xFF;
  length = std::min<uint64_t>(length & 0xFF, 64);
  if (isSigned)
    return length ? SignExtend64(int64_t(a) >> std::min<uint64_t>(start, 63),
                                 length)
                  : 0;
  return start < 64 ? a >> start & maskTrailingOnes<uint64_t>(length) : 0;
}

uint64_t insertField(uint64_t field, uint64_t base, uint64_t start,
                     uint64_t length) {
  start &= 0xFF;
  if (start >= 64)
    return base;
  uint64_t mask =
      maskTrailingOnes<uint64_t>(std::min<uint64_t>(length & 0xFF, 64))
      << start;
  return (base & ~mask) | (field << start & mask);
}

uint64_t permuteBytes(uint64_t a, uint64_t b, uint64_t selectors) {
  uint64_t result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
    uint64_t byte = (b << 32 | a) >> 8 * (selectors & 7) & 0xFF;
    result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return result;
}

uint64_t lookUpBits(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
  uint64_t result = 0;
  for (unsigned row = 0; row < 8; ++row)
    if (table >> row & 1)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

uint64_t funnelShift(uint64_t low, uint64_t high, uint64_t amount,
                     uint64_t left, uint64_t clamps) {
  amount = clamps ? std::min<uint64_t>(amount, 32) : amount & 31;
  return (high << 32 | low) >> (left ? 32 - amount : amount);
}

uint64_t dotOfBytes(uint64_t a, uint64_t b, uint64_t sum, uint64_t aSigned,
                    uint64_t bSigned) {
  for (unsigned i = 0; i < 4; ++i, a >>= 8, b >>= 8)
    sum +=
        (aSigned ? int8_t(a) : uint8_t(a)) * (bSigned ? int8_t(b) : uint8_t(b));
  return sum;
}

void lowerByFunction(Step &step) {
  Emitter &emit = step.emit;
  auto flag = [&](bool value) { return emit.constant(64, value); };
  PTXType type = step.takeType();
  if (type.width > 64)
    step.refuse("too wide a type");
  const PTXOperand &target = step.next();
  Value *a = step.read(type), *result;
  Value *extended = emit.resize(a, 64, type.isSigned()),
        *isSigned = flag(type.isSigned());
  if (step.opcode == "bfind")
    return step.write(target, emit.callPure(findBit, extended, isSigned,
                                            emit.constant(64, type.width),
                                            flag(step.take("shiftamt"))));
  Value *b = step.read(step.opcode == "bfi" ? type : B32), *c = step.read(B32);
  if (step.opcode == "bfe") {
    result = emit.callPure(extractField, extended, b, c, isSigned);
  } else if (step.opcode == "bfi") {
    result = emit.callPure(insertField, a, b, c, step.read(B32));
  } else if (step.opcode == "prmt") {
    result = emit.callPure(permuteBytes, a, b, c);
  } else if (step.opcode == "lop3") {
    result = emit.callPure(lookUpBits, a, b, c, step.read(B32));
  } else if (step.opcode == "dp4a") {
    result = emit.callPure(dotOfBytes, a, b, c, isSigned,
                           flag(step.takeType().isSigned()));
  } else {
    bool left = step.takeOneOf({"l", "r"}) == 0;
    result = emit.callPure(funnelShift, a, b, c, flag(left),
                           flag(step.takeOneOf({"clamp", "wrap"}) == 0));
  }
  step.write(target, emit.resize(result, type.width));
}

void lowerMove(Step &step) {
  PTXType type = step.takeType();
  const PTXOperand &target = step.next(), &source = step.next();
  auto partOf = [&](const PTXOperand &list) {
    if (type.width % (8 * list.elements.size()) == 0)
      return PTXType{PTXType::Bits,
                     unsigned(type.width / list.elements.size())};
    step.refuse("the list does not divide the type");
    return type;
  };
  Value *value =
      source.kind == PTXOperand::Vector
          ? step.emit.join(step.read(source.elements, partOf(source)))
          : step.read(source, type);
  if (target.kind == PTXOperand::Vector)
    step.write(target.elements, step.emit.repack(value, partOf(target).width,
                                                 target.elements.size()));
  else
    step.write(target, value);
}

void lowerSelect(Step &step) {
  PTXType type = step.takeType();
  const PTXOperand &target = step.next();
  Value *a = step.read(type), *b = step.read(type);
  step.write(target, step.emit.select(step.read(Pred), a, b));
}

Value *compareIntegers(Step &step, PTXType type, Value *a, Value *b) {
  static constexpr CmpInst::Predicate predicates[] = {
      CmpInst::ICMP_EQ,  CmpInst::ICMP_NE,  CmpInst::ICMP_ULT,
      CmpInst::ICMP_ULE, CmpInst::ICMP_UGT, CmpInst::ICMP_UGE,
      CmpInst::ICMP_ULT, CmpInst::ICMP_ULE, CmpInst::ICMP_UGT,
      CmpInst::ICMP_UGE};
  auto index = step.takeOneOf(
      {"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
  if (!index)
    step.refuse("expected a comparison");
  CmpInst::Predicate predicate = predicates[index.value_or(0)];
  return step.emit.compare(
      type.isSigned() ? ICmpInst::getSignedPredicate(predicate) : predicate, a,
      b);
}

Value *compareFloats(Step &step, PTXType type, Value *a, Value *b) {
  // In the order of LLVM's predicates.
  auto index = step.takeOneOf({"eq", "gt", "ge", "lt", "le", "ne", "num", "nan",
                               "equ", "gtu", "geu", "ltu", "leu", "neu"});
  if (!index || type.lanes != 1) {
    step.refuse("expected a comparison of scalars");
    return step.emit.builder.getFalse();
  }
  if (step.take("ftz")) {
    FloatInstruction flush{
        .op = FloatOp::Convert, .source = type.format, .flushSubnormals = true};
    a = step.emit.floating(flush, a);
    b = step.emit.floating(flush, b);
  }
  return step.emit.compareFloats(CmpInst::Predicate(CmpInst::FCMP_OEQ + *index),
                                 type.format, a, b);
}

void lowerComparison(Step &step) {
  Emitter &emit = step.emit;
  PTXType result = step.opcode == "set" ? step.takeType() : Pred,
          type = step.takeType();
  const PTXOperand &target = step.next();
  Value *a = step.read(type), *b = step.read(type);
  Value *holds =
      (type.isFloat() ? compareFloats : compareIntegers)(step, type, a, b);
  Value *fails = emit.builder.CreateNot(holds);
  if (std::optional<unsigned> index = step.takeOneOf({"and", "or", "xor"})) {
    auto op =
        std::array{Instruction::And, Instruction::Or, Instruction::Xor}[*index];
    Value *other = step.read(Pred);
    holds = emit.integer(op, holds, other);
    fails = emit.integer(op, fails, other);
  }
  if (step.opcode == "setp")
    return step.writePair(target, holds, fails);
  uint64_t one = result.isFloat() ? encode(1, result.format) : UINT64_MAX;
  step.write(target, emit.select(holds, emit.constant(result.width, one),
                                 emit.constant(result.width, 0)));
}

} // namespace

ArrayRef<Rule> integerRules() {
  static constexpr Rule rules[] = {
      {"add addc sub subc mul mad madc div rem sad min max abs neg",
       lowerArithmetic},
      {"and or xor shl shr", lowerLogic},
      {"not cnot clz popc brev", lowerUnary},
      {"bfind bfe bfi prmt lop3 shf dp4a", lowerByFunction},
      {"mov", lowerMove},
      {"selp", lowerSelect},
      {"set setp", lowerComparison}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
