//===- Matrix.cpp - MFMA and WMMA -----------------------------------------===//
//
// The hardware's A is `rhs`, and its B is `lhs`; lib/Target/AMD.cpp says why.
//===----------------------------------------------------------------------===//

#include "AMDEmitter.h"

using namespace mlir;
using namespace tilewright;
using enum MatrixElement;

/// The words of one operand, in the type that the intrinsic has for them.
static Value getOperand(CodeBuilder &b, const MatrixInstruction &it,
                        ArrayRef<Value> words) {
  StringRef name = it.intrinsic;
  Type element = it.lhsElement == F16    ? b.getF16Type()
                 : name.ends_with(".1k") ? b.getI16Type()
                 : it.lhsElement == BF16 ? b.getBF16Type()
                 : it.lhsElement == F64  ? b.getF64Type()
                 : it.lhsElement == F32 || it.lhsElement == TF32
                     ? Type(b.getF32Type())
                 : words.size() == 2 ? b.getI64Type()
                                     : Type(b.getI32Type());
  auto count = static_cast<int64_t>(
      words.size() * words.front().getType().getIntOrFloatBitWidth() /
      element.getIntOrFloatBitWidth());
  return b.bitcast(b.toVector(words),
                   count == 1 ? element : VectorType::get(count, element));
}

static int64_t getFormat(MatrixElement element) {
  return element == E2M1 ? 4 : element == E5M2 ? 1 : 0;
}

Values AMDEmitter::multiply(const MatrixInstruction &it, Words lhsWords,
                            Words rhsWords, Words accumulators,
                            ArrayRef<MatrixScales> scales) {
  Value zero = b.i32(0), no = flag(false), unchanged = b.zero(b.getI16Type()),
        sums = b.toVector(accumulators);
  Value first = b.i32(getFormat(it.rhsElement)),
        second = b.i32(getFormat(it.lhsElement));
  auto getPart = [&](Words words, int64_t number) {
    size_t size = words.size() / it.repeats;
    return getOperand(b, it, words.slice(number * size, size));
  };
  for (int64_t number = 0; number < it.repeats; ++number) {
    Value left = getPart(rhsWords, number), right = getPart(lhsWords, number);
    Values operands;
    if (StringRef(it.intrinsic).starts_with("mfma.scale")) {
      // LLVM reads two scales that are the constant 0 as no scales at all.
      operands = {left, right, sums, first, second, zero, zero, zero, zero};
      if (!scales.empty())
        llvm::copy(Values{b.i32(scales[1].byte),
                          b.assemble("", "=v,0", zero.getType(), scales[1].word,
                                     /*pure=*/true)[0],
                          b.i32(scales[0].byte), scales[0].word},
                   operands.end() - 4);
    } else if (isCdna()) {
      operands = {left, right, sums, zero, zero, zero};
    } else if (!scales.empty()) {
      operands = {first, left, second,         right, unchanged, sums,
                  zero,  zero, scales[1].word, zero,  zero,      scales[0].word,
                  no,    no};
    } else if (it.lhsElement == S8) {
      operands = {flag(true), left, flag(true), right, sums, no, no, no};
    } else if (getBytes(it.lhsElement) == 1) {
      operands = {left, right, unchanged, sums, no, no};
    } else {
      operands = {no, left, no, right, unchanged, sums, no, no};
    }
    sums = call(it.intrinsic, sums.getType(), operands);
  }
  return b.fromVector(sums);
}
