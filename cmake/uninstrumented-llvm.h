// Included first in every file of a sanitized build. The inline allocators in
// LLVM's headers would poison memory that its packaged libraries then hand out
// without unpoisoning, so the headers are told that there is no sanitizer.
#ifndef TILEWRIGHT_UNINSTRUMENTED_LLVM_H
#define TILEWRIGHT_UNINSTRUMENTED_LLVM_H

#include "llvm/Support/Compiler.h"

#undef LLVM_ADDRESS_SANITIZER_BUILD
#define LLVM_ADDRESS_SANITIZER_BUILD 0
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#define __asan_poison_memory_region(address, size)
#define __asan_unpoison_memory_region(address, size)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

#endif // TILEWRIGHT_UNINSTRUMENTED_LLVM_H
