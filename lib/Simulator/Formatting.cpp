//===- Formatting.cpp - The text that a kernel prints ---------------------===//
//
// The host's `snprintf` sees one checked conversion at a time, and never the
// kernel's own format.
//
//===----------------------------------------------------------------------===//

#include "Formatting.h"

#include "Program.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator {

/// Bounds a conversion's width and precision.
static constexpr size_t MaxDigits = 4;

/// Takes `[flags][width][.precision]` off the start of `text`.
static StringRef takeField(StringRef &text) {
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

Text readString(Thread &thread, const Site &site, uint64_t address,
                uint64_t limit) {
  if (!address)
    return Text("(null)");
  Text text;
  while (text.size() < limit) {
    char letter =
        char(*readBytes(thread, site, {Space::Generic, 1, 1}, {address++}));
    if (!letter)
      break;
    text += letter;
  }
  return text;
}

Text formatText(Thread &thread, const Site &site, StringRef pattern,
                function_ref<uint64_t(unsigned)> next,
                function_ref<Text()> nextString) {
  Text text;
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
      put("", nextString().c_str());
    else
      thread.program->fail(site, thread,
                           "cannot print with the format '" + pattern + "'");
    rest = rest.drop_front();
  }
  return text;
}

void printText(StringRef text, std::FILE *stream) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

} // namespace tilewright::simulator
