//===- Recipes.cpp - The recipe of a compiled kernel ----------------------===//

#include "Recipes.h"

#include "tilewright/Planning/TensorCopy.h"

using namespace mlir;

namespace tilewright {

int64_t getInteger(Operation *op, StringRef name) {
  auto attr = op->getAttrOfType<IntegerAttr>(name);
  return attr ? attr.getValue().getSExtValue() : 0;
}

static launch::Expression parse(const Twine &text) {
  return llvm::cantFail(launch::Expression::parse(text.str()));
}

/// The clusters of a persistent kernel.
static launch::Expression countWorkers(const gpu::Machine &machine) {
  std::string wanted = "grid.x * grid.y * grid.z", room = "processors";
  if (machine.hasPartner)
    wanted = "(" + wanted + " + 1) / 2";
  if (unsigned bits = machine.getClusterBits())
    room = "max(processors / " + std::to_string(1 << bits) + ", 1)";
  return parse("min(" + wanted + ", " + room + ")");
}

static LogicalResult addAssumptions(ModuleOp module, launch::Recipe &recipe) {
  auto all = module->getAttrOfType<ArrayAttr>(gpu::assumptionsAttrName);
  for (size_t i = 0; all && i < all.size(); i += 2) {
    llvm::Expected<launch::Expression> holds =
        launch::Expression::parse(cast<StringAttr>(all[i + 1]));
    if (!holds)
      return module.emitError(toString(holds.takeError()));
    recipe.assumptions.push_back({cast<StringAttr>(all[i]).str(), *holds});
  }
  return success();
}

FailureOr<launch::Recipe> writeRecipe(ModuleOp module, const Kernel &kernel,
                                      const CompileOptions &options) {
  std::optional<gpu::Machine> machine = gpu::Machine::of(module);
  if (!machine)
    return failure();
  FailureOr<TensorCopies> copies =
      planTensorCopies(*module.getOps<func::FuncOp>().begin(), *machine);
  if (failed(copies))
    return failure();
  int64_t warps = std::max(getInteger(module, gpu::numWarpsAttrName),
                           getInteger(module, gpu::totalWarpsAttrName));
  auto recipe =
      launch::Recipe::plain(kernel.name, machine->target.name,
                            kernel.parameters, warps * machine->target.warpSize,
                            getInteger(module, gpu::sharedBytesAttrName),
                            1U << machine->getClusterBits());
  launch::Variant &variant = recipe.variants.front();
  variant.entry = kernel.entry;
  variant.maps = copies->maps;
  variant.scratchBytes = copies->getScratchBytes();
  variant.takesGrid = module->hasAttr(gpu::persistentAttrName);
  if (variant.takesGrid)
    variant.grid = {countWorkers(*machine), parse("1"), parse("1")};
  if (module->hasAttr(gpu::smallGridAttrName)) {
    launch::Variant large = variant;
    large.sharedBytes = getInteger(module, gpu::largeGridBytesAttrName);
    variant.guards.push_back(
        parse("grid.x * grid.y * grid.z <= " +
              Twine(getInteger(module, gpu::smallGridAttrName))));
    recipe.variants.push_back(large);
  }
  recipe.cooperative = options.cooperative;
  recipe.dependent = options.dependent;
  if (failed(addAssumptions(module, recipe)))
    return failure();
  return recipe;
}

} // namespace tilewright
