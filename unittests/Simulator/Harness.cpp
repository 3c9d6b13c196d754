//===- Harness.cpp - Simulates a few lines of LLVM IR ---------------------===//
//
// Wraps a body in a module like the compiler's, and launches it.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include "tilewright/Simulator/Simulator.h"

namespace tilewright::simulator::test {
namespace {

constexpr const char *Prologue = R"(
target datalayout = "e-p3:32:32-i64:64-i128:128-v16:16-v32:32-n16:32:64"
@smem = external addrspace(3) global [0 x i8], align 1024
define ptx_kernel void @k(GLOBAL %in, GLOBAL %out) !dbg !3 {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %pid = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %mine = getelementptr i32, GLOBAL %out, i32 %tid
)";

constexpr const char *Epilogue = R"(
  ret void
}
!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "kernel.py", directory: "")
!3 = distinct !DISubprogram(name: "k", file: !2, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DISubroutineType(types: !{})
!8 = !DILocation(line: 30, column: 9, scope: !3)
!9 = !DILocation(line: 12, column: 5, scope: !3, inlinedAt: !8)
)";

void replaceAll(std::string &text, const std::string &from,
                const std::string &to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos;)
    text.replace(at, from.size(), to);
}

llvm::Expected<Words> run(const std::string &body, const Options &options) {
  std::string text = Prologue + body + Epilogue + options.globals;
  replaceAll(text, "SYNC",
             "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)");
  replaceAll(text, "GLOBAL", "ptr addrspace(1)");
  replaceAll(text, "SHARED", "ptr addrspace(3)");
  auto function = createDevice()->load(text, "k", options.sharedBytes, 1);
  if (!function)
    return function.takeError();

  // One allocation, so that the gap past each argument is known.
  size_t outWords = options.outWords ? options.outWords : options.threads;
  size_t outStart = options.in.size() / 4 * 4 + 64;
  Words memory = options.in;
  memory.resize(outStart + outWords);
  uintptr_t in = reinterpret_cast<uintptr_t>(memory.data()),
            out = in + 4 * outStart;
  runtime::ArgumentSpan spans[] = {
      {0, "in", in, in + 4 * options.in.size(), options.inIsReadOnly, 4},
      {1, "out", out, out + 4 * outWords, false, 4}};
  void *parameters[] = {&in, &out};
  if (llvm::Error error = (*function)->launch(
          {options.grid, options.threads, options.sharedBytes, nullptr, spans},
          parameters))
    return error;
  return Words(memory.begin() + outStart, memory.end());
}

} // namespace

Words simulate(const std::string &body, const Options &options) {
  llvm::Expected<Words> out = run(body, options);
  if (out)
    return *out;
  ADD_FAILURE() << llvm::toString(out.takeError());
  return Words(options.outWords ? options.outWords : options.threads);
}

testing::AssertionResult failsWith(const std::vector<std::string> &parts,
                                   const std::string &body,
                                   const Options &options) {
  std::string message = llvm::toString(run(body, options).takeError());
  for (const std::string &part : parts)
    if (message.find(part) == std::string::npos)
      return testing::AssertionFailure()
             << "no \"" << part << "\" in \"" << message << '"';
  return testing::AssertionSuccess();
}

} // namespace tilewright::simulator::test
