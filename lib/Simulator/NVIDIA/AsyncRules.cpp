//===- AsyncRules.cpp - mbarriers, bulk copies and register budgets -------===//
//
// An arrival or a wait orders accesses whatever its scope. No form that takes
// or gives an mbarrier's state has a model; waits go by parity.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"
#include "TensorCopies.h"

#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

struct MbarrierSite : Site {
  Space space;
  bool releases = true;
};

SharedPlace placeOf(Thread &thread, const MbarrierSite &site,
                    uint64_t address) {
  return locateShared(thread, site, {site.space, 8, 8}, address);
}

/// For the instructions that cannot reach another CTA.
SharedPlace ownPlaceOf(Thread &thread, const MbarrierSite &site,
                       uint64_t address) {
  SharedPlace place = placeOf(thread, site, address);
  if (place.cta != thread.cta)
    thread.program->fail(site, thread,
                         Twine(site.what) +
                             " cannot use an mbarrier of another CTA");
  return place;
}

Mbarrier &own(Thread &thread, const MbarrierSite &site, uint64_t address) {
  return Mbarrier::find(thread, site, ownPlaceOf(thread, site, address));
}

void initialize(Thread &thread, const MbarrierSite &site, uint64_t address,
                uint64_t count) {
  Mbarrier::initialize(thread, site, ownPlaceOf(thread, site, address), count);
}

void invalidate(Thread &thread, const MbarrierSite &site, uint64_t address) {
  own(thread, site, address).invalidate();
}

void expectBytes(Thread &thread, const MbarrierSite &site, uint64_t address,
                 uint64_t bytes) {
  Mbarrier::find(thread, site, placeOf(thread, site, address))
      .expectBytes(thread, site, bytes);
}

void arrive(Thread &thread, const MbarrierSite &site, uint64_t address,
            uint64_t count) {
  Mbarrier &barrier =
      Mbarrier::find(thread, site, placeOf(thread, site, address));
  if (site.releases)
    barrier.release(thread);
  else
    barrier.releaseTensorWork(thread);
  barrier.arrive(thread, site, count);
}

uint64_t test(Thread &thread, const MbarrierSite &site, uint64_t address,
              uint64_t parity) {
  return own(thread, site, address).test(thread, parity & 1);
}

uint64_t wait(Thread &thread, const MbarrierSite &site, uint64_t address,
              uint64_t parity) {
  own(thread, site, address).wait(thread, site, parity & 1);
  return true;
}

/// `counts` is false if the instruction adds the arrival that it then makes.
void arriveAfterCopies(Thread &thread, const MbarrierSite &site,
                       uint64_t address, uint64_t counts) {
  Mbarrier &barrier = own(thread, site, address);
  barrier.release(thread, thread.knows.agent(Engine::Copies),
                  finishCopies(thread));
  if (counts)
    barrier.arrive(thread, site, 1);
}

void lowerArrival(Step &step, MbarrierSite site) {
  Emitter &emit = step.emit;
  bool expects = step.take("expect_tx");
  // The state is of no use without the waits that take it.
  step.write(step.next(), emit.constant(64, 0));
  Value *address = step.readAddress(), *count = emit.constant(32, 1);
  if (expects)
    emit.call(expectBytes, site, address, step.read(B32));
  else if (step.operandsLeft())
    count = step.read(B32);
  emit.call(arrive, site, address, count);
}

void lowerMbarrier(Step &step) {
  Emitter &emit = step.emit;
  MbarrierSite site{{}, step.takeSpace(), !step.take("relaxed")};
  step.require("b64");
  step.ignore({"release", "acquire", "cta", "cluster"});
  if (step.take("arrive"))
    return lowerArrival(step, site);
  if (step.take("inval")) {
    emit.call(invalidate, site, step.readAddress());
  } else if (auto kind = step.takeOneOf({"init", "expect_tx"})) {
    Value *address = step.readAddress();
    emit.call(*kind ? expectBytes : initialize, site, address, step.read(B32));
  } else if (auto blocks = step.takeOneOf({"test_wait", "try_wait"})) {
    step.require("parity");
    if (!site.releases)
      step.refuse("a relaxed wait has no model");
    const PTXOperand &target = step.next();
    Value *address = step.readAddress(), *parity = step.read(B32);
    step.write(target, emit.call(*blocks ? wait : test, site, address, parity));
    // How long the thread may sleep.
    if (*blocks && step.operandsLeft())
      step.read(B32);
  } else {
    step.refuse("no model");
  }
}

/// Reads `[map, {coordinates}]`, and gives the map.
Value *readMap(Step &step, unsigned rank, Values &coordinates) {
  const PTXOperand &operand = step.next();
  if (operand.kind != PTXOperand::Address || operand.elements.size() != 2 ||
      operand.elements[1].elements.size() != rank) {
    step.refuse("expected a tensor map and " + Twine(rank) + " coordinates");
    return step.emit.constant(64, 0);
  }
  coordinates = step.read(operand.elements[1].elements, B32);
  return step.emit.displace(step.read(operand.elements[0], B64), operand.value);
}

void lowerTensorLoad(Step &step, TensorCopySite site) {
  Emitter &emit = step.emit;
  step.require("global");
  step.require("mbarrier::complete_tx::bytes");
  site.isIm2col = step.take("im2col");
  site.multicasts = step.take("multicast::cluster");
  site.signalsInPair = step.takeOneOf({"cta_group::1", "cta_group::2"}) == 1;
  if (site.isIm2col && site.rank < 3)
    return step.refuse("im2col needs three dimensions or more");
  Values operands;
  Value *target = step.readAddress(), *map = readMap(step, site.rank, operands),
        *mbarrier = step.readAddress();
  if (site.isIm2col)
    for (Value *offset : step.read(step.nextList(site.rank - 2), B16))
      operands.push_back(emit.resize(offset, 32));
  Value *mask = site.multicasts ? step.read(B16) : emit.constant(16, 0);
  emit.send(operands);
  emit.call(loadTensor, site, map, target, mbarrier, mask);
}

void lowerTensorStore(Step &step, TensorCopySite site, bool reduces) {
  step.require("global");
  site.isIm2col = step.take("im2col_no_offs");
  if (site.space != Space::Shared)
    step.refuse("expected a copy from the CTA's own shared memory");
  if (reduces) {
    auto index =
        step.takeOneOf({"add", "min", "max", "and", "or", "xor", "inc", "dec"});
    if (!index)
      return step.refuse("expected an operation");
    site.reduction = TensorReduction(*index);
  }
  Values coordinates;
  Value *map = readMap(step, site.rank, coordinates),
        *source = step.readAddress();
  step.emit.send(coordinates);
  step.emit.call(storeTensor, site, map, source);
}

void lowerTensorMap(Step &step) {
  Emitter &emit = step.emit;
  if (step.take("cp_fenceproxy")) {
    for (StringRef modifier : {"global", "shared::cta", "tensormap::generic",
                               "release", "sync", "aligned"})
      step.require(modifier);
    step.ignore({"cta", "cluster", "gpu", "sys"});
    Value *target = step.readAddress(), *source = step.readAddress();
    if (step.readConstant() != sizeof(runtime::EncodedMap))
      return step.refuse("a tensor map has 128 bytes");
    emit.call(publishMap, Site{}, target, source);
    return;
  }
  for (StringRef modifier : {"replace", "tile", "shared::cta", "b1024"})
    step.require(modifier);
  auto index =
      step.takeOneOf({"global_address", "rank", "box_dim", "global_dim",
                      "global_stride", "element_stride", "elemtype",
                      "interleave_layout", "swizzle_mode", "fill_mode"});
  if (!index)
    return step.refuse("expected a field");
  MapFieldSite site{{}, MapField(*index), 0};
  bool isWide =
      site.field == MapField::Address || site.field == MapField::Stride;
  step.require(isWide ? "b64" : "b32");
  Value *address = step.readAddress();
  if (site.field >= MapField::Box && site.field <= MapField::Step) {
    uint64_t axis = step.readConstant();
    if (axis >= MaxDimensions - isWide)
      return step.refuse("there is no such dimension");
    site.axis = axis;
  }
  emit.call(replaceMapField, site, address, step.read(isWide ? B64 : B32));
}

struct BudgetSite : Site {
  unsigned registers;
  bool grows;
};

void setRegisters(Thread &thread, const BudgetSite &site) {
  Program &program = *thread.program;
  Cta &cta = *thread.cta;
  Warp &warp = *thread.warp;
  // Unless the kernel declares its count, only ptxas knows it.
  if (!warp.registers)
    return;
  if (program.meet(site, ~uint64_t(0)) &&
      (site.grows ? site.registers < warp.registers
                  : site.registers > warp.registers))
    program.fail(site, thread,
                 Twine(site.what) + " cannot go from " + Twine(warp.registers) +
                     " registers to " + Twine(site.registers));
  while (site.registers > warp.registers + cta.spareRegisters) {
    cta.registerWaiters.emplace_back(&thread, site.registers);
    program.block(site);
  }
  if (site.registers == warp.registers)
    return;
  cta.spareRegisters += warp.registers - site.registers;
  warp.registers = site.registers;
  for (auto [waiter, wanted] : std::exchange(cta.registerWaiters, {}))
    waiter->warp->ready |= waiter->bit();
}

void lowerRegisterBudget(Step &step) {
  bool grows = step.take("inc");
  if (!grows)
    step.require("dec");
  for (StringRef modifier : {"sync", "aligned", "u32"})
    step.require(modifier);
  int64_t registers = step.readConstant();
  if (registers < 24 || registers > 256 || registers % 8)
    return step.refuse("expected a multiple of 8 from 24 to 256");
  step.emit.call(setRegisters, BudgetSite{{}, unsigned(registers), grows});
}

} // namespace

void lowerCopyArrival(Step &step) {
  step.require("arrive");
  step.require("b64");
  MbarrierSite site{{}, step.takeSpace()};
  step.emit.call(arriveAfterCopies, site, step.readAddress(),
                 step.emit.constant(32, step.take("noinc")));
}

void lowerBulkCopy(Step &step) {
  if (step.take("commit_group")) {
    step.emit.call(commitBulkStores, Site{});
    return;
  }
  if (step.take("wait_group")) {
    step.take("read");
    step.emit.call(awaitBulkStores, Site{}, step.read(B32));
    return;
  }
  step.require("tensor");
  step.take("tile");
  auto rank = step.takeOneOf({"1d", "2d", "3d", "4d", "5d"});
  if (!rank)
    return step.refuse("expected a number of dimensions");
  bool hasPolicy = step.take("L2::cache_hint");
  TensorCopySite site{{}, *rank + 1, false, false, step.takeSpace(), {}};
  if (site.space != Space::Shared && site.space != Space::Cluster)
    return step.refuse("expected a copy to or from shared memory");
  if (step.take("bulk_group"))
    lowerTensorStore(step, site, step.take("reduce"));
  else
    lowerTensorLoad(step, site);
  if (hasPolicy)
    step.next();
}

ArrayRef<Rule> asyncRules() {
  static constexpr Rule rules[] = {{"mbarrier", lowerMbarrier},
                                   {"tensormap", lowerTensorMap},
                                   {"setmaxnreg", lowerRegisterBudget}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
