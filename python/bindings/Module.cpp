//===- Module.cpp - The extension module tilewright._C --------------------===//

#include "Bindings.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <link.h>

/// The linker puts this at the module's own ELF header.
extern "C" const ElfW(Ehdr) moduleHeader __asm__("__ehdr_start")
    __attribute__((visibility("hidden")));

/// The linker's hash of this module. It is read from memory, since the file may
/// have been replaced.
static std::string buildId() {
  const auto *base = reinterpret_cast<const char *>(&moduleHeader);
  llvm::ArrayRef segments(
      reinterpret_cast<const ElfW(Phdr) *>(base + moduleHeader.e_phoff),
      moduleHeader.e_phnum);
  for (const ElfW(Phdr) &segment : segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    for (size_t at = 0; at < segment.p_memsz;) {
      const char *start = base + segment.p_vaddr + at;
      const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(start);
      size_t body = llvm::alignTo(sizeof(*note) + note->n_namesz, 4);
      if (note->n_type == NT_GNU_BUILD_ID)
        return llvm::toHex(llvm::StringRef(start + body, note->n_descsz), true);
      at += llvm::alignTo(body + note->n_descsz, 4);
    }
  }
  throw pybind11::import_error("tilewright._C was linked without --build-id");
}

PYBIND11_MODULE(_C, module) {
  module.doc() = "Tilewright's compiler, launcher and simulator.";
  module.attr("version") = TILEWRIGHT_VERSION;
  module.attr("build_id") = buildId();
  bindBuilder(module);
  bindCompiler(module);
  bindDevices(module);
  bindDispatcher(module);
  bindLaunches(module);
  bindWrappers(module);
}
