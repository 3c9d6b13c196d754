//===- Emitter.h - One vendor's instructions --------------------*- C++ -*-===//
//
// Lowering decides what each thread does; an emitter only spells it. Data goes
// to and from memory as the words of `CodeBuilder::pack`, and a null predicate
// stands for true.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_CONVERSION_EMITTER_H
#define TILEWRIGHT_LIB_CONVERSION_EMITTER_H

#include "CodeBuilder.h"
#include "tilewright/Dialect/TileGPU/TileGPU.h"
#include "tilewright/Launch/Recipe.h"
#include "tilewright/Planning/SharedCopy.h"

namespace tilewright {

/// A pointer to shared memory, plus bytes that an instruction can add for free.
struct SharedAddress {
  mlir::Value base;
  int64_t offset;
  /// Set, for a load of a vector or an mbarrier, to the number of the CTA whose
  /// memory it is.
  mlir::Value cta;
};

struct GlobalOptions {
  tile::CacheModifier cache;
  tile::Eviction eviction;
  bool isVolatile;
};

/// One relaxed atomic instruction, on one element or a vector of them.
struct Atomic {
  tile::AtomicKind kind;
  tile::Scope scope;
  mlir::Type element;
  Values words;
  /// The word that `cas` compares with.
  mlir::Value expected;
  bool isUsed;
};

/// An operand that a matrix unit reads from shared memory.
struct MatrixView {
  /// The same for the whole warp, and known to be.
  mlir::Value start;
  bool isContiguousAlongK;
  /// An atom's width, and the distances to the next atom down and across.
  int64_t rowBytes, downBytes, acrossBytes;
};

/// An operand's scales start at `byte` of `word`, in the lanes that `holder`
/// numbers.
struct MatrixScales {
  mlir::Value word;
  unsigned byte, holder;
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

enum class Approximation : uint8_t { Divide, Exp2, Exp2Flushing, Sqrt, Rsqrt };

class Emitter {
public:
  virtual ~Emitter() = default;

  /// `threads` are those of one CTA. It comes before all else.
  virtual void markKernel(unsigned threads, unsigned ctas) = 0;
  /// Makes the kernel's parameter `index` a tensor map, and returns its
  /// address.
  virtual mlir::Value takeMap(unsigned index) = 0;
  /// The thread's number in its CTA, and the CTA's in its program.
  virtual mlir::Value threadId() = 0;
  virtual mlir::Value ctaId() = 0;
  virtual mlir::Value programId(unsigned axis) = 0;
  virtual mlir::Value numPrograms(unsigned axis) = 0;
  /// For `threads` threads that name the same `number`; 0 stands for the whole
  /// CTA.
  virtual void barrier(unsigned number, unsigned threads) = 0;
  /// True in the same one lane of the warp every time.
  virtual mlir::Value electLane() = 0;
  virtual void setRegisters(int from, int to) = 0;
  virtual void clusterBarrier(gpu::Publishes publishes) = 0;
  /// Orders the accesses of a warp's lanes.
  virtual void warpBarrier() = 0;
  /// The i32 `word` of the lane numbered `lane`.
  virtual mlir::Value readLane(mlir::Value word, mlir::Value lane) = 0;
  /// The fold of all lanes' i32 `word`, on targets that reduce warps.
  virtual mlir::Value reduceWarp(tile::AtomicKind kind, mlir::Value word) = 0;
  /// The i32 `word` of the lane whose number differs in the bits of `lanes`.
  virtual mlir::Value exchange(mlir::Value word, unsigned lanes) = 0;
  /// An i32 on which a warp's lanes agree, marked so for the assembler.
  virtual mlir::Value uniform(mlir::Value word) = 0;

  /// The integer `value`, such that what is computed from it stays here.
  virtual mlir::Value pin(mlir::Value value) = 0;

  /// The function of C's `math.h` with this name, for f32 or f64.
  virtual mlir::Value callMath(llvm::StringRef name,
                               mlir::ValueRange operands) = 0;
  /// The hardware's fast instruction, for f32.
  virtual mlir::Value approximate(Approximation kind,
                                  mlir::ValueRange operands) = 0;
  /// f64 to f32, or f32 to a 16-bit float.
  virtual mlir::Value narrowTowardZero(mlir::Value value, mlir::Type type) = 0;
  /// Byte `i` of the result is the one of the eight in two words that nibble
  /// `i` of `selector` numbers; or that byte's sign, if the nibble has bit 3.
  virtual mlir::Value pickBytes(mlir::Value low, mlir::Value high,
                                mlir::Value selector) = 0;
  /// On targets that convert 8-bit floats: a pair of them as an i16 to a pair
  /// of f16 as an i32, and a pair of f32 to an i16, saturating.
  virtual mlir::Value widenFloat8(mlir::Value pair, mlir::Type format) = 0;
  virtual mlir::Value narrowToFloat8(mlir::Value low, mlir::Value high,
                                     mlir::Type format) = 0;

  /// The loads return `otherwise` where the predicate is false.
  virtual Values loadGlobal(mlir::Value pointer, mlir::Value predicate,
                            llvm::ArrayRef<mlir::Value> otherwise,
                            GlobalOptions options) = 0;
  virtual void storeGlobal(mlir::Value pointer, mlir::Value predicate,
                           llvm::ArrayRef<mlir::Value> words,
                           GlobalOptions options) = 0;
  virtual Values loadShared(SharedCopy::Kind kind, SharedAddress address,
                            mlir::Value predicate,
                            llvm::ArrayRef<mlir::Value> otherwise) = 0;
  virtual void storeShared(SharedCopy::Kind kind, SharedAddress address,
                           mlir::Value predicate,
                           llvm::ArrayRef<mlir::Value> words) = 0;
  /// Where `predicate` holds, writes `bytes` bytes: the source's if `reads`
  /// holds too, and otherwise zeros.
  virtual void copyAsync(SharedAddress address, mlir::Value pointer,
                         unsigned bytes, mlir::Value predicate,
                         mlir::Value reads) = 0;
  /// Returns the old words if they are used, and zeros where it did nothing.
  virtual Values updateGlobal(const Atomic &atomic, mlir::Value pointer,
                              mlir::Value predicate) = 0;
  /// Both acquires and releases.
  virtual void fence(tile::Scope scope, mlir::Value predicate) = 0;
  virtual void incrementShared(SharedAddress address,
                               mlir::Value predicate) = 0;
  virtual void commitCopies() = 0;
  virtual void waitForCopies(unsigned pending) = 0;
  virtual void fenceAsync(bool global) = 0;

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
  virtual void commitStores() = 0;
  virtual void waitForStores(unsigned pending, bool written) = 0;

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

  /// What is wrong with a user's assembly, as far as LLVM would trip over it.
  virtual std::optional<std::string> checkAssembly(llvm::StringRef text,
                                                   llvm::StringRef constraints,
                                                   mlir::TypeRange outputs,
                                                   mlir::TypeRange inputs) = 0;
  /// As C's `printf`.
  virtual void print(mlir::Value format,
                     llvm::ArrayRef<mlir::Value> arguments) = 0;
  virtual void failAssertion(llvm::StringRef message, llvm::StringRef file,
                             unsigned line) = 0;

  virtual Values multiply(const MatrixInstruction &instruction,
                          llvm::ArrayRef<mlir::Value> lhsWords,
                          llvm::ArrayRef<mlir::Value> rhsWords,
                          llvm::ArrayRef<mlir::Value> accumulators,
                          llvm::ArrayRef<MatrixScales> scales) = 0;
  /// The i32 `word`, which the assembler cannot tell to equal any other value.
  virtual mlir::Value separate(mlir::Value word) = 0;
  virtual Values multiplyAsync(const AsyncMma &mma) = 0;
  /// Returns `accumulators` as values that nothing can use before the wait.
  virtual Values waitForMmas(unsigned pending,
                             llvm::ArrayRef<mlir::Value> accumulators) = 0;
};

std::unique_ptr<Emitter> createNVIDIAEmitter(CodeBuilder &builder,
                                             const Target &target);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_EMITTER_H
