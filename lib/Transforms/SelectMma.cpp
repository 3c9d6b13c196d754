//===- SelectMma.cpp - Choose how each dot is computed --------------------===//
//
// Expects: loads have their `access`; tiles have no layouts yet.
// Ensures: each `tile.dot` is a `tile_gpu.mma`. An operand that its instruction
// reads from shared memory is stored there where it is defined, so a value from
// outside a loop is stored once, and a transpose is only a view of the buffer.
//
// Types that no instruction takes are widened, which is exact. A 16-bit
// accumulator is widened too, and rounded once at the end.
//===----------------------------------------------------------------------===//

#include "NamedLayouts.h"
#include "Staging.h"
#include "tilewright/Analysis/Products.h"
#include "tilewright/Planning/MmaPlan.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Iterators.h"

namespace tilewright {
#define GEN_PASS_DEF_SELECTMMA
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static Value widen(OpBuilder &builder, Location loc, Value value,
                   Type element) {
  Type type = tile::withElementType(value.getType(), element);
  if (type == value.getType())
    return value;
  if (element.isInteger())
    return builder.createOrFold<arith::ExtSIOp>(loc, type, value);
  return builder.createOrFold<arith::ExtFOp>(loc, type, value);
}

namespace {
class Selector {
public:
  explicit Selector(const gpu::Machine &machine) : kernelMachine(machine) {}

  void run(ModuleOp module) {
    SmallVector<tile::DotOp> dots;
    module.walk([&](tile::DotOp dot) { dots.push_back(dot); });
    for (tile::DotOp dot : dots) {
      Value feeder = findSource(dot.getLhs(), [](Value source) {
        return source.getDefiningOp<tile::DotOp>() != nullptr;
      });
      if (feeder) {
        fed.insert(dot);
        chained.insert_range(
            ArrayRef{dot.getOperation(), feeder.getDefiningOp()});
      }
      if (auto loop = dot->getParentOfType<scf::ForOp>();
          loop && isComputedIn(loop, dot.getLhs()) && !chainsProducts(loop))
        computedFromLoads.insert(dot);
    }
    // A buffer is filed under its tile, so no dot is erased until the end.
    for (tile::DotOp dot : dots)
      dot.replaceAllUsesWith(select(dot));
    for (tile::DotOp dot : dots)
      dot.erase();
  }

private:
  static const MatrixInstruction *findInstruction(const DotShape &shape,
                                                  Type lhs, Type rhs,
                                                  const gpu::Machine &machine) {
    std::optional<MatrixElement> left = gpu::getMatrixElement(lhs, true),
                                 right = gpu::getMatrixElement(rhs, true);
    return left && right ? chooseInstruction(shape, *left, *right,
                                             machine.target, machine.warpBits)
                         : nullptr;
  }

  Value select(tile::DotOp dot) {
    gpu::Machine machine = kernelMachine.at(dot);
    OpBuilder builder(dot);
    Location loc = dot.getLoc();
    Value lhs = dot.getLhs(), rhs = dot.getRhs();
    Type input = getElementTypeOrSelf(lhs), sum = getElementTypeOrSelf(dot);
    if (sum.isF16())
      sum = builder.getF32Type();
    DotShape shape{gpu::getBox(dot.getType()),
                   dot.getLhs().getType().getShape().back(),
                   chained.contains(dot)};
    for (unsigned index : {0, 1})
      shape.isDecoded[index] =
          skipViews(dot.getOperand(index)).getDefiningOp<tile::DecodeOp>() !=
          nullptr;
    shape.isFed = fed.contains(dot);
    Box whole = shape.acc;
    BitMatrix ctas = chooseAccumulatorCtas(shape, machine.ctaBits);
    shape.acc = whole.squeezed(ctas.outputMask());

    const MatrixInstruction *instruction = nullptr;
    if (!input.isF32() || dot.getPrecision() != tile::Precision::ieee)
      instruction =
          findInstruction(shape, lhs.getType(), rhs.getType(), machine);
    if (!instruction) {
      Type half = builder.getF16Type();
      if (input.isFloat(8))
        instruction = findInstruction(shape, half, half, machine);
      lhs = widen(builder, loc, lhs, instruction ? half : sum);
      rhs = widen(builder, loc, rhs, instruction ? half : sum);
    }
    if (MatrixElement exact = *gpu::getMatrixElement(sum, false); !instruction)
      instruction = chooseInstruction(shape, exact, exact, machine.target,
                                      machine.warpBits);

    Layout layout = chooseAccumulatorLayout(shape, instruction, machine.target,
                                            machine.warpBits)
                        .inCluster(whole, ctas);
    if (instruction && !instruction->isAsync)
      followNamedLayout(dot, shape.k, instruction, layout, machine.target);
    if (instruction && instruction->isAsync) {
      // What a loop computes from its loads alone can be read transposed in the
      // first place.
      if (!computedFromLoads.contains(dot) && isBetterInBuffer(lhs, dot))
        lhs = stage(dot, lhs, 0, *instruction, layout);
      rhs = stage(dot, rhs, 1, *instruction, layout);
    } else if (!instruction && shape.k > slabDepth) {
      lhs = passThroughBuffer(dot, lhs, 0, layout);
      rhs = passThroughBuffer(dot, rhs, 1, layout);
    }
    Value acc = widen(builder, loc, dot.getAcc(), sum);
    Value result = gpu::MmaOp::create(
        builder, loc, lhs, rhs, acc, Value(),
        instruction ? builder.getStringAttr(instruction->name) : nullptr,
        gpu::LayoutAttr::get(dot.getContext(), layout));
    if (result.getType() != dot.getType())
      result = arith::TruncFOp::create(builder, loc, dot.getType(), result);
    return result;
  }

  Value stage(tile::DotOp dot, Value operand, unsigned index,
              const MatrixInstruction &instruction, const Layout &acc) {
    Box padded = gpu::getPaddedOperand(instruction, acc,
                                       gpu::getBox(operand.getType()), index);
    unsigned axis =
        instruction.transposes ? getNaturalAxis(operand) : 1 - index;
    BitMatrix ctas = getOperandLayout(nullptr, acc, padded, index).ctas();
    SharedLayout layout =
        chooseOperandBuffer(padded.squeezed(ctas.outputMask()), axis,
                            tile::getElementBytes(operand.getType()),
                            index == 1 && axis == 1 ? getColumnsPerWarp(acc)
                                                    : padded.span(axis))
            .inCluster(padded, ctas);
    return staging.stage(dot, operand, layout);
  }

  /// A thread that multiplies on its own needs whole rows and columns, which
  /// are too many to hold. It reads them at the dot, in slabs along K.
  Value passThroughBuffer(tile::DotOp dot, Value operand, unsigned index,
                          const Layout &acc) {
    Box whole = gpu::getBox(operand.getType());
    BitMatrix ctas = getOperandLayout(nullptr, acc, whole, index).ctas();
    Box box = whole.squeezed(ctas.outputMask());
    unsigned last = box.rank() - 1,
             bytes = tile::getElementBytes(operand.getType());
    SharedLayout layout =
        index == 0 ? SharedLayout::swizzled(box, last, bytes, slabDepth * bytes)
                   : chooseOperandBuffer(box, last, bytes, box.span(last));
    gpu::AllocOp alloc = staging.store(
        dot, operand, layout.withSlowest(last - index).inCluster(whole, ctas));
    OpBuilder builder(dot);
    return gpu::SharedLoadOp::create(builder, dot.getLoc(), operand.getType(),
                                     alloc, Value());
  }

  /// The rows of a swizzled atom.
  static constexpr int64_t slabDepth = 8;

  const gpu::Machine &kernelMachine;
  DenseSet<Operation *> chained, fed, computedFromLoads;
  Staging staging;
};

/// The user chose the operands' buffers, and perhaps the accumulator's layout.
LogicalResult select(gpu::AsyncDotOp dot, const gpu::Machine &machine) {
  auto found = llvm::find_if(
      machine.target.matrixInstructions, [&](const MatrixInstruction *it) {
        return it->isAsync &&
               it->lhsElement ==
                   gpu::getMatrixElement(dot.getLhs().getType(), true) &&
               it->rhsElement ==
                   gpu::getMatrixElement(dot.getRhs().getType(), true) &&
               it->accElement == gpu::getMatrixElement(dot.getType(), false);
      });
  if (found == machine.target.matrixInstructions.end())
    return emitError(dot.getLoc())
           << machine.target.name
           << " has no asynchronous matrix instruction for these element types";
  const MatrixInstruction &instruction = **found;
  Box box = gpu::getBox(dot.getType());
  if (box.rank() != 2 || machine.warpBits < instruction.warpBits() ||
      box.span(0) < instruction.m)
    return emitError(dot.getLoc())
           << "an asynchronous MMA needs " << (1 << instruction.warpBits())
           << " warps or more, and a matrix of " << instruction.m
           << " rows or more";

  BitMatrix ctas = BitMatrix::zeros(machine.ctaBits);
  for (unsigned index : {0, 1})
    if (auto buffer =
            dyn_cast<gpu::BufferType>(dot->getOperand(index).getType());
        buffer && buffer.getShape().size() == 2)
      for (auto [i, step] :
           llvm::enumerate(buffer.getLayout().ctasIn(box, machine.ctaBits)))
        ctas[i] = ctas[i] ? ctas[i] : step & box.mask(index);
  Layout layout =
      chooseAccumulatorLayout({box.squeezed(ctas.outputMask())}, &instruction,
                              machine.target, machine.warpBits)
          .inCluster(box, ctas);
  if (auto named = dot->getAttrOfType<gpu::LayoutAttr>(gpu::layoutAttrName);
      named && named.getValue().box().rank() == 2)
    layout = named.getValue().mapped(named.getValue().box().mapTo(box), box);
  if (!canAccumulateIn(instruction, layout))
    return emitError(dot.getLoc())
           << "the accumulator's layout does not fit '" << instruction.name
           << "': four warps take 16 rows each, and a warp's columns are "
              "adjacent";

  OpBuilder builder(dot);
  auto mma = gpu::MmaOp::create(
      builder, dot.getLoc(), dot.getLhs(), dot.getRhs(), dot.getAcc(),
      dot.getAccumulates(), builder.getStringAttr(instruction.name),
      gpu::LayoutAttr::get(dot.getContext(), layout), builder.getUnitAttr());
  dot.replaceAllUsesWith(mma.getResult());
  dot.erase();
  return mma.verify();
}

struct SelectMma : tilewright::impl::SelectMmaBase<SelectMma> {
  void runOnOperation() override {
    std::optional<gpu::Machine> machine = gpu::Machine::of(getOperation());
    if (!machine)
      return signalPassFailure();
    if (getOperation()
            .walk([&](gpu::AsyncDotOp dot) {
              return WalkResult(select(dot, machine->at(dot)));
            })
            .wasInterrupted())
      return signalPassFailure();
    Selector(*machine).run(getOperation());
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](tile::PermuteOp permute) {
          if (permute->use_empty())
            permute.erase();
        });
  }
};
} // namespace
