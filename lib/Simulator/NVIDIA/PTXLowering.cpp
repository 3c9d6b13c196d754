//===- PTXLowering.cpp - From PTX instructions to host code ---------------===//
//
// A guard needs no branch: it selects each result, and each model. So only
// labels make blocks, and only then do registers live in memory.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"

#include "Architectures.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {

class RegisterFile {
public:
  RegisterFile(Emitter &emit, const PTXBlock &block,
               ArrayRef<unsigned> operands, Values initial)
      : builder(emit.builder), indices(operands), values(std::move(initial)) {
    auto add = [&](unsigned width) {
      indices.push_back(values.size());
      values.push_back(emit.constant(width, 0));
    };
    for_each(block.registers, add);
    add(1);
    if (!block.labels)
      return;
    // Only a register that may be written needs a cell.
    cells.resize(values.size());
    addCell(indices[carry()]);
    for (const PTXStatement &statement : block.statements)
      if (!statement.operands.empty())
        addCells(statement.operands.front());
  }

  unsigned carry() const { return indices.size() - 1; }
  unsigned width(unsigned name) const { return widthOf(values[indices[name]]); }
  Value *get(unsigned name) { return at(indices[name]); }
  Value *at(unsigned index) {
    if (!hasCell(index))
      return values[index];
    return builder.CreateAlignedLoad(values[index]->getType(), cells[index],
                                     Align(1));
  }
  void set(unsigned name, Value *value) {
    if (!hasCell(indices[name]))
      values[indices[name]] = value;
    else
      builder.CreateAlignedStore(value, cells[indices[name]], Align(1));
  }

private:
  bool hasCell(unsigned index) const { return !cells.empty() && cells[index]; }
  void addCell(unsigned index) {
    if (cells[index])
      return;
    BasicBlock &entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
    cells[index] = new AllocaInst(values[index]->getType(), 0, nullptr,
                                  Align(16), "", entry.begin());
    builder.CreateAlignedStore(values[index], cells[index], Align(1));
  }
  void addCells(const PTXOperand &target) {
    if (target.kind == PTXOperand::Register)
      addCell(indices[target.value]);
    else if (target.kind != PTXOperand::Address)
      for (const PTXOperand &element : target.elements)
        addCells(element);
  }

  IRBuilder<> &builder;
  SmallVector<unsigned> indices;
  Values values, cells;
};

Step::Step(Emitter &emit, RegisterFile &registers,
           const PTXStatement &statement)
    : emit(emit), registers(registers), operands(statement.operands) {
  statement.name.split(modifiers, '.');
  opcode = modifiers.front();
  modifiers.erase(modifiers.begin());
}

void Step::refuse(const Twine &why) {
  if (problem.empty())
    problem = why.str();
}

std::string Step::finish() {
  if (!modifiers.empty())
    return ("unexpected '." + modifiers.front() + "'" +
            (problem.empty() ? "" : "; ") + problem)
        .str();
  if (!operands.empty())
    refuse("too many operands");
  return problem;
}

bool Step::take(StringRef modifier) { return takeOneOf(modifier).has_value(); }

std::optional<unsigned> Step::takeOneOf(ArrayRef<StringRef> choices) {
  for (StringRef &modifier : modifiers) {
    if (const StringRef *choice = find(choices, modifier);
        choice != choices.end()) {
      modifiers.erase(&modifier);
      return choice - choices.begin();
    }
  }
  return std::nullopt;
}

void Step::ignore(ArrayRef<StringRef> patterns) {
  erase_if(modifiers, [&](StringRef modifier) {
    return any_of(patterns, [&](StringRef pattern) {
      return pattern.consume_back("*") ? modifier.starts_with(pattern)
                                       : modifier == pattern;
    });
  });
}

void Step::require(StringRef modifier) {
  if (!take(modifier))
    refuse("expected '." + modifier + "'");
}

StringRef Step::takeNumbered(StringRef prefix) {
  for (StringRef modifier : modifiers)
    if (modifier.starts_with(prefix) && modifier.size() > prefix.size() &&
        isDigit(modifier[prefix.size()]) && take(modifier))
      return modifier;
  return "";
}

PTXType Step::takeType() {
  for (StringRef modifier : modifiers)
    if (std::optional<PTXType> type = parseType(modifier);
        type && take(modifier))
      return *type;
  refuse("expected a type");
  return B32;
}

Space Step::takeSpace() {
  if (take("shared::cluster"))
    return Space::Cluster;
  if (takeOneOf({"shared", "shared::cta"}))
    return Space::Shared;
  if (takeOneOf({"global", "const"}))
    return Space::Global;
  return take("local") ? Space::Local : Space::Generic;
}

bool Step::isPredicate(const PTXOperand &operand) const {
  return operand.kind == PTXOperand::Register &&
         registers.width(operand.value) == 1;
}

const PTXOperand &Step::next() {
  static const PTXOperand missing;
  if (!operands.empty())
    return operands.consume_front();
  refuse("too few operands");
  return missing;
}

ArrayRef<PTXOperand> Step::nextList(unsigned count) {
  static const std::array<PTXOperand, ExchangeBytes / 4> missing;
  const PTXOperand &operand = next();
  ArrayRef<PTXOperand> list = operand;
  if (operand.kind == PTXOperand::Vector)
    list = operand.elements;
  if (list.size() == count)
    return list;
  refuse("expected a list of " + Twine(count) + " registers");
  return ArrayRef(missing).take_front(count);
}

Value *Step::read(const PTXOperand &operand, PTXType type) {
  Value *value = nullptr;
  switch (operand.kind) {
  case PTXOperand::Register:
    value = registers.get(operand.value);
    break;
  case PTXOperand::Integer:
    value = emit.constant(64, type.isFloat() && type.lanes == 1
                                  ? encode(int64_t(operand.value), type.format)
                                  : operand.value);
    break;
  case PTXOperand::Single:
  case PTXOperand::Double: {
    Format format =
        operand.kind == PTXOperand::Single ? Format::F32 : Format::F64;
    value = emit.constant(
        64, type.isFloat() && type.format != format
                ? encode(decode(operand.value, format), type.format)
                : operand.value);
    break;
  }
  case PTXOperand::Name:
    value = readSpecialRegister(emit, operand.name);
    if (!value)
      refuse("unknown name '" + operand.name + "'");
    break;
  default:
    refuse("expected a register or a number");
  }
  if (!value)
    return emit.constant(type.width, 0);
  if (type.kind == PTXType::Predicate && widthOf(value) != 1)
    value =
        emit.compare(CmpInst::ICMP_NE, value, emit.constant(widthOf(value), 0));
  if (operand.negated && type.kind != PTXType::Predicate)
    refuse("only a predicate takes '!'");
  return emit.resize(operand.negated ? emit.builder.CreateNot(value) : value,
                     type.width);
}

Values Step::read(ArrayRef<PTXOperand> list, PTXType type) {
  Values values;
  for (const PTXOperand &operand : list)
    values.push_back(read(operand, type));
  return values;
}

Value *Step::readAddress() {
  const PTXOperand &operand = next();
  if (operand.kind != PTXOperand::Address || operand.elements.size() != 1) {
    refuse("expected an address");
    return emit.constant(64, 0);
  }
  // The sum wraps at the width of its register.
  const PTXOperand &base = operand.elements.front();
  unsigned width =
      base.kind == PTXOperand::Register ? registers.width(base.value) : 64;
  return emit.displace(read(base, {PTXType::Bits, width}), operand.value);
}

int64_t Step::readConstant() {
  if (auto *constant = dyn_cast<ConstantInt>(read(B32)))
    return constant->getSExtValue();
  refuse("expected a constant");
  return 0;
}

void Step::write(const PTXOperand &target, Value *value, bool isSigned) {
  if (target.kind == PTXOperand::Sink)
    return;
  if (target.kind != PTXOperand::Register || target.negated)
    return refuse("expected a register to write");
  value = emit.resize(value, registers.width(target.value), isSigned);
  if (emit.guard)
    value = emit.select(emit.guard, value, registers.get(target.value));
  registers.set(target.value, value);
}

void Step::write(ArrayRef<PTXOperand> list, ArrayRef<Value *> values,
                 bool isSigned) {
  for (auto [target, value] : zip(list, values))
    write(target, value, isSigned);
}

void Step::writePair(const PTXOperand &target, Value *first, Value *second) {
  if (target.kind == PTXOperand::Pair)
    write(target.elements, {first, second});
  else
    write(target, first);
}

PTXOperand Step::carry() const {
  return {PTXOperand::Register, false, registers.carry()};
}

static const Rule *findRule(StringRef opcode) {
  static const StringMap<const Rule *> rules = [] {
    StringMap<const Rule *> map;
    for (ArrayRef<Rule> table :
         {integerRules(), floatRules(), memoryRules(), warpRules(),
          clusterRules(), asyncRules(), matrixRules(), tensorCoreRules(),
          launchControlRules()})
      for (const Rule &rule : table)
        for (StringRef name : split(rule.opcodes, ' '))
          map[name] = &rule;
    return map;
  }();
  return rules.lookup(opcode);
}

static void lowerBranch(Step &step, ArrayRef<BasicBlock *> labels) {
  IRBuilder<> &builder = step.emit.builder;
  step.take("uni");
  const PTXOperand &target = step.next();
  if (target.kind != PTXOperand::Label)
    return step.refuse("expected a label");
  step.emit.poll();
  Function *function = builder.GetInsertBlock()->getParent();
  BasicBlock *after = BasicBlock::Create(function->getContext(), "", function);
  builder.CreateCondBr(step.emit.guard ? step.emit.guard : builder.getTrue(),
                       labels[target.value], after);
  builder.SetInsertPoint(after);
}

static void lowerInstruction(Emitter &emit, RegisterFile &registers,
                             const PTXStatement &statement,
                             ArrayRef<BasicBlock *> labels) {
  BasicBlock *block = emit.builder.GetInsertBlock();
  Instruction *previous = block->empty() ? nullptr : &block->back();
  emit.here.what = emit.intern(statement.name);
  if (!hasInstruction(emit.kernel.architecture, statement.name))
    emit.fail("sm_" + Twine(emit.kernel.architecture) +
              " has no instruction '" + statement.name + "'");
  Step step(emit, registers, statement);
  if (statement.guard)
    emit.guard = step.read(*statement.guard, Pred);
  const Rule *rule = findRule(step.opcode);
  if (rule)
    rule->lower(step);
  else if (step.opcode == "bra")
    lowerBranch(step, labels);
  emit.guard = nullptr;

  std::string problem =
      rule || step.opcode == "bra" ? step.finish() : "no model";
  if (problem.empty())
    return;
  // The failure goes before whatever the rule emitted, which then never runs.
  IRBuilderBase::InsertPointGuard restoreBuilder(emit.builder);
  emit.builder.SetInsertPoint(
      block, previous ? std::next(previous->getIterator()) : block->begin());
  emit.unsupported("the PTX instruction '" + statement.name + "' (" + problem +
                   ")");
}

void lowerPTX(Emitter &emit, const PTXBlock &block, ArrayRef<unsigned> operands,
              Values &registers) {
  RegisterFile file(emit, block, operands, registers);
  Function *function = emit.builder.GetInsertBlock()->getParent();
  SmallVector<BasicBlock *> labels;
  for (unsigned i = 0; i < block.labels; ++i)
    labels.push_back(BasicBlock::Create(function->getContext(), "", function));
  for (const PTXStatement &statement : block.statements) {
    if (!statement.name.empty()) {
      lowerInstruction(emit, file, statement, labels);
      continue;
    }
    emit.builder.CreateBr(labels[statement.label]);
    emit.builder.SetInsertPoint(labels[statement.label]);
  }
  for (auto [index, value] : enumerate(registers))
    value = file.at(index);
}

} // namespace tilewright::simulator::nvidia
