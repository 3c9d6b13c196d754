//===- CudaTensorMaps.cpp - Tensor maps, encoded by CUDA's driver ---------===//
//
// The driver's lists are innermost first. It takes no extent of 0, so the map
// of an empty array is given one element of its own, which each launch sets to
// the value that pads the array.
//
//===----------------------------------------------------------------------===//

#include "CudaTensorMaps.h"

#include "llvm/Support/MathExtras.h"

#include <bit>

using namespace llvm;

namespace tilewright::runtime::cuda {

using launch::MappedArray, launch::ScalarKind, launch::TensorMap;

static int typeOf(const TensorMap &map) {
  switch (map.element) {
  case ScalarKind::I16:
    return mapU16;
  case ScalarKind::I32:
    return map.isUnsigned ? mapU32 : mapI32;
  case ScalarKind::I64:
    return map.isUnsigned ? mapU64 : mapI64;
  case ScalarKind::F16:
    return mapF16;
  case ScalarKind::BF16:
    return mapBF16;
  case ScalarKind::F32:
    return mapF32;
  case ScalarKind::F64:
    return mapF64;
  default:
    return map.isPaddedFP4 ? mapPaddedFP4 : mapU8;
  }
}

static int swizzleOf(const TensorMap &map) {
  return map.swizzleBytes == 128  ? mapSwizzle128
         : map.swizzleBytes == 64 ? mapSwizzle64
         : map.swizzleBytes == 32 ? mapSwizzle32
                                  : mapUnswizzled;
}

template <typename T>
static std::array<T, TensorMap::maxRank> reversed(ArrayRef<int64_t> values) {
  std::array<T, TensorMap::maxRank> result;
  result.fill(1);
  copy(reverse(values), result.begin());
  return result;
}

/// Whether less than 128 KiB lie between the array's two ends.
static bool isSmall(const TensorMap &map, const MappedArray &array) {
  size_t inner = map.shape.size() - 1;
  uint64_t bytes = array.shape[inner] * map.elementBytes() >> map.isPaddedFP4;
  for (size_t axis = 0; axis < inner; ++axis)
    bytes = SaturatingMultiplyAdd<uint64_t>(array.shape[axis] - 1,
                                            array.strides[axis], bytes);
  return bytes < 128 << 10;
}

static int encodeOne(const Driver &driver, const TensorMap &map,
                     const MappedArray &array, EncodedMap &encoded) {
  size_t rank = map.shape.size();
  auto shape = reversed<uint64_t>({array.shape.data(), rank});
  auto strides = reversed<uint64_t>({array.strides.data(), rank - 1});
  auto steps = reversed<uint32_t>(map.elementStrides);
  auto *address = std::bit_cast<void *>(array.address);
  int fill = map.fillsNaN ? mapFillsNaN : mapFillsZero;
  int status = map.isIm2col()
                   ? driver.cuTensorMapEncodeIm2col(
                         &encoded, typeOf(map), rank, address, shape.data(),
                         strides.data(), reversed<int>(map.lower).data(),
                         reversed<int>(map.upper).data(), map.box[1],
                         map.box[0], steps.data(), mapNotInterleaved,
                         swizzleOf(map), mapPromotes128, fill)
                   : driver.cuTensorMapEncodeTiled(
                         &encoded, typeOf(map), rank, address, shape.data(),
                         strides.data(), reversed<uint32_t>(map.box).data(),
                         steps.data(), mapNotInterleaved, swizzleOf(map),
                         mapPromotes128, fill);
  int version = 0;
  if (!status)
    status = driver.cuDriverGetVersion(&version);
  // Drivers up to 13.1 set a bit that is wrong for small arrays. No driver can
  // tell the size of an inferred map's array. A map built on the GPU lacks the
  // bit too.
  if (map.within || (version <= 13010 && isSmall(map, array)))
    encoded.words[1] &= ~(uint64_t{1} << 21);
  return status;
}

/// An array all of whose elements are the one at `address`. It has the pixels
/// that an im2col walk through `empty` may start from.
static MappedArray standIn(const TensorMap &map, const MappedArray &empty,
                           uint64_t address) {
  MappedArray array{address};
  if (map.isPaddedFP4)
    array.shape[map.shape.size() - 1] = 128;
  for (size_t axis = 0; axis < map.lower.size(); ++axis)
    array.shape[axis + 1] = std::max<int64_t>(
        {1, empty.shape[axis + 1], map.lower[axis] - map.upper[axis] + 1});
  return array;
}

int MapEncoder::encode(const Driver &driver, ArrayRef<MapArgument> maps,
                       void *stream, MutableArrayRef<EncodedMap> encoded) {
  std::lock_guard lock(mutex);
  slots.resize(maps.size());
  for (auto [argument, slot, result] : zip_equal(maps, slots, encoded)) {
    const TensorMap &map = *argument.map;
    MappedArray array = argument.array;
    if (array.isEmpty()) {
      size_t blankBytes = map.isPaddedFP4 ? 64 : 16;
      int status =
          slot.blank ? 0 : driver.cuMemAlloc_v2(&slot.blank, blankBytes);
      if (!status)
        status = driver.cuMemsetD8Async(slot.blank, map.fillsNaN ? 0xFF : 0,
                                        blankBytes, stream);
      if (status)
        return status;
      array = standIn(map, array, slot.blank);
    }
    if (slot.array != array) {
      slot.array.reset();
      if (int status = encodeOne(driver, map, array, slot.encoded))
        return status;
      slot.array = array;
    }
    result = slot.encoded;
  }
  return 0;
}

} // namespace tilewright::runtime::cuda
