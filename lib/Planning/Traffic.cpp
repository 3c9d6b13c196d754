//===- Traffic.cpp - What a producer hands to its consumer ----------------===//
//
// All roles go through the kernel in program order. A slot is given back
// before the place where its ring is next opened, or, in a loop that only
// accumulates, one trip later. With two slots or more, no role can then
// wait for ever.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/Producer.h"
#include "tilewright/Planning/Schedule.h"
#include "tilewright/Planning/TensorCopy.h"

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
    else if (isa<gpu::MmaOp, gpu::TensorMmaOp, gpu::SharedLoadOp>(user))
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
    else if (isa<gpu::TensorMmaOp>(reader))
      channel.isReadByProducts = true;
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

SmallVector<int32_t, 2>
Ring::getCopyingCtas(const gpu::Machine &machine) const {
  SmallVector<int32_t, 2> masks;
  for (gpu::BufferType type : types)
    if (uint32_t mask = tilewright::getCopyingCtas(type.getLayout(), machine);
        mask && boxBytes)
      masks.push_back(static_cast<int32_t>(mask));
  return masks;
}

/// The asynchronous MMA that `reader` is, or whose operand is computed from
/// here on with nothing else in between; otherwise `reader`.
static Operation *findProduct(Operation *reader) {
  for (Operation *op = reader; op; op = op->getNextNode()) {
    if (auto mma = dyn_cast<gpu::MmaOp>(op))
      return mma.isAsync() ? op : reader;
    if (!isMemoryEffectFree(op) && !getCopiedBuffer(op) &&
        !isa<gpu::SharedLoadOp, gpu::AllocOp, gpu::FreeOp, tile::LoadOp>(op))
      break;
  }
  return reader;
}

static Ring describeRing(const Channel &channel) {
  Ring ring;
  for (gpu::AllocOp buffer : channel.buffers)
    ring.types.push_back(buffer.getType());
  for (Operation *copy : channel.copies) {
    if (auto box = dyn_cast<gpu::BoxCopyOp>(copy))
      ring.boxBytes += countBoxBytes(box);
    else
      ring.gathers = true;
  }
  ring.isStaged =
      !ring.holdsSums() && isInInnermostProduct(channel.copies.front());
  ring.isFreedByProducts = channel.isReadByProducts;
  ring.isFreedByWarps =
      channel.isReadByThreads || channel.pendingMmas || ring.holdsSums();
  return ring;
}

/// The channels of loops go first, and those of one loop never share.
static void assignRings(func::FuncOp kernel, Traffic &traffic) {
  DenseMap<Operation *, size_t> places;
  kernel.walk<WalkOrder::PreOrder>(
      [&](Operation *op) { places.insert({op, places.size()}); });
  auto getStart = [&](const Channel &channel) {
    size_t start = SIZE_MAX;
    for (gpu::AllocOp buffer : channel.buffers)
      start = std::min(start, places[buffer]);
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
             ring.isFreedByWarps == wanted.isFreedByWarps &&
             ring.isFreedByProducts == wanted.isFreedByProducts &&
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

/// The channel of an accumulator that products write, and threads then read.
static std::optional<Channel> findSum(gpu::AllocOp sums) {
  Channel channel{.buffers = {sums}};
  auto widen = [](Operation *&first, Operation *&end, Operation *op) {
    first = !first || op->isBeforeInBlock(first) ? op : first;
    end = end ? getLater(end, op->getNextNode()) : op->getNextNode();
  };
  for (Operation *user : sums->getUsers()) {
    Operation *here = sums->getBlock()->findAncestorOpInBlock(*user);
    if (isa<gpu::TensorMmaOp>(user))
      widen(channel.firstProduct, channel.handover, here);
    else if (isa<gpu::TensorLoadOp>(user))
      widen(channel.firstReader, channel.release, here);
    else if (!isa<gpu::FreeOp>(user))
      return std::nullopt;
  }
  if (!channel.firstReader ||
      channel.firstReader->isBeforeInBlock(channel.handover))
    return std::nullopt;
  return channel;
}

static ProgramSlice sliceMultiplier(func::FuncOp kernel) {
  ProgramSlice slice;
  kernel.walk([&](gpu::TensorMmaOp mma) {
    slice.add(mma);
    for (Value scales : mma.getScales())
      slice.add(getAlloc(scales).getFree());
  });
  return slice;
}

/// Products get a role of their own if the producer brings all their operands,
/// and the consumer only reads their finished sums.
static void findMultiplier(func::FuncOp kernel, Traffic &traffic) {
  DenseSet<Operation *> brought;
  for (const Channel &channel : traffic.channels)
    brought.insert_range(channel.buffers);
  SetVector<gpu::AllocOp> accumulators;
  bool isPossible = true;
  kernel.walk([&](gpu::TensorMmaOp mma) {
    traffic.isPaired = mma.getPair();
    accumulators.insert(getAlloc(mma.getAcc()));
    SmallVector<Value> operands = {mma.getLhs(), mma.getRhs()};
    llvm::append_range(operands, mma.getSources());
    for (Value operand : operands)
      isPossible &= brought.contains(getAlloc(operand));
  });
  if (!isPossible || accumulators.empty())
    return;
  SmallVector<Channel, 4> sums;
  for (gpu::AllocOp buffer : accumulators) {
    std::optional<Channel> channel = findSum(buffer);
    if (!channel)
      return;
    sums.push_back(*channel);
  }
  ProgramSlice slice = sliceMultiplier(kernel);
  if (!llvm::all_of(slice.getOps(), [](Operation *op) {
        return isa<gpu::TensorMmaOp, gpu::FreeOp>(op) || canBeRepeated(op);
      }))
    return;
  traffic.multiplier = std::move(slice);
  traffic.channels.append(sums);
}

void Traffic::slice(func::FuncOp kernel) {
  producer = {};
  for (const Channel &channel : channels)
    for (Operation *copy : channel.copies)
      producer.add(copy);
  if (multiplier)
    multiplier = sliceMultiplier(kernel);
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
      return findProduct(it.firstReader) == findProduct(first);
    });
    if (channel == traffic.channels.end()) {
      channel = &traffic.channels.emplace_back(Channel{.firstReader = first});
      allReaders.emplace_back();
    }
    if (first->isBeforeInBlock(channel->firstReader))
      channel->firstReader = first;
    channel->copies.push_back(copy);
    channel->buffers.push_back(getAlloc(getCopiedBuffer(copy)));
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
  findMultiplier(kernel, traffic);
  assignRings(kernel, traffic);
  return traffic;
}
