"""Promises that let the compiler make faster code. A false one makes the result undefined."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ._casts import to_bool
from ._emitter import emitter
from ._tensor import constant_ints, describe, emit, tensor

# Values of the tile dialect's enum.
_KINDS = {"multiple_of": 0, "max_contiguous": 1, "max_constancy": 2}


def _hint(name: str, input: Any, values: Any) -> Any:
    if not isinstance(input, tensor) or input.dtype.is_floating():
        return input
    given, wanted = constant_ints(values, f"each value of {name}"), max(len(input.shape), 1)
    if len(given) != wanted:
        raise CompilationError(f"{name} needs {wanted} value(s) for {describe(input)}, but has {len(given)}")
    if not all(0 <= value < 1 << 62 for value in given):
        raise CompilationError(f"the values of {name} must be positive, not {list(given)}")
    # Generated kernels pass 0 when they have nothing to promise.
    listed = ", ".join(str(value or 1) for value in given)
    return emit("tile.hint", [input], input.type, kind=f"{_KINDS[name]} : i32", values=f"array<i64: {listed}>")


def multiple_of(input: Any, values: Any) -> Any:
    """Promises that each run of consecutive values along each axis starts at a multiple (of bytes, for pointers)."""
    return _hint("multiple_of", input, values)


def max_contiguous(input: Any, values: Any) -> Any:
    """Promises that along each axis, aligned groups of that many elements count up by one."""
    return _hint("max_contiguous", input, values)


def max_constancy(input: Any, values: Any) -> Any:
    """Promises that along each axis, aligned groups of that many elements are equal."""
    return _hint("max_constancy", input, values)


#: Called on a variable as a statement, these apply to its later uses.
VALUE_HINTS = (multiple_of, max_contiguous, max_constancy)


def assume(cond: Any) -> None:
    """Promises that a scalar condition holds here."""
    if isinstance(cond, tensor):
        if cond.shape:
            raise CompilationError(f"assume needs a scalar condition, not {describe(cond)}")
        emitter().create("tile.assume", [to_bool(cond).handle])
