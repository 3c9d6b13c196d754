//===- Progress.h - Tells a loop that waits from one that works -*- C++ -*-===//
//
// A guess decides when to let others run: the thread keeps reading the same
// addresses, and its program stores nothing. Only a proof makes an error: a
// trip ends in the very state that it began in, so the next will too.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_PROGRESS_H
#define TILEWRIGHT_SIMULATOR_PROGRESS_H

#include "Arguments.h"
#include "Kernel.h"

#include <utility>

namespace tilewright::simulator {

/// What one thread's loops have been doing.
class LoopWatch {
public:
  void noteRead(Pointer pointer) {
    lastRead = pointer;
    reads += pointer.address;
  }

  /// The loop whose trip ended last, and the last read of global memory.
  const Site *loop = nullptr;
  Pointer lastRead{};

private:
  friend class Progress;

  /// The sum of the addresses that this trip has read, and an earlier trip's.
  uint64_t reads = 0, earlierReads = 0;
  uint64_t readingTrips = 0, cycleLimit = 1;
  /// The counts of `Progress` when the last trip ended.
  uint64_t changes = 0, globalChanges = 0;
  /// The last slice in which the thread ran.
  uint64_t slice = 0;
  unsigned idleTrips = 0, suspectTrips = 0;
};

/// Follows one program. A slice is the time between two of its pauses, in
/// which other programs may change global memory.
class Progress {
public:
  void startSlice() {
    ++slice;
    noteChange();
  }
  /// The thread is about to run.
  void noteRun(LoopWatch &thread) const {
    if (std::exchange(thread.slice, slice) != slice)
      thread.suspectTrips = 0;
  }
  /// Anything that may make a later trip differ.
  void noteChange() { ++changes; }
  void noteGlobalChange() {
    ++globalChanges;
    noteChange();
  }
  uint64_t countGlobalChanges() const { return globalChanges; }

  /// Returns whether the thread seems to be waiting. `advanced` is false only
  /// if the loop carries the same values into its next trip.
  bool endTrip(LoopWatch &thread, const Site &loop, bool advanced);
  /// Whether the thread repeats one trip for as long as nothing changes.
  bool isIdle(const LoopWatch &thread) const;
  bool hasRun(const LoopWatch &thread) const { return thread.slice == slice; }

private:
  uint64_t slice = 0, changes = 0, globalChanges = 0;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_PROGRESS_H
