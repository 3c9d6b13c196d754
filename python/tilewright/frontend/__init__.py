"""Turns a kernel's Python source into a module of the tile dialect."""

from .constexpr_functions import ConstexprFunction, constexpr_function
from .dependencies import fingerprint, watched_bindings
from .source import KernelSource
from .trace import generate

__all__ = ["ConstexprFunction", "KernelSource", "constexpr_function", "fingerprint", "generate", "watched_bindings"]
