//===- LowerMma.cpp - Matrix products -------------------------------------===//
//
// The accumulator's registers are cut into the instruction's fragments, and
// each finds its operands' registers by their coordinates. Holes along M and N
// only reach holes. Holes along K are zero in both operands.
//
//===----------------------------------------------------------------------===//

#include "Deferral.h"
#include "Groups.h"
#include "Positions.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

namespace {
/// Operand 0 or 1 of an MMA, in registers.
class RegisterOperand {
public:
  RegisterOperand(Lowering &lowering, gpu::MmaOp mma, unsigned index)
      : lowering(lowering), tile(mma.getOperand(index)),
        layout(lowering.getLayout(tile)), positions(lowering, layout),
        depthAxis(layout.box().rank() - 1 - index),
        fromAcc(mma.getLayout().getValue().box().mapTo(layout.box())) {
    if (const MatrixInstruction *it = mma.getMatrixInstruction()) {
      elements = Fragment::place((index == 0 ? it->lhs : it->rhs).elements,
                                 layout.box());
      packing = it->packing(index);
    }
  }

  int64_t depth() const { return layout.box().extent(depthAxis) * packing; }

  /// The elements that the accumulator's fragment at `acc` needs at depth `k`.
  Values get(Point acc, int64_t k) {
    CodeBuilder &b = lowering.b;
    Value zero = b.zero(CodeBuilder::lowerElement(tile.getType()));
    return Groups(layout, elements).map(locate(acc, k), [&](Point point) {
      if (!layout.box().isLive(point))
        return zero;
      return b.select(positions.isLive(point, depthAxis),
                      lowering.get(tile)[layout.registerOf(point)], zero);
    });
  }

  Values getWords(Point acc, int64_t k) {
    Values &words = packed[locate(acc, k)];
    if (words.empty())
      words = lowering.b.pack(get(acc, k));
    return words;
  }

private:
  Point locate(Point acc, int64_t k) const {
    const Box &box = layout.box();
    return (fromAcc.apply(acc) & ~box.mask(depthAxis)) |
           box.point(depthAxis, k / packing);
  }

  Lowering &lowering;
  Value tile;
  const Layout &layout;
  Positions positions;
  unsigned depthAxis;
  int64_t packing = 1;
  BitMatrix fromAcc, elements;
  DenseMap<Point, Values> packed;
};

/// The scales of operand 0 or 1. A word has four of a thread's along K.
class ScaleOperand {
public:
  ScaleOperand(Lowering &lowering, gpu::MmaOp mma, unsigned index)
      : lowering(lowering), instruction(*mma.getMatrixInstruction()),
        tile(mma.getScales()[index]), layout(lowering.getLayout(tile)),
        positions(lowering, layout), accBox(mma.getLayout().getValue().box()),
        index(index) {}

  /// For the accumulator's fragment at `acc`, at depth `k`.
  MatrixScales get(Point acc, int64_t k) {
    const Box &box = layout.box();
    unsigned rows = box.rank() - 2;
    Point row = box.point(rows, accBox.coordinate(acc, rows + index)) |
                (rows ? box.point(0, accBox.coordinate(acc, 0)) : 0);
    unsigned holder = 0, place = 0;
    // The blocks from one of a thread's scales to its next.
    int64_t stride = 1;
    for (auto [lane, step] :
         llvm::zip(instruction.scaleLanes[index], layout.lanes())) {
      if (lane.row < 0)
        holder |= (row & step ? 1U : 0U) << place++;
      stride += lane.column;
    }
    constexpr int64_t perWord = 4;
    int64_t block = k / instruction.scaleBlock,
            first = block - block % (perWord * stride);
    Value &word =
        words[(row & layout.registerMask()) | box.point(rows + 1, first)];
    if (!word) {
      // Past the end of K the values are zeros, and their scale must be no NaN.
      Value zero = lowering.b.zero(lowering.b.getI8Type());
      Values bytes;
      for (int64_t at = first; at < first + perWord * stride; at += stride) {
        Point point = row | box.point(rows + 1, at);
        bytes.push_back(at < box.extent(rows + 1)
                            ? lowering.b.select(
                                  positions.isLive(point, rows + 1),
                                  lowering.get(tile)[layout.registerOf(point)],
                                  zero)
                            : zero);
      }
      word = lowering.b.pack(bytes)[0];
    }
    return {word, static_cast<unsigned>((block - first) / stride), holder};
  }

private:
  Lowering &lowering;
  const MatrixInstruction &instruction;
  Value tile;
  const Layout &layout;
  Positions positions;
  const Box &accBox;
  unsigned index;
  DenseMap<Point, Value> words;
};

/// Operand 0 or 1 of an MMA, in shared memory.
class BufferOperand {
public:
  BufferOperand(gpu::MmaOp mma, unsigned index)
      : mma(mma), index(index),
        type(cast<gpu::BufferType>(mma.getOperand(index).getType())) {}

  /// Where the step for the accumulator's point `acc` at depth `k` starts.
  int64_t getOffset(Point acc, int64_t k) {
    const Box &box = mma.getLayout().getValue().box();
    return getBytes(index, box.coordinate(acc, index)) + getBytes(1 - index, k);
  }

  MatrixView getView(Lowering &lowering) {
    CodeBuilder &b = lowering.b;
    // The warps of one instruction read together.
    SmallVector<int64_t> weights;
    for (Point step : llvm::drop_begin(mma.getLayout().getValue().warps(),
                                       mma.getMatrixInstruction()->warpBits()))
      weights.push_back(getOffset(step, 0));
    Value start =
        b.bitcast(lowering.getScalar(mma.getOperand(index)), b.getI32Type());
    if (llvm::any_of(weights, [](int64_t weight) { return weight != 0; }))
      start = b.make<LLVM::AddOp>(
          start, b.weigh(weights, b.with<LLVM::LShrOp>(
                                      lowering.getUniformWarpId(),
                                      mma.getMatrixInstruction()->warpBits())));

    gpu::OperandWalk walk = *gpu::getOperandWalk(type);
    const Box &atom = type.getLayout().atom();
    unsigned across = walk.contiguousAxis, down = 1 - across;
    return {start, across != index, walk.rowBytes,
            getBytes(down, atom.extent(down)),
            getBytes(across, atom.extent(across))};
  }

private:
  int64_t getBytes(unsigned axis, int64_t coordinate) const {
    return type.getLayout().offsetOf(axis, coordinate).total() *
           tile::getElementBytes(type.getElementType());
  }

  gpu::MmaOp mma;
  unsigned index;
  gpu::BufferType type;
};
} // namespace

static void lowerInRegisters(Lowering &lowering, gpu::MmaOp mma) {
  CodeBuilder &b = lowering.b;
  const MatrixInstruction *instruction = mma.getMatrixInstruction();
  const Layout &layout = lowering.getLayout(mma);
  Groups fragments(
      layout, instruction
                  ? Fragment::place(instruction->acc.elements, layout.box())
                  : BitMatrix());
  RegisterOperand lhs(lowering, mma, 0), rhs(lowering, mma, 1);
  SmallVector<ScaleOperand, 2> scales;
  for (unsigned index = 0; index < mma.getScales().size(); ++index)
    scales.emplace_back(lowering, mma, index);
  Values acc(lowering.get(mma.getAcc()));
  Value zero = b.zero(CodeBuilder::lowerElement(mma.getType()));
  for (int64_t k = 0; k < lhs.depth(); k += instruction ? instruction->k : 1) {
    fragments.forEach(Window(layout.box().shape()), [&](Point first) {
      Values sums = fragments.read(acc, first, zero);
      if (instruction) {
        Values left = lhs.getWords(first, k), right = rhs.getWords(first, k);
        sums = lowering.emitter->multiply(
            *instruction, left, right, sums,
            llvm::map_to_vector(
                scales, [&](ScaleOperand &it) { return it.get(first, k); }));
      } else {
        Value left = lhs.get(first, k)[0], right = rhs.get(first, k)[0];
        sums[0] =
            zero.getType().isInteger()
                ? b.make<LLVM::AddOp>(b.make<LLVM::MulOp>(left, right), sums[0])
                : b.make<LLVM::FMAOp>(left, right, sums[0]);
      }
      fragments.write(acc, first, sums);
    });
  }
  lowering.define(mma,
                  [&](Point point) { return acc[layout.registerOf(point)]; });
}

Window tilewright::getWrittenWindow(gpu::MmaOp mma) {
  const Layout &layout = mma.getLayout().getValue();
  SmallVector<int64_t, 2> shape;
  for (unsigned index : {0, 1})
    shape.push_back(gpu::getPaddedOperand(*mma.getMatrixInstruction(), layout,
                                          layout.box(), index)
                        .extent(index));
  return Window(shape);
}

/// Each part waits until no more than the one before it runs. Its own registers
/// of the last trip are then free, and it computes them.
static Values multiplyInParts(Lowering &lowering, const AsyncMma &whole,
                              size_t stepsAcross, unsigned count) {
  size_t depth = whole.steps.size() / stepsAcross,
         words = whole.lhsWords.size() / whole.steps.size();
  SmallVector<AsyncMma, 0> parts(count, whole);
  SmallVector<Values> needs(count);
  for (AsyncMma &part : parts)
    part.steps.clear();
  for (auto [i, step] : llvm::enumerate(whole.steps)) {
    size_t part = i / stepsAcross * count / depth;
    parts[part].steps.emplace_back(step).lhs =
        static_cast<int64_t>(needs[part].size());
    llvm::append_range(needs[part],
                       ArrayRef(whole.lhsWords).slice(step.lhs, words));
  }
  Values sums = whole.accumulators, kept = sums;
  kept.push_back(whole.rhs.start);
  if (whole.accumulates)
    kept.push_back(whole.accumulates);

  Deferral deferral(lowering, needs, kept);
  for (auto [i, part] : llvm::enumerate(parts)) {
    deferral.emitReads(i);
    lowering.units->waitForMmas(1, {});
    deferral.emitArithmetic(i);
    part.lhsWords = needs[i];
    for (Value &word : part.lhsWords)
      if (lowering.separatesOperands || !deferral.isComputedBy(i, word))
        word = lowering.emitter->separate(word);
    part.accumulators = sums;
    part.startsAtZero &= i == 0;
    sums = lowering.units->multiplyAsync(part);
  }
  deferral.emitRest();
  return sums;
}

static Values multiplyAtOnce(Lowering &lowering, AsyncMma &group) {
  if (lowering.separatesOperands)
    for (Value &word : group.lhsWords)
      word = lowering.emitter->separate(word);
  return lowering.units->multiplyAsync(group);
}

static void lowerAsync(Lowering &lowering, gpu::MmaOp mma) {
  const MatrixInstruction &instruction = *mma.getMatrixInstruction();
  const Layout &layout = lowering.getLayout(mma);
  const Box &box = layout.box();
  Window written = getWrittenWindow(mma);
  int64_t columns = std::min(written.shape[1], getColumnsPerWarp(layout));
  Groups fragments(layout, Fragment::place(instruction.acc.elements, box));
  Value zero = lowering.b.zero(CodeBuilder::lowerElement(mma.getType()));

  std::optional<RegisterOperand> lhsRegisters;
  std::optional<BufferOperand> lhsBuffer;
  BufferOperand rhs(mma, 1);
  AsyncMma group{.instruction = &instruction, .rhs = rhs.getView(lowering)};
  if (isa<gpu::BufferType>(mma.getLhs().getType()))
    group.lhs = lhsBuffer.emplace(mma, 0).getView(lowering);
  else
    lhsRegisters.emplace(lowering, mma, 0);
  group.startsAtZero = matchPattern(mma.getAcc(), m_Zero()) ||
                       matchPattern(mma.getAcc(), m_AnyZeroFloat());
  if (Value flag = mma.getAccumulates(); flag && !matchPattern(flag, m_One())) {
    group.startsAtZero |= matchPattern(flag, m_Zero());
    group.accumulates = lowering.getScalar(flag);
  }

  // Fragments come row by row, and one instruction takes a run of them.
  SmallVector<Point> firsts;
  SmallVector<std::pair<Point, size_t>> runs;
  fragments.forEach(written, [&](Point first) {
    if (box.coordinate(first, 1) % instruction.maxN == 0)
      runs.emplace_back(first, group.accumulators.size());
    firsts.push_back(first);
    group.accumulators.append(
        fragments.read(lowering.get(mma.getAcc()), first, zero));
  });
  int64_t depth = gpu::getBox(mma.getRhs().getType()).extent(0);
  for (int64_t k = 0; k + instruction.k <= depth; k += instruction.k) {
    for (auto [first, accumulator] : runs) {
      auto lhs = static_cast<int64_t>(group.lhsWords.size());
      if (lhsBuffer)
        lhs = lhsBuffer->getOffset(first, k);
      else
        group.lhsWords.append(lhsRegisters->getWords(first, k));
      group.steps.push_back(
          {accumulator,
           std::min(instruction.maxN, columns - box.coordinate(first, 1)), lhs,
           rhs.getOffset(first, k), k == 0});
    }
  }

  Values sums =
      mma.getParts() > 1
          ? multiplyInParts(lowering, group, runs.size(), mma.getParts())
          : multiplyAtOnce(lowering, group);
  Values result(layout.numRegisters());
  for (auto [i, first] : llvm::enumerate(firsts))
    fragments.write(result, first, ArrayRef(sums).slice(i * fragments.size()));
  lowering.set(mma, std::move(result));
}

static void lower(Lowering &lowering, gpu::MmaWaitOp wait) {
  Values inFlight;
  for (Value value : wait.getValues())
    llvm::copy_if(lowering.get(value), std::back_inserter(inFlight),
                  [](Value reg) { return reg != nullptr; });
  unsigned pending = lowering.separatesOperands
                         ? std::min(wait.getPending(), 1U)
                         : wait.getPending();
  Values ready = lowering.units->waitForMmas(pending, inFlight);
  size_t next = 0;
  for (auto [value, result] : llvm::zip(wait.getValues(), wait.getResults())) {
    Values registers(lowering.get(value));
    for (Value &reg : registers)
      if (reg)
        reg = ready[next++];
    lowering.set(result, std::move(registers));
  }
}

/// Whether `mma` follows a read of a later product's operand.
static bool coversRead(gpu::MmaOp mma) {
  Operation *op = mma->getPrevNode();
  while (op && isPure(op) && !isa<gpu::MmaOp>(op))
    op = op->getPrevNode();
  if (!isa_and_nonnull<gpu::SharedLoadOp>(op))
    return false;
  do
    op = op->hasOneUse() ? *op->user_begin() : nullptr;
  while (isa_and_nonnull<tile::PermuteOp>(op));
  return op != mma && isa_and_nonnull<gpu::MmaOp, scf::YieldOp>(op);
}

bool tilewright::lowerMma(Lowering &lowering, Operation *op) {
  auto mma = dyn_cast<gpu::MmaOp>(op);
  // To save registers, LLVM would put off each read until its product. With one
  // wave on a SIMD, nothing would then hide its latency.
  if (mma && lowering.machine.target.movesBoxes && coversRead(mma))
    lowering.warpAccesses->keepOrder();
  if (auto wait = dyn_cast<gpu::MmaWaitOp>(op); wait && lowering.units)
    lower(lowering, wait);
  else if (!mma)
    return false;
  else if (mma.getInstruction() &&
           !llvm::is_contained(lowering.machine.target.matrixInstructions,
                               mma.getMatrixInstruction()))
    lowering.refuse(op, "names an instruction that this GPU lacks");
  else if (mma.isAsync())
    lowerAsync(lowering, mma);
  else
    lowerInRegisters(lowering, mma);
  return true;
}
