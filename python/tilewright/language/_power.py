"""The operators `**` and `@` of tensors, and `abs()`."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ._arithmetic import apply, compare, divide, logical_and, where
from ._casts import convert
from ._compile_time import unwrap
from ._dot import dot
from ._functions import abs
from ._literals import literal
from ._promotion import unify
from ._tensor import emit, method, tensor
from ._types import float32

#: The rounding errors of repeated squaring grow with the exponent, so floats use `pow` beyond this one.
_MAX_SQUARED = 16


def power(x: Any, y: Any) -> tensor:
    """`x ** y`, in the type of `x * y`."""
    x, y = unwrap(x), unwrap(y)
    known = y._literal if isinstance(y, tensor) else y
    base, exponent = unify(x, y)
    type = base.dtype
    if type.is_ptr():
        raise CompilationError(f"'**' does not apply to {type!r}")
    if type.is_int():
        if known is not None and known < 0:
            raise CompilationError(
                f"cannot raise {type!r} to the negative power {known}", notes=["help: convert it with .to(tl.float32)"]
            )
        return _integer_power(base, exponent) if known is None else _by_squaring(base, int(known))

    wide = type if type.is_fp64() else float32
    base, exponent = convert(base, wide), convert(exponent, wide)
    if known is not None and 0 <= known <= _MAX_SQUARED and known == int(known):
        result = _by_squaring(base, int(known))
    elif known == -1:
        result = divide(1, base, exact=True)
    else:
        result = emit("math.powf", [base, exponent], base.type)
    return convert(result, type)


def _by_squaring(base: tensor, exponent: int) -> tensor:
    result = base if exponent else literal(1, base.dtype, base.shape)
    for bit in f"{exponent:b}"[1:]:
        result = apply("*", result, result)
        if bit == "1":
            result = apply("*", result, base)
    return result


def _integer_power(base: tensor, exponent: tensor) -> tensor:
    """Wraps as `*` does. A negative exponent gives the quotient of 1 and the power, truncated."""

    def number(value: int) -> tensor:
        return literal(value, base.dtype, base.shape)

    result, square = number(1), base
    for bit in range(base.dtype.int_bitwidth):
        is_set = compare("!=", apply("&", exponent, number(1 << bit)), number(0))
        result, square = where(is_set, apply("*", result, square), result), apply("*", square, square)
    if not base.dtype.is_int_signed():
        return result
    shrinks = logical_and(compare("!=", base, number(1)), compare("!=", base, number(-1)))
    return where(logical_and(compare("<", exponent, number(0)), shrinks), number(0), result)


@method
def __pow__(x: tensor, y: Any) -> tensor:
    return power(x, y)


@method
def __rpow__(y: tensor, x: Any) -> tensor:
    return power(x, y)


@method
def __matmul__(x: tensor, y: Any) -> tensor:
    return dot(x, y)


@method
def __abs__(x: tensor) -> tensor:
    return abs(x)
