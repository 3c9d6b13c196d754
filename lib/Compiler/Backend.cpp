//===- Backend.cpp - From LLVM IR to assembly -----------------------------===//
//
// Lowering has already unrolled and vectorized, and ptxas optimizes again, so
// LLVM only tidies up: it inlines the library, merges the index arithmetic that
// every element repeats, and moves it out of loops.
//===----------------------------------------------------------------------===//

#include "Backend.h"

#include "tilewright/Conversion/Markers.h"
#include "tilewright/Target/Target.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/IPO/AlwaysInliner.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

using namespace llvm;

namespace tilewright {
namespace {

/// Thrown in place of LLVM's exit when its back end meets what it cannot
/// select.
struct FatalError {
  std::string reason;
};
thread_local bool isCatchingFatalErrors = false;

void handleFatalError(void *, const char *reason, bool) {
  if (isCatchingFatalErrors)
    throw FatalError{reason};
  errs() << "LLVM ERROR: " << reason << "\n";
}

void initializeOnce() {
  [[maybe_unused]] static const bool done = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // 32-bit pointers to shared memory have no switch but this one.
    StringRef shortPointers = "nvptx-short-ptr";
    cl::getRegisteredOptions()
        .lookup(shortPointers)
        ->addOccurrence(0, shortPointers, "true");
    install_fatal_error_handler(handleFatalError);
    return true;
  }();
}

/// Leaves out a pass whose time is cubic in a chain of additions. ptxas does
/// its job.
class PassFilter : public OptPassGate {
public:
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef) const override {
    return name != "Straight line strength reduction";
  }
};

void keepFirstError(const DiagnosticInfo *info, void *firstError) {
  auto &text = *static_cast<std::string *>(firstError);
  if (info->getSeverity() != DS_Error || !text.empty())
    return;
  raw_string_ostream stream(text);
  DiagnosticPrinterRawOStream printer(stream);
  info->print(printer);
}

/// A function that `module` calls and that only a library could define.
Function *findUndefined(Module &module) {
  // The driver provides the first four, and a pass answers the last.
  static constexpr StringLiteral provided[] = {
      "vprintf", "__assertfail", "malloc", "free", "__nvvm_reflect"};
  for (Function &function : module)
    if (function.isDeclaration() && !function.use_empty() &&
        !function.isIntrinsic() &&
        !function.getName().starts_with(markerPrefix) &&
        !is_contained(provided, function.getName()))
      return &function;
  return nullptr;
}

void annotateKernel(Function &kernel, const CompileOptions &options) {
  if (options.maxRegisters > 0)
    kernel.addFnAttr("nvvm.maxnreg", std::to_string(options.maxRegisters));
  // The copy engine reads a tensor map where the launch put it.
  for (Argument &parameter : kernel.args())
    if (parameter.hasByValAttr())
      parameter.addAttr(
          Attribute::get(kernel.getContext(), "nvvm.grid_constant"));
  // Assembly may hold instructions that a whole warp has to reach together.
  for (Instruction &instruction : instructions(kernel))
    if (auto *call = dyn_cast<CallInst>(&instruction))
      if (auto *assembly = dyn_cast<InlineAsm>(call->getCalledOperand()))
        if (assembly->hasSideEffects())
          call->setConvergent();
}

void deleteMarkers(Module &module) {
  for (Function &function : make_early_inc_range(module)) {
    if (!function.getName().starts_with(markerPrefix))
      continue;
    for (User *call : make_early_inc_range(function.users()))
      cast<Instruction>(call)->eraseFromParent();
    function.eraseFromParent();
  }
}

void runPasses(Module &module, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  FunctionPassManager tidy;
  tidy.addPass(SROAPass(SROAOptions::ModifyCFG));
  tidy.addPass(EarlyCSEPass());
  tidy.addPass(SimplifyCFGPass());
  tidy.addPass(InstCombinePass());
  LoopPassManager hoist;
  hoist.addPass(LICMPass(LICMOptions()));
  hoist.addPass(LoopRotatePass());
  tidy.addPass(
      createFunctionToLoopPassAdaptor(std::move(hoist), /*UseMemorySSA=*/true));
  tidy.addPass(EarlyCSEPass());
  tidy.addPass(ADCEPass());
  tidy.addPass(SimplifyCFGPass());

  ModulePassManager passes;
  // The target answers libdevice's questions and bounds the thread indices.
  builder.invokePipelineStartEPCallbacks(passes, OptimizationLevel::O2);
  passes.addPass(AlwaysInlinerPass(/*InsertLifetime=*/false));
  passes.addPass(createModuleToFunctionPassAdaptor(std::move(tidy)));
  passes.addPass(GlobalDCEPass());
  passes.run(module, modules);
}

} // namespace

Backend::Backend(const Target &target, const CompileOptions &options)
    : target(target), options(options),
      context(std::make_unique<LLVMContext>()) {
  initializeOnce();
  static PassFilter filter;
  context->setOptPassGate(filter);
  context->setDiagnosticHandlerCallBack(keepFirstError, &firstError);
  context->setDiscardValueNames(true);
}

Backend::~Backend() = default;

Error Backend::takeError() {
  if (firstError.empty())
    return Error::success();
  return createStringError("LLVM cannot compile this kernel: " +
                           StringRef(std::exchange(firstError, "")).trim());
}

Error Backend::link(StringRef path, StringRef title, StringSet<> &linked) {
  if (!findUndefined(*module))
    return Error::success();
  // The library may be text, which cannot be read without its names.
  context->setDiscardValueNames(false);
  SMDiagnostic problem;
  std::unique_ptr<Module> library =
      getLazyIRFileModule(path, problem, *context);
  if (!library)
    return createStringError("cannot read " + title + " at '" + path +
                             "': " + problem.getMessage());
  context->setDiscardValueNames(true);
  library->setTargetTriple(module->getTargetTriple());
  library->setDataLayout(module->getDataLayout());

  for (Function &wanted : *module) {
    Function *offered = library->getFunction(wanted.getName());
    if (!wanted.isDeclaration() || !offered || offered->isDeclaration() ||
        offered->hasLocalLinkage() ||
        offered->getFunctionType() == wanted.getFunctionType())
      continue;
    return createStringError(
        formatv("this kernel calls '{0}' as '{1}', but {2} defines it as '{3}'",
                wanted.getName(), *wanted.getFunctionType(), title,
                *offered->getFunctionType()));
  }
  auto note = [&](Module &, const StringSet<> &names) {
    for (StringRef name : names.keys())
      linked.insert(name);
  };
  if (Linker::linkModules(*module, std::move(library), Linker::LinkOnlyNeeded,
                          note))
    return takeError();
  return Error::success();
}

Error Backend::linkLibraries() {
  // Libraries may call each other, in any order. libdevice calls none of them.
  StringSet<> linked;
  size_t before = 0;
  do {
    before = linked.size();
    for (const std::string &path : options.libraries)
      if (Error error = link(path, "the library", linked))
        return error;
  } while (linked.size() > before);
  if (!options.libdevice.empty())
    if (Error error = link(options.libdevice, "libdevice", linked))
      return error;

  if (Function *missing = findUndefined(*module)) {
    StringRef name = missing->getName();
    if (!name.starts_with("__nv_"))
      return createStringError("this kernel calls '" + name +
                               "', but no library in extern_libs defines it");
    if (options.libdevice.empty())
      return createStringError(
          "this kernel calls '" + name +
          "', but NVIDIA's math library, libdevice, was not found");
    return createStringError("libdevice has no function '" + name + "'");
  }

  // Everything is inlined, since one call makes ptxas serialise every wgmma.
  for (StringRef name : linked.keys()) {
    GlobalValue *symbol = module->getNamedValue(name);
    if (!symbol || symbol->isDeclaration() || symbol->hasAppendingLinkage())
      continue;
    symbol->setLinkage(GlobalValue::InternalLinkage);
    if (auto *function = dyn_cast<Function>(symbol)) {
      function->setComdat(nullptr);
      function->removeFnAttr(Attribute::OptimizeNone);
      function->removeFnAttr(Attribute::NoInline);
      function->addFnAttr(Attribute::AlwaysInline);
    }
  }
  if (!linked.empty())
    module->setModuleFlag(Module::Override, "nvvm-reflect-ftz",
                          options.flushSubnormals ? 1U : 0U);
  return Error::success();
}

Expected<std::string> Backend::optimize(std::unique_ptr<Module> input) {
  module = std::move(input);
  Triple triple(target.triple);
  const llvm::Target *generator =
      TargetRegistry::lookupTarget(triple, firstError);
  if (!generator)
    return takeError();
  TargetOptions settings;
  settings.AllowFPOpFusion =
      options.fuseMultiplyAdd ? FPOpFusion::Fast : FPOpFusion::Strict;
  settings.MCOptions.AsmVerbose = true;
  machine.reset(generator->createTargetMachine(
      triple, target.name, target.features, settings, Reloc::PIC_));
  module->setTargetTriple(triple);
  module->setDataLayout(machine->createDataLayout());

  for (Function &function : *module)
    if (function.getCallingConv() == CallingConv::PTX_Kernel)
      annotateKernel(function, options);
  if (Error error = linkLibraries())
    return error;
  runPasses(*module, *machine);
  if (Error error = takeError())
    return error;
  // So that the simulator refuses an instruction that the target lacks.
  for (Function &function : *module)
    if (function.getCallingConv() == CallingConv::PTX_Kernel)
      function.addFnAttr("target-cpu", target.name);

  std::string text;
  raw_string_ostream(text) << *module;
  return text;
}

Expected<std::string> Backend::emitAssembly() {
  deleteMarkers(*module);
  SmallString<0> text;
  raw_svector_ostream stream(text);
  auto passes = std::make_unique<legacy::PassManager>();
  if (machine->addPassesToEmitFile(*passes, stream, nullptr,
                                   CodeGenFileType::AssemblyFile))
    return createStringError("LLVM cannot write assembly for " + target.name);

  isCatchingFatalErrors = true;
  try {
    passes->run(*module);
    passes.reset();
  } catch (FatalError &fatal) {
    firstError = std::move(fatal.reason);
    // These were stopped halfway, and cannot be destroyed safely.
    BuryPointer(std::move(passes));
    BuryPointer(std::move(module));
    BuryPointer(std::move(machine));
    BuryPointer(std::move(context));
  }
  isCatchingFatalErrors = false;
  if (Error error = takeError())
    return error;
  return std::string(text);
}

} // namespace tilewright
