//===- LowerUnaligned.cpp - Vectors in the middle of a row ----------------===//
//
// A thread's group of neighbouring elements moves as a vector if all of them
// are wanted. The few groups at a mask's edge branch off and go element by
// element, so no byte is touched that the mask forbids.
//
// In a shifted row, the groups of neighbouring lanes, and then of the next
// registers, make a chain. Each thread moves the aligned chunk in which its
// group starts, and which begins with the end of the group before:
//
//     groups      |  lane 0  |  lane 1  |  lane 2  |
//     chunks   |  lane 0  |  lane 1  |  lane 2  |
//
// Lanes hand on words, and shift them into place. A chunk moves if both its
// groups are wholly wanted. A group that lacks one of its two chunks, as at
// either end of the chain, goes element by element.
//===----------------------------------------------------------------------===//

#include "Groups.h"
#include "Positions.h"
#include "tilewright/Planning/LayoutPlan.h"

using namespace mlir;
using namespace tilewright;
using LLVM::ICmpPredicate;

namespace {
class UnalignedAccess {
public:
  template <typename Op>
  UnalignedAccess(Lowering &lowering, Op op, GlobalOptions options)
      : lowering(lowering), b(lowering.b), pointer(op.getPointer()),
        mask(op.getMask()), options(options),
        layout(lowering.getLayout(pointer)),
        access(getGlobalAccess(pointer, op.getAccessAttr())),
        positions(lowering, layout) {
    if (!access.usual)
      return;
    const Box &box = layout.box();
    vector = getVectorBits(layout, getContiguousBits(box, access.atBest()),
                           access.elementBytes, lowering.machine.target);
    if (!access.shifted)
      return;
    // A word of flags has a bit for each group of a thread's chain.
    constexpr int mostRepeatBits = 4;
    int64_t step = int64_t{1} << vector.size(),
            end = std::min<int64_t>(access.run, box.span(access.axis));
    for (; step < end && laneBits < layout.lanes().size() &&
           layout.lanes()[laneBits] == box.point(access.axis, step);
         step *= 2)
      ++laneBits;
    for (; step < end && layout.registerMask() & box.point(access.axis, step) &&
           llvm::popcount(repeats) < mostRepeatBits;
         step *= 2)
      repeats |= box.point(access.axis, step);
  }

  bool hasVectors() const {
    return 1U << vector.size() > access.width && !options.isVolatile &&
           (!access.shifted || (getBytes() >= 4 && laneBits > 1));
  }

  void load(tile::LoadOp op) {
    Type element = CodeBuilder::lowerElement(op.getType());
    Groups groups(layout, vector);
    ArrayRef<Value> other =
        op.getOther() ? lowering.get(op.getOther()) : ArrayRef<Value>();
    SmallVector<Chain> chains = findChains(nullptr);
    orderLanes();
    // All vectors start before anything waits for one.
    for (Chain &chain : chains)
      for (Link &link : chain.links)
        link.words = lowering.emitter->loadGlobal(
            link.address, link.moves,
            getFiller(groups.read(other, link.first, b.zero(element))),
            options);

    Values result(layout.numRegisters());
    for (Chain &chain : chains) {
      if (access.shifted)
        shift(chain, /*fromNext=*/true, [&](const Link &link) {
          return b.pack(groups.read(other, link.first, b.zero(element)));
        });
      for (Link &link : chain.links) {
        Values words = b.when(
            link.isAtEdge,
            [&] {
              Values elements = groups.read(other, link.first, b.zero(element));
              for (auto [i, value] : llvm::enumerate(elements))
                if (link.wanted[i])
                  value = b.unpack(lowering.emitter->loadGlobal(
                                       getAddress(link, i), link.wanted[i],
                                       b.pack(value), options),
                                   element)[0];
              return b.pack(elements);
            },
            link.words);
        groups.write(result, link.first, b.unpack(words, element));
      }
    }
    orderLanes();
    lowering.define(
        op, [&](Point point) { return result[layout.registerOf(point)]; });
  }

  void store(tile::StoreOp op) {
    Value zero = b.zero(CodeBuilder::lowerElement(op.getValue().getType()));
    auto read = [&](const Link &link) {
      return Groups(layout, vector)
          .read(lowering.get(op.getValue()), link.first, zero);
    };
    SmallVector<Chain> chains = findChains(positions.isFirstCopy());
    orderLanes();
    for (Chain &chain : chains) {
      for (Link &link : chain.links)
        link.words = b.pack(read(link));
      if (access.shifted)
        shift(chain, /*fromNext=*/false, nullptr);
      for (Link &link : chain.links) {
        lowering.emitter->storeGlobal(link.address, link.moves, link.words,
                                      options);
        b.when(link.isAtEdge, [&] {
          for (auto [i, value] : llvm::enumerate(read(link)))
            if (link.wanted[i])
              lowering.emitter->storeGlobal(getAddress(link, i), link.wanted[i],
                                            b.pack(value), options);
          return Values();
        });
      }
    }
    orderLanes();
  }

private:
  /// One group of each thread.
  struct Link {
    Point first;
    /// Null for an element that is a hole in every thread.
    Values wanted;
    /// Of the vector or chunk.
    Value address, moves;
    /// Whether the vectors give the whole group, and whether it needs more than
    /// they give.
    Value isWhole, isAtEdge;
    Values words;
  };
  /// Unless the row is shifted, a chain has one link.
  struct Chain {
    SmallVector<Link> links;
    /// The bytes from a chunk's start to its group's.
    Value offset;
  };

  unsigned getBytes() const { return access.elementBytes << vector.size(); }
  Value always() { return b.integer(b.getI1Type(), 1); }

  Value addBytes(Value address, Value bytes) {
    return b.make<LLVM::GEPOp>(address.getType(), b.getI8Type(), address,
                               ValueRange(bytes));
  }

  Value getAddress(const Link &link, size_t element) {
    return addBytes(lowering.get(pointer)[layout.registerOf(link.first)],
                    b.i32(static_cast<int64_t>(element * access.elementBytes)));
  }

  /// In a shifted row a lane touches its neighbour's elements, which other
  /// accesses of the program take to be that neighbour's alone.
  void orderLanes() {
    if (access.shifted)
      lowering.emitter->warpBarrier();
  }

  /// What a masked vector reads. A chunk's never reaches a wanted element.
  Values getFiller(ArrayRef<Value> other) {
    Values words = b.pack(other);
    return access.shifted ? Values(words.size(), b.i32(0)) : words;
  }

  Link makeLink(Point first, Value owner) {
    Link link{first};
    link.address = getAddress(link, 0);
    link.isWhole = always();
    link.isAtEdge = b.zero(b.getI1Type());
    link.wanted = Groups(layout, vector).map(first, [&](Point point) -> Value {
      if (!layout.box().isLive(point)) {
        link.isWhole = b.zero(b.getI1Type());
        return nullptr;
      }
      Value wanted = b.both(b.both(owner, positions.isLive(point)),
                            mask ? lowering.get(mask)[layout.registerOf(point)]
                                 : always());
      link.isWhole = b.both(link.isWhole, wanted);
      link.isAtEdge = b.make<LLVM::OrOp>(link.isAtEdge, wanted);
      return wanted;
    });
    link.moves = link.isWhole;
    return link;
  }

  SmallVector<Chain> findChains(Value owner) {
    SmallVector<Chain> chains;
    forEachPoint(layout.registerMask() & ~vector.outputMask() & ~repeats,
                 [&](Point start) {
                   if (!layout.box().isLive(start))
                     return;
                   Chain &chain = chains.emplace_back();
                   forEachPoint(repeats, [&](Point step) {
                     if (layout.box().isLive(start | step))
                       chain.links.push_back(makeLink(start | step, owner));
                   });
                   if (access.shifted)
                     findChunks(chain);
                   for (Link &link : chain.links)
                     link.isAtEdge =
                         b.both(link.isAtEdge,
                                b.make<LLVM::XOrOp>(link.isWhole, always()));
                 });
    return chains;
  }

  /// The lane that holds the next group, or the one before, and whether that
  /// group is in the next, or the previous, link.
  std::pair<Value, Value> getNeighbour(bool next) {
    int64_t last = (int64_t{1} << laneBits) - 1;
    Value lane = b.with<LLVM::AndOp>(lowering.threadId,
                                     lowering.machine.target.warpSize - 1);
    Value place =
        b.with<LLVM::AndOp>(b.with<LLVM::AddOp>(lane, next ? 1 : -1), last);
    return {b.make<LLVM::OrOp>(b.with<LLVM::AndOp>(lane, ~last), place),
            b.compare(ICmpPredicate::eq, place, next ? 0 : last)};
  }

  void findChunks(Chain &chain) {
    Value address =
        b.resize(b.bitcast(chain.links.front().address, b.getI64Type()), 32);
    chain.offset = b.with<LLVM::AndOp>(address, getBytes() - 1);
    Value flags = b.i32(0);
    for (auto [i, link] : llvm::enumerate(chain.links))
      flags = b.make<LLVM::OrOp>(
          flags, b.select(link.isWhole, b.i32(int64_t{1} << i), b.i32(0)));
    auto andNeighbours = [&](Value bits, bool next) {
      auto [lane, wraps] = getNeighbour(next);
      Value theirs = lowering.emitter->readLane(flags, lane);
      theirs = b.select(wraps,
                        next ? b.with<LLVM::LShrOp>(theirs, 1)
                             : b.with<LLVM::ShlOp>(theirs, 1),
                        theirs);
      return b.select(b.compare(ICmpPredicate::eq, chain.offset, 0), bits,
                      b.make<LLVM::AndOp>(bits, theirs));
    };
    Value moves = andNeighbours(flags, /*next=*/false),
          whole = andNeighbours(moves, /*next=*/true);
    Value back = b.make<LLVM::SubOp>(b.i32(0), chain.offset);
    for (auto [i, link] : llvm::enumerate(chain.links)) {
      auto hasBit = [&](Value bits) {
        return b.compare(ICmpPredicate::ne,
                         b.with<LLVM::AndOp>(bits, int64_t{1} << i), 0);
      };
      link.moves = hasBit(moves);
      link.isWhole = hasBit(whole);
      link.address = addBytes(link.address, back);
    }
  }

  /// Turns chunks into groups with the help of the next lane, or groups into
  /// chunks with that of the one before. A group that is not whole becomes
  /// `other`'s.
  void shift(Chain &chain, bool fromNext,
             function_ref<Values(const Link &)> other) {
    auto [lane, wraps] = getNeighbour(fromNext);
    SmallVector<Values> theirs;
    for (const Link &link : chain.links)
      theirs.push_back(llvm::map_to_vector(link.words, [&](Value word) {
        return lowering.emitter->readLane(word, lane);
      }));
    Value bits = b.with<LLVM::ShlOp>(chain.offset, 3);
    for (auto [i, link] : llvm::enumerate(chain.links)) {
      size_t beyond = std::min(fromNext ? i + 1 : i - 1, theirs.size() - 1),
             count = link.words.size();
      // Both ways, the words are listed from this thread's towards the
      // neighbour's.
      Values words;
      auto at = [&](size_t j) { return fromNext ? j : count - 1 - j; };
      for (size_t j = 0; j < count; ++j)
        words.push_back(link.words[at(j)]);
      for (size_t j = 0; j < count; ++j)
        words.push_back(
            b.select(wraps, theirs[beyond][at(j)], theirs[i][at(j)]));
      for (size_t step = count / 2; step; step /= 2) {
        Value skips = b.compare(
            ICmpPredicate::ne,
            b.with<LLVM::AndOp>(chain.offset, static_cast<int64_t>(4 * step)),
            0);
        for (size_t j = 0; j < count + step; ++j)
          words[j] = b.select(skips, words[j + step], words[j]);
      }
      Values filler = other ? other(link) : Values();
      for (size_t j = 0; j < count; ++j)
        link.words[at(j)] =
            fromNext
                ? b.select(link.isWhole,
                           b.make<LLVM::FshrOp>(words[j + 1], words[j], bits),
                           filler[j])
                : b.make<LLVM::FshlOp>(words[j], words[j + 1], bits);
    }
  }

  Lowering &lowering;
  CodeBuilder &b;
  Value pointer, mask;
  GlobalOptions options;
  const Layout &layout;
  GlobalAccess access;
  Positions positions;
  /// The bits inside a group; then how many of the lanes', and which of the
  /// registers', step along a chain.
  BitMatrix vector;
  unsigned laneBits = 0;
  Point repeats = 0;
};
} // namespace

bool tilewright::lowerUnaligned(Lowering &lowering, tile::LoadOp load) {
  UnalignedAccess access(
      lowering, load,
      {load.getCache(), load.getEviction(), load.getIsVolatile()});
  if (access.hasVectors())
    access.load(load);
  return access.hasVectors();
}

bool tilewright::lowerUnaligned(Lowering &lowering, tile::StoreOp store) {
  UnalignedAccess access(lowering, store,
                         {store.getCache(), store.getEviction(), false});
  if (access.hasVectors())
    access.store(store);
  return access.hasVectors();
}
