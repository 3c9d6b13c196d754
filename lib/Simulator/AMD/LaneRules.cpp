//===- LaneRules.cpp - Moves between the lanes of a wave ------------------===//
//
// Each lane offers up to 64 bits. Once they have met, each takes what it needs
// from a copy of all the offers. A row is 16 lanes.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

/// The register of an inactive lane, which the simulator does not have.
constexpr uint64_t Unknown = Poison * 0x0101'0101'0101'0101u;
constexpr unsigned NoLane = ~0u;

class Offers {
public:
  Offers(Thread &thread, const WaveSite &site, uint64_t value)
      : wave(thread.warp->wave) {
    wave.offered[thread.lane] = value;
    if (uint64_t active = thread.program->converge(site)) {
      wave.shown = wave.offered;
      wave.active = active;
    }
  }
  uint64_t active() const { return wave.active; }
  uint64_t of(unsigned lane, uint64_t otherwise) const {
    return lane < Wave::MaxLanes && wave.active >> lane & 1 ? wave.shown[lane]
                                                            : otherwise;
  }

private:
  Wave &wave;
};

unsigned wrap(const Thread &thread, uint64_t lane) {
  return lane & (thread.program->launch->kernel.warpSize - 1);
}

/// Moves the argument `index` in pieces of up to 64 bits. `move` is also given
/// that piece of argument 0. A pointer's origin travels with it.
Values movePieces(Step &step, unsigned index,
                  function_ref<Value *(Value *, Value *)> move) {
  Emitter &emit = step.emit;
  if (step.call.getType()->isAggregateType() || isBuffer(step.call.getType()))
    return step.refuse("on this type");
  unsigned bits = sum_of(step.resultWidths()), width = std::min(bits, 64u),
           count = divideCeil(bits, width);
  Values values = emit.repack(step.arguments[index], width, count),
         olds = index ? emit.repack(step.arguments[0], width, count) : values,
         moved;
  for (auto [value, old] : zip(values, olds)) {
    moved.push_back(emit.resize(move(value, old), width));
    if (Value *origin = emit.originOf(value);
        !isa<Constant>(origin) || !cast<Constant>(origin)->isNullValue())
      emit.setOrigin(moved.back(), move(origin, emit.originOf(old)));
  }
  return step.result(moved);
}

uint64_t readFirstLane(Thread &thread, const WaveSite &site, uint64_t value) {
  Offers offers(thread, site, value);
  return offers.of(std::countr_zero(offers.active()), 0);
}

uint64_t readLane(Thread &thread, const WaveSite &site, uint64_t value,
                  uint64_t lane) {
  return Offers(thread, site, value).of(wrap(thread, lane), Unknown);
}

Values lowerFirstLane(Step &step) {
  return movePieces(step, 0, [&](Value *value, Value *) {
    return step.emit.call(readFirstLane, step.site, value);
  });
}

/// An operand that the instruction takes from a scalar register.
Value *uniform(Step &step, Value *value) {
  return isa<Constant>(value) ? value
                              : step.emit.call(readFirstLane, step.site, value);
}

Values lowerReadLane(Step &step) {
  Value *lane = uniform(step, step[1]);
  return movePieces(step, 0, [&](Value *value, Value *) {
    return step.emit.call(readLane, step.site, value, lane);
  });
}

uint64_t ballot(Thread &thread, const WaveSite &site, uint64_t vote) {
  Wave &wave = thread.warp->wave;
  wave.offered[thread.lane] = vote;
  if (uint64_t active = thread.program->converge(site)) {
    wave.shown[0] = 0;
    for (; active; active &= active - 1)
      if (wave.offered[std::countr_zero(active)])
        wave.shown[0] |= active & -active;
  }
  return wave.shown[0];
}

Values lowerBallot(Step &step) {
  if (unsigned width = step.resultWidths().front();
      width < step.emit.kernel.warpSize)
    return step.lacks("of " + Twine(width) + " bits");
  return step.result(step.emit.call(ballot, step.site, step[0]));
}

uint64_t pull(Thread &thread, const WaveSite &site, uint64_t address,
              uint64_t value) {
  return Offers(thread, site, value).of(wrap(thread, address / 4), 0);
}

/// Of the lanes that send to one, the highest wins.
uint64_t push(Thread &thread, const WaveSite &site, uint64_t address,
              uint64_t value) {
  Wave &wave = thread.warp->wave;
  wave.offered[thread.lane] = value | uint64_t(wrap(thread, address / 4)) << 32;
  if (uint64_t active = thread.program->converge(site)) {
    wave.shown = {};
    for (; active; active &= active - 1) {
      uint64_t offer = wave.offered[std::countr_zero(active)];
      wave.shown[offer >> 32] = uint32_t(offer);
    }
  }
  return wave.shown[thread.lane];
}

Values lowerPermute(Step &step) {
  return step.result(step.emit.call(step.name == "ds.permute" ? push : pull,
                                    step.site, step[0], step[1]));
}

unsigned withinQuad(unsigned lane, uint64_t selectors) {
  return (lane & ~3u) | (selectors >> 2 * (lane % 4) & 3);
}

uint64_t swizzle(Thread &thread, const WaveSite &site, uint64_t value,
                 uint64_t pattern) {
  unsigned lane = thread.lane;
  unsigned source =
      pattern & 0x8000
          ? withinQuad(lane, pattern)
          : (lane & 32) |
                ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  return Offers(thread, site, value).of(source, 0);
}

Values lowerSwizzle(Step &step) {
  if (step.immediate(1) >= 0xC000)
    return step.refuse("in its rotating and FFT modes");
  return step.result(step.emit.call(swizzle, step.site, step[0], step[1]));
}

/// The targets that have a DPP control.
unsigned chipsWith(uint64_t control) {
  uint64_t kind = control >> 4, amount = control & 15;
  if (control < 0x100 || (kind <= 0x12 && amount) || control == 0x140 ||
      control == 0x141 || kind == 0x15)
    return AllChips;
  if ((kind == 0x13 && amount % 4 == 0) || control == 0x142 || control == 0x143)
    return Cdna;
  return kind == 0x16 ? Gfx1250 : 0;
}

unsigned dppSource(unsigned lane, unsigned control) {
  unsigned row = lane & ~15u, place = lane & 15, amount = control & 15;
  switch (control >> 4) {
  case 0x10: // row_shl
    return place + amount < 16 ? lane + amount : NoLane;
  case 0x11: // row_shr
    return place >= amount ? lane - amount : NoLane;
  case 0x12: // row_ror
    return row | ((place - amount) & 15);
  case 0x13: // wave_shl, wave_rol, wave_shr, wave_ror
    return (amount & 8 ? lane - 1 : lane + 1) & (amount & 4 ? 63 : ~0u);
  case 0x14: // row_mirror, row_half_mirror, row_bcast:15, row_bcast:31
    return std::array{lane ^ 15, lane ^ 7, row - 1, (lane & 32) - 1}[amount];
  case 0x15: // row_share
    return row | amount;
  case 0x16: // row_xmask
    return lane ^ amount;
  default:
    return withinQuad(lane, control);
  }
}

struct DppSite : WaveSite {
  uint16_t control;
  uint8_t rows, banks;
  bool fillsZeros;
};

uint64_t moveByDpp(Thread &thread, const DppSite &site, uint64_t value,
                   uint64_t old) {
  Offers offers(thread, site, value);
  unsigned lane = thread.lane;
  if (!(site.rows >> lane / 16 & site.banks >> lane / 4 % 4 & 1))
    return old;
  return offers.of(dppSource(lane, site.control), site.fillsZeros ? 0 : old);
}

Values lowerDpp(Step &step) {
  unsigned index = step.name == "update.dpp";
  uint64_t control = step.immediate(index + 1);
  if (!(chipsWith(control) & step.chip))
    return step.lacks("with the control 0x" + Twine::utohexstr(control));
  DppSite site{step.site, uint16_t(control), uint8_t(step.immediate(index + 2)),
               uint8_t(step.immediate(index + 3)),
               step.immediate(index + 4) != 0};
  return movePieces(step, index, [&](Value *value, Value *old) {
    return step.emit.call(moveByDpp, site, value,
                          index ? old : step.emit.constant(64, Unknown));
  });
}

struct RowSite : WaveSite {
  bool crosses, readsInactive, fillsZeros;
};

uint64_t selectInRow(Thread &thread, const RowSite &site, uint64_t value,
                     uint64_t old, uint64_t selectors) {
  unsigned row = (thread.lane & ~15u) ^ (site.crosses ? 16 : 0);
  return Offers(thread, site, value)
      .of(row | (selectors >> 4 * (thread.lane % 16) & 15),
          site.readsInactive ? Unknown
          : site.fillsZeros  ? 0
                             : old);
}

Values lowerRowSelection(Step &step) {
  RowSite site{step.site, step.name == "permlanex16", step.immediate(4) != 0,
               step.immediate(5) != 0};
  Value *selectors = uniform(step, step.emit.join({step[2], step[3]}));
  return movePieces(step, 1, [&](Value *value, Value *old) {
    return step.emit.call(selectInRow, site, value, old, selectors);
  });
}

/// The low word of lanes that have the bit `distance` trades with the high word
/// of those that lack it.
uint64_t swapWords(Thread &thread, const WaveSite &site, uint64_t words,
                   uint64_t distance) {
  uint64_t other =
      Offers(thread, site, words).of(thread.lane ^ distance, Unknown);
  return thread.lane & distance ? Make_64(Hi_32(words), Hi_32(other))
                                : Make_64(Lo_32(other), Lo_32(words));
}

template <unsigned Distance>
Values lowerSwap(Step &step) {
  Emitter &emit = step.emit;
  return step.result(emit.call(swapWords, step.site,
                               emit.join({step[0], step[1]}),
                               emit.constant(64, Distance)));
}

} // namespace

ArrayRef<Rule> laneRules() {
  static constexpr Rule rules[] = {
      {"readfirstlane", AllChips, lowerFirstLane, Scope::Wave},
      {"readlane", AllChips, lowerReadLane, Scope::Wave},
      {"ballot", AllChips, lowerBallot, Scope::Wave},
      {"ds.bpermute ds.permute", AllChips, lowerPermute, Scope::Wave},
      {"ds.swizzle", AllChips, lowerSwizzle, Scope::Wave},
      {"update.dpp mov.dpp", AllChips, lowerDpp, Scope::Wave},
      {"permlane16 permlanex16", Gfx1250, lowerRowSelection, Scope::Wave},
      {"permlane16.swap", SinceGfx950, lowerSwap<16>, Scope::Wave},
      {"permlane32.swap", Gfx950, lowerSwap<32>, Scope::Wave}};
  return rules;
}

} // namespace tilewright::simulator::amd
