//===- BitMatrix.cpp - Linear maps over GF(2) -----------------------------===//

#include "tilewright/Layout/BitMatrix.h"

#include <utility>

using namespace tilewright;

BitMatrix BitMatrix::spread(uint32_t mask) {
  BitMatrix result;
  for (; mask; mask &= mask - 1)
    result.append(mask & -mask);
  return result;
}

uint32_t BitMatrix::apply(uint32_t input) const {
  uint32_t output = 0;
  for (unsigned i = 0; i < size() && input; ++i, input >>= 1)
    if (input & 1)
      output ^= columns[i];
  return output;
}

BitMatrix BitMatrix::after(const BitMatrix &inner) const {
  BitMatrix result;
  for (uint32_t column : inner)
    result.append(apply(column));
  return result;
}

uint32_t BitMatrix::outputMask() const {
  uint32_t mask = 0;
  for (uint32_t column : columns)
    mask |= column;
  return mask;
}

uint32_t BitMatrix::ignoredInputs() const {
  uint32_t mask = 0;
  for (unsigned i = 0; i < size(); ++i)
    if (!columns[i])
      mask |= 1U << i;
  return mask;
}

BitMatrix BitMatrix::transposed(unsigned outputBits) const {
  BitMatrix result;
  for (unsigned row = 0; row < outputBits; ++row) {
    uint32_t column = 0;
    for (unsigned i = 0; i < size(); ++i)
      column |= (columns[i] >> row & 1) << i;
    result.append(column);
  }
  return result;
}

std::optional<BitMatrix> BitMatrix::inverse() const {
  if (size() >= 32 || outputMask() >> size())
    return std::nullopt;
  // The column operations that turn this matrix into the identity turn the
  // identity into the inverse.
  BitMatrix reduced = *this, result = identity(size());
  for (unsigned row = 0; row < size(); ++row) {
    unsigned pivot = row;
    while (pivot < size() && !(reduced[pivot] >> row & 1))
      ++pivot;
    if (pivot == size())
      return std::nullopt;
    std::swap(reduced[row], reduced[pivot]);
    std::swap(result[row], result[pivot]);
    for (unsigned i = 0; i < size(); ++i) {
      if (i != row && reduced[i] >> row & 1) {
        reduced[i] ^= reduced[row];
        result[i] ^= result[row];
      }
    }
  }
  return result;
}
