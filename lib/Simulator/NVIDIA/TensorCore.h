//===- TensorCore.h - What one thread issues to tcgen05 ---------*- C++ -*-===//
//
// Products and copies take effect as they are issued. The histories of shared
// and tensor memory have them last until a commit's mbarrier is waited for.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCORE_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCORE_H

#include "Matrix.h"

namespace tilewright::simulator::nvidia {

/// An instruction with a `cta_group`.
struct GroupSite : Site {
  unsigned ctas;
};

struct TensorProductSite : GroupSite {
  ProductKind kind;
  /// Of each row of A and column of B, if any.
  unsigned scales = 0;
  bool aInTensorMemory = false;
  /// The old D is divided by 2 to this power.
  unsigned shift = 0;
};

/// The 32-bit operands of a product, in the exchange buffer. The last is a word
/// for each 32 lanes of the group, with a bit for each lane to leave alone.
enum ProductOperand : uint8_t {
  AddressOfD,
  InstructionDescriptor,
  ScalesOfA,
  ScalesOfB,
  DisabledLanes
};

/// `tcgen05.mma`. `a` is a descriptor or an address.
void multiplyInTensorCore(Thread &thread, const TensorProductSite &site,
                          uint64_t a, uint64_t b, uint64_t accumulates);

struct TensorFillSite : GroupSite {
  /// The source's.
  unsigned rows, rowBytes;
  /// With 64 rows, whether warps 0 and 1 get the same ones, or else 0 and 2.
  bool pairsNeighbours;
  /// 4 or 6, if it unpacks such elements to bytes.
  unsigned paddedBits;
};

/// `tcgen05.cp`.
void copyToTensorMemory(Thread &thread, const TensorFillSite &site,
                        uint64_t address, uint64_t descriptor);

struct CommitSite : GroupSite {
  Space space;
  bool multicasts;
};

void commitTensorWork(Thread &thread, const CommitSite &site, uint64_t mbarrier,
                      uint64_t ctaMask);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCORE_H
