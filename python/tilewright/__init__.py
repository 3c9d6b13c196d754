"""Tilewright: a compiler for tile programs written in Python.

Each name is imported at its first use, so a program that runs no kernel loads neither NumPy nor the compiler.
"""

import importlib as _importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import backends, compat, compiler, gpu, knobs, language, runtime, simulator, testing, tools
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

    __version__: str

_HOMES = {
    "_integers": "cdiv next_power_of_2",
    "compiler": "compile",
    "errors": "CompilationError OutOfResources TritonError",
    "frontend": "constexpr_function",
    "runtime": "Config DeviceArray JITFunction KernelInterface MockTensor TensorWrapper autotune heuristics "
    "reinterpret to_device",
    "runtime._allocation": "set_allocator",
    "runtime.jit": "jit",
}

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


def _find(name: str) -> object:
    if name == "__version__":
        return _importlib.import_module("._C", __name__).version
    for home, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(_importlib.import_module(f".{home}", __name__), name)
            return globals()[name]
    if name in (*__all__, "_C", "errors", "explanation", "export", "frontend"):
        if name in ("backends", "tools"):
            _importlib.import_module(".runtime", __name__)  # That imports their submodules.
        return _importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "__version__"})


if not TYPE_CHECKING:
    __getattr__ = _find
