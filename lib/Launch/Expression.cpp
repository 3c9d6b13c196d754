//===- Expression.cpp - Integer arithmetic on a launch --------------------===//
//
// Parses by precedence climbing into a flat tree, and evaluates with checked
// arithmetic. The length of the text is bounded, and with it all recursion.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Launch/Expression.h"

#include "llvm/Support/CheckedArithmetic.h"

#include <algorithm>

using namespace llvm;

namespace tilewright::launch {

enum class Expression::Op : uint8_t {
  Constant,
  Parameter,
  GridExtent,
  Processors,
  Apart,
  Within,
  Int32,
  Or,
  And,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,
  CeilDivide,
  Min,
  Max
};

static constexpr size_t maxLength = 2048;
static constexpr StringLiteral gridNames[] = {"grid.x", "grid.y", "grid.z"};

class Expression::Parser {
public:
  explicit Parser(StringRef text) : text(text), rest(text) {}

  Expected<Expression> run() {
    parseBinary(0);
    if (!rest.ltrim().empty())
      fail("an operator");
    if (!failure.empty())
      return createStringError(failure);
    result.text = text.str();
    return std::move(result);
  }

private:
  struct Infix {
    StringLiteral spelling;
    int precedence;
    Op op;
  };
  // A spelling comes before any that is a prefix of it.
  static constexpr Infix infixes[] = {
      {"||", 0, Op::Or},        {"&&", 1, Op::And},
      {"==", 2, Op::Equal},     {"!=", 2, Op::NotEqual},
      {"<=", 3, Op::LessEqual}, {">=", 3, Op::GreaterEqual},
      {"<", 3, Op::Less},       {">", 3, Op::Greater},
      {"+", 4, Op::Add},        {"-", 4, Op::Subtract},
      {"*", 5, Op::Multiply},   {"/", 5, Op::Divide},
      {"%", 5, Op::Remainder}};

  int64_t add(Op op, int64_t left, int64_t right = 0) {
    result.nodes.push_back({op, left, right});
    return static_cast<int64_t>(result.nodes.size()) - 1;
  }

  /// Keeps the first failure, and drops the input so that parsing unwinds.
  void fail(const Twine &wanted) {
    if (failure.empty())
      failure =
          ("expected " + wanted + " at column " +
           Twine(text.size() - rest.ltrim().size() + 1) + " of '" + text + "'")
              .str();
    rest = {};
  }

  bool accept(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  void expect(StringRef token) {
    if (!accept(token))
      fail("'" + token + "'");
  }

  int64_t parseNumber(StringRef wanted) {
    int64_t value = 0;
    if (rest.starts_with("-") || rest.consumeInteger(10, value))
      fail(wanted);
    return value;
  }

  int64_t parseParameter() {
    expect("$");
    return add(Op::Parameter, parseNumber("a parameter's number"));
  }

  int64_t parseCall(Op op) {
    expect("(");
    int64_t left =
        op == Op::Apart || op == Op::Within ? parseParameter() : parseBinary(0);
    expect(",");
    int64_t right = op == Op::Apart ? parseParameter() : parseBinary(0);
    expect(")");
    return add(op, left, right);
  }

  int64_t parseOperand() {
    if (accept("(")) {
      int64_t inner = parseBinary(0);
      expect(")");
      return inner;
    }
    for (auto [sign, op] : {std::pair{"-", Op::Subtract}, {"!", Op::Equal}})
      if (accept(sign)) {
        int64_t zero = add(Op::Constant, 0);
        return add(op, zero, parseOperand());
      }
    for (auto [name, op] : {std::pair{"min", Op::Min},
                            {"max", Op::Max},
                            {"cdiv", Op::CeilDivide},
                            {"apart", Op::Apart},
                            {"within", Op::Within}})
      if (accept(name))
        return parseCall(op);
    for (int axis = 0; axis < 3; ++axis)
      if (accept(gridNames[axis]))
        return add(Op::GridExtent, axis);
    if (accept("int32"))
      return add(Op::Int32, parseOperand());
    if (accept("processors"))
      return add(Op::Processors, 0);
    if (rest.starts_with("$"))
      return parseParameter();
    return add(Op::Constant, parseNumber("an operand"));
  }

  int64_t parseBinary(int precedence) {
    int64_t left = parseOperand();
    while (true) {
      rest = rest.ltrim();
      const Infix *infix = find_if(
          infixes, [&](auto &each) { return rest.starts_with(each.spelling); });
      if (infix == std::end(infixes) || infix->precedence < precedence)
        return left;
      rest = rest.drop_front(infix->spelling.size());
      left = add(infix->op, left, parseBinary(infix->precedence + 1));
    }
  }

  StringRef text, rest;
  std::string failure;
  Expression result;
};

Expected<Expression> Expression::parse(StringRef text) {
  if (text.size() > maxLength)
    return createStringError("an expression is longer than " +
                             Twine(maxLength) + " characters");
  return Parser(text).run();
}

Expression Expression::gridExtent(unsigned axis) {
  return cantFail(parse(gridNames[axis]));
}

std::string Expression::printTree(const Node &node) const {
  // In the order of `Op`.
  static constexpr StringLiteral names[] = {
      "",          "parameter", "grid",       "processors", "apart",
      "within",    "int32",     "or",         "and",        "equal",
      "not_equal", "less",      "less_equal", "greater",    "greater_equal",
      "add",       "subtract",  "multiply",   "divide",     "remainder",
      "cdiv",      "min",       "max"};
  static_assert(std::size(names) == static_cast<size_t>(Op::Max) + 1);
  if (node.op == Op::Constant)
    return std::to_string(node.left);
  std::string tree = "[\"" + names[static_cast<size_t>(node.op)].str() + "\"";
  if (node.op == Op::Parameter || node.op == Op::GridExtent)
    return tree + ", " + std::to_string(node.left) + "]";
  if (node.op != Op::Processors)
    tree += ", " + printTree(nodes[node.left]);
  if (node.op != Op::Processors && node.op != Op::Int32)
    tree += ", " + printTree(nodes[node.right]);
  return tree + "]";
}

std::vector<int64_t> Expression::parameters() const {
  std::vector<int64_t> numbers;
  for (const Node &node : nodes)
    if (node.op == Op::Parameter)
      numbers.push_back(node.left);
  return numbers;
}

std::optional<int64_t> Expression::evaluate(const Facts &facts) const {
  return evaluate(nodes.back(), facts);
}

static bool areApart(ArrayRef<Span> spans, size_t first, size_t second) {
  if (std::max(first, second) >= spans.size())
    return false;
  Span a = spans[first], b = spans[second];
  return a.begin < a.end && b.begin < b.end &&
         (a.end <= b.begin || b.end <= a.begin);
}

std::optional<int64_t> Expression::evaluate(const Node &node,
                                            const Facts &facts) const {
  if (node.op == Op::Constant)
    return node.left;
  if (node.op == Op::GridExtent)
    return facts.grid[node.left];
  if (node.op == Op::Processors)
    return facts.processors;
  if (node.op == Op::Apart)
    return areApart(facts.spans, nodes[node.left].left, nodes[node.right].left);
  if (node.op == Op::Within) {
    std::optional<int64_t> address = evaluate(nodes[node.left], facts),
                           bytes = evaluate(nodes[node.right], facts);
    auto number = static_cast<size_t>(nodes[node.left].left);
    if (!address || !bytes)
      return std::nullopt;
    Span span = number < facts.spans.size() ? facts.spans[number] : Span();
    return span.begin < span.end &&
           span.begin == static_cast<uint64_t>(*address) &&
           std::cmp_less_equal(span.end - span.begin, *bytes);
  }
  if (node.op == Op::Parameter) {
    if (static_cast<size_t>(node.left) >= facts.parameters.size())
      return std::nullopt;
    return facts.parameters[node.left];
  }

  std::optional<int64_t> left = evaluate(nodes[node.left], facts);
  if (!left)
    return std::nullopt;
  int64_t a = *left;
  if (node.op == Op::Int32)
    return static_cast<int32_t>(a);
  if ((node.op == Op::And && !a) || (node.op == Op::Or && a))
    return a != 0;
  std::optional<int64_t> right = evaluate(nodes[node.right], facts);
  if (!right)
    return std::nullopt;
  int64_t b = *right;

  switch (node.op) {
  case Op::Equal:
    return a == b;
  case Op::NotEqual:
    return a != b;
  case Op::Less:
    return a < b;
  case Op::LessEqual:
    return a <= b;
  case Op::Greater:
    return a > b;
  case Op::GreaterEqual:
    return a >= b;
  case Op::Add:
    return checkedAdd(a, b);
  case Op::Subtract:
    return checkedSub(a, b);
  case Op::Multiply:
    return checkedMul(a, b);
  case Op::Min:
    return std::min(a, b);
  case Op::Max:
    return std::max(a, b);
  case Op::Divide:
  case Op::Remainder:
  case Op::CeilDivide:
    if (b == 0 || divideSignedWouldOverflow(a, b))
      return std::nullopt;
    if (node.op == Op::CeilDivide)
      return divideCeilSigned(a, b);
    return node.op == Op::Divide ? a / b : a % b;
  default: // `&&` or `||`, which its left operand did not decide.
    return b != 0;
  }
}

} // namespace tilewright::launch
