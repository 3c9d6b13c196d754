//===- Printing.h - The driver's vprintf and __assertfail -------*- C++ -*-===//
//
// Every operand is a generic address, and is read with the usual checks.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_PRINTING_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_PRINTING_H

#include "../Kernel.h"

namespace tilewright::simulator::nvidia {

/// Writes to the process's standard output, in one piece. Each of `arguments`
/// is aligned to its size. Returns how many there were.
uint64_t printFormatted(Thread &thread, const Site &site, uint64_t format,
                        uint64_t arguments);

/// Ends the program. `file` and `line` are the place, if the site has none.
void failAssertion(Thread &thread, const Site &site, uint64_t message,
                   uint64_t file, uint64_t line);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_PRINTING_H
