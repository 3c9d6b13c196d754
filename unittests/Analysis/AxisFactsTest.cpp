//===- AxisFactsTest.cpp - Axis facts against brute force -----------------===//
//
// Random index programs are evaluated as they are built, and every fact is then
// checked against every element. Steps that are undefined, or that overflow
// where the analysis takes them not to, are left out.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/AxisFacts.h"
#include "tilewright/Dialect/Tile/Tile.h"

#include "gtest/gtest.h"

#include <map>
#include <numeric>
#include <random>

using namespace mlir;
using namespace tilewright;

namespace {

using Shape = SmallVector<int64_t>;
using Elements = std::vector<APInt>;

int64_t getSize(ArrayRef<int64_t> shape) { return llvm::product_of(shape); }

/// A value, and its elements in row-major order at one time.
struct Sample {
  Value value;
  Elements elements;

  ArrayRef<int64_t> shape() const { return tile::getShape(value.getType()); }
  unsigned bits() const { return elements.front().getBitWidth(); }
};

using Outcome = std::optional<APInt>;

template <APInt (APInt::*Checked)(const APInt &, bool &) const>
Outcome overflowing(const APInt &a, const APInt &b) {
  bool overflows = false;
  APInt result = (a.*Checked)(b, overflows);
  return overflows && a.getBitWidth() >= 32 ? Outcome() : result;
}

template <APInt (APInt::*Divide)(const APInt &) const>
Outcome dividing(const APInt &a, const APInt &b) {
  if (b.isZero() || (a.isMinSignedValue() && b.isAllOnes()))
    return {};
  return (a.*Divide)(b);
}

template <APInt (APInt::*Shift)(const APInt &) const>
Outcome shifting(const APInt &a, const APInt &b) {
  return b.uge(a.getBitWidth()) ? Outcome() : (a.*Shift)(b);
}

Outcome shiftingLeft(const APInt &a, const APInt &b) {
  if (b.ule(a.getBitWidth() / 2))
    return overflowing<&APInt::sshl_ov>(a, b);
  return shifting<&APInt::shl>(a, b);
}

struct Operator {
  StringLiteral name;
  Outcome (*evaluate)(const APInt &, const APInt &);
};

using Int = const APInt &;
const Operator operators[] = {
    {"arith.addi", overflowing<&APInt::sadd_ov>},
    {"arith.subi", overflowing<&APInt::ssub_ov>},
    {"arith.muli", overflowing<&APInt::smul_ov>},
    {"arith.divsi", dividing<&APInt::sdiv>},
    {"arith.divui", dividing<&APInt::udiv>},
    {"arith.remsi", dividing<&APInt::srem>},
    {"arith.remui", dividing<&APInt::urem>},
    {"arith.shli", shiftingLeft},
    {"arith.shrsi", shifting<&APInt::ashr>},
    {"arith.shrui", shifting<&APInt::lshr>},
    {"arith.andi", [](Int a, Int b) -> Outcome { return a & b; }},
    {"arith.ori", [](Int a, Int b) -> Outcome { return a | b; }},
    {"arith.xori", [](Int a, Int b) -> Outcome { return a ^ b; }},
    {"arith.minsi", [](Int a, Int b) -> Outcome { return a.slt(b) ? a : b; }},
    {"arith.maxsi", [](Int a, Int b) -> Outcome { return a.slt(b) ? b : a; }},
    {"arith.minui", [](Int a, Int b) -> Outcome { return a.ult(b) ? a : b; }},
    {"arith.maxui", [](Int a, Int b) -> Outcome { return a.ult(b) ? b : a; }}};

std::optional<Elements> evaluate(const Operator &op, const Elements &a,
                                 const Elements &b) {
  Elements results;
  for (auto [x, y] : llvm::zip(a, b)) {
    Outcome result = op.evaluate(x, y);
    if (!result)
      return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

class RandomProgram {
public:
  RandomProgram(MLIRContext &context, unsigned seed)
      : random(seed), b(UnknownLoc::get(&context), &context),
        module(ModuleOp::create(b.getLoc())) {
    b.setInsertionPointToEnd(module->getBody());
    function = func::FuncOp::create(b, "random", b.getFunctionType({}, {}));
    b.setInsertionPointToEnd(function.addEntryBlock());
    Shape shape = pick<Shape>(
        {{64}, {44}, {8, 16}, {6, 12}, {12, 8}, {3, 1, 20}, {2, 4, 8}});
    addPointers(makeTile(shape, pick({32, 64}), /*depth=*/4));
    func::ReturnOp::create(b);
  }

  ModuleOp getModule() { return *module; }
  std::vector<Sample> samples;

private:
  int below(size_t bound) { return static_cast<int>(random() % bound); }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  Sample record(Value value, Elements elements) {
    return samples.emplace_back(Sample{value, std::move(elements)});
  }
  Type typeOf(ArrayRef<int64_t> shape, unsigned bits) {
    return RankedTensorType::get(shape, b.getIntegerType(bits));
  }

  /// Favours multiples of powers of two, and their neighbours.
  int64_t pickNumber() {
    if (below(3) == 0)
      return pick({0, 1, 2, 2, 3, 3, 4, 7, 8, 15, 16});
    return pick({0, 1, 1, 1, 2, 3, 5, -1, -1, -3}) * (1 << below(8)) +
           pick({0, 0, 0, 0, 0, -1, -1, 1});
  }

  Sample addArgument(Type type, const APInt &value) {
    unsigned index = function.getNumArguments();
    EXPECT_TRUE(
        succeeded(function.insertArgument(index, type, {}, b.getLoc())));
    function.setArgAttr(
        index, tile::divisibilityAttrName,
        b.getI32IntegerAttr(1 << std::min(value.countr_zero(), 6U)));
    return record(function.getArgument(index), {value});
  }

  Sample makeConstant(const APInt &value) {
    Type type = b.getIntegerType(value.getBitWidth());
    return record(arith::ConstantOp::create(b, IntegerAttr::get(type, value)),
                  {value});
  }

  Sample makeScalar(unsigned bits) {
    APInt value = APInt(64, pickNumber()).trunc(bits);
    if (bits == 32 && below(8) == 0)
      return record(tile::ProgramIdOp::create(b, 0), {APInt(32, programId)});
    return below(2) ? makeConstant(value)
                    : addArgument(b.getIntegerType(bits), value);
  }

  Sample splat(const Sample &x, ArrayRef<int64_t> shape) {
    Type type = RankedTensorType::get(shape, x.value.getType());
    return record(tile::SplatOp::create(b, type, x.value),
                  Elements(getSize(shape), x.elements.front()));
  }

  Sample resize(const Sample &x, unsigned bits) {
    if (bits == x.bits())
      return x;
    bool isSigned = below(2);
    Elements elements;
    for (const APInt &e : x.elements)
      elements.push_back(isSigned ? e.sextOrTrunc(bits) : e.zextOrTrunc(bits));
    Type type = typeOf(x.shape(), bits);
    if (bits < x.bits())
      return record(arith::TruncIOp::create(b, type, x.value), elements);
    if (isSigned)
      return record(arith::ExtSIOp::create(b, type, x.value), elements);
    return record(arith::ExtUIOp::create(b, type, x.value), elements);
  }

  Sample reshape(const Sample &x, ArrayRef<int64_t> shape) {
    return record(tile::ReshapeOp::create(b, typeOf(shape, x.bits()), x.value),
                  x.elements);
  }

  /// The elements of a view that takes `strides` through `x`.
  static Elements gather(const Sample &x, ArrayRef<int64_t> shape,
                         ArrayRef<int64_t> strides) {
    Elements elements;
    for (int64_t position : llvm::seq(getSize(shape))) {
      int64_t source = 0;
      for (size_t d : llvm::reverse(llvm::seq(shape.size()))) {
        source += position % shape[d] * strides[d];
        position /= shape[d];
      }
      elements.push_back(x.elements[source]);
    }
    return elements;
  }

  Sample broadcast(const Sample &x, ArrayRef<int64_t> shape) {
    Shape strides;
    for (auto [d, extent] : llvm::enumerate(x.shape()))
      strides.push_back(extent == 1 ? 0 : getSize(x.shape().drop_front(d + 1)));
    return record(
        tile::BroadcastOp::create(b, typeOf(shape, x.bits()), x.value),
        gather(x, shape, strides));
  }

  Sample makeRange(ArrayRef<int64_t> shape) {
    int axis = below(shape.size());
    int64_t start = below(2) ? pickNumber() : 16 * pick({0, 1, 7, -1, -4});
    Elements elements;
    for (int64_t i : llvm::seq(shape[axis]))
      elements.emplace_back(32, start + i, /*isSigned=*/true);
    Sample range = record(
        tile::ArangeOp::create(b, typeOf(shape[axis], 32), start), elements);
    Shape thin(shape.size(), 1);
    thin[axis] = shape[axis];
    return broadcast(reshape(range, thin), shape);
  }

  Sample makePermuted(ArrayRef<int64_t> shape, unsigned bits, int depth) {
    SmallVector<int32_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    Shape from(shape.size()), strides;
    for (auto [extent, axis] : llvm::zip(shape, order))
      from[axis] = extent;
    for (int32_t axis : order)
      strides.push_back(getSize(ArrayRef(from).drop_front(axis + 1)));
    Sample x = makeTile(from, bits, depth);
    return record(
        tile::PermuteOp::create(b, typeOf(shape, bits), x.value, order),
        gather(x, shape, strides));
  }

  Shape pickShape(int64_t size) {
    Shape shape;
    for (int axes = below(3); axes > 0; --axes) {
      shape.push_back(std::gcd(size, pick({1, 2, 3, 4, 6, 8, 11, 20, 24})));
      size /= shape.back();
    }
    shape.insert(shape.begin() + below(shape.size() + 1), size);
    return shape;
  }

  Value create(const Operator &op, Value x, Value y) {
    return b.create(b.getLoc(), b.getStringAttr(op.name), {x, y}, x.getType())
        ->getResult(0);
  }

  const Operator &pickOperator() {
    return operators[below(4) ? below(std::size(operators)) : 0];
  }

  std::pair<Sample, Sample> makePair(ArrayRef<int64_t> shape, unsigned bits,
                                     int depth) {
    Sample x = makeTile(shape, bits, depth);
    Sample y = below(2) ? splat(makeScalar(bits), shape)
                        : makeTile(shape, bits, depth);
    return below(4) ? std::pair(x, y) : std::pair(y, x);
  }

  Sample makeComparison(ArrayRef<int64_t> shape, int depth) {
    auto [x, y] = makePair(shape, pick({8, 32, 32, 64}), depth);
    auto predicate = static_cast<arith::CmpIPredicate>(
        below(arith::getMaxEnumValForCmpIPredicate() + 1));
    Elements elements;
    for (auto [p, q] : llvm::zip(x.elements, y.elements))
      elements.emplace_back(1, arith::applyCmpPredicate(predicate, p, q));
    return record(arith::CmpIOp::create(b, predicate, x.value, y.value),
                  elements);
  }

  Sample makeSelect(ArrayRef<int64_t> shape, unsigned bits, int depth) {
    Sample mask = below(3) ? makeComparison(shape, depth) : makeScalar(1);
    auto [x, y] = makePair(shape, bits, depth);
    Elements elements = y.elements;
    for (size_t i : llvm::seq(elements.size()))
      if (mask.elements[i % mask.elements.size()].isOne())
        elements[i] = x.elements[i];
    if (!mask.shape().empty() || below(2))
      return record(arith::SelectOp::create(b, mask.value, x.value, y.value),
                    elements);
    auto yield = [](Value value) {
      return [=](OpBuilder &arm, Location loc) {
        scf::YieldOp::create(arm, loc, value);
      };
    };
    auto branch =
        scf::IfOp::create(b, mask.value, yield(x.value), yield(y.value));
    return record(branch.getResult(0), elements);
  }

  /// `for i in range(...): x = op(x, i)`
  Sample makeLoop(const Sample &x) {
    const Operator &op = pickOperator();
    Sample start = makeScalar(x.bits());
    APInt step(x.bits(), pick({1, 4, 6, 16}));
    std::vector<APInt> indices = {start.elements.front()};
    std::vector<Elements> states = {x.elements};
    for (int trips = below(4); trips > 0; --trips) {
      auto next = evaluate(op, states.back(),
                           Elements(x.elements.size(), indices.back()));
      if (!next)
        break;
      states.push_back(*next);
      indices.push_back(indices.back() + step);
    }
    Value end = addArgument(start.value.getType(), indices.back()).value;
    auto loop = scf::ForOp::create(b, start.value, end,
                                   makeConstant(step).value, x.value);
    b.setInsertionPointToStart(loop.getBody());
    Value index = loop.getInductionVar(), state = loop.getRegionIterArg(0);
    Value all = tile::SplatOp::create(b, state.getType(), index);
    scf::YieldOp::create(b, create(op, state, all));
    b.setInsertionPointAfter(loop);
    for (size_t trip : llvm::seq(states.size() - 1)) {
      record(index, {indices[trip]});
      record(state, states[trip]);
    }
    return record(loop.getResult(0), states.back());
  }

  Sample makeTile(ArrayRef<int64_t> shape, unsigned bits, int depth) {
    if (depth-- == 0)
      return below(5) ? resize(makeRange(shape), bits)
                      : splat(makeScalar(bits), shape);
    switch (below(14)) {
    case 0:
      return resize(makeTile(shape, pick({8, 16, 32, 64}), depth), bits);
    case 1:
      return resize(makeComparison(shape, depth), bits);
    case 2:
      return makeSelect(shape, bits, depth);
    case 3:
    case 4:
      return reshape(makeTile(pickShape(getSize(shape)), bits, depth), shape);
    case 5:
      return makePermuted(shape, bits, depth);
    case 6: {
      Shape thin(shape);
      thin[below(thin.size())] = 1;
      return broadcast(makeTile(thin, bits, depth), shape);
    }
    case 7:
      return bits < 32 ? makeTile(shape, bits, depth)
                       : makeLoop(makeTile(shape, bits, depth));
    case 8:
      return makeTile(shape, bits, 0);
    default: {
      const Operator &op = pickOperator();
      auto [x, y] = makePair(shape, bits, depth);
      auto elements = evaluate(op, x.elements, y.elements);
      return elements ? record(create(op, x.value, y.value), *elements) : x;
    }
    }
  }

  void addPointers(const Sample &offsets) {
    auto pickPointer = [&] {
      return tile::PointerType::get(b.getIntegerType(pick({8, 16, 64})));
    };
    tile::PointerType type = pickPointer();
    APInt unit(64, tile::getElementBytes(type.getPointee()));
    Sample base =
        splat(addArgument(type, unit * (4096 + pickNumber())), offsets.shape());
    Elements addresses;
    for (const APInt &offset : offsets.elements) {
      if (offset.getSignificantBits() > 48)
        return;
      addresses.push_back(base.elements.front() + offset.sext(64) * unit);
    }
    Value moved = tile::AddPtrOp::create(b, base.value, offsets.value);
    record(moved, addresses);
    Type other = below(2) ? Type(pickPointer()) : b.getI64Type();
    record(tile::PtrCastOp::create(
               b, tile::withElementType(moved.getType(), other), moved),
           addresses);
  }

  std::mt19937 random;
  int programId = below(40);
  ImplicitLocOpBuilder b;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
};

/// The name of a fact that `sample` contradicts, or nothing.
StringRef findFalseFact(const Sample &sample, const AxisFacts &facts) {
  Shape shape(sample.shape());
  if (shape.empty())
    shape.push_back(1);
  for (auto [position, element] : llvm::enumerate(sample.elements)) {
    if (facts.constant && *facts.constant != element.getSExtValue())
      return "constant";
    if (facts.isNonNegative && element.isNegative())
      return "sign";
    for (auto [d, axis] : llvm::enumerate(facts.axes)) {
      int64_t stride = getSize(ArrayRef(shape).drop_front(d + 1));
      int64_t at = static_cast<int64_t>(position) / stride % shape[d];
      if (at % axis.contiguity == 0) {
        if (element.getSExtValue() % axis.divisibility != 0)
          return "divisibility";
      } else if (element.sext(65) !=
                 sample.elements[position - stride].sext(65) + facts.unit) {
        return "contiguity";
      }
      if (at % axis.constancy != 0 &&
          element != sample.elements[position - stride])
        return "constancy";
    }
  }
  return {};
}

TEST(AxisFacts, HoldForRandomIndexPrograms) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<tile::TileDialect>();
  // --gtest_random_seed picks another batch of programs.
  constexpr unsigned batch = 10000;
  unsigned first = batch * GTEST_FLAG_GET(random_seed);
  std::map<StringRef, int> runs, plateaus;
  for (unsigned seed : llvm::seq(first, first + batch)) {
    RandomProgram program(context, seed);
    AxisFactsAnalysis analysis(program.getModule());
    for (const Sample &sample : program.samples) {
      AxisFacts facts = analysis.lookup(sample.value);
      if (Operation *op = sample.value.getDefiningOp()) {
        runs[op->getName().getStringRef()] += facts.axes.back().contiguity > 1;
        plateaus[op->getName().getStringRef()] +=
            facts.axes.back().constancy > 1 && op->getNumOperands() > 0 &&
            analysis.lookup(op->getOperand(0)).axes.back().contiguity > 1;
      }
      StringRef wrong = findFalseFact(sample, facts);
      if (wrong.empty())
        continue;
      std::string text;
      llvm::raw_string_ostream os(text);
      facts.print(os);
      os << " for " << sample.value << "\n" << program.getModule();
      FAIL() << "seed " << seed << ": wrong " << wrong.str() << " in " << text;
    }
  }
  // An analysis that claims nothing would pass the checks above.
  for (const char *name :
       {"arith.addi", "arith.subi", "arith.remsi", "arith.remui", "arith.andi",
        "arith.ori", "arith.extui", "arith.trunci", "arith.select", "scf.for",
        "tile.reshape", "tile.addptr", "tile.ptr_cast"})
    EXPECT_GT(runs[name], 10) << name;
  for (const char *name : {"arith.subi", "arith.divsi", "arith.divui",
                           "arith.shrsi", "arith.andi", "arith.cmpi"})
    EXPECT_GT(plateaus[name], 10) << name;
}

} // namespace
