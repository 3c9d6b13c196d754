//===- TensorCoreRules.cpp - PTX's tcgen05 instructions -------------------===//
//
// The sparse and weight-stationary products, the collector, shifts and loads
// that reduce have no model.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"
#include "TensorMemoryAccess.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

GroupSite takeGroup(Step &step) {
  auto index = step.takeOneOf({"cta_group::1", "cta_group::2"});
  if (!index)
    step.refuse("expected '.cta_group::1' or '.cta_group::2'");
  return {{}, index.value_or(0) + 1};
}

void requireWholeWarp(Step &step) {
  step.require("sync");
  step.require("aligned");
}

Value *readTensorAddress(Step &step) {
  return step.emit.resize(step.readAddress(), 32);
}

void lowerAllocation(Step &step, AllocationSite::Action action) {
  Emitter &emit = step.emit;
  requireWholeWarp(step);
  AllocationSite site{takeGroup(step), action, Space::Generic};
  Value *address = emit.constant(32, 0), *columns = address;
  if (action != AllocationSite::Relinquish) {
    step.require("b32");
    bool allocates = action == AllocationSite::Allocate;
    if (allocates && step.takeOneOf({"shared::cta", "shared"}))
      site.space = Space::Shared;
    address = allocates ? step.readAddress() : step.read(B32);
    columns = step.read(B32);
  }
  emit.send({});
  emit.call(manageTensorMemory, site, address, columns);
}

void lowerMove(Step &step, bool stores) {
  Emitter &emit = step.emit;
  requireWholeWarp(step);
  step.require("b32");
  auto shape =
      step.takeOneOf({"32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"});
  auto repeats =
      step.takeOneOf({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  if (!shape || !repeats)
    return step.refuse("expected a shape and a number of repeats");
  TensorMoveSite site{{},
                      TensorMoveSite::Shape(*shape),
                      std::array{1u, 1u, 2u, 4u, 1u}[*shape] << *repeats,
                      step.take(stores ? "unpack::16b" : "pack::16b"),
                      stores};
  if (site.registers > 128)
    return step.refuse("a thread moves 128 registers at most");
  ArrayRef<PTXOperand> targets;
  if (!stores)
    targets = step.nextList(site.registers);
  Value *address = readTensorAddress(step);
  if (site.shape == TensorMoveSite::S16x32x2) {
    int64_t split = step.readConstant();
    if (!isUInt<16>(split))
      return step.refuse("expected an offset in columns");
    site.split = split;
  }
  emit.send(stores ? step.read(step.nextList(site.registers), B32) : Values());
  emit.call(moveTensorMemory, site, address);
  if (!stores)
    step.write(targets, emit.receive(Widths(site.registers, 32)));
}

void lowerProduct(Step &step) {
  Emitter &emit = step.emit;
  std::optional<ProductKind> kind = takeKind(step);
  if (!kind)
    return step.refuse("expected a kind");
  TensorProductSite site{takeGroup(step), *kind};
  if (*kind >= ProductKind::Mxf8F6F4)
    site.scales = takeScaleCount(step, *kind);
  step.take("collector::a::discard");
  auto isNext = [&](PTXOperand::Kind wanted) {
    return step.operandsLeft() && step.peek().kind == wanted;
  };
  unsigned maskWords = 4 * site.ctas;
  Values operands(DisabledLanes + maskWords, emit.constant(32, 0));
  operands[AddressOfD] = readTensorAddress(step);
  site.aInTensorMemory = isNext(PTXOperand::Address);
  Value *a = site.aInTensorMemory ? readTensorAddress(step) : step.read(B64),
        *b = step.read(B64);
  operands[InstructionDescriptor] = step.read(B32);
  if (site.scales) {
    operands[ScalesOfA] = readTensorAddress(step);
    operands[ScalesOfB] = readTensorAddress(step);
  } else if (isNext(PTXOperand::Vector)) {
    copy(step.read(step.nextList(maskWords), B32), &operands[DisabledLanes]);
  }
  Value *accumulates = step.read(Pred);
  if (*kind <= ProductKind::TF32 && step.operandsLeft()) {
    site.shift = step.readConstant();
    if (site.shift > 15)
      step.refuse("the old D is scaled by a shift of 0 to 15");
  }
  emit.send(operands);
  emit.call(multiplyInTensorCore, site, a, b, accumulates);
}

void lowerCopy(Step &step) {
  auto shape =
      step.takeOneOf({"128x256b", "4x256b", "128x128b", "64x128b", "32x128b"});
  if (!shape)
    return step.refuse("expected a shape");
  TensorFillSite site{takeGroup(step),
                      std::array{128u, 4u, 128u, 64u, 32u}[*shape],
                      *shape < 2 ? 32u : 16u, false, 0};
  if (site.rows == 32)
    step.require("warpx4");
  site.pairsNeighbours = site.rows == 64 && step.take("warpx2::01_23");
  if (site.rows == 64 && !site.pairsNeighbours)
    step.require("warpx2::02_13");
  if (auto source = step.takeOneOf({"b4x16_p64", "b6x16_p32"})) {
    step.require("b8x16");
    site.paddedBits = *source ? 6 : 4;
  }
  Value *address = readTensorAddress(step);
  step.emit.call(copyToTensorMemory, site, address, step.read(B64));
}

void lowerCommit(Step &step) {
  step.require("mbarrier::arrive::one");
  step.require("b64");
  CommitSite site{takeGroup(step),
                  step.take("shared::cluster") ? Space::Cluster
                                               : Space::Generic,
                  step.take("multicast::cluster")};
  Value *mbarrier = step.readAddress();
  step.emit.call(commitTensorWork, site, mbarrier,
                 site.multicasts ? step.read(B16) : step.emit.constant(16, 0));
}

void lowerTensorCore(Step &step) {
  Emitter &emit = step.emit;
  if (auto action =
          step.takeOneOf({"alloc", "dealloc", "relinquish_alloc_permit"}))
    return lowerAllocation(step, AllocationSite::Action(*action));
  if (auto stores = step.takeOneOf({"ld", "st"}))
    return lowerMove(step, *stores);
  if (step.take("mma"))
    return lowerProduct(step);
  if (step.take("cp"))
    return lowerCopy(step);
  if (step.take("commit"))
    return lowerCommit(step);
  if (auto stores = step.takeOneOf({"wait::ld", "wait::st"})) {
    requireWholeWarp(step);
    emit.call(awaitTensorMoves, Site{}, emit.constant(32, *stores));
  } else if (auto isAfter = step.takeOneOf(
                 {"fence::before_thread_sync", "fence::after_thread_sync"})) {
    emit.call(fenceTensorWork, Site{}, emit.constant(32, *isAfter));
  } else {
    step.refuse("no model");
  }
}

} // namespace

ArrayRef<Rule> tensorCoreRules() {
  static constexpr Rule rules[] = {{"tcgen05", lowerTensorCore}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
