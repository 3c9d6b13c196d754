"""Compiling a kernel for a signature and a target, with or without a GPU."""

from .compiler import CompiledKernel, LazyDict, compile, make_backend
from .errors import CompilationError
from .source import ASTSource

__all__ = ["ASTSource", "CompilationError", "CompiledKernel", "LazyDict", "compile", "make_backend"]
