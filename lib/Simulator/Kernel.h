//===- Kernel.h - A kernel, translated for the host -------------*- C++ -*-===//
//
// What the translator leaves for the models, and the address map that both use.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_KERNEL_H
#define TILEWRIGHT_SIMULATOR_KERNEL_H

#include "llvm/Support/Allocator.h"

#include <optional>
#include <string>
#include <vector>

namespace tilewright::simulator {

struct Thread;

/// `Cluster` is the shared memory of all of a program's CTAs.
enum class Space : uint8_t { Generic, Global, Shared, Cluster, Local };

/// A global address is the host's own. The other memories appear among generic
/// addresses in windows of 4 GiB, where the host has nothing.
constexpr uint64_t SharedWindow = 0x7A00'0000'0000'0000;
constexpr uint64_t LocalWindow = 0x7B00'0000'0000'0000;
constexpr uint64_t ConstantWindow = 0x7C00'0000'0000'0000;
/// The hidden arguments of a launch lie above the module's constants.
constexpr uint64_t HiddenArguments = ConstantWindow + 0x8000'0000;

/// What to add to an address in `space` to make it generic.
constexpr uint64_t windowOf(Space space) {
  return space == Space::Shared || space == Space::Cluster ? SharedWindow
         : space == Space::Local                           ? LocalWindow
                                                           : 0;
}

/// The shared address of a CTA's first byte. It is not 0 on the GPU either.
constexpr uint32_t SharedBase = 1024;

/// A cluster address has a tag from this bit up. 1 means the thread's own CTA,
/// and a CTA's rank is stored as 2 more. So clearing this bit gives the even
/// CTA of a pair, as on the GPU. Without a cluster, shared addresses have the
/// tag 0.
constexpr unsigned RankShift = 24;
constexpr uint32_t OwnCtaTag = 1 << RankShift;
/// Larger ranks, which no cluster has either, are stored as this one.
constexpr uint64_t MaxRank = 125;

/// The CTA that an address names, for a thread in the one with the rank `own`.
inline std::optional<unsigned> taggedRank(uint64_t address, unsigned own) {
  uint64_t tag = address >> RankShift;
  if (tag < 2)
    return tag ? own : own & ~1u;
  return tag - 2 <= MaxRank ? std::optional<unsigned>(tag - 2) : std::nullopt;
}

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

/// An instruction that the lanes of a wave run together.
struct WaveSite : Site {
  /// Of lanes that wait at different places, those at the least go first.
  uint32_t position = 0;
};

struct Banks {
  unsigned count = 32;
  /// The bits of a lane's number that vary within one phase of a 16-byte read.
  unsigned wideReadLanes = 0b111;
};

struct Kernel {
  std::string name;
  void (*entry)(Thread *thread, void **parameters) = nullptr;
  /// Its `"target-cpu"`, which may be empty.
  std::string target;
  unsigned warpSize = 32;
  /// Whether a warp is a wave, whose lanes run in lockstep.
  bool hasWaves = false;
  Banks banks;
  /// The default is more than any GPU gives a program.
  unsigned maxSharedBytes = 1 << 20;
  unsigned maxThreads = 1024;
  /// The number of threads that the kernel demands, or 0.
  uint64_t requiredThreads = 0;
  /// The CTAs of each program.
  unsigned ctas = 1;
  /// Whether the kernel declares that number, even as 1.
  bool declaresCluster = false;
  /// Whether a program may take over others that have not started.
  bool cancelsPrograms = false;
  /// The 90 of sm_90a, or 0 if the kernel does not say.
  unsigned architecture = 0;
  /// The registers that each thread starts with, or 0 if it does not say.
  unsigned registers = 0;
  /// The parameters that are tensor maps.
  unsigned maps = 0;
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
