//===- RoleWriters.h - Each role's slice of a kernel ------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_ROLEWRITERS_H
#define TILEWRIGHT_LIB_TRANSFORMS_ROLEWRITERS_H

#include "Roles.h"

namespace tilewright {

struct RingBuffers {
  unsigned slots;
  llvm::SmallVector<mlir::Value, 2> data;
  mlir::Value full, empty;
  llvm::SmallVector<int32_t, 2> copyingCtas;
};

/// What the roles have in common.
struct RoleLinks {
  RoleLinks(const Traffic &traffic, llvm::ArrayRef<MmaPair> turns)
      : traffic(traffic), turns(turns) {}

  bool isConsumed(const Channel &channel) const {
    return !traffic.multiplier || traffic.rings[channel.ring].isFreedByWarps;
  }

  const Traffic &traffic;
  llvm::SmallVector<RingBuffers> rings;
  /// By their allocs, copies and frees.
  llvm::DenseMap<mlir::Operation *, const Channel *> channels;
  llvm::ArrayRef<MmaPair> turns;
  /// An mbarrier for each group of the consumer's warps.
  mlir::Value turnBarriers;
  bool hasPartners = false;
};

/// Fills the regions of `roles` from `kernel`. Partners make the copies of
/// `multicast` together.
void writeRoles(mlir::Block &kernel, const RoleLinks &shared,
                const ProgramSlice &consumer,
                llvm::ArrayRef<gpu::BoxCopyOp> multicast, gpu::RolesOp roles);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_ROLEWRITERS_H
