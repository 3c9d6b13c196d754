//===- Explain.cpp - What the compiler made of each line ------------------===//
//
// It asks the planners what lowering asks them, so it describes the code that
// was generated, and needs neither a GPU nor data.
//===----------------------------------------------------------------------===//

#include "tilewright/Compiler/Explain.h"

#include "Diagnostics.h"
#include "Recipes.h"
#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Analysis/RegisterPressure.h"
#include "tilewright/Compiler/Pipeline.h"
#include "tilewright/Planning/LayoutPlan.h"
#include "tilewright/Planning/SharedCopy.h"

#include "mlir/Parser/Parser.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;
using llvm::formatv;

namespace tilewright {

static json::Array getStack(Operation *op) {
  json::Array stack;
  for (FileLineColLoc frame : getCallStack(op->getLoc())) {
    StringRef file = frame.getFilename();
    stack.push_back(
        json::Array{json::isUTF8(file) ? file.str() : json::fixUTF8(file),
                    frame.getLine()});
  }
  return stack;
}

static std::string spellShape(const Box &box) {
  return formatv("{0:$[x]}",
                 llvm::make_range(box.shape().begin(), box.shape().end()));
}

/// What an op is in a loop's schedule; empty if it is not worth showing.
static StringRef classify(Operation *op) {
  using namespace gpu;
  if (isa<AsyncCopyOp, BoxCopyOp, TmaLoadOp, tile::LoadOp>(op))
    return "load";
  if (isa<TmaStoreOp, tile::StoreOp, tile::AtomicOp>(op))
    return "store";
  if (isa<CopyWaitOp, MbarrierWaitOp, MmaWaitOp, TmaStoreWaitOp>(op))
    return "wait";
  if (isa<gpu::BarrierOp, ClusterBarrierOp, ClusterWaitOp, tile::BarrierOp>(op))
    return "barrier";
  if (isa<MbarrierArriveOp, TensorCommitOp>(op))
    return "signal";
  if (isa<SharedLoadOp, SharedStoreOp, SharedSendOp, TensorLoadOp,
          TensorStoreOp>(op))
    return "buffer";
  if (isa<MmaOp, TensorMmaOp>(op))
    return "multiply";
  bool makesFloats = llvm::any_of(op->getResultTypes(), [](Type type) {
    return isa<TensorType>(type) && isa<FloatType>(getElementTypeOrSelf(type));
  });
  return makesFloats && !isa<tile::PermuteOp, RegionBranchOpInterface>(op)
             ? "compute"
             : "";
}

namespace {
class Explainer {
public:
  explicit Explainer(const Target &target) : target(target) {}

  void visit(Operation *op) {
    ++position;
    llvm::TypeSwitch<Operation *>(op)
        .Case<tile::LoadOp, tile::StoreOp>([&](auto access) {
          addAccess(op, isa<tile::LoadOp>(op) ? "loads" : "stores",
                    access.getAccessAttr());
        })
        .Case([&](gpu::AsyncCopyOp copy) {
          addAccess(op, "copies", copy.getAccessAttr());
        })
        .Case<gpu::BoxCopyOp, gpu::TmaLoadOp, gpu::TmaStoreOp>([&](auto copy) {
          add(op, "engine",
              formatv(
                  "{0} {1} {2}", target.getEngineName(),
                  isa<gpu::TmaStoreOp>(op) ? "stores" : "loads",
                  spellShape(copy.getBuffer().getType().getLayout().box())));
        })
        .Case([&](gpu::SharedLoadOp load) {
          addBufferAccess(op, load, load.getBuffer(), Direction::Load);
        })
        .Case([&](gpu::SharedStoreOp store) {
          addBufferAccess(op, store.getValue(), store.getBuffer(),
                          Direction::Store);
        })
        .Case([&](gpu::MmaOp mma) { addProduct(mma); })
        .Case([&](gpu::TensorMmaOp mma) {
          add(op, "product",
              formatv("multiplies with tcgen05.mma into {0} of tensor memory",
                      spellShape(mma.getAcc().getType().getLayout().box())));
        })
        .Case([&](gpu::AllocOp) { starts[op] = position; })
        .Case([&](gpu::FreeOp free) { addBuffer(getAlloc(free.getBuffer())); })
        .Case<scf::ForOp, scf::WhileOp>([&](auto) { addLoop(op); });
  }

  json::Array facts, layouts, buffers, loops;

private:
  void add(Operation *op, StringRef kind, const std::string &text,
           const Layout *layout = nullptr, bool isSlow = false) {
    facts.push_back(json::Object{
        {"stack", getStack(op)},
        {"kind", kind},
        {"text", text},
        {"is_slow", isSlow},
        {"layout", layout ? json::Value(numberOf(*layout)) : nullptr}});
  }

  size_t numberOf(const Layout &layout) {
    size_t number = llvm::find(known, layout) - known.begin();
    if (number < known.size())
      return number;
    known.push_back(layout);
    const Box &box = layout.box();
    auto getSteps = [&](const BitMatrix &bits) {
      json::Array steps;
      for (Point step : bits)
        steps.push_back(json::Array(
            llvm::map_range(llvm::seq(box.rank()), [&](unsigned axis) {
              return box.coordinate(step, axis);
            })));
      return steps;
    };
    layouts.push_back(json::Object{{"shape", json::Array(box.shape())},
                                   {"lanes", getSteps(layout.lanes())},
                                   {"warps", getSteps(layout.warps())},
                                   {"ctas", getSteps(layout.ctas())}});
    return number;
  }

  void addAccess(Operation *op, StringRef verb, tile::AccessAttr attribute) {
    constexpr unsigned sectorBytes = 32;
    Value pointers = op->getOperand(0);
    const Layout *layout = gpu::getLayout(pointers.getType());
    if (!layout)
      return;
    const Box &box = layout->box();
    GlobalAccess access = getGlobalAccess(pointers, attribute);
    auto copy = dyn_cast<gpu::AsyncCopyOp>(op);
    BitMatrix contiguous =
        copy
            ? getCommonBits(box, access, copy.getBuffer().getType().getLayout())
            : getContiguousBits(box, access.atBest());
    unsigned bytes =
        access.elementBytes
        << getVectorBits(*layout, contiguous, access.elementBytes, target)
               .size();
    add(op, "access",
        formatv("{0} {1}{2}, {3} bytes a thread at a time{4}", verb,
                spellShape(box), copy ? " to a buffer" : "", bytes,
                !copy && bytes > access.width * access.elementBytes
                    ? " but for the ends of rows"
                    : ""),
        layout);
    unsigned adjacent = access.run * access.elementBytes;
    if (adjacent < sectorBytes && box.numElements() >= target.warpSize)
      add(op, "access",
          formatv(
              "uncoalesced: {0}, so it may use only {1} of each {2} bytes that "
              "it moves",
              access.run == 1
                  ? "no two elements are known to be adjacent"
                  : formatv(
                        "only runs of {0} elements are known to be adjacent",
                        access.run)
                        .str(),
              adjacent, sectorBytes),
          nullptr, /*isSlow=*/true);
  }

  void addBufferAccess(Operation *op, Value tile, Value buffer,
                       Direction direction) {
    const Layout *layout = gpu::getLayout(tile.getType());
    if (!layout)
      return;
    unsigned bytes = tile::getElementBytes(tile.getType());
    SharedCopy copy = planSharedCopy(
        *layout, cast<gpu::BufferType>(buffer.getType()).getLayout(), bytes,
        direction, target,
        tile.hasOneUse() && isa<tile::PermuteOp>(*tile.user_begin()));
    gpu::AllocOp alloc = getAlloc(buffer);
    bool isConversion =
        alloc && !alloc.getManual() &&
        llvm::all_of(
            alloc->getUsers(),
            llvm::IsaPred<gpu::SharedStoreOp, gpu::SharedLoadOp, gpu::FreeOp>);
    bool isLoad = direction == Direction::Load;
    add(op, isConversion ? "conversion" : "buffer",
        formatv("{0} {1} {2} shared memory{3}, {4}",
                isLoad ? "reads" : "writes", spellShape(layout->box()),
                isLoad ? "from" : "to",
                isConversion ? " to change its layout" : "",
                copy.kind == SharedCopy::Vector
                    ? formatv("{0} bytes a thread at a time",
                              bytes << copy.elements.size())
                          .str()
                : copy.kind == SharedCopy::Matrices ? "as matrices"
                                                    : "transposed"),
        layout);
    if (copy.ways > 1)
      add(op, "buffer",
          formatv("bank conflicts: each {0} of shared memory takes {1} passes",
                  isLoad ? "read" : "write", copy.ways),
          nullptr, /*isSlow=*/true);
  }

  void addProduct(gpu::MmaOp mma) {
    const MatrixInstruction *instruction = mma.getMatrixInstruction();
    add(mma, "product",
        instruction ? "multiplies with " + std::string(instruction->name)
                    : "multiplies element by element: no matrix instruction "
                      "takes its types and precision",
        gpu::getLayout(mma.getType()), /*isSlow=*/!instruction);
  }

  void addBuffer(gpu::AllocOp alloc) {
    gpu::BufferType type = alloc.getType();
    buffers.push_back(json::Object{
        {"stack", getStack(alloc)},
        {"offset", alloc.getOffset().value_or(0)},
        {"bytes", alloc.getBytes().value_or(0)},
        {"slots", alloc.getSlots()},
        {"first", starts[alloc]},
        {"last", position},
        {"in_tensor_memory", type.isInTensorMemory()},
        {"holds", formatv("{0} {1}", spellShape(type.getLayout().share()),
                          type.getElementType())
                      .str()}});
  }

  void addLoop(Operation *loop) {
    json::Array steps;
    StringRef last;
    loop->walk([&](Operation *op) {
      StringRef kind = classify(op);
      if (!kind.empty() && op->getParentOfType<LoopLikeOpInterface>() == loop &&
          !isa<tile::TileDialect>(op->getParentOp()->getDialect()) &&
          (std::exchange(last, kind) != kind || kind == "load"))
        steps.push_back(json::Object{{"kind", kind}, {"stack", getStack(op)}});
    });
    Region *region = loop->getParentRegion();
    while (region && !isa<gpu::RolesOp>(region->getParentOp()))
      region = region->getParentRegion();
    if (!steps.empty())
      loops.push_back(json::Object{
          {"stack", getStack(loop)},
          {"role", region ? json::Value(region->getRegionNumber()) : nullptr},
          {"steps", std::move(steps)}});
  }

  const Target &target;
  std::vector<Layout> known;
  int64_t position = 0;
  DenseMap<Operation *, int64_t> starts;
};
} // namespace

llvm::Expected<std::string> explain(StringRef tileStage, StringRef gpuStage) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  DiagnosticCollector diagnostics(&context);
  auto tiles = parseSourceString<ModuleOp>(tileStage, &context),
       module = parseSourceString<ModuleOp>(gpuStage, &context);
  if (!tiles || !module)
    return llvm::createStringError(diagnostics.takeError().text);
  std::optional<gpu::Machine> machine = gpu::Machine::of(*module);
  if (!machine)
    return llvm::createStringError(diagnostics.takeError().text);

  Explainer explainer(machine->target);
  module->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { explainer.visit(op); });
  RegisterPressure peak = estimateRegisterPressure(*tiles);
  json::Value all = json::Object{
      {"facts", std::move(explainer.facts)},
      {"layouts", std::move(explainer.layouts)},
      {"buffers", std::move(explainer.buffers)},
      {"loops", std::move(explainer.loops)},
      {"peak_stack", peak.op ? getStack(peak.op) : json::Array()},
      {"peak_bytes", peak.bytes},
      {"registers", machine->target.registersPerCta},
      {"tensor_columns", machine->target.tensorColumns},
      {"used_columns", getInteger(*module, gpu::tensorColumnsAttrName)}};
  return formatv("{0}", all).str();
}

} // namespace tilewright
