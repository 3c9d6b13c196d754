//===- PrintRules.cpp - The printing functions of ockl, and traps ---------===//
//
// A thread gathers a format and its arguments over several calls, and the last
// prints them. The handle that the calls pass on is the stream's number.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "../Formatting.h"
#include "../Program.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

enum Stream : uint8_t { StandardOutput = 1, StandardError };
constexpr unsigned MaxNumbers = 7;

void begin(Thread &thread, const Site &) { thread.message.clear(); }

void finish(Thread &thread, const Site &site, uint64_t stream) {
  ArrayRef<std::string> rest = thread.message;
  auto next = [&]() -> StringRef {
    if (rest.empty())
      thread.program->fail(site, thread,
                           "a message has fewer arguments than its format");
    return rest.consume_front();
  };
  auto nextNumber = [&](unsigned) {
    uint64_t value = 0;
    StringRef bytes = next().take_front(sizeof(value));
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  };
  StringRef pattern = next();
  Text text = formatText(thread, site, pattern, nextNumber,
                         [&] { return Text(next()); });
  printText(text, stream == StandardError ? stderr : stdout);
  if (stream == StandardError)
    thread.program->complaint = text.str().trim();
}

void appendString(Thread &thread, const Site &site, uint64_t stream,
                  uint64_t address, uint64_t bytes, uint64_t isLast) {
  thread.message.emplace_back(readString(thread, site, address, bytes).str());
  if (isLast)
    finish(thread, site, stream);
}

void appendNumbers(Thread &thread, const Site &site, uint64_t stream,
                   uint64_t count, uint64_t isLast) {
  if (count > MaxNumbers)
    thread.program->fail(site, thread,
                         Twine(site.what) + " takes at most " +
                             Twine(MaxNumbers) + " arguments");
  for (const uint8_t *number = thread.exchange; count--; number += 8)
    thread.message.emplace_back(number, number + 8);
  if (isLast)
    finish(thread, site, stream);
}

/// Nothing has verified the types of a call that is to no intrinsic.
bool takes(const Step &step, size_t count) {
  return step.call.getType()->isIntegerTy(64) &&
         step.arguments.size() == count &&
         all_of(step.arguments,
                [](auto argument) { return argument.size() == 1; });
}

template <Stream Which>
Values lowerBeginning(Step &step) {
  step.emit.call(begin, Site{});
  return step.result(step.emit.constant(64, Which));
}

Values lowerString(Step &step) {
  if (!takes(step, 4))
    return step.refuse("with these types");
  step.emit.call(appendString, Site{}, step[0], step[1], step[2], step[3]);
  return step.result(step[0]);
}

Values lowerNumbers(Step &step) {
  if (!takes(step, MaxNumbers + 3))
    return step.refuse("with these types");
  step.emit.send(
      map_to_vector(step.arguments.slice(2, MaxNumbers), [&](auto number) {
        return step.emit.resize(number[0], 64);
      }));
  step.emit.call(appendNumbers, Site{}, step[0], step[1], step[MaxNumbers + 2]);
  return step.result(step[0]);
}

void trap(Thread &thread, const Site &site) {
  constexpr StringLiteral Preface = "assertion failed: ";
  StringRef message = thread.program->complaint;
  if (message.empty())
    thread.program->fail(site, thread, "the kernel trapped");
  // The report has a place of its own.
  if (message.contains(Preface))
    message = message.split(Preface).second;
  thread.program->fail(site, thread, Preface + message);
}

} // namespace

ArrayRef<Rule> printRules() {
  static constexpr Rule rules[] = {
      {"__ockl_printf_begin", AllChips, lowerBeginning<StandardOutput>},
      {"__ockl_fprintf_stderr_begin", AllChips, lowerBeginning<StandardError>},
      {"__ockl_printf_append_string_n", AllChips, lowerString},
      {"__ockl_printf_append_args", AllChips, lowerNumbers},
      {"llvm.trap", AllChips, [](Step &step) {
         step.emit.call(trap, Site{});
         return Values();
       }}};
  return rules;
}

} // namespace tilewright::simulator::amd
