//===- TensorCopies.h - Copies through tensor maps --------------*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCOPIES_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCOPIES_H

#include "TensorMaps.h"

namespace tilewright::simulator::nvidia {

enum class TensorReduction : uint8_t { Add, Min, Max, And, Or, Xor, Inc, Dec };

struct TensorCopySite : Site {
  unsigned rank;
  bool isIm2col, multicasts;
  /// Of the shared addresses.
  Space space;
  std::optional<TensorReduction> reduction;
  /// Whether a load's mbarrier may be in the other CTA of the target's pair.
  bool signalsInPair = false;
};

/// The exchange buffer holds 32-bit operands, innermost first: the coordinates,
/// and then the offsets of an im2col load.
void loadTensor(Thread &thread, const TensorCopySite &site, uint64_t map,
                uint64_t target, uint64_t mbarrier, uint64_t ctaMask);
void storeTensor(Thread &thread, const TensorCopySite &site, uint64_t map,
                 uint64_t source);
void commitBulkStores(Thread &thread, const Site &site);
void awaitBulkStores(Thread &thread, const Site &site, uint64_t pendingGroups);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_TENSORCOPIES_H
