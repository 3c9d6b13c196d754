//===- Rules.h - How a call becomes a model ---------------------*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_AMD_RULES_H
#define TILEWRIGHT_SIMULATOR_AMD_RULES_H

#include "../DeviceTypes.h"
#include "../Operations.h"

namespace tilewright::simulator::amd {

/// Sets of targets.
enum Chips : uint8_t {
  NoChip = 0,
  Gfx942 = 1,
  Gfx950 = 2,
  Gfx1250 = 4,
  Cdna = Gfx942 | Gfx950,
  SinceGfx950 = Gfx950 | Gfx1250,
  AllChips = Cdna | Gfx1250
};

/// One call that is being translated. LLVM has verified an intrinsic's types.
struct Step {
  Emitter &emit;
  llvm::CallInst &call;
  Operands arguments;
  /// With no "llvm.amdgcn." and no overloaded types.
  llvm::StringRef name;
  Chips chip;
  /// If the rule is for a whole wave.
  WaveSite site;

  /// An argument that is a scalar.
  llvm::Value *operator[](unsigned index) const {
    return arguments[index].front();
  }
  /// Nothing unless that argument is a constant.
  std::optional<uint64_t> constant(unsigned index) const;
  /// An argument that LLVM requires to be a constant.
  uint64_t immediate(unsigned index) const {
    return constant(index).value_or(0);
  }
  Widths resultWidths() const {
    return flatten(call.getType(), call.getDataLayout());
  }
  /// Cuts the bits of `values` into the call's result.
  Values result(llvm::ArrayRef<llvm::Value *> values) const;

  /// These fail the program that gets here, and give zeros. `form` follows the
  /// name in the message.
  Values refuse(const llvm::Twine &form) const;
  Values lacks(const llvm::Twine &form = {}) const;
};

enum class Scope : uint8_t { Lane, Wave };

struct Rule {
  /// Separated by spaces. A name that ends in `*` is a prefix.
  llvm::StringLiteral names;
  Chips chips;
  Values (*lower)(Step &);
  /// With `Wave`, the lanes must have converged when the model returns.
  Scope scope = Scope::Lane;
};

llvm::ArrayRef<Rule> conversionRules();
llvm::ArrayRef<Rule> dataMoverRules();
llvm::ArrayRef<Rule> divisionRules();
llvm::ArrayRef<Rule> laneRules();
llvm::ArrayRef<Rule> mathRules();
llvm::ArrayRef<Rule> matrixRules();
llvm::ArrayRef<Rule> memoryRules();
llvm::ArrayRef<Rule> printRules();
llvm::ArrayRef<Rule> waveRules();

Values lowerAssembly(Step &step);
/// Whether `call` is inline assembly that does only that.
bool isWaitForLds(const llvm::CallInst &call);
/// Completes the wave's accesses to LDS.
void emitWaitForLds(Emitter &emit, WaveSite site);

/// Of the MODE register: two bits for f32 and two for the other formats, and
/// FP16_OVFL.
constexpr uint32_t RoundingBits = 15, SaturationBit = 1 << 23;
llvm::Value *readMode(Emitter &emit);

/// The format of "fp8" or "bf8" on `chip`.
inline Format byteFormat(llvm::StringRef name, Chips chip) {
  if (chip == Gfx942)
    return name == "fp8" ? Format::E4M3FNUZ : Format::E5M2FNUZ;
  return name == "fp8" ? Format::E4M3 : Format::E5M2;
}

/// Gives the wave's lanes to the one that acts for them, and null to the rest.
Thread *meetWholeWave(Thread &thread, const WaveSite &site);

} // namespace tilewright::simulator::amd

#endif // TILEWRIGHT_SIMULATOR_AMD_RULES_H
