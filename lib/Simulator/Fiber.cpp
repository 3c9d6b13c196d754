//===- Fiber.cpp - Stacks, and switching between them ---------------------===//
//
// A switch saves only the registers that a call must preserve. `swapcontext`
// also saves the signal mask, by a system call that would dominate the cost of
// a barrier.
//
//===----------------------------------------------------------------------===//

#include "Fiber.h"

#include "llvm/Support/MathExtras.h"

#include <sys/mman.h>

#if !defined(__x86_64__) || !defined(__ELF__)
#error "The simulator's fibers need an x86-64 ELF host"
#endif

asm(R"(
  .pushsection .text
  .globl tilewrightSwitchFiber, tilewrightEnterFiber
  .hidden tilewrightSwitchFiber, tilewrightEnterFiber
  .type tilewrightSwitchFiber, @function
  .type tilewrightEnterFiber, @function
  .p2align 4
tilewrightSwitchFiber:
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

FiberStacks::~FiberStacks() {
  if (memory)
    munmap(memory, size);
}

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
  if (memory)
    munmap(memory, size);
  memory = static_cast<char *>(mapped);
  size = count * stride;
  madvise(memory, size, MADV_NOHUGEPAGE);
  return llvm::Error::success();
}

Fiber FiberStacks::create(unsigned index, void (*body)(void *),
                          void *argument) {
  /// What a switch pops.
  struct Frame {
    void *r15, *r14, *r13, *r12;
    void (*rbx)(void *);
    void *rbp;
    void (*returnAddress)();
  };
  return new (memory + (index + 1) * stride - sizeof(Frame)) Frame{
      .r12 = argument, .rbx = body, .returnAddress = tilewrightEnterFiber};
}

} // namespace tilewright::simulator
