"""The type in which an operation on two values is done.

A Python number is weak: it takes the tensor's type unless its kind (bool < int < float) is higher. An operation that
treats numbers as strong makes tensors of them first.
"""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ._casts import convert
from ._compile_time import unwrap
from ._literals import fits, literal, type_of
from ._shapes import common_shape, expand
from ._tensor import tensor
from ._types import bfloat16, dtype, float16, float32, float64


def promote_integers(a: dtype, b: dtype) -> dtype:
    """The wider type; of two that are as wide, the unsigned one."""
    return max(a, b, key=lambda type: (type.int_bitwidth, type.is_int_unsigned()))


def promote_types(a: dtype, b: dtype) -> dtype:
    if a == b:
        return a
    if not (a.is_ptr() or b.is_ptr()):
        if a.is_int() and b.is_int():
            return promote_integers(a, b)
        for winner, result in ((float64, float64), (float32, float32), (float16, float16), (bfloat16, float32)):
            if winner in (a, b):
                return result
        if a.is_fp8() and b.is_fp8():
            return float16
    raise CompilationError(f"{a!r} and {b!r} have no common type", notes=["help: convert one of them with .to()"])


def adopts(number: Any, type: dtype) -> bool:
    """Whether a weak number takes `type`."""
    return not type.is_ptr() and type_of(number).kind() <= type.kind()


def _common_type(x: Any, y: Any, dividing: bool) -> dtype:
    a, b = type_of(x), type_of(y)
    if isinstance(x, tensor) and not isinstance(y, tensor) and adopts(y, a):
        b = a
    elif isinstance(y, tensor) and not isinstance(x, tensor) and adopts(x, b):
        a = b
    common = promote_types(a, b)
    if dividing and common.is_int() and a.is_int_signed() != b.is_int_signed():
        raise CompilationError(
            f"cannot divide {a!r} by {b!r}: one is signed and the other is not",
            notes=["help: convert one of them with .to()"],
        )
    return float32 if dividing and common in (float16, bfloat16) else common


def unify(x: Any, y: Any, dividing: bool = False) -> tuple[tensor, tensor]:
    """Both operands in their common type and shape."""
    x, y = unwrap(x), unwrap(y)
    common = _common_type(x, y, dividing)
    shape = common_shape(getattr(x, "shape", ()), getattr(y, "shape", ()))

    def coerce(value: Any) -> tensor:
        if isinstance(value, tensor):
            return expand(convert(value, common), shape)
        if common.is_int() and not fits(value, common):
            raise CompilationError(
                f"{value} is out of range for {common!r}, the type of the other operand",
                notes=["help: convert that operand to a type that holds both with .to()"],
            )
        return literal(value, common, shape)

    return coerce(x), coerce(y)


def widen_bfloat16(x: tensor) -> tensor:
    return convert(x, float32) if x.dtype == bfloat16 else x
