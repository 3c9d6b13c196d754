"""Conversions for float8e4b15, which no instruction handles. In the IR such a float is its byte."""

from __future__ import annotations

from typing import Any

from ._arithmetic import maximum, minimum, where
from ._casts import convert, reinterpret
from ._tensor import tensor
from ._types import FLOAT8_MAX, float8e4b15, float32, int32, uint8

_FRACTION_BITS, _BIAS = float32.fp_mantissa_width, float32.exponent_bias
_SIGN = 0x80


def _power_of_two(exponent: Any) -> Any:
    return reinterpret((exponent + _BIAS) << _FRACTION_BITS, float32)


def decode(x: tensor) -> tensor:
    """The value of `x` as a float32."""
    width, bias = x.dtype.fp_mantissa_width, x.dtype.exponent_bias
    byte: Any = convert(reinterpret(x, uint8), int32)
    code = byte & (_SIGN - 1)
    exponent: Any = maximum(code >> width, 1)
    steps = code - ((exponent - 1) << width)
    magnitude: Any = reinterpret(convert(steps, float32) * _power_of_two(exponent - bias - width), int32)
    return reinterpret(magnitude | (byte >> 7 << 31), float32)


def encode(x: tensor, toward_zero: bool) -> tensor:
    """The float32 `x`, saturated. The type has no NaN, and rounds ties away from zero."""
    to = float8e4b15
    width, least = to.fp_mantissa_width, 1 - to.exponent_bias
    bits: Any = reinterpret(x, int32)
    magnitude: Any = minimum(reinterpret(bits & 0x7FFFFFFF, float32), FLOAT8_MAX[to.name])
    magnitude_bits: Any = reinterpret(magnitude, int32)
    exponent: Any = maximum((magnitude_bits >> _FRACTION_BITS) - _BIAS, least)
    exact = magnitude * _power_of_two(width - exponent)
    steps: Any = convert(exact, int32)
    if not toward_zero:
        steps += exact - steps >= 0.5
    code = steps + ((exponent - least) << width)
    return reinterpret(convert(where(bits < 0, code | _SIGN, code), uint8), to)
