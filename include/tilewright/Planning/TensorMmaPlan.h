//===- TensorMmaPlan.h - Dots in tensor memory ------------------*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_TENSORMMAPLAN_H
#define TILEWRIGHT_PLANNING_TENSORMMAPLAN_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// What a `tile.dot` and a `tile.dot_scaled` have in common.
struct Product {
  explicit Product(mlir::Operation *dot);

  mlir::Operation *op;
  Box acc;
  /// Of the two operands: the type that the instruction reads, which is i8 for
  /// e2m1, and the scales, which may be null.
  std::array<mlir::Type, 2> elements;
  std::array<mlir::Value, 2> scales;
  bool isScaled = false;
  /// The type of the scales, if either operand has any.
  mlir::Type scaleElement;
  /// K, in values.
  int64_t depth;
  /// Whether an e2m1 operand meets an 8-bit one, and so has to be padded.
  bool isMixed() const {
    return isScaled && elements[0].isInteger() != elements[1].isInteger();
  }
  /// The elements along K of each operand's buffer, without padding at its end.
  int64_t getStoredDepth() const;
};

/// Why `product` cannot accumulate in tensor memory; empty if it can.
llvm::StringRef findTensorMmaObstacle(const Product &product,
                                      const gpu::Machine &machine);

/// The steps that share out the accumulator among the CTAs. Nothing if it
/// cannot be split across pairs, and `isPair` asks for that.
std::optional<BitMatrix> chooseTensorMmaCtas(const Product &product,
                                             unsigned ctaBits, bool isPair);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_TENSORMMAPLAN_H
