//===- Arguments.h - The arrays that a launch may reach ---------*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_ARGUMENTS_H
#define TILEWRIGHT_SIMULATOR_ARGUMENTS_H

#include "tilewright/Runtime/Device.h"

#include "llvm/ADT/SmallString.h"

namespace tilewright::simulator {

/// An address, and where its pointer came from: 1 more than the number of the
/// kernel's parameter, or 0 if that is unknown.
struct Pointer {
  uint64_t address;
  uint64_t origin = 0;
};

/// A fault abandons the fiber's stack, so the usual text stays off the heap.
using Phrase = llvm::SmallString<256>;

class Arguments {
public:
  Arguments(llvm::ArrayRef<runtime::ArgumentSpan> spans, void **parameters);

  /// The array that the pointer came from. If that is unknown, one that holds
  /// all of `bytes`, a writable one first, or else the nearest. May be null.
  const runtime::ArgumentSpan *find(Pointer pointer, uint64_t bytes) const {
    return knowsOrigin(pointer) ? byOrigin[pointer.origin]
                                : search(pointer.address, bytes);
  }
  bool knowsOrigin(Pointer pointer) const {
    return pointer.origin < byOrigin.size() && byOrigin[pointer.origin];
  }
  static bool holds(const runtime::ArgumentSpan &span, uint64_t address,
                    uint64_t bytes) {
    return address >= span.begin && address <= span.end &&
           bytes <= span.end - address;
  }

  /// "element 3 of 'x'", counted from the argument's pointer.
  Phrase describe(Pointer pointer) const;
  /// The first element outside `span` that an access from `address` reaches.
  Phrase describeOverrun(const runtime::ArgumentSpan &span,
                         uint64_t address) const;

private:
  const runtime::ArgumentSpan *search(uint64_t address, uint64_t bytes) const;
  int64_t elementAt(const runtime::ArgumentSpan &span, uint64_t address) const;

  llvm::ArrayRef<runtime::ArgumentSpan> spans;
  llvm::SmallVector<const runtime::ArgumentSpan *, 16> byOrigin;
  void **parameters;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_ARGUMENTS_H
