//===- Fiber.h - Stacks, and switching between them -------------*- C++ -*-===//
//
// A suspended fiber is its stack pointer. Nothing is unwound when one is
// abandoned, so no object that owns memory may be live across a switch.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_FIBER_H
#define TILEWRIGHT_SIMULATOR_FIBER_H

#include "llvm/Support/Error.h"

namespace tilewright::simulator {

using Fiber = void *;

extern "C" void tilewrightSwitchStack(void **from, void *to);

/// Suspends the caller into `from`, and resumes `to`.
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#define TILEWRIGHT_ANNOTATE_FIBERS
void tilewrightSwitchFiber(Fiber *from, Fiber to);
#else
inline void tilewrightSwitchFiber(Fiber *from, Fiber to) {
  tilewrightSwitchStack(from, to);
}
#endif

/// Equal stacks in one mapping, whose pages cost nothing until touched.
class FiberStacks {
public:
  FiberStacks() = default;
  FiberStacks(const FiberStacks &) = delete;
  FiberStacks &operator=(const FiberStacks &) = delete;
  ~FiberStacks();

  /// Makes room for `count` stacks of `bytes` each, ending all earlier fibers.
  llvm::Error reserve(unsigned count, size_t bytes);
  /// A fiber on stack `index` that will call `body`, which must not return.
  Fiber create(unsigned index, void (*body)(void *), void *argument);

private:
  char *memory = nullptr;
  size_t size = 0, stride = 0;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_FIBER_H
