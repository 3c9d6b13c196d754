//===- GroupCounter.h - Groups as phases of mbarriers -----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_GROUPCOUNTER_H
#define TILEWRIGHT_LIB_CONVERSION_GROUPCOUNTER_H

#include "Emitter.h"

namespace tilewright {

class Lowering;

/// Counts groups of asynchronous work at run time. Each is one phase of the
/// next mbarrier in a ring.
class GroupCounter {
public:
  GroupCounter(Lowering &lowering, mlir::Value buffers);

  unsigned size() const { return slots; }
  /// The mbarrier of the i32 `group`, and of the group that is open.
  SharedAddress get(mlir::Value group) const;
  SharedAddress getOpen() const { return get(read(committed)); }
  void close() const;
  /// Waits for each but the newest `allowed`, since they end in any order.
  void wait(unsigned allowed) const;

private:
  mlir::Value read(mlir::Value variable) const;

  Lowering &lowering;
  /// Its address, and variables for the groups closed, and for those of them
  /// that have not been waited for.
  mlir::Value ring, committed, pending;
  unsigned slots;
  int64_t slotBytes;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_GROUPCOUNTER_H
