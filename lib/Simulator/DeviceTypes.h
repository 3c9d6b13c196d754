//===- DeviceTypes.h - How the host holds the GPU's types -------*- C++ -*-===//
//
// Maps a type of the GPU's module to the integers that stand for it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_DEVICETYPES_H
#define TILEWRIGHT_SIMULATOR_DEVICETYPES_H

#include "Emitter.h"

#include "llvm/IR/DataLayout.h"

namespace tilewright::simulator {

/// Whether `type` is AMD's buffer resource, which is held as a base and a size.
inline bool isBuffer(llvm::Type *type) {
  return type->isPointerTy() && type->getPointerAddressSpace() == 8;
}
/// Whether the functions below accept `type`.
bool isSupported(llvm::Type *type);
/// The widths of the scalars in `type`, in order.
Widths flatten(llvm::Type *type, const llvm::DataLayout &layout);
/// Of a float type, or of a vector's elements.
Format formatOf(llvm::Type *type);
/// Of a pointer type. NVPTX and AMDGPU number these spaces alike.
Space spaceOf(llvm::Type *type);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_DEVICETYPES_H
