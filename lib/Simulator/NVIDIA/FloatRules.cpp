//===- FloatRules.cpp - PTX's float instructions and conversions ----------===//
//
// Turns an opcode and its modifiers into a `FloatInstruction`, and applies it
// to each lane of a packed type.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"

#include "llvm/ADT/FloatingPointMode.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

constexpr struct {
  StringLiteral opcode;
  FloatOp op;
  unsigned operands;
} Arithmetic[] = {{"add", FloatOp::Add, 2},     {"sub", FloatOp::Sub, 2},
                  {"mul", FloatOp::Mul, 2},     {"div", FloatOp::Div, 2},
                  {"fma", FloatOp::Fma, 3},     {"mad", FloatOp::Fma, 3},
                  {"min", FloatOp::Min, 2},     {"max", FloatOp::Max, 2},
                  {"abs", FloatOp::Abs, 1},     {"neg", FloatOp::Neg, 1},
                  {"rcp", FloatOp::Rcp, 1},     {"sqrt", FloatOp::Sqrt, 1},
                  {"rsqrt", FloatOp::Rsqrt, 1}, {"ex2", FloatOp::Exp2, 1},
                  {"lg2", FloatOp::Log2, 1},    {"sin", FloatOp::Sin, 1},
                  {"cos", FloatOp::Cos, 1},     {"tanh", FloatOp::Tanh, 1}};

void takeModifiers(Step &step, FloatInstruction &how) {
  // In the order of `Rounding`.
  if (auto index = step.takeOneOf({"rn", "rna", "rz", "rm", "rp"}))
    how.rounding = Rounding(*index);
  if (auto index = step.takeOneOf({"sat", "satfinite"}))
    how.clamp = *index ? Clamp::Finite : Clamp::Unit;
  how.flushSubnormals = step.take("ftz");
  how.relu = step.take("relu");
}

Values readLanes(Step &step, PTXType type) {
  return step.emit.repack(step.read(type), type.width / type.lanes, type.lanes);
}

Value *convertInteger(Step &step, PTXType to, PTXType from, Value *value) {
  Emitter &emit = step.emit;
  if (step.take("sat")) {
    unsigned wide = 2 * std::max(to.width, from.width);
    auto limit = [&](const APInt &bound) {
      return emit.resize(emit.builder.getInt(bound), wide, to.isSigned());
    };
    bool isSigned = to.isSigned();
    value = emit.resize(value, wide, from.isSigned());
    value = emit.extremum(CmpInst::ICMP_SLT, value,
                          limit(isSigned ? APInt::getSignedMaxValue(to.width)
                                         : APInt::getMaxValue(to.width)));
    value = emit.extremum(CmpInst::ICMP_SGT, value,
                          limit(isSigned ? APInt::getSignedMinValue(to.width)
                                         : APInt::getZero(to.width)));
  }
  return emit.resize(value, to.width, from.isSigned());
}

void lowerConversion(Step &step) {
  PTXType to = step.takeType(), from = step.takeType();
  const PTXOperand &target = step.next();
  if (!to.isFloat() && !from.isFloat())
    return step.write(target, convertInteger(step, to, from, step.read(from)),
                      to.isSigned());

  FloatInstruction how{FloatOp::Convert, from.format, to.format};
  takeModifiers(step, how);
  if (to.format == Format::E8M0 && how.rounding != Rounding::Zero &&
      how.rounding != Rounding::Up)
    step.refuse("expected '.rz' or '.rp'");
  auto integral = step.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  if (integral) {
    how.op = FloatOp::ToIntegral;
    how.rounding = std::array{Rounding::NearestEven, Rounding::Zero,
                              Rounding::Down, Rounding::Up}[*integral];
  }
  if (!from.isFloat()) {
    how.op = from.isSigned() ? FloatOp::FromSigned : FloatOp::FromUnsigned;
  } else if (!to.isFloat()) {
    if (!integral || to.width > 64)
      return step.refuse("expected a rounding to an integer of up to 64 bits");
    how.op = to.isSigned() ? FloatOp::ToSigned : FloatOp::ToUnsigned;
    how.result = how.source;
    how.integerBits = to.width;
  }
  Values lanes = readLanes(step, from);
  // Of two sources, the first goes to the high half.
  if (to.lanes == 2 && from.lanes == 1)
    lanes.insert(lanes.begin(), step.read(from));
  if (lanes.size() != to.lanes)
    step.refuse("the types differ in their lanes");
  for (Value *&lane : lanes)
    lane = step.emit.floating(how, lane);
  step.write(target, step.emit.join(lanes), to.isSigned());
}

void lowerTest(Step &step) {
  static constexpr FPClassTest classes[] = {
      fcFinite, fcInf, ~fcNan, fcNan, fcNormal | fcZero, fcSubnormal};
  auto index = step.takeOneOf(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  PTXType type = step.takeType();
  if (!index || !type.isFloat())
    return step.refuse("expected a test of a float");
  const PTXOperand &target = step.next();
  step.write(target, step.emit.isInClass(type.format, step.read(type),
                                         classes[*index]));
}

void lowerCopySign(Step &step) {
  PTXType type = step.takeType();
  const PTXOperand &target = step.next();
  Value *sign = step.read(type);
  step.write(target, step.emit.copySign(step.read(type), sign));
}

} // namespace

void lowerFloatArithmetic(Step &step, PTXType type) {
  const auto *row =
      find_if(Arithmetic, [&](auto &row) { return row.opcode == step.opcode; });
  if (row == std::end(Arithmetic) || !type.isFloat())
    return step.refuse("not defined for this type");
  FloatInstruction how{row->op, type.format};
  takeModifiers(step, how);
  bool approximate = step.takeOneOf({"approx", "full"}) == 0;
  if ((how.op == FloatOp::Min || how.op == FloatOp::Max) && step.take("NaN"))
    how.op = how.op == FloatOp::Min ? FloatOp::MinOrNaN : FloatOp::MaxOrNaN;
  if (how.op == FloatOp::Div && approximate)
    how.op = FloatOp::ApproximateDiv;

  const PTXOperand &target = step.next();
  SmallVector<Values, 2> lanes(type.lanes);
  for (unsigned i = 0; i < row->operands; ++i)
    for (auto [operands, value] : zip(lanes, readLanes(step, type)))
      operands.push_back(value);
  Values results;
  for (const Values &operands : lanes)
    results.push_back(step.emit.floating(how, operands));
  step.write(target, step.emit.join(results));
}

ArrayRef<Rule> floatRules() {
  static constexpr Rule rules[] = {
      {"fma rcp sqrt rsqrt ex2 lg2 sin cos tanh",
       [](Step &step) { lowerFloatArithmetic(step, step.takeType()); }},
      {"cvt", lowerConversion},
      {"testp", lowerTest},
      {"copysign", lowerCopySign}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
