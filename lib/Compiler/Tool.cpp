//===- Tool.cpp - Running a vendor's program ------------------------------===//

#include "Tool.h"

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

int findFigure(StringRef log, StringRef pattern) {
  SmallVector<StringRef> groups;
  int figure = 0;
  if (Regex(pattern).match(log, &groups))
    groups[1].getAsInteger(10, figure);
  return figure;
}

Expected<Assembled> runTool(StringRef title, StringRef program,
                            ArrayRef<StringRef> arguments, StringRef inputName,
                            StringRef input) {
  if (!sys::fs::can_execute(program))
    return createStringError("cannot run " + title +
                             ": there is no program at '" + program + "'");
  SmallString<128> folder;
  if (std::error_code problem =
          sys::fs::createUniqueDirectory("tilewright", folder))
    return createStringError("cannot make a temporary folder for " + title +
                             ": " + problem.message());
  scope_exit removeFolder([&] { (void)sys::fs::remove_directories(folder); });
  std::string inputPath = (folder + "/" + inputName).str(),
              outputPath = (folder + "/binary").str(),
              logPath = (folder + "/log").str();
  if (std::error_code problem = writeFile(inputPath, input))
    return createStringError("cannot write the input of " + title + " to '" +
                             inputPath + "': " + problem.message());

  SmallVector<StringRef> command = {program};
  append_range(command, arguments);
  command.append({inputPath, "-o", outputPath});
  std::string reason;
  int status = sys::ExecuteAndWait(
      program, command, std::nullopt, {StringRef(), logPath, logPath},
      /*SecondsToWait=*/0, /*MemoryLimit=*/0, &reason);
  Assembled result{readFile(outputPath), readFile(logPath)};
  if (status == 0 && !result.binary.empty())
    return result;
  if (status >= 0)
    reason = status == 0 ? "it wrote no binary"
                         : "exit status " + std::to_string(status);
  return createStringError(StringRef(formatv("{0} at '{1}' failed ({2})\n{3}",
                                             title, program, reason, result.log)
                                         .str())
                               .rtrim());
}

} // namespace tilewright
