//===- PTXLowering.h - From PTX instructions to host code -------*- C++ -*-===//
//
// Each instruction has a rule, which takes the modifiers that it understands,
// reads its operands and writes its results. A modifier or an operand that the
// rule leaves over makes the instruction unsupported, so none is ever ignored.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_PTXLOWERING_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_PTXLOWERING_H

#include "../Emitter.h"
#include "PTXParser.h"

namespace tilewright::simulator::nvidia {

constexpr PTXType B16{PTXType::Bits, 16}, B32{PTXType::Bits, 32},
    B64{PTXType::Bits, 64}, Pred{PTXType::Predicate, 1};

/// Emits `block`. `operands[i]` is the register of `$i`; `registers` has each
/// one's first value, and receives its last.
void lowerPTX(Emitter &emit, const PTXBlock &block,
              llvm::ArrayRef<unsigned> operands, Values &registers);

class RegisterFile;

/// One instruction, as its rule sees it. After a refusal, reads give zeros, so
/// a rule may carry on.
class Step {
public:
  Step(Emitter &emit, RegisterFile &registers, const PTXStatement &statement);

  Emitter &emit;
  /// The name up to its first dot.
  llvm::StringRef opcode;

  bool take(llvm::StringRef modifier);
  /// The index in `choices` of the first modifier that is one of them.
  std::optional<unsigned> takeOneOf(llvm::ArrayRef<llvm::StringRef> choices);
  /// Takes modifiers that change nothing here. A final `*` matches any ending.
  void ignore(llvm::ArrayRef<llvm::StringRef> patterns);
  void require(llvm::StringRef modifier);
  /// The first modifier that starts with `prefix` and then a digit, or "".
  llvm::StringRef takeNumbered(llvm::StringRef prefix);
  PTXType takeType();
  Space takeSpace();

  size_t operandsLeft() const { return operands.size(); }
  /// The next operand, which must exist.
  const PTXOperand &peek() const { return operands.front(); }
  bool isPredicate(const PTXOperand &operand) const;
  /// Takes the next operand.
  const PTXOperand &next();
  /// Takes the next operand, which is a list of `count`, or one alone.
  llvm::ArrayRef<PTXOperand> nextList(unsigned count);
  llvm::Value *read(PTXType type) { return read(next(), type); }
  llvm::Value *read(const PTXOperand &operand, PTXType type);
  Values read(llvm::ArrayRef<PTXOperand> list, PTXType type);
  llvm::Value *readAddress();
  int64_t readConstant();
  /// Writes only where the guard holds. A wider register gets `value` extended.
  void write(const PTXOperand &target, llvm::Value *value,
             bool isSigned = false);
  void write(llvm::ArrayRef<PTXOperand> list,
             llvm::ArrayRef<llvm::Value *> values, bool isSigned = false);
  /// Writes `first` to `target`, or both to the halves of `a|b`.
  void writePair(const PTXOperand &target, llvm::Value *first,
                 llvm::Value *second);
  /// The flag of `add.cc` and its kin, as an operand.
  PTXOperand carry() const;

  void refuse(const llvm::Twine &why);
  /// Why the instruction is unsupported, once its rule has run; or nothing.
  std::string finish();

private:
  RegisterFile &registers;
  llvm::SmallVector<llvm::StringRef, 8> modifiers;
  llvm::ArrayRef<PTXOperand> operands;
  std::string problem;
};

struct Rule {
  /// Separated by spaces.
  llvm::StringLiteral opcodes;
  void (*lower)(Step &);
};

llvm::ArrayRef<Rule> integerRules();
llvm::ArrayRef<Rule> floatRules();
llvm::ArrayRef<Rule> memoryRules();
llvm::ArrayRef<Rule> warpRules();
llvm::ArrayRef<Rule> clusterRules();
llvm::ArrayRef<Rule> asyncRules();
llvm::ArrayRef<Rule> matrixRules();
llvm::ArrayRef<Rule> tensorCoreRules();
llvm::ArrayRef<Rule> launchControlRules();

/// For the opcodes that integers and floats share, once the type is known.
void lowerFloatArithmetic(Step &step, PTXType type);
/// For `barrier`, once `.cluster` is taken.
void lowerClusterBarrier(Step &step);
void lowerAsyncStore(Step &step);
/// For `cp.async`, once `.bulk` or `.mbarrier` is taken.
void lowerBulkCopy(Step &step);
void lowerCopyArrival(Step &step);
/// A fence that releases to the cluster. One that `isRestricted` covers only
/// the shared memory of the thread's own CTA.
void emitClusterFence(Emitter &emit, bool isRestricted);
/// Null if there is no such special register.
llvm::Value *readSpecialRegister(Emitter &emit, llvm::StringRef name);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_PTXLOWERING_H
