//===- Hints.h - Checks of what the user promised ---------------*- C++ -*-===//
//
// The compiler leaves three kinds of marker, which emit no GPU code:
//
//     tilewright.check.assume(i1 condition)
//     tilewright.check.hint(i64 number, kind, value, run, unit, extent, stride,
//     index, element)
//     tilewright.check.program(i32 index)
//
// The second stands for one element of a hinted tile, at the row-major `index`,
// or for none if that is -1. The hinted axis has `extent` and `stride`. `kind`
// is 0 for `multiple_of`, which holds at the start of each `run`; 1 for
// `max_contiguous`, whose groups count up by `unit`; and 2 for `max_constancy`.
// The third says which logical program a persistent kernel has come to.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_HINTS_H
#define TILEWRIGHT_SIMULATOR_HINTS_H

#include "llvm/ADT/DenseMap.h"

namespace llvm {
class Value;
} // namespace llvm

namespace tilewright::simulator {

class Emitter;

/// What one program has shown of the groups whose elements must agree.
struct HintedGroups {
  struct First {
    int64_t index, element, start, missing;
  };
  /// How often each element of each hint has been met.
  llvm::DenseMap<std::pair<int64_t, int64_t>, int64_t> rounds;
  /// By hint, round and first index: the groups that still lack elements.
  llvm::DenseMap<std::tuple<int64_t, int64_t, int64_t>, First> open;
};

/// Returns false unless `name` and `arguments` are those of a marker.
bool translateMarker(Emitter &emit, llvm::StringRef name,
                     llvm::ArrayRef<llvm::ArrayRef<llvm::Value *>> arguments);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_HINTS_H
