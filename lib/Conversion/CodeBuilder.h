//===- CodeBuilder.h - Shorthand for one thread's code ----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_CODEBUILDER_H
#define TILEWRIGHT_LIB_CONVERSION_CODEBUILDER_H

#include "tilewright/Layout/BitMatrix.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"

namespace tilewright {

using Values = llvm::SmallVector<mlir::Value>;

/// Builds ops of the LLVM dialect. A null predicate stands for true.
class CodeBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Starts at the end of the function's entry block.
  explicit CodeBuilder(mlir::LLVM::LLVMFuncOp function);

  /// The type that holds one element of a scalar or tile type. An 8-bit float
  /// is held as its bits.
  static mlir::Type lowerElement(mlir::Type type);

  template <typename Op, typename... Arguments>
  mlir::Value make(Arguments &&...arguments) {
    return Op::create(*this, std::forward<Arguments>(arguments)...);
  }

  mlir::Value constant(mlir::TypedAttr value);
  mlir::Value integer(mlir::Type type, int64_t value);
  mlir::Value i32(int64_t value) { return integer(getI32Type(), value); }
  mlir::Value real(mlir::Type type, double value);
  mlir::Value zero(mlir::Type type);

  /// `value` combined with a constant of its type.
  template <typename Op>
  mlir::Value with(mlir::Value value, int64_t operand) {
    return make<Op>(value, integer(value.getType(), operand));
  }
  mlir::Value compare(mlir::LLVM::ICmpPredicate predicate, mlir::Value value,
                      int64_t operand);
  mlir::Value both(mlir::Value left, mlir::Value right);
  mlir::Value select(mlir::Value predicate, mlir::Value ifTrue,
                     mlir::Value ifFalse);
  mlir::Value bitcast(mlir::Value value, mlir::Type type);
  /// Zero-extends or truncates an integer.
  mlir::Value resize(mlir::Value value, unsigned bits);

  /// The i32 `input` under a bit matrix.
  mlir::Value apply(const BitMatrix &matrix, mlir::Value input);
  /// The sum of `weights[i]` over the set bits `i` of the i32 `input`.
  mlir::Value weigh(llvm::ArrayRef<int64_t> weights, mlir::Value input);

  /// The elements' bytes in order, as integers of 32 bits; of 64 if the
  /// elements are that wide, and of fewer if that is all there is.
  Values pack(llvm::ArrayRef<mlir::Value> elements);
  Values unpack(llvm::ArrayRef<mlir::Value> words, mlir::Type element);
  mlir::Value toVector(llvm::ArrayRef<mlir::Value> elements);
  Values fromVector(mlir::Value vector);

  /// `result` is null for an intrinsic that returns nothing.
  mlir::Value intrinsic(llvm::StringRef name, mlir::Type result,
                        mlir::ValueRange operands = {});
  /// Calls a function, and declares it if need be.
  mlir::Value call(llvm::StringRef name, mlir::Type result,
                   mlir::ValueRange operands);

  /// Inline assembly, with a result for each of `outputs`.
  Values assemble(llvm::StringRef text, llvm::StringRef constraints,
                  mlir::TypeRange outputs, mlir::ValueRange operands,
                  bool pure);
  /// A generic pointer to `text`, with a zero byte after it.
  mlir::Value string(llvm::StringRef text);
  /// A generic pointer to room for one `type` on the thread's stack.
  mlir::Value allocate(mlir::Type type);

  /// Runs `body` where `predicate` holds. Elsewhere its results are
  /// `otherwise`, or zeros.
  Values when(mlir::Value predicate, llvm::function_ref<Values()> body,
              llvm::ArrayRef<mlir::Value> otherwise = {});
  /// Runs `body` for the value, from 0 to `count` - 1, that the i32 `index`
  /// has.
  Values dispatch(mlir::Value index, unsigned count,
                  llvm::function_ref<Values(unsigned)> body);
  /// Adds an empty block to the end of the function.
  mlir::Block *addBlock(mlir::TypeRange arguments = {});
  mlir::LLVM::LLVMFuncOp getFunction() const { return function; }

private:
  mlir::LLVM::LLVMFuncOp function;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  llvm::DenseMap<mlir::Type, mlir::Value> stackSlots;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_CODEBUILDER_H
