//===- PTXParser.cpp - The syntax of inline PTX ---------------------------===//
//
// Recursive descent, straight over the text. The first error is kept and
// empties the input, which ends every loop. A label may be used before it is
// defined, so names that are no register are resolved when their scope closes.
//
//===----------------------------------------------------------------------===//

#include "PTXParser.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

constexpr unsigned MaxNesting = 64;
constexpr unsigned MaxRegisters = 1 << 16;

class Parser {
public:
  Parser(StringRef text, unsigned operands) : rest(text), operands(operands) {}

  Expected<PTXBlock> run() {
    parseScope();
    if (!atEnd())
      fail("unmatched '}'");
    if (!problem.empty())
      return createStringError(Twine(problem));
    return std::move(block);
  }

private:
  struct Scope {
    StringMap<unsigned> registers, labels;
  };

  void fail(const Twine &message) {
    if (problem.empty())
      problem =
          (message + (atEnd() ? " at the end"
                              : " before '" + rest.take_front(24).str() + "'"))
              .str();
    rest = {};
  }

  bool atEnd() {
    while (true) {
      rest = rest.ltrim();
      if (rest.consume_front("//"))
        rest = rest.split('\n').second;
      else if (rest.consume_front("/*"))
        rest = rest.split("*/").second;
      else
        return rest.empty();
    }
  }
  bool peek(StringRef token) { return !atEnd() && rest.starts_with(token); }
  bool accept(StringRef token) { return !atEnd() && rest.consume_front(token); }
  void expect(StringRef token) {
    if (!accept(token))
      fail("expected '" + token + "'");
  }

  /// A name, a number, or an instruction with its modifiers.
  StringRef parseWord() {
    atEnd();
    StringRef start = rest;
    while (!rest.empty()) {
      if (isAlnum(rest[0]) || StringRef("_%.").contains(rest[0]))
        rest = rest.drop_front();
      else if (!rest.consume_front("::") && !rest.consume_front("$$") &&
               !rest.consume_front("${:uid}"))
        break;
    }
    StringRef word = start.drop_back(rest.size());
    if (word.empty())
      fail("expected a name");
    return word;
  }

  PTXOperand parseNumber() {
    bool negative = accept("-");
    StringRef word = parseWord();
    // The sign of a decimal exponent does not end a number.
    if (word.ltrim("0123456789.").equals_insensitive("e") &&
        (rest.consume_front("-") || rest.consume_front("+"))) {
      rest = rest.drop_while(isDigit);
      word = StringRef(word.data(), rest.data() - word.data());
    }
    StringRef digits = word;
    uint64_t bits = 0;
    double real;
    if (digits.consume_front_insensitive("0f") &&
        !digits.getAsInteger(16, bits))
      return {PTXOperand::Single, false, bits ^ uint64_t(negative) << 31};
    if (digits.consume_front_insensitive("0d") &&
        !digits.getAsInteger(16, bits))
      return {PTXOperand::Double, false, bits ^ uint64_t(negative) << 63};
    if (!word.rtrim("uU").getAsInteger(0, bits))
      return {PTXOperand::Integer, false, negative ? -bits : bits};
    if (!word.getAsDouble(real))
      return {PTXOperand::Double, false,
              std::bit_cast<uint64_t>(negative ? -real : real)};
    fail("bad number '" + word + "'");
    return {};
  }

  /// Anything but a list.
  PTXOperand parseSimpleOperand() {
    bool negated = accept("!");
    if (peek("$") && !peek("$$")) {
      accept("$");
      bool braced = rest.consume_front("{");
      unsigned index = 0;
      if (rest.consumeInteger(10, index) || index >= operands)
        fail("no such operand");
      if (braced && rest.consume_front(":"))
        parseWord();
      if (braced)
        expect("}");
      return {PTXOperand::Register, negated, index};
    }
    if (!atEnd() && (isDigit(rest[0]) || rest[0] == '-')) {
      PTXOperand number = parseNumber();
      number.negated = negated;
      return number;
    }
    StringRef name = parseWord();
    if (name == "_")
      return {};
    for (Scope &scope : reverse(scopes))
      if (auto found = scope.registers.find(name);
          found != scope.registers.end())
        return {PTXOperand::Register, negated, found->second};
    return {PTXOperand::Name, negated, 0, name};
  }

  PTXOperand parseOperand(bool inAddress = false) {
    PTXOperand operand;
    if (accept("{")) {
      operand.kind = PTXOperand::Vector;
      do
        operand.elements.push_back(parseSimpleOperand());
      while (accept(","));
      expect("}");
      return operand;
    }
    if (!inAddress && accept("[")) {
      operand.kind = PTXOperand::Address;
      operand.elements.push_back(parseSimpleOperand());
      while (accept("+") || peek("-")) {
        PTXOperand term = parseSimpleOperand();
        if (term.kind != PTXOperand::Integer)
          fail("expected a constant offset");
        operand.value += term.value;
      }
      while (accept(","))
        operand.elements.push_back(parseOperand(true));
      expect("]");
      return operand;
    }
    operand = parseSimpleOperand();
    if (!accept("|"))
      return operand;
    return {.kind = PTXOperand::Pair,
            .elements = {operand, parseSimpleOperand()}};
  }

  void declare(const Twine &name, unsigned width) {
    if (block.registers.size() == MaxRegisters)
      return fail("too many registers");
    scopes.back().registers[name.str()] = operands + block.registers.size();
    block.registers.push_back(width);
  }

  void parseDeclaration() {
    expect(".");
    StringRef name = parseWord();
    std::optional<PTXType> type = parseType(name);
    if (!type)
      return fail("unknown register type '." + name + "'");
    do {
      name = parseWord();
      if (!accept("<")) {
        declare(name, type->width);
        continue;
      }
      uint64_t count = parseNumber().value;
      for (uint64_t i = 0; i < count && problem.empty(); ++i)
        declare(name + Twine(i), type->width);
      expect(">");
    } while (accept(","));
    expect(";");
  }

  void parseStatement() {
    PTXStatement statement;
    if (accept("@"))
      statement.guard = parseSimpleOperand();
    StringRef name = parseWord();
    if (!statement.guard && accept(":")) {
      statement.label = block.labels++;
      if (!scopes.back().labels.try_emplace(name, statement.label).second)
        fail("label '" + name + "' is defined twice");
    } else {
      statement.name = name;
      if (!peek(";"))
        do
          statement.operands.push_back(parseOperand());
        while (accept(","));
      expect(";");
    }
    block.statements.push_back(std::move(statement));
  }

  void parseScope() {
    if (scopes.size() == MaxNesting)
      return fail("braces nest too deeply");
    scopes.emplace_back();
    size_t first = block.statements.size();
    while (!atEnd() && !peek("}")) {
      if (accept("{")) {
        parseScope();
        expect("}");
      } else if (accept(".reg")) {
        parseDeclaration();
      } else if (accept(".pragma")) {
        rest = rest.split(';').second;
      } else if (!accept(";")) {
        parseStatement();
      }
    }
    const StringMap<unsigned> &labels = scopes.back().labels;
    for (PTXStatement &statement : drop_begin(block.statements, first))
      for (PTXOperand &operand : statement.operands)
        if (operand.kind == PTXOperand::Name && labels.contains(operand.name))
          operand = {PTXOperand::Label, false, labels.at(operand.name)};
    scopes.pop_back();
  }

  StringRef rest;
  unsigned operands;
  std::vector<Scope> scopes;
  PTXBlock block;
  std::string problem;
};

} // namespace

std::optional<PTXType> parseType(StringRef name) {
  if (name == "pred")
    return PTXType{PTXType::Predicate, 1};
  static constexpr std::pair<StringLiteral, Format> floats[] = {
      {"f64", Format::F64},   {"f32", Format::F32},   {"tf32", Format::TF32},
      {"f16", Format::F16},   {"bf16", Format::BF16}, {"e4m3", Format::E4M3},
      {"e5m2", Format::E5M2}, {"e3m2", Format::E3M2}, {"e2m3", Format::E2M3},
      {"e2m1", Format::E2M1}, {"ue8m0", Format::E8M0}};
  unsigned lanes = name.consume_back("x2") ? 2 : 1;
  for (auto [spelling, format] : floats)
    if (name == spelling)
      return PTXType{PTXType::Float, storageBits(format) * lanes, format,
                     lanes};
  size_t kind = name.empty() ? StringRef::npos : StringRef("bus").find(name[0]);
  unsigned width;
  if (lanes != 1 || kind == StringRef::npos ||
      name.drop_front().getAsInteger(10, width) || width < 8 ||
      width > (kind == PTXType::Bits ? 128 : 64) || !std::has_single_bit(width))
    return std::nullopt;
  return PTXType{PTXType::Kind(kind), width};
}

Expected<PTXBlock> parsePTX(StringRef text, unsigned operands) {
  return Parser(text, operands).run();
}

} // namespace tilewright::simulator::nvidia
