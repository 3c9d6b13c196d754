//===- Expression.h - Integer arithmetic on a launch ------------*- C++ -*-===//
//
// Guards and physical grids are expressions over the kernel's parameters and
// the logical grid:
//
//     $3 > 0 && $0 % 128 == 0        min(grid.x * grid.y, cdiv($4, 64))
//
// `$i` is parameter `i`: an integer, sign-extended, or an address. Values are
// signed 64-bit integers. The operators and their precedence are C's: `|| &&
// == != < <= > >= + - * / % !` and unary `-`. The functions are `min`, `max`
// and `cdiv`, which rounds a quotient up. `processors` counts those of the
// device, and `apart($i, $j)` is 1 if two arrays are known to share no byte.
// `within($i, n)` is 1 if an array is known to lie in the `n` bytes at `$i`.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LAUNCH_EXPRESSION_H
#define TILEWRIGHT_LAUNCH_EXPRESSION_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tilewright::launch {

using Grid = std::array<int64_t, 3>;

/// The bytes of an array, as [begin, end). Empty if they are unknown.
struct Span {
  uint64_t begin = 0, end = 0;
};

/// What an expression can ask of a launch.
struct Facts {
  llvm::ArrayRef<int64_t> parameters;
  Grid grid;
  int64_t processors = 1;
  /// By parameter.
  llvm::ArrayRef<Span> spans = {};
};

class Expression {
public:
  static llvm::Expected<Expression> parse(llvm::StringRef text);
  /// The extent of the logical grid along `axis`, which is 0, 1 or 2.
  static Expression gridExtent(unsigned axis);

  const std::string &str() const { return text; }

  /// As JSON, for whatever translates it: a number, or a list of a name and its
  /// operands, such as ["add", ["parameter", 3], 1].
  std::string printTree() const { return printTree(nodes.back()); }

  /// The numbers of the parameters that the expression reads.
  std::vector<int64_t> parameters() const;

  /// Gives nothing on overflow, on division by zero, or if a parameter is
  /// missing. `&&` and `||` do not look at an operand that cannot matter.
  std::optional<int64_t> evaluate(const Facts &facts) const;
  bool holds(const Facts &facts) const {
    return evaluate(facts).value_or(0) != 0;
  }

private:
  enum class Op : uint8_t;
  class Parser;
  /// Operands are indices of earlier nodes. A leaf keeps its value in `left`.
  struct Node {
    Op op;
    int64_t left, right;
  };

  Expression() = default;
  std::optional<int64_t> evaluate(const Node &node, const Facts &facts) const;
  std::string printTree(const Node &node) const;

  std::string text;
  /// The root is last.
  std::vector<Node> nodes;
};

} // namespace tilewright::launch

#endif // TILEWRIGHT_LAUNCH_EXPRESSION_H
