//===- MatrixInstruction.h - A matrix unit's instruction as data -*- C++ -*-==//

#ifndef TILEWRIGHT_TARGET_MATRIXINSTRUCTION_H
#define TILEWRIGHT_TARGET_MATRIXINSTRUCTION_H

#include "tilewright/Layout/Layout.h"

#include "llvm/ADT/StringRef.h"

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
  S32
};

/// The element's name in assembly, and its size.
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
  Fragment lhs, rhs, acc;

  unsigned warpBits() const { return acc.warps.size(); }
  static const MatrixInstruction *find(llvm::StringRef name);
  static llvm::ArrayRef<MatrixInstruction> all();
};

/// The register layout of operand 0 (`lhs`) or 1 (`rhs`), with the shape
/// `operand`, that gives each thread what its part of `acc` needs. With no
/// instruction, each thread multiplies on its own.
Layout getOperandLayout(const MatrixInstruction *instruction, const Layout &acc,
                        const Box &operand, unsigned index);

/// Whether `instruction` can produce a tile in the layout `acc`.
bool canAccumulateIn(const MatrixInstruction &instruction, const Layout &acc);

/// How many adjacent columns of `acc` one warp holds, holes included.
int64_t getColumnsPerWarp(const Layout &acc);

} // namespace tilewright

#endif // TILEWRIGHT_TARGET_MATRIXINSTRUCTION_H
