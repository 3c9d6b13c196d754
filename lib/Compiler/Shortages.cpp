//===- Shortages.cpp - Why a kernel does not fit --------------------------===//

#include "Shortages.h"

#include "Diagnostics.h"
#include "tilewright/Dialect/TileGPU/TileGPU.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <map>

using namespace mlir;

namespace tilewright {

static std::string formatBytes(int64_t bytes) {
  if (bytes % 1024 == 0)
    return llvm::formatv("{0} KiB", bytes / 1024);
  // Rounding up keeps a need that is just over a limit from looking equal.
  if (bytes > 1024)
    return llvm::formatv("{0:F1} KiB", std::ceil(bytes * 10.0 / 1024) / 10);
  return llvm::formatv("{0} bytes", bytes);
}

Message describeColumns(ModuleOp module, const Kernel &kernel,
                        const Target &target, int64_t required) {
  gpu::AllocOp largest;
  module.walk([&](gpu::AllocOp alloc) {
    if (alloc.getType().isInTensorMemory() &&
        (!largest || alloc.getBytes() > largest.getBytes()))
      largest = alloc;
  });
  Message message = makeMessage(
      largest ? largest.getLoc() : kernel.loc,
      llvm::formatv("'{0}' needs {1} columns of tensor memory, but {2} has {3}",
                    kernel.name, required, target.name, target.tensorColumns));
  message.notes.emplace_back(
      "each 128 rows of an accumulator take as many as they are wide, and "
      "each 128 by 4 scales take 4");
  return message;
}

Message describeShortage(ModuleOp module, const Kernel &kernel,
                         const Target &target, int64_t required) {
  std::multimap<int64_t, Location, std::greater<>> buffers;
  module.walk([&](gpu::AllocOp alloc) {
    if (!alloc.getType().isInTensorMemory())
      buffers.emplace(alloc.getBytes().value_or(0), alloc.getLoc());
  });
  Message message = makeMessage(
      buffers.empty() ? kernel.loc : buffers.begin()->second,
      llvm::formatv("'{0}' needs {1} of shared memory, but {2} allows {3}",
                    kernel.name, formatBytes(required), target.name,
                    formatBytes(target.sharedBytes)));

  constexpr size_t mostListed = 3;
  SmallVector<std::string> largest;
  for (auto [bytes, loc] : buffers) {
    if (largest.size() == mostListed)
      break;
    largest.push_back(formatBytes(bytes));
    if (auto stack = getCallStack(loc); !stack.empty())
      largest.back() += llvm::formatv(" for line {0}", stack[0].getLine());
  }
  if (!largest.empty())
    message.notes.push_back(
        "even with the least buffering, its largest buffers take " +
        llvm::join(largest, ", "));
  message.notes.emplace_back("help: smaller tiles need less");
  return message;
}

} // namespace tilewright
