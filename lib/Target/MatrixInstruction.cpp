//===- MatrixInstruction.cpp - A matrix unit's instruction as data --------===//

#include "tilewright/Target/MatrixInstruction.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace tilewright;
using enum MatrixElement;

namespace {
struct ElementFacts {
  StringLiteral name;
  unsigned bytes;
};
constexpr ElementFacts elementFacts[] = {
    {"f16", 2}, {"bf16", 2}, {"tf32", 4}, {"e4m3", 1},  {"e5m2", 1}, {"s8", 1},
    {"f32", 4}, {"s32", 4},  {"e2m1", 1}, {"ue8m0", 1}, {"ue4m3", 1}};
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

/// `mma.sync` and `wgmma` share their fragments: each consumes 32 bytes of K,
/// four lanes hold 16 of them, and `wgmma` stacks four warps along M.
static MatrixInstruction makeNVIDIA(bool warpGroup, MatrixElement lhs,
                                    MatrixElement rhs, MatrixElement acc) {
  int64_t perWord = 4 / getBytes(lhs);
  MatrixInstruction it;
  it.name = formatv("{0}.{1}.{2}.{3}", warpGroup ? "wgmma" : "mma",
                    getName(acc), getName(lhs), getName(rhs));
  it.lhsElement = lhs;
  it.rhsElement = rhs;
  it.accElement = acc;
  it.m = warpGroup ? 64 : 16;
  it.n = warpGroup && lhs == S8 ? 16 : 8;
  it.k = 8 * perWord;
  it.maxN = warpGroup ? 256 : it.n;
  it.isAsync = warpGroup;
  it.transposes = getBytes(lhs) == 2;

  for (int64_t step = 1; step < perWord; step *= 2) {
    it.lhs.elements.push_back({0, step});
    it.rhs.elements.push_back({step, 0});
  }
  it.lhs.elements.append({{8, 0}, {0, 4 * perWord}});
  it.rhs.elements.push_back({4 * perWord, 0});
  it.acc.elements = {{0, 1}, {8, 0}};
  if (it.n == 16)
    it.acc.elements.push_back({0, 8});
  it.lhs.lanes = {{0, perWord}, {0, 2 * perWord}, {1, 0}, {2, 0}, {4, 0}};
  it.rhs.lanes = {{perWord, 0}, {2 * perWord, 0}, {0, 1}, {0, 2}, {0, 4}};
  it.acc.lanes = {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}};
  if (warpGroup)
    it.lhs.warps = it.acc.warps = {{16, 0}, {32, 0}};
  return it;
}

/// Two packed operands have the fragments of bytes. Otherwise a lane holds one
/// word of the packed one, and so the same eight adjacent values of the other:
/// within a block, the order along K is free.
static MatrixInstruction makeScaled(MatrixElement lhs, MatrixElement rhs,
                                    MatrixElement scale) {
  MatrixInstruction it = makeNVIDIA(false, lhs, rhs, F32);
  it.name += ("." + getName(scale)).str();
  it.scaleElement = scale;
  it.scaleBlock = scale == UE8M0 ? 32 : 16;
  it.scaleLanes = {{{8, 0, 1, 2, 4}, {0, 0, 1, 2, 4}}};
  if (lhs == E2M1 && rhs == E2M1) {
    it.k *= 2;
  } else if (lhs == E2M1) {
    it.lhs.elements.pop_back();
    it.rhs.elements.back() = {4, 0};
    it.rhs.lanes[0] = {8, 0};
    it.rhs.lanes[1] = {16, 0};
  } else if (rhs == E2M1) {
    it.rhs.elements.pop_back();
    it.lhs.elements.back() = {0, 4};
    it.lhs.lanes[0] = {0, 8};
    it.lhs.lanes[1] = {0, 16};
  }
  return it;
}

ArrayRef<MatrixInstruction> MatrixInstruction::all() {
  static const std::vector<MatrixInstruction> table = [] {
    std::vector<MatrixInstruction> rows;
    for (bool warpGroup : {true, false}) {
      for (MatrixElement input : {F16, BF16, TF32})
        rows.push_back(makeNVIDIA(warpGroup, input, input, F32));
      rows.push_back(makeNVIDIA(warpGroup, S8, S8, S32));
      for (MatrixElement lhs : {E4M3, E5M2})
        for (MatrixElement rhs : {E4M3, E5M2})
          rows.push_back(makeNVIDIA(warpGroup, lhs, rhs, F32));
    }
    for (MatrixElement lhs : {E4M3, E5M2, E2M1})
      for (MatrixElement rhs : {E4M3, E5M2, E2M1})
        rows.push_back(makeScaled(lhs, rhs, UE8M0));
    rows.push_back(makeScaled(E2M1, E2M1, UE4M3));
    return rows;
  }();
  return table;
}

const MatrixInstruction *MatrixInstruction::find(StringRef name) {
  for (const MatrixInstruction &instruction : all())
    if (instruction.name == name)
      return &instruction;
  return nullptr;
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
  for (int64_t row : instruction.scaleLanes[index]) {
    Point step = row ? scales.point(rows, row) : fragments & -fragments;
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
