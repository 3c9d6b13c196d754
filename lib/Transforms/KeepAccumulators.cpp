//===- KeepAccumulators.cpp - Sums that stay in tensor memory -------------===//
//
// Expects: each product stands between a store and a load of its own buffer.
// Ensures: a sum that goes on to another product, or round a loop, stays in one
// buffer, and is loaded only where something else reads it. A sum that starts
// at zero is not stored: its first product overwrites the buffer instead.
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/TileGPU/TileGPU.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace tilewright {
#define GEN_PASS_DEF_KEEPACCUMULATORS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

/// The ops of the buffer's block that access it or hold an access, in order.
static SmallVector<Operation *> getAccesses(gpu::AllocOp buffer) {
  SetVector<Operation *> found;
  for (Operation *user : buffer->getUsers())
    if (!isa<gpu::FreeOp>(user))
      found.insert(buffer->getBlock()->findAncestorOpInBlock(*user));
  SmallVector<Operation *> accesses = found.takeVector();
  llvm::sort(accesses,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return accesses;
}

static gpu::AllocOp getOwn(Value buffer) {
  auto alloc = buffer.getDefiningOp<gpu::AllocOp>();
  return alloc && !alloc.getManual() &&
                 alloc.getType().getPlace() == gpu::Place::cells
             ? alloc
             : nullptr;
}

/// The buffer of `block` whose last access loads `value`, or null.
static gpu::AllocOp getFinished(Value value, Block *block) {
  auto load = value.getDefiningOp<gpu::TensorLoadOp>();
  gpu::AllocOp buffer = load ? getOwn(load.getBuffer()) : nullptr;
  return buffer && buffer->getBlock() == block &&
                 getAccesses(buffer).back() == load
             ? buffer
             : nullptr;
}

/// Erases a store of what its buffer holds, or could have held.
static void forward(gpu::TensorStoreOp store) {
  gpu::AllocOp buffer = getOwn(store.getBuffer());
  auto load = store.getValue().getDefiningOp<gpu::TensorLoadOp>();
  if (!buffer || !load || load->getBlock() != store->getBlock())
    return;
  if (gpu::AllocOp earlier = getFinished(load, buffer->getBlock());
      earlier && earlier != buffer && earlier.getType() == buffer.getType() &&
      getAccesses(buffer).front() == store) {
    if (buffer->isBeforeInBlock(earlier))
      earlier->moveBefore(buffer);
    earlier.getFree()->erase();
    buffer.replaceAllUsesWith(earlier.getResult());
    buffer.erase();
  }
  if (load.getBuffer() != store.getBuffer())
    return;
  for (Operation *user : store.getBuffer().getUsers())
    if (Operation *here = store->getBlock()->findAncestorOpInBlock(*user);
        here && load->isBeforeInBlock(here) && here->isBeforeInBlock(store) &&
        !isa<gpu::TensorLoadOp>(user))
      return;
  store.erase();
  if (load->use_empty())
    load.erase();
}

static void forwardAll(Block &block) {
  for (auto store : llvm::to_vector(block.getOps<gpu::TensorStoreOp>()))
    forward(store);
}

/// Makes the loop again after its carried values have changed. `kept` are the
/// old results that the first of the new ones stand for.
static scf::ForOp rebuild(scf::ForOp loop, ValueRange kept) {
  OpBuilder builder(loop);
  auto made = scf::ForOp::create(
      builder, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound(),
      loop.getStep(), loop.getInitArgs(), nullptr, loop.getUnsignedCmp());
  made->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  made.getRegion().takeBody(loop.getRegion());
  for (auto [old, result] : llvm::zip(kept, made.getResults()))
    old.replaceAllUsesWith(result);
  loop.erase();
  return made;
}

/// Has `buffer` carry the loop's value `index`.
static scf::ForOp carry(scf::ForOp loop, unsigned index, gpu::AllocOp buffer) {
  Block *body = loop.getBody();
  BlockArgument carried = loop.getRegionIterArg(index);
  Operation *first = getAccesses(buffer).front(),
            *last = loop.getYieldedValues()[index].getDefiningOp();
  for (Operation *user : carried.getUsers())
    if (Operation *here = body->findAncestorOpInBlock(*user);
        here->isBeforeInBlock(first))
      first = here;
  buffer->moveBefore(loop);
  buffer.getFree()->moveAfter(loop);
  ImplicitLocOpBuilder b(buffer.getLoc(), loop);
  gpu::TensorStoreOp::create(b, loop.getInitArgs()[index], buffer, Value());
  for (Value value : {Value(carried), Value(loop.getResult(index))}) {
    b.setInsertionPoint(value == carried ? first : loop->getNextNode());
    if (!value.use_empty())
      value.replaceAllUsesWith(
          gpu::TensorLoadOp::create(b, value.getType(), buffer));
  }

  SmallVector<Value> kept = loop.getResults();
  kept.erase(kept.begin() + index);
  body->getTerminator()->eraseOperand(index);
  body->eraseArgument(carried.getArgNumber());
  loop.getInitArgsMutable().erase(index);
  if (last->use_empty())
    last->erase();
  return rebuild(loop, kept);
}

static bool isZero(Value value) {
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
}

static void keepAround(scf::ForOp loop) {
  for (unsigned index = loop.getNumResults(); index-- > 0;) {
    gpu::AllocOp buffer =
        getFinished(loop.getYieldedValues()[index], loop.getBody());
    auto start = buffer
                     ? dyn_cast<gpu::TensorStoreOp>(getAccesses(buffer).front())
                     : nullptr;
    if (start && !isZero(start.getValue()))
      loop = carry(loop, index, buffer);
  }
  forwardAll(*loop.getBody());
}

namespace {
/// Follows whether a product has written a buffer that stands for zeros. Null
/// says that one has.
class Start {
public:
  Start(gpu::AllocOp buffer, Value zeros) : buffer(buffer), zeros(zeros) {}

  Value follow(Block &block, Value isWritten) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (!isWritten || !holdsAccess(&op))
        continue;
      if (auto loop = dyn_cast<scf::ForOp>(op)) {
        isWritten = follow(loop, isWritten);
      } else if (auto load = dyn_cast<gpu::TensorLoadOp>(op)) {
        guard(load, isWritten);
      } else if (!isa<gpu::FreeOp>(op)) {
        if (auto mma = dyn_cast<gpu::TensorMmaOp>(op))
          mma.getAccumulatesMutable().assign(isWritten);
        isWritten = nullptr;
      }
    }
    return isWritten;
  }

private:
  bool holdsAccess(Operation *op) {
    return llvm::any_of(buffer->getUsers(),
                        [&](Operation *user) { return op->isAncestor(user); });
  }

  Value follow(scf::ForOp loop, Value isWritten) {
    ImplicitLocOpBuilder b(loop.getLoc(), loop);
    Block *body = loop.getBody();
    Value next = follow(*body, body->addArgument(b.getI1Type(), b.getLoc()));
    body->getTerminator()->insertOperands(
        loop.getNumResults(),
        next ? next : arith::ConstantIntOp::create(b, 1, 1));
    loop.getInitArgsMutable().append(isWritten);
    loop = rebuild(loop, loop.getResults());
    if (next)
      return loop.getResults().back();
    // A role that only reads the sum then needs no loop of its own.
    b.setInsertionPoint(loop);
    Value runs = b.createOrFold<arith::CmpIOp>(
        loop.getUnsignedCmp() ? arith::CmpIPredicate::ult
                              : arith::CmpIPredicate::slt,
        loop.getLowerBound(), loop.getUpperBound());
    isWritten = b.createOrFold<arith::OrIOp>(runs, isWritten);
    return matchPattern(isWritten, m_One()) ? nullptr : isWritten;
  }

  void guard(gpu::TensorLoadOp load, Value isWritten) {
    ImplicitLocOpBuilder b(load.getLoc(), load);
    auto branch = scf::IfOp::create(b, load.getType(), isWritten,
                                    /*withElseRegion=*/true);
    load.replaceAllUsesWith(branch.getResult(0));
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, zeros);
    b.setInsertionPointToStart(branch.thenBlock());
    load->moveBefore(scf::YieldOp::create(b, load.getResult()));
  }

  gpu::AllocOp buffer;
  Value zeros;
};
} // namespace

static void dropZeros(gpu::AllocOp buffer) {
  SmallVector<Operation *> accesses = getAccesses(buffer);
  auto store =
      accesses.empty() ? nullptr : dyn_cast<gpu::TensorStoreOp>(accesses[0]);
  // A loop that reads the sum would have to ask in each trip.
  auto isPlain = [&](Operation *user) {
    for (Operation *op = user; op->getBlock() != buffer->getBlock();
         op = op->getParentOp())
      if (!isa<gpu::TensorMmaOp>(user) || !isa<scf::ForOp>(op->getParentOp()))
        return false;
    return true;
  };
  if (!store || !isZero(store.getValue()) ||
      !llvm::all_of(buffer->getUsers(), isPlain))
    return;
  OpBuilder builder(store);
  Value no = arith::ConstantIntOp::create(builder, store.getLoc(), 0, 1),
        zeros = store.getValue();
  store.erase();
  Start(buffer, zeros).follow(*buffer->getBlock(), no);
}

namespace {
struct KeepAccumulators
    : tilewright::impl::KeepAccumulatorsBase<KeepAccumulators> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      for (Region &region : op->getRegions())
        llvm::for_each(region, forwardAll);
      if (auto loop = dyn_cast<scf::ForOp>(op))
        keepAround(loop);
    });
    SmallVector<gpu::AllocOp> buffers;
    getOperation().walk([&](gpu::AllocOp alloc) {
      if (getOwn(alloc))
        buffers.push_back(alloc);
    });
    llvm::for_each(buffers, dropZeros);
  }
};
} // namespace
