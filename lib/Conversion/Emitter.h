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
#include "tilewright/Planning/SharedCopy.h"

namespace tilewright {

/// A pointer to shared memory, plus bytes that an instruction can add for free.
struct SharedAddress {
  mlir::Value base;
  int64_t offset;
  /// Set, for a load of a vector, a send or an mbarrier, to the number of the
  /// CTA whose memory it is.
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

/// An operand's scales start at `byte` of `word`, in the lanes that `holder`
/// numbers.
struct MatrixScales {
  mlir::Value word;
  unsigned byte, holder;
};

enum class Approximation : uint8_t { Divide, Exp2, Exp2Flushing, Sqrt, Rsqrt };

class UnitEmitter;
class WarpEmitter;

/// What every GPU can do.
class Emitter {
public:
  virtual ~Emitter() = default;

  /// The instructions that only some have; null if this one lacks them.
  virtual UnitEmitter *getUnits() { return nullptr; }
  virtual WarpEmitter *getWarpAccesses() { return nullptr; }
  /// Comes after all else.
  virtual void finish() {}

  /// `threads` are those of one CTA. It comes before all else.
  virtual void markKernel(unsigned threads, const gpu::Machine &machine) = 0;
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
  /// Orders the accesses of a warp's lanes.
  virtual void warpBarrier() = 0;
  /// The i32 `word` of the lane numbered `lane`.
  virtual mlir::Value readLane(mlir::Value word, mlir::Value lane) = 0;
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
  /// Each f32 over one divisor, as `Approximation::Divide` gives it. It
  /// `mayBranch` where that splits no loop.
  virtual Values divideAll(Values dividends, mlir::Value divisor,
                           bool mayBranch) = 0;
  /// f64 to f32, or f32 to a 16-bit float.
  virtual mlir::Value narrowTowardZero(mlir::Value value, mlir::Type type) = 0;
  /// The f32 that is the nearest bfloat16 to the f32 `value`.
  virtual mlir::Value roundToBFloat(mlir::Value value) = 0;
  /// Byte `i` of the result is the one of the eight in two words that nibble
  /// `i` of `selector` numbers; or, `withSigns`, that byte's sign if the nibble
  /// has bit 3.
  virtual mlir::Value pickBytes(mlir::Value low, mlir::Value high,
                                mlir::Value selector, bool withSigns) = 0;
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

  virtual void commitStores() = 0;
  virtual void waitForStores(unsigned pending, bool written) = 0;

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
};

std::unique_ptr<Emitter> createNVIDIAEmitter(CodeBuilder &builder,
                                             const Target &target);
std::unique_ptr<Emitter> createAMDEmitter(CodeBuilder &builder,
                                          const Target &target);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_EMITTER_H
