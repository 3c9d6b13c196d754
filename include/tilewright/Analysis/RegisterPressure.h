//===- RegisterPressure.h - What a program has to hold ---------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_REGISTERPRESSURE_H
#define TILEWRIGHT_ANALYSIS_REGISTERPRESSURE_H

#include "mlir/IR/Operation.h"

namespace tilewright {

struct RegisterPressure {
  int64_t bytes = 0;
  /// Where that many are held.
  mlir::Operation *op = nullptr;
};

/// A low estimate of the most bytes of tiles that must be in registers at once.
RegisterPressure estimateRegisterPressure(mlir::Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_REGISTERPRESSURE_H
