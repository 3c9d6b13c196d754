//===- Fiber.cpp - Stacks, and switching between them ---------------------===//
//
// A switch saves only the registers that a call must preserve. `swapcontext`
// also saves the signal mask, by a system call that would dominate the cost of
// a barrier.
//
// AddressSanitizer must hear of each switch, so under it a suspended fiber is a
// record, on its own stack, that also holds the bounds of that stack.
//
//===----------------------------------------------------------------------===//

#include "Fiber.h"

#include "llvm/Support/MathExtras.h"

#include <sys/mman.h>

#ifdef TILEWRIGHT_ANNOTATE_FIBERS
#include <sanitizer/asan_interface.h>
#endif

#if !defined(__x86_64__) || !defined(__ELF__)
#error "The simulator's fibers need an x86-64 ELF host"
#endif

asm(R"(
  .pushsection .text
  .globl tilewrightSwitchStack, tilewrightEnterFiber
  .hidden tilewrightSwitchStack, tilewrightEnterFiber
  .type tilewrightSwitchStack, @function
  .type tilewrightEnterFiber, @function
  .p2align 4
tilewrightSwitchStack:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  retq
tilewrightEnterFiber:
  movq %r12, %rdi
  callq *%rbx
  ud2
  .popsection
)");

extern "C" void tilewrightEnterFiber();

namespace tilewright::simulator {

/// A fiber at the top of an unused stack.
static Fiber start(char *top, void (*body)(void *), void *argument) {
  /// What a switch pops.
  struct Frame {
    void *r15, *r14, *r13, *r12;
    void (*rbx)(void *);
    void *rbp;
    void (*returnAddress)();
  };
  return new (top - sizeof(Frame)) Frame{
      .r12 = argument, .rbx = body, .returnAddress = tilewrightEnterFiber};
}

#ifdef TILEWRIGHT_ANNOTATE_FIBERS
namespace {
struct alignas(16) Suspended {
  void *stackPointer;
  const void *bottom;
  size_t size;
  /// For a fiber that has not begun.
  void (*body)(void *);
  void *argument;
  /// The fiber that switched to this one, which learns its bounds only then.
  /// No thread-local variable can hold it: a fiber may wake on another thread.
  Suspended *waker = nullptr;

  void finishSwitch(void *fakeStack) const {
    __sanitizer_finish_switch_fiber(fakeStack, &waker->bottom, &waker->size);
  }
};
} // namespace

void tilewrightSwitchFiber(Fiber *from, Fiber to) {
  Suspended self{}, *next = static_cast<Suspended *>(to);
  *from = next->waker = &self;
  void *fakeStack = nullptr;
  __sanitizer_start_switch_fiber(&fakeStack, next->bottom, next->size);
  tilewrightSwitchStack(&self.stackPointer, next->stackPointer);
  self.finishSwitch(fakeStack);
}

/// Abandoned frames leave their red zones behind.
static void forgetFrames(char *memory, size_t size) {
  // The parentheses avoid a macro that LLVM defines.
  (__asan_unpoison_memory_region)(memory, size);
}

Fiber FiberStacks::create(unsigned index, void (*body)(void *),
                          void *argument) {
  char *bottom = memory + index * stride;
  forgetFrames(bottom, stride);
  char *top = bottom + stride - sizeof(Suspended);
  auto begin = [](void *record) {
    auto *self = static_cast<Suspended *>(record);
    self->finishSwitch(nullptr);
    self->body(self->argument);
  };
  return new (top)
      Suspended{start(top, begin, top), bottom, stride, body, argument};
}
#else
static void forgetFrames(char *, size_t) {}

Fiber FiberStacks::create(unsigned index, void (*body)(void *),
                          void *argument) {
  return start(memory + (index + 1) * stride, body, argument);
}
#endif

static void release(char *memory, size_t size) {
  if (!memory)
    return;
  forgetFrames(memory, size);
  munmap(memory, size);
}

FiberStacks::~FiberStacks() { release(memory, size); }

llvm::Error FiberStacks::reserve(unsigned count, size_t bytes) {
  // A stride that stays the same between kernels reuses touched pages, and its
  // odd number of cache lines spreads the stacks' tops over the cache's sets.
  stride = llvm::PowerOf2Ceil(bytes) + 9 * 64;
  if (count * stride <= size)
    return llvm::Error::success();
  void *mapped =
      mmap(nullptr, count * stride, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapped == MAP_FAILED)
    return llvm::createStringError("out of memory for the stacks of " +
                                   llvm::Twine(count) + " simulated threads");
  release(memory, size);
  memory = static_cast<char *>(mapped);
  size = count * stride;
  madvise(memory, size, MADV_NOHUGEPAGE);
  return llvm::Error::success();
}

} // namespace tilewright::simulator
