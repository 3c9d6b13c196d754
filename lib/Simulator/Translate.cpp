//===- Translate.cpp - From the GPU's module to the host's ----------------===//
//
// We write a new module, so nothing reaches the host's back end that we did not
// choose. Recursion is refused, which gives each alloca a fixed address and
// bounds the stack. Functions pass arguments and results in the thread's
// exchange buffer.
//
//===----------------------------------------------------------------------===//

#include "Translate.h"

#include "AMD/Calls.h"
#include "DeviceTypes.h"
#include "Hints.h"
#include "NVIDIA/Architectures.h"
#include "NVIDIA/Calls.h"
#include "NVIDIA/RegistersInFlight.h"
#include "NVIDIA/TensorCopies.h"
#include "Operations.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/AsmParser/LLParser.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace tilewright::simulator {
namespace {

/// CUDA's limit for a thread.
constexpr uint64_t MaxLocalBytes = 512 * 1024;
constexpr uint64_t MaxConstantBytes = 64 << 20;
constexpr unsigned MaxCallDepth = 64;
/// A loop that carries more values than this is taken to be working.
constexpr unsigned MaxComparedValues = 8;

template <typename T>
std::string print(const T &object) {
  std::string text;
  raw_string_ostream(text) << object;
  return StringRef(text).trim().str();
}

/// A parameter that is no grid constant would be copied to local memory, where
/// TMA cannot read it.
bool isTensorMap(const Argument &argument) {
  return argument.hasByValAttr() &&
         argument.hasAttribute("nvvm.grid_constant") &&
         argument.getType()->getPointerAddressSpace() == 0 &&
         argument.getPassPointeeByValueCopySize(
             argument.getParent()->getDataLayout()) ==
             sizeof(runtime::EncodedMap);
}

/// What the functions of a module share.
class ModuleTranslator {
public:
  ModuleTranslator(Function &entry, Kernel &kernel, Module &host)
      : layout(entry.getDataLayout()), kernel(kernel), host(host),
        emit(host.getContext(), kernel),
        vendor(kernel.hasWaves ? amd::createCalls(emit, entry)
                               : std::make_unique<nvidia::Calls>(emit)) {}

  /// Null if `function` is being translated, or calls nest too deeply.
  Function *translate(Function &function);
  std::optional<uint64_t> addressOf(GlobalVariable &variable);
  const char *describe(const DILocation *location);

  const DataLayout &layout;
  Kernel &kernel;
  Module &host;
  Emitter emit;
  std::unique_ptr<Vendor> vendor;

private:
  DenseMap<Function *, Function *> functions;
  DenseMap<GlobalVariable *, uint64_t> variables;
  DenseMap<const DILocation *, const char *> locations;
  unsigned depth = 0;
};

class FunctionTranslator {
public:
  FunctionTranslator(ModuleTranslator &module, Function &device, Function &host,
                     bool isKernel)
      : module(module), layout(module.layout), emit(module.emit),
        builder(emit.builder), device(device), host(host), isKernel(isKernel) {}

  void run();

private:
  struct Block {
    /// Inline assembly may split a block, so its two ends can differ.
    BasicBlock *entry = nullptr, *exit = nullptr;
  };

  void remember(Value *value, ArrayRef<Value *> scalars);
  std::optional<ArrayRef<Value *>> find(Value *value);
  /// Where `find` gives nothing, this fails the program and gives zeros.
  ArrayRef<Value *> lookup(Value *value);
  SmallVector<ArrayRef<Value *>> lookupAll(iterator_range<Use *> operands);
  Values zeros(Type *type);
  std::optional<Values> translateConstant(Constant &constant);
  void translateParameters();
  void translateArguments();
  std::optional<Values> translateInstruction(Instruction &instruction);
  std::optional<Values> translateAlloca(AllocaInst &alloca);
  std::optional<Values> translateCall(CallInst &call);
  Value *advances(BasicBlock &latch, BasicBlock &header);
  void translateTerminator(Instruction &terminator);
  void completePhis(BasicBlock &block);

  ModuleTranslator &module;
  const DataLayout &layout;
  Emitter &emit;
  IRBuilder<> &builder;
  Function &device, &host;
  bool isKernel;
  BumpPtrAllocator arena;
  DenseMap<Value *, ArrayRef<Value *>> values;
  DenseMap<BasicBlock *, Block> blocks;
};

Function *ModuleTranslator::translate(Function &function) {
  auto [known, isNew] = functions.try_emplace(&function);
  if (!isNew || depth == MaxCallDepth)
    return known->second;
  IRBuilder<> &builder = emit.builder;
  SmallVector<Type *> parameters(depth == 0 ? 2 : 1, builder.getPtrTy());
  Function *result = Function::Create(
      FunctionType::get(builder.getVoidTy(), parameters, false),
      Function::InternalLinkage, "function", host);
  result->setDoesNotThrow();

  IRBuilderBase::InsertPointGuard restoreBuilder(builder);
  Value *thread = std::exchange(emit.thread, result->getArg(0));
  Site here = emit.here;
  ++depth;
  FunctionTranslator(*this, function, *result, depth == 1).run();
  --depth;
  emit.thread = thread;
  emit.here = here;

  // At worst each value is spilled, and a phi twice.
  for (Instruction &instruction : instructions(*result))
    kernel.stackBytes += 16 + instruction.getType()->getScalarSizeInBits() / 2;
  return functions[&function] = result;
}

std::optional<uint64_t> ModuleTranslator::addressOf(GlobalVariable &variable) {
  Space space = spaceOf(variable.getType());
  if (space == Space::Shared && variable.isDeclaration())
    return SharedBase + (kernel.ctas > 1 ? OwnCtaTag : 0);
  if (auto known = variables.find(&variable); known != variables.end())
    return known->second;
  if (windowOf(space) || !variable.hasInitializer())
    return std::nullopt;
  uint64_t start =
      alignTo(kernel.constants.size(), layout.getPreferredAlign(&variable));
  uint64_t size = layout.getTypeAllocSize(variable.getValueType());
  if (size > MaxConstantBytes || start + size > MaxConstantBytes)
    return std::nullopt;
  kernel.constants.resize(start + size);
  Type *byte = Type::getInt8Ty(variable.getContext());
  for (uint64_t i = 0; i < size; ++i) {
    Constant *value = ConstantFoldLoadFromConst(variable.getInitializer(), byte,
                                                APInt(64, i), layout);
    if (auto *integer = dyn_cast_or_null<ConstantInt>(value))
      kernel.constants[start + i] = integer->getZExtValue();
    else if (!isa_and_nonnull<UndefValue>(value))
      return std::nullopt;
  }
  return variables[&variable] = ConstantWindow + start;
}

const char *ModuleTranslator::describe(const DILocation *location) {
  const char *&known = locations[location];
  if (known)
    return known;
  std::string text;
  raw_string_ostream out(text);
  for (; location; location = location->getInlinedAt()) {
    if (!location->getLine())
      continue;
    if (!text.empty())
      out << "\nnote: called from ";
    if (!location->getDirectory().empty() &&
        !location->getFilename().starts_with("/"))
      out << location->getDirectory() << '/';
    out << location->getFilename() << ':' << location->getLine() << ':'
        << location->getColumn();
  }
  return known = emit.intern(text);
}

void FunctionTranslator::remember(Value *value, ArrayRef<Value *> scalars) {
  values[value] = scalars.copy(arena);
}

Values FunctionTranslator::zeros(Type *type) {
  Values result;
  if (isSupported(type))
    for (unsigned width : flatten(type, layout))
      result.push_back(emit.constant(width, 0));
  return result;
}

std::optional<ArrayRef<Value *>> FunctionTranslator::find(Value *value) {
  if (auto known = values.find(value); known != values.end())
    return known->second;
  auto *constant = dyn_cast<Constant>(value);
  if (!constant || !isSupported(value->getType()))
    return std::nullopt;
  std::optional<Values> scalars = translateConstant(*constant);
  if (!scalars)
    return std::nullopt;
  remember(value, *scalars);
  return values[value];
}

ArrayRef<Value *> FunctionTranslator::lookup(Value *value) {
  if (std::optional<ArrayRef<Value *>> scalars = find(value))
    return *scalars;
  emit.unsupported(
      "the operand '" +
      (value->hasName() ? "@" + value->getName().str() : print(*value)) + "'");
  return ArrayRef<Value *>(zeros(value->getType())).copy(arena);
}

SmallVector<ArrayRef<Value *>>
FunctionTranslator::lookupAll(iterator_range<Use *> operands) {
  SmallVector<ArrayRef<Value *>> result;
  for (Value *operand : operands)
    if (!isa<MetadataAsValue>(operand))
      result.push_back(lookup(operand));
  return result;
}

std::optional<Values>
FunctionTranslator::translateConstant(Constant &constant) {
  Type *type = constant.getType();
  if (isa<UndefValue>(constant) || constant.isNullValue())
    return zeros(type);
  if (auto *expression = dyn_cast<ConstantExpr>(&constant)) {
    if (!all_of(expression->operands(),
                [&](Value *v) { return find(v).has_value(); }))
      return std::nullopt;
    // Every address is a constant on the host too, so this folds.
    unique_value instruction(expression->getAsInstruction());
    return emitOperation(emit, layout, cast<Operator>(*instruction),
                         lookupAll(expression->operands()));
  }
  if (type->isAggregateType() || type->isVectorTy()) {
    Values scalars;
    size_t count = flatten(type, layout).size();
    for (unsigned i = 0; scalars.size() < count; ++i) {
      Constant *element = constant.getAggregateElement(i);
      if (!element || !find(element))
        return std::nullopt;
      append_range(scalars, lookup(element));
    }
    return scalars;
  }
  if (auto *integer = dyn_cast<ConstantInt>(&constant))
    return Values{builder.getInt(integer->getValue())};
  if (auto *real = dyn_cast<ConstantFP>(&constant))
    return Values{builder.getInt(real->getValue().bitcastToAPInt())};
  if (auto *variable = dyn_cast<GlobalVariable>(&constant);
      variable && !isBuffer(type))
    if (std::optional<uint64_t> address = module.addressOf(*variable))
      return Values{emit.constant(flatten(type, layout).front(), *address)};
  return std::nullopt;
}

/// Tensor maps are numbered apart from the other parameters, wherever the
/// kernel declares them.
void FunctionTranslator::translateParameters() {
  unsigned nextScalar = 0, nextMap = 0;
  for (Argument &argument : device.args()) {
    if (isTensorMap(argument)) {
      remember(&argument, emit.call(nvidia::addressOfMap, Site{},
                                    builder.getInt64(nextMap++)));
      continue;
    }
    Value *place = builder.CreateLoad(
        builder.getPtrTy(),
        builder.CreateConstGEP1_32(builder.getPtrTy(), host.getArg(1),
                                   nextScalar++));
    unsigned width = flatten(argument.getType(), layout).front();
    Value *value =
        emit.resize(builder.CreateAlignedLoad(
                        builder.getIntNTy(alignTo(width, 8)), place, Align(1)),
                    width);
    remember(&argument, value);
    if (argument.getType()->isPointerTy())
      emit.setOrigin(value, builder.getInt64(nextScalar));
  }
}

void FunctionTranslator::translateArguments() {
  Widths widths;
  for (Argument &argument : device.args()) {
    Type *type = argument.getType();
    bool isScalar =
        !type->isAggregateType() && !type->isVectorTy() && !isBuffer(type);
    if (!isSupported(type) || (isKernel && !isScalar) ||
        (argument.hasByValAttr() && !(isKernel && isTensorMap(argument)))) {
      emit.unsupported("the parameter '" + print(argument) + "'");
      return;
    }
    widths.append(flatten(type, layout));
  }
  if (isKernel)
    return translateParameters();
  Values scalars = emit.receive(widths);
  ArrayRef<Value *> rest = scalars;
  for (Argument &argument : device.args()) {
    size_t count = flatten(argument.getType(), layout).size();
    remember(&argument, rest.take_front(count));
    rest = rest.drop_front(count);
  }
}

std::optional<Values> FunctionTranslator::translateAlloca(AllocaInst &alloca) {
  std::optional<TypeSize> size = alloca.getAllocationSize(layout);
  uint64_t start = alignTo(module.kernel.localBytes, alloca.getAlign());
  if (!size || size->isScalable() || isBuffer(alloca.getType()) ||
      *size > MaxLocalBytes || start + *size > MaxLocalBytes)
    return std::nullopt;
  module.kernel.localBytes = alignTo(start + *size, 16);
  return Values{
      emit.constant(flatten(alloca.getType(), layout).front(),
                    LocalWindow + start - windowOf(spaceOf(alloca.getType())))};
}

std::optional<Values> FunctionTranslator::translateCall(CallInst &call) {
  SmallVector<ArrayRef<Value *>> arguments = lookupAll(call.args());
  Function *callee = call.getCalledFunction();
  if (callee && !callee->isDeclaration()) {
    Function *translated =
        callee->isVarArg() ? nullptr : module.translate(*callee);
    if (!translated)
      return std::nullopt;
    Values scalars;
    for (ArrayRef<Value *> argument : arguments)
      append_range(scalars, argument);
    emit.send(scalars);
    builder.CreateCall(translated, emit.thread);
    return emit.receive(flatten(call.getType(), layout));
  }
  if (callee) {
    emit.here.what = emit.intern(callee->getName());
    if (call.getType()->isVoidTy() &&
        translateMarker(emit, callee->getName(), arguments))
      return Values();
  }
  if (std::optional<Values> results = module.vendor->translate(call, arguments))
    return results;
  return emitIntrinsic(emit, call, arguments);
}

std::optional<Values>
FunctionTranslator::translateInstruction(Instruction &instruction) {
  if (auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction))
    if (intrinsic->isAssumeLikeIntrinsic() && instruction.getType()->isVoidTy())
      return Values();
  if (!isSupported(instruction.getType()))
    return std::nullopt;
  if (auto *phi = dyn_cast<PHINode>(&instruction)) {
    Values scalars;
    IRBuilderBase::InsertPointGuard restoreBuilder(builder);
    // A refused phi leaves a call, which later ones have to precede.
    BasicBlock *block = builder.GetInsertBlock();
    builder.SetInsertPoint(block, block->begin());
    auto add = [&](unsigned width) {
      return builder.CreatePHI(builder.getIntNTy(width),
                               phi->getNumIncomingValues());
    };
    for (unsigned width : flatten(phi->getType(), layout)) {
      scalars.push_back(add(width));
      if (width == 64 && phi->getType()->isPtrOrPtrVectorTy())
        emit.setOrigin(scalars.back(), add(64));
    }
    return scalars;
  }
  if (!all_of(instruction.operands(), [&](Value *v) {
        return isSupported(v->getType()) ||
               (isa<MetadataAsValue>(v) &&
                isa<ConstrainedFPIntrinsic>(instruction));
      }))
    return std::nullopt;
  if (auto *alloca = dyn_cast<AllocaInst>(&instruction))
    return translateAlloca(*alloca);
  if (auto *call = dyn_cast<CallInst>(&instruction))
    return translateCall(*call);
  return emitOperation(emit, layout, cast<Operator>(instruction),
                       lookupAll(instruction.operands()));
}

/// Whether the edge from `latch` gives any phi of `header` a new value.
Value *FunctionTranslator::advances(BasicBlock &latch, BasicBlock &header) {
  SmallVector<std::tuple<Value *, Value *>> pairs;
  for (PHINode &phi : header.phis()) {
    append_range(
        pairs, zip(lookup(&phi), lookup(phi.getIncomingValueForBlock(&latch))));
    if (pairs.size() > MaxComparedValues)
      return builder.getTrue();
  }
  Value *result = builder.getFalse();
  for (auto [now, next] : pairs)
    result =
        builder.CreateOr(emit.compare(CmpInst::ICMP_NE, now, next), result);
  return result;
}

void FunctionTranslator::translateTerminator(Instruction &terminator) {
  auto entryOf = [&](BasicBlock *block) { return blocks[block].entry; };
  // Blocks are written in reverse post-order, so only a loop leads to one that
  // already has an exit.
  BasicBlock *block = terminator.getParent();
  auto headers = filter_to_vector(successors(block), [&](BasicBlock *next) {
    return next == block || blocks[next].exit;
  });
  if (!headers.empty())
    emit.endTrip(headers.size() == 1 ? advances(*block, *headers.front())
                                     : builder.getTrue());

  auto *choice = dyn_cast<SwitchInst>(&terminator);
  if (auto *branch = dyn_cast<BranchInst>(&terminator)) {
    if (branch->isConditional())
      builder.CreateCondBr(lookup(branch->getCondition()).front(),
                           entryOf(branch->getSuccessor(0)),
                           entryOf(branch->getSuccessor(1)));
    else
      builder.CreateBr(entryOf(branch->getSuccessor(0)));
  } else if (choice && isSupported(choice->getCondition()->getType())) {
    // The fast selector has no switch, so it gets a block of its own.
    Value *condition = lookup(choice->getCondition()).front();
    BasicBlock *own = BasicBlock::Create(host.getContext(), "", &host);
    builder.CreateBr(own);
    builder.SetInsertPoint(own);
    SwitchInst *result =
        builder.CreateSwitch(condition, entryOf(choice->getDefaultDest()));
    for (auto option : choice->cases())
      result->addCase(builder.getInt(option.getCaseValue()->getValue()),
                      entryOf(option.getCaseSuccessor()));
  } else {
    if (isa<UnreachableInst>(terminator))
      emit.fail("the kernel reached code that was compiled as unreachable");
    else if (!isa<ReturnInst>(terminator))
      emit.unsupported("'" + print(terminator) + "'");
    else if (terminator.getNumOperands())
      emit.send(lookup(terminator.getOperand(0)));
    builder.CreateRetVoid();
  }
  blocks[block].exit = builder.GetInsertBlock();
}

void FunctionTranslator::completePhis(BasicBlock &block) {
  for (PHINode &phi : block.phis()) {
    for (auto [from, incoming] : zip(phi.blocks(), phi.incoming_values())) {
      BasicBlock *exit = blocks.lookup(from).exit;
      if (!exit || isa<ReturnInst>(exit->getTerminator()))
        continue;
      builder.SetInsertPoint(exit->getTerminator());
      for (auto [target, source] : zip(lookup(&phi), lookup(incoming))) {
        cast<PHINode>(target)->addIncoming(source, exit);
        if (auto *origin = dyn_cast<PHINode>(emit.originOf(target)))
          origin->addIncoming(emit.originOf(source), exit);
      }
    }
  }
}

void FunctionTranslator::run() {
  ReversePostOrderTraversal<Function *> order(&device);
  for (BasicBlock *block : order)
    blocks[block].entry = BasicBlock::Create(host.getContext(), "", &host);
  builder.SetInsertPoint(&host.getEntryBlock());
  translateArguments();
  // A function without line tables is blamed on its first caller.
  const char *fallback = emit.here.location;
  auto locate = [&](const Instruction &instruction) {
    const char *location = module.describe(instruction.getDebugLoc().get());
    return *location ? location : fallback;
  };
  auto earlyUses = nvidia::findEarlyUses(device);
  for (BasicBlock *block : order) {
    builder.SetInsertPoint(blocks[block].entry);
    for (Instruction &instruction : *block) {
      emit.here = {locate(instruction), instruction.getOpcodeName()};
      if (const Instruction *owner = earlyUses.lookup(&instruction))
        nvidia::failEarlyUse(emit, *owner,
                             StringRef(locate(*owner)).split('\n').first);
      module.vendor->precede(instruction);
      if (instruction.isTerminator()) {
        translateTerminator(instruction);
      } else if (std::optional<Values> results =
                     translateInstruction(instruction)) {
        remember(&instruction, *results);
      } else {
        emit.unsupported("'" + print(instruction) + "'");
        remember(&instruction, zeros(instruction.getType()));
      }
    }
  }
  for (BasicBlock *block : order)
    completePhis(*block);
}

/// LLVM's usual entry points abort on a broken module that has debug
/// information, so the parser and the verifier are run apart.
Error parse(StringRef text, Module &module) {
  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(text), SMLoc());
  SMDiagnostic problem;
  if (LLParser(sources.getMemoryBuffer(1)->getBuffer(), sources, problem,
               &module, nullptr, module.getContext())
          .Run(/*UpgradeDebugInfo=*/false))
    return createStringError("the simulator cannot parse line " +
                             Twine(problem.getLineNo()) +
                             " of the LLVM IR: " + problem.getMessage());
  std::string report;
  raw_string_ostream out(report);
  if (verifyModule(module, &out))
    return createStringError("the simulator was given invalid LLVM IR: " +
                             report);
  return Error::success();
}

/// Gives `entry` the target that the caller has named, as the attribute of a
/// declaration, unless it has another.
Error adoptTarget(Function &entry) {
  Function *carrier = entry.getParent()->getFunction("tilewright.target");
  if (!carrier)
    return Error::success();
  StringRef named = carrier->getFnAttribute("target-cpu").getValueAsString(),
            own = entry.getFnAttribute("target-cpu").getValueAsString();
  if (!own.empty() && own != named)
    return createStringError("'" + entry.getName() + "' was compiled for " +
                             own + ", not for " + named);
  entry.addFnAttr("target-cpu", named);
  return Error::success();
}

} // namespace

Expected<Function *> translate(StringRef text, Kernel &kernel, Module &host) {
  LLVMContext context;
  Module device("kernel", context);
  if (Error error = parse(text, device))
    return error;
  Function *entry = device.getFunction(kernel.name);
  if (!entry || entry->isDeclaration())
    return createStringError("the LLVM IR has no kernel named '" + kernel.name +
                             "'");
  if (Error error = adoptTarget(*entry))
    return error;
  kernel.target = entry->getFnAttribute("target-cpu").getValueAsString();
  if (entry->getCallingConv() == CallingConv::AMDGPU_KERNEL) {
    if (Error error = amd::readTarget(*entry, kernel))
      return error;
    return ModuleTranslator(*entry, kernel, host).translate(*entry);
  }
  if (StringRef(kernel.target).starts_with("gfx"))
    return createStringError("'" + kernel.name + "' is for " + kernel.target +
                             ", but is no amdgpu_kernel");
  kernel.requiredThreads = nvidia::requiredThreads(*entry);
  kernel.registers = nvidia::entryRegisters(*entry);
  kernel.architecture = nvidia::architectureOf(*entry);
  kernel.maps = count_if(entry->args(), isTensorMap);
  if (Error error = nvidia::readClusterSize(*entry, kernel))
    return error;
  return ModuleTranslator(*entry, kernel, host).translate(*entry);
}

} // namespace tilewright::simulator
