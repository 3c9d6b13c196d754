//===- Lowering.cpp - The state of one kernel's lowering ------------------===//

#include "Lowering.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

Lowering::Lowering(LLVM::LLVMFuncOp function, const gpu::Machine &machine,
                   std::optional<RolePlan> plan)
    : machine(machine), roles(std::move(plan)), b(function),
      emitter((machine.target.vendor == Vendor::AMD
                   ? createAMDEmitter
                   : createNVIDIAEmitter)(b, machine.target)),
      units(emitter->getUnits()), warpAccesses(emitter->getWarpAccesses()) {
  emitter->markKernel(machine.target.warpSize *
                          (roles ? roles->totalWarps() : 1 << machine.warpBits),
                      machine);
  enterRole(0);
}

void Lowering::enterRole(unsigned number) {
  role = number;
  int64_t first = 0;
  if (roles) {
    machine.warpBits = llvm::Log2_32(roles->runs[role].count);
    first = int64_t{roles->runs[role].first} * machine.target.warpSize;
  }
  threadId = b.make<LLVM::OrOp>(
      b.with<LLVM::SubOp>(emitter->threadId(), first),
      b.with<LLVM::ShlOp>(emitter->ctaId(),
                          machine.target.laneBits() + machine.warpBits));
  scalarLayout = machine.getCopies({});
  warpId = nullptr;
}

void Lowering::synchronizeCta() {
  if (roles && machine.warpBits == 0)
    emitter->warpBarrier();
  else if (roles)
    emitter->barrier(roles->runs[role].role->getRegionNumber(),
                     machine.target.warpSize << machine.warpBits);
  else
    emitter->barrier(0, 0);
}

void Lowering::synchronizeProgram() {
  if (machine.ctaBits && !roles)
    units->clusterBarrier(gpu::Publishes::everything);
  else
    synchronizeCta();
}

ArrayRef<Value> Lowering::get(Value value) const { return values.at(value); }

void Lowering::set(Value value, Values registers) {
  values[value] = std::move(registers);
}

const Layout &Lowering::getLayout(Value value) const {
  const Layout *layout = value ? gpu::getLayout(value.getType()) : nullptr;
  return layout ? *layout : scalarLayout;
}

void Lowering::define(Value value, function_ref<Value(Point)> compute) {
  const Layout &layout = getLayout(value);
  Values registers;
  forEachPoint(layout.registerMask(), [&](Point point) {
    registers.push_back(layout.box().isLive(point) ? compute(point) : nullptr);
  });
  set(value, std::move(registers));
}

Value Lowering::getUniformWarpId() {
  if (!warpId) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(threadId);
    warpId = emitter->uniform(
        b.with<LLVM::LShrOp>(threadId, machine.target.laneBits()));
  }
  return warpId;
}

Value Lowering::isFirstWarp() {
  int64_t last = (int64_t{1} << machine.warpBits) - 1;
  return last ? b.compare(LLVM::ICmpPredicate::eq,
                          b.with<LLVM::AndOp>(getUniformWarpId(), last), 0)
              : nullptr;
}

Value Lowering::getPredicate(Value predicate) const {
  return predicate && !matchPattern(predicate, m_One()) ? getScalar(predicate)
                                                        : nullptr;
}

Value Lowering::elect(Value predicate) {
  Value isWanted = b.both(isFirstWarp(), getPredicate(predicate));
  return b.both(isWanted, emitter->electLane());
}

Value Lowering::isFirstCta(uint32_t bits) {
  return bits ? b.compare(LLVM::ICmpPredicate::eq,
                          b.with<LLVM::AndOp>(units->clusterRank(), bits), 0)
              : nullptr;
}

Value Lowering::getReceivers(ArrayRef<uint32_t> masks) {
  Value all = b.i32(0);
  for (uint32_t mask : masks) {
    int64_t group = 0;
    forEachPoint(mask, [&](Point other) { group |= int64_t{1} << other; });
    Value first = b.with<LLVM::AndOp>(emitter->ctaId(),
                                      ((int64_t{1} << machine.ctaBits) - 1) &
                                          ~int64_t{mask});
    all = b.make<LLVM::OrOp>(all, b.make<LLVM::ShlOp>(b.i32(group), first));
  }
  return b.resize(all, 16);
}

Value Lowering::declareCounter() {
  Value one = b.i32(1), zero = b.i32(0), variable;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(one);
    variable = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                      b.getI32Type(), one);
  }
  LLVM::StoreOp::create(b, zero, variable);
  return variable;
}

void Lowering::refuse(Operation *op, const Twine &reason) {
  if (!std::exchange(failed, true))
    emitError(op->getLoc()) << "'" << op->getName() << "' " << reason;
  for (Value result : op->getResults()) {
    Type type = CodeBuilder::lowerElement(result.getType());
    define(result, [&](Point) { return b.zero(type); });
  }
}

void Lowering::lower(Block &block) {
  Location outer = b.getLoc();
  for (Operation &op : block.without_terminator()) {
    b.setLoc(op.getLoc());
    bool handled = false;
    // Those for a GPU's own units go first, since they take some of the others'
    // ops.
    for (auto family :
         {lowerTensorMemory, lowerMaps, lowerTensorCopies, lowerRoles})
      handled = handled || (units && family(*this, &op));
    for (auto family :
         {lowerBasic, lowerArithmetic, lowerControlFlow, lowerGlobal,
          lowerShared, lowerMma, lowerDecode, lowerFold, lowerForeign,
          lowerDebug, lowerHints, lowerBoxMoves})
      handled = handled || family(*this, &op);
    if (!handled)
      refuse(&op, "cannot be lowered to a thread's code");
  }
  b.setLoc(outer);
}
