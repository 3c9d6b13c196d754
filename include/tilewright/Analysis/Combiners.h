//===- Combiners.h - Folds by one known operator ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_COMBINERS_H
#define TILEWRIGHT_ANALYSIS_COMBINERS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace tilewright {

/// The one op of the combiner of `fold`, if that has one source and a neutral
/// value. Such an op is commutative. Otherwise null.
mlir::Operation *getSoleOperator(mlir::Operation *fold);

/// The value that a sole operator ignores.
mlir::TypedAttr getNeutralValue(mlir::Operation *combiner);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_COMBINERS_H
