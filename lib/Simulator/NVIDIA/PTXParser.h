//===- PTXParser.h - The syntax of inline PTX -------------------*- C++ -*-===//
//
// Parses the text of one inline-assembly call and resolves its names. It knows
// no instruction: those are checked when they are lowered.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_PTXPARSER_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_PTXPARSER_H

#include "../Numbers.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <vector>

namespace tilewright::simulator::nvidia {

struct PTXType {
  enum Kind : uint8_t { Bits, Unsigned, Signed, Float, Predicate };
  Kind kind;
  /// Of all lanes together.
  unsigned width;
  Format format = Format::F32;
  unsigned lanes = 1;

  bool isSigned() const { return kind == Signed; }
  bool isFloat() const { return kind == Float; }
};

/// `name` has no leading dot.
std::optional<PTXType> parseType(llvm::StringRef name);

struct PTXOperand {
  enum Kind : uint8_t {
    /// `value` is its index.
    Register,
    /// `value` is the number.
    Integer,
    /// `value` holds the bits of a float or a double.
    Single,
    Double,
    /// `value` is its index.
    Label,
    /// `name` is a special register, or else unknown.
    Name,
    Sink,
    /// `[elements[0] + value]`, or `[elements...]`.
    Address,
    /// `{elements...}`
    Vector,
    /// `elements[0] | elements[1]`
    Pair,
  };
  Kind kind = Sink;
  bool negated = false;
  uint64_t value = 0;
  llvm::StringRef name;
  std::vector<PTXOperand> elements;
};

struct PTXStatement {
  /// With its modifiers. Empty where the statement is a label.
  llvm::StringRef name;
  unsigned label = 0;
  std::optional<PTXOperand> guard;
  std::vector<PTXOperand> operands;
};

struct PTXBlock {
  /// The widths of the registers that it declares. Their indices follow those
  /// of the call's operands, `$0` and up.
  std::vector<unsigned> registers;
  unsigned labels = 0;
  std::vector<PTXStatement> statements;
};

/// The result refers to `text`.
llvm::Expected<PTXBlock> parsePTX(llvm::StringRef text, unsigned operands);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_PTXPARSER_H
