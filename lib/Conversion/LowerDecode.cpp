//===- LowerDecode.cpp - The values of block-scaled tiles -----------------===//
//
// Values are decoded in pairs along K, as vectors of two bfloat16. A thread has
// whole words of the source, and picks each pair's bytes from them: in a matrix
// instruction's layout, which bytes those are depends on the lane.
//
//===----------------------------------------------------------------------===//

#include "Float8.h"
#include "Positions.h"
#include "tilewright/Analysis/LayoutSites.h"
#include "tilewright/Analysis/Products.h"

using namespace mlir;
using namespace tilewright;
using tile::Format;

namespace {
class Decoder {
public:
  Decoder(Lowering &lowering, tile::DecodeOp op)
      : lowering(lowering), b(lowering.b), op(op),
        layout(lowering.getLayout(op)), site(getLayoutSites(op).front()),
        positions(lowering, layout), last(layout.box().rank() - 1),
        pairType(VectorType::get(2, b.getBF16Type())) {}

  void run() {
    if (op.getScale())
      decodeScales();
    if (tile::getElementBytes(op.getSource().getType()) == 2)
      return lowering.define(op,
                             [&](Point point) { return scaleAlone(point); });

    Point word = layout.box().point(last, decodedTogether - 1);
    bool isInterleaved = op->hasAttr(gpu::interleavedAttrName) &&
                         op.getFormat() == Format::e2m1 && lowering.units &&
                         !(word & ~layout.registerMask());
    Point odd =
        layout.box().point(last, isInterleaved ? decodedTogether / 2 : 1);
    DenseMap<Point, Values> values;
    forEachPoint(layout.registerMask() & ~odd, [&](Point first) {
      if (!layout.box().isLive(first))
        return;
      Value pair = op.getFormat() != Format::e2m1
                       ? widenFloat8(first)
                       : widenFloat4(isInterleaved ? placeHalves(first)
                                                   : placeByte(first));
      if (Value scale = getScale(first))
        pair = b.make<LLVM::FMulOp>(pair, b.toVector({scale, scale}));
      values[first] =
          b.fromVector(convert(pair, op.getType().getElementType()));
    });
    lowering.define(op, [&](Point point) {
      const Values &pair = values[point & ~odd];
      return odd & ~layout.registerMask()
                 ? b.select(positions.hasBit(odd), pair[1], pair[0])
                 : pair[(point & odd) != 0];
    });
  }

private:
  /// Between pairs of 16-bit floats.
  Value convert(Value pair, Type element) {
    Type type = VectorType::get(2, element);
    if (pair.getType() == type)
      return pair;
    return b.make<LLVM::FPTruncOp>(
        type, b.make<LLVM::FPExtOp>(VectorType::get(2, b.getF32Type()), pair));
  }

  Value getPair(uint32_t bits) {
    return b.bitcast(b.i32(bits << 16 | bits), pairType);
  }

  /// An e8m0 is a bfloat16's exponent, but code 0 is then zero and 0xFF
  /// infinite.
  Values widenExponents(Value word, bool upper) {
    constexpr uint32_t leastScale = 0x0040;
    Value codes = lowering.emitter->pickBytes(
        word, b.i32(0), b.i32(upper ? 0x4342 : 0x4140), false);
    Value pair = b.make<LLVM::MaxNumOp>(
        b.bitcast(b.with<LLVM::ShlOp>(codes, 7), pairType),
        getPair(leastScale));
    return b.fromVector(
        op.getFastMath() ? pair : b.make<LLVM::FMAOp>(pair, getPair(0), pair));
  }

  void decodeScales() {
    scales = Values(lowering.get(op.getScale()));
    Values live = llvm::filter_to_vector<6>(
        scales, [](Value code) { return code != nullptr; });
    Values wide;
    if (auto real = dyn_cast<FloatType>(getElementTypeOrSelf(op.getScale()))) {
      Values halves = tilewright::widenFloat8(lowering, live, real);
      halves.resize(llvm::alignTo(halves.size(), 2), halves.back());
      for (size_t i = 0; i < halves.size(); i += 2)
        wide.append(b.fromVector(convert(
            b.toVector(ArrayRef(halves).slice(i, 2)), b.getBF16Type())));
    } else {
      live.resize(llvm::alignTo(live.size(), 4), live.back());
      for (Value word : b.pack(live))
        for (bool upper : {false, true})
          wide.append(widenExponents(word, upper));
    }
    size_t next = 0;
    for (Value &scale : scales)
      if (scale)
        scale = wide[next++];
  }

  /// Null if there are no scales.
  Value getScale(Point point) {
    return scales.empty()
               ? nullptr
               : scales[lowering.getLayout(op.getScale())
                            .registerOf(site.ports[2].map.apply(point))];
  }

  /// The element of the source that is `offset` after the first for `point`.
  Value getSource(Point point, unsigned offset) {
    const Layout &source = lowering.getLayout(op.getSource());
    point = site.ports[1].map.apply(point) | source.box().point(last, offset);
    Value value = lowering.get(op.getSource())[source.registerOf(point)];
    return value ? value
                 : b.zero(CodeBuilder::lowerElement(op.getSource().getType()));
  }

  Value getWord(Point point, unsigned number) {
    Value &word = words[{site.ports[1].map.apply(point), number}];
    if (!word)
      word = b.pack(llvm::map_to_vector(
          llvm::seq(4 * number, 4 * number + 4),
          [&](unsigned offset) { return getSource(point, offset); }))[0];
    return word;
  }

  /// `start + step * n`, for the pair at `first` that is number `n` of its
  /// group.
  Value getSelector(Point first, int64_t start, int64_t step) {
    first &= layout.box().point(last, decodedTogether - 1);
    Value &selector = selectors[first];
    if (!selector) {
      Value number = b.with<LLVM::LShrOp>(
          b.with<LLVM::AndOp>(positions.coordinate(first, last),
                              decodedTogether - 1),
          1);
      selector = b.with<LLVM::AddOp>(b.with<LLVM::MulOp>(number, step), start);
    }
    return selector;
  }

  /// With its exponent and mantissa in bits 8 to 6 of a bfloat16, an e2m1 is
  /// 2^126 times too small, whether it is subnormal or not. `placed` has two
  /// so, among other bits.
  Value widenFloat4(Value placed) {
    constexpr int64_t fields = 0x81c081c0, twoToThe126 = 0x7e80;
    return b.make<LLVM::FMulOp>(
        b.bitcast(b.with<LLVM::AndOp>(placed, fields), pairType),
        getPair(twoToThe126));
  }

  /// The byte is picked with its sign in the top byte, so one product places
  /// all but the first value's sign.
  Value placeByte(Point first) {
    Value byte = lowering.emitter->pickBytes(getWord(first, 0), b.i32(0),
                                             getSelector(first, 0x8440, 0x1001),
                                             /*withSigns=*/true);
    return b.make<LLVM::OrOp>(b.with<LLVM::MulOp>(byte, 1 << 6 | 1 << 18),
                              b.with<LLVM::ShlOp>(byte, 12));
  }

  /// For a nibble of each half of a word. Taking a byte's signs away from its
  /// other bits places the upper nibble, and leaves the lower one shift to go.
  Value placeHalves(Point first) {
    constexpr uint32_t belowSigns = 0x01ff01ff;
    Point lower = layout.box().point(last, 1);
    Value &placed = bytes[first | lower];
    if (!placed) {
      Value word = getWord(first, 0);
      bool isUpper = first & layout.box().point(last, 2);
      Value signs = isUpper ? word : b.with<LLVM::ShlOp>(word, 8);
      Value rest = isUpper ? b.with<LLVM::LShrOp>(word, 6)
                           : b.with<LLVM::ShlOp>(word, 2);
      placed = lowering.units->mergeBits(belowSigns, rest, signs);
    }
    return first & lower ? placed : b.with<LLVM::ShlOp>(placed, 4);
  }

  Value widenFloat8(Point first) {
    FloatType format = tile::getFloatType(b.getContext(), op.getFormat());
    Value two = b.resize(
        lowering.emitter->pickBytes(getWord(first, 0), getWord(first, 1),
                                    getSelector(first, 0x10, 0x22), false),
        16);
    // What comes from a buffer is no constant, and needs no hiding from ptxas.
    Value pair =
        convertsFloat8(lowering.machine.target, format) &&
                skipViews(op.getSource()).getDefiningOp<gpu::SharedLoadOp>()
            ? b.bitcast(lowering.emitter->widenFloat8(two, format),
                        VectorType::get(2, b.getF16Type()))
            : b.toVector(ArrayRef<Value>(tilewright::widenFloat8(
                  lowering, b.unpack(two, b.getI8Type()), format)));
    return op.getScale() ? convert(pair, b.getBF16Type()) : pair;
  }

  /// For a 16-bit source, whose product needs the range and digits of f32.
  Value scaleAlone(Point point) {
    Type wide = b.getF32Type();
    Value value = b.make<LLVM::FPExtOp>(
        wide, b.bitcast(getSource(point, 0),
                        tile::getFloatType(b.getContext(), op.getFormat())));
    if (Value scale = getScale(point))
      value = b.make<LLVM::FMulOp>(value, b.make<LLVM::FPExtOp>(wide, scale));
    return b.make<LLVM::FPTruncOp>(op.getType().getElementType(), value);
  }

  Lowering &lowering;
  CodeBuilder &b;
  tile::DecodeOp op;
  const Layout &layout;
  /// Its ports are the result, the source and the scales.
  LayoutSite site;
  Positions positions;
  unsigned last;
  Type pairType;
  /// As bfloat16, by register.
  Values scales;
  DenseMap<std::pair<Point, unsigned>, Value> words;
  DenseMap<Point, Value> selectors, bytes;
};
} // namespace

bool tilewright::lowerDecode(Lowering &lowering, Operation *op) {
  auto decode = dyn_cast<tile::DecodeOp>(op);
  if (decode)
    Decoder(lowering, decode).run();
  return decode != nullptr;
}
