//===- DeviceTypes.cpp - How the host holds the GPU's types ---------------===//
//
// Sizes come from the GPU's data layout, never from the host's.
//
//===----------------------------------------------------------------------===//

#include "DeviceTypes.h"

using namespace llvm;

namespace tilewright::simulator {

/// Far more than a thread has registers for.
static constexpr uint64_t MaxElements = 4096;

/// More than `MaxElements` for a type that is unsupported.
static uint64_t countElements(Type *type) {
  constexpr uint64_t TooMany = MaxElements + 1;
  auto repeat = [&](uint64_t count, Type *element) {
    return std::min(count, TooMany) * std::min(countElements(element), TooMany);
  };
  if (isBuffer(type->getScalarType()))
    return isBuffer(type) ? 2 : TooMany;
  if (auto *vector = dyn_cast<FixedVectorType>(type))
    return repeat(vector->getNumElements(), vector->getElementType());
  if (auto *array = dyn_cast<ArrayType>(type))
    return array->getNumElements()
               ? repeat(array->getNumElements(), array->getElementType())
               : TooMany;
  if (type->isStructTy() && type->isSized()) {
    uint64_t count = 1;
    for (Type *member : type->subtypes())
      if (count <= MaxElements)
        count += countElements(member);
    return count;
  }
  if (type->isPointerTy())
    return is_contained({0u, 1u, 3u, 4u, 5u, 6u, 7u},
                        type->getPointerAddressSpace())
               ? 1
               : TooMany;
  if (type->isIntegerTy())
    return type->getIntegerBitWidth() <= 1024 ? 1 : TooMany;
  return type->isVoidTy() || type->is16bitFPTy() || type->isFloatTy() ||
                 type->isDoubleTy()
             ? 1
             : TooMany;
}

bool isSupported(Type *type) { return countElements(type) <= MaxElements; }

Widths flatten(Type *type, const DataLayout &layout) {
  if (auto *vector = dyn_cast<FixedVectorType>(type))
    return Widths(vector->getNumElements(),
                  flatten(type->getScalarType(), layout).front());
  if (isBuffer(type))
    return {64, 64};
  Widths widths;
  if (type->isArrayTy()) {
    Widths element = flatten(type->getArrayElementType(), layout);
    for (uint64_t i = 0; i < type->getArrayNumElements(); ++i)
      widths.append(element);
  } else if (type->isStructTy()) {
    for (Type *member : type->subtypes())
      widths.append(flatten(member, layout));
  } else if (!type->isVoidTy()) {
    widths.push_back(layout.getTypeSizeInBits(type).getFixedValue());
  }
  return widths;
}

Format formatOf(Type *type) {
  type = type->getScalarType();
  return type->isHalfTy()     ? Format::F16
         : type->isBFloatTy() ? Format::BF16
         : type->isFloatTy()  ? Format::F32
                              : Format::F64;
}

Space spaceOf(Type *type) {
  switch (type->getPointerAddressSpace()) {
  case 0:
    return Space::Generic;
  case 3:
    return Space::Shared;
  case 5:
    return Space::Local;
  case 7:
    return Space::Cluster;
  default:
    return Space::Global;
  }
}

} // namespace tilewright::simulator
