//===- CudaTensorMaps.h - Tensor maps, encoded by CUDA's driver -*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_RUNTIME_CUDATENSORMAPS_H
#define TILEWRIGHT_LIB_RUNTIME_CUDATENSORMAPS_H

#include "CudaDriver.h"
#include "tilewright/Runtime/Device.h"

#include <mutex>

namespace tilewright::runtime::cuda {

/// Encodes the maps of one function, and keeps the last encoding of each.
class MapEncoder {
public:
  /// Gives the driver's status. The function's context must be current.
  int encode(const Driver &driver, llvm::ArrayRef<MapArgument> maps,
             void *stream, llvm::MutableArrayRef<EncodedMap> encoded);

private:
  struct Slot {
    EncodedMap encoded;
    std::optional<launch::MappedArray> array;
    /// Stands in for an empty array. It is never freed, as a graph may use it.
    unsigned long long blank = 0;
  };

  std::mutex mutex;
  std::vector<Slot> slots;
};

} // namespace tilewright::runtime::cuda

#endif // TILEWRIGHT_LIB_RUNTIME_CUDATENSORMAPS_H
