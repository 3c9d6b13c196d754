"""Checks of the arguments that many ops share, and the text of their attributes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..backends.compiler import name_of
from ..errors import CompilationError
from ..language._casts import convert, to_bool
from ..language._compile_time import unwrap
from ..language._emitter import emitter
from ..language._literals import to_tensor
from ..language._tensor import constant, constant_int, describe, tensor
from ..language._types import int32


def require_target(user: str, *names: str) -> None:
    """For an op whose IR would mean something else on another target."""
    target = emitter().target
    if target and name_of(target) not in names:
        raise CompilationError(f"{name_of(target)} has no {user}, which needs {' or '.join(names)}")


def scalar(value: Any, what: str) -> tensor:
    """An integer or a truth value, known at run time or before."""
    value = unwrap(value)
    if not (isinstance(value, int) or (isinstance(value, tensor) and value.dtype.is_int() and not value.shape)):
        raise CompilationError(f"{what} must be an integer or boolean scalar, not {describe(value)}")
    return to_tensor(value)


def int32_scalar(value: Any, what: str) -> tensor:
    return convert(scalar(value, what), int32)


def known(value: Any) -> Any:
    """The number that `value` is, or None if only the run will tell."""
    return value._literal if isinstance(value, tensor) else value


def known_numbers(values: Any) -> list[int]:
    """One for each axis, with 0 for those that only the run will tell."""
    return [known(each) or 0 for each in (values if isinstance(values, tuple) else [values])]


def predicate(value: Any, what: str = "pred") -> list[int]:
    """The operands for an optional predicate: none if it is known to hold."""
    if isinstance(value, int) and value:
        return []
    condition = scalar(value, what)
    return [] if condition._literal else [to_bool(condition).handle]


def count(value: Any, what: str, least: int, most: int = 2**31 - 1) -> int:
    number = constant_int(value, what)
    if not least <= number <= most:
        allowed = f"at least {least}" if number < least else f"at most {most}"
        raise CompilationError(f"{what} must be {allowed}, not {number}")
    return number


def flags(**values: Any) -> dict[str, str]:
    return {name: "unit" for name, value in values.items() if constant(value, name)}


def create_grouped(op: str, groups: list[list[int]], **attributes: str) -> None:
    sizes = {"operandSegmentSizes": array(32, map(len, groups))}
    emitter().create(op, [handle for group in groups for handle in group], (), attributes | sizes)


def array(bits: int, values: Iterable[int]) -> str:
    listed = ", ".join(map(str, values))
    return f"array<i{bits}: {listed}>" if listed else f"array<i{bits}>"
