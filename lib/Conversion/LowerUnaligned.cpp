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
// groups are wholly wanted. A group that lacks one of its two chunks goes
// element by element: with no branch at the chain's ends, where that is usual.
// In a row that is too short for a chain, so does each group that turns out not
// to be aligned.
//===----------------------------------------------------------------------===//

#include "Groups.h"
#include "Positions.h"
#include "tilewright/Analysis/LayoutSites.h"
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
        options(options), layout(lowering.getLayout(pointer)),
        access(getGlobalAccess(pointer, op.getAccessAttr())),
        positions(lowering, layout) {
    if (!access.usual)
      return;
    const Box &box = layout.box();
    vector = getVectorBits(layout, getContiguousBits(box, access.atBest()),
                           access.elementBytes, lowering.machine.target);
    if (op.getMask())
      addTerms(op.getMask(), BitMatrix::identity(box.bits()));
    if (!access.shifted)
      return;
    // A word of flags has a bit for each group of a thread's chain.
    constexpr int mostRepeatBits = 4;
    int64_t step = int64_t{1} << vector.size(),
            end = std::min<int64_t>(access.run, box.span(access.axis));
    isChained = getBytes() >= 4;
    for (Point lane : layout.lanes()) {
      isChained &= step < end && lane == box.point(access.axis, step);
      step *= 2;
    }
    for (; isChained && step < end &&
           layout.registerMask() & box.point(access.axis, step) &&
           llvm::popcount(repeats) < mostRepeatBits;
         step *= 2)
      repeats |= box.point(access.axis, step);
  }

  bool hasVectors() const {
    return 1U << vector.size() > access.width && !options.isVolatile;
  }

  void load(tile::LoadOp op) {
    Type element = CodeBuilder::lowerElement(op.getType());
    Groups groups(layout, vector);
    Values other =
        op.getOther() ? Values(lowering.get(op.getOther())) : Values();
    Value zero = b.zero(element), first = other.empty() ? zero : other.front();
    // Shifting a repeated value changes nothing.
    bool isRepeated = llvm::all_of(
        other, [&](Value value) { return !value || value == first; });
    auto getOther = [&](const Link &link) {
      return groups.read(other, link.first, first);
    };

    SmallVector<Chain, 1> chains = findChains(nullptr);
    orderLanes();
    // All vectors start before anything waits for one.
    auto loadOne = [&](Value address, Value wanted, Value otherwise) {
      return b.unpack(lowering.emitter->loadGlobal(address, wanted,
                                                   b.pack(otherwise), options),
                      element)[0];
    };
    for (Chain &chain : chains) {
      for (Link &link : chain.links)
        link.words = lowering.emitter->loadGlobal(
            link.address, link.moves, b.pack(getOther(link)), options);
      forEachOfEnd(chain, [&](size_t, Value address, Value wanted) {
        chain.end.push_back(loadOne(address, wanted, zero));
      });
    }

    Values result(layout.numRegisters());
    for (Chain &chain : chains) {
      if (isChained)
        shift(chain, /*fromNext=*/true,
              b.pack(getOther(chain.links.back()))[0]);
      if (isChained && !isRepeated)
        for (Link &link : chain.links)
          for (auto [word, filler] :
               llvm::zip(link.words, b.pack(getOther(link))))
            word = b.select(link.isWhole, word, filler);
      if (isChained)
        for (size_t i : {size_t{0}, chain.links.size() - 1})
          for (auto [word, loaded] :
               llvm::zip(chain.links[i].words, b.pack(chain.end)))
            word = b.select(hasAny(chain.ends, int64_t{1} << i), loaded, word);
      forEachEdge(chain, [&](const Link &link) {
        Values elements = getOther(link);
        forEachWanted(link, [&](size_t i, Value address, Value wanted) {
          elements[i] = loadOne(address, wanted, elements[i]);
        });
        return b.pack(elements);
      });
      for (Link &link : chain.links)
        groups.write(result, link.first, b.unpack(link.words, element));
    }
    orderLanes();
    lowering.define(
        op, [&](Point point) { return result[layout.registerOf(point)]; });
  }

  void store(tile::StoreOp op) {
    Type element = CodeBuilder::lowerElement(op.getValue().getType());
    SmallVector<Chain, 1> chains = findChains(positions.isFirstCopy());
    orderLanes();
    for (Chain &chain : chains) {
      for (Link &link : chain.links)
        link.words = b.pack(Groups(layout, vector)
                                .read(lowering.get(op.getValue()), link.first,
                                      b.zero(element)));
      forEachEdge(chain, [&](const Link &link) {
        Values words = link.words;
        for (Value &word : words)
          word = lowering.emitter->pin(word);
        Values elements = b.unpack(words, element);
        forEachWanted(link, [&](size_t i, Value address, Value wanted) {
          lowering.emitter->storeGlobal(address, wanted, b.pack(elements[i]),
                                        options);
        });
        return link.words;
      });
      Values end = chain.links.back().words;
      if (isChained)
        for (auto [word, first] : llvm::zip(end, chain.links.front().words))
          word = b.select(hasAny(chain.ends, 1), first, word);
      end = b.unpack(end, element);
      forEachOfEnd(chain, [&](size_t i, Value address, Value wanted) {
        lowering.emitter->storeGlobal(address, wanted, b.pack(end[i]), options);
      });
      if (isChained)
        shift(chain, /*fromNext=*/false, b.i32(0));
      for (Link &link : chain.links)
        lowering.emitter->storeGlobal(link.address, link.moves, link.words,
                                      options);
    }
    orderLanes();
  }

private:
  /// One group of each thread.
  struct Link {
    /// Its first element, and that of its chain.
    Point first, origin;
    /// Whether each element exists and is this thread's. Null for a hole in
    /// every thread.
    Values exists;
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
    /// In a shifted row, words with a bit for each link: whether it is wholly
    /// wanted but ends the chain, and whether it is at some other edge.
    Value ends, edges;
    /// The elements of that end.
    Values end;
  };

  unsigned getBytes() const { return access.elementBytes << vector.size(); }
  Value always() { return b.integer(b.getI1Type(), 1); }

  /// The bytes from the last aligned address to the group's start.
  Value getOffset(const Link &link) {
    return b.with<LLVM::AndOp>(
        b.resize(b.bitcast(link.address, b.getI64Type()), 32), getBytes() - 1);
  }

  Value addBytes(Value address, Value bytes) {
    return b.make<LLVM::GEPOp>(address.getType(), b.getI8Type(), address,
                               ValueRange(bytes));
  }

  Value getStart(const Link &link) {
    return lowering.get(pointer)[layout.registerOf(link.first)];
  }

  Value getAddress(Value start, size_t element) {
    return addBytes(start,
                    b.i32(static_cast<int64_t>(element * access.elementBytes)));
  }

  /// One of the terms that the mask joins, and the map from the access's points
  /// to its.
  struct Term {
    Value tile;
    BitMatrix map;
    /// Set if it changes at most once in a group, as its sides step evenly.
    arith::CmpIOp bound;
  };

  void addTerms(Value tile, const BitMatrix &map) {
    constexpr size_t mostTerms = 16;
    Operation *op = tile.getDefiningOp();
    if (isa_and_nonnull<tile::BroadcastOp, tile::ReshapeOp>(op))
      return addTerms(op->getOperand(0),
                      getLayoutSites(op).front().ports.back().map.after(map));
    if (isa_and_nonnull<arith::AndIOp>(op) && ++joins < mostTerms) {
      for (Value part : op->getOperands())
        addTerms(part, map);
      return;
    }
    using enum arith::CmpIPredicate;
    auto compare = dyn_cast_or_null<arith::CmpIOp>(op);
    bool isBound =
        compare &&
        llvm::is_contained({slt, sle, sgt, sge}, compare.getPredicate()) &&
        map.after(vector).ignoredInputs() == 0;
    terms.push_back({tile, map, isBound ? compare : nullptr});
  }

  Value read(const Term &term, Value tile, const Link &link, size_t element) {
    return lowering.get(tile)[lowering.getLayout(tile).registerOf(
        term.map.apply(link.first | vector.apply(element)))];
  }

  /// Visits the group's elements with their addresses and their predicates.
  /// Bounds are worked out again here, so that no register holds them for this
  /// rare case.
  void forEachWanted(const Link &link,
                     function_ref<void(size_t, Value, Value)> visit) {
    Values wanted = link.exists;
    for (Term &term : terms) {
      Values starts, steps;
      for (Value side : term.bound &&wanted[1]
                            ? ValueRange(term.bound->getOperands())
                            : ValueRange()) {
        Value origin = read(term, side, {link.origin}, 0),
              start = lowering.emitter->pin(origin);
        if (isChained && start.getType().isInteger(32))
          start = lowering.emitter->separate(start);
        starts.push_back(b.make<LLVM::AddOp>(
            start, b.make<LLVM::SubOp>(read(term, side, link, 0), origin)));
        steps.push_back(b.make<LLVM::SubOp>(read(term, side, link, 1),
                                            read(term, side, link, 0)));
      }
      for (size_t i = 0; i < wanted.size() && wanted[i]; ++i) {
        auto getSide = [&](size_t side) {
          return b.make<LLVM::AddOp>(
              starts[side],
              b.with<LLVM::MulOp>(steps[side], static_cast<int64_t>(i)));
        };
        wanted[i] = b.both(
            wanted[i],
            starts.empty()
                ? read(term, term.tile, link, i)
                : b.make<LLVM::ICmpOp>(
                      *LLVM::symbolizeICmpPredicate(
                          stringifyCmpIPredicate(term.bound.getPredicate())),
                      getSide(0), getSide(1)));
      }
    }
    for (size_t i = 0; i < wanted.size() && wanted[i]; ++i)
      visit(i, getAddress(getStart(link), i), wanted[i]);
  }

  /// In a shifted row a lane touches its neighbour's elements, which other
  /// accesses of the program take to be that neighbour's alone.
  void orderLanes() {
    if (isChained)
      lowering.emitter->warpBarrier();
  }

  /// `isAtEdge` starts as whether any element may be wanted.
  Link makeLink(Point first, Value owner) {
    Link link{first, first & ~repeats};
    link.address = getStart(link);
    link.exists = Groups(layout, vector).map(first, [&](Point point) {
      return layout.box().isLive(point)
                 ? b.both(b.both(owner, positions.isLive(point)), always())
                 : nullptr;
    });
    // Holes come last.
    link.isWhole =
        link.exists.back() ? link.exists.back() : b.zero(b.getI1Type());
    link.isAtEdge = link.exists.front();
    size_t count = llvm::count_if(
        link.exists, [](Value exists) { return exists != nullptr; });
    // The sides of a bound need not step evenly through holes.
    bool isLive = layout.liveness(first | vector.outputMask()) == Extent::All;
    for (const Term &term : terms) {
      Value any = b.zero(b.getI1Type());
      for (size_t i = 0; i < count; i += term.bound && isLive ? count - 1 : 1) {
        link.isWhole = b.both(link.isWhole, read(term, term.tile, link, i));
        any = b.make<LLVM::OrOp>(any, read(term, term.tile, link, i));
      }
      link.isAtEdge = b.both(link.isAtEdge, any);
    }
    if (access.shifted && !isChained)
      link.isWhole = b.both(link.isWhole,
                            b.compare(ICmpPredicate::eq, getOffset(link), 0));
    link.moves = link.isWhole;
    return link;
  }

  SmallVector<Chain, 1> findChains(Value owner) {
    SmallVector<Chain, 1> chains;
    forEachPoint(layout.registerMask() & ~vector.outputMask() & ~repeats,
                 [&](Point start) {
                   if (!layout.box().isLive(start))
                     return;
                   Chain &chain = chains.emplace_back();
                   forEachPoint(repeats, [&](Point step) {
                     if (layout.box().isLive(start | step))
                       chain.links.push_back(makeLink(start | step, owner));
                   });
                   if (isChained)
                     return findChunks(chain);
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
    int64_t last = lowering.machine.target.warpSize - 1;
    Value lane = b.with<LLVM::AndOp>(
        b.with<LLVM::AddOp>(lowering.threadId, next ? 1 : -1), last);
    return {lane, b.compare(ICmpPredicate::eq, lane, next ? 0 : last)};
  }

  void findChunks(Chain &chain) {
    chain.offset = lowering.emitter->uniform(getOffset(chain.links.front()));
    auto gather = [&](Value Link::*flag) {
      Value word = b.i32(0);
      for (auto [i, link] : llvm::enumerate(chain.links))
        word = b.make<LLVM::OrOp>(
            word, b.select(link.*flag, b.i32(int64_t{1} << i), b.i32(0)));
      return word;
    };
    Value flags = gather(&Link::isWhole);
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
    Value lacking = b.with<LLVM::XOrOp>(whole, -1);
    Value outermost =
        b.select(getNeighbour(/*next=*/true).second,
                 b.i32(int64_t{1} << (chain.links.size() - 1)),
                 b.resize(getNeighbour(/*next=*/false).second, 32));
    // Otherwise each bit takes a predicate, of which there are too few.
    chain.ends = lowering.emitter->pin(
        b.make<LLVM::AndOp>(b.make<LLVM::AndOp>(flags, lacking), outermost));
    chain.edges = lowering.emitter->pin(b.make<LLVM::XOrOp>(
        b.make<LLVM::AndOp>(gather(&Link::isAtEdge), lacking), chain.ends));
    for (auto [i, link] : llvm::enumerate(chain.links)) {
      link.moves = hasAny(moves, int64_t{1} << i);
      link.isWhole = hasAny(whole, int64_t{1} << i);
      link.address = addBytes(link.address, back);
    }
  }

  Value hasAny(Value word, int64_t bits) {
    return b.compare(ICmpPredicate::ne, b.with<LLVM::AndOp>(word, bits), 0);
  }

  /// The first lane's first group and the last lane's last group usually lack a
  /// chunk. They share their instructions, which need no branch.
  void forEachOfEnd(const Chain &chain,
                    function_ref<void(size_t, Value, Value)> visit) {
    if (!isChained)
      return;
    Value wanted = hasAny(chain.ends, -1),
          start = b.select(hasAny(chain.ends, 1), getStart(chain.links.front()),
                           getStart(chain.links.back()));
    for (size_t i = 0; i < size_t{1} << vector.size(); ++i)
      visit(i, getAddress(start, i), wanted);
  }

  /// Gives each link that is at an edge the words that `visit` returns.
  void forEachEdge(Chain &chain, function_ref<Values(const Link &)> visit) {
    auto getWords = [&] {
      Values words;
      for (Link &link : chain.links)
        words.append(link.words);
      return words;
    };
    Values words = b.when(
        chain.links.size() > 1 ? hasAny(chain.edges, -1) : nullptr,
        [&] {
          for (auto [i, link] : llvm::enumerate(chain.links))
            link.words = b.when(
                isChained ? hasAny(chain.edges, int64_t{1} << i)
                          : link.isAtEdge,
                [&] { return visit(link); }, link.words);
          return getWords();
        },
        getWords());
    size_t count = words.size() / chain.links.size();
    for (auto [i, link] : llvm::enumerate(chain.links))
      link.words = Values(ArrayRef(words).slice(i * count, count));
  }

  /// Turns chunks into groups with the help of the next lane, or groups into
  /// chunks with that of the one before. Past the chain's end each word is
  /// `filler`. The offset is the same in all lanes, so each count of whole
  /// words has its own code.
  void shift(Chain &chain, bool fromNext, Value filler) {
    auto [lane, wraps] = getNeighbour(fromNext);
    size_t count = getBytes() / 4, links = chain.links.size();
    Value bits = b.with<LLVM::ShlOp>(chain.offset, 3);
    // Both ways, words are counted from this thread's towards the neighbour's.
    auto at = [&](size_t j) { return fromNext ? j : count - 1 - j; };
    Values all = b.dispatch(
        b.with<LLVM::LShrOp>(chain.offset, 2), count, [&](unsigned skipped) {
          SmallVector<Values> theirs(links);
          for (auto [link, words] : llvm::zip(chain.links, theirs))
            for (size_t j = 0; j <= skipped; ++j)
              words.push_back(
                  lowering.emitter->readLane(link.words[at(j)], lane));
          Values shifted(links * count);
          for (auto [i, link] : llvm::enumerate(chain.links)) {
            size_t beyond = fromNext ? i + 1 : i - 1;
            Values words;
            for (size_t j = skipped; j < count; ++j)
              words.push_back(link.words[at(j)]);
            for (size_t j = 0; j <= skipped; ++j)
              words.push_back(
                  b.select(wraps, beyond < links ? theirs[beyond][j] : filler,
                           theirs[i][j]));
            for (size_t j = 0; j < count; ++j)
              shifted[i * count + at(j)] =
                  fromNext ? b.make<LLVM::FshrOp>(words[j + 1], words[j], bits)
                           : b.make<LLVM::FshlOp>(words[j], words[j + 1], bits);
          }
          return shifted;
        });
    for (auto [i, link] : llvm::enumerate(chain.links))
      link.words = Values(ArrayRef(all).slice(i * count, count));
  }

  Lowering &lowering;
  CodeBuilder &b;
  Value pointer;
  GlobalOptions options;
  const Layout &layout;
  GlobalAccess access;
  Positions positions;
  /// The bits inside a group; whether the lanes hold one group after another;
  /// and the register bits that continue their chain.
  BitMatrix vector;
  bool isChained = false;
  Point repeats = 0;
  SmallVector<Term> terms;
  size_t joins = 0;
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
