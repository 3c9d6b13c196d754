//===- TileForeign.cpp - Calls of libraries, and inline assembly ----------===//

#include "tilewright/Dialect/Tile/Tile.h"

using namespace mlir;
using namespace tilewright::tile;

static void
getForeignEffects(bool pure,
                  SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (pure)
    return;
  effects.emplace_back(MemoryEffects::Read::get(), GlobalMemory::get());
  effects.emplace_back(MemoryEffects::Write::get(), GlobalMemory::get());
}

void ExternCallOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getForeignEffects(getPure(), effects);
}

void InlineAsmOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getForeignEffects(getPure(), effects);
}

unsigned InlineAsmOp::getElementsPerRegister(Type type) {
  return std::clamp(4 / getElementBytes(type), 1U, getPack());
}

LogicalResult InlineAsmOp::verify() {
  size_t needed[2] = {};
  for (auto [count, types] :
       llvm::zip(needed, std::array{TypeRange(getResultTypes()),
                                    TypeRange(getOperandTypes())})) {
    for (Type type : types) {
      unsigned share = getElementsPerRegister(type);
      if (getPack() % share || !llvm::isPowerOf2_32(share))
        return emitError() << "inline assembly cannot pack " << getPack()
                           << " elements of " << getElementTypeOrSelf(type)
                           << " into whole registers";
      count += getPack() / share;
    }
  }

  SmallVector<StringRef> entries;
  getConstraints().split(entries, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  size_t found[2] = {};
  for (StringRef entry : entries) {
    entry = entry.trim();
    if (entry.starts_with("~"))
      continue;
    bool isOutput = entry.starts_with("=");
    if (isOutput && found[1])
      return emitError("inline assembly must list its outputs first");
    ++found[isOutput ? 0 : 1];
  }
  if (!llvm::equal(found, needed))
    return emitError() << "inline assembly has constraints for " << found[0]
                       << " outputs and " << found[1]
                       << " inputs, but its values"
                       << " take " << needed[0] << " and " << needed[1]
                       << " registers";
  return success();
}
