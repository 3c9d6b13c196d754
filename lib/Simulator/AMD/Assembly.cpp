//===- Assembly.cpp - Inline assembly -------------------------------------===//
//
// A template is lines of plain VALU instructions on whole 32-bit registers.
// With none, each result is the operand that is tied to it. A wait for LDS may
// stand alone.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InlineAsm.h"

using namespace llvm;

namespace tilewright::simulator::amd {
namespace {

constexpr struct Operation {
  StringLiteral name;
  /// 0 is a move.
  unsigned opcode;
  Chips chips = AllChips;
} Operations[] = {{"v_mov_b32", 0},
                  {"v_add_u32", Instruction::Add},
                  {"v_add_nc_u32", Instruction::Add, Gfx1250},
                  {"v_sub_u32", Instruction::Sub},
                  {"v_sub_nc_u32", Instruction::Sub, Gfx1250},
                  {"v_add_f32", Instruction::FAdd},
                  {"v_mul_f32", Instruction::FMul},
                  {"v_and_b32", Instruction::And},
                  {"v_or_b32", Instruction::Or},
                  {"v_xor_b32", Instruction::Xor},
                  {"v_lshlrev_b32", Instruction::Shl},
                  {"v_lshrrev_b32", Instruction::LShr},
                  {"v_ashrrev_i32", Instruction::AShr}};

class Assembly {
public:
  explicit Assembly(Step &step) : step(step), emit(step.emit) {}
  Values run();

private:
  bool bindOperands(const InlineAsm &assembly);
  /// Null unless `text` is `$N`.
  Values *findRegister(StringRef text);
  /// Null unless `text` is a register or a number.
  Value *read(StringRef text);
  Value *compute(unsigned opcode, ArrayRef<Value *> x);
  bool runLine(StringRef line);

  Step &step;
  Emitter &emit;
  SmallVector<Widths> results;
  /// The results come first.
  SmallVector<Values> registers;
  /// The register of each `$N`.
  SmallVector<unsigned> operands;
};

bool Assembly::bindOperands(const InlineAsm &assembly) {
  Type *type = step.call.getType();
  for (Type *member : type->isStructTy() ? type->subtypes()
                                         : ArrayRef(&type, !type->isVoidTy())) {
    if (member->isAggregateType())
      return false;
    results.push_back(flatten(member, step.call.getDataLayout()));
  }
  Operands arguments = step.arguments;
  for (const InlineAsm::ConstraintInfo &constraint :
       assembly.ParseConstraints()) {
    if (constraint.Type == InlineAsm::isClobber)
      continue;
    if (constraint.isIndirect || constraint.Codes.empty() ||
        constraint.Type == InlineAsm::isLabel)
      return false;
    unsigned index = 0;
    if (StringRef(constraint.Codes.front()).getAsInteger(10, index) ||
        index >= registers.size()) {
      index = registers.size();
      registers.emplace_back();
    }
    if (constraint.Type == InlineAsm::isInput)
      registers[index] = Values(arguments.consume_front());
    operands.push_back(index);
  }
  return true;
}

Values *Assembly::findRegister(StringRef text) {
  unsigned number = 0;
  if (!text.consume_front("$") || text.trim("{}").getAsInteger(10, number) ||
      number >= operands.size())
    return nullptr;
  return &registers[operands[number]];
}

Value *Assembly::read(StringRef text) {
  if (Values *source = findRegister(text))
    return emit.repack(*source, 32, 1).front();
  if (int64_t integer; !text.getAsInteger(0, integer))
    return emit.constant(32, integer);
  if (double real; to_float(text, real))
    return emit.constant(32, encode(real, Format::F32));
  return nullptr;
}

Value *Assembly::compute(unsigned opcode, ArrayRef<Value *> x) {
  auto op = Instruction::BinaryOps(opcode);
  if (op == Instruction::FAdd || op == Instruction::FMul)
    return emit.floating(
        {op == Instruction::FAdd ? FloatOp::Add : FloatOp::Mul, Format::F32},
        x);
  if (Instruction::isShift(op))
    return emit.integer(op, x[1], emit.builder.CreateAnd(x[0], 31));
  return emit.integer(op, x[0], x[1]);
}

bool Assembly::runLine(StringRef line) {
  auto [name, rest] = getToken(line);
  if (!name.consume_back("_e32"))
    name.consume_back("_e64");
  const Operation *operation =
      find_if(Operations, [&](const Operation &it) { return it.name == name; });
  if (operation == std::end(Operations))
    return false;
  if (!(operation->chips & step.chip))
    emit.fail(emit.kernel.target + " has no " + name);
  auto [first, others] = rest.split(',');
  Values *target = findRegister(first.trim()), sources;
  for (StringRef text : split(others, ','))
    sources.push_back(read(text.trim()));
  if (!target || is_contained(sources, nullptr) ||
      sources.size() != (operation->opcode ? 2 : 1))
    return false;
  *target = {operation->opcode ? compute(operation->opcode, sources)
                               : sources[0]};
  return true;
}

Values Assembly::run() {
  const auto &assembly = *cast<InlineAsm>(step.call.getCalledOperand());
  if (!bindOperands(assembly))
    return step.refuse("with these operands");
  for (StringRef line : split(assembly.getAsmString(), '\n')) {
    line = line.split(';').first.split("//").first.trim();
    if (!line.empty() && !runLine(line))
      return step.refuse("such as '" + line + "', which has no model");
  }
  Values scalars;
  for (auto [widths, value] : zip(results, registers))
    scalars.append(emit.repack(value, widths.front(), widths.size()));
  return scalars;
}

} // namespace

bool isWaitForLds(const CallInst &call) {
  const auto *assembly = dyn_cast<InlineAsm>(call.getCalledOperand());
  return assembly && call.getType()->isVoidTy() &&
         assembly->getAsmString().trim() == "s_waitcnt lgkmcnt(0)";
}

Values lowerAssembly(Step &step) {
  if (!isWaitForLds(step.call))
    return Assembly(step).run();
  emitWaitForLds(step.emit, step.site);
  return {};
}

} // namespace tilewright::simulator::amd
