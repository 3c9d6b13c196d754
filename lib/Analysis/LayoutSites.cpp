//===- LayoutSites.cpp - How an op ties its tiles' layouts ----------------===//

#include "tilewright/Analysis/LayoutSites.h"

#include "tilewright/Dialect/TileGPU/TensorMemory.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using gpu::getBox;

Layout LayoutSite::toPort(const Layout &layout, const LayoutPort &port) const {
  return layout.mapped(port.map, getBox(port.value.getType()));
}

std::optional<Layout> LayoutSite::fromPort(const Layout &layout,
                                           const LayoutPort &port) const {
  if (port.map.ignoredInputs() & ~inRegisters)
    return std::nullopt;
  return layout.mapped(port.map.transposed(layout.box().bits()), box);
}

bool LayoutSite::allows(const Layout &layout) const {
  if (inRegisters & ~layout.registerMask() ||
      (ctas && ctas->size() > layout.ctas().size()))
    return false;
  for (auto [i, step] : llvm::enumerate(layout.ctas()))
    if (ctas && step != ctas->apply(1U << i))
      return false;
  return true;
}

namespace {
class SiteList {
public:
  explicit SiteList(Operation *op) : op(op) {}

  /// Adds a site whose tiles all keep their coordinate bits. It skips scalars.
  void tie(ArrayRef<OpOperand *> uses, ValueRange definitions) {
    LayoutSite site{.op = op};
    auto add = [&](Value value, OpOperand *use) {
      if (!isa<RankedTensorType>(value.getType()))
        return;
      if (site.ports.empty())
        site.box = getBox(value.getType());
      site.ports.push_back({value, use, BitMatrix::identity(site.box.bits())});
    };
    for (Value value : definitions)
      add(value, nullptr);
    for (OpOperand *use : uses)
      add(use->get(), use);
    if (!site.ports.empty())
      sites.push_back(std::move(site));
  }

  void tieAll(ValueRange definitions) {
    tie(to_vector(llvm::make_pointer_range(op->getOpOperands())), definitions);
  }

  void add(scf::ForOp loop) {
    for (BlockArgument carried : loop.getRegionIterArgs())
      tie({loop.getTiedLoopInit(carried),
           loop.getTiedLoopYieldedValue(carried)},
          {carried, loop.getTiedLoopResult(carried)});
  }

  void add(scf::IfOp branch) {
    for (auto [i, result] : llvm::enumerate(branch.getResults()))
      tie({&branch.thenYield()->getOpOperand(i),
           &branch.elseYield()->getOpOperand(i)},
          result);
  }

  void add(scf::WhileOp loop) {
    for (auto [i, carried] : llvm::enumerate(loop.getBeforeArguments()))
      tie({&loop->getOpOperand(i), &loop.getYieldOp()->getOpOperand(i)},
          carried);
    for (auto [i, carried] : llvm::enumerate(loop.getAfterArguments()))
      tie(&loop.getConditionOp()->getOpOperand(i + 1),
          {carried, loop.getResult(i)});
  }

  void add(gpu::RolesOp roles) {
    for (auto [i, result] : llvm::enumerate(roles.getResults()))
      tie(&roles.getRoles().front().front().getTerminator()->getOpOperand(i),
          result);
  }

  void add(tile::BroadcastOp broadcast) {
    tieAll(broadcast.getResult());
    sites.back().ports.back().map =
        sites.back().box.mapTo(getBox(broadcast.getSource().getType()));
  }

  void add(tile::PermuteOp permute) {
    tieAll(permute.getResult());
    const Box &result = sites.back().box;
    sites.back().ports.back().map = getBox(permute.getSource().getType())
                                        .mapAxes(result, permute.getOrder())
                                        .transposed(result.bits());
  }

  void add(tile::ReduceOp reduce) {
    tieAll({});
    LayoutSite &site = sites.back();
    if (site.box.rank() > 1)
      for (Value result : reduce.getResults())
        site.ports.push_back(
            {result, nullptr,
             site.box.squeeze(site.box.mask(reduce.getAxis()))});
  }

  void add(tile::JoinOp join) {
    tie({}, join.getResult());
    for (OpOperand &half : join->getOpOperands())
      addHalf(half.get(), &half);
  }

  void add(tile::SplitOp split) {
    tieAll({});
    for (Value half : split.getResults())
      addHalf(half, nullptr);
  }

  void addHalf(Value half, OpOperand *use) {
    LayoutSite &pairs = sites.back();
    pairs.inRegisters = 1;
    if (pairs.box.rank() > 1)
      pairs.ports.push_back({half, use, pairs.box.squeeze(pairs.inRegisters)});
  }

  void add(tile::HistogramOp histogram) {
    tieAll({});
    tie({}, histogram.getResult());
    for (LayoutSite &site : sites)
      site.ctas.emplace();
  }

  void add(tile::RemapOp remap) {
    tie(&remap.getSourceMutable(), {});
    sites.back().ctas.emplace();
    tie(&remap.getIndexMutable(), remap.getResult());
  }

  void add(gpu::MmaOp mma) {
    const Layout &acc = mma.getLayout().getValue();
    tie(&mma.getAccMutable(), mma.getResult());
    sites.back().fixed = acc;
    for (unsigned index : {0, 1}) {
      OpOperand &operand = mma->getOpOperand(index);
      if (isa<gpu::BufferType>(operand.get().getType()))
        continue;
      tie(&operand, {});
      sites.back().fixed = getOperandLayout(mma.getMatrixInstruction(), acc,
                                            sites.back().box, index);
    }
    for (auto [index, scales] : llvm::enumerate(mma.getScalesMutable())) {
      tie(&scales, {});
      sites.back().fixed = getScaleLayout(*mma.getMatrixInstruction(), acc,
                                          sites.back().box, index);
    }
  }

  /// A thread holds the scale of each of its values, and all the bytes of each
  /// group of values that it has one of. It can then load whole words.
  void add(tile::DecodeOp decode) {
    tie({}, decode.getResult());
    LayoutSite &site = sites.back();
    unsigned last = site.box.rank() - 1;
    for (OpOperand &operand : decode->getOpOperands()) {
      Box box = getBox(operand.get().getType());
      int64_t ratio = site.box.extent(last) / box.extent(last);
      int64_t group = tile::getElementBytes(operand.get().getType()) == 1
                          ? decodedTogether
                          : 1;
      BitMatrix map;
      for (Point bit : BitMatrix::spread(site.box.mask())) {
        unsigned axis = site.box.axisOf(bit);
        int64_t step = site.box.coordinate(bit, axis);
        map.append(
            box.point(axis, axis == last ? (step & -group) / ratio : step));
      }
      site.ports.push_back({operand.get(), &operand, map});
    }
  }

  void add(gpu::MmaWaitOp wait) {
    for (auto [i, result] : llvm::enumerate(wait.getResults()))
      tie(&wait->getOpOperand(i), result);
  }

  void addWriteTo(gpu::BufferType buffer) {
    tieAll({});
    const SharedLayout &layout = buffer.getLayout();
    sites.back().ctas = layout.ctasIn(sites.back().box, layout.ctas().size());
  }

  void addTensorAccess(gpu::BufferType buffer) {
    tieAll(op->getResults());
    if (std::optional<gpu::Machine> machine = gpu::Machine::around(op))
      sites.back().fixed = gpu::TensorPlacement(buffer).getLayout(*machine);
  }

  /// For ops that change layouts, and whose verifiers relate them.
  void addUnrelated() {
    for (OpOperand &operand : op->getOpOperands())
      tie(&operand, {});
    for (Value result : op->getResults())
      tie({}, result);
  }

  Operation *op;
  SmallVector<LayoutSite, 1> sites;
};
} // namespace

SmallVector<LayoutSite, 1> tilewright::getLayoutSites(Operation *op) {
  SiteList list(op);
  llvm::TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::IfOp, scf::WhileOp, gpu::RolesOp,
            tile::BroadcastOp, tile::PermuteOp, tile::ReduceOp, tile::JoinOp,
            tile::SplitOp, tile::HistogramOp, tile::RemapOp, tile::DecodeOp,
            gpu::MmaOp, gpu::MmaWaitOp>([&](auto typed) { list.add(typed); })
      .Case<gpu::SharedStoreOp, gpu::AsyncCopyOp>(
          [&](auto write) { list.addWriteTo(write.getBuffer().getType()); })
      .Case<gpu::TensorLoadOp, gpu::TensorStoreOp>([&](auto access) {
        list.addTensorAccess(access.getBuffer().getType());
      })
      .Case<tile::DotOp, tile::DotScaledOp, gpu::AsyncDotOp, gpu::ConvertOp,
            gpu::ThreadReduceOp, gpu::ThreadSpreadOp, gpu::WarpReduceOp,
            gpu::WarpScanOp, gpu::ScanCarryOp>(
          [&](auto) { list.addUnrelated(); })
      .Case<scf::YieldOp, scf::ConditionOp, gpu::EndRoleOp>([](auto) {})
      .Default([&](Operation *) { list.tieAll(op->getResults()); });
  auto named = op->getAttrOfType<gpu::LayoutAttr>(
      isa<gpu::WithLayoutOp>(op) ? StringRef("layout")
                                 : StringRef(gpu::layoutAttrName));
  if (named && list.sites.size() == 1 &&
      list.sites[0].box.rank() == named.getValue().box().rank()) {
    const Box &box = list.sites[0].box;
    list.sites[0].fixed =
        named.getValue().mapped(named.getValue().box().mapTo(box), box);
  }
  return std::move(list.sites);
}

SetVector<Operation *> tilewright::findRecomputable(Operation *root) {
  SetVector<Operation *> found;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() == 1 && isa<TensorType>(op->getResultTypes()[0]) &&
        isMemoryEffectFree(op) && !isa<gpu::WithLayoutOp>(op) &&
        (op->hasTrait<OpTrait::Elementwise>() ||
         isa<arith::ConstantOp, tile::ArangeOp, tile::SplatOp,
             tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp>(op)) &&
        llvm::all_of(op->getOperands(), [&](Value operand) {
          return !isa<TensorType>(operand.getType()) ||
                 found.contains(operand.getDefiningOp());
        }))
      found.insert(op);
  });
  return found;
}

static LogicalResult verifyHasSites(Operation *op) {
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    if (!function.getBody().hasOneBlock() || function.getNumResults() ||
        !llvm::all_of(function.getArgumentTypes(), tile::isScalar))
      return op->emitOpError("must have one block, scalar arguments and no "
                             "results to be a kernel");
    return success();
  }
  auto isTensor = llvm::IsaPred<TensorType>;
  bool onTiles = false;
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())}) {
    for (Type type : llvm::make_filter_range(types, isTensor)) {
      if (!tile::hasTileShape(type) || !Box::isValid(tile::getShape(type)) ||
          !tile::isScalar(getElementTypeOrSelf(type)))
        return op->emitOpError("has a tensor that is no tile: ") << type;
      onTiles = true;
    }
  }
  if (auto reshape = dyn_cast<tile::ReshapeOp>(op);
      reshape && !tile::isFreeReshape(reshape.getSource().getType().getShape(),
                                      reshape.getType().getShape()))
    return op->emitOpError("moves elements; run --tile-expand-ops first");
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && onTiles && !isa<SplatElementsAttr>(constant.getValue()))
    return op->emitOpError("must have one value for the whole tile");
  if (isa<scf::SCFDialect>(op->getDialect())
          ? !isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp,
                 scf::ConditionOp>(op)
          : onTiles && !op->hasTrait<OpTrait::Elementwise>() &&
                !isa<arith::ConstantOp>(op) &&
                !isa<tile::TileDialect, gpu::TileGPUDialect>(op->getDialect()))
    return op->emitOpError("is not supported in a kernel");
  return success();
}

LogicalResult tilewright::verifyLayoutSites(Operation *root) {
  return failure(
      root->walk([](Operation *op) { return WalkResult(verifyHasSites(op)); })
          .wasInterrupted());
}

static LogicalResult verifySite(const LayoutSite &site,
                                const gpu::Machine &machine) {
  std::optional<Layout> layout = site.fixed;
  for (const LayoutPort &port : site.ports) {
    const Layout *found = gpu::getLayout(port.value.getType());
    if (!found)
      return site.op->emitOpError("has a tile with no layout");
    if (found->lanes().size() != machine.target.laneBits() ||
        found->warps().size() != machine.warpBits ||
        found->ctas().size() != machine.ctaBits)
      return site.op->emitOpError("has a layout for other threads than the "
                                  "program's");
    if (!layout)
      layout = site.fromPort(*found, port);
    if (!layout || site.toPort(*layout, port) != *found ||
        !site.allows(*layout))
      return site.op->emitOpError("has layouts that do not fit together");
  }
  return success();
}

LogicalResult tilewright::verifyLayouts(Operation *root,
                                        const gpu::Machine &machine) {
  if (failed(verifyLayoutSites(root)))
    return failure();
  WalkResult result = root->walk([&](Operation *op) {
    for (const LayoutSite &site : getLayoutSites(op))
      if (failed(verifySite(site, machine.at(op))))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
