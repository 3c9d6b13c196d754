"""Tilewright: a compiler for tile programs written in Python."""

# `runtime` and `compiler` use parts of each other, and only this order has each part ready in time.
from . import runtime  # isort: skip
from . import _C, backends, compat, compiler, gpu, knobs, language, simulator, testing, tools
from ._integers import cdiv, next_power_of_2
from .compiler import compile
from .errors import CompilationError, OutOfResources, TritonError
from .frontend import constexpr_function
from .runtime import (
    Config,
    DeviceArray,
    JITFunction,
    KernelInterface,
    MockTensor,
    TensorWrapper,
    autotune,
    heuristics,
    reinterpret,
    to_device,
)
from .runtime._allocation import set_allocator
from .runtime.jit import jit

__version__: str = _C.version

__all__ = [
    "CompilationError",
    "Config",
    "DeviceArray",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "OutOfResources",
    "TensorWrapper",
    "TritonError",
    "autotune",
    "backends",
    "cdiv",
    "compat",
    "compile",
    "compiler",
    "constexpr_function",
    "gpu",
    "heuristics",
    "jit",
    "knobs",
    "language",
    "next_power_of_2",
    "reinterpret",
    "runtime",
    "set_allocator",
    "simulator",
    "testing",
    "to_device",
    "tools",
]
