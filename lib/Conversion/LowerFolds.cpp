//===- LowerFolds.cpp - Reductions and scans inside a warp ----------------===//
//
// Registers fold in the thread, and lanes by one instruction or by butterfly
// exchanges, which leave the result in all of them. A hole takes the combiner's
// neutral value if that is known, and otherwise travels with a bit that says to
// ignore it.
//
//===----------------------------------------------------------------------===//

#include "Positions.h"
#include "tilewright/Analysis/Combiners.h"
#include "tilewright/Layout/AxisSplit.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

namespace {
/// The fold of some elements: a value for each source. It has no values if it
/// folds nothing in any thread, and is ignored where `valid` is false.
struct Partial {
  Values values;
  Value valid;
};

class Folder {
public:
  Folder(Lowering &lowering, Operation *op, ValueRange sources, unsigned axis)
      : lowering(lowering), b(lowering.b), op(op), sources(sources), axis(axis),
        layout(lowering.getLayout(sources.front())), box(layout.box()),
        body(op->getRegion(0).front()), combiner(getSoleOperator(op)),
        positions(lowering, layout) {
    if (combiner)
      neutral = b.constant(getNeutralValue(combiner));
  }

  void reduce() {
    Point along = layout.registerMask() & box.mask(axis);
    SmallVector<Partial> results;
    forEachPoint(layout.registerMask() & ~along, [&](Point line) {
      std::optional<Partial> total = foldPairs(line, along);
      if (!total)
        total = foldRegisters(line, along);
      results.push_back(isa<gpu::ThreadReduceOp>(op) ? *total
                                                     : foldLanes(*total));
    });
    define(op->getResults(), results);
  }

  /// Scans the bits of a chunk from the lowest up, a run of register bits or of
  /// lane bits at a time. After each, every thread knows its block's total.
  void scan(bool reverse) {
    SmallVector<Partial> scanned;
    DenseMap<Point, Partial> totals;
    forEachPoint(layout.registerMask(), [&](Point point) {
      scanned.push_back(get(sources, layout, point));
      // Holes come last, so only a scan from the end meets them.
      totals[point] = reverse ? getIfLive(point) : scanned.back();
    });

    Point done = 0;
    auto prepend = [&](const Partial &prefix, Point block) {
      forEachPoint(done, [&](Point step) {
        Partial &element = scanned[layout.registerOf(block | step)];
        if (!element.values.empty())
          element = combine(prefix, element);
      });
    };
    for (Point left = getChunkBits(layout, axis); left;) {
      bool inRegisters = left & -left & layout.registerMask();
      Point others =
          left & (inRegisters ? ~layout.registerMask() : layout.registerMask());
      Point run = left & ((others & -others) - 1);
      forEachPoint(layout.registerMask() & ~done & ~run, [&](Point block) {
        if (!inRegisters)
          return prepend(scanLanes(totals[block], run, reverse), block);
        Partial running;
        forEachPoint(run, [&](Point step) {
          Point next = block | (reverse ? run ^ step : step);
          prepend(running, next);
          running = combine(running, totals[next]);
        });
        totals[block] = running;
      });
      done |= run & layout.registerMask();
      left &= ~run;
    }

    define(op->getResults().take_front(sources.size()), scanned);
    SmallVector<Partial> chunks;
    forEachPoint(layout.registerMask() & ~done,
                 [&](Point block) { chunks.push_back(totals[block]); });
    define(op->getResults().drop_front(sources.size()), chunks);
  }

  void carry(ValueRange totals, bool reverse) {
    const Layout &totalsLayout = lowering.getLayout(totals.front());
    const Box &totalsBox = totalsLayout.box();
    Point chunk = getChunkBits(layout, axis);
    BitMatrix toTotals = box.squeeze(chunk);
    // The total before the chunk at `point`, for threads that differ in `bits`.
    std::function<Partial(Point, Point)> pick = [&](Point point, Point bits) {
      if (Point bit = bits & -bits)
        return choose(positions.hasBit(bit), pick(point | bit, bits ^ bit),
                      pick(point, bits ^ bit));
      Point at = toTotals.apply(point);
      int64_t before = totalsBox.coordinate(at, axis) + (reverse ? 1 : -1);
      if (before < 0 || before >= totalsBox.extent(axis))
        return Partial();
      return get(totals, totalsLayout,
                 (at & ~totalsBox.mask(axis)) | totalsBox.point(axis, before));
    };

    SmallVector<Partial> results(layout.numRegisters());
    forEachPoint(layout.registerMask() & ~chunk, [&](Point first) {
      if (!box.isLive(first))
        return;
      Partial prefix =
          pick(first, box.mask(axis) & ~chunk & ~layout.registerMask());
      forEachPoint(layout.registerMask() & chunk, [&](Point step) {
        if (box.isLive(first | step))
          results[layout.registerOf(first | step)] =
              combine(prefix, get(sources, layout, first | step));
      });
    });
    define(op->getResults(), results);
  }

private:
  /// A few chains hide the combiner's latency, and still let it fuse.
  static size_t countChains(Point steps) {
    constexpr size_t perChain = 8, mostChains = 4;
    return std::clamp<size_t>((size_t{1} << llvm::popcount(steps)) / perChain,
                              1, mostChains);
  }

  Partial foldRegisters(Point line, Point along) {
    SmallVector<Partial> chains(countChains(along));
    size_t count = 0;
    forEachPoint(along, [&](Point step) {
      Partial &chain = chains[count++ % chains.size()];
      chain = combine(chain, getIfLive(line | step));
    });
    Partial total;
    for (const Partial &chain : chains)
      total = combine(total, chain);
    return total;
  }

  bool isFloatExtremum() const {
    return isa_and_nonnull<arith::MaxNumFOp, arith::MinNumFOp,
                           arith::MaximumFOp, arith::MinimumFOp>(combiner);
  }

  /// Folds 16-bit floats two at a time. An extremum is the same before
  /// widening.
  std::optional<Partial> foldPairs(Point line, Point along) {
    Value tile = sources.front();
    if (auto widening = tile.getDefiningOp<arith::ExtFOp>();
        widening && isFloatExtremum())
      tile = widening.getIn();
    if (!combiner || !getElementTypeOrSelf(tile).isFloat(16) ||
        llvm::popcount(along) < 2 ||
        layout.liveness(line | along) != Extent::All)
      return std::nullopt;
    Point pair = along & -along;
    Values chains(countChains(along ^ pair));
    auto add = [&](Value &total, Value term) {
      total =
          total ? applyTwin(b, combiner, term.getType(), {total, term}) : term;
    };
    size_t count = 0;
    forEachPoint(along ^ pair, [&](Point step) {
      ArrayRef<Value> registers = lowering.get(tile);
      add(chains[count++ % chains.size()],
          b.toVector({registers[layout.registerOf(line | step)],
                      registers[layout.registerOf(line | step | pair)]}));
    });
    Value both, total;
    for (Value chain : chains)
      add(both, chain);
    for (Value half : b.fromVector(both))
      add(total, half);
    return Partial{{tile == sources.front()
                        ? total
                        : b.make<LLVM::FPExtOp>(neutral.getType(), total)}};
  }

  Partial foldLanes(Partial total) {
    bool isWholeWarp = llvm::all_of(
        layout.lanes(), [&](Point bit) { return bit & box.mask(axis); });
    if (isWholeWarp && combiner && lowering.machine.target.reducesWarps &&
        !total.values.empty())
      if (Value result = reduceWarp(total.values[0]))
        return {{result}};
    for (Point bit : layout.lanes())
      if (bit & box.mask(axis))
        total = combine(total, exchange(total, bit));
    return total;
  }

  /// Null if the instruction cannot do the combiner's job.
  Value reduceWarp(Value value) {
    using enum tile::AtomicKind;
    Type type = value.getType();
    if (type.getIntOrFloatBitWidth() > 32)
      return nullptr;
    if (isFloatExtremum())
      return reduceFloats(value);
    auto kind =
        llvm::TypeSwitch<Operation *, std::optional<tile::AtomicKind>>(combiner)
            .Case([](arith::AddIOp) { return add; })
            .Case([](arith::AndIOp) { return andi; })
            .Case([](arith::OrIOp) { return ori; })
            .Case([](arith::XOrIOp) { return xori; })
            .Case([](arith::MaxSIOp) { return smax; })
            .Case([](arith::MinSIOp) { return smin; })
            .Case([](arith::MaxUIOp) { return umax; })
            .Case([](arith::MinUIOp) { return umin; })
            .Default(std::nullopt);
    if (!kind)
      return nullptr;
    bool isSigned = (kind == smax || kind == smin) && !type.isInteger(32);
    Value word = isSigned ? b.make<LLVM::SExtOp>(b.getI32Type(), value)
                          : b.resize(value, 32);
    return b.resize(lowering.units->reduceWarp(*kind, word),
                    type.getIntOrFloatBitWidth());
  }

  /// With the other bits of a negative float flipped, floats order as integers
  /// do. Both ends of that order are NaNs, so a NaN can be made to win or to
  /// lose.
  Value reduceFloats(Value value) {
    Type type = value.getType();
    auto flip = [&](Value word) {
      return b.make<LLVM::XOrOp>(
          word, b.with<LLVM::AndOp>(b.with<LLVM::AShrOp>(word, 31), INT32_MAX));
    };
    Value wide =
        type.isF32() ? value : b.make<LLVM::FPExtOp>(b.getF32Type(), value);
    Value key = b.select(
        b.make<LLVM::FCmpOp>(LLVM::FCmpPredicate::uno, wide, wide),
        b.i32(isa<arith::MaximumFOp, arith::MinNumFOp>(combiner) ? INT32_MAX
                                                                 : INT32_MIN),
        flip(b.bitcast(wide, b.getI32Type())));
    key = lowering.units->reduceWarp(
        isa<arith::MaxNumFOp, arith::MaximumFOp>(combiner)
            ? tile::AtomicKind::smax
            : tile::AtomicKind::smin,
        key);
    wide = b.bitcast(flip(key), b.getF32Type());
    return type.isF32() ? wide : b.make<LLVM::FPTruncOp>(type, wide);
  }

  Partial get(ValueRange tiles, const Layout &where, Point point) {
    Partial partial;
    if (where.box().isLive(point))
      for (Value tile : tiles)
        partial.values.push_back(lowering.get(tile)[where.registerOf(point)]);
    return partial;
  }

  Partial getIfLive(Point point) {
    Partial partial = get(sources, layout, point);
    return partial.values.empty()
               ? partial
               : onlyIf(positions.isLive(point, axis), partial);
  }

  void define(ValueRange tiles, ArrayRef<Partial> registers) {
    for (auto [i, tile] : llvm::enumerate(tiles))
      lowering.set(tile,
                   llvm::map_to_vector(registers, [&](const Partial &reg) {
                     return reg.values.empty() ? Value() : reg.values[i];
                   }));
  }

  Partial onlyIf(Value predicate, Partial partial) {
    if (neutral)
      partial.values[0] = b.select(predicate, partial.values[0], neutral);
    else
      partial.valid = b.both(partial.valid, predicate);
    return partial;
  }

  Value negate(Value predicate) { return b.with<LLVM::XOrOp>(predicate, 1); }

  Partial choose(Value predicate, const Partial &ifTrue,
                 const Partial &ifFalse) {
    if (ifFalse.values.empty())
      return ifTrue.values.empty() ? ifTrue : onlyIf(predicate, ifTrue);
    if (ifTrue.values.empty())
      return onlyIf(negate(predicate), ifFalse);
    Partial result;
    for (auto [left, right] : llvm::zip(ifTrue.values, ifFalse.values))
      result.values.push_back(b.select(predicate, left, right));
    Value always = b.integer(b.getI1Type(), 1);
    if (ifTrue.valid || ifFalse.valid)
      result.valid = b.select(predicate, ifTrue.valid ? ifTrue.valid : always,
                              ifFalse.valid ? ifFalse.valid : always);
    return result;
  }

  Partial combine(const Partial &first, const Partial &second) {
    if (first.values.empty() || second.values.empty())
      return first.values.empty() ? second : first;
    for (auto [argument, value] :
         llvm::zip(body.getArguments(),
                   llvm::concat<const Value>(first.values, second.values)))
      lowering.set(argument, {value});
    lowering.lower(body);
    Partial result;
    for (auto [yielded, left, right] : llvm::zip(
             body.getTerminator()->getOperands(), first.values, second.values))
      result.values.push_back(b.select(
          second.valid,
          b.select(first.valid, lowering.getScalar(yielded), right), left));
    if (first.valid && second.valid)
      result.valid = b.make<LLVM::OrOp>(first.valid, second.valid);
    return result;
  }

  Value exchange(Value value, unsigned lanes) {
    Value word = b.pack(value)[0];
    unsigned bits = word.getType().getIntOrFloatBitWidth();
    Values parts =
        bits > 32 ? b.unpack(word, b.getI32Type()) : Values{b.resize(word, 32)};
    for (Value &part : parts)
      part = lowering.emitter->exchange(part, lanes);
    word = bits > 32 ? b.bitcast(b.toVector(parts), word.getType())
                     : b.resize(parts[0], bits);
    return b.unpack(word, value.getType())[0];
  }

  /// The partial of the lane whose position differs in `bit`.
  Partial exchange(Partial partial, Point bit) {
    unsigned lanes = layout.lanes().transposed(box.bits()).apply(bit);
    for (Value &value : partial.values)
      value = exchange(value, lanes);
    if (partial.valid)
      partial.valid = exchange(partial.valid, lanes);
    return partial;
  }

  /// Returns the fold of the earlier lanes, and makes `total` that of all.
  Partial scanLanes(Partial &total, Point run, bool reverse) {
    Partial prefix;
    if (total.values.empty())
      return prefix;
    for (Point bit : BitMatrix::spread(run)) {
      Partial other = exchange(total, bit);
      Value later = positions.hasBit(bit);
      if (reverse)
        later = negate(later);
      prefix = combine(onlyIf(later, other), prefix);
      // An operator with a known neutral value is also commutative.
      total = neutral ? combine(total, other)
                      : combine(choose(later, other, total),
                                choose(later, total, other));
    }
    return prefix;
  }

  Lowering &lowering;
  CodeBuilder &b;
  Operation *op;
  ValueRange sources;
  unsigned axis;
  const Layout &layout;
  const Box &box;
  Block &body;
  Operation *combiner;
  Positions positions;
  Value neutral;
};
} // namespace

bool tilewright::lowerFold(Lowering &lowering, Operation *op) {
  auto spansWarps = [&](auto fold) {
    return isa<tile::ReduceOp, tile::ScanOp>(op) &&
           getWarpBits(lowering.getLayout(op->getOperand(0)), fold.getAxis());
  };
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<tile::ReduceOp, gpu::WarpReduceOp, gpu::ThreadReduceOp>(
          [&](auto fold) {
            if (spansWarps(fold))
              return false;
            Folder(lowering, op, fold.getSources(), fold.getAxis()).reduce();
            return true;
          })
      .Case<tile::ScanOp, gpu::WarpScanOp>([&](auto fold) {
        if (spansWarps(fold))
          return false;
        Folder(lowering, op, fold.getSources(), fold.getAxis())
            .scan(fold.getReverse());
        return true;
      })
      .Case([&](gpu::ScanCarryOp fold) {
        size_t count = fold.getNumResults();
        Folder(lowering, op, fold.getSources().take_front(count),
               fold.getAxis())
            .carry(fold.getSources().drop_front(count), fold.getReverse());
        return true;
      })
      .Default(false);
}
