//===- UnitEmitter.h - Units that work on their own -------------*- C++ -*-===//
//
// Clusters, mbarriers, TMA, tensor memory and asynchronous MMAs.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_CONVERSION_UNITEMITTER_H
#define TILEWRIGHT_LIB_CONVERSION_UNITEMITTER_H

#include "Emitter.h"
#include "tilewright/Launch/Recipe.h"

namespace tilewright {

/// An operand that a matrix unit reads from shared memory.
struct MatrixView {
  /// The same for the whole warp, and known to be.
  mlir::Value start;
  bool isContiguousAlongK;
  /// An atom's width, and the distances to the next atom down and across.
  int64_t rowBytes, downBytes, acrossBytes;
};

/// The instructions of one asynchronous MMA, which complete as one group.
struct AsyncMma {
  struct Step {
    /// The step updates `columns` columns, from this index of `accumulators`.
    size_t accumulator;
    int64_t columns;
    /// Byte offsets in the views. For `lhs` in registers, an index of
    /// `lhsWords`.
    int64_t lhs, rhs;
    bool isFirst;
  };

  const MatrixInstruction *instruction;
  std::optional<MatrixView> lhs;
  Values lhsWords;
  MatrixView rhs;
  Values accumulators;
  /// If set, each accumulator's first step overwrites it.
  bool startsAtZero;
  /// Otherwise, if this is set, so does it where this is false.
  mlir::Value accumulates;
  llvm::SmallVector<Step> steps;
};

/// The instructions of one product in tensor memory, whose addresses are i32.
struct TensorMma {
  struct Step {
    int64_t columns;
    /// Offsets from the addresses below: bytes in a view, or else columns.
    int64_t acc, lhs, rhs, lhsScales, rhsScales;
    /// The byte of their cell at which the step's scales start.
    int64_t firstScale;
    bool isFirst;
  };

  /// With scales, an integer operand is e2m1.
  mlir::Type lhsElement, rhsElement, accElement, scaleElement;
  /// Those of one CTA.
  int64_t rows;
  int64_t scalesPerStep;
  /// For an operand in tensor memory, only `start` counts.
  MatrixView lhs, rhs;
  bool isLhsInTensorMemory;
  mlir::Value acc, lhsScales, rhsScales;
  /// If set, each first step overwrites the accumulator where this is false.
  mlir::Value accumulates;
  llvm::SmallVector<Step> steps;
};

/// A warp's access to tensor memory: runs of columns from one address.
struct TensorCells {
  mlir::Value address;
  /// The first column and the length, a power of two, of each run.
  llvm::SmallVector<std::pair<int64_t, int64_t>> runs;
  /// If set, there are 16 lanes, and the upper half of the warp is this many
  /// columns further on.
  std::optional<int64_t> secondHalf;
};

/// One instruction of the tensor copy engine. Lists are outermost first.
struct TensorBox {
  mlir::Value map;
  Values coordinates, offsets;
  SharedAddress address;
  mlir::Value predicate;
};

/// What a tensor map says of its array. Lists are outermost first.
struct MapFields {
  /// An i64, extents as i32, and strides in bytes as i64.
  mlir::Value address;
  Values shape, strides;
};

class UnitEmitter {
public:
  virtual ~UnitEmitter() = default;

  /// Makes the kernel's parameter `index` a tensor map, and returns its
  /// address.
  virtual mlir::Value takeMap(unsigned index) = 0;
  virtual void setRegisters(int from, int to) = 0;
  /// The CTA's place in its cluster, which may hold a partner.
  virtual mlir::Value clusterRank() = 0;
  /// The two halves of the cluster's barrier.
  virtual void arriveInCluster(gpu::Publishes publishes) = 0;
  virtual void waitForCluster() = 0;
  void clusterBarrier(gpu::Publishes publishes) {
    arriveInCluster(publishes);
    waitForCluster();
  }
  /// `pointer`, such that LLVM cannot tell how it was made.
  virtual mlir::Value seal(mlir::Value pointer) = 0;
  /// The bits of one i32 where `mask` has ones, and of another elsewhere.
  virtual mlir::Value mergeBits(uint32_t mask, mlir::Value ones,
                                mlir::Value zeros) = 0;
  virtual void prefetch(mlir::Value pointer, mlir::Value predicate) = 0;
  /// Writes one word to the CTA that both addresses name, and counts its bytes
  /// there.
  virtual void send(SharedAddress address, SharedAddress barrier,
                    mlir::Value predicate, mlir::Value word) = 0;
  /// The fold of all lanes' i32 `word`, on targets that reduce warps.
  virtual mlir::Value reduceWarp(tile::AtomicKind kind, mlir::Value word) = 0;

  virtual void initMbarrier(SharedAddress barrier, unsigned count,
                            mlir::Value predicate) = 0;
  virtual void invalidateMbarrier(SharedAddress barrier,
                                  mlir::Value predicate) = 0;
  virtual void expectBytes(SharedAddress barrier, unsigned bytes, bool arrives,
                           mlir::Value predicate) = 0;
  virtual void arrive(SharedAddress barrier, unsigned count,
                      mlir::Value predicate) = 0;
  virtual void arriveAfterCopies(SharedAddress barrier) = 0;
  virtual void waitForPhase(SharedAddress barrier, mlir::Value phase,
                            mlir::Value predicate) = 0;

  /// One warp writes a map with the type, box and swizzle of `like` to the i64
  /// address `target`, by way of `staging`, and waits for its stores so far.
  virtual void buildMap(const launch::TensorMap &like, const MapFields &fields,
                        SharedAddress staging, mlir::Value target) = 0;
  /// Ends the launch with an error where `predicate` holds.
  virtual void trap(mlir::Value predicate) = 0;
  /// `receivers` is null, or an i16 with a bit for each CTA of a multicast.
  virtual void loadBox(const TensorBox &box, SharedAddress barrier,
                       mlir::Value receivers) = 0;
  virtual void storeBox(const TensorBox &box,
                        std::optional<tile::AtomicKind> combines) = 0;

  /// Asks for a program that has not started. The answer goes to every CTA.
  virtual void tryCancel(SharedAddress answer, SharedAddress barrier,
                         mlir::Value predicate) = 0;
  /// Whether there was one, and its three ids.
  virtual Values readCancelled(SharedAddress answer) = 0;

  /// One warp takes columns of tensor memory, and writes their address to
  /// `note`. From here on, its products are a pair's if `isPair`.
  virtual void allocateColumns(SharedAddress note, int64_t columns,
                               bool isPair) = 0;
  virtual void freeColumns(mlir::Value address, int64_t columns) = 0;
  /// Orders tensor memory with the threads' synchronisation, which comes next
  /// or has just been.
  virtual void fenceTensors(bool isBefore) = 0;
  /// These two are complete when they return.
  virtual Values loadCells(const TensorCells &cells) = 0;
  virtual void storeCells(const TensorCells &cells,
                          llvm::ArrayRef<mlir::Value> words) = 0;
  /// The next three are for one thread. Each of `steps` has a column from
  /// `address` and a byte of `source`, and copies 128 rows of 32 bytes, or a
  /// chunk of scales.
  virtual void
  copyToCells(mlir::Value address, const MatrixView &source, bool areScales,
              llvm::ArrayRef<std::pair<int64_t, int64_t>> steps) = 0;
  virtual void multiplyInCells(const TensorMma &mma) = 0;
  /// `receivers` is as for `loadBox`.
  virtual void arriveAfterTensors(SharedAddress barrier,
                                  mlir::Value receivers) = 0;

  virtual Values multiplyAsync(const AsyncMma &mma) = 0;
  /// Returns `accumulators` as values that nothing can use before the wait.
  virtual Values waitForMmas(unsigned pending,
                             llvm::ArrayRef<mlir::Value> accumulators) = 0;
};

} // namespace tilewright

#endif
