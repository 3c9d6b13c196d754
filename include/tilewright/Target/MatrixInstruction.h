//===- MatrixInstruction.h - A matrix unit's instruction as data -*- C++ -*-==//

#ifndef TILEWRIGHT_TARGET_MATRIXINSTRUCTION_H
#define TILEWRIGHT_TARGET_MATRIXINSTRUCTION_H

#include "tilewright/Layout/Layout.h"

#include "llvm/ADT/StringRef.h"

#include <array>
#include <string>
#include <vector>

namespace tilewright {

enum class MatrixElement : uint8_t {
  F16,
  BF16,
  TF32,
  E4M3,
  E5M2,
  S8,
  F32,
  S32,
  E2M1,
  UE8M0,
  UE4M3,
  E4M3FNUZ,
  E5M2FNUZ,
  F64
};

/// The element's name in assembly, and its size. A byte holds two `E2M1`.
llvm::StringRef getName(MatrixElement element);
unsigned getBytes(MatrixElement element);

/// The part of a matrix that one instruction reads or writes, as the step that
/// each bit of an element's, a lane's and a warp's number takes.
struct Fragment {
  struct Step {
    int64_t row, column;
  };
  llvm::SmallVector<Step, 5> elements, lanes, warps;

  /// `steps` as points of `box`, whose last two axes are rows and columns. A
  /// step past the box wraps round, so a small tile is computed several times.
  static BitMatrix place(llvm::ArrayRef<Step> steps, const Box &box);
};

/// `acc[m, n] += lhs[m, k] @ rhs[k, n]`.
struct MatrixInstruction {
  std::string name;
  MatrixElement lhsElement, rhsElement, accElement;
  int64_t m, n, k;
  /// One instruction covers any multiple of `n` columns up to this.
  int64_t maxN;
  /// Whether it runs in the background, with `rhs` in shared memory and `lhs`
  /// there or in registers. Otherwise all operands are in registers.
  bool isAsync;
  /// Whether an operand in shared memory may be contiguous along M or N.
  bool transposes;
  /// Their steps along K count a tile's elements, so bytes for `E2M1`.
  Fragment lhs, rhs, acc;
  /// For a block-scaled instruction: its scales, and the values that share one.
  MatrixElement scaleElement = MatrixElement::UE8M0;
  int64_t scaleBlock = 0;
  /// The step that each bit of a lane's number takes through the scales of each
  /// operand, in rows and blocks. A row of -1 marks a bit that tells apart the
  /// holders, of which one is read.
  std::array<llvm::SmallVector<Fragment::Step, 6>, 2> scaleLanes;
  /// On AMD's GPUs: the intrinsic, and how many of them share K.
  std::string intrinsic;
  int64_t repeats = 1;
  /// Whether it is worth taking only if all warps have tiles of their own.
  bool isLarge = false;
  /// Whether its order along K is there to take another's result as `lhs`.
  bool isChained = false;

  /// How many values one element of operand 0 or 1 holds.
  int64_t packing(unsigned index) const {
    return (index ? rhsElement : lhsElement) == MatrixElement::E2M1 ? 2 : 1;
  }
  unsigned warpBits() const { return acc.warps.size(); }
  /// Null unless some target has it.
  static const MatrixInstruction *find(llvm::StringRef name);
};

/// The register layout of operand 0 (`lhs`) or 1 (`rhs`), with the shape
/// `operand`, that gives each thread what its part of `acc` needs. With no
/// instruction, each thread multiplies on its own.
Layout getOperandLayout(const MatrixInstruction *instruction, const Layout &acc,
                        const Box &operand, unsigned index);

/// Likewise for that operand's scales, of the shape [M or N, K / block]. Each
/// holder has those of another fragment, while there are any.
Layout getScaleLayout(const MatrixInstruction &instruction, const Layout &acc,
                      const Box &scales, unsigned index);

/// Whether `instruction` can produce a tile in the layout `acc`.
bool canAccumulateIn(const MatrixInstruction &instruction, const Layout &acc);

/// How many adjacent columns of `acc` one warp holds, holes included.
int64_t getColumnsPerWarp(const Layout &acc);

} // namespace tilewright

#endif // TILEWRIGHT_TARGET_MATRIXINSTRUCTION_H
