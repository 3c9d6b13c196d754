//===- SelectTensorMma.cpp - Dots that accumulate in tensor memory --------===//
//
// Expects: loads have their `access`; tiles have no layouts yet.
// Ensures: each dot that can is a `tile_gpu.tensor_mma` between a store and a
// load of an accumulator of its own, and each other leaves a remark. In a
// cluster, pairs of CTAs make the products if all of them can be split so.
//
// Operands pass through shared memory, or a computed left one through tensor
// memory. Scales pass through shared memory in the chunks that one instruction
// copies on. Where they were loaded in such chunks and only rearranged since,
// the loaded tile is stored as it is, and the rest becomes a view.
//===----------------------------------------------------------------------===//

#include "Boxes.h"
#include "Buffers.h"
#include "Padding.h"
#include "Staging.h"
#include "tilewright/Analysis/Products.h"
#include "tilewright/Dialect/TileGPU/TensorMemory.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Planning/TensorMmaPlan.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SELECTTENSORMMA
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// If `scales` are a tile whose bytes already lie in chunks, but for reshapes
/// and permutes, gives that tile and their layout in its row-major order.
static std::optional<std::pair<Value, SharedLayout>> findChunks(Value scales) {
  Box box = gpu::getBox(scales.getType());
  SharedLayout chunks = gpu::getScaleChunks(box);
  if (chunks.box() != box || !llvm::isPowerOf2_64(box.numElements()))
    return std::nullopt;
  BitMatrix points = BitMatrix::identity(box.bits());
  while (isa_and_nonnull<tile::ReshapeOp, tile::PermuteOp>(
      scales.getDefiningOp())) {
    Value source = scales.getDefiningOp()->getOperand(0);
    if (auto permute = scales.getDefiningOp<tile::PermuteOp>())
      points = points.after(
          gpu::getBox(source.getType())
              .mapAxes(gpu::getBox(scales.getType()), permute.getOrder()));
    scales = source;
  }
  BitMatrix wanted = chunks.atom().mapTo(box).after(chunks.points());
  if (!std::equal(wanted.begin(), wanted.end(), points.begin()))
    return std::nullopt;
  return std::pair(scales, SharedLayout(box, box, points, {1, 0}));
}

/// The steps of `ctas` through `from` along `axis`, as steps along `toAxis`.
static BitMatrix follow(const BitMatrix &ctas, const Box &from, unsigned axis,
                        const Box &to, unsigned toAxis) {
  BitMatrix steps;
  for (Point step : ctas)
    steps.append(to.point(toAxis, from.coordinate(step, axis)));
  return steps;
}

static Value view(ImplicitLocOpBuilder &b, Value buffer, Type element,
                  const SharedLayout &layout) {
  auto type = gpu::BufferType::get(element, layout);
  return type == buffer.getType() ? buffer
                                  : gpu::BufferCastOp::create(b, type, buffer);
}

namespace {
class Selector {
public:
  Selector(Operation *root, bool isPair) : isPair(isPair), padding(root) {}

  Value select(const Product &product, const BitMatrix &ctas) {
    Operation *dot = product.op;
    ImplicitLocOpBuilder b(dot->getLoc(), dot);
    Value lhs = stage(b, product, ctas, 0), rhs = stage(b, product, ctas, 1);
    SmallVector<Value> sources, scales;
    for (unsigned index = 0; product.isScaled && index < 2; ++index) {
      sources.push_back(stageScales(b, product, ctas, index));
      scales.push_back(getScaleCells(
          dot, cast<gpu::BufferType>(sources.back().getType()), index));
    }

    Value acc = dot->getOperand(2);
    Type given = acc.getType(), type = given;
    if (getElementTypeOrSelf(given).isF16())
      type = tile::withElementType(given, b.getF32Type());
    if (type != given)
      acc = b.createOrFold<arith::ExtFOp>(type, acc);
    gpu::AllocOp sums = createBuffer(
        b, b.getLoc(),
        gpu::getTensorBuffer(getElementTypeOrSelf(type), product.acc, ctas,
                             gpu::Place::cells));
    gpu::TensorStoreOp::create(b, acc, sums, Value());
    gpu::TensorMmaOp::create(b, lhs, rhs, sums, scales, sources, Value(),
                             Value(), isPair, /*manual=*/false);
    Value result = gpu::TensorLoadOp::create(b, type, sums);
    return type == given ? result : arith::TruncFOp::create(b, given, result);
  }

private:
  Value stage(ImplicitLocOpBuilder &b, const Product &product,
              const BitMatrix &accCtas, unsigned index) {
    Value operand = product.op->getOperand(index);
    Type element = product.elements[index];
    unsigned bytes = tile::getElementBytes(element), depthAxis = 1 - index;
    bool isNibbles = product.isScaled && element.isInteger();
    if (isNibbles && product.isMixed())
      operand = padding.pad(operand, depthAxis);
    Box box = gpu::getBox(operand.getType());
    BitMatrix ctas = follow(accCtas, product.acc, index, box, index);
    Box share = product.acc.squeezed(accCtas.outputMask());
    if (index == 0 && !product.isScaled && share.span(0) >= gpu::tensorLanes &&
        box.extent(1) * bytes % gpu::tensorStepBytes == 0 &&
        !isBetterInBuffer(operand, product.op)) {
      OpBuilder::InsertionGuard guard(b);
      gpu::AllocOp cells = createBuffer(
          b, b.getLoc(),
          gpu::getTensorBuffer(element, box, ctas, gpu::Place::packed));
      gpu::TensorStoreOp::create(b, operand, cells, Value());
      keepAliveFor(cells, product.op);
      return cells;
    }

    auto getStep = [&](bool isAlongK) {
      return index == 0 ? std::min(share.span(0), gpu::tensorLanes)
                        : gpu::TensorMmaShape::getColumnStep(
                              element, product.isScaled, isAlongK, isPair);
    };
    unsigned axis =
        isNibbles || element.isF32() || getStep(false) > share.span(index)
            ? depthAxis
            : getNaturalAxis(operand);
    auto roundUp = [](int64_t extent, int64_t step) {
      return llvm::divideCeilSigned(extent, step) * step;
    };
    Box padded =
        box.withExtent(index,
                       roundUp(box.extent(index), getStep(axis == depthAxis)))
            .withExtent(depthAxis, roundUp(box.extent(depthAxis),
                                           gpu::tensorStepBytes / bytes));
    if (index == 1 && isPair)
      ctas[0] = box.point(1, share.extent(1) / 2);
    SharedLayout layout =
        chooseOperandBuffer(padded.squeezed(ctas.outputMask()), axis, bytes,
                            padded.span(axis))
            .inCluster(padded, ctas);
    return view(b, staging.stage(product.op, operand, layout), element, layout);
  }

  Value stageScales(ImplicitLocOpBuilder &b, const Product &product,
                    const BitMatrix &accCtas, unsigned index) {
    Type element = product.scaleElement;
    Value scales = product.scales[index];
    if (!scales)
      scales = makeOnes(product, index);
    Box box = gpu::getBox(scales.getType());
    BitMatrix ctas = follow(accCtas, product.acc, index, box, 0);
    Box share = box.squeezed(ctas.outputMask());
    if (auto chunks = findChunks(scales);
        chunks && share.extent(0) >= gpu::tensorLanes) {
      auto &[loaded, layout] = *chunks;
      Box whole = gpu::getBox(loaded.getType());
      BitMatrix loadedCtas = layout.points().inverse()->after(ctas);
      Point kept = whole.mask() & ~loadedCtas.outputMask();
      // As one atom it is aligned for the view, however short its rows are.
      Box part = whole.squeezed(loadedCtas.outputMask());
      Value buffer = staging.store(
          product.op, loaded,
          SharedLayout(part, part, BitMatrix::identity(part.bits()),
                       SharedLayout::rowMajor(part).order())
              .inCluster(whole, loadedCtas));
      BitMatrix points = box.squeeze(ctas.outputMask())
                             .after(layout.points())
                             .after(BitMatrix::spread(kept));
      return view(b, buffer, element,
                  SharedLayout(box, share, points, {1, 0}, ctas));
    }

    // A tile that is smaller than a chunk is repeated to fill one.
    const int64_t least[] = {gpu::tensorLanes, gpu::chunkScales};
    for (unsigned axis : {0, 1})
      if (share.span(axis) < least[axis])
        scales = repeatRuns(
            scales, axis, share.extent(axis),
            llvm::divideCeilSigned(least[axis] / 2 + 1, share.extent(axis)));
    Box filled = gpu::getBox(scales.getType());
    BitMatrix filledCtas;
    for (Point step : ctas)
      filledCtas.append(filled.point(0, box.coordinate(step, 0) *
                                            filled.extent(0) / box.extent(0)));
    return staging.store(
        product.op, scales,
        gpu::getScaleChunks(filled.squeezed(filledCtas.outputMask()))
            .inCluster(filled, filledCtas));
  }

  static Block &getRoleBlock(Operation *op) {
    while (!isa<func::FuncOp, gpu::RolesOp>(op->getParentOp()))
      op = op->getParentOp();
    return *op->getBlock();
  }

  static Value makeOnes(const Product &product, unsigned index) {
    constexpr int64_t e8m0One = 127;
    OpBuilder builder = OpBuilder::atBlockBegin(&getRoleBlock(product.op));
    Type element = product.scaleElement;
    auto type = RankedTensorType::get(
        {product.acc.extent(index),
         tile::getShape(product.scales[1 - index].getType())[1]},
        element);
    Attribute one = element.isInteger()
                        ? Attribute(builder.getIntegerAttr(element, e8m0One))
                        : builder.getFloatAttr(element, 1);
    return arith::ConstantOp::create(builder, product.op->getLoc(),
                                     DenseElementsAttr::get(type, one));
  }

  /// One thread's copies and products stay in order, so all of a role's can
  /// share these cells, and never wait for them.
  Value getScaleCells(Operation *dot, gpu::BufferType source, unsigned index) {
    const SharedLayout &layout = source.getLayout();
    gpu::BufferType type =
        gpu::getTensorBuffer(source.getElementType(), layout.box(),
                             layout.ctas(), gpu::Place::scales);
    Block &block = getRoleBlock(dot);
    gpu::AllocOp &cells = scaleCells[{&block, type, index}];
    if (!cells) {
      OpBuilder builder = OpBuilder::atBlockBegin(&block);
      cells = createBuffer(builder, dot->getLoc(), type);
    }
    keepAliveFor(cells, dot);
    return cells;
  }

  bool isPair;
  NibblePadding padding;
  Staging staging;
  DenseMap<std::tuple<Block *, Type, unsigned>, gpu::AllocOp> scaleCells;
};

struct SelectTensorMma
    : tilewright::impl::SelectTensorMmaBase<SelectTensorMma> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    if (!machine->target.tensorColumns)
      return;
    SmallVector<Product, 0> products;
    std::optional<bool> settled;
    bool hasRoles = false, canPair = true;
    getOperation().walk([&](Operation *op) {
      hasRoles |= isa<gpu::RolesOp>(op);
      if (auto mma = dyn_cast<gpu::TensorMmaOp>(op))
        settled = mma.getPair();
      if (!(scaled ? isa<tile::DotScaledOp>(op) : isa<tile::DotOp>(op)))
        return;
      Product product(op);
      if (StringRef reason = findTensorMmaObstacle(product, machine->at(op));
          !reason.empty())
        return decline(op, reason);
      products.push_back(product);
      canPair &=
          chooseTensorMmaCtas(product, machine->ctaBits, true).has_value();
    });

    bool isPair = settled.value_or(canPair && !hasRoles);
    Selector selector(getOperation(), isPair);
    SmallVector<Operation *> done;
    for (const Product &product : products) {
      std::optional<BitMatrix> ctas =
          chooseTensorMmaCtas(product, machine->ctaBits, isPair);
      if (!ctas || (isPair && hasRoles)) {
        decline(product.op, "pairs of CTAs make the kernel's other products");
        continue;
      }
      emitRemark(product.op->getLoc(),
                 isPair ? "a pair of CTAs makes this product in tensor memory"
                        : "this product accumulates in tensor memory");
      // A dot that feeds another has its result by then.
      product.op->replaceAllUsesWith(
          ValueRange(selector.select(Product(product.op), *ctas)));
      done.push_back(product.op);
    }
    llvm::for_each(done, eraseWithSources);
    // A load that has a padded twin is left with no use.
    SmallVector<Operation *> unused;
    getOperation().walk([&](tile::LoadOp load) {
      if (isOpTriviallyDead(load))
        unused.push_back(load);
    });
    llvm::for_each(unused, eraseWithSources);
  }

  void decline(Operation *dot, StringRef reason) {
    emitRemark(dot->getLoc(),
               scaled ? "this product's operands are decoded first: "
                      : "this product does not use tensor memory: ")
        << reason;
  }
};
} // namespace
