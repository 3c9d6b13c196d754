//===- Lowering.h - The state of one kernel's lowering ----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_LOWERING_H
#define TILEWRIGHT_LIB_CONVERSION_LOWERING_H

#include "GroupCounter.h"
#include "UnitEmitter.h"
#include "WarpEmitter.h"
#include "tilewright/Planning/RolePlan.h"
#include "tilewright/Planning/TensorCopy.h"

namespace tilewright {

/// A tile becomes one value for each register of its layout, and a register
/// that holds only holes is null. A scalar or a buffer becomes one value.
class Lowering {
public:
  Lowering(mlir::LLVM::LLVMFuncOp function, const gpu::Machine &machine,
           std::optional<RolePlan> roles);

  /// The result is valid until the next `set`.
  llvm::ArrayRef<mlir::Value> get(mlir::Value value) const;
  mlir::Value getScalar(mlir::Value value) const { return get(value).front(); }
  void set(mlir::Value value, Values registers);

  /// A scalar, or no value, has the layout of rank 0: each thread has a copy.
  const Layout &getLayout(mlir::Value value) const;
  /// Sets each live register of `value` to what `compute` gives for its point.
  void define(mlir::Value value,
              llvm::function_ref<mlir::Value(Point)> compute);

  /// The warp's number, known to be the same in all its lanes.
  mlir::Value getUniformWarpId();

  /// From here on, the threads are those of one run of `roles`.
  void enterRole(unsigned number);
  /// Orders the accesses of the role's threads in this CTA.
  void synchronizeCta();
  /// Orders the accesses of all the program's threads, or of a role's in this
  /// CTA.
  void synchronizeProgram();

  /// Null if the role has just one warp.
  mlir::Value isFirstWarp();
  /// Null if the IR's `predicate` is absent or true.
  mlir::Value getPredicate(mlir::Value predicate) const;
  /// True in one thread of the role in each CTA, if the IR's `predicate` is.
  mlir::Value elect(mlir::Value predicate = nullptr);
  /// True in the CTAs whose number has none of `bits`.
  mlir::Value isFirstCta(uint32_t bits);
  /// An i16 with a bit for each CTA that differs from this one only in the bits
  /// of one of `masks`.
  mlir::Value getReceivers(llvm::ArrayRef<uint32_t> masks);
  /// A variable for an i32, which is 0 from here on.
  mlir::Value declareCounter();

  /// A number that no other marker of the kernel has.
  unsigned numberMarker() { return markers++; }

  /// Lowers the ops before the terminator.
  void lower(mlir::Block &block);
  /// Reports that `op` cannot be lowered, and gives its results zeros.
  void refuse(mlir::Operation *op, const llvm::Twine &reason);
  bool hasFailed() const { return failed; }

  /// It has the warps of the current role.
  gpu::Machine machine;
  std::optional<RolePlan> roles;
  TensorCopies tensorCopies;
  /// The address of each of their maps.
  Values maps;
  /// The launch's scratch memory, if the kernel builds maps.
  mlir::Value scratch;
  /// For each of those, from its `build_map` on. `next` is a variable for the
  /// place in its ring that it takes when it is next built.
  struct MapState {
    mlir::Value next, place, address, isEmpty, isInvalid;
  };
  llvm::SmallVector<MapState> builtMaps;
  /// The logical grid of a persistent kernel; otherwise empty.
  Values grid;
  /// From a `count_groups` on, and from a role's `count_products`.
  std::optional<GroupCounter> groups, products;
  /// With `groups`: whether the threads start copies of their own too.
  bool hasThreadCopies = false;
  /// The address of the kernel's tensor memory, if it has any.
  mlir::Value tensorMemory;
  bool isPaired = false;
  CodeBuilder b;
  std::unique_ptr<Emitter> emitter;
  /// Its other faces, each null if the GPU lacks it.
  UnitEmitter *units;
  WarpEmitter *warpAccesses;
  /// Counts through all the CTAs of the program.
  mlir::Value threadId;
  bool separatesOperands = false;
  /// The ops that were emitted for loads from buffers.
  llvm::DenseSet<mlir::Operation *> sharedReads;

private:
  llvm::DenseMap<mlir::Value, Values> values;
  Layout scalarLayout;
  mlir::Value warpId;
  unsigned role = 0, markers = 0;
  bool failed = false;
};

/// Each lowers the ops of one family, and returns false for any other.
bool lowerBasic(Lowering &lowering, mlir::Operation *op);
bool lowerArithmetic(Lowering &lowering, mlir::Operation *op);
bool lowerBoxMoves(Lowering &lowering, mlir::Operation *op);
bool lowerControlFlow(Lowering &lowering, mlir::Operation *op);
bool lowerDebug(Lowering &lowering, mlir::Operation *op);
bool lowerDecode(Lowering &lowering, mlir::Operation *op);
bool lowerFold(Lowering &lowering, mlir::Operation *op);
bool lowerForeign(Lowering &lowering, mlir::Operation *op);
bool lowerGlobal(Lowering &lowering, mlir::Operation *op);
bool lowerHints(Lowering &lowering, mlir::Operation *op);
bool lowerMaps(Lowering &lowering, mlir::Operation *op);
bool lowerMma(Lowering &lowering, mlir::Operation *op);
bool lowerRoles(Lowering &lowering, mlir::Operation *op);
bool lowerTensorCopies(Lowering &lowering, mlir::Operation *op);
bool lowerTensorMemory(Lowering &lowering, mlir::Operation *op);
bool lowerShared(Lowering &lowering, mlir::Operation *op);

/// All warps take the kernel's tensor memory as it starts, if it has any, and
/// its own warps give that back.
void takeTensorMemory(Lowering &lowering, mlir::func::FuncOp kernel);
void returnTensorMemory(Lowering &lowering, mlir::func::FuncOp kernel);
/// Waits until the role's products can touch no memory any more.
void finishProducts(Lowering &lowering);

/// The address in register `reg` of a load or a copy.
GlobalAddress getGlobalAddress(Lowering &lowering, mlir::Operation *access,
                               unsigned reg);
mlir::Value getSlotNumber(Lowering &lowering, gpu::SlotOp slot);

/// Gives `box` the map of `copy`, which plans `op`, and calls `issue`.
void useMap(Lowering &lowering, const TensorCopy &copy, mlir::Operation *op,
            TensorBox &box, llvm::function_ref<void(TensorBox &)> issue);

/// Sends the warps of the other roles off to their own code. The kernel's own
/// go on.
void branchToRoles(Lowering &lowering, gpu::RolesOp roles);

/// For an access whose vectors are whole only in the middle of its rows. Each
/// returns false if the layout has no such vectors.
bool lowerUnaligned(Lowering &lowering, tile::LoadOp load);
bool lowerUnaligned(Lowering &lowering, tile::StoreOp store);

/// The LLVM op that means what `op` does, on scalars or vectors. There must be
/// one.
mlir::Value applyTwin(CodeBuilder &b, mlir::Operation *op, mlir::Type type,
                      llvm::ArrayRef<mlir::Value> operands);

/// The part of the accumulator that an asynchronous MMA writes, holes included.
Window getWrittenWindow(gpu::MmaOp mma);

/// Calls `visit` with each value of the bits in `mask`, in ascending order.
inline void forEachPoint(Point mask, llvm::function_ref<void(Point)> visit) {
  Point point = 0;
  do {
    visit(point);
    point = (point - mask) & mask;
  } while (point);
}

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_LOWERING_H
