//===- Lockstep.h - Where the lanes of a wave meet --------------*- C++ -*-===//
//
// Lanes run one after another, and meet only where that could show: at an
// instruction of the whole wave, and at an access to LDS that another lane's
// may have to precede. Meetings are numbered in an order of the blocks in which
// all edges but a loop's back edges lead forward, and the lanes at the least
// number go first. So lanes that have parted wait for each other where their
// paths join, and those that arrive together are the active ones.
//
// Two more meetings keep that true where control goes back. A loop's header has
// one that is numbered after the whole loop. A call has one, and its callee is
// numbered before its caller.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_AMD_LOCKSTEP_H
#define TILEWRIGHT_SIMULATOR_AMD_LOCKSTEP_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/Function.h"

namespace tilewright::simulator::amd {

struct Meetings {
  using Positions = llvm::DenseMap<const llvm::Instruction *, uint32_t>;
  /// By the first instruction of the loop's header that is no phi.
  Positions loops;
  /// Accesses and calls, before which the lanes do nothing but meet.
  Positions before;
  /// Instructions whose models meet.
  Positions within;
};

Meetings
planMeetings(llvm::Function &kernel,
             llvm::function_ref<bool(const llvm::Instruction &)> isForWave);

} // namespace tilewright::simulator::amd

#endif // TILEWRIGHT_SIMULATOR_AMD_LOCKSTEP_H
