//===- TensorMemory.cpp - NVIDIA's tcgen05 --------------------------------===//

#include "MatrixDescriptor.h"
#include "NVIDIAEmitter.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

void NVIDIAEmitter::allocateColumns(SharedAddress note, int64_t columns,
                                    bool isPair) {
  ctaGroup = isPair ? 2 : 1;
  // No other CTA can run beside this one, so ptxas need not spill to make room.
  if (2 * columns > target.tensorColumns) {
    LLVM::LLVMFuncOp function = b.getFunction();
    SmallVector<Attribute> attributes(function.getPassthroughAttr().getValue());
    attributes.push_back(b.getStrArrayAttr({"nvvm.minctasm", "1"}));
    function.setPassthroughAttr(b.getArrayAttr(attributes));
  }
  InlinePtx ptx(b);
  ptx.emit(formatv(
      "tcgen05.alloc.cta_group::{0}.sync.aligned.shared::cta.b32 {1}, {2};\n"
      "tcgen05.relinquish_alloc_permit.cta_group::{0}.sync.aligned;",
      ctaGroup, ptx.address(note), columns));
}

void NVIDIAEmitter::freeColumns(Value address, int64_t columns) {
  InlinePtx ptx(b);
  ptx.emit(formatv("tcgen05.dealloc.cta_group::{0}.sync.aligned.b32 {1}, {2};",
                   ctaGroup, ptx.input(address), columns));
}

void NVIDIAEmitter::fenceTensors(bool isBefore) {
  InlinePtx(b).emit(formatv("tcgen05.fence::{0}_thread_sync;",
                            isBefore ? "before" : "after"));
}

/// An access's shape, and its address.
static std::pair<std::string, std::string> spellRun(const TensorCells &cells,
                                                    StringRef address,
                                                    int64_t column,
                                                    int64_t length) {
  return {formatv("sync.aligned.{0}.x{1}.b32",
                  cells.secondHalf ? "16x32bx2" : "32x32b", length),
          formatv("[{0} + {1}]{2}", address, column,
                  cells.secondHalf ? ", " + std::to_string(*cells.secondHalf)
                                   : "")};
}

/// The wait is part of the same assembly, so nothing can use a register early.
Values NVIDIAEmitter::loadCells(const TensorCells &cells) {
  int64_t total = 0, first = 0;
  for (auto [column, length] : cells.runs)
    total += length;
  InlinePtx ptx(b);
  ptx.setOutputs(Values(total, b.i32(0)), /*tied=*/false);
  std::string text, address = ptx.input(cells.address);
  for (auto [column, length] : cells.runs) {
    auto [shape, where] = spellRun(cells, address, column, length);
    text += formatv("tcgen05.ld.{0} {1}, {2};\n", shape,
                    InlinePtx::outputs(first, length), where);
    first += length;
  }
  return ptx.emit(text + "tcgen05.wait::ld.sync.aligned;");
}

void NVIDIAEmitter::storeCells(const TensorCells &cells, Words words) {
  InlinePtx ptx(b);
  std::string text, address = ptx.input(cells.address);
  for (auto [column, length] : cells.runs) {
    auto [shape, where] = spellRun(cells, address, column, length);
    text += formatv("tcgen05.st.{0} {1}, {2};\n", shape, where,
                    ptx.inputs(words.take_front(length)));
    words = words.drop_front(length);
  }
  ptx.emit(text + "tcgen05.wait::st.sync.aligned;");
}

void NVIDIAEmitter::copyToCells(Value address, const MatrixView &source,
                                bool areScales,
                                ArrayRef<std::pair<int64_t, int64_t>> steps) {
  InlinePtx ptx(b);
  MatrixDescriptor matrix(b, ptx, source, target);
  std::string text = ("{\n" + MatrixDescriptor::registers).str(),
              cells = ptx.input(address);
  for (auto [column, offset] : steps) {
    text += matrix.define("rhs", offset);
    text +=
        formatv("tcgen05.cp.cta_group::{0}.{1} [{2} + {3}], rhs;\n", ctaGroup,
                areScales ? "32x128b.warpx4" : "128x256b", cells, column);
  }
  ptx.emit(text + "}");
}

static std::string spellKind(const TensorMma &mma) {
  switch (mma.scalesPerStep) {
  case 1:
    return "mxf8f6f4.block_scale.block32";
  case 2:
    return "mxf4.block_scale.block32";
  case 4:
    return "mxf4nvf4.block_scale.block16";
  default:
    Type input = mma.lhsElement;
    return input.isInteger()   ? "i8"
           : input.isF32()     ? "tf32"
           : input.isFloat(16) ? "f16"
                               : "f8f6f4";
  }
}

/// The numbers of the types depend on the kind.
static int64_t encodeInput(const TensorMma &mma, Type element) {
  if (element.isInteger())
    return mma.scalesPerStep == 1 ? 5 : 1;
  if (element.isF32())
    return 2;
  return isa<BFloat16Type, Float8E5M2Type>(element) ? 1 : 0;
}

static int64_t encodeInstruction(const TensorMma &mma,
                                 const TensorMma::Step &step,
                                 int64_t ctaGroup) {
  int64_t bits = encodeInput(mma, mma.lhsElement) << 7 |
                 encodeInput(mma, mma.rhsElement) << 10 |
                 (mma.lhs.isContiguousAlongK ? 0 : 1) << 15 |
                 (mma.rhs.isContiguousAlongK ? 0 : 1) << 16 |
                 step.columns / 8 << 17 | mma.rows * ctaGroup / 16 << 24;
  if (mma.scalesPerStep)
    return bits | step.firstScale << 4 | step.firstScale << 29 |
           (mma.scaleElement.isInteger() ? 1 : 0) << 23;
  return bits | (mma.accElement.isF16()   ? 0
                 : mma.accElement.isF32() ? 1
                                          : 2)
                    << 4;
}

void NVIDIAEmitter::multiplyInCells(const TensorMma &mma) {
  InlinePtx ptx(b);
  std::optional<MatrixDescriptor> lhs;
  std::string lhsCells, lhsScales, rhsScales;
  if (mma.isLhsInTensorMemory)
    lhsCells = ptx.input(mma.lhs.start);
  else
    lhs.emplace(b, ptx, mma.lhs, target);
  MatrixDescriptor rhs(b, ptx, mma.rhs, target);
  if (mma.scalesPerStep) {
    lhsScales = ptx.input(mma.lhsScales);
    rhsScales = ptx.input(mma.rhsScales);
  }
  std::string acc = ptx.input(mma.acc),
              first = mma.accumulates ? ptx.input(mma.accumulates) : "yes";
  std::string text = ("{\n" + MatrixDescriptor::registers +
                      ".reg .pred yes;\nsetp.eq.u32 yes, 0, 0;\n")
                         .str();
  auto spellCells = [](StringRef address, int64_t column) -> std::string {
    return formatv("[{0} + {1}], ", address, column);
  };
  for (const TensorMma::Step &step : mma.steps) {
    if (lhs)
      text += lhs->define("lhs", step.lhs);
    text += rhs.define("rhs", step.rhs);
    text += formatv("tcgen05.mma.cta_group::{0}.kind::{1} {2}{3}rhs, {4:x}, ",
                    ctaGroup, spellKind(mma), spellCells(acc, step.acc),
                    lhs ? "lhs, " : spellCells(lhsCells, step.lhs),
                    encodeInstruction(mma, step, ctaGroup));
    if (mma.scalesPerStep)
      text += spellCells(lhsScales, step.lhsScales) +
              spellCells(rhsScales, step.rhsScales);
    text += (step.isFirst ? first : "yes") + ";\n";
  }
  ptx.emit(text + "}");
}

void NVIDIAEmitter::arriveAfterTensors(SharedAddress barrier, Value receivers) {
  InlinePtx ptx(b);
  std::string text = formatv(
      "tcgen05.commit.cta_group::{0}.mbarrier::arrive::one.shared::cluster{1}."
      "b64 {2}",
      ctaGroup, receivers ? ".multicast::cluster" : "", ptx.address(barrier));
  ptx.emit(text + (receivers ? ", " + ptx.input(receivers) : "") + ";");
}
