"""Small algorithms that kernels often need."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ._arithmetic import minimum, sub
from ._casts import convert
from ._compile_time import unwrap
from ._functions import exp, fdiv
from ._literals import to_tensor
from ._memory import as_mask
from ._reductions import max, sum
from ._shapes import expand
from ._tensor import constant, constant_int, constant_shape, describe, emit, method, tensor
from ._types import block_type, int32, uint64


@method
def softmax(x: Any, dim: int | None = None, keep_dims: bool = False, ieee_rounding: bool = False) -> tensor:
    """The softmax along an axis, by default the first. The result has the shape of `x`, whatever `keep_dims` says."""
    axis = 0 if constant(dim, "the axis") is None else dim
    weights = exp(sub(x, max(x, axis, keep_dims=True)))
    return fdiv(weights, sum(weights, axis, keep_dims=True), ieee_rounding)


@method
def histogram(input: Any, num_bins: int, mask: Any = None) -> tensor:
    """How many elements equal 0, 1, ... `num_bins - 1`, leaving out those whose `mask` is false."""
    x, bins = to_tensor(input), constant_int(num_bins, "num_bins")
    if not (x.dtype.is_int() and x.shape):
        raise CompilationError(f"histogram needs a tile of integers, not {describe(x)}")
    if x.dtype.int_bitwidth > 32:
        # What is out of range must not come into range by losing its high bits.
        x = convert(minimum(convert(x, uint64), bins), int32)
    operands = [convert(x, int32)]
    if unwrap(mask) is not None:
        operands.append(expand(as_mask(mask), x.shape, "the mask"))
    return emit("tile.histogram", operands, block_type(int32, constant_shape(bins)))


def swizzle2d(i: Any, j: Any, size_i: Any, size_j: Any, size_g: Any) -> tuple[tensor, tensor]:
    """Where the cell (i, j) of a row-major walk lands in a walk that goes by columns through bands of `size_g` rows."""
    step: Any = to_tensor(i * size_j + j)
    band = size_g * size_j
    top, within = step // band * size_g, step % band
    height = minimum(size_i - top, size_g)
    return top + within % height, within // height


def _log2(i: Any) -> int:
    """The logarithm of a compile-time integer, rounded down."""
    return (constant_int(i, "the argument of _log2") | 1).bit_length() - 1


def _is_power_of_two(i: Any) -> bool:
    value = constant_int(i, "the argument of _is_power_of_two")
    return value > 0 and value.bit_count() == 1
