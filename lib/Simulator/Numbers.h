//===- Numbers.h - Floating-point formats and arithmetic --------*- C++ -*-===//
//
// Works on bit patterns, so that no result depends on which formats the host
// has. Approximate instructions are modelled by the rounded exact result.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NUMBERS_H
#define TILEWRIGHT_SIMULATOR_NUMBERS_H

#include <cstdint>

namespace tilewright::simulator {

/// `E8M0` is a power of two, with no sign and no zero. `E5M3` has no sign.
enum class Format : uint8_t {
  F64,
  F32,
  TF32,
  F16,
  BF16,
  E4M3,
  E5M2,
  E3M2,
  E2M3,
  E2M1,
  E8M0,
  E4M3FNUZ,
  E5M2FNUZ,
  E5M3
};
enum class Rounding : uint8_t { NearestEven, NearestAway, Zero, Down, Up };

enum class FloatOp : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  /// Takes the reciprocal of a divisor over 2^126 to be zero.
  ApproximateDiv,
  Rem,
  Fma,
  Rcp,
  Sqrt,
  Rsqrt,
  /// `ldexp`: the second operand is a 32-bit integer.
  Scale,
  Exp2,
  Log2,
  Sin,
  Cos,
  Tanh,
  /// Of a NaN and a number, `Min` and `Max` give the number.
  Min,
  Max,
  MinOrNaN,
  MaxOrNaN,
  Abs,
  Neg,
  Convert,
  ToIntegral,
  /// The operand is a 64-bit integer.
  FromSigned,
  FromUnsigned,
  /// Saturate to `integerBits`.
  ToSigned,
  ToUnsigned,
  /// Gives the operand's bit of `llvm::FPClassTest`.
  Classify,
};

enum class Clamp : uint8_t {
  None,
  /// To [0, 1], with NaN going to 0.
  Unit,
  /// To the largest finite value. In a conversion to an integer, NaN goes to 0.
  Finite,
};

/// Fits a register, which is how generated code passes it.
struct FloatInstruction {
  FloatOp op;
  Format source;
  Format result = source;
  Rounding rounding = Rounding::NearestEven;
  Clamp clamp = Clamp::None;
  bool flushSubnormals = false;
  bool relu = false;
  uint8_t integerBits = 0;
};

unsigned storageBits(Format format);
double decode(uint64_t bits, Format format);
/// A block's scale. One in `E4M3` has no sign.
inline double decodeScale(uint8_t bits, Format format) {
  return decode(format == Format::E4M3 ? bits & 0x7F : bits, format);
}
uint64_t encode(double value, Format format,
                Rounding rounding = Rounding::NearestEven,
                bool saturate = false);
uint64_t evaluate(FloatInstruction instruction, uint64_t a, uint64_t b = 0,
                  uint64_t c = 0);

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_NUMBERS_H
