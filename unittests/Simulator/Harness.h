//===- Harness.h - Simulates a few lines of LLVM IR -------------*- C++ -*-===//
//
// A test gives the body of a kernel, which may use:
//   %in, %out   global pointers to the two arguments
//   %tid, %pid  the thread's and the program's x index
//   %mine       the address of the thread's own i32 in %out
//   @smem       shared memory
//   !dbg !9     kernel.py:12:5, inlined at kernel.py:30:9
// `SYNC` stands for a barrier, `GLOBAL` and `SHARED` for the pointer types.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_UNITTESTS_SIMULATOR_HARNESS_H
#define TILEWRIGHT_UNITTESTS_SIMULATOR_HARNESS_H

#include "gtest/gtest.h"

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace tilewright::simulator::test {

using Words = std::vector<uint32_t>;

struct Options {
  uint32_t threads = 1;
  std::array<uint32_t, 3> grid = {1, 1, 1};
  uint32_t sharedBytes = 0;
  Words in;
  bool inIsReadOnly = false;
  /// The words of %out. 0 gives each thread one.
  size_t outWords = 0;
  /// More of the module's text.
  std::string globals;
};

/// Returns %out, and fails the test on an error.
Words simulate(const std::string &body, const Options &options = {});

/// Whether the simulator gives an error that holds each of `parts`.
testing::AssertionResult failsWith(const std::vector<std::string> &parts,
                                   const std::string &body,
                                   const Options &options = {});

} // namespace tilewright::simulator::test

#endif // TILEWRIGHT_UNITTESTS_SIMULATOR_HARNESS_H
