//===- RegistersInFlight.cpp - Registers that an engine owns --------------===//
//
// A register in flight may pass through what costs no instruction (a phi, a
// bitcast, a struct, a tied operand) and may be the accumulator of another
// `wgmma`. Where paths meet, the younger product counts.
//
//===----------------------------------------------------------------------===//

#include "RegistersInFlight.h"

#include "../Program.h"
#include "Calls.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

struct Flight {
  const Instruction *product;
  /// The commits since it was issued.
  uint64_t age = 0;
  /// An input may be read, but not written.
  bool isInput = false;
};

/// A value, and the field if it is a struct. While inline PTX is followed, its
/// registers have no value, and their numbers as fields.
using Register = std::pair<const Value *, unsigned>;
using State = DenseMap<Register, Flight>;

unsigned countFields(const Value &value) {
  Type *type = value.getType();
  return type->isStructTy() ? type->getStructNumElements() : !type->isVoidTy();
}

std::optional<Flight> lookup(const State &state, Register name) {
  auto found = state.find(name);
  return found == state.end() ? std::nullopt : std::optional(found->second);
}

void assign(State &state, Register name, std::optional<Flight> flight) {
  if (flight)
    state[name] = *flight;
  else
    state.erase(name);
}

template <typename Predicate>
void eraseIf(State &state, Predicate predicate) {
  for (auto &entry : make_early_inc_range(state))
    if (predicate(entry.first, entry.second))
      state.erase(entry.first);
}

/// The inline PTX or the intrinsic that it calls, if any.
StringRef textOf(const Instruction &instruction) {
  const auto *call = dyn_cast<CallInst>(&instruction);
  if (!call)
    return {};
  if (const auto *assembly = dyn_cast<InlineAsm>(call->getCalledOperand()))
    return assembly->getAsmString();
  const Function *callee = call->getCalledFunction();
  return callee && callee->getName().starts_with("llvm.nvvm.")
             ? callee->getName()
             : "";
}

bool mentionsFlights(const Instruction &instruction) {
  StringRef text = textOf(instruction);
  return text.contains("wgmma") || text.contains("tcgen05.ld") ||
         text.contains("tcgen05.wait");
}

struct EarlyUseSite : Site {
  const char *load;
};

void failEarlyLoad(Thread &thread, const EarlyUseSite &site) {
  if (thread.program->launch->inspection.strictTcgen05)
    thread.program->fail(
        site, thread,
        Twine("a register is touched while the tcgen05.ld that fills it, at ") +
            site.load + ", is still in flight: tcgen05.wait::ld is missing");
}

class Analysis {
public:
  void run(const Function &function);

  DenseMap<const Instruction *, const Instruction *> earlyUses;

private:
  struct Assembly {
    std::string text;
    /// The register of each `$i`, and the register that each argument sets.
    SmallVector<unsigned> operands, inputs;
    PTXBlock block;
  };

  const Assembly &assemblyOf(const CallInst &call);
  void step(const Instruction &instruction, State &state);
  void stepAssembly(const CallInst &call, State &state);
  void stepStatement(const CallInst &call, const Assembly &assembly,
                     const PTXStatement &statement, State &state);
  bool flow(const BasicBlock &from, const BasicBlock &to, const State &state);

  DenseMap<const BasicBlock *, State> entries;
  std::map<const Value *, Assembly> assemblies;
};

const Analysis::Assembly &Analysis::assemblyOf(const CallInst &call) {
  auto [entry, isNew] = assemblies.try_emplace(call.getCalledOperand());
  Assembly &assembly = entry->second;
  if (!isNew)
    return assembly;
  unsigned results = countFields(call);
  append_range(assembly.operands, seq(results));
  append_range(assembly.inputs, seq(results, results + call.arg_size()));
  if (const auto *text = dyn_cast<InlineAsm>(call.getCalledOperand())) {
    assembly.text = text->getAsmString();
    unsigned *input = assembly.inputs.begin();
    for (const InlineAsm::ConstraintInfo &constraint :
         text->ParseConstraints()) {
      if (constraint.Type != InlineAsm::isInput)
        continue;
      if (unsigned tied = 0;
          !constraint.Codes.empty() &&
          !StringRef(constraint.Codes.front()).getAsInteger(10, tied))
        *input = tied;
      ++input;
    }
  } else {
    assembly.text = spellIntrinsic(*call.getCalledFunction());
  }
  append_range(assembly.operands, assembly.inputs);
  // Text that does not parse is reported when it runs.
  consumeError(parsePTX(assembly.text, assembly.operands.size())
                   .moveInto(assembly.block));
  return assembly;
}

void Analysis::stepStatement(const CallInst &call, const Assembly &assembly,
                             const PTXStatement &statement, State &state) {
  if (statement.name.starts_with("wgmma.commit_group")) {
    for (Flight &flight : make_second_range(state))
      ++flight.age;
    return;
  }
  if (statement.name.starts_with("wgmma.wait_group")) {
    uint64_t pending = 0;
    if (!call.isInlineAsm() && call.arg_size() == 1) {
      if (const auto *count = dyn_cast<ConstantInt>(call.getArgOperand(0)))
        pending = count->getLimitedValue();
    } else if (statement.operands.size() == 1 &&
               statement.operands[0].kind == PTXOperand::Integer) {
      pending = statement.operands[0].value;
    }
    eraseIf(state, [&](Register, Flight &f) { return f.age > pending; });
    return;
  }
  // No GPU has both kinds of flight.
  if (statement.name.starts_with("tcgen05.wait::ld"))
    return state.clear();
  bool isProduct = statement.name.starts_with("wgmma.mma_async"),
       isLoad = statement.name.starts_with("tcgen05.ld");
  for (auto [position, operand] : enumerate(statement.operands)) {
    bool isTarget = position == 0 && operand.kind != PTXOperand::Address;
    for (const PTXOperand &element : operand.elements.empty()
                                         ? ArrayRef(operand)
                                         : ArrayRef(operand.elements)) {
      if (element.kind != PTXOperand::Register)
        continue;
      Register name(nullptr, element.value < assembly.operands.size()
                                 ? assembly.operands[element.value]
                                 : element.value);
      std::optional<Flight> flight = lookup(state, name);
      if (flight && (flight->isInput ? isTarget : !(isProduct && isTarget)))
        earlyUses.try_emplace(&call, flight->product);
      if (isProduct ? isTarget || operand.kind == PTXOperand::Vector
                    : isLoad && isTarget)
        state[name] = {&call, 0, !isTarget};
    }
  }
}

void Analysis::stepAssembly(const CallInst &call, State &state) {
  const Assembly &assembly = assemblyOf(call);
  for (auto [input, argument] : zip(assembly.inputs, call.args()))
    assign(state, {nullptr, input}, lookup(state, {argument.get(), 0}));
  for (const PTXStatement &statement : assembly.block.statements)
    stepStatement(call, assembly, statement, state);
  for (unsigned field : seq(countFields(call))) {
    std::optional<Flight> flight = lookup(state, {nullptr, field});
    // Outside the assembly, nothing can write over a value.
    assign(state, {&call, field},
           flight && !flight->isInput ? flight : std::nullopt);
  }
  eraseIf(state, [](Register name, Flight &) { return !name.first; });
}

void Analysis::step(const Instruction &instruction, State &state) {
  bool isRelevant = mentionsFlights(instruction);
  if (isa<PHINode>(instruction) || (state.empty() && !isRelevant))
    return;
  auto forward = [&](unsigned field, unsigned operand, unsigned from) {
    assign(state, {&instruction, field},
           lookup(state, {instruction.getOperand(operand), from}));
  };
  if (const auto *extract = dyn_cast<ExtractValueInst>(&instruction))
    return forward(0, 0, extract->getIndices().front());
  if (const auto *insert = dyn_cast<InsertValueInst>(&instruction)) {
    for (unsigned field : seq(countFields(instruction)))
      forward(field, 0, field);
    return forward(insert->getIndices().front(), 1, 0);
  }
  if (isa<BitCastInst, FreezeInst>(instruction))
    return forward(0, 0, 0);

  std::optional<Flight> used;
  for (const Value *operand : instruction.operands())
    if (!used)
      used = lookup(state, {operand, 0});
  const auto *call = dyn_cast<CallInst>(&instruction);
  if (isRelevant || (used && call && call->isInlineAsm()))
    return stepAssembly(*call, state);
  if (used)
    earlyUses.try_emplace(&instruction, used->product);
  for (unsigned field : seq(countFields(instruction)))
    state.erase({&instruction, field});
}

/// Returns whether the state at the start of `to` has grown.
bool Analysis::flow(const BasicBlock &from, const BasicBlock &to,
                    const State &state) {
  if (state.empty())
    return false;
  State arriving = state;
  for (const PHINode &phi : to.phis())
    for (unsigned field : seq(countFields(phi)))
      assign(arriving, {&phi, field},
             lookup(state, {phi.getIncomingValueForBlock(&from), field}));
  bool hasGrown = false;
  State &entry = entries[&to];
  for (auto &[name, flight] : arriving) {
    auto [known, isNew] = entry.try_emplace(name, flight);
    if (isNew || flight.age < known->second.age) {
      known->second = flight;
      hasGrown = true;
    }
  }
  return hasGrown;
}

void Analysis::run(const Function &function) {
  ReversePostOrderTraversal<const Function *> order(&function);
  DenseSet<const BasicBlock *> stale(order.begin(), order.end());
  while (!stale.empty()) {
    for (const BasicBlock *block : order) {
      if (!stale.erase(block))
        continue;
      State state = entries.lookup(block);
      for (const Instruction &instruction : *block)
        step(instruction, state);
      for (const BasicBlock *next : successors(block))
        if (flow(*block, *next, state))
          stale.insert(next);
    }
  }
}

} // namespace

DenseMap<const Instruction *, const Instruction *>
findEarlyUses(const Function &function) {
  Analysis analysis;
  if (any_of(instructions(function), mentionsFlights))
    analysis.run(function);
  return std::move(analysis.earlyUses);
}

void failEarlyUse(Emitter &emit, const Instruction &owner, StringRef location) {
  if (textOf(owner).contains("tcgen05.ld"))
    emit.call(failEarlyLoad, EarlyUseSite{{}, emit.intern(location)});
  else
    emit.fail("a register is touched while the wgmma that uses it, at " +
              location + ", is still in flight: a wait is missing");
}

} // namespace tilewright::simulator::nvidia
