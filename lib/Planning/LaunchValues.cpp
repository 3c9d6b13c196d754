//===- LaunchValues.cpp - What a launch can work out ----------------------===//

#include "tilewright/Planning/LaunchValues.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

/// These keep an expression within the length that a recipe allows.
static constexpr int mostOps = 48;
static constexpr size_t longestBound = 900;

/// Empty for an op that a launch cannot do.
static const char *getForm(Operation *op) {
  return llvm::TypeSwitch<Operation *, const char *>(op)
      .Case([](arith::AddIOp) { return "({0} + {1})"; })
      .Case([](arith::SubIOp) { return "({0} - {1})"; })
      .Case([](arith::MulIOp) { return "({0} * {1})"; })
      .Case([](arith::DivSIOp) { return "({0} / {1})"; })
      .Case([](arith::RemSIOp) { return "({0} % {1})"; })
      .Case([](arith::MinSIOp) { return "min({0}, {1})"; })
      .Case([](arith::MaxSIOp) { return "max({0}, {1})"; })
      .Case<arith::ExtSIOp, arith::TruncIOp, tile::PtrCastOp, tile::HintOp>(
          [](auto) { return "{0}"; })
      .Default([](Operation *) { return ""; });
}

/// Whether `op` may leave the range of a type narrower than the launch's.
static bool mayWrap(Operation *op) {
  return isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                         arith::TruncIOp>(op) &&
         !op->getResult(0).getType().isInteger(64);
}

static std::optional<std::string> spell(Value value, int &budget) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)) &&
      constant.getSExtValue() != INT64_MIN)
    return "(" + std::to_string(constant.getSExtValue()) + ")";
  Operation *op = value.getDefiningOp();
  if (!op)
    return isa<func::FuncOp>(value.getParentBlock()->getParentOp())
               ? std::optional(
                     "$" +
                     std::to_string(cast<BlockArgument>(value).getArgNumber()))
               : std::nullopt;
  if (auto programs = dyn_cast<tile::NumProgramsOp>(op))
    return std::string("grid.") + "xyz"[programs.getAxis()];
  std::string form = getForm(op);
  if (auto add = dyn_cast<tile::AddPtrOp>(op))
    form = "({0} + {1} * " +
           std::to_string(
               tile::getElementBytes(tile::getPointeesType(add.getType()))) +
           ")";
  if (form.empty() || --budget < 0 ||
      (mayWrap(op) && !value.getType().isInteger(32)))
    return std::nullopt;
  SmallVector<std::string, 2> operands;
  for (Value operand : op->getOperands()) {
    std::optional<std::string> text = spell(operand, budget);
    if (!text)
      return std::nullopt;
    operands.push_back(*text);
  }
  if (operands.size() == 1)
    return mayWrap(op) ? "int32(" + operands[0] + ")" : operands[0];
  return (mayWrap(op) ? "int32" : "") +
         formatv(form.c_str(), operands[0], operands[1]).str();
}

std::optional<std::string> tilewright::spellForLaunch(Value value) {
  int budget = mostOps;
  return spell(value, budget);
}

std::string tilewright::spellApart(Value first, Value second) {
  return formatv("apart(${0}, ${1})", cast<BlockArgument>(first).getArgNumber(),
                 cast<BlockArgument>(second).getArgNumber());
}

namespace {
/// Interval arithmetic, with launch expressions for the two ends.
class Bounder {
public:
  struct Range {
    std::string least, most;
  };

  /// The range of `value` as the kernel computes it.
  std::optional<Range> bound(Value value, bool isNonNegative = false) {
    std::optional<Range> range = boundUnwrapped(value);
    if (!range)
      return std::nullopt;
    bool wraps = mayWrap(value.getDefiningOp()) && !spellForLaunch(value);
    if (wraps && !value.getType().isInteger(32))
      return std::nullopt;
    if (isNonNegative || wraps)
      require(range->least, isNonNegative ? " >= 0" : " >= -2147483648");
    if (wraps)
      require(range->most, " <= 2147483647");
    return range;
  }

  SmallVector<std::string> conditions;

private:
  /// A sum or product that fits its type is right even if its parts wrapped.
  std::optional<Range> boundUnwrapped(Value value) {
    std::optional<Range> range = --budget < 0 ? std::nullopt : expand(value);
    if (range &&
        std::max(range->least.size(), range->most.size()) > longestBound)
      range.reset();
    return range;
  }

  void require(const std::string &value, StringRef relation) {
    std::string condition = value + relation.str();
    if (condition != "0 >= 0" && !llvm::is_contained(conditions, condition))
      conditions.push_back(condition);
  }

  std::optional<Range> expand(Value value) {
    if (std::optional<std::string> exact = spellForLaunch(value))
      return Range{*exact, *exact};
    if (scf::ForOp loop = scf::getForInductionVarOwner(value);
        loop && value == loop.getInductionVar()) {
      std::optional<Range> first = bound(loop.getLowerBound()),
                           end = bound(loop.getUpperBound());
      if (!first || !end || loop.getUnsignedCmp())
        return std::nullopt;
      return Range{first->least, formatv("({0} - 1)", end->most)};
    }
    Operation *op = value.getDefiningOp();
    if (auto id = dyn_cast_or_null<tile::ProgramIdOp>(op))
      return Range{"0", formatv("(grid.{0} - 1)", "xyz"[id.getAxis()])};
    if (isa_and_nonnull<arith::ExtSIOp, tile::HintOp>(op))
      return bound(op->getOperand(0));
    if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                         arith::DivSIOp, arith::RemSIOp, arith::MinSIOp,
                         arith::MaxSIOp>(op))
      return std::nullopt;
    if (isa<arith::RemSIOp>(op)) {
      std::optional<Range> left =
          bound(op->getOperand(0), /*isNonNegative=*/true);
      return left ? std::optional(Range{"0", left->most}) : std::nullopt;
    }
    auto boundOperand = [&](unsigned number) {
      Value operand = op->getOperand(number);
      return mayWrap(op) ? boundUnwrapped(operand) : bound(operand);
    };
    std::optional<Range> left = boundOperand(0), right = boundOperand(1);
    return left && right ? std::optional(combine(op, *left, *right))
                         : std::nullopt;
  }

  Range combine(Operation *op, const Range &left, Range right) {
    if (isa<arith::MulIOp, arith::DivSIOp>(op)) {
      require(left.least, " >= 0");
      require(right.least, isa<arith::MulIOp>(op) ? " >= 0" : " > 0");
    }
    if (isa<arith::SubIOp, arith::DivSIOp>(op))
      std::swap(right.least, right.most);
    const char *form = getForm(op);
    return {formatv(form, left.least, right.least),
            formatv(form, left.most, right.most)};
  }

  int budget = mostOps;
};
} // namespace

std::optional<SmallVector<std::string>>
tilewright::proveNonNegative(Value value) {
  Bounder bounder;
  if (!bounder.bound(value, /*isNonNegative=*/true))
    return std::nullopt;
  return bounder.conditions;
}
