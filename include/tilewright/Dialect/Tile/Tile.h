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
inline constexpr llvm::StringLiteral unrollAttrName = "tile.unroll";

struct GlobalMemory : mlir::SideEffects::Resource::Base<GlobalMemory> {
  llvm::StringRef getName() final { return "<global memory>"; }
};

/// The scalar or tile `type` with another element type.
mlir::Type withElementType(mlir::Type type, mlir::Type element);
/// What loading through a pointer, or a tile of pointers, gives.
mlir::Type getPointeesType(mlir::Type pointers);
/// The booleans with the shape of the scalar or tile `type`.
mlir::Type getMaskType(mlir::Type type);
/// The bytes that one element of the scalar or tile `type` takes in memory.
unsigned getElementBytes(mlir::Type type);

} // namespace tilewright::tile

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/TileOps.h.inc"

#endif // TILEWRIGHT_DIALECT_TILE_TILE_H
