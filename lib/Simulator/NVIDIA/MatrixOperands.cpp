//===- MatrixOperands.cpp - What the matrix models share ------------------===//

#include "MatrixOperands.h"

#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {

static constexpr uint64_t AllLanes = 0xFFFFFFFF;

Thread *meetWholeWarp(Thread &thread, const Site &site) {
  if (!thread.program->meet(site, AllLanes))
    return nullptr;
  if (thread.warp->live != AllLanes)
    thread.program->fail(site, thread,
                         Twine(site.what) + " needs all 32 lanes of a warp");
  return thread.warp->lanes;
}

void countProduct(Thread &thread, const Site &site) {
  if (std::optional<Counters> &counters = thread.cta->counters)
    ++counters->at(site).matrixInstructions;
}

template <typename T, typename Convert>
static void decodeAs(const uint8_t *bytes, unsigned size, double *out,
                     size_t stride, Convert convert) {
  for (unsigned i = 0; i < size / sizeof(T); ++i) {
    T element;
    std::memcpy(&element, bytes + i * sizeof(T), sizeof(T));
    out[i * stride] = convert(element);
  }
}

void decodeRun(PTXType type, const uint8_t *bytes, unsigned size, double *out,
               size_t stride) {
  auto same = [](auto value) { return value; };
  auto general = [&](uint32_t bits) { return decode(bits, type.format); };
  if (!type.isFloat() && type.width == 32)
    decodeAs<int32_t>(bytes, size, out, stride, same);
  else if (type.kind == PTXType::Signed)
    decodeAs<int8_t>(bytes, size, out, stride, same);
  else if (!type.isFloat())
    decodeAs<uint8_t>(bytes, size, out, stride, same);
  else if (type.format == Format::F32)
    decodeAs<float>(bytes, size, out, stride, same);
  else if (type.width == 32)
    decodeAs<uint32_t>(bytes, size, out, stride, general);
  else if (type.width == 16)
    decodeAs<uint16_t>(bytes, size, out, stride, general);
  else if (type.width == 4)
    for (unsigned i = 0; i < 2 * size; ++i)
      out[i * stride] = general(bytes[i / 2] >> 4 * (i % 2));
  else if (type.format == Format::E2M1)
    decodeAs<uint8_t>(bytes, size, out, stride,
                      [&](uint32_t bits) { return general(bits >> 2); });
  else
    decodeAs<uint8_t>(bytes, size, out, stride, general);
}

uint32_t encodeSum(double value, PTXType type, bool saturates) {
  if (type.isFloat())
    return encode(value, type.format);
  return int64_t(saturates ? std::clamp<double>(value, INT32_MIN, INT32_MAX)
                           : value);
}

void decodeSlice(const Slice &slice,
                 function_ref<const uint8_t *(uint32_t)> read) {
  auto decodeChunk = [&](uint32_t address, unsigned r, unsigned k) {
    decodeRun(slice.type, read(address), ChunkBytes,
              slice.out + r * slice.strideMN + k * slice.strideK,
              slice.transposed ? slice.strideMN : slice.strideK);
  };
  unsigned bits = slice.type.width, perChunk = 8 * ChunkBytes / bits;
  if (slice.transposed) {
    for (unsigned k = 0; k < slice.depth; ++k)
      for (unsigned r = 0; r < slice.count; r += perChunk)
        decodeChunk(slice.matrix.alongMN(k, (slice.first + r) * bits / 8), r,
                    k);
  } else {
    for (unsigned r = 0; r < slice.count; ++r)
      for (unsigned k = 0; k < slice.depth; k += perChunk)
        decodeChunk(slice.matrix.alongK(slice.first + r, k * bits / 8), r, k);
  }
}

} // namespace tilewright::simulator::nvidia
