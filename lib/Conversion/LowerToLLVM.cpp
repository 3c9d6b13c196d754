//===- LowerToLLVM.cpp - Rewrite a kernel as one thread's code ------------===//
//
// Expects: every GPU pass has run.
// Ensures: each kernel is an `llvm.func`.
//
// One walk emits the new function beside the old. Each register is a value of
// its own, so rearranging a tile emits nothing, and no op is visited twice.
//===----------------------------------------------------------------------===//

#include "Positions.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Conversion/Passes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright {
#define GEN_PASS_DEF_LOWERTOLLVM
#include "tilewright/Conversion/Passes.h.inc"
} // namespace tilewright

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

/// The ops that read the grid, make tiles or only rearrange registers.
static bool lowerBasic(Lowering &lowering, Operation *op) {
  CodeBuilder &b = lowering.b;
  auto fill = [&](Value value) {
    lowering.define(op->getResult(0), [&](Point) { return value; });
  };
  bool handled = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](tile::ProgramIdOp it) {
        fill(lowering.emitter->programId(it.getAxis()));
      })
      .Case([&](tile::NumProgramsOp it) {
        fill(lowering.grid.empty() ? lowering.emitter->numPrograms(it.getAxis())
                                   : lowering.grid[it.getAxis()]);
      })
      .Case([&](gpu::WarpGroupOp) {
        int64_t last = (int64_t{1} << lowering.machine.warpBits) - 1;
        fill(b.with<LLVM::LShrOp>(
            b.with<LLVM::AndOp>(lowering.getUniformWarpId(), last), 2));
      })
      .Case([&](gpu::WorkerOp it) {
        lowering.set(it.getNumber(), {lowering.emitter->programId(0)});
        lowering.set(it.getCount(), {lowering.emitter->numPrograms(0)});
      })
      .Case([&](arith::ConstantOp it) {
        auto splat = dyn_cast<SplatElementsAttr>(it.getValue());
        fill(b.constant(splat ? splat.getSplatValue<TypedAttr>()
                              : it.getValue()));
      })
      .Case([&](tile::SplatOp it) { fill(lowering.getScalar(it.getSource())); })
      .Case([&](tile::ArangeOp it) {
        Positions positions(lowering, lowering.getLayout(it));
        lowering.define(it, [&](Point point) {
          return b.with<LLVM::AddOp>(positions.coordinate(point, 0),
                                     it.getStart());
        });
      })
      .Case<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp, tile::HintOp,
            gpu::WithLayoutOp>([&](auto view) {
        Value source = view.getSource();
        BitMatrix map = isa<TensorType>(source.getType())
                            ? getLayoutSites(op).front().ports.back().map
                            : BitMatrix();
        const Layout &layout = lowering.getLayout(source);
        lowering.define(view, [&](Point point) {
          return lowering.get(source)[layout.registerOf(map.apply(point))];
        });
      })
      // The bit that tells the two of a pair apart is the lowest register bit.
      .Case([&](tile::JoinOp join) {
        Values pairs;
        for (auto [first, second] : llvm::zip(lowering.get(join.getFirst()),
                                              lowering.get(join.getSecond())))
          pairs.append({first, second});
        lowering.set(join, std::move(pairs));
      })
      .Case([&](tile::SplitOp split) {
        for (OpResult half : split->getResults())
          lowering.define(half, [&](Point point) {
            unsigned pair = lowering.getLayout(half).registerOf(point);
            return lowering.get(
                split.getSource())[2 * pair + half.getResultNumber()];
          });
      })
      .Case([&](tile::AssumeOp it) {
        LLVM::AssumeOp::create(b, lowering.getScalar(it.getCondition()));
      })
      .Case([&](gpu::ThreadSpreadOp spread) {
        const Layout &layout = lowering.getLayout(spread);
        BitMatrix map = layout.box().squeeze(
            layout.box().mask(spread.getAxis()) & layout.registerMask());
        const Layout &partials = lowering.getLayout(spread.getSource());
        lowering.define(spread, [&](Point point) {
          return lowering.get(
              spread.getSource())[partials.registerOf(map.apply(point))];
        });
      })
      .Case([&](tile::BarrierOp) { lowering.synchronizeProgram(); })
      .Case([&](gpu::BarrierOp) { lowering.synchronizeCta(); })
      .Case([&](gpu::ClusterBarrierOp it) {
        if (lowering.roles)
          return lowering.refuse(it, "is needed here, but with roles only "
                                     "mbarriers can order the CTAs");
        if (!lowering.machine.ctaBits)
          return lowering.synchronizeCta();
        lowering.units->clusterBarrier(it.getPublishes());
      })
      .Default([&](Operation *) { handled = false; });
  return handled;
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

static LogicalResult verifyTypes(func::FuncOp kernel) {
  WalkResult result = kernel.walk([](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes())
      if (!isa<TensorType>(type) && !tile::isScalar(type) &&
          !(isa<gpu::TileGPUDialect>(type.getDialect()) &&
            op->getNumRegions() == 0))
        return op->emitOpError("has a result that no thread can hold: ")
               << type;
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// These are lowered as the kernel starts, before any op can be refused.
static LogicalResult verifyFeatures(func::FuncOp kernel, const Target &target) {
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    auto alloc = dyn_cast<gpu::AllocOp>(op);
    if (!target.namesBarriers &&
        (isa<gpu::RolesOp>(op) ||
         (alloc && alloc.getType().isInTensorMemory())))
      return op->emitOpError("needs what ") << target.name << " lacks";
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static LogicalResult lowerKernel(func::FuncOp kernel,
                                 const gpu::Machine &machine,
                                 bool separatesOperands) {
  if (failed(verifyTypes(kernel)) ||
      failed(verifyFeatures(kernel, machine.target)))
    return failure();
  FailureOr<TensorCopies> copies = planTensorCopies(kernel, machine);
  if (failed(copies))
    return failure();
  gpu::RolesOp roles;
  std::optional<RolePlan> rolePlan;
  if (auto all = kernel.getOps<gpu::RolesOp>(); !all.empty()) {
    roles = *all.begin();
    auto entry = kernel->getParentOp()->getAttrOfType<IntegerAttr>(
        gpu::maxRegistersAttrName);
    FailureOr<RolePlan> plan = planRoles(
        roles, machine,
        entry ? static_cast<int>(entry.getValue().getLimitedValue(INT16_MAX))
              : 0);
    if (failed(plan))
      return failure();
    rolePlan = *plan;
  }

  OpBuilder builder(kernel);
  // A boolean argument is passed as a byte.
  SmallVector<Type> parameters;
  for (Type type : kernel.getArgumentTypes())
    parameters.push_back(type.isInteger(1) ? builder.getI8Type()
                                           : CodeBuilder::lowerElement(type));
  size_t gridAxes =
      kernel->getParentOp()->hasAttr(gpu::persistentAttrName) ? 3 : 0;
  parameters.append(gridAxes, builder.getI32Type());
  parameters.append(copies->built.empty() ? 0 : 1, builder.getI64Type());
  size_t firstMap = parameters.size();
  parameters.append(copies->maps.size(),
                    builder.getType<LLVM::LLVMPointerType>());
  auto function = LLVM::LLVMFuncOp::create(
      builder, kernel.getLoc(), kernel.getName(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  parameters));
  function.addEntryBlock(builder);

  Lowering lowering(function, machine, rolePlan);
  llvm::append_range(lowering.grid, function.getArguments().slice(
                                        kernel.getNumArguments(), gridAxes));
  if (!copies->built.empty())
    lowering.scratch = function.getArgument(firstMap - 1);
  for (size_t i = 0; i < copies->built.size(); ++i)
    lowering.builtMaps.push_back({lowering.declareCounter()});
  for (size_t i = firstMap; i < parameters.size(); ++i)
    lowering.maps.push_back(lowering.units->takeMap(i));
  lowering.tensorCopies = std::move(*copies);
  lowering.separatesOperands = separatesOperands;
  for (auto [old, parameter] :
       llvm::zip(kernel.getArguments(), function.getArguments()))
    lowering.set(
        old, {old.getType().isInteger(1)
                  ? lowering.b.compare(LLVM::ICmpPredicate::ne, parameter, 0)
                  : parameter});
  if (lowering.units)
    takeTensorMemory(lowering, kernel);
  if (roles)
    branchToRoles(lowering, roles);
  lowering.lower(kernel.front());
  if (lowering.units)
    returnTensorMemory(lowering, kernel);
  LLVM::ReturnOp::create(lowering.b, ValueRange());
  lowering.emitter->finish();
  kernel.erase();
  return failure(lowering.hasFailed());
}

namespace {
struct LowerToLLVM : tilewright::impl::LowerToLLVMBase<LowerToLLVM> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<gpu::Machine> machine = gpu::Machine::of(module);
    if (!machine || failed(verifyLayouts(module, *machine)))
      return signalPassFailure();
    for (auto kernel :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      if (failed(lowerKernel(kernel, *machine, separateOperands)))
        return signalPassFailure();
  }
};
} // namespace
