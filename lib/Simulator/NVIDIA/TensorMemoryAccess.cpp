//===- TensorMemoryAccess.cpp - What a warp does to tensor memory ---------===//
//
// The last lane to arrive acts for the warp. Data moves at once; the history of
// tensor memory is what holds a kernel to its waits.
//
//===----------------------------------------------------------------------===//

#include "TensorMemoryAccess.h"

#include "../Program.h"
#include "MatrixOperands.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

/// As `meetWholeWarp`, for lanes that must agree on their `operands`.
Thread *meetUniformly(Thread &thread, const Site &site,
                      std::array<uint64_t, 2> operands) {
  constexpr unsigned Slot = ExchangeBytes / sizeof(operands) - 1;
  thread.set(Slot, operands);
  Thread *lanes = meetWholeWarp(thread, site);
  for (unsigned lane = 0; lanes && lane < Lanes; ++lane)
    if (lanes[lane].get<decltype(operands)>(Slot) != operands)
      thread.program->fail(site, lanes[lane],
                           "the lanes of a warp disagree on the operands of " +
                               Twine(site.what));
  return lanes;
}

const AllocationSite &siteOf(const TensorMemory::Request &request) {
  return static_cast<const AllocationSite &>(*request.site);
}

/// Carries out the CTA's request. An address goes to each lane's first word.
void serve(Cta &cta) {
  TensorMemory &memory = cta.tensorMemory;
  TensorMemory::Request request = std::exchange(memory.request, {});
  Thread &thread = *request.thread;
  const AllocationSite &site = siteOf(request);
  if (site.action == AllocationSite::Relinquish)
    return memory.relinquish(site);
  if (site.action == AllocationSite::Deallocate) {
    memory.deallocate(thread, site, request.address, request.columns);
    if (site.ctas == 2 && thread.program->launch->inspection.strictTcgen05)
      thread.program->ctas[cta.rank ^ 1].tensorMemory.history.requireIdle(
          thread, site, request.address, request.columns);
    return;
  }
  uint32_t address = memory.allocate(thread, site, request.columns);
  for (Thread &lane : MutableArrayRef(thread.warp->lanes, Lanes))
    lane.set(0, address);
}

void servePair(Cta &even, Cta &odd) {
  const TensorMemory::Request &first = even.tensorMemory.request,
                              &second = odd.tensorMemory.request;
  if (siteOf(first).action != siteOf(second).action ||
      first.columns != second.columns || first.address != second.address)
    first.thread->program->fail(*first.site, *first.thread,
                                Twine("the CTAs of a pair disagree on ") +
                                    first.site->what + " or on its operands",
                                formatv("note: CTA {0} runs {1} at {2}",
                                        odd.rank, second.site->what,
                                        second.site->location));
  serve(even);
  serve(odd);
}

struct Cell {
  unsigned lane, column;
};

/// Where register `i` of a warp's lane `l` lies, before any packing.
Cell cellOf(TensorMoveSite::Shape shape, unsigned l, unsigned i) {
  switch (shape) {
  case TensorMoveSite::S32x32:
    return {l, i};
  case TensorMoveSite::S16x64:
    return {l / 4 + 8 * (l % 2), l / 2 % 2 + 2 * i};
  case TensorMoveSite::S16x128:
    return {l / 4 + 8 * (i % 2), l % 4 + 4 * (i / 2)};
  case TensorMoveSite::S16x256:
    return {l / 4 + 8 * (i / 2 % 2), i % 2 + 2 * (l % 4) + 8 * (i / 4)};
  case TensorMoveSite::S16x32x2:
    break;
  }
  return {l % 16, i};
}

/// Gives whether a store has left every cell as it was.
bool transfer(const TensorMoveSite &site, Thread *lanes, TensorAddress start) {
  TensorMemory &memory = lanes->cta->tensorMemory;
  bool repeats = true;
  auto store = [&](uint32_t &cell, uint32_t value) {
    repeats &= std::exchange(cell, value) == value;
  };
  for (unsigned l = 0; l < Lanes; ++l) {
    for (unsigned i = 0; i < site.registers; ++i) {
      Cell cell = cellOf(site.shape, l, i);
      uint32_t *cells = &memory.at(start.lane + cell.lane,
                                   start.column + l / 16 * site.split +
                                       (cell.column << site.packs));
      auto value = lanes[l].get<uint32_t>(i);
      if (!site.stores) {
        lanes[l].set<uint32_t>(
            i, site.packs ? (cells[0] & 0xFFFF) | cells[1] << 16 : cells[0]);
      } else if (site.packs) {
        store(cells[0], value & 0xFFFF);
        store(cells[1], value >> 16);
      } else {
        store(cells[0], value);
      }
    }
  }
  return repeats;
}

} // namespace

void manageTensorMemory(Thread &thread, const AllocationSite &site,
                        uint64_t address, uint64_t columns) {
  Program &program = *thread.program;
  Cta &cta = *thread.cta;
  TensorMemory &memory = cta.tensorMemory;
  bool allocates = site.action == AllocationSite::Allocate;
  if (meetUniformly(thread, site, {address, columns})) {
    memory.joinGroup(thread, site, site.ctas);
    if (memory.request.site)
      program.fail(site, thread,
                   Twine(site.what) + " takes one warp in each CTA of the "
                                      "pair, but two of this CTA are here");
    memory.request = {&site, &thread, allocates ? 0 : uint32_t(address),
                      uint32_t(columns)};
    program.progress.noteChange();
    if (site.ctas == 1)
      serve(cta);
  }
  if (site.ctas == 2) {
    Cta &even = program.ctas[cta.rank & ~1u], &odd = program.ctas[cta.rank | 1];
    if (program.arrive(site, even.pair, 2 * Lanes, /*waits=*/true))
      servePair(even, odd);
  }
  if (allocates)
    writeBytes(thread, site, {site.space, 4, 4}, {address}, thread.exchange);
}

void moveTensorMemory(Thread &thread, const TensorMoveSite &site,
                      uint64_t address) {
  Thread *lanes = meetUniformly(thread, site, {address});
  if (!lanes)
    return;
  TensorAddress start(address);
  unsigned warp = thread.index / Lanes, first = warp % WarpsInGroup * Lanes,
           height = site.shape == TensorMoveSite::S32x32 ? Lanes : Lanes / 2;
  if (start.lane - first >= Lanes)
    thread.program->fail(site, thread,
                         formatv("{0} reaches lane {1} of tensor memory, but "
                                 "warp {2} has only lanes {3} to {4}",
                                 site.what, start.lane, warp, first,
                                 first + Lanes - 1));
  if (start.lane % height)
    thread.program->fail(site, thread,
                         formatv("{0} starts at lane {1} of tensor memory, "
                                 "which is not a multiple of {2}",
                                 site.what, start.lane, height));
  TensorMemory &memory = thread.cta->tensorMemory;
  TensorHistory::Origin origin = memory.history.issue(
      thread, site, site.stores ? Engine::TensorStores : Engine::TensorLoads);
  unsigned width =
      (cellOf(site.shape, Lanes - 1, site.registers - 1).column + 1)
      << site.packs;
  SmallVector<TensorRegion, 2> regions{
      {start.lane, height, start.column, width}};
  if (site.split)
    regions.push_back({start.lane, height, start.column + site.split, width});
  for (TensorRegion region : regions)
    memory.requireAllocated(origin, region);
  bool repeats = transfer(site, lanes, start);
  for (TensorRegion region : regions)
    if (site.stores)
      memory.history.write(origin, region, repeats);
    else
      memory.history.read(origin, region);
}

void awaitTensorMoves(Thread &thread, const Site &site, uint64_t stores) {
  meetWholeWarp(thread, site);
  thread.cta->tensorMemory.history.await(thread, stores ? Engine::TensorStores
                                                        : Engine::TensorLoads);
}

void fenceTensorWork(Thread &thread, const Site &, uint64_t isAfter) {
  TensorHistory &history = thread.cta->tensorMemory.history;
  if (isAfter)
    history.fenceAfter(thread);
  else
    history.fenceBefore(thread);
}

} // namespace tilewright::simulator::nvidia
