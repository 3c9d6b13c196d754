//===- RolePlan.h - The warps and registers of each role -------*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_ROLEPLAN_H
#define TILEWRIGHT_PLANNING_ROLEPLAN_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// A run of warps that do one thing.
struct RoleWarps {
  int first, count;
  /// What they change their registers to; 0 if they keep them.
  int registers = 0;
  /// Null for the warps that only fill up a group.
  mlir::Region *role = nullptr;
};

struct RolePlan {
  /// In the order of their warps. The first is the kernel's own.
  llvm::SmallVector<RoleWarps> runs;
  /// What each thread starts with; 0 if every thread can have all that it
  /// wants.
  int entryRegisters = 0;

  int totalWarps() const { return runs.back().first + runs.back().count; }
};

/// `maxRegisters` is 0 unless the user limits what each thread starts with.
/// Emits an error if the warps do not fit, or if the budgets would hang.
mlir::FailureOr<RolePlan>
planRoles(gpu::RolesOp roles, const gpu::Machine &machine, int maxRegisters);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_ROLEPLAN_H
