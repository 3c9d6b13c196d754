//===- Architectures.cpp - Which GPUs have an instruction -----------------===//
//
// From the PTX ISA's notes on targets. What is not listed runs on sm_80.
//
//===----------------------------------------------------------------------===//

#include "Architectures.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {

/// A row applies to the names that start with `stem` and contain one of
/// `parts`.
static constexpr struct {
  StringLiteral stem, parts;
  unsigned first, last = ~0u;
} Ranges[] = {
    {"", "e4m3 e5m2", 89},
    {"", "cluster", 90},
    {"", "cp.async.bulk cp.reduce.async stmatrix tensormap proxy.async", 90},
    {"", "elect setmaxnreg griddepcontrol mapa getctarank", 90},
    {"mbarrier", "try_wait expect_tx", 90},
    {"wgmma", "wgmma", 90, 90},
    {"", "e2m1 e2m3 e3m2 ue8m0 clusterlaunchcontrol", 100},
    {"", "tcgen05 cta_group", 100, 110},
    {"mma", "kind::", 120, 121}};

unsigned architectureOf(const Function &function) {
  StringRef target = function.getFnAttribute("target-cpu").getValueAsString();
  unsigned number = 0;
  if (target.consume_front("sm_"))
    target.consumeInteger(10, number);
  return number;
}

bool hasInstruction(unsigned architecture, StringRef name) {
  if (architecture == 103 && name.contains("kind::i8"))
    return false;
  return !architecture || none_of(Ranges, [&](const auto &range) {
    return (architecture < range.first || architecture > range.last) &&
           name.starts_with(range.stem) &&
           any_of(split(range.parts, ' '),
                  [&](StringRef part) { return name.contains(part); });
  });
}

} // namespace tilewright::simulator::nvidia
