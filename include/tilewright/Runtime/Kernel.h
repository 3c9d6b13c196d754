//===- Kernel.h - A compiled kernel, loaded on one device -------*- C++ -*-===//

#ifndef TILEWRIGHT_RUNTIME_KERNEL_H
#define TILEWRIGHT_RUNTIME_KERNEL_H

#include "tilewright/Launch/Recipe.h"
#include "tilewright/Runtime/Device.h"

#include <bit>

namespace tilewright::runtime {

/// The value of one parameter, before it is narrowed to the parameter's kind.
struct Argument {
  /// Also an address, or a truth value.
  static Argument integer(uint64_t value) { return {value, false}; }
  static Argument real(double value) {
    return {std::bit_cast<uint64_t>(value), true};
  }

  uint64_t bits;
  bool isReal;
  launch::Span span = {};
};

/// A launch has run nothing, because the binary assumes what is not so.
class AssumptionError : public llvm::ErrorInfo<AssumptionError> {
public:
  static char ID;

  explicit AssumptionError(llvm::StringRef optimization)
      : optimization(optimization) {}

  void log(llvm::raw_ostream &os) const override;
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  std::string optimization;
};

class Kernel {
public:
  /// `device` must outlive the kernel.
  static llvm::Expected<Kernel> load(Device &device, launch::Recipe recipe,
                                     llvm::StringRef image);

  /// Packs the arguments and starts the variant that the recipe chooses. An
  /// empty grid runs nothing. The error may be an `AssumptionError`.
  llvm::Error launch(const launch::Grid &grid,
                     llvm::ArrayRef<Argument> arguments, void *stream,
                     llvm::ArrayRef<ArgumentSpan> spans,
                     Inspection *inspection = nullptr) const;

private:
  explicit Kernel(launch::Recipe recipe) : recipe(std::move(recipe)) {}

  launch::Recipe recipe;
  /// One for each variant.
  std::vector<std::unique_ptr<Function>> functions;
};

} // namespace tilewright::runtime

#endif // TILEWRIGHT_RUNTIME_KERNEL_H
