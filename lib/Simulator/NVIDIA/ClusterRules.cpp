//===- ClusterRules.cpp - The cluster's barrier and its addresses ---------===//
//
// Plain accesses to `shared::cluster` are in MemoryRules.cpp, and the special
// registers in WarpRules.cpp.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"

#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

struct ClusterBarrierSite : Site {
  bool isAligned, releases;
};

void arrive(Thread &thread, const ClusterBarrierSite &site) {
  thread.program->cluster.arrive(thread, site, site.isAligned, site.releases);
}

void wait(Thread &thread, const ClusterBarrierSite &site) {
  thread.program->cluster.wait(thread, site, site.isAligned);
}

template <Reach Released>
void fence(Thread &thread, const Site &) {
  thread.program->cluster.fence(thread, Released);
}

struct AsyncStoreSite : Site {
  Space space;
  unsigned bytes;
};

/// Like a bulk copy, it lands at once, and only its mbarrier tells of it.
void storeAsync(Thread &thread, const AsyncStoreSite &site, uint64_t target,
                uint64_t mbarrier, uint64_t low, uint64_t high) {
  SharedPlace place =
      locateShared(thread, site, {site.space, site.bytes, site.bytes}, target);
  SharedPlace signal = locateShared(thread, site, {site.space, 8, 8}, mbarrier);
  if (place.cta != signal.cta)
    thread.program->fail(
        site, thread,
        Twine(site.what) + " needs its mbarrier in the CTA that it writes to");
  Mbarrier &barrier = Mbarrier::find(thread, site, signal);
  auto data = std::bit_cast<std::array<uint8_t, 16>>(std::array{low, high});
  place.cta->history.write(
      {thread, site, Engine::BulkLoads, barrier.now(), barrier.agent},
      place.offset, ArrayRef(data).take_front(site.bytes));
  std::memcpy(&place.cta->shared[place.offset], data.data(), site.bytes);
  barrier.land(thread, site, site.bytes);
}

/// Keeps the window of a generic address.
uint64_t mapAddress(uint64_t address, uint64_t rank) {
  constexpr uint64_t TagBits = 0xFFFF'FFFF >> RankShift << RankShift;
  return (address & ~TagBits) | (std::min(rank, MaxRank) + 2) << RankShift;
}

uint64_t rankOfAddress(Thread &thread, const Site &, uint64_t address) {
  return taggedRank(uint32_t(address), thread.cta->rank)
      .value_or(thread.cta->rank);
}

/// The type of the address that the instruction takes.
PTXType takeAddressType(Step &step) {
  bool isGeneric = !step.take("shared::cluster");
  PTXType type = step.takeType();
  if (type.width != 64 && (isGeneric || type.width != 32))
    step.refuse("expected the type of an address");
  return type;
}

void lowerMap(Step &step) {
  PTXType type = takeAddressType(step);
  const PTXOperand &target = step.next();
  Value *address = step.read(type), *rank = step.read(B32);
  step.write(target,
             step.emit.resize(step.emit.callPure(mapAddress, address, rank),
                              type.width));
}

void lowerRank(Step &step) {
  PTXType type = takeAddressType(step);
  const PTXOperand &target = step.next();
  step.write(target, step.emit.call(rankOfAddress, Site{}, step.read(type)));
}

} // namespace

void lowerClusterBarrier(Step &step) {
  bool isAligned = step.take("aligned");
  if (step.take("wait")) {
    step.take("acquire");
    step.emit.call(wait, ClusterBarrierSite{{}, isAligned, false});
    return;
  }
  step.require("arrive");
  bool releases = step.take("release") || !step.take("relaxed");
  step.emit.call(arrive, ClusterBarrierSite{{}, isAligned, releases});
}

void lowerAsyncStore(Step &step) {
  step.require("mbarrier::complete_tx::bytes");
  step.take("weak");
  Space space = step.takeSpace();
  std::optional<unsigned> vector = step.takeOneOf({"v2", "v4"});
  unsigned count = vector ? 2 << *vector : 1;
  PTXType type = step.takeType();
  unsigned bytes = count * type.width / 8;
  if (type.width < 32 || bytes > 16)
    return step.refuse("expected words of 32 or 64 bits, and 16 bytes at most");
  Value *target = step.readAddress();
  Values words = step.read(step.nextList(count), type);
  words.resize(128 / type.width, step.emit.constant(type.width, 0));
  words = step.emit.repack(words, 64, 2);
  step.emit.call(storeAsync, AsyncStoreSite{{}, space, bytes}, target,
                 step.readAddress(), words[0], words[1]);
}

void emitClusterFence(Emitter &emit, bool isRestricted) {
  emit.call(isRestricted ? fence<Reach::OwnMemory> : fence<Reach::Cluster>,
            Site{});
}

ArrayRef<Rule> clusterRules() {
  static constexpr Rule rules[] = {{"mapa", lowerMap},
                                   {"getctarank", lowerRank}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
