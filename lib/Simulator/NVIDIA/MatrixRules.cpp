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

bool typesAgree(const ProductSite &site) {
  auto both = [&](auto test) { return test(site.a) && test(site.b); };
  auto bothAre = [&](Format format) {
    return both([&](PTXType t) { return isFormat(t, format); });
  };
  if (!site.d.isFloat())
    return site.d.isSigned() && site.d.width == 32 && both([](PTXType t) {
             return t.width == 8 &&
                    (t.isSigned() || t.kind == PTXType::Unsigned);
           });
  if (bothAre(Format::F16) ||
      both([](PTXType t) { return t.isFloat() && t.width == 8; }))
    return isFormat(site.d, Format::F32) || isFormat(site.d, Format::F16);
  return isFormat(site.d, Format::F32) &&
         (bothAre(Format::BF16) || bothAre(Format::TF32));
}

/// Takes the shape, which has `rows` rows, and the types of D, A and B.
std::optional<ProductSite> takeProduct(Step &step, StringRef rows) {
  ProductSite site{{}, step.takeType(), step.takeType(), step.takeType()};
  site.saturates = step.take("satfinite");
  StringRef shape = step.takeNumbered("m");
  if (shape.consume_front(rows) && shape.consume_front("n") &&
      !shape.consumeInteger(10, site.n) && shape.consume_front("k") &&
      !shape.getAsInteger(10, site.k) && site.k <= 32 && typesAgree(site))
    return site;
  return std::nullopt;
}

void lowerWarpProduct(Step &step) {
  for (StringRef modifier : {"sync", "aligned", "row", "col"})
    step.require(modifier);
  std::optional<ProductSite> site = takeProduct(step, "m16");
  PTXType c = step.takeType();
  if (!site || site->n != 8 ||
      !is_contained({128u, 256u}, site->k * site->a.width) ||
      c.kind != site->d.kind || c.width != site->d.width)
    return step.refuse("no such shape and types");
  ArrayRef<PTXOperand> d = step.nextList(site->dRegisters());
  Values a = step.read(step.nextList(site->aRegisters()), B32);
  Values b = step.read(step.nextList(site->bRegisters()), B32);
  Values registers = step.read(step.nextList(site->dRegisters()), B32);
  registers.append(a);
  registers.append(b);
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

ArrayRef<Rule> matrixRules() {
  static constexpr Rule rules[] = {{"ldmatrix stmatrix", lowerMove},
                                   {"mma", lowerWarpProduct},
                                   {"wgmma", lowerWarpGroup}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
