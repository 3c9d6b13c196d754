//===- SplitSteps.cpp - Cut a loop's product into steps along K -----------===//
//
// Expects: operands are read from the buffers that copies fill; loops are not
// yet pipelined.
// Ensures: the one product of a loop with stages is a chain of up to four, if
// both buffers can be sliced. The reads for a step come before the product of
// the one before: R0 R1 M0 R2 M1 R3 M2 M3.
//===----------------------------------------------------------------------===//

#include "Boxes.h"
#include "Buffers.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/Schedule.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SPLITSTEPS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static constexpr int64_t mostSteps = 4;

namespace {
/// An operand that is a whole buffer, perhaps transposed.
struct Operand {
  gpu::SharedLoadOp load;
  gpu::AllocOp buffer;
  bool isTransposed = false;
  /// The buffer's axis along K.
  unsigned axis = 0;

  static std::optional<Operand> find(gpu::MmaOp mma, unsigned index) {
    Operand it;
    Value value = mma.getOperand(index);
    while (value.hasOneUse() && value.getDefiningOp<tile::PermuteOp>()) {
      auto permute = value.getDefiningOp<tile::PermuteOp>();
      it.isTransposed ^= permute.getOrder()[0] == 1;
      value = permute.getSource();
    }
    it.load = value.getDefiningOp<gpu::SharedLoadOp>();
    if (!it.load || !value.hasOneUse() || it.load.getRest() ||
        !it.load.getOrigin().empty())
      return std::nullopt;
    it.buffer = it.load.getBuffer().getDefiningOp<gpu::AllocOp>();
    it.axis = (1 - index) ^ it.isTransposed;
    if (!it.buffer || it.buffer->getBlock() != mma->getBlock() ||
        it.buffer.getManual() ||
        llvm::none_of(it.buffer->getUsers(), getCopiedBuffer))
      return std::nullopt;
    return it;
  }

  Value read(ImplicitLocOpBuilder &b, int64_t start, int64_t depth) {
    gpu::BufferType whole = buffer.getType();
    const SharedLayout &layout = whole.getLayout();
    SmallVector<int64_t, 2> origin(2), shape(load.getType().getShape());
    origin[axis] = start;
    shape[axis] = depth;
    Value slice = gpu::BufferSliceOp::create(
        b, load.getLoc(),
        gpu::BufferType::get(
            whole.getElementType(),
            layout.sliced(layout.box().withExtent(axis, depth))),
        buffer, origin);
    auto part = gpu::SharedLoadOp::create(
        b, load.getLoc(), load.getType().clone(shape), slice, Value());
    keepAliveFor(buffer, part);
    return isTransposed ? tile::transpose(b, load.getLoc(), part) : part;
  }
};
} // namespace

static void split(gpu::MmaOp mma) {
  const MatrixInstruction *instruction = mma.getMatrixInstruction();
  if (!instruction || mma.isAsync() || !mma.getScales().empty() ||
      mma.getType().getRank() != 2)
    return;
  std::optional<Operand> lhs = Operand::find(mma, 0),
                         rhs = Operand::find(mma, 1);
  int64_t whole = tile::getShape(mma.getLhs().getType()).back();
  auto depth =
      std::max<int64_t>(instruction->k, llvm::PowerOf2Ceil(whole) / mostSteps);
  if (!lhs || !rhs || depth >= whole || whole % depth)
    return;
  for (Operand &operand : std::array{*lhs, *rhs})
    if (operand.buffer.getType().getLayout().atom().extent(operand.axis) >
        depth)
      return;

  ImplicitLocOpBuilder b(mma.getLoc(), mma);
  auto read = [&](int64_t start) {
    Value left = lhs->read(b, start, depth);
    return std::array{left, rhs->read(b, start, depth)};
  };
  Value sum = mma.getAcc();
  std::array<Value, 2> next = read(0);
  for (int64_t end = depth; end <= whole; end += depth) {
    std::array<Value, 2> current =
        end < whole ? std::exchange(next, read(end)) : next;
    sum = gpu::MmaOp::create(b, current[0], current[1], sum, Value(),
                             mma.getInstructionAttr(), mma.getLayout());
  }
  mma.replaceAllUsesWith(sum);
  eraseWithSources(mma);
  lhs->load.erase();
  rhs->load.erase();
}

namespace {
struct SplitSteps : tilewright::impl::SplitStepsBase<SplitSteps> {
  void runOnOperation() override {
    SmallVector<gpu::MmaOp> sole;
    getOperation().walk([&](scf::ForOp loop) {
      auto mmas = loop.getBody()->getOps<gpu::MmaOp>();
      if (llvm::hasSingleElement(mmas) &&
          loop.getBody()->getOps<scf::ForOp>().empty() && getLoadLead(loop))
        sole.push_back(*mmas.begin());
    });
    llvm::for_each(sole, split);
  }
};
} // namespace
