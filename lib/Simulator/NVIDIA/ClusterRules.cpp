//===- ClusterRules.cpp - The cluster's barrier and its addresses ---------===//
//
// Accesses to `shared::cluster` are in MemoryRules.cpp, and the special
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
