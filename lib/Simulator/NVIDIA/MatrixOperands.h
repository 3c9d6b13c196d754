//===- MatrixOperands.h - What the matrix models share ----------*- C++ -*-===//
//
// Factors are decoded to doubles, in which every product of two is exact.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_NVIDIA_MATRIXOPERANDS_H
#define TILEWRIGHT_SIMULATOR_NVIDIA_MATRIXOPERANDS_H

#include "../Kernel.h"
#include "PTXParser.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tilewright::simulator::nvidia {

constexpr unsigned Lanes = 32, WarpsInGroup = 4, ChunkBytes = 16;

/// Gives the warp's lanes to the one that acts for them, and null to the rest.
Thread *meetWholeWarp(Thread &thread, const Site &site);
void countProduct(Thread &thread, const Site &site);

/// Decodes the elements in `size` bytes to `out[0]`, `out[stride]` and so on.
/// An e2m1 that is 8 bits wide lies in bits 2 to 5 of its byte.
void decodeRun(PTXType type, const uint8_t *bytes, unsigned size, double *out,
               size_t stride);
/// The bits of an accumulator's element.
uint32_t encodeSum(double value, PTXType type, bool saturates);

/// An operand in shared memory.
class SharedMatrix {
public:
  /// Takes the three addresses that Hopper and Blackwell place alike. The
  /// swizzle has rows of `swizzle` bytes, and moves pieces of `atom`.
  SharedMatrix(uint64_t descriptor, unsigned swizzle,
               unsigned atom = ChunkBytes)
      : start(field(descriptor, 0)), leading(field(descriptor, 16)),
        stride(field(descriptor, 32)), swizzle(swizzle), atom(atom) {}

  /// The address of byte `b` of K, in the row or column `r`.
  uint32_t alongK(unsigned r, unsigned b) const {
    return place(swizzle ? swizzle * (r % 8) + stride * (r / 8) + b
                         : 16 * (r % 8) + stride * (r / 8) + b % 16 +
                               leading * (b / 16));
  }
  /// The address of byte `b` of M or N, at depth `k`.
  uint32_t alongMN(unsigned k, unsigned b) const {
    unsigned depth = 128 / atom;
    return place(swizzle ? b % swizzle + leading * (b / swizzle) +
                               swizzle * (k % depth) + stride * (k / depth)
                         : b % 16 + stride * (b / 16) + 16 * (k % 8) +
                               leading * (k / 8));
  }

private:
  static uint32_t field(uint64_t descriptor, unsigned bit) {
    return (descriptor >> bit & 0x3FFF) << 4;
  }
  uint32_t place(uint32_t offset) const {
    uint32_t address = start + offset;
    return swizzle ? address ^ (address >> 7 & (swizzle / atom - 1)) * atom
                   : address;
  }

  uint32_t start, leading, stride, swizzle, atom;
};

/// A part of a shared operand, and where it goes.
struct Slice {
  SharedMatrix matrix;
  PTXType type;
  bool transposed;
  /// Rows of A, or columns of B.
  unsigned first, count;
  unsigned depth;
  double *out;
  size_t strideMN, strideK;
};

/// `read` gives the 16 bytes at a shared address.
void decodeSlice(const Slice &slice,
                 llvm::function_ref<const uint8_t *(uint32_t)> read);

} // namespace tilewright::simulator::nvidia

#endif // TILEWRIGHT_SIMULATOR_NVIDIA_MATRIXOPERANDS_H
