//===- Reports.cpp - The text of faults and warnings ----------------------===//

#include "Reports.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace llvm;

namespace tilewright::simulator {

static StringRef lineOf(const Site &site) {
  return StringRef(site.location).split('\n').first;
}

static std::string nameProgram(const Launch &launch, uint64_t index) {
  std::array<uint32_t, 3> id = idOf(index, launch.config.logicalGrid);
  return formatv("program ({0}, {1}, {2})", id[0], id[1], id[2]);
}

/// "warp 3", or "warps 0-2, 5".
static std::string nameAll(StringRef noun, ArrayRef<unsigned> numbers) {
  std::string text = noun.str() + (numbers.size() == 1 ? " " : "s ");
  for (ListSeparator comma; !numbers.empty();) {
    size_t run = 1;
    while (run < numbers.size() && numbers[run] == numbers[0] + run)
      ++run;
    text += StringRef(comma).str() + utostr(numbers[0]);
    if (run > 1)
      text += "-" + utostr(numbers[run - 1]);
    numbers = numbers.drop_front(run);
  }
  return text;
}

/// Nothing where a program has one CTA.
static std::string ofCta(const Program &program, const Cta &cta) {
  return program.ctas.size() == 1 ? "" : " of CTA " + utostr(cta.rank);
}

std::string describeFault(const Site &site, const Thread &thread,
                          const Twine &message) {
  const Launch &launch = *thread.program->launch;
  StringRef callers = StringRef(site.location).split('\n').second;
  return formatv(
      "{0}: error: {1}\nnote: in thread {2}{3} of {4} of '{5}'{6}{7}",
      lineOf(site), message.str(), thread.index,
      ofCta(*thread.program, *thread.cta), nameProgram(launch, thread.worksFor),
      launch.kernel.name, callers.empty() ? "" : "\n", callers);
}

static std::string describeWait(const Thread &thread) {
  const Program &program = *thread.program;
  if (!thread.isLive())
    return "exited";
  if (program.progress.isIdle(thread.loops))
    return formatv("in the loop at {0}", lineOf(*thread.loops.loop));
  if (!thread.isBlocked())
    return "running";
  std::string text = formatv("waiting in {0} at {1}", thread.waitingAt->what,
                             lineOf(*thread.waitingAt));
  for (auto [number, barrier] : enumerate(thread.cta->barriers))
    if (is_contained(barrier.waiters, &thread))
      text += formatv(", for barrier {0}, which has {1} of {2} threads", number,
                      barrier.arrived, thread.cta->threadsFor(barrier));
  for (const auto &[offset, mbarrier] : thread.cta->mbarriers)
    text += mbarrier.describeWait(thread);
  for (auto [waiter, wanted] : thread.cta->registerWaiters)
    if (waiter == &thread)
      text +=
          formatv(", to go from {0} registers to {1}, but the CTA's pool "
                  "of {2} has {3} free",
                  thread.warp->registers, wanted,
                  program.launch->kernel.registers * thread.cta->threads.size(),
                  thread.cta->spareRegisters * program.launch->kernel.warpSize);
  if (program.cluster.isWaiting(thread))
    text += formatv(", for the cluster's barrier, which lacks {0} threads{1}",
                    program.cluster.countMissing(),
                    thread.phasesJoined == thread.phasesAwaited
                        ? ", these among them"
                        : "");
  if (is_contained(program.ctas[thread.cta->rank & ~1u].pair.waiters, &thread))
    text += ", for a warp of the pair's other CTA";
  if ((thread.warp->meeting | thread.warp->wave.converging) & thread.bit())
    text += ", for other lanes";
  return text;
}

static std::string describeWaits(const Program &program, const Cta &cta) {
  using Groups = MapVector<std::string, SmallVector<unsigned>,
                           std::map<std::string, unsigned>>;
  unsigned warpSize = program.launch->kernel.warpSize;
  Groups wholeWarps;
  std::string text;
  for (unsigned warp = 0; warp < cta.warps.size(); ++warp) {
    Groups lanes;
    for (const Thread &thread :
         cta.threads.drop_front(size_t(warp) * warpSize).take_front(warpSize))
      lanes[describeWait(thread)].push_back(thread.lane);
    for (auto &[wait, numbers] : lanes) {
      if (lanes.size() == 1)
        wholeWarps[wait].push_back(warp);
      else
        text +=
            formatv("\nnote: {0} of warp {1}{2}: {3}", nameAll("lane", numbers),
                    warp, ofCta(program, cta), wait);
    }
  }
  for (auto &[wait, numbers] : wholeWarps)
    text += formatv("\nnote: {0}{1}: {2}", nameAll("warp", numbers),
                    ofCta(program, cta), wait);
  return text;
}

std::string describeWaits(const Program &program) {
  std::string text;
  for (const Cta &cta : program.ctas)
    text += describeWaits(program, cta);
  return text;
}

std::string describeDeadlock(const Program &program) {
  const Thread &first = *find_if(
      program.threads, [](const Thread &thread) { return thread.isLive(); });
  return describeFault(*first.waitingAt, first,
                       "deadlock: every thread that is left waits for "
                       "another") +
         describeWaits(program);
}

/// A thread in the loop that `program` is stuck in; one that reads, if any.
static const Thread &findSpinner(const Program &program) {
  return *max_element(program.threads, [&](const Thread &a, const Thread &b) {
    auto rank = [&](const Thread &thread) {
      return std::pair(thread.isLive() && program.progress.isIdle(thread.loops),
                       thread.loops.lastRead.address != 0);
    };
    return rank(a) < rank(b);
  });
}

static std::string describeSpin(const Thread &thread) {
  if (!thread.loops.lastRead.address)
    return "repeats without changing anything";
  return formatv(
      "waits for {0} to change",
      thread.program->launch->arguments.describe(thread.loops.lastRead));
}

std::string describeEndlessWait(ArrayRef<const Program *> programs,
                                uint64_t unstarted) {
  constexpr size_t MaxNamed = 4;
  const Launch &launch = *programs.front()->launch;
  const Thread &first = findSpinner(*programs.front());
  std::string text =
      describeFault(*first.loops.loop, first,
                    "deadlock: this loop " + describeSpin(first) +
                        ", and nothing that runs can end it") +
      describeWaits(*programs.front());
  for (const Program *program : programs.take_front(MaxNamed).drop_front()) {
    const Thread &thread = findSpinner(*program);
    text +=
        formatv("\nnote: {0} {1}, at {2}", nameProgram(launch, program->index),
                describeSpin(thread), lineOf(*thread.loops.loop));
  }
  if (programs.size() > MaxNamed)
    text += formatv("\nnote: {0} more wait too", programs.size() - MaxNamed);
  if (unstarted)
    text += formatv("\nnote: the simulator holds {0} programs of this size at "
                    "once, so {1} more cannot start",
                    programs.size(), unstarted);
  return text;
}

std::string describeConflict(const Launch &launch) {
  const auto &[programs, sites, pointer] = launch.writes.conflict.value();
  std::string text =
      formatv("two programs of '{0}' write different values to {1}, and no "
              "atomic orders them",
              launch.kernel.name, launch.arguments.describe(pointer));
  bool isSwapped = programs[0] > programs[1];
  for (bool second : {isSwapped, !isSwapped})
    text +=
        formatv("\nnote: {0} writes at {1}",
                nameProgram(launch, programs[second]), sites[second]->location);
  return text;
}

} // namespace tilewright::simulator
