//===- TensorCoreDescriptors.h - The descriptors of tcgen05 -----*- C++ -*-===//
//
// `ptxas` takes any bits as a descriptor, so these check them all. Each ends
// the program at a value that is reserved, illegal or at odds with the
// instruction.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCOREDESCRIPTORS_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCOREDESCRIPTORS_H

#include "MatrixOperands.h"
#include "TensorCore.h"

namespace tilewright::simulator::nvidia {

struct FactorFormat {
  PTXType type{};
  /// Shared memory packs 16 elements of 4 or 6 bits, and pads them to 16 bytes.
  /// For other formats this is 0.
  unsigned paddedBits = 0;
  /// Whether M or N is the contiguous dimension.
  bool transposed = false;
  /// The byte of a cell at which the scales start.
  unsigned scaleId = 0;
};

struct ProductFormat {
  /// Of the whole pair, if there is one.
  unsigned m = 0, n = 0, k = 0;
  PTXType d{};
  FactorFormat a, b;
  bool negates = false, saturates = false;
  Format scaleFormat = Format::E8M0;
};

ProductFormat decodeInstruction(Thread &thread, const TensorProductSite &site,
                                uint32_t descriptor);
/// `name` is the operand's, for reports.
SharedMatrix decodeMatrix(Thread &thread, const Site &site, const char *name,
                          uint64_t descriptor, const FactorFormat &format);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCOREDESCRIPTORS_H
