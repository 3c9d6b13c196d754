//===- Progress.cpp - Tells a loop that waits from one that works ---------===//

#include "Progress.h"

#include <utility>

namespace tilewright::simulator {

/// The guess takes longer than the proof, so that a slice has room for both.
static constexpr unsigned TripsToProve = 2, TripsToGuess = 6;

bool Progress::endTrip(LoopWatch &thread, const Site &loop, bool advanced) {
  if (std::exchange(thread.loop, &loop) != &loop || advanced)
    noteChange();
  bool isSame = std::exchange(thread.changes, changes) == changes;
  thread.idleTrips = isSame ? thread.idleTrips + 1 : 0;

  if (std::exchange(thread.globalChanges, globalChanges) != globalChanges)
    thread.suspectTrips = 0;
  // Keeping a trip for twice as long as the last finds a cycle of any length.
  uint64_t reads = std::exchange(thread.reads, 0);
  bool repeats = reads && reads == thread.earlierReads;
  if (reads && ++thread.readingTrips >= thread.cycleLimit) {
    thread.earlierReads = reads;
    thread.readingTrips = 0;
    thread.cycleLimit *= 2;
  }
  if (!(isSame || repeats) || ++thread.suspectTrips < TripsToGuess)
    return false;
  thread.suspectTrips = 0;
  return true;
}

bool Progress::isIdle(const LoopWatch &thread) const {
  return thread.changes == changes && thread.idleTrips >= TripsToProve;
}

} // namespace tilewright::simulator
