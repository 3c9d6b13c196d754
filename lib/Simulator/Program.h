//===- Program.h - The threads of one running program -----------*- C++ -*-===//
//
// A program (a CTA) runs on one host thread, with a fiber for each GPU thread.
// A fiber runs until it has to wait, and a warp as far ahead of the others as
// it can, so that a missing barrier tends to show. The order is deterministic.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_PROGRAM_H
#define TILEWRIGHT_SIMULATOR_PROGRAM_H

#include "Fiber.h"
#include "Kernel.h"
#include "tilewright/Runtime/Device.h"

#include <atomic>

namespace tilewright::simulator {

class Program;

/// Fills memory that holds no defined value. It is NaN in every float format.
constexpr uint8_t Poison = 0xFF;

/// Asynchronous work, which is committed in groups and retired oldest first.
template <typename Work>
class AsyncGroups {
public:
  void add(Work work) { pending.push_back(std::move(work)); }
  Work &newest() { return pending.back(); }
  void commit() { ends.push_back(pending.size()); }
  llvm::ArrayRef<Work> all() const { return pending; }
  /// The work that has to finish if only the `keep` newest groups may remain.
  llvm::ArrayRef<Work> due(uint64_t keep) const {
    return all().take_front(ends.size() > keep ? ends[ends.size() - keep - 1]
                                               : 0);
  }
  void retire(uint64_t keep) {
    if (ends.size() <= keep)
      return;
    size_t count = due(keep).size();
    pending.erase(pending.begin(), pending.begin() + count);
    ends.erase(ends.begin(), ends.end() - keep);
    for (size_t &end : ends)
      end -= count;
  }
  void clear() {
    pending.clear();
    ends.clear();
  }

private:
  std::vector<Work> pending;
  std::vector<size_t> ends;
};

/// A copy in flight. The bytes past `sourceBytes` become zero.
struct AsyncCopy {
  uint8_t *target;
  const uint8_t *source;
  uint32_t bytes, sourceBytes;
};

/// The shared memory that an instruction in flight reads, as it was at issue.
struct AsyncRead {
  struct Chunk {
    uint32_t address;
    std::array<uint8_t, 16> bytes;
  };
  const Site *site;
  std::array<uint64_t, 2> descriptors;
  std::vector<Chunk> chunks;
};

struct Barrier {
  /// 0 stands for every thread that has not exited.
  unsigned expected = 0;
  unsigned arrived = 0;
  std::vector<Thread *> waiters;
};

/// The masks have a bit for each lane.
struct Warp {
  Thread *lanes = nullptr;
  uint64_t live = 0, ready = 0, yielded = 0, meeting = 0;
  AsyncGroups<AsyncRead> reads;
  /// Joins the group of warps, if any, that starts with this one.
  Barrier group;
};

struct Thread {
  /// Generated code finds this at the thread's address. A model reads its long
  /// operands here, and writes its results over the first of them.
  alignas(16) uint8_t exchange[ExchangeBytes];
  Program *program;
  Warp *warp;
  unsigned index, lane;
  unsigned iterations;
  Fiber fiber;
  const Site *waitingAt;
  AsyncGroups<AsyncCopy> copies;

  /// Element `index` of the exchange buffer, seen as an array of `T`.
  template <typename T>
  T get(unsigned index) const {
    T value;
    std::memcpy(&value, exchange + index * sizeof(T), sizeof(T));
    return value;
  }
  template <typename T>
  void set(unsigned index, T value) {
    std::memcpy(exchange + index * sizeof(T), &value, sizeof(T));
  }
};

/// What the programs of one launch share.
struct Launch {
  const Kernel &kernel;
  const runtime::LaunchConfig &config;
  void **parameters;
  /// The lowest index of a program that has failed.
  std::atomic<uint64_t> firstFailure = UINT64_MAX;
};

/// Runs one program after another, reusing its memory.
class Program {
public:
  llvm::Error prepare(Launch &launch);
  /// Runs the program whose index in the grid, x first, is `index`. Returns the
  /// report of its fault, or nothing if it had none of its own.
  std::string run(uint64_t index);

  // The rest is for models, which run on the current thread's fiber.

  /// Waits until those of `lanes` that have not exited are at this instruction.
  /// Returns true in one of them, which acts for all before the others resume.
  bool meet(const Site &site, uint64_t lanes);
  /// Counts the current thread in and, if it `waits`, returns when the barrier
  /// is full. Returns true in the thread that filled it, which resumes first.
  bool arrive(const Site &site, Barrier &barrier, unsigned expected,
              bool waits);
  /// Called once for each trip of a loop, so that a spin starves nobody.
  void poll();
  [[noreturn]] void exitThread();
  /// Ends the program, blaming `thread`.
  [[noreturn]] void fail(const Site &site, const Thread &thread,
                         const llvm::Twine &message);

  Launch *launch = nullptr;
  std::array<uint32_t, 3> id;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  std::array<Barrier, 16> barriers;
  std::vector<uint8_t> shared, local;
  /// For a model's own use between two switches.
  std::vector<double> scratch;

private:
  void reset();
  Thread *pickThread();
  void suspend();
  [[noreturn]] void abandon();
  bool releaseIfFull(Barrier &barrier);
  std::string describe(const Site &site, const Thread &thread,
                       const llvm::Twine &message) const;
  std::string describeDeadlock() const;

  FiberStacks stacks;
  Fiber host = nullptr;
  Thread *current = nullptr;
  uint64_t index = 0;
  unsigned liveThreads = 0, yieldsSinceFailure = 0;
  bool abandoned = false;
  std::string report;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_PROGRAM_H
