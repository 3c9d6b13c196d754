//===- Scheduler.cpp - Runs the programs of a launch ----------------------===//
//
// The epoch counts the slices that have changed global memory. A program that
// is proved stuck in one epoch is not run again until the next, and if all that
// can run are stuck, the launch has deadlocked.
//
//===----------------------------------------------------------------------===//

#include "Scheduler.h"

#include "Reports.h"

#include "llvm/Support/Threading.h"

#include <cfenv>
#include <condition_variable>
#include <deque>
#include <thread>

using namespace llvm;
using namespace std::chrono_literals;

namespace tilewright::simulator {
namespace {

/// For the programs that have started and not ended.
constexpr uint64_t MaxResidentBytes = 640 << 20;
/// A program gives way after this many slices, in case it waits unnoticed.
constexpr unsigned SlicesPerTurn = 1s / SliceTime;

unsigned countCores() { return hardware_concurrency().compute_thread_count(); }

class Scheduler {
public:
  Scheduler(Launch &launch, ProgramPool &pool)
      : launch(launch), pool(pool), cores(countCores()),
        maxResident(std::max<uint64_t>(
            MaxResidentBytes / Program::estimateBytes(launch), cores)) {}

  Error run();

private:
  using Lock = std::unique_lock<std::mutex>;
  struct Paused {
    Program *program;
    std::optional<uint64_t> stuckIn;
  };

  void work(bool isCaller);
  bool canStart() const {
    return next < launch.leaders && running + paused.size() < maxResident;
  }
  bool isStopping() const { return firstFailure != UINT64_MAX; }
  Program *allocate();
  void takeTurn(Lock &lock, Program &program, bool isCaller);
  void checkInterruption(Lock &lock);
  void fail(uint64_t index, std::string fault);
  void failDeadlocked();

  Launch &launch;
  ProgramPool &pool;
  const uint64_t cores, maxResident;

  /// Guards all that follows.
  std::mutex mutex;
  std::condition_variable turnEnded;
  std::vector<std::unique_ptr<Program>> programs;
  std::vector<Program *> spare;
  std::deque<Paused> paused;
  uint64_t next = 0, running = 0, epoch = 0;
  /// New and paused programs take turns, so that neither kind starves.
  bool prefersNew = false;
  uint64_t firstFailure = UINT64_MAX;
  bool isInterrupted = false;
  std::string report;
  std::chrono::steady_clock::time_point lastCheck =
      std::chrono::steady_clock::now();
};

void Scheduler::fail(uint64_t index, std::string fault) {
  if (index < firstFailure) {
    firstFailure = index;
    report = std::move(fault);
  }
}

void Scheduler::failDeadlocked() {
  SmallVector<const Program *> stuck;
  for (const Paused &entry : paused)
    stuck.push_back(entry.program);
  sort(stuck, [](auto *a, auto *b) { return a->index < b->index; });
  fail(0, describeEndlessWait(stuck, launch.leaders - next));
}

void Scheduler::checkInterruption(Lock &lock) {
  auto now = std::chrono::steady_clock::now();
  if (!launch.inspection.isInterrupted || isInterrupted ||
      now - lastCheck < SliceTime)
    return;
  lastCheck = now;
  lock.unlock();
  bool stops = launch.inspection.isInterrupted();
  lock.lock();
  if (stops) {
    isInterrupted = true;
    fail(0, "the launch of '" + launch.kernel.name + "' was interrupted");
  }
}

Program *Scheduler::allocate() {
  if (!spare.empty()) {
    Program *program = spare.back();
    spare.pop_back();
    return program;
  }
  Program *program = programs.emplace_back(pool.take()).get();
  if (Error error = program->prepare(launch)) {
    fail(0, toString(std::move(error)));
    return nullptr;
  }
  return program;
}

void Scheduler::takeTurn(Lock &lock, Program &program, bool isCaller) {
  using Status = Program::Status;
  Status status = Status::Preempted;
  uint64_t startedIn = epoch;
  // A program ahead of one that has failed may yet find an earlier fault.
  for (unsigned slices = 0;
       status == Status::Preempted && slices < SlicesPerTurn &&
       program.index < firstFailure;
       ++slices) {
    startedIn = epoch;
    lock.unlock();
    uint64_t changes = program.progress.countGlobalChanges();
    status = program.resume();
    // The program that holds a lock may be waiting for this core.
    if (status == Status::Waiting)
      std::this_thread::yield();
    lock.lock();
    if (changes != program.progress.countGlobalChanges()) {
      ++epoch;
      turnEnded.notify_all();
    }
    if (isCaller && status == Status::Preempted)
      checkInterruption(lock);
  }
  if (status == Status::Failed)
    fail(program.index, program.report);
  std::optional<uint64_t> successor =
      status == Status::Finished ? program.takeSuccessor() : std::nullopt;
  if (successor)
    program.assign(*successor);
  if (status == Status::Failed || (status == Status::Finished && !successor))
    spare.push_back(&program);
  else
    paused.push_back({&program, status == Status::Stuck
                                    ? std::optional(startedIn)
                                    : std::nullopt});
}

void Scheduler::work(bool isCaller) {
  // The caller may have asked the host to flush subnormals.
  std::fenv_t environment;
  std::fegetenv(&environment);
  std::fesetenv(FE_DFL_ENV);
  Lock lock(mutex);
  for (bool hasWaited = false;;) {
    if (isCaller)
      checkInterruption(lock);
    auto ready = find_if(paused, [&](auto &p) { return p.stuckIn != epoch; });
    Program *program = nullptr;
    if (isStopping() || (ready == paused.end() && !canStart())) {
      if (!running)
        break;
      turnEnded.wait_for(lock, SliceTime);
      continue;
    }
    if (ready != paused.end() && !(prefersNew && canStart())) {
      program = ready->program;
      paused.erase(ready);
      prefersNew = true;
    } else if (running && !paused.empty() && spare.empty() &&
               !std::exchange(hasWaited, true)) {
      // What the others wait for may be about to happen, which saves memory.
      turnEnded.wait_for(lock, 1ms);
      prefersNew = false;
      continue;
    } else if ((program = allocate())) {
      program->assign(next++);
      prefersNew = hasWaited = false;
    } else {
      continue;
    }
    ++running;
    takeTurn(lock, *program, isCaller);
    --running;
    turnEnded.notify_all();
  }
  if (!isStopping() && !paused.empty())
    failDeadlocked();
  std::fesetenv(&environment);
}

Error Scheduler::run() {
  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < std::min(launch.leaders, cores))
      helpers.emplace_back([this] { work(false); });
  } catch (const std::system_error &) {
    // The threads that did start do all the work.
  }
  work(true);
  for (std::thread &helper : helpers)
    helper.join();

  if (launch.writes.conflict)
    launch.inspection.warning = describeConflict(launch);
  for (std::unique_ptr<Program> &program : programs) {
    for (Cta &cta : program->ctas) {
      if (!cta.counters)
        continue;
      cta.counters->flush();
      for (auto &[location, counts] : cta.counters->totals)
        launch.inspection.counts.emplace_back(location, counts);
    }
    pool.give(std::move(program));
  }
  return report.empty() ? Error::success() : createStringError(Twine(report));
}

} // namespace

std::unique_ptr<Program> ProgramPool::take() {
  std::lock_guard lock(mutex);
  return idle.empty() ? std::make_unique<Program>() : idle.pop_back_val();
}

void ProgramPool::give(std::unique_ptr<Program> program) {
  static const unsigned cores = countCores();
  std::lock_guard lock(mutex);
  if (idle.size() < cores)
    idle.push_back(std::move(program));
}

Error runPrograms(Launch &launch, ProgramPool &pool) {
  return Scheduler(launch, pool).run();
}

} // namespace tilewright::simulator
