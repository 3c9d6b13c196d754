//===- TileOpt.cpp - The driver of tile-opt -------------------------------===//
//
// With `--emit`, the tool is `compile()` on a file. Without it, the tool runs
// the passes that its flags name, as `mlir-opt` does.
//===----------------------------------------------------------------------===//

#include "tilewright/Compiler/Pipeline.h"
#include "tilewright/Target/Target.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;
namespace cl = llvm::cl;

namespace tilewright {
namespace {

struct Flags {
  const CompileOptions defaults;
  cl::OptionCategory category{"Options of a whole compile"};
  cl::opt<std::string> emit{
      "emit", cl::cat(category), cl::value_desc("stage"),
      cl::desc("Compile the kernel and print one of: tile, tile_gpu, llir, "
               "ptx, cubin, amdgcn, hsaco, recipe")};
  cl::opt<std::string> target{"target", cl::cat(category),
                              cl::desc("The GPU to compile for"),
                              cl::init(defaults.target)};
  cl::opt<int> numWarps{"num-warps", cl::cat(category),
                        cl::desc("The warps of one program"),
                        cl::init(defaults.numWarps)};
  cl::opt<int> numCtas{
      "num-ctas", cl::cat(category),
      cl::desc("The CTAs of one program; by default the compiler chooses")};
  cl::list<std::string> disabled{"disable", cl::cat(category),
                                 cl::CommaSeparated,
                                 cl::desc("Optimisations to leave out")};
  cl::opt<int> numStages{"num-stages", cl::cat(category),
                         cl::desc("The stages of a pipelined loop"),
                         cl::init(defaults.numStages)};
  cl::opt<int> maxRegisters{"maxnreg", cl::cat(category),
                            cl::desc("The most registers of one thread"),
                            cl::init(defaults.maxRegisters)};
  cl::opt<bool> fusion{"fp-fusion", cl::cat(category),
                       cl::desc("Fuse multiplications with additions"),
                       cl::init(defaults.fuseMultiplyAdd)};
  cl::opt<bool> wideAddresses{"wide-addresses", cl::cat(category),
                              cl::desc("Compute addresses in 64 bits")};
  cl::opt<bool> checksHints{"check-hints", cl::cat(category),
                            cl::desc("Add the simulator's checks of hints")};
  cl::opt<std::string> ptxas{"ptxas", cl::cat(category), cl::value_desc("path"),
                             cl::desc("NVIDIA's assembler")};
  cl::opt<std::string> libdevice{"libdevice", cl::cat(category),
                                 cl::value_desc("path"),
                                 cl::desc("NVIDIA's math library")};
  cl::opt<std::string> linker{"lld", cl::cat(category), cl::value_desc("path"),
                              cl::desc("The linker for AMD's code objects")};
  cl::opt<std::string> deviceLibraries{"device-libraries", cl::cat(category),
                                       cl::value_desc("folder"),
                                       cl::desc("ROCm's ocml.bc and ockl.bc")};
  cl::opt<int> wavesPerUnit{
      "waves-per-eu", cl::cat(category),
      cl::desc("The waves that should fit on one of AMD's SIMDs")};
  cl::opt<bool> choosesStages{"choose-stages", cl::cat(category),
                              cl::desc("Take --num-stages for a default only")};
  cl::list<int> factors{"factors", cl::cat(category), cl::CommaSeparated,
                        cl::desc("The power of two in each parameter, or 0")};
  cl::opt<bool> flush{"flush-subnormals", cl::cat(category),
                      cl::desc("Let libdevice flush subnormals to zero"),
                      cl::init(defaults.flushSubnormals)};
  cl::opt<bool> cooperative{"cooperative", cl::cat(category),
                            cl::desc("Compile for a cooperative launch")};
  cl::opt<bool> dependent{"dependent", cl::cat(category),
                          cl::desc("Compile for a dependent launch")};
  cl::list<std::string> ptxasArguments{"ptxas-argument", cl::cat(category),
                                       cl::desc("One more argument for ptxas")};
  cl::list<std::string> libraries{"library", cl::cat(category),
                                  cl::value_desc("path"),
                                  cl::desc("Bitcode to link")};

  CompileOptions getOptions() const {
    return {.target = target,
            .numWarps = numWarps,
            .numCtas = numCtas,
            .numStages = numStages,
            .choosesStages = choosesStages,
            .factors = {factors.begin(), factors.end()},
            .disabled = {disabled.begin(), disabled.end()},
            .maxRegisters = maxRegisters,
            .fuseMultiplyAdd = fusion,
            .flushSubnormals = flush,
            .wideAddresses = wideAddresses,
            .checksHints = checksHints,
            .cooperative = cooperative,
            .dependent = dependent,
            .ptxas = ptxas,
            .ptxasArguments = {ptxasArguments.begin(), ptxasArguments.end()},
            .libdevice = libdevice,
            .libraries = {libraries.begin(), libraries.end()},
            .linker = linker,
            .deviceLibraries = deviceLibraries,
            .wavesPerUnit = wavesPerUnit};
  }
};

void registerPipelines(const Flags &flags) {
  PassPipelineRegistration<>("tile-pipeline",
                             "The passes that lead to the stage 'tile'",
                             [&flags](OpPassManager &pm) {
                               buildTilePipeline(pm, flags.getOptions());
                             });
  PassPipelineRegistration<>(
      "tile-gpu-pipeline",
      "The passes from 'tile' to 'tile_gpu', with the first plan",
      [&flags](OpPassManager &pm) {
        CompileOptions options = flags.getOptions();
        buildGPUPipeline(pm, options, getPlans(options).front());
      });
  PassPipelineRegistration<>("tile-lowering-pipeline",
                             "The passes from 'tile_gpu' to the LLVM dialect",
                             [&flags](OpPassManager &pm) {
                               buildLoweringPipeline(
                                   pm, getPlans(flags.getOptions()).front());
                             });
}

void report(const Message &message, StringRef severity) {
  auto start = [](const SourceLocation &at) -> raw_ostream & {
    return llvm::errs() << at.file << ":" << at.line << ":" << at.column
                        << ": ";
  };
  if (!message.stack.empty())
    start(message.stack.front());
  llvm::errs() << severity << ": " << message.text << "\n";
  for (size_t i = 1; i < message.stack.size(); ++i)
    start(message.stack[i]) << "note: called from here\n";
  for (StringRef note : message.notes)
    llvm::errs() << (note.starts_with("help: ") ? "" : "note: ") << note
                 << "\n";
}

LogicalResult fail(const Twine &text) {
  report({text.str()}, "error");
  return failure();
}

LogicalResult compileFile(StringRef inputName, StringRef outputName,
                          const Flags &flags) {
  StringRef wanted = flags.emit;
  const Target &target = *Target::find(flags.target);
  StringRef binary = target.getBinaryName();
  if (!llvm::is_contained<StringRef>({"tile", "tile_gpu", "llir",
                                      target.getAssemblyName(), binary,
                                      "recipe"},
                                     wanted))
    return fail("--emit takes tile, tile_gpu, llir, " +
                target.getAssemblyName() + ", " + binary + " or recipe, not '" +
                wanted + "'");
  const auto &tool = target.vendor == Vendor::AMD ? flags.linker : flags.ptxas;
  if (wanted == binary && tool.empty())
    return fail("--emit=" + binary + " needs --" + tool.ArgStr);

  std::string problem;
  auto input = openInputFile(inputName, &problem);
  if (!input)
    return fail(problem);

  CompileOptions options = flags.getOptions();
  options.sourceName = input->getBufferIdentifier();
  // The assembler has a say in the choice of a plan.
  if (tool.empty())
    options.lastStage = wanted;
  Compilation result = compile(input->getBuffer(), options);
  for (const Message &remark : result.remarks)
    report(remark, "remark");
  if (result.error) {
    report(*result.error, "error");
    return failure();
  }

  auto output = openOutputFile(outputName, &problem);
  if (!output)
    return fail(problem);
  result.stages.emplace_back(binary, result.binary);
  result.stages.emplace_back("recipe", result.recipe);
  for (const auto &[name, text] : result.stages)
    if (name == wanted)
      output->os() << text;
  output->keep();
  return success();
}

} // namespace

int runTileOpt(int argc, char **argv) {
  static Flags flags;
  registerPasses();
  registerPipelines(flags);
  DialectRegistry registry;
  registerDialects(registry);
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Tilewright's pass driver\n", registry);
  if (std::optional<std::string> problem = checkOptions(flags.getOptions()))
    return asMainReturnCode(fail(*problem));
  if (flags.emit.getNumOccurrences() != 0)
    return asMainReturnCode(compileFile(input, output, flags));
  // A pipe can be read only once.
  if (llvm::sys::fs::is_regular_file(input))
    if (auto file = openInputFile(input))
      if (auto error = checkNesting(file->getBuffer(), input)) {
        report(*error, "error");
        return asMainReturnCode(failure());
      }
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}

} // namespace tilewright
