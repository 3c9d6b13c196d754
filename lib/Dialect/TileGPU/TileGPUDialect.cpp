//===- TileGPUDialect.cpp - The dialect, its type and module attributes ---===//

#include "tilewright/Dialect/TileGPU/TensorMemory.h"
#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::gpu;

#include "tilewright/Dialect/TileGPU/TileGPUDialect.cpp.inc"
#include "tilewright/Dialect/TileGPU/TileGPUEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/TileGPU/TileGPUAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/TileGPU/TileGPUTypes.cpp.inc"

namespace {
struct LayoutAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attr, raw_ostream &os) const override {
    if (!isa<LayoutAttr, SharedAttr>(attr))
      return AliasResult::NoAlias;
    os << (isa<LayoutAttr>(attr) ? "layout" : "shared");
    return AliasResult::FinalAlias;
  }
};
} // namespace

void TileGPUDialect::initialize() {
  addAttributes<LayoutAttr, SharedAttr>();
  addTypes<BufferType, TiledMapType, Im2colMapType>();
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/TileGPU/TileGPUOps.cpp.inc"
      >();
  addInterfaces<LayoutAliases>();
}

LogicalResult TileGPUDialect::verifyOperationAttribute(Operation *op,
                                                       NamedAttribute attr) {
  auto text = dyn_cast<StringAttr>(attr.getValue());
  auto integer = dyn_cast<IntegerAttr>(attr.getValue());
  int64_t number =
      integer ? integer.getValue().trySExtValue().value_or(-1) : -1;
  if (attr.getName() == targetAttrName) {
    if (!text || !Target::find(text))
      return op->emitError("unknown target ") << attr.getValue();
  } else if (attr.getName() == numWarpsAttrName) {
    if (number < 1 || !llvm::isPowerOf2_64(number))
      return op->emitError("the number of warps must be a power of two");
  } else if (attr.getName() == layoutAttrName) {
    if (!isa<LayoutAttr>(attr.getValue()))
      return op->emitError("expected a layout, not ") << attr.getValue();
  } else if (attr.getName() == assumptionsAttrName) {
    auto list = dyn_cast<ArrayAttr>(attr.getValue());
    if (!list || list.size() % 2 ||
        !llvm::all_of(list, llvm::IsaPred<StringAttr>))
      return op->emitError("expected pairs of strings, not ")
             << attr.getValue();
  } else if (attr.getName() == wantedFactorsAttrName) {
    if (!isa<DenseI32ArrayAttr>(attr.getValue()))
      return op->emitError("expected an array of i32, not ") << attr.getValue();
  } else if (llvm::is_contained({persistentAttrName, partnersAttrName,
                                 hasNeighboursAttrName, unreadAttrName,
                                 nearAttrName, interleavedAttrName},
                                attr.getName())) {
    if (!isa<UnitAttr>(attr.getValue()))
      return op->emitError() << attr.getName() << " takes no value";
  } else if (attr.getName() == numCtasAttrName) {
    if (number < 1 || !llvm::isPowerOf2_64(number))
      return op->emitError("the number of CTAs must be a power of two");
  } else if (!llvm::is_contained({sharedBytesAttrName, totalWarpsAttrName,
                                  maxRegistersAttrName, smallGridAttrName,
                                  largeGridBytesAttrName,
                                  tensorColumnsAttrName},
                                 attr.getName()) ||
             number < 0) {
    return op->emitError("unknown or malformed attribute ") << attr.getName();
  }
  return success();
}

std::optional<Machine> Machine::of(ModuleOp module) {
  auto name = module->getAttrOfType<StringAttr>(targetAttrName);
  auto warps = module->getAttrOfType<IntegerAttr>(numWarpsAttrName);
  const Target *target = name ? Target::find(name) : nullptr;
  if (!target || !warps) {
    emitError(module.getLoc(), "the module names no target and warps; run "
                               "--tile-gpu-set-target first");
    return std::nullopt;
  }
  uint64_t count = warps.getValue().getLimitedValue();
  if (count > static_cast<uint64_t>(target->maxWarps)) {
    emitError(module.getLoc())
        << target->name << " allows at most " << target->maxWarps << " warps";
    return std::nullopt;
  }
  auto named = module->getAttrOfType<IntegerAttr>(numCtasAttrName);
  uint64_t ctas = named ? named.getValue().getLimitedValue() : 1;
  if (ctas > static_cast<uint64_t>(target->maxCtas)) {
    emitError(module.getLoc()) << target->name << " allows at most "
                               << target->maxCtas << " CTAs for one program";
    return std::nullopt;
  }
  for (Operation &op : module.getOps()) {
    if (!isa<SymbolOpInterface>(op)) {
      op.emitOpError("must be inside a kernel");
      return std::nullopt;
    }
  }
  // Every GPU pass starts here, and takes the box of any tile that it meets.
  WalkResult walk = module.walk([](Operation *op) -> WalkResult {
    for (TypeRange types :
         {TypeRange(op->getOperands()), TypeRange(op->getResults())})
      for (Type type : types)
        if (tile::hasTileShape(type) && !Box::isValid(tile::getShape(type)))
          return op->emitOpError("has a tensor that is no tile: ") << type;
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return std::nullopt;
  bool hasPartner = module->hasAttr(partnersAttrName);
  if (hasPartner && (ctas > 1 || target->maxCtas == 1)) {
    emitError(module.getLoc(), "partners need a target with clusters, and "
                               "programs of one CTA");
    return std::nullopt;
  }
  return Machine{*target, llvm::Log2_64(count), llvm::Log2_64(ctas),
                 hasPartner};
}

std::optional<Machine> Machine::around(Operation *op) {
  auto module = op->getParentOfType<ModuleOp>();
  auto getBits = [&](StringRef name) {
    auto count = module->getAttrOfType<IntegerAttr>(name);
    return count ? count.getValue().logBase2() : 0;
  };
  auto name = module->getAttrOfType<StringAttr>(targetAttrName);
  const Target *target = name ? Target::find(name) : nullptr;
  if (!target)
    return std::nullopt;
  return Machine{*target, getBits(numWarpsAttrName), getBits(numCtasAttrName),
                 module->hasAttr(partnersAttrName)}
      .at(op);
}

Machine Machine::at(Operation *op) const {
  for (; op->getParentOp(); op = op->getParentOp())
    if (auto roles = dyn_cast<RolesOp>(op->getParentOp()))
      if (unsigned role = op->getParentRegion()->getRegionNumber())
        return {target, llvm::Log2_32(roles.getWarps()[role - 1]), ctaBits,
                hasPartner};
  return *this;
}

bool gpu::hasMover(Operation *op) {
  std::optional<Machine> machine = Machine::around(op);
  return machine && machine->target.movesBoxes;
}

bool gpu::isMbarrier(Type type) {
  auto buffer = dyn_cast<BufferType>(type);
  return buffer && buffer.getElementType().isInteger(64) &&
         buffer.getLayout().share().numElements() == 1;
}

bool gpu::isBufferView(Operation *op) {
  return isa_and_nonnull<SlotOp, SlabOp, BufferPermuteOp, BufferSliceOp,
                         BufferCastOp>(op);
}

Layout Machine::getCopies(const Box &box) const {
  return Layout::deal(box, {}, target.laneBits(), warpBits)
      .inCluster(box, BitMatrix::zeros(ctaBits));
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Type element, SharedAttr layout, Place place) {
  if (!element.isIntOrFloat() && !isa<tile::PointerType>(element))
    return emitError() << "a buffer holds numbers or pointers, not " << element;
  if (place == Place::pair &&
      (!element.isInteger(64) || layout.getValue().box().numElements() != 1))
    return emitError() << "only an mbarrier can serve a pair";
  if (place >= Place::cells)
    if (StringRef reason =
            TensorPlacement::findObstacle(element, layout.getValue(), place);
        !reason.empty())
      return emitError() << reason;
  return success();
}

int64_t BufferType::getAlignment() const {
  if (isInTensorMemory())
    return cellBytes * (getPlace() == Place::scales ? 4 : 16);
  int64_t atom = getLayout().atom().numElements() *
                 tile::getElementBytes(getElementType());
  return std::clamp<int64_t>(atom, 16, 1024);
}

int64_t BufferType::getBytes() const {
  if (isInTensorMemory())
    return cellBytes * TensorPlacement(*this).numColumns();
  int64_t bytes = getLayout().size() * tile::getElementBytes(getElementType());
  return llvm::divideCeilSigned(bytes, getAlignment()) * getAlignment();
}

Box gpu::getBox(Type type) {
  if (auto buffer = dyn_cast<BufferType>(type))
    return buffer.getLayout().box();
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return Box(tensor.getShape());
  return {};
}

const Layout *gpu::getLayout(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  auto attr =
      tensor ? dyn_cast_or_null<LayoutAttr>(tensor.getEncoding()) : nullptr;
  return attr ? &attr.getValue() : nullptr;
}

RankedTensorType gpu::withLayout(Type like, const Layout &layout) {
  return RankedTensorType::get(layout.box().shape(), getElementTypeOrSelf(like),
                               LayoutAttr::get(like.getContext(), layout));
}
