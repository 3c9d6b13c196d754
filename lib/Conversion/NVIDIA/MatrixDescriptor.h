//===- MatrixDescriptor.h - An operand in shared memory ---------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_NVIDIA_MATRIXDESCRIPTOR_H
#define TILEWRIGHT_LIB_CONVERSION_NVIDIA_MATRIXDESCRIPTOR_H

#include "../UnitEmitter.h"
#include "InlinePtx.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright {

/// What `wgmma` and `tcgen05` know of a matrix. Steps differ only in the
/// address, in the low word, whose field never overflows.
class MatrixDescriptor {
public:
  /// The assembly that uses one declares these.
  static constexpr llvm::StringLiteral registers =
      ".reg .b32 low, high;\n.reg .b64 lhs, rhs;\n";

  MatrixDescriptor(CodeBuilder &b, InlinePtx &ptx, const MatrixView &view,
                   const Target &target) {
    auto encode = [](int64_t bytes) { return (bytes & addressMask) >> 4; };
    int64_t leading = view.acrossBytes, stride = view.downBytes;
    if (view.rowBytes == 16 && !view.isContiguousAlongK)
      std::swap(leading, stride);
    else if (view.rowBytes > 16 && view.isContiguousAlongK &&
             target.tensorColumns)
      leading = 0; // It is not used.
    int64_t swizzle =
        view.rowBytes == 16 ? 0 : 8 - llvm::Log2_64(view.rowBytes);
    int64_t version = target.tensorColumns ? 1 : 0;
    high = encode(stride) | version << 14 | swizzle << 30;
    lowRest = encode(leading) << 16;
    start = ptx.input(b.with<mlir::LLVM::LShrOp>(
        b.with<mlir::LLVM::AndOp>(view.start, addressMask), 4));
  }

  std::string define(llvm::StringRef name, int64_t offset) const {
    return llvm::formatv("add.u32 low, {0}, {1}; mov.b32 high, {2:x}; "
                         "mov.b64 {3}, {{low, high};\n",
                         start, lowRest + (offset >> 4), high, name);
  }

private:
  static constexpr int64_t addressMask = 0x3ffff;
  std::string start;
  int64_t lowRest, high;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_NVIDIA_MATRIXDESCRIPTOR_H
