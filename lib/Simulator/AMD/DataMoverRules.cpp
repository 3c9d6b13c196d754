//===- DataMoverRules.cpp - gfx1250's Tensor Data Mover -------------------===//
//
// An instruction's accesses to LDS count from its issue to the wait that covers
// it. A load moves its data at both times, and a store only at the second.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

constexpr unsigned Dimensions = 5;

/// The four groups of a descriptor, one after another.
struct Words {
  static constexpr unsigned Count = 20;
  static constexpr std::array<unsigned, 4> Starts{0, 4, 12, 16};

  /// Bits are numbered across a group. A field has at most 64.
  uint64_t field(unsigned group, unsigned high, unsigned low) const {
    unsigned __int128 bits = 0;
    for (unsigned word = high / 32 + 1; word-- > low / 32;)
      bits = bits << 32 | all[Starts[group] + word];
    return uint64_t(bits >> low % 32) &
           maskTrailingOnes<uint64_t>(high - low + 1);
  }

  std::array<uint32_t, Count> all;
};

/// Dimension 0 is innermost.
struct Descriptor {
  explicit Descriptor(const Words &words);

  /// Where the byte at `offset` of the dense tile lies, from the LDS address.
  uint64_t padded(uint64_t offset) const {
    return padBytes
               ? SaturatingMultiplyAdd(offset / intervalBytes, padBytes, offset)
               : offset;
  }
  uint64_t rowBytes() const { return tile[0] * elementBytes; }
  uint64_t ldsBytes() const;
  /// From the tile's origin to the last byte that is in bounds.
  uint64_t globalBytes() const;

  uint64_t lds, global, elementBytes, intervalBytes, padBytes;
  /// `bounds` is the part of the tile that is in the tensor.
  std::array<uint64_t, Dimensions> tile, bounds, strides;
};

Descriptor::Descriptor(const Words &words)
    : lds(words.field(0, 63, 32)), global(words.field(0, 120, 64)),
      elementBytes(1 << words.field(1, 17, 16)),
      intervalBytes(8 << words.field(1, 24, 22)),
      padBytes(words.field(1, 20, 20) * 4 * (words.field(1, 31, 25) + 1)),
      tile{words.field(1, 127, 112), words.field(1, 143, 128),
           words.field(1, 159, 144), words.field(2, 127, 112),
           words.field(3, 95, 80)},
      bounds{words.field(1, 79, 48), words.field(1, 111, 80),
             words.field(2, 31, 0), words.field(2, 63, 32),
             words.field(3, 79, 48)},
      strides{1, words.field(1, 207, 160), words.field(1, 255, 208),
              words.field(2, 111, 64), words.field(3, 47, 0)} {
  for (unsigned d = 0; d < Dimensions; ++d) {
    if (d && !tile[d])
      tile[d] = bounds[d] = 1;
    bounds[d] = std::min(bounds[d], tile[d]);
  }
}

uint64_t Descriptor::ldsBytes() const {
  uint64_t bytes = elementBytes;
  for (uint64_t extent : tile)
    bytes = SaturatingMultiply(bytes, extent);
  return bytes ? SaturatingAdd(padded(bytes - 1), uint64_t(1)) : 0;
}

uint64_t Descriptor::globalBytes() const {
  if (is_contained(bounds, 0))
    return 0;
  uint64_t elements = 1;
  for (auto [bound, stride] : zip(bounds, strides))
    elements = SaturatingMultiplyAdd(bound - 1, stride, elements);
  return SaturatingMultiply(elements, elementBytes);
}

struct MoverSite : WaveSite {
  bool stores, hasTwoGroups;
};

void check(Thread &thread, const MoverSite &site, const Words &words) {
  auto require = [&](bool holds, const char *problem) {
    if (!holds)
      thread.program->fail(site, thread,
                           "the descriptor of " + Twine(site.what) + " " +
                               problem);
  };
  require(words.field(0, 1, 0) == 1, "has a count that is neither 0 nor 1");
  require(!words.field(0, 29, 2) && !words.field(0, 125, 121) &&
              !words.field(3, 127, 96),
          "has a reserved bit set");
  require(words.field(0, 127, 126) == 2, "has a type that is not 2");
  require(!words.field(0, 31, 30),
          "gathers, which the simulator does not support");
  require(site.stores || !words.field(1, 15, 0),
          "has a multicast mask, but there is no cluster");
  require(!words.field(1, 19, 18), "iterates or signals an LDS barrier, which "
                                   "the simulator does not support");
  require(!site.hasTwoGroups || !words.field(1, 159, 144),
          "has a third dimension, which needs all four groups");
  if (site.stores || !words.field(1, 20, 20))
    return;
  require(Descriptor(words).rowBytes() % 4 == 0,
          "pads rows that are no multiple of 4 bytes");
  require(!words.field(1, 24, 22) == !words.field(1, 31, 25),
          "has just one padding code of 0, which is unpredictable");
}

/// Visits each run of bytes that is whole in LDS, with its offsets there and in
/// global memory, its size, and how much of its start is in bounds.
template <typename Visit>
void forEachRun(const Descriptor &it, Visit visit) {
  std::array<uint64_t, Dimensions> index{};
  for (uint64_t dense = 0, rowBytes = it.rowBytes(); rowBytes;) {
    uint64_t start = 0, inside = it.bounds[0] * it.elementBytes;
    for (unsigned d = 1; d < Dimensions; ++d) {
      start += index[d] * it.strides[d] * it.elementBytes;
      if (index[d] >= it.bounds[d])
        inside = 0;
    }
    for (uint64_t done = 0; done < rowBytes;) {
      uint64_t bytes = rowBytes - done;
      if (it.padBytes)
        bytes = std::min(bytes, it.intervalBytes - dense % it.intervalBytes);
      visit(it.padded(dense), start + done, bytes,
            std::min(bytes, inside - std::min(inside, done)));
      done += bytes;
      dense += bytes;
    }
    unsigned d = 1;
    for (; d < Dimensions && ++index[d] == it.tile[d]; ++d)
      index[d] = 0;
    if (d == Dimensions)
      return;
  }
}

/// A pipelined loop reads the target of its last, null load, and drops the
/// value. So that may be read, and holds `Poison` where nothing was written.
void excuseTarget(const SharedHistory::Origin &origin, const Descriptor &it) {
  Cta &cta = *origin.thread.cta;
  uint64_t offset = it.lds - SharedBase, size = cta.shared.size();
  if (offset <= size && it.ldsBytes() <= size - offset)
    forEachRun(it, [&](uint64_t lds, uint64_t, uint64_t bytes, uint64_t) {
      cta.history.excuse(origin, offset + lds, bytes);
    });
}

void issue(const SharedHistory::Origin &origin, const Descriptor &it,
           bool stores) {
  Thread &thread = origin.thread;
  const Site &site = origin.site;
  if (!it.ldsBytes())
    return;
  auto [cta, offset] = locateShared(
      thread, site,
      {Space::Shared, it.ldsBytes(), it.padBytes ? 4 : it.elementBytes},
      it.lds);
  uint8_t *array = nullptr;
  if (uint64_t bytes = it.globalBytes())
    array = locateGlobal(thread, site, {Space::Global, bytes, it.elementBytes},
                         {it.global}, stores);
  AsyncGroups<AsyncCopy> &moves = thread.warp->wave.moves;
  std::vector<uint8_t> &data = thread.program->staging;
  uint64_t moved = 0;
  forEachRun(
      it, [&](uint64_t lds, uint64_t global, uint64_t bytes, uint32_t inside) {
        uint8_t *place = cta->shared.data() + offset + lds;
        moved += inside;
        if (stores) {
          cta->history.read(origin, offset + lds, inside);
          if (inside)
            moves.add({array + global, place, inside, origin.time, &site,
                       thread.worksFor});
          return;
        }
        data.assign(bytes, 0);
        if (inside) {
          std::memcpy(data.data(), array + global, inside);
          moves.add({place, array + global, inside});
        }
        cta->history.write(origin, offset + lds, data);
        land(thread, {place, data.data(), uint32_t(bytes)});
      });
  if (cta->counters) {
    runtime::Counts &counts = cta->counters->at(site);
    (stores ? counts.tmaBytesStored : counts.tmaBytesLoaded) += moved;
  }
}

void moveTensor(Thread &thread, const MoverSite &site) {
  uint64_t active = thread.program->converge(site);
  if (!active)
    return;
  auto words = thread.get<Words>(0);
  unsigned count = site.hasTwoGroups ? Words::Starts[2] : Words::Count;
  std::fill(words.all.begin() + count, words.all.end(), 0);
  for (; active; active &= active - 1) {
    Thread &lane = thread.warp->lanes[std::countr_zero(active)];
    if (std::memcmp(lane.exchange, &words, count * sizeof(uint32_t)))
      thread.program->fail(
          site, lane,
          Twine(site.what) + " takes one descriptor for the wave, but lanes " +
              Twine(thread.lane) + " and " + Twine(lane.lane) +
              " give different ones");
  }
  AsyncGroups<AsyncCopy> &moves = thread.warp->wave.moves;
  SharedHistory::Origin origin{thread, site, Engine::DataMover,
                               moves.openGroup()};
  Descriptor descriptor(words);
  if (site.stores)
    descriptor.padBytes = 0;
  if (words.field(0, 1, 0)) {
    check(thread, site, words);
    issue(origin, descriptor, site.stores);
  } else if (!site.stores) {
    excuseTarget(origin, descriptor);
  }
  moves.commit();
}

Values lowerMove(Step &step) {
  Values words;
  for (ArrayRef<Value *> group : step.arguments.drop_back())
    append_range(words, group);
  step.emit.send(words);
  step.emit.call(moveTensor, MoverSite{step.site, step.name.contains("store"),
                                       words.size() < Words::Count});
  return {};
}

} // namespace

ArrayRef<Rule> dataMoverRules() {
  static constexpr Rule rules[] = {
      {"tensor.load.to.lds* tensor.store.from.lds*", Gfx1250, lowerMove,
       Scope::Wave}};
  return rules;
}

} // namespace tilewright::simulator::amd
