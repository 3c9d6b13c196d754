//===- Formatting.h - The text that a kernel prints -------------*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_FORMATTING_H
#define TILEWRIGHT_SIMULATOR_FORMATTING_H

#include "Kernel.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallString.h"

#include <cstdio>

namespace tilewright::simulator {

/// A fault abandons the fiber's stack, so the usual text stays off the heap.
using Text = llvm::SmallString<512>;

/// Reads from a generic address, with the usual checks.
Text readString(Thread &thread, const Site &site, uint64_t address,
                uint64_t limit = UINT64_MAX);
/// As `printf`. `next` gives the next argument, which has that many bytes.
Text formatText(Thread &thread, const Site &site, llvm::StringRef pattern,
                llvm::function_ref<uint64_t(unsigned)> next,
                llvm::function_ref<Text()> nextString);
/// Writes at once, and in one piece.
void printText(llvm::StringRef text, std::FILE *stream);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_FORMATTING_H
