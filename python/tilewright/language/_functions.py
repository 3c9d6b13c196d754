"""Elementwise mathematical functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..errors import CompilationError
from ._arithmetic import APPROXIMATE, add, apply, common_type, divide, negate
from ._casts import convert, reinterpret
from ._literals import literal, to_tensor
from ._shapes import broadcast_all
from ._tensor import describe, emit, method, tensor
from ._types import dtype, float32, get_int_dtype, uint8, uint64
from .target_info import is_hip


def _working_type(name: str, type: dtype) -> dtype:
    """The type in which the function `name` computes a result of `type`."""
    if not type.is_floating():
        raise CompilationError(
            f"{name} needs floating-point values, not {type!r}", notes=["help: convert them with .to(tl.float32)"]
        )
    return type if type.is_fp64() else float32


def _unary(name: str, op: str, summary: str, approximate: bool = False) -> Callable[[Any], tensor]:
    def function(x: Any) -> tensor:
        x = to_tensor(x)
        wide = convert(x, _working_type(name, x.dtype))
        attributes = {"fastmath": APPROXIMATE} if approximate and wide.dtype == float32 else {}
        return convert(emit(op, [wide], wide.type, **attributes), x.dtype)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return method(function)


exp = _unary("exp", "math.exp", "e to the power `x`; approximate in float32.", approximate=True)
exp2 = _unary("exp2", "math.exp2", "2 to the power `x`; approximate in float32.", approximate=True)
sqrt = _unary("sqrt", "math.sqrt", "The square root; approximate in float32.", approximate=True)
rsqrt = _unary("rsqrt", "math.rsqrt", "One over the square root; approximate in float32.", approximate=True)
sqrt_rn = _unary("sqrt_rn", "math.sqrt", "The square root, rounded to nearest.")
log = _unary("log", "math.log", "The natural logarithm.")
log2 = _unary("log2", "math.log2", "The logarithm to base 2.")
sin = _unary("sin", "math.sin", "The sine of `x` radians.")
cos = _unary("cos", "math.cos", "The cosine of `x` radians.")
erf = _unary("erf", "math.erf", "The error function.")
floor = _unary("floor", "math.floor", "The greatest whole number that is at most `x`.")
ceil = _unary("ceil", "math.ceil", "The least whole number that is at least `x`.")


@method
def abs(x: Any) -> tensor:
    """The absolute value."""
    x = to_tensor(x)
    if x.dtype.is_ptr():
        raise CompilationError(f"abs needs numbers, not {describe(x)}")
    if x.dtype.is_fp8e4b8() or x.dtype.is_fp8e5b16():
        # Their NaN is the sign bit alone.
        return convert(abs(convert(x, float32)), x.dtype)
    if x.dtype.is_fp8():
        return reinterpret(apply("&", reinterpret(x, uint8), literal(0x7F, uint8, x.shape)), x.dtype)
    if x.dtype.is_int_unsigned():
        return to_tensor(x)
    return emit("math.absi" if x.dtype.is_int() else "math.absf", [x], x.type)


def fma(x: Any, y: Any, z: Any) -> tensor:
    """`x * y + z`, rounded once."""
    type = common_type(x, y, z)
    working = type if type.is_standard_floating() else _working_type("fma", type)
    operands = broadcast_all(*(convert(to_tensor(value), working) for value in (x, y, z)))
    return convert(emit("math.fma", operands, operands[0].type), type)


def umulhi(x: Any, y: Any) -> tensor:
    """The high half of the product of two integers, whose bits are read as unsigned."""
    type = common_type(x, y)
    if not type.is_int():
        raise CompilationError(f"umulhi needs integers, not {type!r}")
    width = type.int_bitwidth
    operands = (convert(convert(to_tensor(value), type), get_int_dtype(width, signed=False)) for value in (x, y))
    a, b = broadcast_all(*(convert(operand, uint64) for operand in operands))
    if width < 64:
        return convert(apply("logical >>", apply("*", a, b), literal(width, uint64, a.shape)), type)
    if is_hip():
        return convert(_multiply_by_words(a, b), type)
    return convert(emit("tile.extern_call", [a, b], a.type, symbol='"__nv_umul64hi"', pure="unit"), type)


def _multiply_by_words(x: Any, y: Any) -> Any:
    """The high half of the product of two uint64."""
    word = 0xFFFFFFFF
    a, b, c, d = x >> 32, x & word, y >> 32, y & word
    middle = a * d + ((b * d) >> 32)
    return a * c + (middle >> 32) + ((b * c + (middle & word)) >> 32)


def _quotient(name: str, x: Any, y: Any, exact: bool) -> tensor:
    type = common_type(x, y)
    working = _working_type(name, type)
    return convert(divide(convert(to_tensor(x), working), convert(to_tensor(y), working), exact), type)


def fdiv(x: Any, y: Any, ieee_rounding: bool = False) -> tensor:
    """`x / y`, within two units in the last place whatever `ieee_rounding` says. See `div_rn`."""
    return _quotient("fdiv", x, y, exact=False)


def div_rn(x: Any, y: Any) -> tensor:
    """`x / y`, rounded to nearest."""
    return _quotient("div_rn", x, y, exact=True)


@method
def sigmoid(x: Any) -> tensor:
    """`1 / (1 + exp(-x))`."""
    x = to_tensor(x)
    wide = convert(x, _working_type("sigmoid", x.dtype))
    return convert(divide(1, add(1, exp(negate(wide)))), x.dtype)


@method
def cdiv(x: Any, div: Any) -> tensor:
    """`(x + div - 1) // div`: for positive numbers, the quotient rounded up. The result is a run-time value."""
    return to_tensor((x + (div - 1)) // div)
