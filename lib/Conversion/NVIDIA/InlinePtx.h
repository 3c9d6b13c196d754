//===- InlinePtx.h - A piece of inline PTX ----------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_NVIDIA_INLINEPTX_H
#define TILEWRIGHT_LIB_CONVERSION_NVIDIA_INLINEPTX_H

#include "../Emitter.h"

namespace tilewright {

/// Collects operands and gives their spellings. All outputs come first.
class InlinePtx {
public:
  explicit InlinePtx(CodeBuilder &builder) : b(builder) {}

  /// Declares outputs of the types of `values`. With `tied`, they start as
  /// them.
  void setOutputs(llvm::ArrayRef<mlir::Value> values, bool tied);
  /// `{$2, $3}`, for `count` outputs from `first` on.
  static std::string outputs(size_t first, size_t count);

  std::string input(mlir::Value value);
  std::string inputs(llvm::ArrayRef<mlir::Value> values);
  /// `[$1 + 16]`.
  std::string address(SharedAddress address);
  /// `@$3 `, or nothing for a null predicate.
  std::string guard(mlir::Value predicate);

  /// Emits `text`, which stays in order with all that touches memory.
  Values emit(const llvm::Twine &text) { return emit(text, false); }
  /// Emits `text`, whose outputs depend on its inputs alone.
  Values emitPure(const llvm::Twine &text) { return emit(text, true); }

private:
  Values emit(const llvm::Twine &text, bool pure);

  CodeBuilder &b;
  llvm::SmallVector<mlir::Type> results;
  Values operands;
  llvm::SmallVector<std::string> constraints;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_NVIDIA_INLINEPTX_H
