//===- Printing.cpp - The driver's vprintf and __assertfail ---------------===//
//
// The host's `snprintf` sees one checked conversion at a time, and never the
// kernel's own format.
//
//===----------------------------------------------------------------------===//

#include "Printing.h"

#include "../Memory.h"
#include "../Program.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

#include <bit>
#include <cstdio>

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

/// A fault abandons the fiber's stack, so the usual text stays off the heap.
using Text = SmallString<512>;

/// Bounds a conversion's width and precision.
constexpr size_t MaxDigits = 4;

uint64_t read(Thread &thread, const Site &site, uint64_t address,
              unsigned bytes) {
  uint64_t value = 0;
  std::memcpy(
      &value,
      readBytes(thread, site, {Space::Generic, bytes, bytes}, {address}),
      bytes);
  return value;
}

Text readString(Thread &thread, const Site &site, uint64_t address) {
  if (!address)
    return Text("(null)");
  Text text;
  while (char letter = char(read(thread, site, address++, 1)))
    text += letter;
  return text;
}

/// Takes `[flags][width][.precision]` off the start of `text`.
StringRef takeField(StringRef &text) {
  StringRef whole = text;
  auto dropNumber = [&] {
    text =
        text.drop_front(text.take_front(MaxDigits).take_while(isDigit).size());
  };
  text = text.ltrim("#0- +");
  dropNumber();
  if (text.consume_front("."))
    dropNumber();
  return whole.drop_back(text.size());
}

} // namespace

uint64_t printFormatted(Thread &thread, const Site &site, uint64_t format,
                        uint64_t arguments) {
  uint64_t offset = 0, count = 0;
  auto next = [&](unsigned bytes) {
    ++count;
    offset = alignTo(offset, bytes) + bytes;
    return read(thread, site, arguments + offset - bytes, bytes);
  };
  Text pattern = readString(thread, site, format), text;
  raw_svector_ostream out(text);
  for (StringRef rest = pattern; !rest.empty();) {
    if (rest.consume_front("%%")) {
      out << '%';
      continue;
    }
    if (!rest.consume_front("%")) {
      out << rest.front();
      rest = rest.drop_front();
      continue;
    }
    StringRef field = takeField(rest);
    bool isLong = rest.consume_front("ll") || rest.consume_front("l");
    bool isShort = !isLong && rest.consume_front("h");
    char kind = rest.empty() ? ' ' : rest.front();
    auto put = [&](StringRef size, auto value) {
      out << llvm::format(("%" + field + size + Twine(kind)).str().c_str(),
                          value);
    };
    if (StringRef("diuoxX").contains(kind) && isLong)
      put("ll", static_cast<unsigned long long>(next(8)));
    else if (StringRef("diuoxXc").contains(kind))
      put(isShort ? "h" : "", unsigned(next(4)));
    else if (StringRef("fFeEgGaA").contains(kind))
      put("", std::bit_cast<double>(next(8)));
    else if (kind == 'p')
      put("", reinterpret_cast<void *>(next(8)));
    else if (kind == 's')
      put("", readString(thread, site, next(8)).c_str());
    else
      thread.program->fail(site, thread,
                           "cannot print with the format '" + pattern + "'");
    rest = rest.drop_front();
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  return count;
}

void failAssertion(Thread &thread, const Site &site, uint64_t message,
                   uint64_t file, uint64_t line) {
  Site blamed = site;
  Text place;
  if (site.location == UnknownLocation) {
    (readString(thread, site, file) + ":" + Twine(line)).toVector(place);
    blamed.location = place.c_str();
  }
  thread.program->fail(
      blamed, thread, "assertion failed: " + readString(thread, site, message));
}

} // namespace tilewright::simulator::nvidia
