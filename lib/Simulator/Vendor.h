//===- Vendor.h - What only one vendor's back end knows ---------*- C++ -*-===//

#ifndef TILEWRIGHT_SIMULATOR_VENDOR_H
#define TILEWRIGHT_SIMULATOR_VENDOR_H

#include "Operations.h"

namespace tilewright::simulator {

class Vendor {
public:
  virtual ~Vendor() = default;
  /// Emits what has to happen before `instruction`.
  virtual void precede(llvm::Instruction &instruction) {}
  /// Gives nothing if the callee is unknown, or means the same on all targets.
  virtual std::optional<Values> translate(llvm::CallInst &call,
                                          Operands arguments) = 0;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_VENDOR_H
