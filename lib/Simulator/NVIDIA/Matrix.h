//===- Matrix.h - Models of NVIDIA's matrix instructions --------*- C++ -*-===//
//
// Written from the PTX ISA. These share nothing with the compiler's layouts,
// where the same mistake on both sides would cancel out. Registers pass in the
// exchange buffer, as 32-bit words.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_MATRIX_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_MATRIX_H

#include "../Kernel.h"
#include "PTXParser.h"

namespace tilewright::simulator::nvidia {

class Step;

/// An instruction's `.kind`. Those from `Mxf8F6F4` on have block scales.
enum class ProductKind : uint8_t {
  F16,
  TF32,
  I8,
  F8F6F4,
  Mxf8F6F4,
  Mxf4,
  Mxf4Nvf4
};
std::optional<ProductKind> takeKind(Step &step);
/// The scales that one instruction applies to each row or column.
unsigned takeScaleCount(Step &step, ProductKind kind);

struct MatrixMoveSite : Site {
  Space space;
  unsigned matrices;
  bool transposed, stores;
};

/// `ldmatrix` and `stmatrix`, with a register for each matrix.
void moveMatrices(Thread &thread, const MatrixMoveSite &site, uint64_t address);

/// A warp's share of a product: 16 rows, `n` columns and a depth of `k`.
struct ProductSite : Site {
  PTXType d, a, b;
  unsigned n, k;
  bool saturates = false;
  /// The scales of each row of A and column of B, if any.
  unsigned scales = 0;
  Format scaleFormat = Format::E8M0;
  /// The rest is for `wgmma`.
  bool aInRegisters = true, negates = false;
  bool aTransposed = false, bTransposed = false;

  unsigned dRegisters() const { return 16 * n * d.width / 1024; }
  unsigned aRegisters() const {
    return aInRegisters ? 16 * k * a.width / 1024 : 0;
  }
  unsigned bRegisters() const { return n * k * b.width / 1024; }
};

/// `mma.sync`. The registers are C's, then A's, then B's; D replaces C. With
/// scales, A and then B have three more: the scales, the byte and the thread.
void multiplyInWarp(Thread &thread, const ProductSite &site);

/// `wgmma.mma_async`. The registers are D's, then A's if any. Each warp
/// computes its rows at once, but its reads of shared memory last until the
/// wait that retires them.
void multiplyInWarpGroup(Thread &thread, const ProductSite &site,
                         uint64_t aDescriptor, uint64_t bDescriptor,
                         uint64_t accumulates);
void commitProducts(Thread &thread, const Site &site);
void awaitProducts(Thread &thread, const Site &site, uint64_t pendingGroups);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_MATRIX_H
