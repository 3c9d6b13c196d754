//===- Ptxas.cpp - Running NVIDIA's assembler -----------------------------===//
//
// ptxas works on files, which live in a private folder for the time of the run.
// It reports lost optimizations only in its output, not in its exit status.
//===----------------------------------------------------------------------===//

#include "Ptxas.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace tilewright {

static std::string readFile(StringRef path) {
  auto buffer = MemoryBuffer::getFile(path);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

static std::error_code writeFile(StringRef path, StringRef text) {
  std::error_code problem;
  raw_fd_ostream file(path, problem);
  if (problem)
    return problem;
  file << text;
  file.close();
  problem = file.error();
  file.clear_error();
  return problem;
}

/// The number that the one group of `pattern` finds in `log`, or 0.
static int findFigure(StringRef log, StringRef pattern) {
  SmallVector<StringRef> groups;
  int figure = 0;
  if (Regex(pattern).match(log, &groups))
    groups[1].getAsInteger(10, figure);
  return figure;
}

Expected<Assembled> runPtxas(StringRef ptx, const CompileOptions &options) {
  if (!sys::fs::can_execute(options.ptxas))
    return createStringError("cannot run ptxas: there is no program at '" +
                             options.ptxas + "'");
  SmallString<128> folder;
  if (std::error_code problem =
          sys::fs::createUniqueDirectory("tilewright", folder))
    return createStringError("cannot make a temporary folder for ptxas: " +
                             problem.message());
  scope_exit removeFolder([&] { (void)sys::fs::remove_directories(folder); });
  std::string input = (folder + "/kernel.ptx").str();
  std::string output = (folder + "/kernel.cubin").str();
  std::string logPath = (folder + "/log").str();
  if (std::error_code problem = writeFile(input, ptx))
    return createStringError("cannot write the input of ptxas to '" + input +
                             "': " + problem.message());

  SmallVector<StringRef> arguments = {options.ptxas, "-lineinfo",    "-v",
                                      "--gpu-name",  options.target, input,
                                      "-o",          output};
  if (!options.fuseMultiplyAdd)
    arguments.push_back("--fmad=false");
  append_range(arguments, options.ptxasArguments);
  std::string reason;
  int status = sys::ExecuteAndWait(
      options.ptxas, arguments, std::nullopt, {StringRef(), logPath, logPath},
      /*SecondsToWait=*/0, /*MemoryLimit=*/0, &reason);

  Assembled result{readFile(output), readFile(logPath)};
  StringRef log = result.log;
  if (status != 0 || result.binary.empty()) {
    if (status >= 0)
      reason = status == 0 ? "it wrote no binary"
                           : "exit status " + std::to_string(status);
    return createStringError(StringRef("ptxas at '" + options.ptxas +
                                       "' failed (" + reason + ")\n" +
                                       result.log)
                                 .rtrim());
  }
  result.registers = findFigure(log, "Used ([0-9]+) registers");
  result.spilledBytes = findFigure(log, "([0-9]+) bytes spill stores");
  result.isSerialised = log.contains("instructions are serialized");
  return result;
}

} // namespace tilewright
