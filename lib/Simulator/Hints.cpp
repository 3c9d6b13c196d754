//===- Hints.cpp - Checks of what the user promised -----------------------===//

#include "Hints.h"

#include "Emitter.h"
#include "Program.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace tilewright::simulator {
namespace {

struct Marker {
  enum Kind : int8_t { MultipleOf, Contiguous, Constant };

  int64_t number, kind, value, run, unit, extent, stride, index, element;

  int64_t coordinate() const { return index / stride % extent; }
};

void checkAssumption(Thread &thread, const Site &site, uint64_t holds) {
  if (!holds)
    thread.program->fail(site, thread, "the condition of tl.assume is false");
}

void enterProgram(Thread &thread, const Site &, uint64_t index) {
  thread.worksFor = index;
}

void checkMultiple(Thread &thread, const Site &site, const Marker &it) {
  if (it.coordinate() % it.run || it.element % it.value == 0)
    return;
  if (it.extent == 1 && it.stride == 1 && it.index == 0)
    thread.program->fail(site, thread,
                         "tl.multiple_of is false: " + Twine(it.element) +
                             " is no multiple of " + Twine(it.value));
  thread.program->fail(
      site, thread,
      "tl.multiple_of is false: element " + Twine(it.index) + " is " +
          Twine(it.element) + ", which is no multiple of " + Twine(it.value) +
          ", and starts a run of " + Twine(std::min(it.run, it.extent)) +
          " as far as the compiler knows");
}

void checkGroup(Thread &thread, const Site &site, const Marker &it) {
  int64_t place = it.coordinate() % it.value;
  int64_t size = std::min(it.value, it.extent - (it.coordinate() - place));
  if (size == 1)
    return;
  bool counts = it.kind == Marker::Contiguous;
  // Values may wrap round.
  auto start = static_cast<int64_t>(
      static_cast<uint64_t>(it.element) -
      (counts ? static_cast<uint64_t>(place) * it.unit : 0));
  HintedGroups &groups = thread.program->hints;
  int64_t round = groups.rounds[{it.number, it.index}]++;
  auto entry =
      groups.open
          .try_emplace({it.number, round, it.index - place * it.stride},
                       HintedGroups::First{it.index, it.element, start, size})
          .first;
  HintedGroups::First first = entry->second;
  if (start != first.start)
    thread.program->fail(
        site, thread,
        Twine(counts ? "tl.max_contiguous" : "tl.max_constancy") +
            " is false: in one group of " + Twine(it.value) + ", element " +
            Twine(first.index) + " is " + Twine(first.element) +
            " and element " + Twine(it.index) + " is " + Twine(it.element));
  if (--entry->second.missing == 0)
    groups.open.erase(entry);
}

void checkHint(Thread &thread, const Site &site) {
  auto it = thread.get<Marker>(0);
  if (it.index < 0 || std::min({it.value, it.run, it.extent, it.stride}) < 1)
    return;
  if (it.kind == Marker::MultipleOf)
    checkMultiple(thread, site, it);
  else
    checkGroup(thread, site, it);
}

} // namespace

bool translateMarker(Emitter &emit, StringRef name,
                     ArrayRef<ArrayRef<Value *>> arguments) {
  if (!name.starts_with("tilewright.check.") ||
      any_of(arguments, [](auto argument) { return argument.size() != 1; }))
    return false;
  auto operands =
      map_to_vector(arguments, [](auto argument) { return argument[0]; });
  if (name == "tilewright.check.assume" && operands.size() == 1) {
    emit.call(checkAssumption, Site{}, operands[0]);
    return true;
  }
  if (name == "tilewright.check.program" && operands.size() == 1) {
    emit.call(enterProgram, Site{}, operands[0]);
    return true;
  }
  if (name != "tilewright.check.hint" ||
      operands.size() != sizeof(Marker) / sizeof(int64_t))
    return false;
  emit.send(map_to_vector(
      operands, [&](Value *operand) { return emit.resize(operand, 64); }));
  emit.call(checkHint, Site{});
  return true;
}

} // namespace tilewright::simulator
