//===- Producer.h - The schedule in which other warps copy ------*- C++ -*-===//

#ifndef TILEWRIGHT_PLANNING_PRODUCER_H
#define TILEWRIGHT_PLANNING_PRODUCER_H

#include "tilewright/Analysis/Slices.h"
#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// Buffers of one block that are handed over, and back, together.
struct Channel {
  llvm::SmallVector<gpu::AllocOp, 2> buffers;
  /// The producer's copies into them. There are none for a sum.
  llvm::SmallVector<mlir::Operation *, 2> copies;
  /// For a sum: the multiplier waits before the first of these ops, and hands
  /// the sum over before the second.
  mlir::Operation *firstProduct = nullptr, *handover = nullptr;
  /// The consumer waits before the first of these ops, and gives the slot back
  /// before the second.
  mlir::Operation *firstReader = nullptr, *release = nullptr;
  /// If MMAs read the slot: how many later ones may be in flight at the
  /// release.
  std::optional<unsigned> pendingMmas;
  /// The slot that a trip gives back is that of the trip before it.
  bool lags = false;
  bool isReadByThreads = false;
  /// Whether products in tensor memory read it.
  bool isReadByProducts = false;
  unsigned ring = 0;
};

/// Channels that are never open at the same time may share one.
struct Ring {
  llvm::SmallVector<gpu::BufferType, 2> types;
  /// The bytes of a slot that the engine brings.
  int64_t boxBytes = 0;
  /// Whether the producer's threads bring the rest.
  bool gathers = false;
  /// Whether it has a slot for each stage, rather than one.
  bool isStaged = false;
  /// Whether the consumer's warps give a slot back, and whether products do.
  bool isFreedByWarps = false, isFreedByProducts = false;
  /// Whether partners fill its slots together.
  bool isShared = false;

  /// For each operand that is multicast, the bits of the CTAs that share it.
  llvm::SmallVector<int32_t, 2>
  getCopyingCtas(const gpu::Machine &machine) const;
  bool holdsSums() const { return types.front().isInTensorMemory(); }
};

struct Traffic {
  llvm::SmallVector<Channel, 4> channels;
  llvm::SmallVector<Ring, 4> rings;
  /// What the producer runs.
  ProgramSlice producer;
  /// Whether that includes work on tiles.
  bool hasTiles = false;
  /// What a third role runs, if one starts all products in tensor memory.
  std::optional<ProgramSlice> multiplier;
  /// Whether pairs of CTAs make those.
  bool isPaired = false;

  /// Works out the slices again, after the kernel has changed round them.
  void slice(mlir::func::FuncOp kernel);
};

/// Gives nothing, and says why, if the kernel's copies cannot leave its warps.
std::optional<Traffic> findTraffic(mlir::func::FuncOp kernel,
                                   std::string &reason);

struct ProducerSchedule {
  Traffic traffic;
  unsigned stages = 0, askedStages = 0;
  /// The slots of a ring of sums.
  unsigned sumSlots = 1;
  int warps = 0, registers = 0;
  /// Launch expressions that let the producer's loads pass the stores.
  llvm::SmallVector<std::string> assumptions;
  /// Why the kernel should not be persistent; empty if it should.
  llvm::StringRef whyNotPersistent;
  /// The copies that partners make together, whenever they want the same box.
  llvm::SmallVector<gpu::BoxCopyOp> shared;
  /// The loops whose second MMA should wait for the next trip's first.
  llvm::SmallVector<mlir::scf::ForOp> overlapped;
};

struct ProducerLimits {
  bool choosesStages, persists, isAlone;
  /// The most shared memory to leave for a result on its way out.
  int64_t scratchBytes;
};

/// A reason to do without a producer, which rests on an estimate of registers.
inline constexpr llvm::StringLiteral hasNeighbours =
    "several programs fit on a processor, and hide each other's waits";

/// The first loop that copies for an asynchronous MMA, or null.
mlir::scf::ForOp findCopyingLoop(mlir::func::FuncOp kernel);

/// Gives nothing, and says why, if a producer is not possible or would not pay.
std::optional<ProducerSchedule> scheduleProducer(mlir::func::FuncOp kernel,
                                                 const gpu::Machine &machine,
                                                 ProducerLimits limits,
                                                 std::string &reason);

/// Chooses the copies that partners share, if the kernel should be persistent.
void shareLoads(ProducerSchedule &schedule, mlir::func::FuncOp kernel,
                const gpu::Machine &machine);

} // namespace tilewright

#endif // TILEWRIGHT_PLANNING_PRODUCER_H
