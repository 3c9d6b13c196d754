//===- Intrinsics.cpp - LLVM's generic intrinsics, for the host -----------===//
//
// Float intrinsics become models, so that the host's back end never needs a
// library. Integer ones that it expands inline are passed on to it.
//
//===----------------------------------------------------------------------===//

#include "DeviceTypes.h"
#include "Operations.h"

#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace tilewright::simulator {
namespace {

using Scalars = ArrayRef<Value *>;

constexpr struct {
  Intrinsic::ID id;
  FloatOp op;
  Rounding rounding = Rounding::NearestEven;
} FloatIntrinsics[] = {
    {Intrinsic::fma, FloatOp::Fma},
    {Intrinsic::fmuladd, FloatOp::Fma},
    {Intrinsic::fabs, FloatOp::Abs},
    {Intrinsic::sqrt, FloatOp::Sqrt},
    {Intrinsic::minnum, FloatOp::Min},
    {Intrinsic::maxnum, FloatOp::Max},
    {Intrinsic::minimumnum, FloatOp::Min},
    {Intrinsic::maximumnum, FloatOp::Max},
    {Intrinsic::minimum, FloatOp::MinOrNaN},
    {Intrinsic::maximum, FloatOp::MaxOrNaN},
    {Intrinsic::exp2, FloatOp::Exp2},
    {Intrinsic::log2, FloatOp::Log2},
    {Intrinsic::sin, FloatOp::Sin},
    {Intrinsic::cos, FloatOp::Cos},
    {Intrinsic::tanh, FloatOp::Tanh},
    {Intrinsic::canonicalize, FloatOp::Convert},
    {Intrinsic::floor, FloatOp::ToIntegral, Rounding::Down},
    {Intrinsic::ceil, FloatOp::ToIntegral, Rounding::Up},
    {Intrinsic::trunc, FloatOp::ToIntegral, Rounding::Zero},
    {Intrinsic::round, FloatOp::ToIntegral, Rounding::NearestAway},
    {Intrinsic::rint, FloatOp::ToIntegral},
    {Intrinsic::nearbyint, FloatOp::ToIntegral},
    {Intrinsic::roundeven, FloatOp::ToIntegral},
};

Value *toGeneric(Emitter &emit, CallInst &call, Operands arguments,
                 unsigned index) {
  uint64_t window = windowOf(spaceOf(call.getArgOperand(index)->getType()));
  return emit.builder.CreateAdd(emit.resize(arguments[index][0], 64),
                                emit.builder.getInt64(window));
}

Value *reduce(Emitter &emit, Intrinsic::ID id, Scalars elements) {
  unsigned opcode = getArithmeticReductionInstruction(id);
  Value *result = elements.front();
  for (Value *element : elements.drop_front())
    result =
        opcode == Instruction::ICmp
            ? emit.extremum(MinMaxIntrinsic::getPredicate(
                                getMinMaxReductionIntrinsicOp(id)),
                            result, element)
            : emit.integer(Instruction::BinaryOps(opcode), result, element);
  return result;
}

} // namespace

std::optional<Values> emitIntrinsic(Emitter &emit, CallInst &call,
                                    Operands arguments) {
  IRBuilder<> &builder = emit.builder;
  Intrinsic::ID id = call.getIntrinsicID();
  auto format = [&] { return formatOf(call.getArgOperand(0)->getType()); };
  auto each = [&](function_ref<Value *(Scalars)> function) {
    return mapElements(arguments, function);
  };
  for (const auto &row : FloatIntrinsics)
    if (row.id == id)
      return each([&](Scalars x) {
        return emit.floating({row.op, format(), format(), row.rounding}, x);
      });

  switch (id) {
  case Intrinsic::expect:
    return Values(arguments[0]);
  case Intrinsic::trap:
    emit.fail("the kernel trapped");
    return Values();
  case Intrinsic::memcpy:
  case Intrinsic::memmove:
    emit.call(moveBytes, Site{}, toGeneric(emit, call, arguments, 0),
              toGeneric(emit, call, arguments, 1), arguments[2][0]);
    return Values();
  case Intrinsic::memset:
    emit.call(fillBytes, Site{}, toGeneric(emit, call, arguments, 0),
              arguments[1][0], arguments[2][0]);
    return Values();
  case Intrinsic::ldexp:
    return each([&](Scalars x) {
      return emit.floating({FloatOp::Scale, format()},
                           {x[0], emit.resize(x[1], 32, true)});
    });
  case Intrinsic::copysign:
    return each([&](Scalars x) { return emit.copySign(x[0], x[1]); });
  case Intrinsic::is_fpclass:
    return each([&](Scalars x) {
      return emit.isInClass(format(), x[0],
                            cast<ConstantInt>(x[1])->getZExtValue());
    });
  case Intrinsic::convert_from_fp16:
    return Values{
        emit.floating({FloatOp::Convert, Format::F16, formatOf(call.getType())},
                      arguments[0])};
  case Intrinsic::convert_to_fp16:
    return Values{
        emit.floating({FloatOp::Convert, format(), Format::F16}, arguments[0])};
  case Intrinsic::fptosi_sat:
  case Intrinsic::fptoui_sat: {
    unsigned width = call.getType()->getScalarSizeInBits();
    if (width > 64)
      return std::nullopt;
    FloatInstruction how{id == Intrinsic::fptosi_sat ? FloatOp::ToSigned
                                                     : FloatOp::ToUnsigned,
                         format(), format(), Rounding::Zero, Clamp::Finite};
    how.integerBits = width;
    return each([&](Scalars x) { return emit.floating(how, x); });
  }
  case Intrinsic::smin:
  case Intrinsic::smax:
  case Intrinsic::umin:
  case Intrinsic::umax:
    return each([&](Scalars x) {
      return emit.extremum(MinMaxIntrinsic::getPredicate(id), x[0], x[1]);
    });
  case Intrinsic::abs:
    return each([&](Scalars x) { return emit.absolute(x[0]); });
  case Intrinsic::ctlz:
  case Intrinsic::cttz:
    return each([&](Scalars x) {
      return builder.CreateBinaryIntrinsic(id, x[0], builder.getFalse());
    });
  case Intrinsic::ctpop:
  case Intrinsic::bitreverse:
  case Intrinsic::bswap:
  case Intrinsic::fshl:
  case Intrinsic::fshr:
  case Intrinsic::sadd_sat:
  case Intrinsic::uadd_sat:
  case Intrinsic::ssub_sat:
  case Intrinsic::usub_sat:
  case Intrinsic::scmp:
  case Intrinsic::ucmp:
    return each([&](Scalars x) {
      return builder.CreateIntrinsic(
          builder.getIntNTy(call.getType()->getScalarSizeInBits()), id, x);
    });
  case Intrinsic::sadd_with_overflow:
  case Intrinsic::uadd_with_overflow:
  case Intrinsic::ssub_with_overflow:
  case Intrinsic::usub_with_overflow:
  case Intrinsic::smul_with_overflow:
  case Intrinsic::umul_with_overflow: {
    Values pairs = each([&](Scalars x) {
      return builder.CreateBinaryIntrinsic(id, x[0], x[1]);
    });
    Values results;
    for (unsigned member : {0, 1})
      for (Value *pair : pairs)
        results.push_back(builder.CreateExtractValue(pair, member));
    return results;
  }
  case Intrinsic::vector_reduce_add:
  case Intrinsic::vector_reduce_mul:
  case Intrinsic::vector_reduce_and:
  case Intrinsic::vector_reduce_or:
  case Intrinsic::vector_reduce_xor:
  case Intrinsic::vector_reduce_smin:
  case Intrinsic::vector_reduce_smax:
  case Intrinsic::vector_reduce_umin:
  case Intrinsic::vector_reduce_umax:
    return Values{reduce(emit, id, arguments[0])};
  default:
    return std::nullopt;
  }
}

} // namespace tilewright::simulator
