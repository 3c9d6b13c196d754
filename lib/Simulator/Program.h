//===- Program.h - The threads of one running program -----------*- C++ -*-===//
//
// A program (a CTA, or a cluster of them) runs on one host thread at a time,
// with a fiber for each GPU thread. A fiber runs until it has to wait, in an
// order that is deterministic.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_PROGRAM_H
#define TILEWRIGHT_SIMULATOR_PROGRAM_H

#include "Cluster.h"
#include "Counters.h"
#include "Fiber.h"
#include "GlobalWrites.h"
#include "Hints.h"
#include "Mbarriers.h"
#include "Memory.h"
#include "Progress.h"
#include "SharedHistory.h"
#include "TensorMemory.h"

#include <chrono>
#include <map>

namespace tilewright::simulator {

class Program;

/// Fills memory that holds no defined value. It is NaN in every float format.
constexpr uint8_t Poison = 0xFF;

/// How long a program runs before it returns to its host thread.
constexpr std::chrono::milliseconds SliceTime(20);

/// Asynchronous work, which is committed in groups and retired oldest first.
template <typename Work>
class AsyncGroups {
public:
  void add(Work work) { pending.push_back(std::move(work)); }
  void commit() { ends.push_back(pending.size()); }
  /// Groups are numbered from 1.
  uint32_t openGroup() const { return retired + ends.size() + 1; }
  uint32_t retiredGroups() const { return retired; }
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
    retired += ends.size() - keep;
    ends.erase(ends.begin(), ends.end() - keep);
    for (size_t &end : ends)
      end -= count;
  }
  void clear() {
    pending.clear();
    ends.clear();
    retired = 0;
  }

private:
  std::vector<Work> pending;
  std::vector<size_t> ends;
  uint32_t retired = 0;
};

/// A warp's share of a matrix instruction in flight.
struct AsyncProduct {
  const Site *site;
  std::array<uint64_t, 2> descriptors;
};

struct Barrier {
  /// 0 stands for every thread of the CTA that has not exited.
  unsigned expected = 0;
  unsigned arrived = 0;
  /// Where the first thread arrived.
  const Site *site = nullptr;
  std::vector<Thread *> waiters;
  /// Otherwise its threads only meet.
  bool ordersMemory = true;
  Signal signal;
};

/// What a warp has if its lanes run in lockstep.
struct Wave {
  static constexpr unsigned MaxLanes = 64;
  /// The lanes that wait for the rest to stop, and where each does.
  uint64_t converging = 0;
  std::array<uint32_t, MaxLanes> positions;
  /// The lanes that go on together, until the first of them resumes.
  uint64_t released = 0;
  /// What lanes bring to a cross-lane instruction.
  std::array<uint64_t, MaxLanes> offered;
  /// What the `active` lanes brought to the last one.
  std::array<uint64_t, MaxLanes> shown;
  uint64_t active = 0;
  /// Each instruction is a group. `moves` are those of the data mover.
  AsyncGroups<AsyncCopy> copies, moves;
};

/// The masks have a bit for each lane.
struct Warp {
  Thread *lanes = nullptr;
  uint64_t live = 0, ready = 0, yielded = 0, meeting = 0;
  AsyncGroups<AsyncProduct> products;
  /// Of each lane, or 0 if that is unknown.
  unsigned registers = 0;
  /// Joins the group of warps, if any, that starts with this one.
  Barrier group{.ordersMemory = false};
  Wave wave;
};

struct Thread {
  /// Generated code finds this at the thread's address. A model reads its long
  /// operands here, and writes its results over the first of them.
  alignas(16) uint8_t exchange[ExchangeBytes];
  Program *program;
  Cta *cta;
  Warp *warp;
  /// Its place in its program, in its CTA and in its warp.
  unsigned number, index, lane;
  /// The logical program that it works for, which a persistent kernel changes.
  uint64_t worksFor;
  /// Of all loops but those inside inline assembly, where lanes may differ.
  unsigned trips;
  unsigned polls;
  /// Its arrivals at the cluster's barrier, and its finished waits there.
  uint64_t phasesJoined, phasesAwaited;
  Fiber fiber;
  const Site *waitingAt;
  AsyncGroups<AsyncCopy> copies;
  uint32_t copiesStarted, copiesFinished;
  AsyncGroups<const Site *> bulkStores;
  Knowledge knows;
  LoopWatch loops;
  /// AMD's MODE register.
  uint32_t mode;
  /// The format of a message that it is putting together, and its arguments.
  std::vector<std::string> message;

  /// The thread's bit in its warp's masks.
  uint64_t bit() const { return uint64_t(1) << lane; }
  bool isLive() const { return warp->live & bit(); }
  /// Whether it waits at a barrier, or for other lanes.
  bool isBlocked() const {
    return isLive() && !((warp->ready | warp->yielded) & bit());
  }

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

/// A tensor map that a CTA has put in global memory.
struct BuiltMap {
  runtime::EncodedMap encoded;
  bool isAcquired = false;
  /// The last load through it that reports to each mbarrier.
  struct Load {
    const Site *site;
    Agent mbarrier;
    uint32_t time;
  };
  std::vector<Load> loads = {};
};

/// Threads that have shared memory and named barriers in common.
struct Cta {
  unsigned threadsFor(const Barrier &barrier) const {
    return barrier.expected ? barrier.expected : liveThreads;
  }

  unsigned rank = 0, liveThreads = 0;
  llvm::MutableArrayRef<Thread> threads;
  llvm::MutableArrayRef<Warp> warps;
  std::array<Barrier, 16> barriers;
  std::vector<uint8_t> shared;
  SharedHistory history;
  TensorMemory tensorMemory;
  /// In the even CTA of a pair, joins a warp of each.
  Barrier pair{.ordersMemory = false};
  /// Where it saw that a program could not be cancelled, if it has.
  const Site *refusal = nullptr;
  /// By their offsets in `shared`.
  std::map<uint32_t, Mbarrier> mbarriers;
  /// By their addresses.
  std::map<uint64_t, BuiltMap> maps;
  /// The threads that have issued a bulk store.
  unsigned storingThreads = 0;
  /// What warps have given up, counted for one lane, and who waits to have how
  /// many.
  unsigned spareRegisters = 0;
  std::vector<std::pair<Thread *, unsigned>> registerWaiters;
  /// What the threads that have exited knew.
  Signal exited;
  /// If the launch wants them.
  std::optional<Counters> counters;
};

/// The coordinates of the program whose index in `grid`, x first, is given.
std::array<uint32_t, 3> idOf(uint64_t index,
                             const std::array<uint32_t, 3> &grid);

/// The start of AMD's hidden arguments, which is all that has a model.
struct LaunchShape {
  std::array<uint32_t, 3> grid;
  std::array<uint16_t, 3> threads, remainders = {};
};

/// What the programs of one launch share.
struct Launch {
  const Kernel &kernel;
  const runtime::LaunchConfig &config;
  void **parameters;
  runtime::Inspection &inspection;
  llvm::ArrayRef<runtime::EncodedMap> maps;
  uint64_t programs =
      uint64_t(config.grid[0]) * config.grid[1] * config.grid[2];
  /// The programs that start of themselves. Each of the others succeeds the one
  /// this far before it, and starts when that ends unless it was cancelled.
  uint64_t leaders =
      kernel.cancelsPrograms ? llvm::divideCeil(programs, 4) : programs;
  Arguments arguments{config.spans, parameters};
  LaunchShape shape{config.grid, {uint16_t(config.threads), 1, 1}};
  GlobalWrites writes{uint64_t(config.logicalGrid[0]) * config.logicalGrid[1] *
                      config.logicalGrid[2]};
};

/// Runs one program after another, reusing its memory.
class Program {
public:
  enum class Status : uint8_t {
    Finished,
    /// `report` says why.
    Failed,
    /// Its slice of time is over.
    Preempted,
    /// It seems to wait for another program.
    Waiting,
    /// It will do nothing more unless global memory changes.
    Stuck
  };

  /// Roughly the memory that one of `launch`'s programs takes.
  static uint64_t estimateBytes(const Launch &launch);
  llvm::Error prepare(Launch &launch);
  /// Makes this the program at `index`, which has not begun.
  void assign(uint64_t index);
  /// The next of its successors, which then starts only if it is assigned.
  std::optional<uint64_t> takeSuccessor();
  /// Runs one slice. The next may be on another host thread.
  Status resume();

  // The rest is for models, which run on the current thread's fiber.

  /// Waits until those of `lanes` that have not exited are at this instruction.
  /// Returns true in one of them, which acts for all before the others resume.
  bool meet(const Site &site, uint64_t lanes);
  /// Waits until every lane of the wave has stopped, and none at an earlier
  /// position. Gives the lanes that are here to one of them, which acts for all
  /// before the others resume, and 0 to the rest.
  uint64_t converge(const WaveSite &site);
  /// Counts the current thread in and, if it `waits`, returns when the barrier
  /// is full. Returns true in the thread that filled it, which resumes first.
  bool arrive(const Site &site, Barrier &barrier, unsigned expected,
              bool waits);
  /// Returns once another thread has marked the current one ready.
  void block(const Site &site);
  unsigned countLiveThreads() const { return liveThreads; }
  /// Ends a trip of the loop at `site`, so that a spin starves nobody.
  /// `advanced` is as for `Progress::endTrip`.
  void poll(const Site &site, bool advanced);
  [[noreturn]] void exitThread();
  /// Ends the program, blaming `thread`.
  [[noreturn]] void fail(const Site &site, const Thread &thread,
                         const llvm::Twine &message,
                         const llvm::Twine &note = {});
  /// The same, with what each warp waits for.
  [[noreturn]] void failWithWaits(const Site &site, const Thread &thread,
                                  const llvm::Twine &message);
  /// Like `fail`, but runs on to the next barrier, in case the cause shows.
  void suspect(const Site &site, const Thread &thread,
               const llvm::Twine &message);
  void dismissSuspicion() { report.clear(); }
  /// Ends the program if there is a suspicion.
  void confirmSuspicion();
  /// Whether there is shared memory, for the threads' `knows` to order.
  bool tracksOrder() const { return hasSharedMemory; }

  Launch *launch = nullptr;
  uint64_t index = 0;
  std::array<uint32_t, 3> id;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  std::vector<Cta> ctas;
  Cluster cluster{*this};
  std::vector<uint8_t> local;
  GlobalWrites::Writer writer;
  Progress progress;
  HintedGroups hints;
  /// For a model's own use between two switches.
  std::vector<double> scratch;
  std::vector<uint8_t> staging;
  std::string report;
  /// The last message to standard error, which a trap reports.
  std::string complaint;

private:
  void reset();
  void reset(Cta &cta);
  Thread *pickThread() const;
  bool isStuck() const;
  void suspend();
  /// Returns to the host's stack, from which `next` may be resumed.
  void leave(Status why, Thread *next);
  [[noreturn]] void abandon();
  bool releaseIfFull(Barrier &barrier);
  void orderWaiters(Barrier &barrier);

  FiberStacks stacks;
  Fiber host = nullptr;
  /// Null until the program begins.
  Thread *current = nullptr;
  Status status = Status::Finished;
  uint64_t successor = 0;
  unsigned liveThreads = 0, polls = 0;
  bool hasSharedMemory = false, seemsToWait = false;
  std::chrono::steady_clock::time_point sliceEnd;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_PROGRAM_H
