//===- Ptxas.cpp - Running NVIDIA's assembler -----------------------------===//
//
// It reports lost optimizations only in its output, not in its exit status.
//===----------------------------------------------------------------------===//

#include "Ptxas.h"
#include "Tool.h"

using namespace llvm;

namespace tilewright {

static constexpr StringLiteral aloneOnProcessor = "--minnctapersm=1";

Expected<Assembled> runPtxas(StringRef ptx, const CompileOptions &options) {
  SmallVector<StringRef> arguments = {"-lineinfo", "-v", "--gpu-name",
                                      options.target};
  if (!options.fuseMultiplyAdd)
    arguments.push_back("--fmad=false");
  append_range(arguments, options.ptxasArguments);
  Expected<Assembled> result =
      runTool("ptxas", options.ptxas, arguments, "kernel.ptx", ptx);
  if (!result)
    return result;
  StringRef log = result->log;
  result->registers = findFigure(log, "Used ([0-9]+) registers");
  result->spilledBytes = findFigure(log, "([0-9]+) bytes spill stores");
  result->isSerialised = log.contains("instructions are serialized");
  // Where it finds no allocation that it likes, it settles for 32 registers.
  constexpr int fewRegisters = 32, manyBytes = 1024;
  if (options.maxRegisters || result->registers > fewRegisters ||
      result->spilledBytes < manyBytes ||
      is_contained(options.ptxasArguments, aloneOnProcessor))
    return result;
  CompileOptions alone = options;
  alone.ptxasArguments.emplace_back(aloneOnProcessor);
  return runPtxas(ptx, alone);
}

} // namespace tilewright
