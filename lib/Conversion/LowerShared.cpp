//===- LowerShared.cpp - Buffers, and copies to and from them -------------===//

#include "Groups.h"
#include "Positions.h"
#include "tilewright/Planning/LayoutPlan.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

static constexpr unsigned sharedAddressSpace = 3;
static constexpr int64_t sharedAlignment = 1024;
static constexpr StringLiteral sharedSymbol = "__tilewright_shared";

static Value addBytes(CodeBuilder &b, Value pointer, LLVM::GEPArg bytes) {
  return b.make<LLVM::GEPOp>(pointer.getType(), b.getI8Type(), pointer,
                             ArrayRef(bytes));
}

static Value getSharedMemory(CodeBuilder &b) {
  auto module = b.getFunction()->getParentOfType<ModuleOp>();
  auto global = module.lookupSymbol<LLVM::GlobalOp>(sharedSymbol);
  if (!global) {
    OpBuilder builder(b.getFunction());
    global = LLVM::GlobalOp::create(
        builder, b.getUnknownLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), 0),
        /*isConstant=*/false, LLVM::Linkage::External, sharedSymbol,
        Attribute(), sharedAlignment, sharedAddressSpace);
  }
  return b.make<LLVM::AddressOfOp>(global);
}

namespace {
/// The addresses that this thread supplies for the instructions of one copy.
/// Only the offset bits that both the thread and the register move need an XOR,
/// so a few bases with constant offsets serve all registers.
class Addresses {
public:
  Addresses(Lowering &lowering, const Layout &layout, const BitMatrix &lanes,
            Value buffer, const Window &window)
      : b(lowering.b), box(layout.box()),
        shared(cast<gpu::BufferType>(buffer.getType()).getLayout()),
        bytes(tile::getElementBytes(
            cast<gpu::BufferType>(buffer.getType()).getElementType())) {
    SmallVector<int64_t> starts;
    BitMatrix insides;
    for (const BitMatrix *level : {&lanes, &layout.warps(), &layout.ctas()}) {
      for (Point step : *level) {
        SharedOffset offset = shared.offsetOf(box, step);
        starts.push_back(offset.atomStart * bytes);
        insides.append(offset.inside * bytes);
      }
    }
    moving = insides.outputMask();
    inside = b.apply(insides, lowering.threadId);
    atom = addBytes(b, lowering.getScalar(buffer),
                    b.weigh(starts, lowering.threadId));
    for (auto [axis, start] : llvm::enumerate(window.origin))
      origin += shared.offsetOf(axis, start).atomStart;
  }

  /// Makes each address name the CTA that holds its element.
  void reachCluster(Lowering &lowering, const Layout &layout, bool firstCopy) {
    BitMatrix ctas = shared.ctasIn(box, layout.ctas().size());
    holders = ctas.transposed(box.bits());
    BitMatrix fromThread = holders.after(layout.threads());
    size_t inCta = fromThread.size() - ctas.size();
    for (auto [i, step] : llvm::enumerate(ctas))
      if (!step && !firstCopy)
        fromThread[inCta + i] ^= 1U << i;
    cta = b.apply(fromThread, lowering.threadId);
  }

  SharedAddress get(Point first) {
    SharedOffset offset = shared.offsetOf(box, first);
    uint32_t flips = offset.inside * bytes;
    Value &base = bases[flips & moving];
    if (!base)
      base = addBytes(b, atom, b.with<LLVM::XOrOp>(inside, flips & moving));
    return {base, (offset.atomStart - origin) * bytes + (flips & ~moving),
            cta ? b.with<LLVM::XOrOp>(cta, holders.apply(first)) : nullptr};
  }

private:
  CodeBuilder &b;
  const Box &box;
  const SharedLayout &shared;
  unsigned bytes;
  uint32_t moving;
  int64_t origin = 0;
  Value inside, atom, cta;
  BitMatrix holders;
  DenseMap<uint32_t, Value> bases;
};
} // namespace

/// Visits each instruction of a copy between `tile` and a window in `buffer`.
static void
forEachInstruction(Lowering &lowering, Value tile, Value buffer,
                   ArrayRef<int64_t> origin, Direction direction,
                   function_ref<void(SharedCopy::Kind, const Groups &, Point,
                                     SharedAddress, Value)>
                       visit) {
  const Layout &layout = lowering.getLayout(tile);
  auto type = cast<gpu::BufferType>(buffer.getType());
  SharedCopy copy = planSharedCopy(
      layout, type.getLayout(), tile::getElementBytes(tile.getType()),
      direction, lowering.machine.target,
      tile.hasOneUse() && isa<tile::PermuteOp>(*tile.user_begin()));
  Window window(type.getShape(), origin);
  Addresses addresses(lowering, layout, copy.addressLanes, buffer, window);
  if (direction == Direction::LoadRemote)
    addresses.reachCluster(
        lowering, layout,
        tile.getDefiningOp<gpu::SharedLoadOp>().getFirstCopy());
  Positions positions(lowering, layout);
  Value owner =
      direction == Direction::Store ? positions.isFirstCopyInCta() : nullptr;
  Groups groups(layout, copy.elements);
  groups.forEach(window, [&](Point first) {
    if (direction == Direction::Store || layout.box().isLive(first))
      visit(copy.kind, groups, first, addresses.get(first),
            lowering.b.both(owner, positions.isWithin(first, window)));
  });
}

static void lower(Lowering &lowering, gpu::SharedStoreOp store) {
  CodeBuilder &b = lowering.b;
  Value tile = store.getValue();
  const Layout &layout = lowering.getLayout(tile);
  Value zero = b.zero(CodeBuilder::lowerElement(tile.getType()));
  bool padded = store.getBuffer().getType().getShape() != layout.box().shape();
  Positions positions(lowering, layout);
  forEachInstruction(
      lowering, tile, store.getBuffer(), store.getOrigin(), Direction::Store,
      [&](SharedCopy::Kind kind, const Groups &groups, Point first,
          SharedAddress address, Value predicate) {
        Values elements = groups.map(first, [&](Point point) {
          if (!layout.box().isLive(point))
            return zero;
          return b.select(padded ? positions.isLive(point) : nullptr,
                          lowering.get(tile)[layout.registerOf(point)], zero);
        });
        lowering.emitter->storeShared(kind, address, predicate,
                                      b.pack(elements));
      });
}

static void lower(Lowering &lowering, gpu::SharedLoadOp load) {
  CodeBuilder &b = lowering.b;
  const Layout &layout = lowering.getLayout(load);
  Type element = CodeBuilder::lowerElement(load.getType());
  Value zero = b.zero(element);
  Values result = load.getRest() ? Values(lowering.get(load.getRest()))
                                 : Values(layout.numRegisters(), zero);
  forEachInstruction(lowering, load, load.getBuffer(), load.getOrigin(),
                     load.isRemote() ? Direction::LoadRemote : Direction::Load,
                     [&](SharedCopy::Kind kind, const Groups &groups,
                         Point first, SharedAddress address, Value predicate) {
                       Values words = lowering.emitter->loadShared(
                           kind, address, predicate,
                           b.pack(groups.read(result, first, zero)));
                       Operation *read = words[0].getDefiningOp();
                       if (isa_and_nonnull<LLVM::ExtractValueOp>(read))
                         read = read->getOperand(0).getDefiningOp();
                       lowering.sharedReads.insert(read);
                       groups.write(result, first, b.unpack(words, element));
                     });
  lowering.define(
      load, [&](Point point) { return result[layout.registerOf(point)]; });
}

/// Lanes that hold copies share out the receivers.
static void lower(Lowering &lowering, gpu::SharedSendOp send) {
  CodeBuilder &b = lowering.b;
  Value tile = send.getValue();
  const Layout &layout = lowering.getLayout(tile);
  gpu::BufferType type = send.getBuffer().getType();
  unsigned ctaBits = layout.ctas().size();
  uint32_t receivers =
      type.getLayout().ctasIn(layout.box(), ctaBits).ignoredInputs() &
      ~layout.ctas().ignoredInputs();
  BitMatrix toCta = BitMatrix::zeros(layout.threads().size() - ctaBits);
  uint32_t copies =
      layout.threads().ignoredInputs() & ((1U << toCta.size()) - 1);
  for (unsigned bit = 0; bit < ctaBits; ++bit)
    toCta.append(1U << bit);
  for (; copies && receivers; copies &= copies - 1, receivers &= receivers - 1)
    toCta[std::countr_zero(copies)] = receivers & -receivers;
  Value cta = b.apply(toCta, lowering.threadId);
  Value sends = b.compare(LLVM::ICmpPredicate::eq,
                          b.with<LLVM::AndOp>(lowering.threadId, copies), 0);

  Addresses addresses(lowering, layout, layout.lanes(), send.getBuffer(),
                      Window(type.getShape()));
  Value zero = b.zero(CodeBuilder::lowerElement(tile.getType()));
  forEachPoint(layout.registerMask(), [&](Point point) {
    Value word = b.pack(layout.box().isLive(point)
                            ? lowering.get(tile)[layout.registerOf(point)]
                            : zero)[0];
    SharedAddress address = addresses.get(point);
    forEachPoint(receivers, [&](uint32_t step) {
      address.cta = b.with<LLVM::XOrOp>(cta, step);
      lowering.units->send(
          address, {lowering.getScalar(send.getBarrier()), 0, address.cta},
          sends, word);
    });
  });
}

static void lower(Lowering &lowering, gpu::SharedGatherOp gather) {
  CodeBuilder &b = lowering.b;
  const Layout &layout = lowering.getLayout(gather);
  Type element = CodeBuilder::lowerElement(gather.getType());
  int64_t last =
      gather.getBuffer().getType().getLayout().box().numElements() - 1;
  lowering.define(gather, [&](Point point) {
    Value index = b.with<LLVM::UMinOp>(
        lowering.get(gather.getIndex())[layout.registerOf(point)], last);
    Value address = addBytes(
        b, lowering.getScalar(gather.getBuffer()),
        b.with<LLVM::MulOp>(index, tile::getElementBytes(gather.getType())));
    return b.unpack(lowering.emitter->loadShared(SharedCopy::Vector,
                                                 {address, 0}, nullptr,
                                                 b.pack(b.zero(element))),
                    element)[0];
  });
}

static void lower(Lowering &lowering, gpu::SharedCountOp count) {
  CodeBuilder &b = lowering.b;
  const Layout &layout = lowering.getLayout(count.getIndex());
  int64_t bins = count.getBuffer().getType().getLayout().box().numElements();
  Positions positions(lowering, layout);
  Value owner = positions.isFirstCopyInCta();
  Groups(layout, {}).forEach(Window(layout.box().shape()), [&](Point point) {
    unsigned reg = layout.registerOf(point);
    Value index = lowering.get(count.getIndex())[reg];
    Value counts = b.both(b.both(owner, positions.isLive(point)),
                          b.compare(LLVM::ICmpPredicate::ult, index, bins));
    if (count.getMask())
      counts = b.both(counts, lowering.get(count.getMask())[reg]);
    Value address = addBytes(
        b, lowering.getScalar(count.getBuffer()),
        b.with<LLVM::MulOp>(index, tile::getElementBytes(index.getType())));
    lowering.emitter->incrementShared({address, 0}, counts);
  });
}

namespace {
/// Where a warp's lanes land side by side, a swizzle cannot move their targets.
/// So each copies for the lane whose vector belongs in its place.
class SideBySide {
public:
  SideBySide(Lowering &lowering, const Layout &layout, Value buffer)
      : b(lowering.b), box(layout.box()),
        shared(cast<gpu::BufferType>(buffer.getType()).getLayout()),
        bytes(tile::getElementBytes(
            cast<gpu::BufferType>(buffer.getType()).getElementType())),
        vectorBytes(lowering.machine.target.vectorBytes),
        lanes(lowering.machine.target.warpSize) {
    BitMatrix places, parts;
    SmallVector<int64_t> starts;
    for (Point step : layout.lanes())
      places.append(getPlace(step));
    toLane = *places.inverse();
    for (Point step : layout.warps()) {
      places.append(getPlace(step));
      parts.append(getPart(step));
      starts.push_back(shared.offsetOf(box, step).atomStart * bytes);
    }
    for (unsigned bit = 0; bit < toLane.size(); ++bit)
      places[bit] = 1U << bit;
    Value warp = lowering.getUniformWarpId();
    atom = addBytes(b, lowering.getScalar(buffer), b.weigh(starts, warp));
    part = b.apply(parts, warp);
    sources = toLane.after(places);
    source = b.apply(sources, lowering.threadId);
  }

  Value getStart(Point first) {
    return addBytes(
        b, atom,
        b.with<LLVM::AddOp>(b.with<LLVM::XOrOp>(part, getPart(first)),
                            shared.offsetOf(box, first).atomStart * bytes));
  }

  /// Null if each lane copies for itself.
  Value getSource(Point first) {
    uint32_t flips = toLane.apply(getPlace(first));
    bool isOwn = !flips && toLane == BitMatrix::identity(toLane.size()) &&
                 !(~sources.ignoredInputs() & ((1U << sources.size()) - lanes));
    return isOwn ? nullptr : b.with<LLVM::XOrOp>(source, flips);
  }

private:
  uint32_t getPlace(Point point) const {
    return shared.offsetOf(box, point).inside * bytes / vectorBytes % lanes;
  }
  /// The bytes from the atom's start to the warp's part of it.
  uint32_t getPart(Point point) const {
    return shared.offsetOf(box, point).inside * bytes & -(vectorBytes * lanes);
  }

  CodeBuilder &b;
  const Box &box;
  const SharedLayout &shared;
  uint32_t bytes, vectorBytes, lanes;
  BitMatrix toLane, sources;
  Value atom, part, source;
};
} // namespace

static void lower(Lowering &lowering, gpu::AsyncCopyOp copy) {
  CodeBuilder &b = lowering.b;
  const Target &target = lowering.machine.target;
  const Layout &layout = lowering.getLayout(copy.getPointer());
  gpu::BufferType type = copy.getBuffer().getType();
  GlobalAccess access =
      getGlobalAccess(copy.getPointer(), copy.getAccessAttr());
  BitMatrix vector = getVectorBits(
      layout, getCommonBits(layout.box(), access, type.getLayout()),
      access.elementBytes, target);
  unsigned bytes = access.elementBytes << vector.size();
  if (bytes < target.minAsyncCopyBytes && !target.copiesByWarp)
    return lowering.refuse(copy, "has vectors too narrow for this GPU to copy");

  Window window(type.getShape());
  Addresses addresses(lowering, layout, layout.lanes(), copy.getBuffer(),
                      window);
  Positions positions(lowering, layout);
  Value owner = positions.isFirstCopyInCta();
  std::optional<SideBySide> sideBySide;
  if (target.copiesByWarp && bytes == target.vectorBytes)
    if (std::optional<BitMatrix> lanes = getLanesSideBySide(
            layout.box(), type.getLayout(), access.elementBytes, target);
        lanes && lanes->outputMask() == layout.lanes().outputMask())
      sideBySide.emplace(lowering, layout, copy.getBuffer());
  Groups(layout, vector).forEach(window, [&](Point first) {
    unsigned reg = layout.registerOf(first);
    bool isLive = layout.box().isLive(first);
    GlobalAddress address = getGlobalAddress(lowering, copy, isLive ? reg : 0);
    Value reads =
        isLive ? b.both(positions.isLive(first),
                        copy.getMask() ? lowering.get(copy.getMask())[reg]
                                       : nullptr)
               : b.integer(b.getI1Type(), 0);
    Value predicate = b.both(owner, positions.isWithin(first, window));
    if (!sideBySide)
      return lowering.emitter->copyAsync(addresses.get(first), address.pointer,
                                         bytes, predicate, reads);
    // The lanes stay inside an atom, so they agree on the predicate.
    b.when(predicate, [&] {
      Value start = sideBySide->getStart(first);
      lowering.warpAccesses->copySideBySide(start, address, reads,
                                            sideBySide->getSource(first));
      return Values();
    });
  });
}

/// `(index + steps) % slots`, where both are below `slots`.
static Value stepRound(CodeBuilder &b, Value index, int64_t steps,
                       int64_t slots) {
  if (steps == 0)
    return index;
  Value sum = b.with<LLVM::AddOp>(index, steps);
  if (llvm::isPowerOf2_64(slots))
    return b.with<LLVM::AndOp>(sum, slots - 1);
  return b.make<LLVM::UMinOp>(sum, b.with<LLVM::SubOp>(sum, slots));
}

Value tilewright::getSlotNumber(Lowering &lowering, gpu::SlotOp slot) {
  return stepRound(lowering.b, lowering.getScalar(slot.getIndex()),
                   slot.getAhead(),
                   slot.getRing().getDefiningOp<gpu::AllocOp>().getSlots());
}

static void lower(Lowering &lowering, gpu::SlotOp slot) {
  CodeBuilder &b = lowering.b;
  Value index = getSlotNumber(lowering, slot);
  lowering.set(
      slot, {addBytes(b, lowering.getScalar(slot.getRing()),
                      b.with<LLVM::MulOp>(index, slot.getType().getBytes()))});
}

static void lower(Lowering &lowering, gpu::SlabOp slab) {
  CodeBuilder &b = lowering.b;
  Value bytes = b.with<LLVM::MulOp>(lowering.getScalar(slab.getIndex()),
                                    slab.getType().getBytes());
  lowering.set(slab,
               {addBytes(b, lowering.getScalar(slab.getSource()), bytes)});
}

static void lower(Lowering &lowering, gpu::BufferSliceOp slice) {
  gpu::BufferType type = slice.getSource().getType();
  int64_t offset = 0;
  for (auto [axis, start] : llvm::enumerate(slice.getOrigin()))
    offset += type.getLayout().offsetOf(axis, start).total() *
              tile::getElementBytes(type.getElementType());
  lowering.set(slice,
               {addBytes(lowering.b, lowering.getScalar(slice.getSource()),
                         lowering.b.i32(offset))});
}

static void lower(Lowering &lowering, gpu::NextSlotOp next) {
  lowering.set(next, {stepRound(lowering.b, lowering.getScalar(next.getIndex()),
                                1, next.getSlots())});
}

static void lower(Lowering &lowering, gpu::AllocOp alloc) {
  CodeBuilder &b = lowering.b;
  std::optional<uint64_t> offset = alloc.getOffset();
  if (!offset)
    lowering.refuse(alloc.getFree(), "ends a buffer that has no offset");
  lowering.set(alloc,
               {addBytes(b, getSharedMemory(b),
                         b.i32(static_cast<int64_t>(offset.value_or(0))))});
}

bool tilewright::lowerShared(Lowering &lowering, Operation *op) {
  Emitter &emitter = *lowering.emitter;
  bool handled = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case<gpu::AllocOp, gpu::SlotOp, gpu::SlabOp, gpu::BufferSliceOp,
            gpu::NextSlotOp, gpu::SharedStoreOp, gpu::SharedLoadOp,
            gpu::SharedSendOp, gpu::SharedGatherOp, gpu::SharedCountOp,
            gpu::AsyncCopyOp>([&](auto typed) { lower(lowering, typed); })
      .Case<gpu::BufferPermuteOp, gpu::BufferCastOp>([&](auto view) {
        lowering.set(view, {lowering.getScalar(view.getSource())});
      })
      .Case([](gpu::FreeOp) {})
      .Case([&](gpu::CopyCommitOp) { emitter.commitCopies(); })
      .Case([&](gpu::CopyWaitOp it) { emitter.waitForCopies(it.getPending()); })
      .Case([&](gpu::TmaStoreWaitOp it) {
        emitter.waitForStores(it.getPending(), it.getWritten());
      })
      .Case([&](gpu::AsyncFenceOp it) { emitter.fenceAsync(it.getGlobal()); })
      .Default([&](Operation *) { handled = false; });
  return handled;
}
