//===- Counters.cpp - Waits that count instructions -----------------------===//

#include "Counters.h"

#include <map>

using namespace mlir;
using namespace tilewright;

/// Each counter has six bits.
static constexpr unsigned mostPending = 63;

Operation *Counters::mark() {
  return b.make<LLVM::PoisonOp>(b.getI1Type()).getDefiningOp();
}

void Counters::count(Counter counter) {
  instructions[&*std::prev(b.getInsertionPoint())] = counter;
}

void Counters::commit(Queue queue) { commits[mark()] = queue; }

void Counters::wait(Queue queue, unsigned pending) {
  waits[mark()] = {queue, std::min(pending, mostPending)};
}

/// A search for the shortest path, backwards. It gives nothing if no path has a
/// group that is old enough.
std::optional<unsigned> Counters::countNewer(Operation *place, Wait wait,
                                             Counter counter) const {
  // By the instructions so far: the op to go on from, and the commits passed.
  std::multimap<unsigned, std::pair<Operation *, unsigned>> paths{
      {0, {place, 0}}};
  DenseSet<std::pair<Operation *, unsigned>> seen;
  while (!paths.empty()) {
    auto path = paths.extract(paths.begin());
    unsigned count = path.key();
    auto [op, passed] = path.mapped();
    if (passed > wait.pending)
      return std::min(count, mostPending);
    if (!seen.insert(path.mapped()).second)
      continue;
    Block *block = op->getBlock();
    for (; op && passed <= wait.pending; op = op->getPrevNode()) {
      if (auto found = instructions.find(op); found != instructions.end())
        count += found->second == counter;
      if (auto found = commits.find(op); found != commits.end())
        passed += found->second == wait.queue;
    }
    if (passed > wait.pending)
      paths.insert({count, {nullptr, passed}});
    else
      for (Block *before : block->getPredecessors())
        paths.insert({count, {&before->back(), passed}});
  }
  return std::nullopt;
}

void Counters::resolve(function_ref<void(Counter, unsigned)> emit) {
  for (Counter counter : {Vector, Async, Tensor}) {
    if (!llvm::is_contained(llvm::make_second_range(instructions), counter))
      continue;
    for (auto [place, wait] : waits) {
      b.setInsertionPoint(place);
      b.setLoc(place->getLoc());
      if (wait.queue == Copies || counter == Tensor)
        if (std::optional<unsigned> count = countNewer(place, wait, counter))
          emit(counter, *count);
    }
  }
  for (Operation *place : llvm::make_first_range(waits))
    place->erase();
  for (Operation *place : llvm::make_first_range(commits))
    place->erase();
}
