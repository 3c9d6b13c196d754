//===- TensorMemory.cpp - One CTA's tensor memory -------------------------===//

#include "TensorMemory.h"

#include "Program.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator {

static constexpr unsigned MinColumns = 32;

void TensorMemory::reset(unsigned rank) {
  owner = rank;
  group = 0;
  lastRequest = TensorColumns;
  relinquished = nullptr;
  request = {};
  allocations.clear();
  history.reset(rank);
}

void TensorMemory::joinGroup(Thread &thread, const Site &site, unsigned ctas) {
  Program &program = *thread.program;
  if (program.ctas.size() % ctas)
    program.fail(site, thread,
                 formatv("{0} needs pairs of CTAs, but the cluster has {1}",
                         site.what, program.ctas.size()));
  if (group && group != ctas)
    program.fail(
        site, thread,
        formatv("{0} mixes cta_group::{1} with cta_group::{2}, but a kernel "
                "may use only one",
                site.what, ctas, group),
        formatv("note: the other is {0} at {1}", firstOfGroup->what,
                firstOfGroup->location));
  if (!std::exchange(group, ctas))
    firstOfGroup = &site;
}

const TensorMemory::Allocation *TensorMemory::find(unsigned column) const {
  auto found = find_if(allocations, [&](const Allocation &allocation) {
    return column - allocation.column < allocation.columns;
  });
  return found == allocations.end() ? nullptr : &*found;
}

uint32_t TensorMemory::allocate(Thread &thread, const Site &site,
                                uint64_t columns) {
  auto refuse = [&](const Twine &why, const Twine &note = {}) {
    thread.program->fail(site, thread,
                         Twine(site.what) + " asks for " + Twine(columns) +
                             " columns of tensor memory, " + why,
                         note);
  };
  if (relinquished)
    refuse("but the CTA has given up its permit",
           Twine("note: it does so at ") + relinquished->location);
  if (columns < MinColumns || columns > TensorColumns ||
      !std::has_single_bit(columns))
    refuse("but takes a power of two from 32 to 512");
  if (columns > lastRequest)
    refuse("but may not ask for more than the " + Twine(lastRequest) +
           " of the last request");
  lastRequest = columns;
  // No allocation is smaller than this one, so each holds it whole or not at
  // all.
  for (unsigned end = TensorColumns; end; end -= columns) {
    unsigned column = end - columns;
    if (find(column))
      continue;
    allocations.push_back({column, unsigned(columns), &site, &thread});
    cells.resize(size_t(TensorLanes) * TensorColumns);
    for (unsigned lane : seq(TensorLanes))
      std::memset(&at(lane, column), Poison, columns * sizeof(uint32_t));
    history.clear(column, columns);
    return column;
  }
  refuse("but the CTA already holds all 512, so it would wait for ever",
         Twine("note: the last allocation is at ") +
             allocations.back().site->location);
  llvm_unreachable("a refusal ends the program");
}

void TensorMemory::deallocate(Thread &thread, const Site &site,
                              uint32_t address, uint64_t columns) {
  const Allocation *found = find(address);
  if (!found || found->column != address || found->columns != columns)
    thread.program->fail(
        site, thread,
        formatv("{0} frees {1} columns of tensor memory at address {2:x}, "
                "which is no allocation",
                site.what, columns, address));
  history.requireIdle(thread, site, address, columns);
  allocations.erase(allocations.begin() + (found - allocations.data()));
}

void TensorMemory::requireFreed(Thread &thread) const {
  for (const Allocation &left : allocations)
    thread.program->fail(*left.site, *left.thread,
                         formatv("the {0} columns of tensor memory from {1} "
                                 "are still allocated when the CTA exits",
                                 left.columns, left.site->what));
}

void TensorMemory::requireAllocated(const TensorHistory::Origin &origin,
                                    TensorRegion region) const {
  Program &program = *origin.thread.program;
  unsigned column = region.column, end = column + region.columns;
  while (const Allocation *holder = column < end ? find(column) : nullptr)
    column = holder->column + holder->columns;
  if (column >= end)
    return;
  SmallString<256> held;
  for (const Allocation &allocation : allocations)
    held +=
        formatv("{0}columns {1} to {2}", held.empty() ? "" : " and ",
                allocation.column, allocation.column + allocation.columns - 1)
            .sstr<32>();
  program.fail(origin.site, origin.thread,
               formatv("{0} is out of bounds: it reaches column {1} of tensor "
                       "memory, but {2} holds {3}",
                       origin.site.what, column,
                       program.ctas.size() == 1
                           ? SmallString<16>("the CTA")
                           : formatv("CTA {0}", owner).sstr<16>(),
                       held.empty() ? "none" : held.str()));
}

void TensorMemory::read(const TensorHistory::Origin &origin,
                        TensorRegion region) {
  requireAllocated(origin, region);
  history.read(origin, region);
}

void TensorMemory::write(const TensorHistory::Origin &origin,
                         TensorRegion region, bool repeats) {
  requireAllocated(origin, region);
  history.write(origin, region, repeats);
}

} // namespace tilewright::simulator
