//===- Compiler.cpp - The compiler and tile-opt, for Python ---------------===//

#include "Bindings.h"

#include "tilewright/Compiler/Compiler.h"
#include "tilewright/Compiler/Explain.h"
#include "tilewright/Launch/Expression.h"

#include "llvm/Support/raw_ostream.h"

#include <pybind11/stl.h>

namespace py = pybind11;
using namespace py::literals;
using namespace tilewright;

/// Paths and the assembler's output need not be UTF-8.
static py::object toText(const std::string &bytes) {
  return py::bytes(bytes).attr("decode")("utf-8", "backslashreplace");
}

static py::dict toPython(const Message &message) {
  py::list stack, notes;
  for (const SourceLocation &place : message.stack)
    stack.append(py::make_tuple(toText(place.file), place.line, place.column));
  for (const std::string &note : message.notes)
    notes.append(toText(note));
  return py::dict("text"_a = toText(message.text), "stack"_a = stack,
                  "notes"_a = notes);
}

static py::dict toPython(const Compilation &compilation) {
  py::dict stages;
  for (const auto &[name, text] : compilation.stages)
    stages[py::str(name)] = toText(text);
  py::list remarks;
  for (const Message &remark : compilation.remarks)
    remarks.append(toPython(remark));
  py::dict result("stages"_a = stages, "remarks"_a = remarks,
                  "binary"_a = py::bytes(compilation.binary),
                  "recipe"_a = compilation.recipe,
                  "wanted_factors"_a = compilation.wantedFactors,
                  "read_arrays"_a = compilation.readArrays,
                  "written_arrays"_a = compilation.writtenArrays,
                  "assembler_log"_a = toText(compilation.assemblerLog),
                  "registers"_a = compilation.registers,
                  "spilled_bytes"_a = compilation.spilledBytes);
  if (compilation.error)
    result["error"] = toPython(*compilation.error);
  if (const auto &shortage = compilation.shortage)
    result["shortage"] =
        py::make_tuple(shortage->required, shortage->limit, shortage->resource);
  return result;
}

template <typename T>
static T valueOf(llvm::Expected<T> result) {
  if (!result)
    throw py::value_error(toString(result.takeError()));
  return std::move(*result);
}

void bindCompiler(py::module_ &module) {
  using Options = CompileOptions;
  py::class_<Options>(module, "CompileOptions")
      .def(py::init<>())
      .def_readwrite("target", &Options::target)
      .def_readwrite("num_warps", &Options::numWarps)
      .def_readwrite("num_ctas", &Options::numCtas)
      .def_readwrite("disabled", &Options::disabled)
      .def_readwrite("num_stages", &Options::numStages)
      .def_readwrite("chooses_stages", &Options::choosesStages)
      .def_readwrite("factors", &Options::factors)
      .def_readwrite("max_registers", &Options::maxRegisters)
      .def_readwrite("fuse_multiply_add", &Options::fuseMultiplyAdd)
      .def_readwrite("flush_subnormals", &Options::flushSubnormals)
      .def_readwrite("wide_addresses", &Options::wideAddresses)
      .def_readwrite("checks_hints", &Options::checksHints)
      .def_readwrite("cooperative", &Options::cooperative)
      .def_readwrite("dependent", &Options::dependent)
      .def_readwrite("ptxas", &Options::ptxas)
      .def_readwrite("ptxas_arguments", &Options::ptxasArguments)
      .def_readwrite("libdevice", &Options::libdevice)
      .def_readwrite("linker", &Options::linker)
      .def_readwrite("device_libraries", &Options::deviceLibraries)
      .def_readwrite("waves_per_eu", &Options::wavesPerUnit)
      .def_readwrite("last_stage", &Options::lastStage)
      .def_readwrite("libraries", &Options::libraries);

  // The keywords are the fields of `CompileOptions`.
  module.def("compile",
             [](const std::string &source, const py::kwargs &keywords) {
               py::object settings = py::cast(Options());
               for (auto [name, value] : keywords)
                 py::setattr(settings, name, value);
               auto options = settings.cast<Options>();
               Compilation compilation;
               {
                 py::gil_scoped_release unlocked;
                 compilation = compile(source, options);
               }
               return toPython(compilation);
             });

  module.def("explain", [](const std::string &tiles, const std::string &gpu) {
    return valueOf(explain(tiles, gpu));
  });
  module.def("expression_tree", [](const std::string &text) {
    return valueOf(launch::Expression::parse(text)).printTree();
  });

  module.def("run_tile_opt", [](std::vector<std::string> arguments) {
    std::vector<char *> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string &argument : arguments)
      argv.push_back(argument.data());
    argv.push_back(nullptr);
    int status = runTileOpt(static_cast<int>(arguments.size()), argv.data());
    llvm::outs().flush();
    return status;
  });
}
