//===- Module.cpp - The extension module tilewright._C --------------------===//

#include <pybind11/pybind11.h>

PYBIND11_MODULE(_C, module) {
  module.doc() = "Tilewright's compiler, launcher and simulator.";
  module.attr("version") = TILEWRIGHT_VERSION;
}
