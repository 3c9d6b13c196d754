//===- Schedule.h - When each op of a loop runs -----------------*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_SCHEDULE_H
#define TILEWRIGHT_PLANNING_SCHEDULE_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// A software pipeline. Each trip of the expanded loop runs `order`, and an op
/// with a lead of 2 then works for the iteration after the next.
struct Schedule {
  /// The body's ops, but for its terminator and the life of its `rings`.
  llvm::SmallVector<mlir::Operation *> order;
  /// Absent ops and carried values have a lead of 0.
  llvm::DenseMap<mlir::Operation *, unsigned> leads;
  llvm::DenseMap<mlir::Value, unsigned> carriedLeads;
  /// The body's buffers that are filled ahead, and the slots that each needs.
  llvm::SmallVector<std::pair<gpu::AllocOp, unsigned>> rings;
  /// Whether it counts on other programs to hide its waits.
  bool needsLargeGrid = false;

  /// The lead of whatever defines `value` in the loop.
  unsigned leadOf(mlir::Value value) const;
  unsigned maxLead() const;

  /// Checks, whichever policy made the schedule, that no value is needed before
  /// it exists and that whatever runs ahead can be held back past the end.
  mlir::LogicalResult verify(mlir::scf::ForOp loop) const;
};

/// Whether `op` can run for an iteration that turns out not to exist, either
/// because it has no effects or because it has a mask.
bool canRunAhead(mlir::Operation *op);

/// Whether there is a matrix product somewhere in `loop`.
bool multiplies(mlir::scf::ForOp loop);

/// Whether the nearest loop round `op` multiplies, and holds no other that
/// does.
bool isInInnermostProduct(mlir::Operation *op);

/// The ops of `loop` that have to run ahead if `load` does; nothing if one
/// cannot.
std::optional<llvm::DenseSet<mlir::Operation *>>
getAddressOps(mlir::scf::ForOp loop, tile::LoadOp load);

/// The loop's `tile.num_stages`, or 1.
unsigned getStages(mlir::scf::ForOp loop);

/// How many iterations early the loads of `loop` may start: one less than its
/// `tile.num_stages`, or none if it has an op that loads may not pass.
unsigned getLoadLead(mlir::scf::ForOp loop);

/// The policy in which the same warps start the loads for their buffers early.
/// If it declines a loop that has such loads and asks for stages, it says why.
/// With `isCrowded`, it may take the grid to be large.
std::optional<Schedule> scheduleLoadsAhead(mlir::scf::ForOp loop,
                                           std::string &reason,
                                           bool isCrowded = false);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_SCHEDULE_H
