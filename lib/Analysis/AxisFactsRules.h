//===- AxisFactsRules.h - What each op does to axis facts -------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_ANALYSIS_AXISFACTSRULES_H
#define TILEWRIGHT_LIB_ANALYSIS_AXISFACTSRULES_H

#include "tilewright/Analysis/AxisFacts.h"

namespace tilewright {

/// The highest power of two that divides `value`, up to `AxisFacts::unbounded`.
int64_t getPowerOfTwoFactor(int64_t value);

/// The facts about a value of `type` whose elements all equal `value`.
AxisFacts getConstantFacts(mlir::Type type, int64_t value);

/// The facts about the only result of `op`. `operands` describes its operands,
/// except that for a hint it describes the value under the whole chain of
/// hints.
AxisFacts inferFacts(mlir::Operation *op, llvm::ArrayRef<AxisFacts> operands);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_ANALYSIS_AXISFACTSRULES_H
