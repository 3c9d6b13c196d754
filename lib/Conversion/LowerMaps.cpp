//===- LowerMaps.cpp - Tensor maps that the kernel builds -----------------===//
//
// The warp that starts a role's copies also builds their maps, so no other has
// to wait for it. The hardware takes no extent of 0: an empty array becomes one
// element of scratch memory, and each box is moved far away from that.
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using LLVM::ICmpPredicate;

static constexpr int64_t farAway = int64_t{1} << 30, unitBytes = 16,
                         strideLimit = int64_t{1} << 40;

/// The CTA's number in the physical grid, as an i64.
static Value getCtaNumber(Lowering &lowering) {
  CodeBuilder &b = lowering.b;
  Emitter &emitter = *lowering.emitter;
  Value number = b.integer(b.getI64Type(), 0);
  for (unsigned axis : {2, 1, 0})
    number = b.make<LLVM::AddOp>(
        b.make<LLVM::MulOp>(number, b.resize(emitter.numPrograms(axis), 64)),
        b.resize(emitter.programId(axis), 64));
  return b.make<LLVM::AddOp>(
      b.with<LLVM::ShlOp>(number, lowering.machine.ctaBits),
      b.resize(emitter.ctaId(), 64));
}

static void build(Lowering &lowering, size_t number, Value staging) {
  CodeBuilder &b = lowering.b;
  const TensorCopies &all = lowering.tensorCopies;
  gpu::MakeMapOp made = all.built[number].made;
  const launch::TensorMap &like = all.built[number].map;
  Lowering::MapState &state = lowering.builtMaps[number];
  state.place = LLVM::LoadOp::create(b, b.getI32Type(), state.next);
  Value start = b.make<LLVM::AddOp>(
      lowering.scratch,
      b.with<LLVM::MulOp>(getCtaNumber(lowering), all.getScratchBytes()));
  state.address = b.make<LLVM::AddOp>(
      start, b.resize(b.with<LLVM::AddOp>(
                          b.with<LLVM::MulOp>(state.place, tensorMapBytes),
                          all.getScratchOffset(number)),
                      64));

  state.isEmpty = b.zero(b.getI1Type());
  for (Value extent : made.getShape())
    state.isEmpty = b.make<LLVM::OrOp>(
        state.isEmpty,
        b.compare(ICmpPredicate::sle, lowering.getScalar(extent), 0));
  MapFields fields{
      b.select(state.isEmpty, start,
               b.bitcast(lowering.getScalar(made.getBase()), b.getI64Type()))};
  Value strayBits = b.with<LLVM::AndOp>(fields.address, unitBytes - 1);
  for (Value extent : made.getShape())
    fields.shape.push_back(
        b.select(state.isEmpty, b.i32(1), lowering.getScalar(extent)));
  for (Value stride : made.getStrides()) {
    fields.strides.push_back(b.select(
        state.isEmpty, b.integer(b.getI64Type(), unitBytes),
        b.with<LLVM::MulOp>(lowering.getScalar(stride), like.elementBytes())));
    strayBits = b.make<LLVM::OrOp>(
        strayBits,
        b.with<LLVM::AndOp>(fields.strides.back(), ~(strideLimit - unitBytes)));
  }
  state.isInvalid = b.compare(ICmpPredicate::ne, strayBits, 0);
  b.when(lowering.isFirstWarp(), [&] {
    lowering.units->buildMap(like, fields, {lowering.getScalar(staging), 0},
                             state.address);
    return Values();
  });
}

void tilewright::useMap(Lowering &lowering, const TensorCopy &copy,
                        Operation *op, TensorBox &box,
                        function_ref<void(TensorBox &)> issue) {
  if (!copy.isBuilt) {
    box.map = lowering.maps[copy.map];
    return issue(box);
  }
  CodeBuilder &b = lowering.b;
  const BuiltMap &built = lowering.tensorCopies.built[copy.map];
  const Lowering::MapState &state = lowering.builtMaps[copy.map];
  auto request = dyn_cast<gpu::BuildMapOp>(built.made->getNextNode());
  if (!request || request.getMap().getDefiningOp() != built.made ||
      !state.address)
    return lowering.refuse(op, "has no map; run --tile-gpu-build-maps first");
  box.map = state.address;
  box.coordinates.front() =
      b.select(state.isEmpty, b.i32(farAway), box.coordinates.front());
  issue(box);
  Value wanted = llvm::TypeSwitch<Operation *, Value>(op)
                     .Case<gpu::TmaLoadOp, gpu::TmaStoreOp, gpu::BoxCopyOp>(
                         [](auto typed) { return typed.getPredicate(); });
  // A map may be built that is never used, so only a copy can refuse it. The
  // simulator has said why by now. If one lane alone could stop here, ptxas
  // would keep nothing of the loop in uniform registers.
  lowering.emitter->warpBarrier();
  lowering.units->trap(
      b.both(b.both(lowering.isFirstWarp(), lowering.getPredicate(wanted)),
             state.isInvalid));
  Value following =
      b.with<LLVM::URemOp>(b.with<LLVM::AddOp>(state.place, 1), built.places);
  if (wanted)
    following = b.select(lowering.getScalar(wanted), following,
                         LLVM::LoadOp::create(b, b.getI32Type(), state.next));
  LLVM::StoreOp::create(b, following, state.next);
}

bool tilewright::lowerMaps(Lowering &lowering, Operation *op) {
  if (auto request = dyn_cast<gpu::BuildMapOp>(op))
    for (auto [number, built] : llvm::enumerate(lowering.tensorCopies.built))
      if (built.made == request.getMap().getDefiningOp())
        build(lowering, number, request.getStaging());
  return isa<gpu::MakeMapOp, gpu::BuildMapOp>(op);
}
