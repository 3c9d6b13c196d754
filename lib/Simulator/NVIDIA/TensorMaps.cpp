//===- TensorMaps.cpp - Tensor maps, from a launch or a kernel ------------===//
//
// A kernel's own map serves only the CTA that built it. Its fields are checked
// when a copy uses it, since a kernel may build a map that it never needs.
//===----------------------------------------------------------------------===//

#include "TensorMaps.h"

#include "../Program.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator::nvidia {

using launch::ScalarKind;

static constexpr unsigned MapBytes = sizeof(runtime::EncodedMap);

runtime::EncodedMap encodeMap(const runtime::MapArgument &argument) {
  const launch::TensorMap &given = *argument.map;
  Map map{};
  map.address = argument.array.address;
  map.rank = given.shape.size();
  copy(reverse(ArrayRef(argument.array.shape).take_front(map.rank)), map.shape);
  copy(reverse(ArrayRef(argument.array.strides).take_front(map.rank - 1)),
       map.strides);
  copy(reverse(given.box), map.box);
  copy(reverse(given.lower), map.lower);
  copy(reverse(given.upper), map.upper);
  map.isIm2col = given.isIm2col();
  if (map.isIm2col)
    copy(reverse(ArrayRef(given.elementStrides).drop_front().drop_back()),
         map.steps);
  map.elementBytes = given.elementBytes();
  map.swizzleBytes = given.swizzleBytes;
  map.element = given.element;
  map.isUnsigned = given.isUnsigned;
  map.fillsNaN = given.fillsNaN;
  map.isPaddedFP4 = given.isPaddedFP4;
  runtime::EncodedMap encoded{};
  std::memcpy(encoded.words.data(), &map, sizeof(map));
  return encoded;
}

uint64_t addressOfMap(Thread &thread, const Site &, uint64_t number) {
  return std::bit_cast<uint64_t>(&thread.program->launch->maps[number]);
}

static void checkBuilt(Thread &thread, const Site &site, const Map &map,
                       StringRef name) {
  auto refuse = [&](const Twine &problem) {
    thread.program->fail(site, thread,
                         Twine(site.what) + " uses a descriptor of '" + name +
                             "' " + problem);
  };
  if (map.isExotic || !map.rank || !map.elementBytes)
    refuse("whose rank, type, interleave or element strides have no model");
  if (map.address % 16)
    refuse(formatv(
        "that starts at address {0:x}, but TMA needs a multiple of 16 bytes",
        map.address));
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    unsigned named = map.rank - 1 - axis;
    if (!map.shape[axis] || map.box[axis] < 1 || map.box[axis] > 256)
      refuse(formatv("with shape[{0}] = {1} and a box of {2}, but TMA needs 1 "
                     "or more, and 1 to 256",
                     named, map.shape[axis], map.box[axis]));
    if (uint64_t stride = axis ? map.strides[axis - 1] : 0;
        stride % 16 || !isUInt<40>(stride))
      refuse(formatv("with strides[{0}] = {1} bytes, but TMA needs a multiple "
                     "of 16 from 0 to below 2^40",
                     named, int64_t(stride)));
  }
  if (map.isPaddedFP4 && (map.box[0] != 128 || map.shape[0] % 128 ||
                          map.address % 32 || map.swizzleBytes % 128 ||
                          any_of(ArrayRef(map.strides, map.rank - 1),
                                 [](uint64_t stride) { return stride % 32; })))
    refuse("of padded fp4, which needs a box of 128 along rows of a multiple "
           "of 128, an alignment of 32 bytes, and a swizzle of 0 or 128");
  if (map.rowBytes() % 16 ||
      (map.swizzleBytes && map.rowBytes() > map.swizzleBytes))
    refuse(formatv("whose box has rows of {0} bytes, which TMA cannot move "
                   "with a swizzle of {1}",
                   map.rowBytes(), unsigned(map.swizzleBytes)));
}

FoundMap findMap(Thread &thread, const Site &site, uint64_t address) {
  const Launch &launch = *thread.program->launch;
  FoundMap found{};
  for (auto [encoded, argument] : zip(launch.maps, launch.config.maps)) {
    if (std::bit_cast<uint64_t>(&encoded) != address)
      continue;
    std::memcpy(&found.map, encoded.words.data(), sizeof(Map));
    found.name = argument.map->name;
    found.within = argument.map->within;
    return found;
  }
  auto built = thread.cta->maps.find(address);
  if (built == thread.cta->maps.end())
    thread.program->fail(
        site, thread,
        formatv("{0} is given address {1:x}, which is no tensor map among the "
                "kernel's parameters or those that its CTA built",
                site.what, address));
  found.built = &built->second;
  if (!found.built->isAcquired)
    thread.program->fail(site, thread,
                         Twine(site.what) +
                             " uses a tensor map that no fence.proxy.tensormap "
                             "has acquired since it was built");
  std::memcpy(&found.map, found.built->encoded.words.data(), sizeof(Map));
  const runtime::ArgumentSpan *span =
      launch.arguments.find({found.map.address}, 1);
  found.name = span ? span->name : "<an unknown array>";
  checkBuilt(thread, site, found.map, found.name);
  return found;
}

static void setElement(Map &map, uint64_t number) {
  using enum ScalarKind;
  static constexpr struct {
    ScalarKind kind;
    uint8_t bytes;
    bool isUnsigned = false;
  } types[] = {{I8, 1, true}, {I16, 2, true}, {I32, 4, true},
               {I32, 4},      {I64, 8, true}, {I64, 8},
               {F16, 2},      {F32, 4},       /* flushes subnormals */ {F32, 0},
               {F64, 8},      {BF16, 2}};
  map.elementBytes = 0;
  // Padded fp4 takes a byte of shared memory for each value.
  map.isPaddedFP4 = number == 14;
  if (map.isPaddedFP4)
    number = 0;
  if (number >= std::size(types))
    return;
  map.element = types[number].kind;
  map.elementBytes = types[number].bytes;
  map.isUnsigned = types[number].isUnsigned;
}

void replaceMapField(Thread &thread, const MapFieldSite &site, uint64_t address,
                     uint64_t value) {
  Access access{Space::Shared, sizeof(Map), MapBytes};
  Map map;
  std::memcpy(&map, readBytes(thread, site, access, {address}), sizeof(Map));
  switch (site.field) {
  case MapField::Address:
    map.address = value;
    break;
  case MapField::Rank:
    map.rank = value < MaxDimensions ? value + 1 : 0;
    break;
  case MapField::Box:
    map.box[site.axis] = std::min<uint64_t>(value, UINT16_MAX);
    break;
  case MapField::Extent:
    map.shape[site.axis] = value;
    break;
  case MapField::Stride:
    map.strides[site.axis] = value;
    break;
  case MapField::Step:
    map.isExotic |= value != 1;
    break;
  case MapField::Element:
    setElement(map, value);
    break;
  case MapField::Interleave:
    map.isExotic |= value != 0;
    break;
  case MapField::Swizzle:
    map.isExotic |= value > 3;
    map.swizzleBytes = value ? 16 << (value & 3) : 0;
    break;
  case MapField::Fill:
    map.fillsNaN = value != 0;
    break;
  }
  writeBytes(thread, site, access, {address}, &map);
}

void publishMap(Thread &thread, const Site &site, uint64_t target,
                uint64_t source) {
  if (thread.lane != 0)
    return;
  BuiltMap &built = thread.cta->maps[target];
  for (const BuiltMap::Load &load : built.loads)
    if (!thread.knows.hasSeen(load.mbarrier, load.time, load.mbarrier.rank))
      thread.program->fail(
          site, thread,
          Twine(site.what) +
              " overwrites a tensor map that a load in flight may still read",
          Twine("note: that load is at ") + load.site->location);
  built = {};
  std::memcpy(
      built.encoded.words.data(),
      readBytes(thread, site, {Space::Shared, MapBytes, MapBytes}, {source}),
      MapBytes);
  // The bytes need not be the simulator's own, so its flags are made valid.
  auto *bytes = reinterpret_cast<uint8_t *>(built.encoded.words.data());
  for (size_t flag = offsetof(Map, isUnsigned); flag <= offsetof(Map, isExotic);
       ++flag)
    bytes[flag] = bytes[flag] != 0;
  bytes[offsetof(Map, isExotic)] |= bytes[offsetof(Map, isIm2col)] ||
                                    bytes[offsetof(Map, rank)] > MaxDimensions;
  writeBytes(thread, site, {Space::Global, MapBytes, MapBytes}, {target},
             bytes);
}

void acquireMap(Thread &thread, const Site &, uint64_t address) {
  if (auto built = thread.cta->maps.find(address);
      built != thread.cta->maps.end())
    built->second.isAcquired = true;
}

} // namespace tilewright::simulator::nvidia
