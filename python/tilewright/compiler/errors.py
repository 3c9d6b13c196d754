"""The errors of a compile, where Triton keeps them."""

from ..errors import CompilationError, CompileTimeAssertionFailure

__all__ = ["CompilationError", "CompileTimeAssertionFailure"]
