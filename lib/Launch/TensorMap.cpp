//===- TensorMap.cpp - What TMA can take ----------------------------------===//
//
// Ensures: a map that binds is one that the hardware takes, or is of an empty
// array. The limits are those of cuTensorMapEncodeTiled and
// cuTensorMapEncodeIm2col.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Launch/Recipe.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace tilewright::launch {

template <typename... Values>
static Error refuse(const TensorMap &map, const char *format,
                    const Values &...values) {
  return createStringError("the descriptor '" + map.name + "' " +
                           formatv(format, values...).str());
}

static Error checkRange(const TensorMap &map, StringRef field,
                        ArrayRef<int64_t> values, int64_t least, int64_t most) {
  for (size_t axis = 0; axis < values.size(); ++axis)
    if (values[axis] < least || values[axis] > most)
      return refuse(map, "has {0}[{1}] = {2}, but TMA allows {3} to {4}", field,
                    axis, values[axis], least, most);
  return Error::success();
}

static Error checkIm2col(const TensorMap &map) {
  size_t rank = map.shape.size();
  if (rank < 3)
    return refuse(map, "has rank {0}, but im2col allows 3 to 5", rank);
  if (map.lower.size() != rank - 2 || map.upper.size() != rank - 2 ||
      map.elementStrides.size() != rank || map.box.size() != 2)
    return refuse(map,
                  "needs {0} entries in each corner, {1} element strides, and "
                  "a box of pixels and channels",
                  rank - 2, rank);
  int64_t reach = rank == 3 ? 32768 : rank == 4 ? 128 : 16;
  if (Error error =
          checkRange(map, "lower corner", map.lower, -reach, reach - 1))
    return error;
  if (Error error =
          checkRange(map, "upper corner", map.upper, -reach, reach - 1))
    return error;
  if (map.box[0] < 1 || map.box[0] > 1024)
    return refuse(map, "has a box of {0} pixels, but TMA allows 1 to 1024",
                  map.box[0]);
  if (map.box[1] < 1 || map.box[1] > 256)
    return refuse(map, "has a box of {0} channels, but TMA allows 1 to 256",
                  map.box[1]);
  return checkRange(map, "element strides", map.elementStrides, 1, 8);
}

static Error checkTiled(const TensorMap &map) {
  if (map.box.size() != map.shape.size())
    return refuse(map, "has rank {0}, but a box of rank {1}", map.shape.size(),
                  map.box.size());
  if (!map.upper.empty() ||
      any_of(map.elementStrides, [](int64_t step) { return step != 1; }))
    return refuse(map, "is tiled, so it takes no corners or element strides");
  return checkRange(map, "box", map.box, 1, 256);
}

unsigned TensorMap::elementBytes() const {
  switch (element) {
  case ScalarKind::I8:
    return 1;
  case ScalarKind::I16:
  case ScalarKind::F16:
  case ScalarKind::BF16:
    return 2;
  case ScalarKind::I32:
  case ScalarKind::F32:
    return 4;
  case ScalarKind::I64:
  case ScalarKind::F64:
    return 8;
  case ScalarKind::I1:
  case ScalarKind::Pointer:
    break;
  }
  return 0;
}

Error TensorMap::checkStatic() const {
  size_t rank = shape.size();
  if (!elementBytes())
    return refuse(*this, "has elements of type {0}, which TMA cannot move",
                  nameOf(element));
  if (rank < 1 || rank > maxRank)
    return refuse(*this, "has rank {0}, but TMA allows 1 to 5", rank);
  if (strides.size() != rank - 1)
    return refuse(*this, "has rank {0}, so it needs {1} strides, not {2}", rank,
                  rank - 1, strides.size());
  if (Error error = isIm2col() ? checkIm2col(*this) : checkTiled(*this))
    return error;
  if (!is_contained({0u, 32u, 64u, 128u}, swizzleBytes))
    return refuse(*this,
                  "has a swizzle of {0} bytes, but TMA allows 0, 32, 64 or 128",
                  swizzleBytes);
  int64_t rowBytes = box.back() * elementBytes();
  if (rowBytes % 16)
    return refuse(*this,
                  "has a box whose rows are {0} bytes, but TMA needs a "
                  "multiple of 16",
                  rowBytes);
  if (swizzleBytes && rowBytes > swizzleBytes)
    return refuse(*this,
                  "has a box whose rows are {0} bytes, but its swizzle allows "
                  "up to {1}",
                  rowBytes, swizzleBytes);
  if (isPaddedFP4 &&
      (element != ScalarKind::I8 || box.back() != 128 || swizzleBytes % 128))
    return refuse(*this,
                  "is padded fp4, which needs an array of bytes, a box whose "
                  "rows are 128 values, and a swizzle of 0 or 128");
  if (fillsNaN && !isFloat(element))
    return refuse(*this,
                  "is padded with NaN, which needs a float type, not {0}",
                  nameOf(element));
  return Error::success();
}

static Error checkArray(const TensorMap &map, const MappedArray &array) {
  size_t rank = map.shape.size();
  if (Error error =
          checkRange(map, "shape", ArrayRef(array.shape).take_front(rank), 0,
                     int64_t{1} << 32))
    return error;
  if (array.isEmpty())
    return Error::success();
  if (!array.address || array.address % 16)
    return refuse(map,
                  "starts at address {0:x}, but TMA needs a nonzero multiple "
                  "of 16 bytes",
                  array.address);
  for (size_t axis = 0; axis + 1 < rank; ++axis)
    if (!isUInt<40>(array.strides[axis]) || array.strides[axis] % 16)
      return refuse(map,
                    "has strides[{0}] = {1} bytes, but TMA needs a multiple of "
                    "16 from 0 to below 2^40",
                    axis, array.strides[axis]);
  if (map.isPaddedFP4 && (array.shape[rank - 1] % 128 || array.address % 32 ||
                          any_of(ArrayRef(array.strides).take_front(rank - 1),
                                 [](int64_t stride) { return stride % 32; })))
    return refuse(map, "is padded fp4, which needs rows of a multiple of 128 "
                       "values that start at multiples of 32 bytes");
  for (size_t axis = 0; axis < map.lower.size(); ++axis)
    if (array.shape[axis + 1] + map.upper[axis] <= map.lower[axis])
      return refuse(map,
                    "has corners {0} and {1}, which leave no pixel of "
                    "shape[{2}] = {3}; TMA needs at least 1",
                    map.lower[axis], map.upper[axis], axis + 1,
                    array.shape[axis + 1]);
  return Error::success();
}

Expected<MappedArray> TensorMap::bind(const Facts &facts) const {
  const Expression *failed = nullptr;
  auto evaluate = [&](const Expression &expression) {
    std::optional<int64_t> value = expression.evaluate(facts);
    if (!value)
      failed = &expression;
    return value.value_or(0);
  };
  MappedArray array;
  array.address = evaluate(address);
  transform(shape, array.shape.begin(), evaluate);
  transform(strides, array.strides.begin(), evaluate);
  if (failed)
    return refuse(*this, "uses '{0}', which overflows or divides by zero",
                  failed->str());
  if (Error error = checkArray(*this, array))
    return error;
  return array;
}

} // namespace tilewright::launch
