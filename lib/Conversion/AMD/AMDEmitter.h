//===- AMDEmitter.h - AMDGCN intrinsics -------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_AMD_AMDEMITTER_H
#define TILEWRIGHT_LIB_CONVERSION_AMD_AMDEMITTER_H

#include "../WarpEmitter.h"
#include "Counters.h"

namespace tilewright {

class AMDEmitter : public Emitter, public WarpEmitter {
  using Value = mlir::Value;
  using Words = llvm::ArrayRef<Value>;

public:
  AMDEmitter(CodeBuilder &builder, const Target &target)
      : b(builder), target(target), counters(builder) {}

  WarpEmitter *getWarpAccesses() override { return this; }

  // Threads.cpp
  void markKernel(unsigned threads, const gpu::Machine &machine) override;
  Value threadId() override;
  Value ctaId() override;
  Value programId(unsigned axis) override;
  Value numPrograms(unsigned axis) override;
  void barrier(unsigned number, unsigned threads) override;
  Value electLane() override;
  void warpBarrier() override;
  Value readLane(Value word, Value lane) override;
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
  Values loadNear(GlobalAddress address, Value predicate, Words otherwise,
                  GlobalOptions options) override;
  void storeGlobal(Value pointer, Value predicate, Words words,
                   GlobalOptions options) override;
  Values loadShared(SharedCopy::Kind kind, SharedAddress address,
                    Value predicate, Words otherwise) override;
  void storeShared(SharedCopy::Kind kind, SharedAddress address,
                   Value predicate, Words words) override;
  Values updateGlobal(const Atomic &atomic, Value pointer,
                      Value predicate) override;
  void fence(tile::Scope scope, Value predicate) override;
  void incrementShared(SharedAddress address, Value predicate) override;
  void prefetch(Value pointer, Value predicate) override;

  // Copies.cpp
  void copyAsync(SharedAddress address, Value pointer, unsigned bytes,
                 Value predicate, Value reads) override;
  void copySideBySide(Value start, GlobalAddress address, Value reads,
                      Value source) override;
  void moveBox(const MovedBox &box, bool isStore) override;
  void keepOrder() override;
  void commitCopies() override;
  void waitForCopies(unsigned pending) override;
  void commitStores() override;
  void waitForStores(unsigned pending, bool written) override;
  void fenceAsync(bool global) override;
  void finish() override;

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
  Value separate(Value word) override { return word; }

private:
  /// gfx942 and gfx950 have waves of 64, and one instruction for all waits.
  bool isCdna() const { return target.warpSize == 64; }
  Value call(const llvm::Twine &name, mlir::Type result,
             mlir::ValueRange operands = {}) {
    return b.intrinsic(("llvm.amdgcn." + name).str(), result, operands);
  }
  Value flag(bool value) { return b.integer(b.getI1Type(), value); }
  Value getLane() {
    return b.with<mlir::LLVM::AndOp>(threadId(), target.warpSize - 1);
  }
  Value getPointer(SharedAddress address);
  Value getResource(Value base);
  /// The offset, or one that is out of range where `predicate` is false.
  Value getOffset(GlobalAddress address, Value predicate);
  /// `pointer`, or one to a vector of zeros where `reads` is false.
  Value orZeros(Value pointer, Value reads);

  CodeBuilder &b;
  const Target &target;
  Counters counters;
  mlir::LLVM::GlobalOp zeros;
  llvm::DenseMap<std::pair<mlir::Block *, Value>, Value> hiddenShifts;
};

} // namespace tilewright

#endif
