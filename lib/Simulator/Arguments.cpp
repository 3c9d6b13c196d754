//===- Arguments.cpp - The arrays that a launch may reach -----------------===//

#include "Arguments.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

using namespace llvm;

namespace tilewright::simulator {

using runtime::ArgumentSpan;

Arguments::Arguments(ArrayRef<ArgumentSpan> spans, void **parameters)
    : spans(spans), parameters(parameters) {
  for (const ArgumentSpan &span : spans) {
    if (span.parameter == ArgumentSpan::noParameter)
      continue;
    byOrigin.resize(std::max<size_t>(byOrigin.size(), span.parameter + 2));
    byOrigin[span.parameter + 1] = &span;
  }
}

const ArgumentSpan *Arguments::search(uint64_t address, uint64_t bytes) const {
  const ArgumentSpan *nearest = nullptr;
  // No array is blamed for an address that is further away than this.
  uint64_t least = uint64_t(1) << 36;
  for (const ArgumentSpan &span : spans) {
    bool isInside = holds(span, address, bytes);
    if (isInside && !span.readOnly)
      return &span;
    uint64_t distance = isInside               ? 0
                        : address < span.begin ? span.begin - address
                        : address < span.end   ? 1
                                               : address - span.end + 1;
    if (distance < least) {
      least = distance;
      nearest = &span;
    }
  }
  return nearest;
}

int64_t Arguments::elementAt(const ArgumentSpan &span, uint64_t address) const {
  uint64_t base = span.begin;
  if (span.parameter != ArgumentSpan::noParameter)
    std::memcpy(&base, parameters[span.parameter], sizeof(base));
  return divideFloorSigned(int64_t(address - base), int64_t(span.elementBytes));
}

Phrase Arguments::describe(Pointer pointer) const {
  const ArgumentSpan *span = find(pointer, 1);
  if (!span)
    return formatv("address {0:x}", pointer.address);
  return formatv("element {0} of '{1}'", elementAt(*span, pointer.address),
                 span->name);
}

Phrase Arguments::describeOverrun(const ArgumentSpan &span,
                                  uint64_t address) const {
  if (holds(span, address, 0))
    address = span.end;
  Phrase text = formatv("element {0} of '{1}', which ",
                        elementAt(span, address), span.name);
  if (span.begin == span.end)
    text += "is empty";
  else
    text += formatv("has elements {0} to {1}", elementAt(span, span.begin),
                    elementAt(span, span.end - 1))
                .sstr<64>();
  return text;
}

} // namespace tilewright::simulator
