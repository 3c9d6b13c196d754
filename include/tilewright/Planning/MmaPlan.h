//===- MmaPlan.h - Instructions, warps and buffers for a dot ----*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_MMAPLAN_H
#define TILEWRIGHT_PLANNING_MMAPLAN_H

#include "tilewright/Layout/SharedLayout.h"
#include "tilewright/Target/Target.h"

namespace tilewright {

struct DotShape {
  /// [M, N], or [batch, M, N].
  Box acc;
  int64_t k;
  /// Whether one dot's result is another's left operand. Then warps keep whole
  /// rows, and that result can stay in its registers.
  bool chained;
  /// Each warp that shares such an operand has to decode it again.
  std::array<bool, 2> isDecoded;
  /// Whether this is the dot that takes such a result.
  bool isFed = false;
};

/// The steps that share an accumulator out among 2^`ctaBits` CTAs. Each halves
/// the longest axis, and CTAs make copies once a share would be too small.
BitMatrix chooseAccumulatorCtas(const DotShape &dot, unsigned ctaBits);

/// Whether `instruction` fits the shape and the warps, and is meant for them.
bool suits(const MatrixInstruction &instruction, const DotShape &dot,
           const Target &target, unsigned warpBits);

/// The target's first instruction for these elements that suits, or null.
const MatrixInstruction *chooseInstruction(const DotShape &dot,
                                           MatrixElement lhs, MatrixElement rhs,
                                           const Target &target,
                                           unsigned warpBits);

/// Spreads the accumulator over the warps. With no instruction, the layout is
/// for threads that multiply on their own.
Layout chooseAccumulatorLayout(const DotShape &dot,
                               const MatrixInstruction *instruction,
                               const Target &target, unsigned warpBits);

/// A buffer for `box`, contiguous along `axis`, with the widest swizzle that
/// divides that axis and spans at most `maxRow` elements.
SharedLayout chooseOperandBuffer(const Box &box, unsigned axis,
                                 unsigned elementBytes, int64_t maxRow);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_MMAPLAN_H
