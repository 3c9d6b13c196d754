//===- Kernel.h - A kernel, translated for the host -------------*- C++ -*-===//
//
// What the translator leaves for the models, and the address map that both use.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_KERNEL_H
#define TILEWRIGHT_SIMULATOR_KERNEL_H

#include "llvm/Support/Allocator.h"

#include <string>
#include <vector>

namespace tilewright::simulator {

struct Thread;

enum class Space : uint8_t { Generic, Global, Shared, Local };

/// A global address is the host's own. The other memories appear among generic
/// addresses in windows of 4 GiB, where the host has nothing.
constexpr uint64_t SharedWindow = 0x7A00'0000'0000'0000;
constexpr uint64_t LocalWindow = 0x7B00'0000'0000'0000;
constexpr uint64_t ConstantWindow = 0x7C00'0000'0000'0000;

/// What to add to an address in `space` to make it generic.
constexpr uint64_t windowOf(Space space) {
  return space == Space::Shared  ? SharedWindow
         : space == Space::Local ? LocalWindow
                                 : 0;
}

/// The shared address of a program's first byte. It is not 0 on the GPU either.
constexpr uint32_t SharedBase = 1024;

/// The size of the buffer in which a thread passes long lists of registers.
constexpr unsigned ExchangeBytes = 1024;

inline constexpr char UnknownLocation[] = "<unknown location>";

/// An instruction that calls a model. Each model derives its own kind of site,
/// to hold what is known before the kernel runs.
struct Site {
  /// "file:line:column", then a line for each call that led there.
  const char *location = UnknownLocation;
  /// The instruction's name. Equal names are the same pointer.
  const char *what = "";
};

struct Kernel {
  std::string name;
  void (*entry)(Thread *thread, void **parameters) = nullptr;
  unsigned warpSize = 32;
  /// The number of threads that the kernel demands, or 0.
  uint64_t requiredThreads = 0;
  /// Each thread's allocas, which are kept off the host's stack.
  uint64_t localBytes = 0;
  /// An upper bound on the host stack that the generated code uses.
  size_t stackBytes = 0;
  /// The module's global variables, which are read-only.
  std::vector<uint8_t> constants;
  /// Owns the sites and their strings.
  llvm::BumpPtrAllocator sites;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_KERNEL_H
