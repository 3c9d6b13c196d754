"""Compiling a kernel for a signature and a target, with or without a GPU."""

# `runtime` and `compiler` use parts of each other, and only this order has each part ready in time.
from .. import runtime as _runtime  # noqa: F401
from .compiler import CompiledKernel, LazyDict, compile, make_backend
from .errors import CompilationError
from .source import ASTSource

__all__ = ["ASTSource", "CompilationError", "CompiledKernel", "LazyDict", "compile", "make_backend"]
