//===- TensorCoreDescriptors.cpp - The descriptors of tcgen05 -------------===//

#include "TensorCoreDescriptors.h"

#include "../Program.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

using enum ProductKind;

PTXType floatOf(Format format) {
  return {PTXType::Float, storageBits(format), format};
}

class Descriptor {
public:
  Descriptor(Thread &thread, const Site &site, const char *name, uint64_t bits)
      : thread(thread), site(site), name(name), bits(bits) {}

  unsigned field(unsigned first, unsigned last) const {
    return bits >> first & maskTrailingOnes<uint64_t>(last - first + 1);
  }
  bool flag(unsigned bit) const { return field(bit, bit); }
  [[noreturn]] void refuse(const Twine &problem) const {
    thread.program->fail(site, thread,
                         formatv("{0} has {1:x} as its {2} descriptor, which ",
                                 site.what, bits, name) +
                             problem);
  }
  void requireClear(uint64_t reserved) const {
    if (bits & reserved)
      refuse("sets the reserved bit " +
             Twine(std::countr_zero(bits & reserved)));
  }

private:
  Thread &thread;
  const Site &site;
  const char *name;
  uint64_t bits;
};

FactorFormat decodeFactor(const Descriptor &bits, ProductKind kind, bool isB) {
  unsigned code = isB ? bits.field(10, 12) : bits.field(7, 9);
  FactorFormat factor{.transposed = bits.flag(15 + isB)};
  bool isNarrow = kind == F8F6F4 || kind == Mxf8F6F4;
  if (kind == F16 && code < 2) {
    factor.type = floatOf(code ? Format::BF16 : Format::F16);
  } else if (kind == TF32 && code == 2) {
    factor.type = floatOf(Format::TF32);
  } else if (kind == I8 && code < 2) {
    factor.type = {code ? PTXType::Signed : PTXType::Unsigned, 8};
  } else if (isNarrow && code < 2) {
    factor.type = floatOf(code ? Format::E5M2 : Format::E4M3);
  } else if (isNarrow && code >= 3 && code <= 5) {
    factor.type = {
        PTXType::Float, 8,
        std::array{Format::E2M3, Format::E3M2, Format::E2M1}[code - 3]};
    factor.paddedBits = code == 5 ? 4 : 6;
  } else if (kind >= Mxf4 && code == 1) {
    factor.type = floatOf(Format::E2M1);
  } else {
    bits.refuse(formatv("gives {0} the type {1}, but this kind has none such",
                        isB ? "B" : "A", code));
  }
  if (factor.transposed && kind >= Mxf4)
    bits.refuse("transposes an operand, but this kind takes only K-major ones");
  return factor;
}

void decodeAccumulator(const Descriptor &bits, ProductKind kind,
                       ProductFormat &format) {
  unsigned code = bits.field(4, 5);
  bool takesHalves =
      kind == F8F6F4 || (kind == F16 && format.a.type.format == Format::F16);
  if (kind == I8 ? code != 2 : code != 1 && !(code == 0 && takesHalves))
    bits.refuse("gives D the type " + Twine(code) +
                ", but these inputs cannot have it");
  format.d = code == 2 ? PTXType{PTXType::Signed, 32}
                       : floatOf(code ? Format::F32 : Format::F16);
  if (kind == F16 && format.a.type.format != format.b.type.format)
    bits.refuse("mixes f16 with bf16");
  format.saturates = bits.flag(3);
}

void decodeScales(const Descriptor &bits, const TensorProductSite &site,
                  ProductFormat &format) {
  format.d = floatOf(Format::F32);
  format.a.scaleId = bits.field(29, 30);
  format.b.scaleId = bits.field(4, 5);
  for (unsigned id : {format.a.scaleId, format.b.scaleId})
    if (id % site.scales)
      bits.refuse(formatv("has the scale ID {0}, but {1} scales start at a "
                          "multiple of {1}",
                          id, site.scales));
  if (!bits.flag(23) && site.scales != 4)
    bits.refuse("has ue4m3 scales, but only blocks of 16 take those");
  format.scaleFormat = bits.flag(23) ? Format::E8M0 : Format::E4M3;
  if (bits.flag(31))
    bits.refuse("asks for K = 96, of which the simulator has no model");
}

void checkShape(const Descriptor &bits, const TensorProductSite &site,
                const ProductFormat &format) {
  unsigned most = 128 * site.ctas;
  if (site.scales && format.m != most)
    bits.refuse(formatv("has M = {0}, but {1} M = {2}", format.m,
                        site.ctas == 1 ? "block scales need"
                                       : "the simulator's model of a pair "
                                         "with block scales needs",
                        most));
  if (format.m != most && format.m != most / 2)
    bits.refuse(formatv("has M = {0}, but cta_group::{1} takes {2} or {3}",
                        format.m, site.ctas, most / 2, most));
  bool isCoarse = (format.b.transposed && format.b.type.width == 8) ||
                  (site.kind == I8 && (site.ctas == 2 || format.n > 32));
  unsigned step = (isCoarse ? 16 : 8) * site.ctas;
  if (!format.n || format.n > 256 || format.n % step)
    bits.refuse(formatv("has N = {0}, but this form takes a multiple of {1} "
                        "up to 256",
                        format.n, step));
}

} // namespace

ProductFormat decodeInstruction(Thread &thread, const TensorProductSite &site,
                                uint32_t descriptor) {
  Descriptor bits(thread, site, "instruction", descriptor);
  if (bits.flag(2))
    bits.refuse("is sparse, though the instruction is not");
  // With the fields that only the sparse and `.ws` forms use.
  bits.requireClear(site.kind >= Mxf4       ? 0x0700'104B
                    : site.kind == Mxf8F6F4 ? 0x8700'004B
                    : site.kind == I8       ? 0xE080'6043
                                            : 0xE080'004B);
  ProductFormat format;
  format.a = decodeFactor(bits, site.kind, /*isB=*/false);
  format.b = decodeFactor(bits, site.kind, /*isB=*/true);
  format.m = bits.field(24, 28) << 4;
  format.n = bits.field(17, 22) << 3;
  format.k = 256 / format.a.type.width;
  format.negates = bits.flag(13) != bits.flag(14);
  if (site.scales)
    decodeScales(bits, site, format);
  else
    decodeAccumulator(bits, site.kind, format);
  checkShape(bits, site, format);
  if (site.aInTensorMemory && format.a.transposed)
    bits.refuse("transposes A, but in tensor memory A is K-major");
  return format;
}

SharedMatrix decodeMatrix(Thread &thread, const Site &site, const char *name,
                          uint64_t descriptor, const FactorFormat &format) {
  constexpr unsigned WideAtoms = 1;
  Descriptor bits(thread, site, name, descriptor);
  bits.requireClear(0x1FE0'0000'C000'C000);
  if (bits.field(46, 48) != 1)
    bits.refuse("has " + Twine(bits.field(46, 48)) +
                " in bits 46 to 48, where 1 must be");
  if (bits.flag(52))
    bits.refuse("has an absolute leading address, of which the simulator has "
                "no model");
  unsigned mode = bits.field(61, 63);
  if (mode % 2 && mode != WideAtoms)
    bits.refuse("has the invalid swizzle " + Twine(mode));
  if (bits.field(49, 51) && mode)
    bits.refuse("has a base offset, of which the simulator has no model");
  if (bits.field(49, 51) && thread.program->launch->inspection.strictTcgen05)
    bits.refuse("has a base offset but no swizzle");
  if ((mode == WideAtoms) != (format.transposed && format.type.width == 32))
    bits.refuse("breaks the rule that MN-major tf32, and nothing else, has the "
                "swizzle with 32-byte atoms");
  if (mode == WideAtoms)
    return {descriptor, 128, 32};
  return {descriptor, mode ? 256u >> mode / 2 : 0};
}

} // namespace tilewright::simulator::nvidia
