//===- Diagnostics.cpp - From MLIR's diagnostics to messages --------------===//

#include "Diagnostics.h"

#include "mlir/IR/MLIRContext.h"

using namespace mlir;

namespace tilewright {

static void appendFrames(Location loc, SmallVector<FileLineColLoc> &stack) {
  if (auto line = dyn_cast<FileLineColRange>(loc)) {
    stack.push_back(FileLineColLoc::get(line.getFilename(), line.getStartLine(),
                                        line.getStartColumn()));
  } else if (auto name = dyn_cast<NameLoc>(loc)) {
    appendFrames(name.getChildLoc(), stack);
  } else if (auto call = dyn_cast<CallSiteLoc>(loc)) {
    appendFrames(call.getCallee(), stack);
    appendFrames(call.getCaller(), stack);
  } else if (auto fused = dyn_cast<FusedLoc>(loc)) {
    size_t before = stack.size();
    for (Location part : fused.getLocations())
      if (stack.size() == before)
        appendFrames(part, stack);
  }
}

SmallVector<FileLineColLoc> getCallStack(Location loc) {
  SmallVector<FileLineColLoc> stack;
  appendFrames(loc, stack);
  return stack;
}

Message makeMessage(Location loc, const Twine &text) {
  Message message{text.str()};
  for (FileLineColLoc frame : getCallStack(loc))
    message.stack.push_back(
        {frame.getFilename().str(), frame.getLine(), frame.getColumn()});
  return message;
}

DiagnosticCollector::DiagnosticCollector(MLIRContext *context)
    : handler(context, [this](Diagnostic &found) { collect(found); }) {
  context->printOpOnDiagnostic(false);
}

static bool isRepeat(const Message &a, const Message &b) {
  return a.text == b.text &&
         llvm::equal(a.stack, b.stack, [](const auto &x, const auto &y) {
           return x.file == y.file && x.line == y.line && x.column == y.column;
         });
}

void DiagnosticCollector::collect(Diagnostic &diagnostic) {
  Message message = makeMessage(diagnostic.getLocation(), diagnostic.str());
  for (Diagnostic &note : diagnostic.getNotes())
    message.notes.push_back(note.str());
  if (diagnostic.getSeverity() == DiagnosticSeverity::Error) {
    if (!error)
      error = std::move(message);
  } else if (llvm::none_of(remarks, [&](const Message &earlier) {
               return isRepeat(earlier, message);
             })) {
    remarks.push_back(std::move(message));
  }
}

Message DiagnosticCollector::takeError() {
  return std::exchange(error, std::nullopt)
      .value_or(Message{"a pass failed without giving a reason"});
}

std::vector<Message> DiagnosticCollector::takeRemarks() {
  return std::exchange(remarks, {});
}

} // namespace tilewright
