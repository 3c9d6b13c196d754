"""libdevice's functions of integers, in plain arithmetic. Operands have one shape, and a type of 32 or 64 bits."""

from __future__ import annotations

from typing import Any

from .._arithmetic import add, mul, sub, where
from .._casts import convert
from .._functions import abs, umulhi
from .._types import dtype, get_int_dtype, int32, int64, uint32, uint64


def _to(x: Any, type: dtype) -> Any:
    """`convert`, whose result has operators that a type checker cannot see."""
    return convert(x, type)


def _unsigned(x: Any) -> Any:
    return _to(x, get_int_dtype(x.dtype.int_bitwidth, signed=False))


def _halves(x: Any, step: int) -> tuple[Any, Any]:
    """The high and the low half of each group of `2 * step` bits, both in the place of the low one."""
    mask = ((1 << x.dtype.int_bitwidth) - 1) // ((1 << step) + 1)
    return (x >> step) & mask, x & mask


def _steps(x: Any) -> list[int]:
    return [1 << level for level in range(x.dtype.int_bitwidth.bit_length() - 1)]


def popc(x: Any) -> Any:
    x = _unsigned(x)
    for step in _steps(x):
        x = add(*_halves(x, step), sanitize_overflow=False)
    return x


def brev(x: Any) -> Any:
    x = _unsigned(x)
    for step in _steps(x):
        high, low = _halves(x, step)
        x = high | (low << step)
    return x


def clz(x: Any) -> Any:
    x = _unsigned(x)
    for step in _steps(x):
        x = x | (x >> step)
    return popc(~x)


def ffs(x: Any) -> Any:
    return where(x == 0, 0, popc(x ^ sub(x, 1, sanitize_overflow=False)))


def hadd(x: Any, y: Any) -> Any:
    return (_to(x, int64) + y) >> 1


def rhadd(x: Any, y: Any) -> Any:
    return (_to(x, int64) + y + 1) >> 1


def mul24(x: Any, y: Any) -> Any:
    return mul((x << 8) >> 8, (y << 8) >> 8, sanitize_overflow=False)


def mulhi(x: Any, y: Any) -> Any:
    if x.dtype.int_bitwidth == 32:
        return (_to(x, int64) * y) >> 32
    # A negative operand is 2^64 less than its bits read as unsigned.
    return _unsigned(umulhi(x, y)) - _unsigned(add(where(x < 0, y, 0), where(y < 0, x, 0)))


def sad(x: Any, y: Any, z: Any) -> Any:
    return add(abs(_to(x, int64) - y), z)


def high_word(x: Any) -> Any:
    return x >> 32


def join_words(high: Any, low: Any) -> Any:
    return (_to(high, uint64) << 32) | _to(_to(low, uint32), uint64)


def byte_perm(x: Any, y: Any, selectors: Any) -> Any:
    source = join_words(y, x)
    a, b, c, d = (_to(source >> _to(((selectors >> 4 * n) & 7) << 3, uint64), int32) & 0xFF for n in range(4))
    return a | (b << 8) | (c << 16) | (d << 24)
