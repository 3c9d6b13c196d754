//===- Compiler.cpp - From tile IR to a binary ----------------------------===//
//
// The tile pipeline runs once. Everything after it is a function of a plan, and
// runs on a copy: the first plan that fits in shared memory and that ptxas does
// not serialise wins. Once ptxas has serialised one, only two more are tried:
// the same with its operands separated, and the last. Failing those, the first
// stands. A plan that spills under its own limit on registers gives way to
// looser ones. Roles that the compiler chose stand only if nothing goes wrong,
// and give up multicast and then persistence first if they spill. A kernel that
// was denied roles in the hope of neighbours gets them if ptxas leaves no room.
// If tensor memory runs out, the search starts again with dots that use none.
//===----------------------------------------------------------------------===//

#include "tilewright/Compiler/Compiler.h"

#include "Backend.h"
#include "Diagnostics.h"
#include "Kernel.h"
#include "Recipes.h"
#include "Shortages.h"
#include "Translate.h"
#include "tilewright/Compiler/Pipeline.h"
#include "tilewright/Dialect/Tile/Tile.h"
#include "tilewright/Dialect/TileGPU/TileGPU.h"
#include "tilewright/Target/Target.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tilewright {
namespace {

std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().enableDebugInfo());
  return text;
}

/// A newer file may fail to parse before the verifier sees its version.
void noteNewerFormat(StringRef source, Message &error) {
  StringRef rest = source.split(tile::versionAttrName).second.ltrim(" =");
  int64_t version = 0;
  if (!rest.consumeInteger(10, version) && version > tile::formatVersion)
    error.notes.push_back(llvm::formatv(
        "help: format version {0} needs a newer release of Tilewright",
        version));
}

/// What came of one plan.
struct Attempt {
  Compilation result;
  bool isSerialised = false;
  /// It spills under a limit on registers that the compiler set itself.
  bool isCramped = false;
  /// The compiler has split it into roles.
  bool hasChosenRoles = false, isPersistent = false, hasPartners = false;
  /// It counts on other CTAs on its processor, and leaves no room for one.
  bool lacksNeighbours = false;
  bool lacksColumns = false;
};

/// What to try after roles have failed, before the next plan in the list.
std::optional<Plan> relax(Plan plan, const Attempt &attempt) {
  if (attempt.isCramped && attempt.hasPartners)
    plan.multicasts = false;
  // What is hoisted out of the loop over programs stays in registers.
  else if (attempt.isCramped && attempt.isPersistent)
    plan.persists = false;
  else if (attempt.result.shortage && plan.fillsMemory)
    plan.fillsMemory = false;
  else
    return std::nullopt;
  return plan;
}

class Driver {
public:
  Driver(MLIRContext &context, const CompileOptions &options)
      : context(context), options(options),
        target(*Target::find(options.target)), diagnostics(&context) {}

  Compilation compile(StringRef source) {
    Compilation result;
    llvm::SourceMgr sources;
    sources.AddNewSourceBuffer(
        llvm::MemoryBuffer::getMemBufferCopy(source, options.sourceName), {});
    OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
    if (module)
      kernel = prepareKernel(*module);
    if (!kernel || failed(run(*module, [&](OpPassManager &pm) {
          buildTilePipeline(pm, options);
        }))) {
      result.error = diagnostics.takeError();
      if (!module)
        noteNewerFormat(source, *result.error);
      return result;
    }
    result.remarks = diagnostics.takeRemarks();
    result.readArrays = kernel->readArrays;
    result.writtenArrays = kernel->writtenArrays;
    if (auto wanted = module.get()->getAttrOfType<DenseI32ArrayAttr>(
            gpu::wantedFactorsAttrName))
      result.wantedFactors = wanted.asArrayRef();
    if (!addStage(result, "tile", print(*module)))
      return result;
    return searchPlans(*module, result);
  }

private:
  LogicalResult run(ModuleOp module,
                    function_ref<void(OpPassManager &)> build) {
    PassManager pm(&context, ModuleOp::getOperationName());
    const char *verifyEach = std::getenv("TILEWRIGHT_VERIFY_EACH");
    pm.enableVerifier(verifyEach && StringRef(verifyEach) == "1");
    build(pm);
    return pm.run(module);
  }

  /// Returns whether the compile goes on.
  bool addStage(Compilation &result, StringRef name, std::string text) {
    result.stages.emplace_back(name, std::move(text));
    return name != options.lastStage;
  }

  /// `start` is what all plans have in common.
  Compilation searchPlans(ModuleOp module, const Compilation &start) {
    std::optional<Compilation> serialised, smallest;
    std::string firstSetback, rolesSetback, columnsSetback;
    bool rolesLackMemory = false;
    llvm::StringSet<> seen;
    std::vector<Plan> plans = getPlans(options);
    for (size_t i = 0; i < plans.size(); ++i) {
      const Plan plan = plans[i];
      auto next = plans.begin() + static_cast<ptrdiff_t>(i) + 1;
      if (plan.assignsRoles && plan.scratchBytes < plans.front().scratchBytes &&
          plan.persists && !rolesLackMemory)
        continue;
      std::optional<Attempt> attempt = tryPlan(module, plan, start, seen);
      if (!attempt)
        continue;
      Compilation &result = attempt->result;
      if (attempt->hasChosenRoles) {
        if (!plan.persists)
          addRemark(
              result,
              "the kernel is not made persistent: its registers would spill");
        if (!result.error && !attempt->isSerialised && !attempt->isCramped)
          return std::move(result);
        if (std::optional<Plan> relaxed = relax(plan, *attempt))
          plans.insert(next, *relaxed);
        rolesLackMemory = result.shortage && !attempt->lacksColumns;
        rolesSetback = rolesLackMemory ? "they would not fit in shared memory"
                       : result.error  ? result.error->text
                       : attempt->isSerialised
                           ? "ptxas would serialise its matrix instructions"
                           : "their registers would spill";
        continue;
      }
      if (attempt->lacksNeighbours && !plan.isAlone) {
        for (Plan &each : plans)
          each.isAlone = true;
        seen.clear();
        --i;
        continue;
      }
      if (attempt->lacksColumns) {
        if (!plan.usesTensorMemory)
          return std::move(result);
        columnsSetback = result.error->text;
        plans = getPlans(options);
        for (Plan &each : plans)
          each.usesTensorMemory = false;
        rolesSetback.clear();
        seen.clear();
        i = SIZE_MAX;
        continue;
      }
      if (!columnsSetback.empty())
        addRemark(result, columnsSetback + ", so its dots do without");
      if (!rolesSetback.empty())
        addRemark(result,
                  "the kernel is not split into roles: " + rolesSetback);
      if (attempt->isCramped) {
        if (plan.spareRegisters == Plan().spareRegisters) {
          auto looser = plans.insert(next, 2, plan);
          looser[0].spareRegisters *= 2;
          looser[1].spareRegisters = 0;
        }
        continue;
      }
      if (!result.shortage && !attempt->isSerialised) {
        if (result.error && serialised)
          break;
        if (!result.error && !firstSetback.empty())
          addRemark(result,
                    llvm::formatv("{0}, so it is compiled with less buffering "
                                  "(num_stages={1})",
                                  firstSetback, plan.maxStages));
        return std::move(result);
      }

      if (attempt->isSerialised && !serialised) {
        serialised = std::move(result);
        plans = {plan, plan, plans.back()};
        plans[1].separatesOperands = plans[2].separatesOperands = true;
        i = 0;
        seen.clear();
        continue;
      }
      if (firstSetback.empty())
        firstSetback = result.shortage ? result.error->text : describeStall();
      if (result.shortage && (!smallest || result.shortage->required <
                                               smallest->shortage->required))
        smallest = std::move(result);
    }
    if (!serialised)
      return std::move(*smallest);
    addRemark(*serialised, describeStall() + ", and no other plan avoids it");
    return std::move(*serialised);
  }

  /// Gives nothing if the plan leads to `tile_gpu` IR that was `seen` before.
  std::optional<Attempt> tryPlan(ModuleOp original, const Plan &plan,
                                 const Compilation &start,
                                 llvm::StringSet<> &seen) {
    Attempt attempt{start};
    Compilation &result = attempt.result;
    OwningOpRef<ModuleOp> module = original.clone();
    if (failed(run(*module, [&](OpPassManager &pm) {
          buildGPUPipeline(pm, options, plan);
        }))) {
      result.error = diagnostics.takeError();
      return attempt;
    }
    std::string text = print(*module);
    if (!seen.insert(text).second) {
      diagnostics.takeRemarks();
      return std::nullopt;
    }

    attempt.hasChosenRoles =
        module.get()->hasAttr(gpu::totalWarpsAttrName) &&
        !original.walk([](gpu::RolesOp) { return WalkResult::interrupt(); })
             .wasInterrupted();
    attempt.isPersistent = module.get()->hasAttr(gpu::persistentAttrName);
    attempt.hasPartners = module.get()->hasAttr(gpu::partnersAttrName);
    bool goesOn = addStage(result, "tile_gpu", std::move(text));
    int64_t sharedBytes = getInteger(*module, gpu::sharedBytesAttrName);
    int64_t columns = getInteger(*module, gpu::tensorColumnsAttrName);
    attempt.lacksColumns = columns > target.tensorColumns;
    if (attempt.lacksColumns) {
      result.shortage = {"tensor memory", columns, target.tensorColumns};
      result.error = describeColumns(*module, *kernel, target, columns);
    } else if (sharedBytes > target.sharedBytes) {
      result.shortage = {"shared memory", sharedBytes, target.sharedBytes};
      result.error = describeShortage(*module, *kernel, target, sharedBytes);
    } else if (goesOn) {
      FailureOr<launch::Recipe> recipe = writeRecipe(*module, *kernel, options);
      result.recipe = succeeded(recipe) ? recipe->serialize() : "";
      if (failed(recipe))
        result.error = diagnostics.takeError();
      else if (llvm::Error error = generateCode(*module, plan, attempt))
        result.error = makeMessage(kernel->loc, toString(std::move(error)));
    }
    llvm::append_range(result.remarks, diagnostics.takeRemarks());
    return attempt;
  }

  /// An error with a line of its own goes into `attempt`; others are returned.
  llvm::Error generateCode(ModuleOp module, const Plan &plan,
                           Attempt &attempt) {
    Compilation &result = attempt.result;
    bool hasRoles = module->hasAttr(gpu::totalWarpsAttrName);
    CompileOptions limited = options;
    if (int64_t limit = getInteger(module, gpu::maxRegistersAttrName))
      limited.maxRegisters = static_cast<int>(limit);
    std::unique_ptr<Backend> backend = Backend::create(target, limited);
    std::unique_ptr<llvm::Module> translated;
    if (succeeded(run(module, [&](OpPassManager &pm) {
          buildLoweringPipeline(pm, plan);
        })))
      translated = translateToLLVM(module, backend->getContext());
    if (!translated) {
      result.error = diagnostics.takeError();
      return llvm::Error::success();
    }

    llvm::Expected<std::string> llir = backend->optimize(std::move(translated));
    if (!llir || !addStage(result, "llir", std::move(*llir)))
      return llir.takeError();
    llvm::Expected<std::string> assembly = backend->emitAssembly();
    if (!assembly || !addStage(result, target.getAssemblyName(), *assembly))
      return assembly.takeError();
    llvm::Expected<Assembled> assembled = backend->assemble(*assembly);
    if (!assembled)
      return assembled.takeError();
    if (!assembled->registers && assembled->binary.empty())
      return llvm::Error::success();
    result.binary = std::move(assembled->binary);
    result.assemblerLog = std::move(assembled->log);
    result.registers = assembled->registers;
    result.spilledBytes = assembled->spilledBytes;
    attempt.isSerialised = assembled->isSerialised;
    attempt.lacksNeighbours =
        module->hasAttr(gpu::hasNeighboursAttrName) &&
        2 * target.warpSize * getInteger(module, gpu::numWarpsAttrName) *
                result.registers >
            target.registersPerCta;
    // A few words on the stack cost less than a CTA's place on the processor.
    constexpr int harmlessBytes = 48;
    attempt.isCramped = (!hasRoles || attempt.hasChosenRoles) &&
                        limited.maxRegisters != options.maxRegisters &&
                        plan.spareRegisters &&
                        result.spilledBytes > harmlessBytes;
    // Roles that start with fewer registers than planned would wait for ever.
    attempt.isCramped |=
        attempt.hasChosenRoles && result.registers < limited.maxRegisters;
    return llvm::Error::success();
  }

  void addRemark(Compilation &result, const Twine &text) {
    result.remarks.push_back(makeMessage(kernel->loc, text));
  }

  std::string describeStall() {
    return "ptxas serialised the matrix instructions of '" + kernel->name + "'";
  }

  MLIRContext &context;
  const CompileOptions &options;
  const Target &target;
  DiagnosticCollector diagnostics;
  std::optional<Kernel> kernel;
};

} // namespace

Compilation compile(StringRef source, const CompileOptions &options) {
  if (std::optional<Message> error = checkNesting(source, options.sourceName))
    return {.error = error};
  if (std::optional<std::string> problem = checkOptions(options))
    return {.error = Message{*problem}};
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  return Driver(context, options).compile(source);
}

} // namespace tilewright
