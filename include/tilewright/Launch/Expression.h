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
// and `cdiv`, which rounds a quotient up.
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

class Expression {
public:
  static llvm::Expected<Expression> parse(llvm::StringRef text);
  /// The extent of the logical grid along `axis`, which is 0, 1 or 2.
  static Expression gridExtent(unsigned axis);

  const std::string &str() const { return text; }

  /// The numbers of the parameters that the expression reads.
  std::vector<int64_t> parameters() const;

  /// Gives nothing on overflow, on division by zero, or if a parameter is
  /// missing. `&&` and `||` do not look at an operand that cannot matter.
  std::optional<int64_t> evaluate(llvm::ArrayRef<int64_t> parameters,
                                  const Grid &grid) const;

private:
  enum class Op : uint8_t;
  class Parser;
  /// Operands are indices of earlier nodes. A leaf keeps its value in `left`.
  struct Node {
    Op op;
    int64_t left, right;
  };

  Expression() = default;
  std::optional<int64_t> evaluate(const Node &node,
                                  llvm::ArrayRef<int64_t> parameters,
                                  const Grid &grid) const;

  std::string text;
  /// The root is last.
  std::vector<Node> nodes;
};

} // namespace tilewright::launch

#endif // TILEWRIGHT_LAUNCH_EXPRESSION_H
