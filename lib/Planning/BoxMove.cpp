//===- BoxMove.cpp - Copies by a mover ------------------------------------===//
//
// The mover packs a box row by row, and leaves a gap after each interval,
// counted from the instruction's own address.
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/BoxMove.h"

using namespace mlir;
using namespace tilewright;

static constexpr int64_t wordBytes = 4, longestSide = UINT16_MAX,
                         longestInterval = 1024, longestGap = 512;

static bool isRowMajor(const SharedLayout &layout) {
  const Box &box = layout.box();
  SharedLayout::Gaps gaps = layout.gaps();
  int64_t stride = 1;
  for (unsigned axis = box.rank(); axis-- > 0; stride *= box.extent(axis))
    for (int64_t step = 1; step < box.extent(axis); step *= 2)
      if (int64_t dense = step * stride;
          layout.offsetOf(axis, step).total() !=
          dense + dense / gaps.interval * gaps.amount)
        return false;
  return true;
}

llvm::Expected<BoxMove> tilewright::planBoxMove(gpu::BufferType buffer,
                                                bool isStore,
                                                unsigned warpBits) {
  const SharedLayout &layout = buffer.getLayout();
  const Box &box = layout.box();
  SharedLayout::Gaps gaps = layout.gaps();
  int64_t bytes = tile::getElementBytes(buffer.getElementType());
  if (!isRowMajor(layout) || box.shape().back() * bytes % wordBytes ||
      *llvm::max_element(box.shape()) > longestSide)
    return llvm::createStringError(
        "TDM moves only a buffer in row-major order with no swizzle, whose "
        "rows are multiples of 4 bytes and whose extents are below 65536");
  BoxMove move{llvm::to_vector<5>(box.shape())};
  if (gaps.amount && isStore) {
    // A store does not pad. It takes each gap for columns past the array's end.
    move.part.back() += gaps.amount;
    if (gaps.interval != box.shape().back() ||
        gaps.amount * bytes % wordBytes || move.part.back() > longestSide)
      return llvm::createStringError(
          "TDM stores from a padded buffer only if each row is followed by "
          "its one gap, of a multiple of 4 bytes");
  } else if (gaps.amount) {
    move.intervalBytes = gaps.interval * bytes;
    move.gapBytes = gaps.amount * bytes;
    // The least interval goes only with the least gap.
    if (move.intervalBytes < 2 * wordBytes ||
        move.intervalBytes > longestInterval || move.gapBytes % wordBytes ||
        move.gapBytes > longestGap ||
        (move.intervalBytes == 2 * wordBytes) != (move.gapBytes == wordBytes))
      return llvm::createStringError(
          "TDM pads by 8 to 512 bytes, in steps of 4, after each 16 to 1024");
  }
  while (move.axis + 1 < box.rank() && box.extent(move.axis) == 1)
    ++move.axis;
  int64_t unit = gaps.amount ? gaps.interval * bytes : wordBytes;
  while (move.parts < int64_t{1} << warpBits && move.part[move.axis] % 2 == 0 &&
         box.numElements() * bytes / move.parts % (2 * unit) == 0) {
    move.parts *= 2;
    move.part[move.axis] /= 2;
  }
  move.partBytes = layout.size() * bytes / move.parts;
  return move;
}

unsigned tilewright::countFlatAxes(gpu::MakeMapOp map,
                                   ArrayRef<int64_t> shape) {
  while (shape.size() > 1 && shape.front() == 1)
    shape = shape.drop_front();
  return map.getShape().size() - shape.size();
}
