//===- Float8.h - Conversions of 8-bit floats -------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_FLOAT8_H
#define TILEWRIGHT_LIB_CONVERSION_FLOAT8_H

#include "Lowering.h"

namespace tilewright {

/// Whether the hardware converts from and to `format`.
bool convertsFloat8(const Target &target, mlir::FloatType format);

/// From the bits of floats in `format` to f16, which holds each exactly.
Values widenFloat8(Lowering &lowering, llvm::ArrayRef<mlir::Value> bytes,
                   mlir::FloatType format);

/// From f32 to the bits of `format`, saturating at its largest finite value.
Values narrowToFloat8(Lowering &lowering, llvm::ArrayRef<mlir::Value> floats,
                      mlir::FloatType format, bool towardZero);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_FLOAT8_H
