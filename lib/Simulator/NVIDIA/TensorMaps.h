//===- TensorMaps.h - Tensor maps, from a launch or a kernel ----*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_TENSORMAPS_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_TENSORMAPS_H

#include "../Memory.h"

namespace tilewright::simulator {
struct BuiltMap;
} // namespace tilewright::simulator

namespace tilewright::simulator::nvidia {

constexpr unsigned MaxDimensions = 5;

/// The simulator's own encoding. All lists are innermost first, as in PTX.
struct Map {
  bool isEmpty() const {
    return llvm::is_contained(llvm::ArrayRef(shape, rank), 0u);
  }
  uint32_t rowBytes() const { return box[0] * elementBytes; }
  /// The bytes that so many elements of a row take in global memory.
  int64_t packedBytes(int64_t elements) const {
    return elements * elementBytes / (isPaddedFP4 ? 2 : 1);
  }
  uint64_t rows() const {
    uint64_t count = 1;
    for (unsigned axis = 1; axis < (isIm2col ? 2 : rank); ++axis)
      count *= box[axis];
    return count;
  }
  /// The last base pixel of an im2col walk along a spatial `axis`.
  int64_t lastPixel(unsigned axis) const {
    return int64_t(shape[axis]) - 1 + upper[axis - 1];
  }

  uint64_t address;
  uint64_t shape[MaxDimensions], strides[MaxDimensions - 1];
  /// For im2col, the channels and the pixels.
  uint16_t box[MaxDimensions];
  /// For the spatial dimensions.
  int16_t lower[3], upper[3];
  uint8_t steps[3];
  uint8_t rank, elementBytes, swizzleBytes;
  launch::ScalarKind element;
  bool isUnsigned, fillsNaN, isIm2col;
  /// As in `launch::TensorMap`.
  bool isPaddedFP4;
  /// Set once a field has been given a value that has no model.
  bool isExotic;
};
static_assert(sizeof(Map) <= sizeof(runtime::EncodedMap));

runtime::EncodedMap encodeMap(const runtime::MapArgument &argument);
/// The generic address of the launch's map with that number.
uint64_t addressOfMap(Thread &thread, const Site &site, uint64_t number);

struct FoundMap {
  Map map;
  llvm::StringRef name;
  /// As in `launch::TensorMap`.
  std::optional<unsigned> within;
  /// Null if the launch built it.
  BuiltMap *built = nullptr;
};
/// Ends the program unless a copy may use the map at `address`.
FoundMap findMap(Thread &thread, const Site &site, uint64_t address);

/// In the order of the names that `tensormap.replace` has for them.
enum class MapField : uint8_t {
  Address,
  Rank,
  Box,
  Extent,
  Stride,
  Step,
  Element,
  Interleave,
  Swizzle,
  Fill
};

struct MapFieldSite : Site {
  MapField field;
  unsigned axis;
};

/// For a map that is being made in shared memory.
void replaceMapField(Thread &thread, const MapFieldSite &site, uint64_t address,
                     uint64_t value);
/// `tensormap.cp_fenceproxy`, and the fence that must follow it.
void publishMap(Thread &thread, const Site &site, uint64_t target,
                uint64_t source);
void acquireMap(Thread &thread, const Site &site, uint64_t address);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_TENSORMAPS_H
