"""Common reductions, scans and shorthands."""

from ._casts import zeros, zeros_like
from ._functions import cdiv, sigmoid
from ._reductions import argmax, argmin, cumprod, cumsum, max, min, reduce_or, sum, xor_sum
from ._shapes import ravel

__all__ = [
    "argmax",
    "argmin",
    "cdiv",
    "cumprod",
    "cumsum",
    "max",
    "min",
    "ravel",
    "reduce_or",
    "sigmoid",
    "sum",
    "xor_sum",
    "zeros",
    "zeros_like",
]
