//===- Scheduler.h - Runs the programs of a launch --------------*- C++ -*-===//
//
// Programs start in order, on one host thread for each core. One that waits on
// memory is set aside, so that others can start, up to a bound on their memory.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_SCHEDULER_H
#define TILEWRIGHT_SIMULATOR_SCHEDULER_H

#include "Program.h"

#include <mutex>

namespace tilewright::simulator {

/// Keeps a program for each core between launches, for the sake of its memory.
class ProgramPool {
public:
  std::unique_ptr<Program> take();
  void give(std::unique_ptr<Program> program);

private:
  std::mutex mutex;
  llvm::SmallVector<std::unique_ptr<Program>> idle;
};

/// Fills in the launch's inspection, and gives the fault of the first program
/// that has one.
llvm::Error runPrograms(Launch &launch, ProgramPool &pool);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_SCHEDULER_H
