"""Printing and checking while a kernel runs."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ._arithmetic import logical_not, logical_or
from ._casts import convert, to_bool
from ._compile_time import unwrap
from ._emitter import emitter, quoted
from ._literals import to_tensor
from ._tensor import constant, describe
from ._types import float32


def device_print(prefix: str, *args: Any, hex: bool = False) -> None:
    """Prints a line for each element of each value, with the program's id, the element's coordinates and `prefix`."""
    text, values = unwrap(prefix), [to_tensor(value) for value in args]
    if not isinstance(text, str):
        raise CompilationError(f"the first thing to print must be a string, not {describe(text)}")
    is_hex = bool(constant(hex, "hex"))
    if not values:
        emitter().create("tile.print", attributes={"prefix": quoted(" " + text.removeprefix(" "))})
    label = text.removeprefix(" ").removesuffix(" ").removesuffix(":")
    for position, value in enumerate(values):
        operand = f"(operand {position}) " if len(values) > 1 else ""
        attributes = {"prefix": quoted(f" {label}: {operand}")}
        attributes |= {"hex": "unit"} if is_hex else {}
        attributes |= {"is_unsigned": "unit"} if value.dtype.is_int_unsigned() else {}
        shown = convert(value, float32) if value.dtype._is_emulated() and not is_hex else value
        emitter().create("tile.print", [shown.handle], attributes=attributes)


def device_assert(cond: Any, msg: str = "", mask: Any = None) -> None:
    """Under `debug=True`, ends the launch with an error if `cond` is false anywhere that `mask` is true."""
    if emitter().checks_assertions:
        holds = to_bool(cond) if unwrap(mask) is None else logical_or(cond, logical_not(mask))
        emitter().create("tile.assert", [holds.handle], attributes={"message": quoted(str(unwrap(msg)))})
