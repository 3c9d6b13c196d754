//===- Gpu.cpp - A device with memory and a clock of its own --------------===//

#include "tilewright/Runtime/Gpu.h"

#include "llvm/Support/raw_ostream.h"

using namespace llvm;

namespace tilewright::runtime {

char ResourceError::ID;

void ResourceError::log(raw_ostream &os) const {
  os << "the kernel needs " << required << " of " << resource
     << ", but the device allows " << limit;
}

void Platform::settle(Error opening) {
  if (!opening)
    return;
  gpus.clear();
  absence = toString(std::move(opening));
}

} // namespace tilewright::runtime
