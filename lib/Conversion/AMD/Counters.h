//===- Counters.h - Waits that count instructions ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_AMD_COUNTERS_H
#define TILEWRIGHT_LIB_CONVERSION_AMD_COUNTERS_H

#include "../CodeBuilder.h"

#include "llvm/ADT/MapVector.h"

namespace tilewright {

/// The IR waits for all but some groups, and the hardware for all but some
/// instructions. Once the code is complete, each wait gets the fewest that any
/// path to it starts after the last group that it needs.
class Counters {
public:
  enum Counter : uint8_t { Vector, Async, Tensor };
  enum Queue : uint8_t { Copies, Stores };

  explicit Counters(CodeBuilder &b) : b(b) {}

  /// For the instruction that was just emitted.
  void count(Counter counter);
  void commit(Queue queue);
  void wait(Queue queue, unsigned pending);

  /// Calls `emit` at each wait, for each counter that may be too high there.
  void resolve(llvm::function_ref<void(Counter, unsigned)> emit);

private:
  struct Wait {
    Queue queue;
    unsigned pending;
  };

  mlir::Operation *mark();
  std::optional<unsigned> countNewer(mlir::Operation *place, Wait wait,
                                     Counter counter) const;

  CodeBuilder &b;
  llvm::DenseMap<mlir::Operation *, Counter> instructions;
  llvm::DenseMap<mlir::Operation *, Queue> commits;
  llvm::MapVector<mlir::Operation *, Wait> waits;
};

} // namespace tilewright

#endif
