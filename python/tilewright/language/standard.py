"""Common reductions, scans and shorthands."""

from ._algorithms import _is_power_of_two, _log2, softmax, swizzle2d  # noqa: F401
from ._casts import zeros, zeros_like
from ._functions import cdiv, sigmoid
from ._rearranging import flip, interleave
from ._reductions import argmax, argmin, cumprod, cumsum, max, min, reduce_or, sum, xor_sum
from ._shapes import ravel
from ._sorting import bitonic_merge, sort, topk

__all__ = [
    "argmax",
    "argmin",
    "bitonic_merge",
    "cdiv",
    "cumprod",
    "cumsum",
    "flip",
    "interleave",
    "max",
    "min",
    "ravel",
    "reduce_or",
    "sigmoid",
    "softmax",
    "sort",
    "sum",
    "swizzle2d",
    "topk",
    "xor_sum",
    "zeros",
    "zeros_like",
]
