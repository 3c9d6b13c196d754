//===- Cancellation.cpp - NVIDIA's cluster launch control -----------------===//

#include "NVIDIAEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

void NVIDIAEmitter::tryCancel(SharedAddress answer, SharedAddress barrier,
                              Value predicate) {
  InlinePtx ptx(b);
  std::string guard = ptx.guard(predicate), where = ptx.address(answer);
  ptx.emit(formatv("{0}clusterlaunchcontrol.try_cancel.async.shared::cta."
                   "mbarrier::complete_tx::bytes{1}.b128 {2}, {3};",
                   guard, ctas > 1 ? ".multicast::cluster::all" : "", where,
                   ptx.address(barrier)));
}

/// The answer names a cluster's first CTA, and only if there is one. The fence
/// lets the next answer land in the same bytes.
Values NVIDIAEmitter::readCancelled(SharedAddress answer) {
  Value zero = b.i32(0), wide = b.zero(b.getI64Type());
  Values halves = loadShared(SharedCopy::Vector, answer, nullptr, {wide, wide});
  fenceAsync(/*global=*/false);
  InlinePtx ptx(b);
  ptx.setOutputs({b.zero(b.getI1Type()), zero, zero, zero}, /*tied=*/false);
  std::string text = formatv(
      "{{\n.reg .b128 answer;\nmov.b128 answer, {0};\nclusterlaunchcontrol."
      "query_cancel.is_canceled.pred.b128 $0, answer;\n",
      ptx.inputs(halves));
  for (auto [index, axis] : llvm::enumerate(StringRef("xyz")))
    text += formatv("mov.b32 ${0}, 0;\n@$0 clusterlaunchcontrol.query_cancel."
                    "get_first_ctaid::{1}.b32.b128 ${0}, answer;\n",
                    index + 1, axis);
  Values results = ptx.emitPure(text + "}");
  results[1] = b.with<LLVM::UDivOp>(results[1], ctas);
  return results;
}
