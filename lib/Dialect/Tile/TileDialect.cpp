//===- TileDialect.cpp - The tile dialect, its types and attributes -------===//
//
// Registers the dialect and checks what it attaches to other dialects' ops.
// The type helpers keep a tile's encoding, which later holds its layout.
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/Tile/Tile.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

#include "tilewright/Dialect/Tile/TileDialect.cpp.inc"
#include "tilewright/Dialect/Tile/TileEnums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/Tile/TileTypes.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/Tile/TileAttrs.cpp.inc"

void TileDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "tilewright/Dialect/Tile/TileTypes.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilewright/Dialect/Tile/TileAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/TileOps.cpp.inc"
      >();
}

Operation *TileDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                            Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

/// The value of an integer attribute of any signedness that fits 63 bits.
static std::optional<int64_t> getInteger(Attribute attr) {
  auto integer = dyn_cast<IntegerAttr>(attr);
  return integer ? integer.getValue().trySExtValue() : std::nullopt;
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attr) {
  StringRef name = attr.getName();
  std::optional<int64_t> value = getInteger(attr.getValue());
  if (name == versionAttrName) {
    if (!isa<ModuleOp>(op))
      return op->emitError() << "'" << name << "' belongs on a module";
    if (!value || *value < 1)
      return op->emitError() << "'" << name << "' must be a positive integer";
    if (*value > formatVersion)
      return op->emitError()
             << "this file has format version " << *value
             << ", but this release of Tilewright reads up to version "
             << formatVersion;
    return success();
  }
  if (name == numStagesAttrName || name == unrollAttrName ||
      name == specializeAttrName) {
    if (!isa<scf::ForOp>(op))
      return op->emitError() << "'" << name << "' belongs on an 'scf.for'";
    if (!value || *value < 0)
      return op->emitError()
             << "'" << name << "' must be an integer that is not negative";
    return success();
  }
  return op->emitError() << "unknown attribute '" << name << "'";
}

LogicalResult TileDialect::verifyRegionArgAttribute(Operation *op,
                                                    unsigned regionIndex,
                                                    unsigned argIndex,
                                                    NamedAttribute attr) {
  StringRef name = attr.getName();
  if (name != divisibilityAttrName)
    return op->emitError() << "unknown argument attribute '" << name << "'";
  std::optional<int64_t> value = getInteger(attr.getValue());
  if (!value || *value < 1 || !llvm::isPowerOf2_64(*value))
    return op->emitError() << "'" << name << "' of argument " << argIndex
                           << " must be a power of two";
  return success();
}

LogicalResult PointerType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  Type pointee) {
  if (!isScalar(pointee))
    return emitError() << "cannot point to " << pointee;
  return success();
}

LogicalResult AccessAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 unsigned axis, unsigned run, unsigned width,
                                 unsigned usual, bool shifted,
                                 unsigned repeats) {
  if (!llvm::isPowerOf2_32(run) || !llvm::isPowerOf2_32(width))
    return emitError() << "run and width must be powers of two";
  if (width > run)
    return emitError() << "a vector of " << width
                       << " elements does not fit a run of " << run;
  if ((usual || shifted) &&
      (!llvm::isPowerOf2_32(usual) || usual <= width || usual > run))
    return emitError() << "a usual vector must be a power of two, above the "
                          "width and within the run";
  if (repeats && (!llvm::isPowerOf2_32(repeats) || run > 1))
    return emitError() << "repeats must be a power of two, with a run of 1";
  return success();
}

bool tile::hasTileShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() > 0 &&
         llvm::all_of(tensor.getShape(), [](int64_t n) { return n > 0; });
}

bool tile::isScalar(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.isSignless() &&
           llvm::is_contained({1U, 8U, 16U, 32U, 64U}, integer.getWidth());
  return isa<Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType,
             Float8E5M2FNUZType, Float16Type, BFloat16Type, Float32Type,
             Float64Type, PointerType>(type);
}

ArrayRef<int64_t> tile::getShape(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.getShape();
  return {};
}

Type tile::withElementType(Type type, Type element) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return RankedTensorType::get(tensor.getShape(), element,
                                 tensor.getEncoding());
  return element;
}

Type tile::getPointeesType(Type pointers) {
  // The parser asks before anything has checked that these are pointers.
  auto pointer = dyn_cast<PointerType>(getElementTypeOrSelf(pointers));
  return pointer ? withElementType(pointers, pointer.getPointee()) : pointers;
}

Type tile::getMaskType(Type type) {
  return withElementType(type, IntegerType::get(type.getContext(), 1));
}

unsigned tile::getElementBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<PointerType>(element))
    return sizeof(uint64_t);
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}
