//===- Tile.h - The hardware-free tile dialect ------------------*- C++ -*-===//

#ifndef TILEWRIGHT_DIALECT_TILE_TILE_H
#define TILEWRIGHT_DIALECT_TILE_TILE_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"

#include "tilewright/Dialect/Tile/TileDialect.h.inc"
#include "tilewright/Dialect/Tile/TileEnums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/Tile/TileTypes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/Tile/TileAttrs.h.inc"

namespace tilewright::tile {

/// The format version that this build writes, and the newest that it reads.
inline constexpr int64_t formatVersion = 1;

inline constexpr llvm::StringLiteral versionAttrName = "tile.version";
inline constexpr llvm::StringLiteral divisibilityAttrName = "tile.divisibility";
inline constexpr llvm::StringLiteral numStagesAttrName = "tile.num_stages";
inline constexpr llvm::StringLiteral specializeAttrName =
    "tile.warp_specialize";
inline constexpr llvm::StringLiteral unrollAttrName = "tile.unroll";

struct GlobalMemory : mlir::SideEffects::Resource::Base<GlobalMemory> {
  llvm::StringRef getName() final { return "<global memory>"; }
};

/// The most elements that a tile may have.
inline constexpr int64_t maxTileElements = int64_t{1} << 20;

/// Whether `type` is a tensor with axes, each of a fixed positive extent.
bool hasTileShape(mlir::Type type);
/// Whether `type` is a scalar that a tile can hold.
bool isScalar(mlir::Type type);
/// The extents of a tile; none for a scalar.
llvm::ArrayRef<int64_t> getShape(mlir::Type type);
/// The scalar or tile `type` with another element type.
mlir::Type withElementType(mlir::Type type, mlir::Type element);
/// What loading through a pointer, or a tile of pointers, gives.
mlir::Type getPointeesType(mlir::Type pointers);
/// The booleans with the shape of the scalar or tile `type`.
mlir::Type getMaskType(mlir::Type type);
/// The bytes that one element of the scalar or tile `type` takes in memory.
unsigned getElementBytes(mlir::Type type);

/// The float type of `format`; null for `e2m1`, which has none in a tile.
mlir::FloatType getFloatType(mlir::MLIRContext *context, Format format);
/// How many values of `format` one element of a tile holds.
inline int64_t getValuesPerElement(Format format) {
  return format == Format::e2m1 ? 2 : 1;
}
/// How many values share each element of a tile of `scales`.
int64_t getScaleBlock(mlir::Type scales);

/// The axes `[fromBegin, fromEnd)` of a reshape's source, which hold the same
/// elements as the axes `[toBegin, toEnd)` of its result.
struct ReshapeGroup {
  unsigned fromBegin, fromEnd, toBegin, toEnd;
};
/// Cuts two shapes of one size into the smallest groups with equal products.
/// Axes of extent 1 between groups belong to none.
llvm::SmallVector<ReshapeGroup> getReshapeGroups(llvm::ArrayRef<int64_t> from,
                                                 llvm::ArrayRef<int64_t> to);
/// Whether each element keeps the bits of its coordinate: in each group, every
/// axis but the outermost is a power of two, on both sides.
bool isFreeReshape(llvm::ArrayRef<int64_t> from, llvm::ArrayRef<int64_t> to);

} // namespace tilewright::tile

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/TileOps.h.inc"

namespace tilewright::tile {

/// Whether a plain or scaled dot multiplies by `use`, which may be a scale.
inline bool isFactor(mlir::OpOperand &use) {
  return mlir::isa<DotOp, DotScaledOp>(use.getOwner()) &&
         use.getOperandNumber() != 2;
}

/// `value` with its last two axes swapped.
mlir::Value transpose(mlir::OpBuilder &builder, mlir::Location loc,
                      mlir::Value value);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TILE_H
