//===- Builder.cpp - A generic op builder for the Python front end --------===//
//
// Python names ops, types and attributes by their text, and holds values,
// blocks and locations as indices into this builder's tables. A region's block
// is filled first and given to its op afterwards, so an op's results can depend
// on what its regions hold. Nothing is ever erased: a block that no op adopts
// is just left out of the module. Hence no index dangles, and every misuse is
// either refused here or reported by `verify`.
//===----------------------------------------------------------------------===//

#include "Bindings.h"

#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <map>

namespace py = pybind11;
using namespace mlir;

namespace {

using Index = size_t;
/// A file, line and column, then those of each call that led there.
using CallStack = std::vector<std::tuple<std::string, unsigned, unsigned>>;
using Fault = std::pair<std::string, CallStack>;

template <typename T>
T lookUp(const std::vector<T> &table, Index index, const char *what) {
  if (index >= table.size())
    throw py::index_error(std::string("the builder has no ") + what + " " +
                          std::to_string(index));
  return table[index];
}

template <typename T>
Index append(std::vector<T> &table, T entry) {
  table.push_back(entry);
  return table.size() - 1;
}

/// The block around `block`, or `block` itself, that no op has adopted.
Block *getOutermost(Block *block) {
  while (block->getParentOp() && block->getParentOp()->getBlock())
    block = block->getParentOp()->getBlock();
  return block;
}

class OpFactory {
public:
  OpFactory() : context(MLIRContext::Threading::DISABLED) {
    context.loadDialect<tilewright::gpu::TileGPUDialect>();
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler(
        [this](Diagnostic &diagnostic) { record(diagnostic); });
    locations.push_back(UnknownLoc::get(&context));
    module = ModuleOp::create(locations.front());
    (*module)->setAttr(
        tilewright::tile::versionAttrName,
        Builder(&context).getI64IntegerAttr(tilewright::tile::formatVersion));
    blocks.push_back(module->getBody());
  }

  OpFactory(const OpFactory &) = delete;
  OpFactory &operator=(const OpFactory &) = delete;

  ~OpFactory() {
    for (Block *block : blocks)
      block->dropAllReferences();
    llvm::erase_if(blocks,
                   [](Block *block) { return block->getParent() != nullptr; });
    for (Block *block : blocks)
      delete block;
  }

  Index fileLocation(const std::string &file, unsigned line, unsigned column) {
    return append<Location>(locations,
                            FileLineColLoc::get(&context, file, line, column));
  }

  Index callLocation(Index callee, Index caller) {
    return append<Location>(
        locations, CallSiteLoc::get(getLocation(callee), getLocation(caller)));
  }

  Index nameLocation(const std::string &name, Index child) {
    return append<Location>(
        locations,
        NameLoc::get(StringAttr::get(&context, name), getLocation(child)));
  }

  std::pair<Index, std::vector<Index>>
  createBlock(const std::vector<std::pair<std::string, Index>> &arguments) {
    auto block = std::make_unique<Block>();
    for (const auto &[type, location] : arguments)
      block->addArgument(getType(type), getLocation(location));
    std::vector<Index> indices = addValues(block->getArguments());
    return {append(blocks, block.release()), indices};
  }

  std::vector<Index>
  create(Index blockIndex, Index location, const std::string &name,
         const std::vector<Index> &operands,
         const std::vector<std::string> &resultTypes,
         const std::map<std::string, std::string> &attributes,
         const std::vector<Index> &regions) {
    Block *block = lookUp(blocks, blockIndex, "block");
    std::optional<RegisteredOperationName> opName =
        RegisteredOperationName::lookup(name, &context);
    if (!opName)
      throw py::value_error("there is no op named '" + name + "'");

    OperationState state(getLocation(location), *opName);
    for (Index operand : operands)
      state.addOperands(lookUp(values, operand, "value"));
    for (const std::string &type : resultTypes)
      state.addTypes(getType(type));
    for (const auto &[key, text] : attributes) {
      if (key.empty())
        throw py::value_error("an attribute needs a name");
      state.addAttribute(key, getAttribute(text));
    }

    SmallVector<Block *, 2> bodies;
    for (Index region : regions) {
      Block *body = lookUp(blocks, region, "block");
      if (body->getParent() || llvm::is_contained(bodies, body))
        throw py::value_error("a block can belong to only one region");
      if (body == getOutermost(block))
        throw py::value_error("an op cannot hold the block that it is in");
      bodies.push_back(body);
    }
    for (Block *body : bodies)
      state.addRegion()->push_back(body);

    Operation *op = Operation::create(state);
    block->push_back(op);
    return addValues(op->getResults());
  }

  std::optional<Fault> verify() {
    fault.reset();
    // MLIR's verifier takes it for granted that every operand is in the module.
    WalkResult walk = module->walk([&](Operation *op) -> WalkResult {
      for (Value operand : op->getOperands())
        if (getOutermost(operand.getParentBlock()) != module->getBody())
          return op->emitOpError("uses a value of a block that no op holds");
      return WalkResult::advance();
    });
    if (!walk.wasInterrupted() && succeeded(mlir::verify(*module)))
      return std::nullopt;
    return fault.value_or(Fault("the module is malformed", {}));
  }

  std::string print() {
    if (std::optional<Fault> found = verify())
      throw py::value_error(found->first);
    std::string text;
    llvm::raw_string_ostream stream(text);
    module->print(stream, OpPrintingFlags().enableDebugInfo().assumeVerified());
    return text;
  }

private:
  Location getLocation(Index index) const {
    return lookUp(locations, index, "location");
  }

  Type getType(const std::string &text) {
    return parseOnce(types, text, [&] { return parseType(text, &context); });
  }

  Attribute getAttribute(const std::string &text) {
    return parseOnce(attributeCache, text,
                     [&] { return parseAttribute(text, &context); });
  }

  template <typename T, typename Parse>
  T parseOnce(llvm::StringMap<T> &cache, const std::string &text, Parse parse) {
    T &entry = cache[text];
    if (!entry) {
      fault.reset();
      entry = parse();
    }
    if (!entry)
      throw py::value_error("cannot parse '" + text + "'" +
                            (fault ? ": " + fault->first : ""));
    return entry;
  }

  std::vector<Index> addValues(ValueRange range) {
    std::vector<Index> indices;
    for (Value value : range)
      indices.push_back(append(values, value));
    return indices;
  }

  /// Keeps the first error since `fault` was cleared.
  void record(Diagnostic &diagnostic) {
    if (fault || diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return;
    CallStack stack;
    diagnostic.getLocation()->walk([&](Location location) {
      if (auto place = dyn_cast<FileLineColLoc>(location))
        stack.emplace_back(place.getFilename().str(), place.getLine(),
                           place.getColumn());
      return WalkResult::advance();
    });
    fault = Fault(diagnostic.str(), std::move(stack));
  }

  MLIRContext context;
  OwningOpRef<ModuleOp> module;
  std::vector<Block *> blocks;
  std::vector<Value> values;
  std::vector<Location> locations;
  llvm::StringMap<Type> types;
  llvm::StringMap<Attribute> attributeCache;
  std::optional<Fault> fault;
};

} // namespace

void bindBuilder(py::module_ &module) {
  py::class_<OpFactory>(
      module, "Builder",
      "Builds one module. Block 0 is its body, and location 0 is unknown.")
      .def(py::init<>())
      .def("file_location", &OpFactory::fileLocation, py::arg("file"),
           py::arg("line"), py::arg("column"))
      .def("call_location", &OpFactory::callLocation, py::arg("callee"),
           py::arg("caller"))
      .def("name_location", &OpFactory::nameLocation, py::arg("name"),
           py::arg("child"))
      .def("create_block", &OpFactory::createBlock, py::arg("arguments"),
           "Takes a (type, location) for each argument; returns the block and "
           "its arguments.")
      .def("create", &OpFactory::create, py::arg("block"), py::arg("location"),
           py::arg("name"), py::arg("operands"), py::arg("result_types"),
           py::arg("attributes"), py::arg("regions"),
           "Appends an op to `block`, with one block for each region; returns "
           "its results.")
      .def("verify", &OpFactory::verify,
           "Returns None, or the first fault's message and its (file, line, "
           "column) stack.")
      .def("print", &OpFactory::print,
           "Returns the text of a valid module, with locations.");
}
