//===- GlobalCopy.cpp - Moves between registers and global memory ---------===//

#include "tilewright/Planning/GlobalCopy.h"

#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace tilewright;

BitMatrix tilewright::getContiguousBits(const Box &box,
                                        const GlobalAccess &access) {
  return BitMatrix::spread(box.point(access.axis, access.width - 1));
}

BitMatrix tilewright::getCommonBits(const Box &box, const GlobalAccess &access,
                                    const SharedLayout &buffer) {
  BitMatrix global = getContiguousBits(box, access);
  BitMatrix shared = buffer.contiguousBits(box);
  return ArrayRef(global.begin(), mismatch(global, shared).first);
}

BitMatrix tilewright::getVectorBits(const Layout &layout,
                                    const BitMatrix &contiguous,
                                    unsigned elementBytes,
                                    const Target &target) {
  BitMatrix vector;
  for (Point bit : contiguous) {
    if (!(bit & layout.registerMask()) ||
        elementBytes << vector.size() >= target.vectorBytes)
      break;
    vector.append(bit);
  }
  return vector;
}

/// Only the two ends of what a warp moves of a shifted row go element by
/// element. So its registers take up to this many bits before the next warp.
static constexpr unsigned shiftedRepeatBits = 3;

Layout tilewright::getCoalescedLayout(const Box &box,
                                      const GlobalAccess &access,
                                      const Target &target, unsigned warpBits,
                                      bool shareWork) {
  int64_t width = access.width;
  if (shareWork)
    width = std::clamp<int64_t>(
        (int64_t{1} << box.bits()) >> (target.laneBits() + warpBits), 1, width);

  SmallVector<unsigned, 4> axes = {access.axis};
  for (unsigned axis = box.rank(); axis-- > 0;)
    if (axis != access.axis)
      axes.push_back(axis);

  // A thread that moves along a bit at which the extent is ragged has holes,
  // while a register that does is simply never emitted. So threads take ragged
  // bits last, unless they are needed to fill a cache line.
  SmallVector<Point> order, ragged;
  for (unsigned axis : axes) {
    bool first = axis == access.axis;
    for (int64_t step = first ? width : 1; step < box.span(axis); step *= 2) {
      bool fillsLine =
          first && step * access.elementBytes < target.cacheLineBytes;
      (fillsLine || box.point(axis, step) & box.wholeBits() ? order : ragged)
          .push_back(box.point(axis, step));
    }
  }
  order.append(ragged);
  size_t threadBits = target.laneBits() + warpBits;
  if (access.shifted && order.size() > threadBits) {
    auto *warps = order.begin() + target.laneBits();
    order.erase(warps, warps + std::min<size_t>(shiftedRepeatBits,
                                                order.size() - threadBits));
  }
  return Layout::deal(box, order, target.laneBits(), warpBits);
}

BitMatrix tilewright::chooseCtas(const Box &box, const GlobalAccess &access,
                                 const Target &target, unsigned warpBits,
                                 unsigned ctaBits) {
  SmallVector<Point> order;
  for (unsigned axis = 0; axis < box.rank(); ++axis)
    for (int64_t step = box.span(axis) / 2; step && axis != access.axis;
         step /= 2)
      if (box.point(axis, step) & box.wholeBits())
        order.push_back(box.point(axis, step));
  int64_t span = box.span(access.axis);
  int64_t turn =
      std::min(span, int64_t{access.width}
                         << (target.laneBits() + warpBits +
                             (access.shifted ? shiftedRepeatBits : 0)));
  for (int64_t step = turn; step < span; step *= 2)
    order.push_back(box.point(access.axis, step));
  for (int64_t step = turn / 2;
       step * access.elementBytes >= target.cacheLineBytes; step /= 2)
    order.push_back(box.point(access.axis, step));
  order.resize(ctaBits);
  return {order};
}

int64_t tilewright::getGlobalCopyCost(const Layout &layout,
                                      const GlobalAccess &access,
                                      const Target &target, bool isStore) {
  constexpr int64_t sectorBytes = 32;
  const Box &box = layout.box();
  Point repeated = access.getRepeatedBits(box);
  BitMatrix vector = getVectorBits(layout, getContiguousBits(box, access),
                                   access.elementBytes, target);
  int64_t cost = layout.numRegisters() >>
                 (vector.size() + popcount(repeated & layout.registerMask()));
  auto getBitsWithin = [&](int64_t bytes) {
    return box.point(access.axis,
                     std::min<int64_t>({access.run, bytes / access.elementBytes,
                                        box.span(access.axis)}) -
                         1);
  };
  for (Point lane : layout.lanes())
    if (lane & ~(getBitsWithin(target.cacheLineBytes) | repeated))
      cost *= 2;
  Point written = vector.outputMask() | layout.lanes().outputMask();
  return isStore && getBitsWithin(sectorBytes) & ~written ? 2 * cost : cost;
}
