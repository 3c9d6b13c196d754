//===- Backend.cpp - From LLVM IR to assembly -----------------------------===//
//
// Lowering has already unrolled and vectorized, and what follows optimizes
// again, so these passes only tidy up: they inline the library, merge the index
// arithmetic that every element repeats, and move it out of loops.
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
#include "llvm/Transforms/Scalar/SCCP.h"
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

/// Leaves out a pass whose time is cubic in a chain of additions. ptxas does
/// its job, and lowering leaves little of it.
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

bool isKernel(const Function &function) {
  return function.getCallingConv() == CallingConv::PTX_Kernel ||
         function.getCallingConv() == CallingConv::AMDGPU_KERNEL;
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

} // namespace

void Backend::runPasses(bool isLast) {
  inlineLinked();
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(machine.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  FunctionPassManager tidy;
  tidy.addPass(SROAPass(SROAOptions::ModifyCFG));
  tidy.addPass(SCCPPass());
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
  passes.addPass(GlobalDCEPass());
  if (!isLast || !linked.empty())
    passes.addPass(createModuleToFunctionPassAdaptor(std::move(tidy)));
  passes.addPass(GlobalDCEPass());
  if (isLast)
    builder.invokeOptimizerLastEPCallbacks(passes, OptimizationLevel::O2,
                                           ThinOrFullLTOPhase::None);
  passes.run(*module, modules);
  linked.clear();
}

std::unique_ptr<Backend> Backend::create(const Target &target,
                                         const CompileOptions &options) {
  [[maybe_unused]] static const bool isInitialized = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
    // 32-bit pointers to shared memory have no switch but this one.
    StringRef shortPointers = "nvptx-short-ptr";
    cl::getRegisteredOptions()
        .lookup(shortPointers)
        ->addOccurrence(0, shortPointers, "true");
    install_fatal_error_handler(handleFatalError);
    return true;
  }();
  return (target.vendor == Vendor::AMD ? createAMDBackend
                                       : createNVIDIABackend)(target, options);
}

Backend::Backend(const Target &target, const CompileOptions &options)
    : target(target), options(options),
      context(std::make_unique<LLVMContext>()) {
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

Function *Backend::findUndefined() const {
  for (Function &function : *module)
    if (function.isDeclaration() && !function.use_empty() &&
        !function.isIntrinsic() &&
        !function.getName().starts_with(markerPrefix) &&
        !isProvided(function.getName()))
      return &function;
  return nullptr;
}

Error Backend::link(StringRef path, StringRef title) {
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
  // Libraries may call each other, in any order. The vendor's calls none of
  // them.
  size_t before = 0;
  do {
    before = linked.size();
    for (const std::string &path : options.libraries)
      if (Error error =
              findUndefined() ? link(path, "the library") : Error::success())
        return error;
  } while (linked.size() > before);
  if (Error error = linkMath())
    return error;
  Function *missing = findUndefined();
  if (!missing)
    return Error::success();
  return createStringError(
      explainMissing(missing->getName())
          .value_or(("this kernel calls '" + missing->getName() +
                     "', but no library in extern_libs defines it")
                        .str()));
}

void Backend::inlineLinked() {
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
      function->removeFnAttr("target-cpu");
      function->removeFnAttr("target-features");
      function->addFnAttr(Attribute::AlwaysInline);
    }
  }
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
    if (isKernel(function))
      annotate(function);
  if (Error error = linkLibraries())
    return error;
  runPasses(/*isLast=*/false);
  if (Error error = takeError())
    return error;
  // So that the simulator refuses an instruction that the target lacks.
  for (Function &function : *module)
    if (isKernel(function))
      function.addFnAttr("target-cpu", target.name);

  std::string text;
  raw_string_ostream(text) << *module;
  return text;
}

Expected<std::string> Backend::emitAssembly() {
  deleteMarkers(*module);
  if (Error error = prepareForAssembly())
    return error;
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
