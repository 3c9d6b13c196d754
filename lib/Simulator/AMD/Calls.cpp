//===- Calls.cpp - Calls that only AMD's back end knows -------------------===//

#include "Calls.h"

#include "../Program.h"
#include "Lockstep.h"
#include "Rules.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

constexpr struct Target {
  StringLiteral name;
  Chips chip;
  unsigned lanes, ldsBytes;
  Banks banks;
} Targets[] = {{"gfx942", Gfx942, 64, 65536, {32, 0b10011}},
               {"gfx950", Gfx950, 64, 163840, {64, 0b11011}},
               {"gfx1250", Gfx1250, 32, 327680, {64, 0b11011}}};

const Target *findTarget(StringRef name) {
  const Target *found =
      find_if(Targets, [&](const Target &it) { return it.name == name; });
  return found == std::end(Targets) ? nullptr : found;
}

StringRef nameOf(const Function &callee) {
  Intrinsic::ID id = callee.getIntrinsicID();
  StringRef name = id ? Intrinsic::getBaseName(id) : callee.getName();
  if (id)
    name.consume_front("llvm.amdgcn.");
  return name;
}

const Rule *findRule(const Function &callee) {
  StringRef name = nameOf(callee);
  if (!callee.isDeclaration() ||
      !(callee.getIntrinsicID() || name.starts_with("__ockl_")))
    return nullptr;
  for (ArrayRef<Rule> rules :
       {waveRules(), laneRules(), memoryRules(), dataMoverRules(),
        matrixRules(), mathRules(), divisionRules(), conversionRules(),
        printRules()})
    for (const Rule &rule : rules)
      for (StringRef pattern : split(rule.names, ' '))
        if (pattern.consume_back("*") ? name.starts_with(pattern)
                                      : name == pattern)
          return &rule;
  return nullptr;
}

/// A scope that ends in "one-as" does not order LDS with other memory.
bool waitsForLds(const FenceInst &fence) {
  StringRef scope =
      fence.getContext().getSyncScopeName(fence.getSyncScopeID()).value_or("");
  return isReleaseOrStronger(fence.getOrdering()) &&
         is_contained({"", "agent", "cluster", "workgroup"}, scope);
}

void meetLanes(Thread &thread, const WaveSite &site) {
  thread.program->converge(site);
}

class Calls : public Vendor {
public:
  Calls(Emitter &emit, Function &entry)
      : emit(emit), chip(findTarget(emit.kernel.target)->chip) {
    meetings = planMeetings(entry, [&](const Instruction &instruction) {
      if (auto *fence = dyn_cast<FenceInst>(&instruction))
        return waitsForLds(*fence);
      auto *call = dyn_cast<CallInst>(&instruction);
      const Rule *rule = call ? ruleOf(*call) : nullptr;
      return rule ? rule->scope == Scope::Wave : call && isWaitForLds(*call);
    });
  }

  void precede(Instruction &instruction) override;
  std::optional<Values> translate(CallInst &call, Operands arguments) override;

private:
  const Rule *ruleOf(const CallInst &call);

  Emitter &emit;
  Chips chip;
  DenseMap<const Function *, const Rule *> rules;
  Meetings meetings;
};

const Rule *Calls::ruleOf(const CallInst &call) {
  const Function *callee = call.getCalledFunction();
  auto [entry, isNew] = rules.try_emplace(callee);
  if (isNew && callee)
    entry->second = findRule(*callee);
  return entry->second;
}

void Calls::precede(Instruction &instruction) {
  for (const Meetings::Positions *positions :
       {&meetings.loops, &meetings.before})
    if (auto found = positions->find(&instruction); found != positions->end())
      emit.call(meetLanes, WaveSite{{}, found->second});
  if (isa<FenceInst>(instruction) && meetings.within.contains(&instruction))
    emitWaitForLds(emit, {{}, meetings.within.at(&instruction)});
}

std::optional<Values> Calls::translate(CallInst &call, Operands arguments) {
  Step step{emit,      call,
            arguments, "inline assembly",
            chip,      {{}, meetings.within.lookup(&call)}};
  if (call.isInlineAsm())
    return lowerAssembly(step);
  const Function *callee = call.getCalledFunction();
  if (!callee)
    return std::nullopt;
  step.name = nameOf(*callee);
  if (step.name.starts_with("llvm.nvvm."))
    return step.lacks();
  const Rule *rule = ruleOf(call);
  if (!rule)
    return std::nullopt;
  emit.here.what = emit.intern(step.name);
  return rule->chips & chip ? rule->lower(step) : step.lacks();
}

} // namespace

std::optional<uint64_t> Step::constant(unsigned index) const {
  auto *value = dyn_cast<ConstantInt>((*this)[index]);
  return value ? std::optional(value->getLimitedValue()) : std::nullopt;
}

Values Step::result(ArrayRef<Value *> values) const {
  Widths widths = resultWidths();
  if (!widths.empty() && all_equal(widths))
    return emit.repack(values, widths.front(), widths.size());
  Values zeros;
  for (unsigned width : widths)
    zeros.push_back(emit.constant(width, 0));
  return zeros;
}

Values Step::refuse(const Twine &form) const {
  emit.unsupported(name + " " + form);
  return result({});
}

Values Step::lacks(const Twine &form) const {
  emit.fail(emit.kernel.target + " has no " + name +
            (form.isTriviallyEmpty() ? "" : " ") + form);
  return result({});
}

Thread *meetWholeWave(Thread &thread, const WaveSite &site) {
  uint64_t active = thread.program->converge(site);
  if (!active)
    return nullptr;
  unsigned lanes = thread.program->launch->kernel.warpSize;
  if (active != maskTrailingOnes<uint64_t>(lanes))
    thread.program->fail(site, thread,
                         Twine(site.what) + " needs all " + Twine(lanes) +
                             " lanes of a wave, but " +
                             Twine(std::popcount(active)) + " are active");
  return thread.warp->lanes;
}

Error readTarget(const Function &entry, Kernel &kernel) {
  const Target *target = findTarget(kernel.target);
  if (!target)
    return createStringError(
        "'" + kernel.name + "' " +
        (kernel.target.empty() ? "has no \"target-cpu\""
                               : "is for " + kernel.target) +
        ", and the simulator's AMD targets are gfx942, gfx950 and gfx1250");
  kernel.hasWaves = true;
  kernel.warpSize = target->lanes;
  kernel.maxSharedBytes = target->ldsBytes;
  kernel.banks = target->banks;
  auto [least, most] = entry.getFnAttribute("amdgpu-flat-work-group-size")
                           .getValueAsString()
                           .split(',');
  if (unsigned threads; !most.trim().getAsInteger(10, threads)) {
    kernel.maxThreads = std::min(kernel.maxThreads, threads);
    if (least.trim() == most.trim())
      kernel.requiredThreads = threads;
  }
  return Error::success();
}

std::unique_ptr<Vendor> createCalls(Emitter &emit, Function &entry) {
  return std::make_unique<Calls>(emit, entry);
}

} // namespace tilewright::simulator::amd
