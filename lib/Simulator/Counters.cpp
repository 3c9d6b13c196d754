//===- Counters.cpp - What each source line costs -------------------------===//
//
// The rules are those of NVIDIA's CUDA programming guide, with each target's
// banks.
//
//===----------------------------------------------------------------------===//

#include "Counters.h"

#include "Program.h"

#include <map>

using namespace llvm;

namespace tilewright::simulator {

static constexpr unsigned SectorBytes = 32, MaxBanks = 64, BankBytes = 4;

void Counters::addAccess(const Thread &thread, const Site &site, Space space,
                         uint64_t address, uint64_t bytes, bool writes) {
  requests[{&site, thread.index - thread.lane, thread.trips, space}].push_back(
      {address, uint32_t(bytes), uint16_t(thread.lane), writes});
}

void Counters::priceGlobal(Request &request, runtime::Counts &counts) {
  ++counts.globalRequests;
  std::ranges::sort(request, {}, &LaneAccess::address);
  // The bytes below this have been counted, with their sectors.
  uint64_t counted = 0;
  for (const LaneAccess &access : request) {
    uint64_t end = access.address + access.bytes;
    if (end <= counted)
      continue;
    counts.bytesUsed += end - std::max(access.address, counted);
    counts.sectors += divideCeil(end, SectorBytes) -
                      std::max(access.address / SectorBytes,
                               divideCeil(counted, SectorBytes));
    counted = end;
  }
}

void Counters::priceShared(const Request &request,
                           runtime::Counts &counts) const {
  ++counts.sharedRequests;
  // Wide accesses go in phases of as many lanes as would fill the banks.
  unsigned bytes = std::clamp(request.front().bytes, BankBytes, 16u);
  unsigned varying = bytes == 16 && !request.front().writes
                         ? banks.wideReadLanes
                         : banks.count * BankBytes / llvm::bit_ceil(bytes) - 1;
  std::map<unsigned, SmallVector<uint64_t, MaxBanks>> phases;
  for (const LaneAccess &access : request)
    for (uint64_t word = access.address / BankBytes;
         word * BankBytes < access.address + access.bytes; ++word)
      phases[access.lane & ~varying].push_back(word);
  for (auto &words : make_second_range(phases)) {
    // Lanes that ask for one word get it together.
    sort(words);
    words.erase(llvm::unique(words), words.end());
    std::array<unsigned, MaxBanks> passes{};
    for (uint64_t word : words)
      ++passes[word % banks.count];
    counts.bankConflicts += *max_element(passes) - 1;
  }
}

void Counters::flush() {
  for (auto &[key, request] : requests) {
    runtime::Counts &counts = at(*std::get<const Site *>(key));
    if (std::get<Space>(key) == Space::Shared)
      priceShared(request, counts);
    else
      priceGlobal(request, counts);
  }
  requests.clear();
}

} // namespace tilewright::simulator
