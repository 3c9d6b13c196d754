"""Tilewright: a compiler for tile programs written in Python."""

from . import _C, backends, compat, compiler, language, runtime, tools
from ._integers import cdiv, next_power_of_2
from .compiler import compile
from .errors import CompilationError, OutOfResources
from .runtime import DeviceArray, JITFunction, KernelInterface, to_device
from .runtime.jit import jit

__version__: str = _C.version

__all__ = [
    "CompilationError",
    "DeviceArray",
    "JITFunction",
    "KernelInterface",
    "OutOfResources",
    "backends",
    "cdiv",
    "compat",
    "compile",
    "compiler",
    "jit",
    "language",
    "next_power_of_2",
    "runtime",
    "to_device",
    "tools",
]
