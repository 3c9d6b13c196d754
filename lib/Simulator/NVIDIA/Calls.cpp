//===- Calls.cpp - Calls that only NVIDIA's back end knows ----------------===//
//
// An intrinsic is treated as the inline PTX that it stands for, so that each
// instruction has one model. Each distinct callee is parsed once.
//
//===----------------------------------------------------------------------===//

#include "Calls.h"

#include "../DeviceTypes.h"
#include "Architectures.h"
#include "PTXLowering.h"
#include "Printing.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

/// The type of each register that a call returns.
SmallVector<Type *> resultTypes(const CallInst &call) {
  Type *type = call.getType();
  if (type->isStructTy())
    return SmallVector<Type *>(type->subtypes());
  return SmallVector<Type *>(!type->isVoidTy(), type);
}

unsigned widthOfConstraint(StringRef code) {
  return StringSwitch<unsigned>(code)
      .Cases({"c", "h"}, 16)
      .Cases({"r", "f"}, 32)
      .Cases({"l", "d"}, 64)
      .Case("q", 128)
      .Default(1);
}

/// libdevice's question to the back end, which answers from the module's flags.
uint64_t reflect(CallInst &call, StringRef question) {
  if (question == "__CUDA_ARCH") {
    unsigned version = architectureOf(*call.getFunction());
    return uint64_t(10) * (version ? version : 80);
  }
  StringRef flag = StringSwitch<StringRef>(question)
                       .Case("__CUDA_FTZ", "nvvm-reflect-ftz")
                       .Case("__CUDA_PREC_SQRT", "nvvm-reflect-prec-sqrt")
                       .Default("");
  auto *answer = mdconst::dyn_extract_or_null<ConstantInt>(
      call.getModule()->getModuleFlag(flag));
  return answer ? answer->getLimitedValue() : 0;
}

} // namespace

const Calls::Assembly &Calls::assemblyOf(CallInst &call) {
  auto [entry, isNew] = assemblies.try_emplace(call.getCalledOperand());
  Assembly &assembly = entry->second;
  if (!isNew)
    return assembly;
  auto addRegister = [&](unsigned width, bool isInput) {
    assembly.operands.push_back(assembly.widths.size());
    if (isInput)
      assembly.inputs.push_back(assembly.widths.size());
    assembly.widths.push_back(width);
  };
  size_t results = resultTypes(call).size();
  if (auto *inlineAsm = dyn_cast<InlineAsm>(call.getCalledOperand())) {
    assembly.text = inlineAsm->getAsmString();
    for (const InlineAsm::ConstraintInfo &constraint :
         inlineAsm->ParseConstraints()) {
      if (constraint.Type == InlineAsm::isClobber)
        continue;
      StringRef code =
          constraint.Codes.empty() ? "m" : StringRef(constraint.Codes.front());
      bool isInput = constraint.Type == InlineAsm::isInput;
      if (constraint.isIndirect || code == "m")
        assembly.problem = "an operand in memory";
      if (unsigned tied;
          isInput && !code.getAsInteger(10, tied) && tied < results) {
        assembly.operands.push_back(tied);
        assembly.inputs.push_back(tied);
      } else {
        addRegister(widthOfConstraint(code), isInput);
      }
    }
  } else {
    assembly.text = spellIntrinsic(*call.getCalledFunction());
    for (size_t i = 0; i < results + call.arg_size(); ++i)
      addRegister(1, i >= results);
  }
  if (Error error = parsePTX(assembly.text, assembly.operands.size())
                        .moveInto(assembly.block))
    assembly.problem = toString(std::move(error));
  return assembly;
}

Values Calls::run(const Assembly &assembly, CallInst &call,
                  Operands arguments) {
  const DataLayout &layout = call.getDataLayout();
  SmallVector<Widths> results;
  for (Type *type : resultTypes(call))
    results.push_back(flatten(type, layout));

  Values registers;
  for (auto [i, width] : enumerate(assembly.widths))
    registers.push_back(emit.constant(
        std::max(width, i < results.size() ? sum_of(results[i]) : 0), 0));
  for (auto [index, argument] : zip(assembly.inputs, arguments)) {
    Value *value = emit.join(argument);
    registers[index] =
        emit.resize(value, std::max(widthOf(value), widthOf(registers[index])));
  }
  if (assembly.problem.empty())
    lowerPTX(emit, assembly.block, assembly.operands, registers);
  else
    emit.unsupported("this inline PTX: " + assembly.problem);

  Values scalars;
  for (auto [widths, value] : zip(results, registers))
    scalars.append(emit.repack(value, widths.front(), widths.size()));
  return scalars;
}

std::optional<Values> Calls::translate(CallInst &call, Operands arguments) {
  if (any_of(resultTypes(call),
             [](Type *type) { return type->isAggregateType(); }))
    return std::nullopt;
  if (call.isInlineAsm())
    return run(assemblyOf(call), call, arguments);
  Function *callee = call.getCalledFunction();
  if (!callee)
    return std::nullopt;

  StringRef name = callee->getName(), text;
  bool hasText = call.arg_size() &&
                 call.getArgOperand(0)->getType()->isPointerTy() &&
                 getConstantStringInfo(call.getArgOperand(0), text);
  if (hasText && (name == "__nvvm_reflect" || name == "llvm.nvvm.reflect") &&
      call.getType()->isIntegerTy(32))
    return Values{emit.constant(32, reflect(call, text))};
  auto takesScalars = [&](size_t count) {
    return arguments.size() == count && all_of(arguments, [](auto argument) {
             return argument.size() == 1;
           });
  };
  if (name == "__assertfail" && call.getType()->isVoidTy() && takesScalars(5)) {
    emit.call(failAssertion, Site{}, arguments[0][0], arguments[1][0],
              arguments[2][0]);
    return Values();
  }
  if (name == "vprintf" && call.getType()->isIntegerTy(32) && takesScalars(2))
    return Values{emit.resize(
        emit.call(printFormatted, Site{}, arguments[0][0], arguments[1][0]),
        32)};
  if (!name.starts_with("llvm.nvvm.") || assemblyOf(call).text.empty())
    return std::nullopt;
  return run(assemblyOf(call), call, arguments);
}

uint64_t requiredThreads(const Function &kernel) {
  uint64_t threads = 1;
  for (StringRef extent :
       split(kernel.getFnAttribute("nvvm.reqntid").getValueAsString(), ',')) {
    uint32_t value = 0;
    extent.trim().getAsInteger(10, value);
    threads *= value;
  }
  return kernel.hasFnAttribute("nvvm.reqntid") ? threads : 0;
}

unsigned entryRegisters(const Function &kernel) {
  unsigned registers = 0;
  kernel.getFnAttribute("nvvm.maxnreg")
      .getValueAsString()
      .getAsInteger(10, registers);
  // Registers are handed out eight at a time.
  return alignTo(registers, 8);
}

Error readClusterSize(const Function &entry, Kernel &kernel) {
  constexpr unsigned MaxCtas = 16;
  Attribute attribute = entry.getFnAttribute("nvvm.cluster_dim");
  kernel.declaresCluster = attribute.isValid();
  if (!kernel.declaresCluster)
    return Error::success();
  SmallVector<StringRef, 3> extents;
  attribute.getValueAsString().split(extents, ',');
  if (extents.front().trim().getAsInteger(10, kernel.ctas) ||
      kernel.ctas == 0 || kernel.ctas > MaxCtas ||
      any_of(drop_begin(extents),
             [](StringRef extent) { return extent.trim() != "1"; }))
    return createStringError("'" + kernel.name + "' has clusters of (" +
                             attribute.getValueAsString() +
                             "), but the simulator runs 1 to " +
                             Twine(MaxCtas) + " CTAs along x");
  return Error::success();
}

} // namespace tilewright::simulator::nvidia
