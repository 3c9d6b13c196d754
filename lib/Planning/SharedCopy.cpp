//===- SharedCopy.cpp - Moves between registers and shared memory ---------===//
//
// A buffer is read in units: the 16 bytes that one lane's vector, or one row of
// a matrix instruction, covers. An instruction applies if the coordinate bits
// that it needs inside a unit are those that the buffer keeps contiguous.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/SharedCopy.h"
#include "tilewright/Planning/GlobalCopy.h"

#include "llvm/ADT/SmallSet.h"
#include "llvm/Support/MathExtras.h"

#include <bit>

using namespace llvm;
using namespace tilewright;

static constexpr unsigned wordBytes = 4;
/// A barrier, in passes over the banks.
static constexpr int64_t barrierCost = 32;

static Point lowestBit(Point mask) { return mask & -mask; }

/// The steps between the lanes that the banks serve together.
static BitMatrix getPhase(const SharedCopy &copy, unsigned elementBytes,
                          Direction direction, const Target &target) {
  unsigned bytes = copy.kind == SharedCopy::Matrices ||
                           copy.kind == SharedCopy::TransposedMatrices
                       ? target.vectorBytes
                       : elementBytes << copy.elements.size();
  unsigned adjacent = std::min<unsigned>(
      target.warpSize, target.banks * wordBytes / std::max(bytes, wordBytes));
  return copy.addressLanes.after(BitMatrix::spread(
      direction != Direction::Store && bytes == target.vectorBytes
          ? target.phaseLanes
          : adjacent - 1));
}

static void setCost(SharedCopy &copy, const Layout &layout,
                    const SharedLayout &buffer, unsigned elementBytes,
                    Direction direction, const Target &target) {
  SmallSet<int64_t, 32> words;
  SmallVector<int64_t, 64> perBank(target.banks);
  BitMatrix phase = getPhase(copy, elementBytes, direction, target);
  for (unsigned lane = 0; lane < 1U << phase.size(); ++lane) {
    Point point = phase.apply(lane);
    int64_t word =
        buffer.offsetOf(layout.box(), point).total() * elementBytes / wordBytes;
    if (words.insert(word).second)
      ++perBank[word % target.banks];
  }
  int64_t phases =
      std::max(1U, (elementBytes << copy.elements.size()) / wordBytes);
  copy.ways = *max_element(perBank);
  copy.cost = (layout.numRegisters() >> copy.elements.size()) *
              (1 + phases * copy.ways);
}

/// `ldmatrix` and `stmatrix`. Four lanes share a row of 16 bytes, and a warp's
/// eight groups of four take a row each; transposed, rows and columns of 16-bit
/// elements trade places. One instruction moves up to four such matrices.
static std::optional<SharedCopy>
planMatrices(const Layout &layout, const SharedLayout &buffer,
             unsigned elementBytes, bool transposed, bool isUsedTransposed) {
  const Box &box = layout.box();
  const BitMatrix &lanes = layout.lanes();
  BitMatrix unit = buffer.contiguousBits(box);
  if (elementBytes > wordBytes || unit.size() < Log2_32(16 / elementBytes))
    return std::nullopt;

  // Lanes cannot opt out, so no instruction may cross the window's edge.
  Point whole = buffer.box().mapTo(box).apply(buffer.box().wholeBits());
  Point free = layout.registerMask() & whole;
  if (lanes.outputMask() & ~whole)
    return std::nullopt;

  SharedCopy copy;
  if (transposed) {
    if (elementBytes != 2 || !free ||
        !std::equal(lanes.begin() + 2, lanes.end(), unit.begin()))
      return std::nullopt;
    Point pair = free & lanes[0] >> 1 ? lanes[0] >> 1 : lowestBit(free);
    copy = {SharedCopy::TransposedMatrices, {pair}, {pair, lanes[0], lanes[1]}};
  } else {
    unsigned inWord = Log2_32(wordBytes / elementBytes);
    BitMatrix word(ArrayRef(unit.begin(), inWord));
    if (word.outputMask() & ~free || unit[inWord] != lanes[0] ||
        unit[inWord + 1] != lanes[1])
      return std::nullopt;
    copy = {SharedCopy::Matrices, word, {lanes[2], lanes[3], lanes[4]}};
  }

  // Down, then across is the order in which matrix instructions take their
  // registers, which spares the assembler some moves.
  free &= ~copy.elements.outputMask();
  for (unsigned fromEnd : {2 - isUsedTransposed, 1 + isUsedTransposed}) {
    Point along = box.rank() >= fromEnd ? box.mask(box.rank() - fromEnd) : 0;
    Point bit = lowestBit(free & along ? free & along : free);
    copy.addressLanes.append(bit);
    if (bit)
      copy.elements.append(bit);
    free &= ~bit;
  }
  return copy;
}

static std::optional<SharedCopy> planTransposing(const Layout &layout,
                                                 const SharedLayout &buffer,
                                                 const TransposingLoad &load) {
  const Box &box = layout.box();
  const BitMatrix &lanes = layout.lanes();
  BitMatrix unit = buffer.contiguousBits(box);
  // Lanes cannot opt out here either.
  Point whole = buffer.box().mapTo(box).apply(buffer.box().wholeBits());
  if (unit.size() < load.runBits || lanes.outputMask() & ~whole ||
      !std::equal(lanes.begin(), lanes.begin() + load.runBits, unit.begin()))
    return std::nullopt;
  Point free = layout.registerMask() & whole,
        across = ~box.mask(box.axisOf(unit[0]));
  SharedCopy copy{load.elementBytes == 1 ? SharedCopy::TransposedBytes
                                         : SharedCopy::TransposedHalves};
  for (int bit : load.readers) {
    if (bit >= 0) {
      copy.addressLanes.append(lanes[bit]);
      continue;
    }
    Point step = lowestBit(free & across ? free & across : free);
    if (!step)
      return std::nullopt;
    free &= ~step;
    copy.elements.append(step);
    copy.addressLanes.append(step);
  }
  return copy;
}

SharedCopy tilewright::planSharedCopy(const Layout &layout,
                                      const SharedLayout &buffer,
                                      unsigned elementBytes,
                                      Direction direction, const Target &target,
                                      bool isUsedTransposed) {
  SharedCopy best{SharedCopy::Vector,
                  getVectorBits(layout, buffer.contiguousBits(layout.box()),
                                elementBytes, target),
                  layout.lanes()};
  setCost(best, layout, buffer, elementBytes, direction, target);
  auto consider = [&](std::optional<SharedCopy> copy) {
    if (!copy)
      return;
    setCost(*copy, layout, buffer, elementBytes, direction, target);
    if (copy->cost < best.cost)
      best = *copy;
  };
  if (direction == Direction::Load
          ? target.loadsMatrices
          : direction == Direction::Store && target.storesMatrices &&
                !layout.lanes().ignoredInputs())
    for (bool transposed : {false, true})
      consider(planMatrices(layout, buffer, elementBytes, transposed,
                            isUsedTransposed));
  for (const TransposingLoad &load : target.transposingLoads)
    if (direction == Direction::Load && load.elementBytes == elementBytes)
      consider(planTransposing(layout, buffer, load));
  return best;
}

static BitMatrix getPhase(const Layout &layout, const SharedLayout &buffer,
                          unsigned elementBytes, Direction direction,
                          const Target &target) {
  return getPhase(
      planSharedCopy(layout, buffer, elementBytes, direction, target),
      elementBytes, direction, target);
}

Layout tilewright::searchLayouts(const Box &box, const SharedLayout &buffer,
                                 unsigned elementBytes, const Target &target,
                                 unsigned warpBits, unsigned ctaBits,
                                 function_ref<int64_t(const Layout &)> price) {
  BitMatrix contiguous = buffer.contiguousBits(box);
  unsigned axis =
      contiguous.size() ? box.axisOf(contiguous[0]) : box.rank() - 1;
  auto width = static_cast<unsigned>(
      std::min<int64_t>(target.vectorBytes / elementBytes, box.span(axis)));
  BitMatrix ctas = buffer.ctasIn(box, ctaBits);
  Layout best = getCoalescedLayout(box.squeezed(ctas.outputMask()),
                                   {axis, width, width, elementBytes}, target,
                                   warpBits, /*shareWork=*/true)
                    .inCluster(box, ctas);
  int64_t lowest = price(best);
  for (bool improved = true; std::exchange(improved, false);) {
    const Layout start = best;
    for (Point taken :
         BitMatrix::spread(start.threads().outputMask() & ~ctas.outputMask())) {
      for (Point other : BitMatrix::spread(box.mask() & ~ctas.outputMask())) {
        BitMatrix trade = BitMatrix::identity(box.bits());
        std::swap(trade[Log2_32(taken)], trade[Log2_32(other)]);
        Layout trial = start.mapped(trade, box);
        if (int64_t cost = price(trial); cost < lowest) {
          lowest = cost;
          best = trial;
          improved = true;
        }
      }
    }
  }
  return best;
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

/// Halves the tile until it fits. Cutting between registers costs nothing, and
/// cutting between warps idles whole warps, so lanes are cut last. It never
/// cuts between the CTAs that store.
static Box chooseWindow(const Layout &from, const Layout &to,
                        int64_t maxElements) {
  const Box &box = from.box();
  Box window = box;
  Point ctas = from.ctas().outputMask();
  while (window.numElements() >> std::popcount(ctas) >
         std::max<int64_t>(maxElements, 1)) {
    auto merit = [&](unsigned axis) {
      Point bit = box.point(axis, window.span(axis) / 2);
      if (!(bit & ~ctas))
        return 0;
      int score = 1;
      for (const Layout *layout : {&from, &to})
        score += bit & layout->registerMask()         ? 4
                 : bit & layout->warps().outputMask() ? 3
                                                      : 0;
      return score;
    };
    unsigned best = 0;
    for (unsigned axis = 1; axis < box.rank(); ++axis)
      if (merit(axis) > merit(best))
        best = axis;
    if (merit(best) == 0)
      break;
    window = window.withExtent(best, window.span(best) / 2);
  }
  return window;
}

/// Appends the bits of `more` that `bits` lacks, until it has `limit`.
static void extend(BitMatrix &bits, const BitMatrix &more, unsigned limit) {
  for (Point bit : more)
    if (bit && !(bit & bits.outputMask()) && bits.size() < limit)
      bits.append(bit);
}

/// The units that suit one side or both: its vectors, or its matrices' rows.
static SmallVector<BitMatrix> getUnitCandidates(const Layout &from,
                                                const Layout &to,
                                                unsigned elementBytes,
                                                const Target &target) {
  unsigned unitBits = Log2_32(target.vectorBytes / elementBytes);
  unsigned wordBits = Log2_32(std::max(1U, wordBytes / elementBytes));
  // A ragged bit in a unit would round the buffer up to it.
  Point whole = from.box().wholeBits();
  BitMatrix common =
      BitMatrix::spread(from.registerMask() & to.registerMask() & whole);
  SmallVector<BitMatrix> candidates;
  auto propose = [&](std::initializer_list<BitMatrix> parts) {
    BitMatrix unit;
    for (const BitMatrix &part : parts)
      extend(unit, part, unitBits);
    extend(unit, BitMatrix::identity(from.box().bits()), unitBits);
    if (!is_contained(candidates, unit))
      candidates.push_back(unit);
  };
  for (const Layout *side : {&to, &from}) {
    const BitMatrix &lanes = side->lanes();
    BitMatrix own = BitMatrix::spread(side->registerMask() & whole), word;
    extend(word, common, wordBits);
    extend(word, own, wordBits);
    propose({common, own, lanes});
    propose({word, lanes});
    propose({BitMatrix(ArrayRef(lanes.begin() + 2, lanes.end()))});
  }
  return candidates;
}

/// Lays out a buffer so that the units that either side touches in one phase
/// fall in different banks. The store's bits choose the banks, and each bit of
/// the load that is not among them flips a bank bit that the load leaves idle.
static SharedLayout deriveSwizzle(const Layout &from, const Layout &to,
                                  const BitMatrix &unit, unsigned elementBytes,
                                  const Target &target) {
  const Box &box = from.box();
  SharedLayout plain = SharedLayout::startingWith(box, unit);
  BitMatrix stored =
      getPhase(from, plain, elementBytes, Direction::Store, target);
  BitMatrix loaded = getPhase(to, plain, elementBytes, Direction::Load, target);
  BitMatrix points = unit;
  for (const BitMatrix &more :
       {stored, loaded, BitMatrix::identity(box.bits())})
    extend(points, more, Log2_32(target.banks * wordBytes / elementBytes));
  Point placed = points.outputMask();
  Point idle = placed & ~unit.outputMask() & ~loaded.outputMask();
  for (Point bit : BitMatrix::spread(loaded.outputMask() & ~placed)) {
    points.append(bit | lowestBit(idle));
    idle &= idle - 1;
  }
  return SharedLayout::startingWith(box, points);
}

Conversion tilewright::planConversion(const Layout &from, const Layout &to,
                                      unsigned elementBytes,
                                      int64_t scratchBytes,
                                      const Target &target) {
  const Box &box = from.box();
  Box window = chooseWindow(from, to, scratchBytes / elementBytes);
  BitMatrix ctas = box.mapTo(window).after(from.ctas());
  Layout stored =
      from.mapped(box.mapTo(window), window).squeezed(ctas.outputMask());
  Layout loaded =
      to.mapped(box.mapTo(window), window).squeezed(ctas.outputMask());

  Conversion conversion;
  int64_t lowest = std::numeric_limits<int64_t>::max();
  for (const BitMatrix &unit :
       getUnitCandidates(stored, loaded, elementBytes, target)) {
    SharedLayout buffer =
        deriveSwizzle(stored, loaded, unit, elementBytes, target);
    int64_t cost =
        planSharedCopy(stored, buffer, elementBytes, Direction::Store, target)
            .cost +
        planSharedCopy(loaded, buffer, elementBytes, Direction::Load, target)
            .cost;
    if (cost < lowest) {
      lowest = cost;
      conversion.buffer = buffer.inCluster(window, ctas);
    }
  }

  BitMatrix rounds = BitMatrix::spread(box.mapTo(window).ignoredInputs());
  for (uint32_t round = 0; round < 1U << rounds.size(); ++round) {
    Point origin = rounds.apply(round);
    if (!box.isLive(origin))
      continue;
    auto &coordinates = conversion.origins.emplace_back();
    for (unsigned axis = 0; axis < box.rank(); ++axis)
      coordinates.push_back(box.coordinate(origin, axis));
  }
  return conversion;
}

int64_t tilewright::getConversionCost(const Layout &from, const Layout &to,
                                      unsigned elementBytes,
                                      const Target &target) {
  int64_t bytes = int64_t{from.numRegisters() + to.numRegisters()} *
                  elementBytes * target.warpSize;
  constexpr int64_t slowerAcrossCtas = 8;
  bool isRemote = any_of(zip(from.ctas(), to.ctas()), [](auto steps) {
    return std::get<0>(steps) && std::get<0>(steps) != std::get<1>(steps);
  });
  return (barrierCost + bytes / (int64_t{target.banks} * wordBytes)) *
         (isRemote ? slowerAcrossCtas : 1);
}

//===----------------------------------------------------------------------===//
// Buffers that are filled from global memory
//===----------------------------------------------------------------------===//

static SharedLayout padRows(const Layout &reader, unsigned axis,
                            unsigned elementBytes, const Target &target) {
  constexpr int64_t longestIntervalBytes = 1024;
  int64_t unit = target.vectorBytes / elementBytes,
          bankRow = target.banks * wordBytes / elementBytes;
  const SharedLayout dense = SharedLayout::inRows(reader.box(), axis, unit);
  int64_t row = dense.box().extent(axis);
  int64_t interval =
      std::clamp(row & -row, bankRow, longestIntervalBytes / elementBytes);
  auto price = [&](const SharedLayout &buffer) {
    return planSharedCopy(reader, buffer, elementBytes, Direction::Load, target)
        .cost;
  };
  SharedLayout best = dense;
  for (int64_t amount = unit; amount < bankRow; amount *= 2)
    if (SharedLayout::Gaps gaps{interval, amount};
        dense.canHave(gaps) && price(dense.with(gaps)) < price(best))
      best = dense.with(gaps);
  return best;
}

/// The start of a row along `axis`, as far as it stays inside the banks.
static BitMatrix startRow(const Box &box, unsigned axis, unsigned elementBytes,
                          const Target &target) {
  int64_t row = std::clamp<int64_t>(box.extent(axis) & -box.extent(axis),
                                    target.vectorBytes / elementBytes,
                                    target.banks * wordBytes / elementBytes);
  return BitMatrix::spread(box.point(axis, row - 1));
}

/// Each bit of the reader's phase that lies above the banks flips one of theirs
/// that the phase leaves idle.
static SharedLayout swizzleRows(const Layout &reader, unsigned axis,
                                unsigned elementBytes, const Target &target) {
  const Box &box = reader.box();
  unsigned unitBits = Log2_32(target.vectorBytes / elementBytes),
           bankBits = Log2_32(target.banks * wordBytes / elementBytes);
  BitMatrix points = startRow(box, axis, elementBytes, target);
  for (Point bits : {box.mask() & ~box.mask(axis), box.mask(axis)})
    extend(points, BitMatrix::spread(bits), unitBits + target.laneBits());
  Point phase = getPhase(reader, SharedLayout::startingWith(box, points),
                         elementBytes, Direction::Load, target)
                    .outputMask();
  extend(points, BitMatrix::spread(phase), Box::maxBits);
  Point idle = 0;
  for (unsigned i = unitBits; i < points.size(); ++i) {
    if (i < bankBits) {
      idle |= points[i] & ~phase;
    } else if (points[i] & phase) {
      points[i] |= lowestBit(idle);
      idle &= idle - 1;
    }
  }
  return SharedLayout::startingWith(box, points);
}

/// For a warp whose lanes land side by side, which makes a swizzle dear. The
/// rows of one phase go to different copies, and a gap follows each copy.
static std::optional<SharedLayout> dealRows(const Layout &reader, unsigned axis,
                                            unsigned elementBytes,
                                            const SharedLayout &swizzled,
                                            const Target &target) {
  const Box &box = reader.box();
  unsigned unitBits = Log2_32(target.vectorBytes / elementBytes),
           bankBits = Log2_32(target.banks * wordBytes / elementBytes),
           copyBits = unitBits + target.laneBits();
  Point phase =
            getPhase(reader, swizzled, elementBytes, Direction::Load, target)
                .outputMask(),
        others = box.wholeBits() & ~phase;
  BitMatrix points = startRow(box, axis, elementBytes, target);
  extend(points, BitMatrix::spread(phase), bankBits);
  for (Point bits : {others & box.mask(axis), others})
    extend(points, BitMatrix::spread(bits), copyBits);
  if (points.size() < copyBits)
    return std::nullopt;
  extend(points, BitMatrix::spread(phase), Box::maxBits);

  auto price = [&](const SharedLayout &buffer) {
    return planSharedCopy(reader, buffer, elementBytes, Direction::Load, target)
        .cost;
  };
  SharedLayout dense = SharedLayout::startingWith(box, points);
  if (dense.size() > swizzled.size())
    return std::nullopt;
  if (price(dense) <= price(swizzled))
    return dense;
  for (int64_t amount = 1 << unitBits; amount < 1 << bankBits; amount *= 2)
    if (SharedLayout::Gaps gaps{1 << copyBits, amount};
        dense.canHave(gaps) && price(dense.with(gaps)) <= price(swizzled))
      return dense.with(gaps);
  return std::nullopt;
}

SharedLayout tilewright::chooseBufferFor(const Layout &reader, unsigned axis,
                                         unsigned elementBytes,
                                         const Target &target) {
  if (target.movesBoxes)
    return padRows(reader, axis, elementBytes, target);
  SharedLayout swizzled = swizzleRows(reader, axis, elementBytes, target);
  return target.copiesByWarp
             ? dealRows(reader, axis, elementBytes, swizzled, target)
                   .value_or(swizzled)
             : swizzled;
}

std::optional<BitMatrix>
tilewright::getLanesSideBySide(const Box &box, const SharedLayout &buffer,
                               unsigned elementBytes, const Target &target) {
  unsigned unitBits = Log2_32(target.vectorBytes / elementBytes);
  BitMatrix steps = buffer.atom().mapTo(box).after(buffer.points()), lanes;
  if (steps.size() < unitBits + target.laneBits() ||
      buffer.contiguousBits(box).size() < unitBits ||
      (buffer.gaps().amount && buffer.gaps().interval < target.warpSize
                                                            << unitBits))
    return std::nullopt;
  for (Point step : ArrayRef(steps.begin() + unitBits, target.laneBits()))
    extend(lanes, BitMatrix::spread(step), Box::maxBits);
  return lanes.size() == target.laneBits() ? std::optional(lanes)
                                           : std::nullopt;
}
