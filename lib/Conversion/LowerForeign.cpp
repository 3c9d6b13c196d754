//===- LowerForeign.cpp - Calls of libraries, and inline assembly ---------===//

#include "Positions.h"
#include "tilewright/Conversion/Markers.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tilewright;

/// Runs `op` on its elements, `count` at a time. `emit` takes those of each
/// operand, and gives those of each result one after another.
static void forEachGroup(Lowering &lowering, Operation *op, unsigned count,
                         bool pure,
                         function_ref<Values(ArrayRef<Values>)> emit) {
  CodeBuilder &b = lowering.b;
  Value any = op->getNumResults()    ? op->getResult(0)
              : op->getNumOperands() ? op->getOperand(0)
                                     : Value();
  const Layout &layout = lowering.getLayout(any);
  Positions positions(lowering, layout);
  SmallVector<unsigned> live;
  for (unsigned reg = 0; reg < layout.numRegisters(); ++reg)
    if (layout.box().isLive(layout.pointOf(reg)))
      live.push_back(reg);

  SmallVector<Values> results(op->getNumResults(),
                              Values(layout.numRegisters()));
  for (size_t start = 0; start < live.size(); start += count) {
    ArrayRef<unsigned> group =
        ArrayRef(live).drop_front(start).take_front(count);
    // Code with effects sees a live element of its group in place of a hole.
    Values isLive;
    for (unsigned reg : group)
      isLive.push_back(pure ? nullptr : positions.isLive(layout.pointOf(reg)));
    Value anyLive = isLive.front();
    for (Value test : llvm::drop_begin(isLive))
      anyLive = anyLive && test ? b.make<LLVM::OrOp>(anyLive, test) : nullptr;

    SmallVector<Values> inputs;
    for (Value operand : op->getOperands()) {
      auto read = [&](unsigned reg) {
        return lowering.get(
            operand)[isa<TensorType>(operand.getType()) ? reg : 0];
      };
      Value spare = read(group.front());
      for (auto [reg, test] : llvm::drop_begin(llvm::zip(group, isLive)))
        spare = pure ? spare : b.select(test, read(reg), spare);
      Values &elements = inputs.emplace_back(count, spare);
      for (auto [element, reg, test] : llvm::zip(elements, group, isLive))
        element = b.select(test, read(reg), spare);
    }
    Values outputs = b.when(anyLive, [&] { return emit(inputs); });
    for (auto [i, registers] : llvm::enumerate(results))
      for (auto [j, reg] : llvm::enumerate(group))
        registers[reg] = outputs[i * count + j];
  }
  for (auto [result, registers] : llvm::zip(op->getResults(), results))
    lowering.set(result, std::move(registers));
}

static void lower(Lowering &lowering, tile::ExternCallOp call) {
  CodeBuilder &b = lowering.b;
  Type result = CodeBuilder::lowerElement(call.getType());
  auto type = LLVM::LLVMFunctionType::get(
      result,
      llvm::map_to_vector(call.getOperandTypes(), CodeBuilder::lowerElement));
  Operation *taken = b.getFunction()->getParentOfType<ModuleOp>().lookupSymbol(
      call.getSymbol());
  auto declared = dyn_cast_or_null<LLVM::LLVMFuncOp>(taken);
  if (call.getSymbol().empty() || call.getSymbol().starts_with("llvm.") ||
      call.getSymbol().starts_with(markerPrefix) ||
      (taken && (!declared || !declared.isExternal() ||
                 declared.getFunctionType() != type)))
    return lowering.refuse(call,
                           "cannot call '" + call.getSymbol() +
                               "': the name is taken, or has other types");
  forEachGroup(lowering, call, 1, call.getPure(), [&](ArrayRef<Values> inputs) {
    Values operands = llvm::map_to_vector(
        inputs, [](const Values &elements) { return elements.front(); });
    return Values{b.call(call.getSymbol(), result, operands)};
  });
}

static void lower(Lowering &lowering, tile::InlineAsmOp op) {
  CodeBuilder &b = lowering.b;
  unsigned pack = op.getPack();
  auto getRegisters = [&](TypeRange types) {
    SmallVector<Type> registers;
    for (Type type : types) {
      unsigned share = op.getElementsPerRegister(type);
      Type word = b.getIntegerType(8 * share * tile::getElementBytes(type));
      registers.append(pack / share,
                       share > 1 ? word : CodeBuilder::lowerElement(type));
    }
    return registers;
  };
  SmallVector<Type> registers = getRegisters(op.getResultTypes());
  std::string constraints = op.getConstraints().str();
  llvm::erase_if(constraints, llvm::isSpace);
  if (std::optional<std::string> problem =
          lowering.emitter->checkAssembly(op.getText(), constraints, registers,
                                          getRegisters(op.getOperandTypes())))
    return lowering.refuse(op, *problem);

  forEachGroup(
      lowering, op, pack, op.getPure(), [&](ArrayRef<Values> elements) {
        Values operands;
        for (auto [type, group] : llvm::zip(op.getOperandTypes(), elements))
          operands.append(op.getElementsPerRegister(type) > 1 ? b.pack(group)
                                                              : group);
        Values words = b.assemble(op.getText(), constraints, registers,
                                  operands, op.getPure());
        ArrayRef<Value> left = words;
        Values outputs;
        for (Type type : op.getResultTypes()) {
          unsigned share = op.getElementsPerRegister(type);
          ArrayRef<Value> own = left.take_front(pack / share);
          left = left.drop_front(own.size());
          outputs.append(share > 1
                             ? b.unpack(own, CodeBuilder::lowerElement(type))
                             : Values(own));
        }
        return outputs;
      });
}

bool tilewright::lowerForeign(Lowering &lowering, Operation *op) {
  if (auto call = dyn_cast<tile::ExternCallOp>(op))
    lower(lowering, call);
  else if (auto assembly = dyn_cast<tile::InlineAsmOp>(op))
    lower(lowering, assembly);
  else
    return false;
  return true;
}
