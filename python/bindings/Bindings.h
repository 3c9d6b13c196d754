//===- Bindings.h - The parts of tilewright._C ------------------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_BINDINGS_H
#define TILEWRIGHT_PYTHON_BINDINGS_H

#include <pybind11/pybind11.h>

void bindBuilder(pybind11::module_ &module);
void bindCompiler(pybind11::module_ &module);
void bindDevices(pybind11::module_ &module);
void bindDispatcher(pybind11::module_ &module);
void bindLaunches(pybind11::module_ &module);
void bindWrappers(pybind11::module_ &module);

#endif // TILEWRIGHT_PYTHON_BINDINGS_H
