//===- LowerArithmetic.cpp - Elementwise ops ------------------------------===//

#include "Float8.h"
#include "Positions.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace tilewright;

/// Computes one element from the operands' elements.
using Rule = std::function<Value(ArrayRef<Value>)>;

/// Ops whose meaning is that of an op of the LLVM dialect.
template <typename... Pairs>
static std::optional<StringRef> findTwin(Operation *op) {
  std::optional<StringRef> name;
  ((isa<typename Pairs::first_type>(op) &&
    (name = Pairs::second_type::getOperationName())) ||
   ...);
  return name;
}

static std::optional<StringRef> getTwin(Operation *op) {
  using std::pair;
  return findTwin<
      pair<arith::AddIOp, LLVM::AddOp>, pair<arith::SubIOp, LLVM::SubOp>,
      pair<arith::MulIOp, LLVM::MulOp>, pair<arith::DivSIOp, LLVM::SDivOp>,
      pair<arith::DivUIOp, LLVM::UDivOp>, pair<arith::RemSIOp, LLVM::SRemOp>,
      pair<arith::RemUIOp, LLVM::URemOp>, pair<arith::AndIOp, LLVM::AndOp>,
      pair<arith::OrIOp, LLVM::OrOp>, pair<arith::XOrIOp, LLVM::XOrOp>,
      pair<arith::ShLIOp, LLVM::ShlOp>, pair<arith::ShRSIOp, LLVM::AShrOp>,
      pair<arith::ShRUIOp, LLVM::LShrOp>, pair<arith::MinSIOp, LLVM::SMinOp>,
      pair<arith::MaxSIOp, LLVM::SMaxOp>, pair<arith::MinUIOp, LLVM::UMinOp>,
      pair<arith::MaxUIOp, LLVM::UMaxOp>, pair<arith::AddFOp, LLVM::FAddOp>,
      pair<arith::SubFOp, LLVM::FSubOp>, pair<arith::MulFOp, LLVM::FMulOp>,
      pair<arith::DivFOp, LLVM::FDivOp>, pair<arith::NegFOp, LLVM::FNegOp>,
      pair<arith::MaxNumFOp, LLVM::MaxNumOp>,
      pair<arith::MinNumFOp, LLVM::MinNumOp>,
      pair<arith::MaximumFOp, LLVM::MaximumOp>,
      pair<arith::MinimumFOp, LLVM::MinimumOp>,
      pair<arith::SelectOp, LLVM::SelectOp>, pair<arith::ExtSIOp, LLVM::SExtOp>,
      pair<arith::ExtUIOp, LLVM::ZExtOp>, pair<arith::TruncIOp, LLVM::TruncOp>,
      pair<arith::ExtFOp, LLVM::FPExtOp>,
      pair<arith::TruncFOp, LLVM::FPTruncOp>,
      pair<arith::SIToFPOp, LLVM::SIToFPOp>,
      pair<arith::UIToFPOp, LLVM::UIToFPOp>,
      pair<arith::FPToSIOp, LLVM::FPToSIOp>,
      pair<arith::FPToUIOp, LLVM::FPToUIOp>, pair<math::AbsFOp, LLVM::FAbsOp>,
      pair<math::FloorOp, LLVM::FFloorOp>, pair<math::CeilOp, LLVM::FCeilOp>,
      pair<math::FmaOp, LLVM::FMAOp>, pair<math::SqrtOp, LLVM::SqrtOp>>(op);
}

static Value create(CodeBuilder &b, OperationName name, Type type,
                    ArrayRef<Value> operands) {
  OperationState state(b.getLoc(), name);
  state.addOperands(operands);
  state.addTypes(type);
  return b.OpBuilder::create(state)->getResult(0);
}

Value tilewright::applyTwin(CodeBuilder &b, Operation *op, Type type,
                            ArrayRef<Value> operands) {
  return create(b, OperationName(getTwin(op).value_or(""), b.getContext()),
                type, operands);
}

static Value convertFloat(CodeBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  unsigned from = value.getType().getIntOrFloatBitWidth();
  unsigned to = type.getIntOrFloatBitWidth();
  if (from == to)
    value = b.make<LLVM::FPExtOp>(b.getF32Type(), value);
  return from < to ? b.make<LLVM::FPExtOp>(type, value)
                   : b.make<LLVM::FPTruncOp>(type, value);
}

static bool isTowardZero(Operation *op) {
  auto narrowing = dyn_cast<arith::TruncFOp>(op);
  return narrowing &&
         narrowing.getRoundingmode() == arith::RoundingMode::toward_zero;
}

static bool isApproximate(Operation *op) {
  auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
  arith::FastMathFlagsAttr flags =
      flagged ? flagged.getFastMathFlagsAttr() : nullptr;
  return flags &&
         bitEnumContainsAll(flags.getValue(), arith::FastMathFlags::afn) &&
         getElementTypeOrSelf(op->getResult(0)).isF32();
}

/// The hardware's approximation of `op`, where the IR asks for it.
static Rule getApproximation(Lowering &lowering, Operation *op) {
  if (!isApproximate(op))
    return nullptr;
  auto use = [&](Approximation kind) -> Rule {
    return [&lowering, kind](ArrayRef<Value> x) {
      return lowering.emitter->approximate(kind, x);
    };
  };
  return llvm::TypeSwitch<Operation *, Rule>(op)
      .Case([&](arith::DivFOp) { return use(Approximation::Divide); })
      .Case([&](math::Exp2Op) { return use(Approximation::Exp2Flushing); })
      .Case([&](math::SqrtOp) { return use(Approximation::Sqrt); })
      .Case([&](math::RsqrtOp) { return use(Approximation::Rsqrt); })
      .Case([&](math::ExpOp) {
        return [&lowering](ArrayRef<Value> x) {
          CodeBuilder &b = lowering.b;
          Value scale = b.real(b.getF32Type(), std::numbers::log2e);
          return lowering.emitter->approximate(
              Approximation::Exp2, b.make<LLVM::FMulOp>(x[0], scale));
        };
      })
      .Default([](Operation *) { return nullptr; });
}

/// Conversions run at a fraction of the speed of additions. A byte placed in
/// the low bits of 2^23 needs only a subtraction, and is exact in every float.
static Value convertByte(CodeBuilder &b, Value byte, bool isSigned, Type type) {
  constexpr int64_t twoToThe23 = 0x4b000000;
  int64_t bias = isSigned ? 128 : 0;
  Value placed = b.with<LLVM::XOrOp>(b.resize(byte, 32), twoToThe23 | bias);
  Value exact = b.make<LLVM::FSubOp>(
      b.bitcast(placed, b.getF32Type()),
      b.real(b.getF32Type(), static_cast<double>((1 << 23) + bias)));
  if (!type.isBF16())
    return convertFloat(b, exact, type);
  return b.bitcast(
      b.resize(b.with<LLVM::LShrOp>(b.bitcast(exact, b.getI32Type()), 16), 16),
      type);
}

/// The upper half of a word is in place already.
static Value widenBFloat(Lowering &lowering, Value value) {
  CodeBuilder &b = lowering.b;
  if (auto narrowed = value.getDefiningOp<LLVM::FPTruncOp>();
      narrowed && narrowed.getArg().getType().isF32())
    return lowering.emitter->roundToBFloat(narrowed.getArg());
  auto half = value.getDefiningOp<LLVM::ExtractElementOp>();
  if (!half || half.getVector().getType().getNumElements() != 2 ||
      !matchPattern(half.getPosition(), m_One()))
    return b.make<LLVM::FPExtOp>(b.getF32Type(), value);
  return b.bitcast(
      b.with<LLVM::AndOp>(b.bitcast(half.getVector(), b.getI32Type()), -65536),
      b.getF32Type());
}

static Rule getRule(Lowering &lowering, Operation *op) {
  CodeBuilder &b = lowering.b;
  Type type = CodeBuilder::lowerElement(op->getResultTypes().front());
  if (Rule rule = getApproximation(lowering, op))
    return rule;
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op) &&
      getElementTypeOrSelf(op->getOperand(0)).isInteger(8))
    return [&b, type, isSigned = isa<arith::SIToFPOp>(op)](ArrayRef<Value> x) {
      return convertByte(b, x[0], isSigned, type);
    };
  if (isTowardZero(op))
    return [&lowering, type](ArrayRef<Value> x) {
      Value value = x[0];
      for (Type step : {Type(lowering.b.getF32Type()), type})
        if (value.getType() != step)
          value = lowering.emitter->narrowTowardZero(value, step);
      return value;
    };
  if (isa<arith::ExtFOp>(op) && type.isF32() &&
      getElementTypeOrSelf(op->getOperand(0)).isBF16())
    return
        [&lowering](ArrayRef<Value> x) { return widenBFloat(lowering, x[0]); };
  if (std::optional<StringRef> twin = getTwin(op))
    return [&b, type, name = OperationName(*twin, b.getContext())](
               ArrayRef<Value> x) -> Value { return create(b, name, type, x); };

  auto library = [&](StringRef name) -> Rule {
    return [&lowering, &b, name, type](ArrayRef<Value> x) {
      Type wide = type.isF64() ? type : b.getF32Type();
      Values operands = llvm::map_to_vector(
          x, [&](Value value) { return convertFloat(b, value, wide); });
      return convertFloat(b, lowering.emitter->callMath(name, operands), type);
    };
  };
  return llvm::TypeSwitch<Operation *, Rule>(op)
      .Case([&](arith::CmpIOp compare) {
        auto predicate = *LLVM::symbolizeICmpPredicate(
            stringifyCmpIPredicate(compare.getPredicate()));
        return [&b, predicate](ArrayRef<Value> x) {
          return b.make<LLVM::ICmpOp>(predicate, x[0], x[1]);
        };
      })
      .Case([&](arith::CmpFOp compare) {
        // The two enumerations list the predicates in the same order.
        auto predicate =
            static_cast<LLVM::FCmpPredicate>(compare.getPredicate());
        return [&b, predicate](ArrayRef<Value> x) {
          return b.make<LLVM::FCmpOp>(predicate, x[0], x[1]);
        };
      })
      .Case<arith::BitcastOp, tile::PtrCastOp>([&](auto) {
        return [&b, type](ArrayRef<Value> x) { return b.bitcast(x[0], type); };
      })
      .Case([&](math::AbsIOp) {
        return [&b, type](ArrayRef<Value> x) {
          return b.make<LLVM::AbsOp>(type, x[0], /*is_int_min_poison=*/false);
        };
      })
      .Case([&](tile::AddPtrOp add) {
        Type stride = b.getIntegerType(
            8 * tile::getElementBytes(tile::getPointeesType(add.getType())));
        return [&b, type, stride](ArrayRef<Value> x) {
          return b.make<LLVM::GEPOp>(type, stride, x[0], ValueRange(x[1]));
        };
      })
      .Case([&](arith::RemFOp) { return library("fmod"); })
      .Case([&](math::PowFOp) { return library("pow"); })
      .Case<math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op, math::SinOp,
            math::CosOp, math::ErfOp, math::RsqrtOp>(
          [&](auto) { return library(op->getName().stripDialect()); })
      .Default([](Operation *) { return nullptr; });
}

static void convertFloat8(Lowering &lowering, Operation *op) {
  CodeBuilder &b = lowering.b;
  Value source = op->getOperand(0), result = op->getResult(0);
  auto from = cast<FloatType>(getElementTypeOrSelf(source));
  auto to = cast<FloatType>(getElementTypeOrSelf(result));
  Values values;
  lowering.define(result, [&](Point point) {
    unsigned reg = lowering.getLayout(source).registerOf(point);
    return values.emplace_back(lowering.get(source)[reg]);
  });

  if (from.isFloat(8))
    values = widenFloat8(lowering, values, from);
  for (Value &value : values)
    value = convertFloat(b, value, to.isFloat(8) ? b.getF32Type() : to);
  if (to.isFloat(8))
    values = narrowToFloat8(lowering, values, to, isTowardZero(op));
  size_t next = 0;
  lowering.define(result, [&](Point) { return values[next++]; });
}

/// One instruction works on two floats, and rounds each as it would alone.
static bool lowerInPairs(Lowering &lowering, Operation *op) {
  Value result = op->getResult(0);
  const Layout &layout = lowering.getLayout(result);
  Type element = getElementTypeOrSelf(result);
  bool isPacked =
      element.isF32() && lowering.machine.target.packsFloats &&
      isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, math::FmaOp>(op);
  // LLVM would narrow a loop's sums before the merge with the way round the
  // loop, and then carry each half in a register of its own.
  bool narrowsSums =
      isa<arith::TruncFOp>(op) && !isTowardZero(op) &&
      lowering.machine.target.vendor == Vendor::NVIDIA &&
      getElementTypeOrSelf(op->getOperand(0)).isF32() &&
      isa_and_nonnull<scf::ForOp, scf::IfOp>(op->getOperand(0).getDefiningOp());
  if (!(element.isFloat(16) || isPacked) ||
      !(layout.pointOf(1) & layout.box().wholeBits()) ||
      !(narrowsSums ||
        isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp,
            arith::MaxNumFOp, arith::MinNumFOp, arith::MaximumFOp,
            arith::MinimumFOp, math::AbsFOp, math::FmaOp>(op)))
    return false;
  CodeBuilder &b = lowering.b;
  Values registers(layout.numRegisters());
  for (unsigned reg = 0; reg < registers.size(); reg += 2) {
    if (!layout.box().isLive(layout.pointOf(reg)))
      continue;
    Values pairs = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return b.toVector(lowering.get(operand).slice(reg, 2));
    });
    llvm::copy(
        b.fromVector(applyTwin(b, op, VectorType::get(2, element), pairs)),
        &registers[reg]);
  }
  lowering.set(result, std::move(registers));
  return true;
}

/// Quotients with one divisor, as when a row is normalised, are made together.
static bool lowerQuotients(Lowering &lowering, Operation *op) {
  auto divide = dyn_cast<arith::DivFOp>(op);
  if (!divide || !isApproximate(op) ||
      matchPattern(divide.getRhs(), m_Constant()))
    return false;
  const Layout &layout = lowering.getLayout(divide);
  llvm::MapVector<Value, SetVector<Value>> dividends;
  auto getSides = [&](Point point) {
    unsigned reg = layout.registerOf(point);
    return std::pair(lowering.get(divide.getLhs())[reg],
                     lowering.get(divide.getRhs())[reg]);
  };
  forEachPoint(layout.registerMask(), [&](Point point) {
    if (layout.box().isLive(point))
      dividends[getSides(point).second].insert(getSides(point).first);
  });
  DenseMap<std::pair<Value, Value>, Value> quotients;
  for (auto &[divisor, values] : dividends)
    for (auto [dividend, quotient] :
         llvm::zip(values, lowering.emitter->divideAll(
                               Values(values.getArrayRef()), divisor,
                               !op->getParentOfType<LoopLikeOpInterface>())))
      quotients[{dividend, divisor}] = quotient;
  lowering.define(divide,
                  [&](Point point) { return quotients[getSides(point)]; });
  return true;
}

bool tilewright::lowerArithmetic(Lowering &lowering, Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1)
    return false;
  auto isFloat8 = [](Type type) {
    return getElementTypeOrSelf(type).isFloat(8);
  };
  if (llvm::any_of(op->getOperandTypes(), isFloat8) ||
      isFloat8(op->getResultTypes().front())) {
    if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
      convertFloat8(lowering, op);
      return true;
    }
    if (!isa<arith::SelectOp, arith::BitcastOp>(op))
      return false;
  }
  if (lowerInPairs(lowering, op) || lowerQuotients(lowering, op))
    return true;
  Rule rule = getRule(lowering, op);
  if (!rule)
    return false;

  // A broadcast fills many registers with one value, and so does its user.
  DenseMap<std::tuple<Value, Value, Value>, Value> known;
  const Layout &layout = lowering.getLayout(op->getResult(0));
  Positions positions(lowering, layout);
  bool divides =
      isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op) &&
      !op->getOperand(1).getDefiningOp<arith::ConstantOp>();
  lowering.define(op->getResult(0), [&](Point point) {
    unsigned reg = layout.registerOf(point);
    std::array<Value, 3> x;
    for (auto [element, operand] : llvm::zip(x, op->getOperands()))
      element =
          lowering.get(operand)[isa<TensorType>(operand.getType()) ? reg : 0];
    // LLVM may take it that no divisor is zero, a hole's included.
    if (divides)
      x[1] = lowering.b.select(positions.isLive(point), x[1],
                               lowering.b.integer(x[1].getType(), 1));
    Value &result = known[{x[0], x[1], x[2]}];
    if (!result)
      result = rule(ArrayRef(x).take_front(op->getNumOperands()));
    return result;
  });
  return true;
}
