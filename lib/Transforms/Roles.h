//===- Roles.h - Rewriting a kernel by a producer's schedule ----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_ROLES_H
#define TILEWRIGHT_LIB_TRANSFORMS_ROLES_H

#include "tilewright/Planning/Producer.h"

namespace tilewright {

/// Writes the warps of all roles, and the registers that they start with, on
/// the module. Emits an error if they do not fit.
mlir::LogicalResult recordRoles(gpu::RolesOp roles, const gpu::Machine &machine,
                                int maxRegisters);

/// Two MMAs that start together.
struct MmaPair {
  mlir::Operation *first, *second;
};

/// Delays the second MMA of `loop` until the next trip has started its first.
MmaPair overlapProducts(mlir::scf::ForOp loop);

/// Makes the kernel a loop over its logical programs. Gives the marker for the
/// simulator, if one is wanted.
mlir::Operation *makePersistent(mlir::func::FuncOp kernel, bool marksPrograms);

/// Splits the kernel into a consumer, a producer and perhaps a multiplier. The
/// consumer's two groups of warps take turns to start each of `turns`.
gpu::RolesOp expandRoles(mlir::func::FuncOp kernel,
                         const ProducerSchedule &schedule,
                         const gpu::Machine &machine,
                         llvm::ArrayRef<MmaPair> turns);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_ROLES_H
