//===- MmaPlan.cpp - Instructions, warps and buffers for a dot ------------===//

#include "tilewright/Planning/MmaPlan.h"

using namespace llvm;
using namespace tilewright;

BitMatrix tilewright::chooseAccumulatorCtas(const DotShape &dot,
                                            unsigned ctaBits) {
  constexpr int64_t leastShare = 64;
  const Box &box = dot.acc;
  Box share = box;
  BitMatrix ctas;
  while (ctas.size() < ctaBits) {
    std::optional<unsigned> longest;
    for (unsigned axis = 0; axis < box.rank() - (dot.chained ? 1 : 0); ++axis)
      if (isPowerOf2_64(box.extent(axis)) &&
          share.extent(axis) > (axis + 2 < box.rank() ? 1 : leastShare) &&
          (!longest || share.extent(axis) > share.extent(*longest)))
        longest = axis;
    if (longest)
      share = share.withExtent(*longest, share.extent(*longest) / 2);
    ctas.append(longest ? box.point(*longest, share.extent(*longest)) : 0);
  }
  return ctas;
}

bool tilewright::suits(const MatrixInstruction &it, const DotShape &dot,
                       const Target &target, unsigned warpBits) {
  if (it.warpBits() > warpBits || dot.k <= it.k / 2 ||
      (it.isChained && !dot.isFed))
    return false;
  Layout acc = chooseAccumulatorLayout(dot, &it, target, warpBits);
  const Box &box = dot.acc;
  unsigned last = box.rank() - 1;
  // A small one would be faster, unless K is too short for it.
  if (it.isLarge && dot.k > it.k &&
      (box.span(last - 1) < it.m || box.span(last) < it.n ||
       acc.warps().ignoredInputs() ||
       (dot.chained && acc.warps().outputMask() & box.mask(last))))
    return false;
  return canAccumulateIn(it, acc);
}

const MatrixInstruction *tilewright::chooseInstruction(const DotShape &dot,
                                                       MatrixElement lhs,
                                                       MatrixElement rhs,
                                                       const Target &target,
                                                       unsigned warpBits) {
  for (const MatrixInstruction *it : target.matrixInstructions)
    if (it->lhsElement == lhs && it->rhsElement == rhs && !it->scaleBlock &&
        suits(*it, dot, target, warpBits))
      return it;
  return nullptr;
}

/// Each thread takes a block that is as square as it can be, in runs of four
/// columns, since it reads a row or column of the operands for each of its own.
static Layout chooseThreadLayout(const Box &box, const Target &target,
                                 unsigned warpBits) {
  unsigned rows = box.rank() - 2, columns = box.rank() - 1;
  unsigned threadBits = target.laneBits() + warpBits;
  unsigned batchBits = rows ? std::min(box.bits(0), threadBits) : 0;
  unsigned rowBits = 0, columnBits = 0;
  while (batchBits + rowBits + columnBits < std::min(threadBits, box.bits()))
    ++(box.bits(rows) - rowBits > box.bits(columns) - columnBits ? rowBits
                                                                 : columnBits);
  unsigned run = std::min(2U, box.bits(columns) - columnBits);
  SmallVector<Point> order;
  for (unsigned i = 0; i < columnBits; ++i)
    order.push_back(box.point(columns, int64_t{1} << (run + i)));
  for (unsigned i = 0; i < rowBits; ++i)
    order.push_back(box.point(rows, int64_t{1} << i));
  for (unsigned i = 0; i < batchBits; ++i)
    order.push_back(box.point(0, int64_t{1} << i));
  return Layout::deal(box, order, target.laneBits(), warpBits);
}

Layout tilewright::chooseAccumulatorLayout(const DotShape &dot,
                                           const MatrixInstruction *instruction,
                                           const Target &target,
                                           unsigned warpBits) {
  const Box &box = dot.acc;
  if (!instruction)
    return chooseThreadLayout(box, target, warpBits);

  unsigned rows = box.rank() - 2, columns = box.rank() - 1;
  BitMatrix warps = Fragment::place(instruction->acc.warps, box);
  auto getCost = [&](unsigned index) { return dot.isDecoded[index] ? 4 : 1; };
  // How many parts each axis has been cut into.
  int64_t batches = 1, down = 1, across = 1;
  while (warps.size() < warpBits) {
    int64_t height = box.span(rows) / down, width = box.span(columns) / across;
    bool canCutRows = height > instruction->m;
    bool canCutColumns = width > instruction->n;
    if (rows && batches < box.span(0)) {
      warps.append(box.point(0, batches));
      batches *= 2;
    } else if (canCutRows &&
               (dot.chained || instruction->isAsync ||
                height * getCost(0) >= width * getCost(1) || !canCutColumns)) {
      warps.append(box.point(rows, instruction->m * down));
      down *= 2;
    } else if (canCutColumns) {
      // An asynchronous instruction covers adjacent columns. Otherwise warps
      // take turns, which leaves a ragged end to registers.
      warps.append(box.point(
          columns, instruction->isAsync ? width / 2 : instruction->n * across));
      across *= 2;
    } else {
      warps.append(0);
    }
  }
  return {box, Fragment::place(instruction->acc.lanes, box), warps};
}

SharedLayout tilewright::chooseOperandBuffer(const Box &box, unsigned axis,
                                             unsigned elementBytes,
                                             int64_t maxRow) {
  int64_t row = std::min(box.extent(axis) & -box.extent(axis), maxRow);
  return SharedLayout::swizzled(
      box, axis, elementBytes,
      std::clamp<int64_t>(row * elementBytes, 16, 128));
}
