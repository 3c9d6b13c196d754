//===- BitMatrix.h - Linear maps over GF(2) ---------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LAYOUT_BITMATRIX_H
#define TILEWRIGHT_LAYOUT_BITMATRIX_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>

namespace tilewright {

/// A map from bit vectors to bit vectors that preserves XOR. Column `i` is the
/// image of input bit `i`, so with columns {0b01, 0b11}, input 0b11 gives 0b10.
class BitMatrix {
public:
  BitMatrix() = default;
  BitMatrix(llvm::ArrayRef<uint32_t> columns) : columns(columns) {}
  BitMatrix(std::initializer_list<uint32_t> columns) : columns(columns) {}

  /// One column for each set bit of `mask`, lowest first: the map that spreads
  /// a number's bits over the mask.
  static BitMatrix spread(uint32_t mask);
  static BitMatrix identity(unsigned bits) { return spread((1U << bits) - 1); }
  static BitMatrix zeros(unsigned bits) {
    return {llvm::SmallVector<uint32_t>(bits)};
  }

  unsigned size() const { return columns.size(); }
  uint32_t operator[](unsigned i) const { return columns[i]; }
  uint32_t &operator[](unsigned i) { return columns[i]; }
  const uint32_t *begin() const { return columns.begin(); }
  const uint32_t *end() const { return columns.end(); }
  void append(uint32_t column) { columns.push_back(column); }
  bool operator==(const BitMatrix &other) const = default;

  uint32_t apply(uint32_t input) const;
  /// The map that applies `inner` first, and then this one.
  BitMatrix after(const BitMatrix &inner) const;
  /// The output bits that some input can set.
  uint32_t outputMask() const;
  /// The input bits whose columns are zero.
  uint32_t ignoredInputs() const;
  /// For a map that only moves or drops bits, the map that moves them back.
  BitMatrix transposed(unsigned outputBits) const;
  /// Nothing unless the map is a bijection on `size()` bits.
  std::optional<BitMatrix> inverse() const;

private:
  llvm::SmallVector<uint32_t, 8> columns;
};

} // namespace tilewright

#endif // TILEWRIGHT_LAYOUT_BITMATRIX_H
