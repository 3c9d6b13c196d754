//===- Printing.cpp - The driver's vprintf and __assertfail ---------------===//

#include "Printing.h"

#include "../Formatting.h"
#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {

uint64_t printFormatted(Thread &thread, const Site &site, uint64_t format,
                        uint64_t arguments) {
  uint64_t offset = 0, count = 0;
  auto next = [&](unsigned bytes) {
    ++count;
    offset = alignTo(offset, bytes) + bytes;
    uint64_t value = 0;
    std::memcpy(&value,
                readBytes(thread, site, {Space::Generic, bytes, bytes},
                          {arguments + offset - bytes}),
                bytes);
    return value;
  };
  printText(formatText(thread, site, readString(thread, site, format), next,
                       [&] { return readString(thread, site, next(8)); }),
            stdout);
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
