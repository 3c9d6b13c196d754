//===- AMDBackend.cpp - AMDGCN, ROCm's device libraries and ld.lld --------===//
//
// The object is assembled from the text. That also refuses an instruction that
// the chip lacks, which LLVM would otherwise encode without a word.
//===----------------------------------------------------------------------===//

#include "Tool.h"

#include "tilewright/Target/Target.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCObjectWriter.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace tilewright {
namespace {

constexpr unsigned sharedAddressSpace = 3, codeObjectVersion = 500;

/// LLVM makes each access to shared memory wait for all copies in flight,
/// unless it is told that they differ. The kernel has waits of its own.
void separateCopies(Function &kernel) {
  MDBuilder builder(kernel.getContext());
  MDNode *domain = builder.createAliasScopeDomain("shared");
  MDNode *copies = MDNode::get(kernel.getContext(),
                               builder.createAliasScope("copies", domain));
  MDNode *others = MDNode::get(kernel.getContext(),
                               builder.createAliasScope("accesses", domain));
  for (Instruction &instruction : instructions(kernel)) {
    if (!instruction.mayReadOrWriteMemory() ||
        none_of(instruction.operand_values(), [](Value *operand) {
          return operand->getType()->isPointerTy() &&
                 operand->getType()->getPointerAddressSpace() ==
                     sharedAddressSpace;
        }))
      continue;
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    bool isCopy =
        call && is_contained({Intrinsic::amdgcn_global_load_lds,
                              Intrinsic::amdgcn_raw_ptr_buffer_load_lds},
                             call->getIntrinsicID());
    instruction.setMetadata(LLVMContext::MD_alias_scope,
                            isCopy ? copies : others);
    if (!isCopy)
      instruction.setMetadata(LLVMContext::MD_noalias, copies);
  }
}

Expected<std::string> assembleObject(const TargetMachine &machine,
                                     StringRef text) {
  std::string problem;
  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(text), SMLoc());
  sources.setDiagHandler(
      [](const SMDiagnostic &diagnostic, void *first) {
        auto &kept = *static_cast<std::string *>(first);
        if (kept.empty() && diagnostic.getKind() == SourceMgr::DK_Error)
          kept = (diagnostic.getMessage() + ": " +
                  diagnostic.getLineContents().trim())
                     .str();
      },
      &problem);
  const llvm::Target &generator = machine.getTarget();
  const MCSubtargetInfo &chip = *machine.getMCSubtargetInfo();
  const MCTargetOptions &settings = machine.Options.MCOptions;
  MCContext context(machine.getTargetTriple(), machine.getMCAsmInfo(),
                    machine.getMCRegisterInfo(), &chip, &sources, &settings);
  context.setDiagnosticHandler([&](const SMDiagnostic &diagnostic, bool,
                                   const SourceMgr &,
                                   std::vector<const MDNode *> &) {
    sources.getDiagHandler()(diagnostic, &problem);
  });
  std::unique_ptr<MCObjectFileInfo> sections(
      generator.createMCObjectFileInfo(context, /*PIC=*/true));
  context.setObjectFileInfo(sections.get());

  SmallString<0> object;
  raw_svector_ostream stream(object);
  std::unique_ptr<MCAsmBackend> backend(generator.createMCAsmBackend(
      chip, *machine.getMCRegisterInfo(), settings));
  std::unique_ptr<MCObjectWriter> writer = backend->createObjectWriter(stream);
  std::unique_ptr<MCStreamer> streamer(generator.createMCObjectStreamer(
      machine.getTargetTriple(), context, std::move(backend), std::move(writer),
      std::unique_ptr<MCCodeEmitter>(
          generator.createMCCodeEmitter(*machine.getMCInstrInfo(), context)),
      chip));
  std::unique_ptr<MCAsmParser> parser(
      createMCAsmParser(sources, context, *streamer, *machine.getMCAsmInfo()));
  std::unique_ptr<MCTargetAsmParser> instructions(generator.createMCAsmParser(
      chip, *parser, *machine.getMCInstrInfo(), settings));
  parser->setTargetParser(*instructions);
  if (parser->Run(/*NoInitialTextSection=*/false) || !problem.empty())
    return createStringError("LLVM cannot assemble this kernel: " + problem);
  return std::string(object);
}

class AMDBackend : public Backend {
public:
  AMDBackend(const Target &target, const CompileOptions &options)
      : Backend(target, options) {}

  Expected<Assembled> assemble(StringRef assembly) override {
    Expected<std::string> object = assembleObject(*machine, assembly);
    if (!object)
      return object.takeError();
    Expected<Assembled> result =
        options.linker.empty() ? Assembled()
                               : runTool("ld.lld", options.linker,
                                         {"-flavor", "gnu", "-shared",
                                          "--no-undefined", "--threads=1"},
                                         "kernel.o", *object);
    if (!result)
      return result;
    StringRef metadata = assembly.rsplit(".amdgpu_metadata").second;
    result->registers = findFigure(metadata, R"(\.vgpr_count: +([0-9]+))");
    result->spilledBytes =
        4 * findFigure(metadata, R"(\.vgpr_spill_count: +([0-9]+))");
    return result;
  }

protected:
  void annotate(Function &kernel) override {
    module->setModuleFlag(Module::Error, "amdhsa_code_object_version",
                          codeObjectVersion);
    if (options.wavesPerUnit > 0)
      kernel.addFnAttr("amdgpu-waves-per-eu",
                       formatv("{0},{0}", options.wavesPerUnit).str());
  }

  /// The simulator models these, so they are linked later.
  bool isProvided(StringRef name) const override {
    return !isForAssembly && name.starts_with("__ockl_");
  }

  Error linkMath() override { return linkDeviceLibrary("ocml.bc"); }

  std::optional<std::string> explainMissing(StringRef name) const override {
    if (name.starts_with("__nv_"))
      return formatv(
          "this kernel calls '{0}' of NVIDIA's libdevice, which {1} cannot run",
          name, target.name);
    if (!name.starts_with("__ocml_") && !name.starts_with("__ockl_"))
      return std::nullopt;
    if (options.deviceLibraries.empty())
      return formatv(
          "this kernel calls '{0}', but ROCm's device library was not found",
          name);
    return formatv("ROCm's device library has no function '{0}'", name);
  }

  Error prepareForAssembly() override {
    isForAssembly = true;
    if (Error error = linkDeviceLibrary("ockl.bc"))
      return error;
    if (Function *missing = findUndefined())
      return createStringError(explainMissing(missing->getName())
                                   .value_or("no library defines '" +
                                             missing->getName().str() + "'"));
    runPasses(/*isLast=*/true);
    for (Function &function : *module)
      if (target.copiesByWarp && !function.isDeclaration())
        separateCopies(function);
    return takeError();
  }

private:
  Error linkDeviceLibrary(StringRef file) {
    if (options.deviceLibraries.empty() || !findUndefined())
      return Error::success();
    if (Error error = link(options.deviceLibraries + "/" + file.str(),
                           "ROCm's device library"))
      return error;
    defineSwitches();
    return Error::success();
  }

  /// The libraries read their settings from constants that they leave
  /// undefined.
  void defineSwitches() {
    // A chip's name is its major version, and a digit for each of two more.
    unsigned chip = 0;
    target.name.drop_front(3).getAsInteger(10, chip);
    const std::pair<StringRef, unsigned> switches[] = {
        {"finite_only_opt", 0},
        {"unsafe_math_opt", 0},
        {"daz_opt", 0},
        {"correctly_rounded_sqrt32", 1},
        {"wavefrontsize64", target.warpSize == 64},
        {"wavefrontsize_log2", target.laneBits()},
        {"ABI_version", codeObjectVersion},
        {"ISA_version", chip / 10 * 100 + chip % 10}};
    for (auto [name, value] : switches) {
      GlobalVariable *variable =
          module->getGlobalVariable(("__oclc_" + name).str());
      if (!variable || !variable->isDeclaration() ||
          !variable->getValueType()->isIntegerTy())
        continue;
      variable->setInitializer(
          ConstantInt::get(variable->getValueType(), value));
      variable->setConstant(true);
      variable->setLinkage(GlobalValue::InternalLinkage);
    }
  }

  bool isForAssembly = false;
};

} // namespace

std::unique_ptr<Backend> createAMDBackend(const Target &target,
                                          const CompileOptions &options) {
  return std::make_unique<AMDBackend>(target, options);
}

} // namespace tilewright
