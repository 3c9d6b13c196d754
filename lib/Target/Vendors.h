//===- Vendors.h - The entries of the table of GPUs -------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TARGET_VENDORS_H
#define TILEWRIGHT_LIB_TARGET_VENDORS_H

#include "tilewright/Target/Target.h"

namespace tilewright {

Target makeNVIDIA(llvm::StringRef name, int capability, int64_t sharedKiB,
                  int processors);
Target makeAMD(llvm::StringRef name, int chip, int64_t sharedKiB,
               int processors);

} // namespace tilewright

#endif
