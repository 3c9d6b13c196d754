//===- NVIDIAEmitter.h - NVVM intrinsics and inline PTX ---------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_NVIDIA_NVIDIAEMITTER_H
#define TILEWRIGHT_LIB_CONVERSION_NVIDIA_NVIDIAEMITTER_H

#include "../UnitEmitter.h"
#include "InlinePtx.h"

namespace tilewright {

class NVIDIAEmitter : public Emitter, public UnitEmitter {
  using Value = mlir::Value;
  using Words = llvm::ArrayRef<Value>;

public:
  NVIDIAEmitter(CodeBuilder &builder, const Target &target)
      : b(builder), target(target) {}

  UnitEmitter *getUnits() override { return this; }

  // Threads.cpp
  void markKernel(unsigned threads, const gpu::Machine &machine) override;
  Value threadId() override;
  Value programId(unsigned axis) override;
  Value numPrograms(unsigned axis) override;
  Value ctaId() override;
  void barrier(unsigned number, unsigned threads) override;
  Value electLane() override;
  void setRegisters(int from, int to) override;
  Value clusterRank() override;
  void arriveInCluster(gpu::Publishes publishes) override;
  void waitForCluster() override;
  Value seal(Value pointer) override;
  Value mergeBits(uint32_t mask, Value ones, Value zeros) override;
  void prefetch(Value pointer, Value predicate) override;
  void send(SharedAddress address, SharedAddress barrier, Value predicate,
            Value word) override;
  void warpBarrier() override;
  Value readLane(Value word, Value lane) override;
  Value reduceWarp(tile::AtomicKind kind, Value word) override;
  Value exchange(Value word, unsigned lanes) override;
  Value uniform(Value word) override;
  Value pin(Value value) override;

  // Math.cpp
  Value callMath(llvm::StringRef name, mlir::ValueRange operands) override;
  Value approximate(Approximation kind, mlir::ValueRange operands) override;
  Values divideAll(Values dividends, Value divisor, bool mayBranch) override;
  Value narrowTowardZero(Value value, mlir::Type type) override;
  Value roundToBFloat(Value value) override;
  Value pickBytes(Value low, Value high, Value selector,
                  bool withSigns) override;
  Value widenFloat8(Value pair, mlir::Type format) override;
  Value narrowToFloat8(Value low, Value high, mlir::Type format) override;

  // Memory.cpp
  Values loadGlobal(Value pointer, Value predicate, Words otherwise,
                    GlobalOptions options) override;
  void storeGlobal(Value pointer, Value predicate, Words words,
                   GlobalOptions options) override;
  Values loadShared(SharedCopy::Kind kind, SharedAddress address,
                    Value predicate, Words otherwise) override;
  void storeShared(SharedCopy::Kind kind, SharedAddress address,
                   Value predicate, Words words) override;
  void copyAsync(SharedAddress address, Value pointer, unsigned bytes,
                 Value predicate, Value reads) override;
  void commitCopies() override;
  void waitForCopies(unsigned pending) override;
  void fenceAsync(bool global) override;

  // TensorCopies.cpp
  Value takeMap(unsigned index) override;
  void initMbarrier(SharedAddress barrier, unsigned count,
                    Value predicate) override;
  void invalidateMbarrier(SharedAddress barrier, Value predicate) override;
  void expectBytes(SharedAddress barrier, unsigned bytes, bool arrives,
                   Value predicate) override;
  void arrive(SharedAddress barrier, unsigned count, Value predicate) override;
  void arriveAfterCopies(SharedAddress barrier) override;
  void waitForPhase(SharedAddress barrier, Value phase,
                    Value predicate) override;
  void buildMap(const launch::TensorMap &like, const MapFields &fields,
                SharedAddress staging, Value target) override;
  void trap(Value predicate) override;
  void loadBox(const TensorBox &box, SharedAddress barrier,
               Value receivers) override;
  void storeBox(const TensorBox &box,
                std::optional<tile::AtomicKind> combines) override;
  void commitStores() override;
  void waitForStores(unsigned pending, bool written) override;

  // Cancellation.cpp
  void tryCancel(SharedAddress answer, SharedAddress barrier,
                 Value predicate) override;
  Values readCancelled(SharedAddress answer) override;

  // TensorMemory.cpp
  void allocateColumns(SharedAddress note, int64_t columns,
                       bool isPair) override;
  void freeColumns(Value address, int64_t columns) override;
  void fenceTensors(bool isBefore) override;
  Values loadCells(const TensorCells &cells) override;
  void storeCells(const TensorCells &cells, Words words) override;
  void copyToCells(Value address, const MatrixView &source, bool areScales,
                   llvm::ArrayRef<std::pair<int64_t, int64_t>> steps) override;
  void multiplyInCells(const TensorMma &mma) override;
  void arriveAfterTensors(SharedAddress barrier, Value receivers) override;

  // Atomics.cpp
  Values updateGlobal(const Atomic &atomic, Value pointer,
                      Value predicate) override;
  void fence(tile::Scope scope, Value predicate) override;
  void incrementShared(SharedAddress address, Value predicate) override;

  // Foreign.cpp
  std::optional<std::string> checkAssembly(llvm::StringRef text,
                                           llvm::StringRef constraints,
                                           mlir::TypeRange outputs,
                                           mlir::TypeRange inputs) override;
  void print(Value format, Words arguments) override;
  void failAssertion(llvm::StringRef message, llvm::StringRef file,
                     unsigned line) override;

  // Matrix.cpp
  Values multiply(const MatrixInstruction &instruction, Words lhsWords,
                  Words rhsWords, Words accumulators,
                  llvm::ArrayRef<MatrixScales> scales) override;
  Value separate(Value word) override;
  Values multiplyAsync(const AsyncMma &mma) override;
  Values waitForMmas(unsigned pending, Words accumulators) override;

private:
  /// The same place, as an address in the memory of the whole cluster.
  SharedAddress mapToCluster(SharedAddress address);

  CodeBuilder &b;
  const Target &target;
  unsigned ctas = 1, ctaGroup = 1, separated = 0;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_NVIDIA_NVIDIAEMITTER_H
