//===- TileGPU.h - Tiles on a GPU's threads and memories --------*- C++ -*-===//

#ifndef TILEWRIGHT_DIALECT_TILEGPU_TILEGPU_H
#define TILEWRIGHT_DIALECT_TILEGPU_TILEGPU_H

#include "tilewright/Dialect/Tile/Tile.h"
#include "tilewright/Layout/SharedLayout.h"
#include "tilewright/Target/Target.h"

#include "mlir/IR/TensorEncoding.h"

#include "tilewright/Dialect/TileGPU/TileGPUDialect.h.inc"
#include "tilewright/Dialect/TileGPU/TileGPUEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/TileGPU/TileGPUAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/TileGPU/TileGPUTypes.h.inc"

namespace tilewright::gpu {

inline constexpr llvm::StringLiteral targetAttrName = "tile_gpu.target";
inline constexpr llvm::StringLiteral numWarpsAttrName = "tile_gpu.num_warps";
inline constexpr llvm::StringLiteral numCtasAttrName = "tile_gpu.num_ctas";
inline constexpr llvm::StringLiteral maxRegistersAttrName =
    "tile_gpu.max_registers";
inline constexpr llvm::StringLiteral sharedBytesAttrName =
    "tile_gpu.shared_bytes";
inline constexpr llvm::StringLiteral tensorColumnsAttrName =
    "tile_gpu.tensor_columns";
inline constexpr llvm::StringLiteral smallGridAttrName = "tile_gpu.small_grid";
inline constexpr llvm::StringLiteral largeGridBytesAttrName =
    "tile_gpu.large_grid_bytes";

inline constexpr llvm::StringLiteral totalWarpsAttrName =
    "tile_gpu.total_warps";
inline constexpr llvm::StringLiteral persistentAttrName = "tile_gpu.persistent";
inline constexpr llvm::StringLiteral partnersAttrName = "tile_gpu.partners";
inline constexpr llvm::StringLiteral hasNeighboursAttrName =
    "tile_gpu.has_neighbours";
inline constexpr llvm::StringLiteral assumptionsAttrName =
    "tile_gpu.assumptions";
inline constexpr llvm::StringLiteral wantedFactorsAttrName =
    "tile_gpu.wanted_factors";
/// On a store or atomic: no load of the kernel reads what it writes.
inline constexpr llvm::StringLiteral unreadAttrName = "tile_gpu.unread";
/// On a load or copy: its pointers are one scalar plus bytes in [0,
/// `nearBytes`).
inline constexpr llvm::StringLiteral nearAttrName = "tile_gpu.near";
inline constexpr int64_t nearBytes = INT32_MAX - 1;
/// On a `tile.decode` of e2m1: its user packs each value with the one four on.
/// On a view: it is the other operand, in the same order.
inline constexpr llvm::StringLiteral interleavedAttrName =
    "tile_gpu.interleaved";
/// On an op: the layout that the user, or a pass, named for its tiles.
inline constexpr llvm::StringLiteral layoutAttrName = "tile_gpu.layout";

struct SharedMemory : mlir::SideEffects::Resource::Base<SharedMemory> {
  llvm::StringRef getName() final { return "<shared memory>"; }
};

/// What one program runs on.
struct Machine {
  const Target &target;
  /// A program has 2^ctaBits CTAs, each of 2^warpBits warps.
  unsigned warpBits, ctaBits = 0;
  /// Whether two CTAs, each with programs of its own, form a cluster.
  bool hasPartner = false;

  unsigned getClusterBits() const { return ctaBits + hasPartner; }

  /// The same, with the warps of the role that `op` is in.
  Machine at(mlir::Operation *op) const;
  /// Every thread has all of `box`.
  Layout getCopies(const Box &box) const;

  /// Reads the module's attributes, and emits an error if it lacks them.
  static std::optional<Machine> of(mlir::ModuleOp module);
  /// What `op` runs on, with no checks; nothing before the target is set.
  static std::optional<Machine> around(mlir::Operation *op);
};

/// Whether the target of `op` is set, and copies boxes with a mover.
bool hasMover(mlir::Operation *op);

bool isMbarrier(mlir::Type type);
/// Whether `op` gives another name to the memory of its first operand.
bool isBufferView(mlir::Operation *op);
/// The box of a tile or buffer. A scalar's has rank 0.
Box getBox(mlir::Type type);
/// Null for a scalar, and for a tile that has no layout yet.
const Layout *getLayout(mlir::Type type);
/// The tile of `layout`'s shape, with the elements of the scalar or tile
/// `like`.
mlir::RankedTensorType withLayout(mlir::Type like, const Layout &layout);
/// How matrix instructions read the elements of a tile or buffer.
std::optional<MatrixElement> getMatrixElement(mlir::Type type, bool isInput);

/// How an asynchronous MMA walks an operand in shared memory.
struct OperandWalk {
  unsigned contiguousAxis, rowBytes;
};
/// Nothing unless the buffer has a layout that matrix instructions can read.
std::optional<OperandWalk> getOperandWalk(BufferType buffer);
/// The extents that `instruction` reads of operand 0 or 1, whose shape is
/// `operand`, when it accumulates in `acc`.
Box getPaddedOperand(const MatrixInstruction &instruction, const Layout &acc,
                     const Box &operand, unsigned index);

} // namespace tilewright::gpu

#define GET_OP_CLASSES
#include "tilewright/Dialect/TileGPU/TileGPUOps.h.inc"

#endif // TILEWRIGHT_DIALECT_TILEGPU_TILEGPU_H
