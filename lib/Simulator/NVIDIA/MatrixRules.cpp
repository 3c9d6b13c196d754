//===- MatrixRules.cpp - PTX's matrix instructions ------------------------===//
//
// Checks an instruction's shape and types against those that the GPU has, and
// passes its registers to the model.
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"
#include "PTXLowering.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

void lowerMove(Step &step) {
  for (StringRef modifier : {"sync", "aligned", "m8n8", "b16"})
    step.require(modifier);
  auto size = step.takeOneOf({"x1", "x2", "x4"});
  if (!size)
    return step.refuse("expected '.x1', '.x2' or '.x4'");
  unsigned count = 1 << *size;
  MatrixMoveSite site{{},
                      step.takeSpace(),
                      count,
                      step.take("trans"),
                      step.opcode == "stmatrix"};
  if (site.stores) {
    Value *address = step.readAddress();
    step.emit.send(step.read(step.nextList(count), B32));
    step.emit.call(moveMatrices, site, address);
    return;
  }
  ArrayRef<PTXOperand> targets = step.nextList(count);
  step.emit.call(moveMatrices, site, step.readAddress());
  step.write(targets, step.emit.receive(Widths(count, 32)));
}

bool isFormat(PTXType type, Format format) {
  return type.isFloat() && type.lanes == 1 && type.format == format;
}

/// Only an instruction that names its kind takes formats below 8 bits.
bool typesAgree(const ProductSite &site, bool hasKind) {
  auto both = [&](auto test) { return test(site.a) && test(site.b); };
  auto bothAre = [&](Format format) {
    return both([&](PTXType t) { return isFormat(t, format); });
  };
  if (!site.d.isFloat())
    return site.d.isSigned() && site.d.width == 32 && both([](PTXType t) {
             return t.width == 8 &&
                    (t.isSigned() || t.kind == PTXType::Unsigned);
           });
  if (bothAre(Format::F16) || both([&](PTXType t) {
        return isFormat(t, Format::E4M3) || isFormat(t, Format::E5M2) ||
               (hasKind &&
                (isFormat(t, Format::E3M2) || isFormat(t, Format::E2M3) ||
                 isFormat(t, Format::E2M1)));
      }))
    return isFormat(site.d, Format::F32) || isFormat(site.d, Format::F16);
  return isFormat(site.d, Format::F32) &&
         (bothAre(Format::BF16) || bothAre(Format::TF32));
}

/// Takes the shape, which has `rows` rows, and the types of D, A and B.
std::optional<ProductSite> takeProduct(Step &step, StringRef rows,
                                       bool hasKind = false) {
  ProductSite site{{}, step.takeType(), step.takeType(), step.takeType()};
  site.saturates = step.take("satfinite");
  StringRef shape = step.takeNumbered("m");
  if (shape.consume_front(rows) && shape.consume_front("n") &&
      !shape.consumeInteger(10, site.n) && shape.consume_front("k") &&
      !shape.getAsInteger(10, site.k) && site.k <= 64 &&
      typesAgree(site, hasKind))
    return site;
  return std::nullopt;
}

/// Fits `site` to its kind, whose scales it takes. False if they disagree.
bool takeScaling(Step &step, ProductKind kind, ProductSite &site) {
  using enum ProductKind;
  bool isDense = kind == Mxf4 || kind == Mxf4Nvf4;
  for (PTXType *type : {&site.a, &site.b}) {
    if (!type->isFloat() || type->width > (isDense ? 4 : 8))
      return false;
    type->width = isDense ? 4 : 8;
  }
  if (site.k * site.a.width != 256)
    return false;
  if (kind == F8F6F4)
    return true;
  site.scales = takeScaleCount(step, kind);
  if (kind == Mxf4Nvf4 && site.scales == 4 && step.take("ue4m3"))
    site.scaleFormat = Format::E4M3;
  else
    step.require("ue8m0");
  return site.d.width == 32;
}

void lowerWarpProduct(Step &step) {
  for (StringRef modifier : {"sync", "aligned", "row", "col"})
    step.require(modifier);
  std::optional<ProductKind> kind = takeKind(step);
  std::optional<ProductSite> site = takeProduct(step, "m16", kind.has_value());
  PTXType c = step.takeType();
  if (!site || site->n != 8 ||
      (kind &&
       (kind < ProductKind::F8F6F4 || !takeScaling(step, *kind, *site))) ||
      !is_contained({128u, 256u}, site->k * site->a.width) ||
      c.kind != site->d.kind || c.width != site->d.width)
    return step.refuse("no such shape and types");
  ArrayRef<PTXOperand> d = step.nextList(site->dRegisters());
  Values a = step.read(step.nextList(site->aRegisters()), B32);
  Values b = step.read(step.nextList(site->bRegisters()), B32);
  Values registers = step.read(step.nextList(site->dRegisters()), B32);
  registers.append(a);
  registers.append(b);
  for (unsigned factor = 0; site->scales && factor < 2; ++factor) {
    registers.push_back(step.read(B32));
    for (Value *selector : step.read(step.nextList(2), B16))
      registers.push_back(step.emit.resize(selector, 32));
  }
  step.emit.send(registers);
  step.emit.call(multiplyInWarp, *site);
  step.write(d, step.emit.receive(Widths(d.size(), 32)));
}

void lowerWarpGroupProduct(Step &step) {
  Emitter &emit = step.emit;
  std::optional<ProductSite> site = takeProduct(step, "m64");
  if (!site || site->k * site->a.width != 256 || site->n == 0 ||
      site->n > 256 || site->n % (site->d.isFloat() || site->n <= 32 ? 8 : 16))
    return step.refuse("no such shape and types");
  ArrayRef<PTXOperand> d = step.nextList(site->dRegisters());
  Values registers = step.read(d, B32);
  Value *a = emit.constant(64, 0);
  site->aInRegisters =
      step.operandsLeft() && step.peek().kind == PTXOperand::Vector;
  if (site->aInRegisters)
    registers.append(step.read(step.nextList(site->aRegisters()), B32));
  else
    a = step.read(B64);
  Value *b = step.read(B64), *accumulates = step.read(Pred);
  for (unsigned factor = 0; site->d.isFloat() && factor < 2; ++factor) {
    int64_t scale = step.readConstant();
    if (scale != 1 && scale != -1)
      step.refuse("a scale is 1 or -1");
    site->negates ^= scale < 0;
  }
  if (site->a.width == 16) {
    site->aTransposed = !site->aInRegisters && step.readConstant();
    site->bTransposed = step.readConstant();
  }
  emit.send(registers);
  emit.call(multiplyInWarpGroup, *site, a, b, accumulates);
  step.write(d, emit.receive(Widths(d.size(), 32)));
}

void lowerWarpGroup(Step &step) {
  step.require("sync");
  step.require("aligned");
  if (step.take("mma_async"))
    lowerWarpGroupProduct(step);
  else if (step.take("commit_group"))
    step.emit.call(commitProducts, Site{});
  else if (step.take("wait_group"))
    step.emit.call(awaitProducts, Site{}, step.read(B32));
  else
    step.require("fence");
}

} // namespace

std::optional<ProductKind> takeKind(Step &step) {
  auto index =
      step.takeOneOf({"kind::f16", "kind::tf32", "kind::i8", "kind::f8f6f4",
                      "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  return index ? std::optional(ProductKind(*index)) : std::nullopt;
}

unsigned takeScaleCount(Step &step, ProductKind kind) {
  using enum ProductKind;
  step.require("block_scale");
  unsigned perBlock32 = kind == Mxf8F6F4 ? 1 : 2, count = perBlock32;
  if (auto index =
          step.takeOneOf({"scale_vec::1X", "scale_vec::2X", "scale_vec::4X"}))
    count = 1 << *index;
  else if (step.opcode == "tcgen05" && step.take("block16"))
    count = 2 * perBlock32;
  else if (!(step.opcode == "tcgen05" && step.take("block32")) &&
           kind == Mxf4Nvf4)
    step.refuse("expected the number of scales");
  if (count != perBlock32 && !(kind == Mxf4Nvf4 && count == 4))
    step.refuse("this kind does not take that many scales");
  return count;
}

ArrayRef<Rule> matrixRules() {
  static constexpr Rule rules[] = {{"ldmatrix stmatrix", lowerMove},
                                   {"mma", lowerWarpProduct},
                                   {"wgmma", lowerWarpGroup}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
