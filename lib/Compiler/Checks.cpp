//===- Checks.cpp - What is refused before any parsing --------------------===//

#include "tilewright/Compiler/Compiler.h"
#include "tilewright/Target/Target.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::ArrayRef;
using llvm::StringRef;

namespace tilewright {

std::optional<std::string> checkOptions(const CompileOptions &options) {
  const Target *target = Target::find(options.target);
  if (!target)
    return llvm::formatv(
        "unknown target '{0}'; the targets are {1}", options.target,
        llvm::join(llvm::map_to_vector(Target::all(),
                                       [](const Target &t) { return t.name; }),
                   ", "));
  if (options.numWarps < 1 || options.numWarps > target->maxWarps ||
      !llvm::isPowerOf2_32(options.numWarps))
    return llvm::formatv(
        "num_warps must be a power of two from 1 to {0}, but is {1}",
        target->maxWarps, options.numWarps);
  if (options.numCtas < 0 || options.numCtas > target->maxCtas ||
      (options.numCtas & (options.numCtas - 1)))
    return target->maxCtas == 1
               ? llvm::formatv("num_ctas must be 1 on {0}, which has no "
                               "clusters, but is {1}",
                               target->name, options.numCtas)
                     .str()
               : llvm::formatv("num_ctas must be a power of two from 1 to {0}, "
                               "but is {1}",
                               target->maxCtas, options.numCtas)
                     .str();
  for (const std::string &name : options.disabled)
    if (!llvm::is_contained(optimizations, name))
      return llvm::formatv(
          "there is no optimisation '{0}' to disable; there are {1}", name,
          llvm::join(ArrayRef(optimizations), ", "));
  if (options.numStages < 0)
    return llvm::formatv("num_stages cannot be negative, but is {0}",
                         options.numStages);
  if (options.wavesPerUnit < 0)
    return llvm::formatv("waves_per_eu cannot be negative, but is {0}",
                         options.wavesPerUnit);
  if (options.maxRegisters < 0)
    return llvm::formatv("maxnreg cannot be negative, but is {0}",
                         options.maxRegisters);
  return std::nullopt;
}

std::optional<Message> checkNesting(StringRef source, StringRef name) {
  constexpr unsigned maxDepth = 2048;
  unsigned depth = 0;
  for (size_t i = 0; i < source.size(); ++i) {
    StringRef rest = source.drop_front(i);
    if (rest.starts_with("//")) {
      i += rest.split('\n').first.size();
    } else if (rest.starts_with("->")) {
      ++i;
    } else if (rest.front() == '"') {
      for (++i; i < source.size() && source[i] != '"'; ++i)
        i += source[i] == '\\';
    } else if (StringRef(")]}>").contains(rest.front())) {
      depth -= depth > 0;
    } else if (StringRef("([{<").contains(rest.front()) && ++depth > maxDepth) {
      StringRef before = source.take_front(i);
      auto line = static_cast<unsigned>(before.count('\n') + 1);
      auto column = static_cast<unsigned>(i - before.rfind('\n'));
      return Message{
          llvm::formatv("brackets nest too deeply: the limit is {0}", maxDepth),
          {{name.str(), line, column}}};
    }
  }
  return std::nullopt;
}

} // namespace tilewright
