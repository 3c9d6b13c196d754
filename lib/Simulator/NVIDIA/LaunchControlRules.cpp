//===- LaunchControlRules.cpp - Cancelling programs yet to start ----------===//
//
// A program may cancel only its own successors (see `Launch::leaders`), so what
// succeeds does not depend on the host's cores. A reply is the first CTA's x, y
// and z and then a flag, all inverted so that no kernel can read it as it is.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"

#include "../Program.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

using Reply = std::array<uint32_t, 4>;
constexpr PTXType B128{PTXType::Bits, 128};

struct CancelSite : Site {
  Space space;
  bool multicasts;
};

Reply cancelSuccessor(Program &program) {
  // A refusal names a CTA that no grid has.
  Reply reply{INT32_MAX, INT32_MAX, INT32_MAX, false};
  if (std::optional<uint64_t> index = program.takeSuccessor()) {
    auto [x, y, z] = idOf(*index, program.launch->config.grid);
    reply = {x * uint32_t(program.ctas.size()), y, z, true};
  }
  for (uint32_t &word : reply)
    word = ~word;
  return reply;
}

void tryCancel(Thread &thread, const CancelSite &site, uint64_t target,
               uint64_t mbarrier) {
  Program &program = *thread.program;
  if (thread.cta->refusal)
    program.fail(
        site, thread,
        Twine(site.what) + " asks again after the CTA has seen a request fail",
        Twine("note: it sees that at ") + thread.cta->refusal->location);
  SharedPlace place = locateShared(
      thread, site, {site.space, sizeof(Reply), sizeof(Reply)}, target);
  SharedPlace signal = locateShared(thread, site, {site.space, 8, 8}, mbarrier);
  if (place.cta != thread.cta || signal.cta != thread.cta)
    program.fail(site, thread,
                 Twine(site.what) + " takes addresses in its own CTA");
  Reply reply = cancelSuccessor(program);
  for (Cta &cta : program.ctas) {
    if (!site.multicasts && &cta != thread.cta)
      continue;
    Mbarrier &barrier = Mbarrier::find(thread, site, {&cta, signal.offset});
    cta.history.writeInBulk(
        {thread, site, Engine::BulkLoads, barrier.now(), barrier.agent},
        place.offset, sizeof(Reply));
    std::memcpy(&cta.shared[place.offset], reply.data(), sizeof(Reply));
    // A reply follows its request, and so all that the asking thread has seen.
    barrier.release(thread);
    barrier.land(thread, site, sizeof(Reply));
  }
}

uint64_t isCancelled(Thread &thread, const Site &site, uint64_t flag) {
  if (flag > 1)
    thread.program->fail(site, thread,
                         Twine(site.what) +
                             " is given something that is no reply");
  if (!flag)
    thread.cta->refusal = &site;
  return flag;
}

void lowerRequest(Step &step) {
  step.require("async");
  step.require("mbarrier::complete_tx::bytes");
  CancelSite site{{},
                  step.take("shared::cta") ? Space::Shared : Space::Generic,
                  step.take("multicast::cluster::all")};
  step.emit.kernel.cancelsPrograms = true;
  Value *target = step.readAddress();
  step.emit.call(tryCancel, site, target, step.readAddress());
}

void lowerQuery(Step &step) {
  Emitter &emit = step.emit;
  auto query =
      step.takeOneOf({"get_first_ctaid::x", "get_first_ctaid::y",
                      "get_first_ctaid::z", "is_canceled", "get_first_ctaid"});
  enum { IsCancelled = 3, All };
  if (!query)
    return step.refuse("expected a query");
  step.require(query == IsCancelled ? "pred" : "b32");
  if (query == All)
    step.require("v4");
  ArrayRef<PTXOperand> targets = step.nextList(query == All ? 4 : 1);
  Values words = emit.repack(step.read(B128), 32, 4);
  for (Value *&word : words)
    word = emit.builder.CreateNot(word);
  if (query == All)
    step.write(targets, words);
  else if (query == IsCancelled)
    step.write(targets.front(), emit.call(isCancelled, Site{}, words.back()));
  else
    step.write(targets.front(), words[*query]);
}

void lowerLaunchControl(Step &step) {
  step.require("b128");
  if (step.take("try_cancel"))
    return lowerRequest(step);
  step.require("query_cancel");
  lowerQuery(step);
}

} // namespace

ArrayRef<Rule> launchControlRules() {
  static constexpr Rule rules[] = {
      {"clusterlaunchcontrol", lowerLaunchControl}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
