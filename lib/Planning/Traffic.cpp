//===- Traffic.cpp - What a producer hands to its consumer ----------------===//
//
// Both roles go through the kernel in program order. A slot is given back
// before the place where its ring is next opened, or, in a loop that only
// accumulates, one trip later. With two slots or more, neither role can then
// wait for ever.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/Producer.h"
#include "tilewright/Planning/Schedule.h"

using namespace mlir;
using namespace tilewright;

/// The ops that read what `copy` brings, at any depth. Nothing if some other op
/// writes its buffer, or the buffer outlives the copy's block.
static std::optional<SmallVector<Operation *>> getReaders(Operation *copy) {
  auto alloc = getCopiedBuffer(copy).getDefiningOp<gpu::AllocOp>();
  if (!alloc || alloc->getBlock() != copy->getBlock() || alloc.getSlots() != 1)
    return std::nullopt;
  SmallVector<Operation *> readers, users(alloc->getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    if (gpu::isBufferView(user))
      llvm::append_range(users, user->getUsers());
    else if (isa<gpu::MmaOp, gpu::SharedLoadOp>(user))
      readers.push_back(user);
    else if (user != copy && !isa<gpu::FreeOp>(user))
      return std::nullopt;
  }
  return readers.empty() ? std::nullopt : std::optional(readers);
}

static Operation *getLater(Operation *a, Operation *b) {
  return a->isBeforeInBlock(b) ? b : a;
}

/// The op before which the result of `mma` has to be there in any case.
static Operation *findWait(gpu::MmaOp mma) {
  while (feedsLikeMma(mma, mma))
    mma = cast<gpu::MmaOp>(*mma->user_begin());
  Operation *op = mma->getNextNode();
  while (op->getNextNode() && !isa<RegionBranchOpInterface>(op) &&
         !llvm::is_contained(op->getOperands(), mma.getResult()))
    op = op->getNextNode();
  return op;
}

static void placeRelease(Channel &channel, ArrayRef<Operation *> readers) {
  Block *block = channel.firstReader->getBlock();
  Operation *lastMma = nullptr;
  channel.release = channel.firstReader;
  for (Operation *reader : readers) {
    Operation *here = block->findAncestorOpInBlock(*reader);
    channel.release = getLater(channel.release, here->getNextNode());
    if (isa<gpu::SharedLoadOp>(reader))
      channel.isReadByThreads = true;
    else
      lastMma = lastMma ? getLater(lastMma, here) : here;
  }
  if (!lastMma)
    return;
  auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
  channel.lags = loop && !loop.getUnsignedCmp() && onlyAccumulates(loop);
  if (channel.lags)
    channel.release = block->getTerminator();
  else if (auto mma = dyn_cast<gpu::MmaOp>(lastMma))
    channel.release = getLater(channel.release, findWait(mma));
  channel.pendingMmas =
      std::count_if(channel.lags ? block->begin() : ++lastMma->getIterator(),
                    channel.release->getIterator(),
                    [](Operation &op) { return isAsyncMma(&op); });
}

static Ring describeRing(const Channel &channel) {
  Ring ring;
  for (Operation *copy : channel.copies) {
    auto type = cast<gpu::BufferType>(getCopiedBuffer(copy).getType());
    ring.types.push_back(type);
    if (isa<gpu::BoxCopyOp>(copy))
      ring.boxBytes += llvm::product_of(
          type.getShape(),
          int64_t{tile::getElementBytes(type.getElementType())});
    else
      ring.gathers = true;
  }
  ring.isStaged = isInInnermostProduct(channel.copies.front());
  return ring;
}

/// The channels of loops go first, and those of one loop never share.
static void assignRings(func::FuncOp kernel, Traffic &traffic) {
  DenseMap<Operation *, size_t> places;
  kernel.walk<WalkOrder::PreOrder>(
      [&](Operation *op) { places.insert({op, places.size()}); });
  auto getStart = [&](const Channel &channel) {
    size_t start = SIZE_MAX;
    for (Operation *copy : channel.copies)
      start = std::min(start, places[getAlloc(getCopiedBuffer(copy))]);
    return start;
  };
  auto clash = [&](const Channel &a, const Channel &b) {
    return (getStart(a) < places[b.release] &&
            getStart(b) < places[a.release]) ||
           (isInInnermostProduct(a.release) &&
            a.release->getBlock() == b.release->getBlock());
  };
  std::ranges::stable_partition(traffic.channels, [](const Channel &channel) {
    return isInInnermostProduct(channel.release);
  });
  for (auto [index, channel] : llvm::enumerate(traffic.channels)) {
    Ring wanted = describeRing(channel);
    auto suits = [&](unsigned number) {
      const Ring &ring = traffic.rings[number];
      return ring.types == wanted.types && ring.boxBytes == wanted.boxBytes &&
             llvm::none_of(ArrayRef(traffic.channels).take_front(index),
                           [&](const Channel &other) {
                             return other.ring == number &&
                                    clash(channel, other);
                           });
    };
    while (channel.ring < traffic.rings.size() && !suits(channel.ring))
      ++channel.ring;
    if (channel.ring == traffic.rings.size())
      traffic.rings.push_back(wanted);
  }
}

static bool canBeRepeated(Operation *op) {
  if (isa<scf::WhileOp>(op))
    return !op->walk([](Operation *inner) {
                bool isPlain = inner->getNumRegions() ||
                               (canRunAhead(inner) && !getCopiedBuffer(inner) &&
                                !isa<gpu::MmaOp>(inner));
                return isPlain && llvm::none_of(inner->getResultTypes(),
                                                llvm::IsaPred<TensorType>)
                           ? WalkResult::advance()
                           : WalkResult::interrupt();
              }).wasInterrupted();
  return isa<scf::ForOp, scf::IfOp, gpu::AllocOp>(op) ||
         (canRunAhead(op) && !isa<gpu::MmaOp>(op));
}

std::optional<Traffic> tilewright::findTraffic(func::FuncOp kernel,
                                               std::string &reason) {
  constexpr size_t mostChannels = 32;
  SmallVector<Operation *> copies;
  kernel.walk([&](Operation *op) {
    // Threads that copy once might as well be the consumer's.
    if (isa<gpu::BoxCopyOp>(op) ||
        (isa<gpu::AsyncCopyOp>(op) && isInInnermostProduct(op)))
      copies.push_back(op);
  });

  Traffic traffic;
  SmallVector<SmallVector<Operation *>> allReaders;
  for (Operation *copy : copies) {
    std::optional<SmallVector<Operation *>> readers = getReaders(copy);
    if (!readers || traffic.channels.size() == mostChannels) {
      reason = readers ? "it has too many loads"
                       : "a buffer is filled in more than one way";
      return std::nullopt;
    }
    Operation *first = copy->getBlock()->getTerminator();
    for (Operation *reader : *readers)
      if (Operation *here = copy->getBlock()->findAncestorOpInBlock(*reader);
          here->isBeforeInBlock(first))
        first = here;
    auto *channel = llvm::find_if(traffic.channels, [&](const Channel &it) {
      return it.firstReader == first;
    });
    if (channel == traffic.channels.end()) {
      channel = &traffic.channels.emplace_back(Channel{{}, first});
      allReaders.emplace_back();
    }
    channel->copies.push_back(copy);
    allReaders[channel - traffic.channels.begin()].append(*readers);
    traffic.producer.add(copy);
  }
  for (Operation *op : traffic.producer.getOps()) {
    if (!canBeRepeated(op)) {
      reason = isa<scf::WhileOp>(op)
                   ? "its loads are in or depend on a 'while' loop that works "
                     "on tiles"
                   : "its addresses or its trips depend on its own results";
      return std::nullopt;
    }
    traffic.hasTiles |=
        !isa<scf::ForOp, scf::IfOp>(op) &&
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
  }
  for (auto [channel, readers] : llvm::zip(traffic.channels, allReaders))
    placeRelease(channel, readers);
  assignRings(kernel, traffic);
  return traffic;
}
