//===- MatrixInstruction.cpp - A matrix unit's instruction as data --------===//

#include "tilewright/Target/MatrixInstruction.h"

#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace tilewright;

namespace {
struct ElementFacts {
  StringLiteral name;
  unsigned bytes;
};
constexpr ElementFacts elementFacts[] = {
    {"f16", 2},   {"bf16", 2},     {"tf32", 4},     {"e4m3", 1}, {"e5m2", 1},
    {"s8", 1},    {"f32", 4},      {"s32", 4},      {"e2m1", 1}, {"ue8m0", 1},
    {"ue4m3", 1}, {"e4m3fnuz", 1}, {"e5m2fnuz", 1}, {"f64", 8}};
} // namespace

StringRef tilewright::getName(MatrixElement element) {
  return elementFacts[static_cast<unsigned>(element)].name;
}

unsigned tilewright::getBytes(MatrixElement element) {
  return elementFacts[static_cast<unsigned>(element)].bytes;
}

BitMatrix Fragment::place(ArrayRef<Step> steps, const Box &box) {
  BitMatrix points;
  for (Step step : steps)
    points.append(box.point(box.rank() - 2, step.row) |
                  box.point(box.rank() - 1, step.column));
  return points;
}

Layout tilewright::getOperandLayout(const MatrixInstruction *instruction,
                                    const Layout &acc, const Box &operand,
                                    unsigned index) {
  // K takes the place of N in `lhs`, and of M in `rhs`.
  const Box &box = acc.box();
  Layout layout = acc.gathered(box.mask(box.rank() - 1 - index))
                      .mapped(box.mapTo(operand), operand);
  if (!instruction)
    return layout;
  const Fragment &fragment = index == 0 ? instruction->lhs : instruction->rhs;
  return {operand, Fragment::place(fragment.lanes, operand), layout.warps(),
          layout.ctas()};
}

Layout tilewright::getScaleLayout(const MatrixInstruction &instruction,
                                  const Layout &acc, const Box &scales,
                                  unsigned index) {
  const Box &box = acc.box();
  unsigned rows = box.rank() - 2;
  SmallVector<int32_t> axes =
      to_vector(seq<int32_t>(static_cast<int32_t>(box.rank())));
  if (index == 1)
    std::swap(axes[rows], axes[rows + 1]);
  Layout layout = acc.gathered(box.mask(rows + 1 - index))
                      .mapped(box.mapAxes(scales, axes), scales);
  Point fragments =
      layout.registerMask() & scales.wholeBits() &
      scales.point(rows, -(index ? instruction.n : instruction.m));
  BitMatrix lanes;
  for (const Fragment::Step &lane : instruction.scaleLanes[index]) {
    Point step = lane.row < 0 ? fragments & -fragments
                              : Fragment::place(lane, scales)[0];
    fragments &= ~step;
    lanes.append(step);
  }
  return {scales, lanes, layout.warps(), layout.ctas()};
}

int64_t tilewright::getColumnsPerWarp(const Layout &acc) {
  const Box &box = acc.box();
  unsigned axis = box.rank() - 1;
  int64_t split =
      box.coordinate(acc.warps().outputMask() | acc.ctas().outputMask(), axis) |
      box.span(axis);
  return split & -split;
}

bool tilewright::canAccumulateIn(const MatrixInstruction &instruction,
                                 const Layout &acc) {
  const Box &box = acc.box();
  const Fragment &fragment = instruction.acc;
  BitMatrix warps = Fragment::place(fragment.warps, box);
  Point elements = Fragment::place(fragment.elements, box).outputMask();
  if (acc.lanes() != Fragment::place(fragment.lanes, box) ||
      acc.warps().size() < warps.size() ||
      !std::equal(warps.begin(), warps.end(), acc.warps().begin()) ||
      elements & ~acc.registerMask())
    return false;
  if (!instruction.isAsync)
    return true;
  // Operands in memory cannot wrap round a small tile, and each warp's columns
  // have to be adjacent.
  int64_t columns = getColumnsPerWarp(acc);
  return box.rank() == 2 && box.span(0) >= instruction.m &&
         columns >= instruction.n &&
         box.coordinate(acc.registerMask(), 1) < columns;
}
