//===- MemoryRules.cpp - Buffers, copies to LDS, transposed loads ---------===//

#include "Rules.h"

#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

Values lowerResource(Step &step) {
  if (!isBuffer(step.call.getType()) || widthOf(step[0]) != 64 ||
      step.arguments[0].size() != 1)
    return step.refuse("on these pointers");
  if (step.constant(1) != 0)
    return step.refuse("with a stride");
  // The size field has 45 bits on gfx1250, and 32 before.
  return {step[0], step.emit.builder.CreateAnd(
                       step[2], maskTrailingOnes<uint64_t>(
                                    step.chip == Gfx1250 ? 45 : 32))};
}

/// Where a buffer instruction points.
struct BufferPlace {
  Value *address;
  /// The bytes from there to the buffer's end, which may be negative.
  Value *room;
};

/// Only `offset` takes part in the range check.
BufferPlace locate(Emitter &emit, ArrayRef<Value *> resource, Value *offset,
                   Value *unchecked) {
  IRBuilder<> &builder = emit.builder;
  offset = emit.resize(offset, 64);
  Value *address = builder.CreateAdd(
      resource[0], builder.CreateAdd(offset, emit.resize(unchecked, 64)));
  return {emit.derive(address, resource[0]),
          builder.CreateSub(resource[1], offset)};
}

/// The range is checked word by word.
uint64_t bytesInRange(uint64_t bytes, uint64_t room) {
  if (int64_t(room) >= int64_t(bytes))
    return bytes;
  return int64_t(room) > 0 ? alignDown(room, 4) : 0;
}

void loadBuffer(Thread &thread, const AccessSite &site, uint64_t address,
                uint64_t origin, uint64_t room) {
  AccessSite part = site;
  part.access.bytes = bytesInRange(site.access.bytes, room);
  if (part.access.bytes == site.access.bytes)
    return loadVector(thread, site, address, origin);
  std::memset(thread.exchange, 0, site.access.bytes);
  if (part.access.bytes)
    std::memcpy(thread.exchange,
                readBytes(thread, site, part.access, {address, origin}),
                part.access.bytes);
}

void storeBuffer(Thread &thread, const AccessSite &site, uint64_t address,
                 uint64_t origin, uint64_t room) {
  Access access = site.access;
  access.bytes = bytesInRange(access.bytes, room);
  if (access.bytes)
    writeBytes(thread, site, access, {address, origin}, thread.exchange);
}

Values lowerBufferAccess(Step &step) {
  constexpr uint64_t Volatile = 1u << 31;
  Emitter &emit = step.emit;
  bool stores = step.name.ends_with("store");
  Type *type =
      stores ? step.call.getArgOperand(0)->getType() : step.call.getType();
  Widths widths = flatten(type, step.call.getDataLayout());
  unsigned bits = sum_of(widths);
  if (type->isAggregateType() || isBuffer(type) ||
      !is_contained({8u, 16u, 32u, 64u}, widths.front()) || bits > 128)
    return step.refuse("on this type");
  auto [address, room] =
      locate(emit, step.arguments[stores], step[stores + 1], step[stores + 2]);
  AccessSite site{{},
                  {Space::Global, bits / 8, std::min(widths.front() / 8, 4u),
                   (step.immediate(stores + 3) & Volatile) != 0}};
  if (stores)
    emit.send(step.arguments[0]);
  emit.call(stores ? storeBuffer : loadBuffer, site, address,
            emit.originOf(address), room);
  return stores ? Values() : emit.receive(widths);
}

struct CopySite : WaveSite {
  Access access;
  /// Whether each lane has its own address in LDS. Otherwise the wave has one,
  /// and the lanes' data follow each other there.
  bool scatters;
};

void copyToLds(Thread &thread, const CopySite &site, uint64_t target,
               uint64_t source, uint64_t origin, uint64_t room) {
  struct Request {
    uint64_t target;
    Pointer source;
    uint64_t room;
  };
  thread.set(0, Request{target, {source, origin}, room});
  uint64_t active = thread.program->converge(site);
  if (!active)
    return;
  AsyncGroups<AsyncCopy> &copies = thread.warp->wave.copies;
  for (; active; active &= active - 1) {
    Thread &lane = thread.warp->lanes[std::countr_zero(active)];
    auto request = lane.get<Request>(0);
    if (!site.scatters && request.target != target)
      thread.program->fail(
          site, lane,
          Twine(site.what) + " takes one LDS address for the wave, but lanes " +
              Twine(thread.lane) + " and " + Twine(lane.lane) +
              " give different ones");
    if (!site.scatters)
      request.target += lane.lane * site.access.bytes;
    copies.add(issueCopy(
        lane, site, site.access, request.target, request.source,
        bytesInRange(site.access.bytes, request.room), copies.openGroup()));
  }
  copies.commit();
}

/// `offset` moves the target as well as the source.
Values emitCopy(Step &step, uint64_t bytes, bool scatters, Value *offset,
                BufferPlace source) {
  Emitter &emit = step.emit;
  Value *target = emit.builder.CreateAdd(
      step[1], emit.resize(offset, widthOf(step[1]), true));
  emit.send({});
  emit.call(copyToLds,
            CopySite{step.site,
                     {Space::Shared, bytes, scatters ? bytes : 4},
                     scatters},
            target, source.address, emit.originOf(source.address), source.room);
  return {};
}

BufferPlace locateUnchecked(Step &step, Value *offset) {
  Emitter &emit = step.emit;
  Value *address = emit.builder.CreateAdd(emit.resize(step[0], 64),
                                          emit.resize(offset, 64, true));
  return {emit.derive(address, step[0]), emit.constant(64, INT64_MAX)};
}

Values lowerDirectLoad(Step &step) {
  uint64_t bytes = step.immediate(2);
  if (bytes > 4 && step.chip == Gfx942)
    return step.lacks("of " + Twine(bytes) + " bytes");
  if (bytes != 4 && bytes != 16)
    return step.refuse("of " + Twine(bytes) + " bytes");
  if (step.name == "global.load.lds")
    return emitCopy(step, bytes, false, step[3],
                    locateUnchecked(step, step[3]));
  Value *offset = step.emit.builder.CreateAdd(step[3], step[5]);
  return emitCopy(step, bytes, false, step[5],
                  locate(step.emit, step.arguments[0], offset, step[4]));
}

Values lowerAsyncLoad(Step &step) {
  unsigned bits = 0;
  step.name.rsplit(".b").second.getAsInteger(10, bits);
  return emitCopy(step, bits / 8, true, step[2],
                  locateUnchecked(step, step[2]));
}

struct TransposeSite : WaveSite {
  unsigned bytes, elementBytes;
  /// The lane whose read gives element `j` of lane `l`.
  unsigned (*source)(unsigned l, unsigned j);
};

void loadTransposed(Thread &thread, const TransposeSite &site,
                    uint64_t address) {
  thread.set(0, address);
  Thread *lanes = meetWholeWave(thread, site);
  if (!lanes)
    return;
  unsigned size = thread.program->launch->kernel.warpSize,
           count = site.bytes / site.elementBytes;
  std::array<const uint8_t *, Wave::MaxLanes> rows;
  for (unsigned l = 0; l < size; ++l)
    rows[l] = readBytes(lanes[l], site, {Space::Shared, site.bytes, site.bytes},
                        {lanes[l].get<uint64_t>(0)});
  for (unsigned l = 0; l < size; ++l)
    for (unsigned j = 0; j < count; ++j) {
      const uint8_t *element =
          rows[site.source(l, j)] + (l & (count - 1)) * site.elementBytes;
      uint8_t *target = lanes[l].exchange + j * site.elementBytes;
      target[0] = element[0];
      target[site.elementBytes - 1] = element[site.elementBytes - 1];
    }
}

unsigned readHalves(unsigned l, unsigned j) {
  return (l & 48) + 4 * j + l / 4 % 4;
}
unsigned readOctets(unsigned l, unsigned j) {
  return (l & 48) + 2 * j + l / 8 % 2;
}
unsigned loadHalves(unsigned l, unsigned j) { return (l & 24) + j; }
unsigned loadOctets(unsigned l, unsigned j) {
  return (l & 16) + j % 4 + 4 * (l / 8 % 2) + 8 * (j / 4);
}

template <unsigned Bytes, unsigned ElementBytes, auto Source>
Values lowerTransposedLoad(Step &step) {
  Widths widths = step.resultWidths();
  if (sum_of(widths) != 8 * Bytes || widths.front() < 8 || !all_equal(widths))
    return step.lacks("of this type");
  step.emit.call(loadTransposed,
                 TransposeSite{step.site, Bytes, ElementBytes, Source},
                 step[0]);
  return step.emit.receive(widths);
}

} // namespace

ArrayRef<Rule> memoryRules() {
  static constexpr Rule rules[] = {
      {"make.buffer.rsrc", AllChips, lowerResource},
      {"raw.ptr.buffer.load raw.ptr.buffer.store", AllChips, lowerBufferAccess},
      {"global.load.lds raw.ptr.buffer.load.lds", Cdna, lowerDirectLoad,
       Scope::Wave},
      {"global.load.async.to.lds.b*", Gfx1250, lowerAsyncLoad, Scope::Wave},
      {"ds.read.tr16.b64", Gfx950, lowerTransposedLoad<8, 2, readHalves>,
       Scope::Wave},
      {"ds.read.tr8.b64", Gfx950, lowerTransposedLoad<8, 1, readOctets>,
       Scope::Wave},
      {"ds.load.tr16.b128", Gfx1250, lowerTransposedLoad<16, 2, loadHalves>,
       Scope::Wave},
      {"ds.load.tr8.b64", Gfx1250, lowerTransposedLoad<8, 1, loadOctets>,
       Scope::Wave}};
  return rules;
}

} // namespace tilewright::simulator::amd
