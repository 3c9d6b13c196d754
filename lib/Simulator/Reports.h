//===- Reports.h - The text of faults and warnings --------------*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_REPORTS_H
#define TILEWRIGHT_SIMULATOR_REPORTS_H

#include "Program.h"

namespace tilewright::simulator {

/// An error at `site`, with the thread, its program and the calls that led
/// there.
std::string describeFault(const Site &site, const Thread &thread,
                          const llvm::Twine &message);
/// A note for each set of warps or lanes that wait at one place. Each note
/// starts a new line.
std::string describeWaits(const Program &program);
/// Of a program none of whose threads can run.
std::string describeDeadlock(const Program &program);
/// Of programs that are stuck in loops, while `unstarted` more have no room.
std::string describeEndlessWait(llvm::ArrayRef<const Program *> programs,
                                uint64_t unstarted);
/// Of the conflict in `launch.writes`.
std::string describeConflict(const Launch &launch);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_REPORTS_H
