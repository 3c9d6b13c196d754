//===- InterleaveDepth.cpp - The order along K that suits fp4 -------------===//
//
// Expects: scaled dots have been decoded, and swapped.
// Ensures: where an asynchronous instruction multiplies decoded e2m1 by a thin
// right operand, both have their K in another order. Each leaves a remark.
//
// The instruction gives each of four lanes one byte in every four, so all four
// read every word and every scale, and each byte has to be picked out. A sum
// may take K in any order. In this one a lane has a quarter of a run of K, and
// each pair of values lies in the two halves of a word:
//
//     as stored       [run] [lane] [word] [half] [nibble]
//     as multiplied   [run] [word] [nibble] [lane] [half]
//
// That is only a view of the weights. The thin operand passes through
// registers.
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_INTERLEAVEDEPTH
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static constexpr int64_t lanes = 4, halves = 2, nibbles = 4,
                         perWord = halves * nibbles, leastRun = 64,
                         mostRun = 256;

static Value reshape(ImplicitLocOpBuilder &b, Value tile,
                     ArrayRef<int64_t> shape) {
  return tile::ReshapeOp::create(
      b, RankedTensorType::get(shape, getElementTypeOrSelf(tile)), tile);
}

/// Reorders the last axis of `matrix`.
static Value interleave(ImplicitLocOpBuilder &b, Value matrix, int64_t run) {
  ArrayRef<int64_t> shape = tile::getShape(matrix.getType());
  int64_t rows = shape[0], runs = shape[1] / run, words = run / lanes / perWord;
  Value parts = reshape(b, matrix, {rows, runs, lanes, words, halves, nibbles});
  parts = tile::PermuteOp::create(
      b,
      RankedTensorType::get({rows, runs, words, nibbles, lanes, halves},
                            getElementTypeOrSelf(matrix)),
      parts, ArrayRef<int32_t>{0, 1, 3, 5, 2, 4});
  return reshape(b, parts, shape);
}

/// A thread has whole vectors in both orders, and the first lanes go down the
/// rows, which share no bank.
static Layout getPassingLayout(const Box &box, const gpu::Machine &machine) {
  constexpr int64_t leastStep = 32;
  SmallVector<Point> order;
  for (int64_t step = 1; step < box.span(0); step *= 2)
    order.push_back(box.point(0, step));
  for (int64_t step = leastStep; step < box.span(1); step *= 2)
    order.push_back(box.point(1, step));
  return Layout::deal(box, order, machine.target.laneBits(), machine.warpBits);
}

static void interleave(tile::DotOp dot, const gpu::Machine &machine) {
  // With fewer weights to a value, the thin operand's trip costs the gain.
  constexpr int64_t thinness = 8;
  auto decode = dot.getLhs().getDefiningOp<tile::DecodeOp>();
  Box box = gpu::getBox(dot.getType());
  if (!decode || decode.getFormat() != tile::Format::e2m1 ||
      !decode->hasOneUse() || box.rank() != 2 || machine.ctaBits ||
      box.span(1) * thinness > box.span(0))
    return;
  int64_t depth = decode.getType().getDimSize(1),
          run = std::gcd(depth, mostRun);
  std::optional<MatrixElement> element =
      gpu::getMatrixElement(decode.getType(), true);
  const MatrixInstruction *instruction =
      element ? chooseInstruction({box, depth}, *element, *element,
                                  machine.target, machine.warpBits)
              : nullptr;
  if (run < leastRun || !instruction || !instruction->isAsync)
    return;

  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  // The next copies can then start between the reads and the arithmetic.
  if (decode->getBlock() == dot->getBlock())
    decode->moveBefore(dot);
  decode->setAttr(gpu::interleavedAttrName, b.getUnitAttr());
  dot.getLhsMutable().assign(interleave(b, decode, run));
  // An operand from outside a loop is reordered once.
  Value thin = dot.getRhs();
  auto turned = thin.getDefiningOp<tile::PermuteOp>();
  bool isTurned = turned && turned.getOrder()[0] == 1;
  if (isTurned)
    thin = turned.getSource();
  b.setInsertionPointAfterValue(thin);
  thin = interleave(b, isTurned ? thin : tile::transpose(b, b.getLoc(), thin),
                    run);
  thin.getDefiningOp()->setAttr(gpu::interleavedAttrName, b.getUnitAttr());
  thin.getDefiningOp()->setAttr(
      gpu::layoutAttrName,
      gpu::LayoutAttr::get(
          b.getContext(),
          getPassingLayout(gpu::getBox(thin.getType()), machine)));
  dot.getRhsMutable().assign(tile::transpose(b, b.getLoc(), thin));
  if (turned && turned->use_empty())
    turned.erase();
  emitRemark(dot.getLoc(), "this product takes K in another order, so that "
                           "each thread decodes whole words");
}

namespace {
struct InterleaveDepth
    : tilewright::impl::InterleaveDepthBase<InterleaveDepth> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    SmallVector<tile::DotOp> dots;
    getOperation().walk([&](tile::DotOp dot) { dots.push_back(dot); });
    for (tile::DotOp dot : dots)
      interleave(dot, machine->at(dot));
  }
};
} // namespace
