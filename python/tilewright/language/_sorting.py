"""Sorting, as a bitonic network.

The network works on keys: integers that are in the order of the values, and from which every bit of a value can be had
back. Inverting a key reverses the order, so a run that should fall is inverted, and every merge rises.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..errors import CompilationError
from ._arithmetic import add, apply, compare, sub, where
from ._casts import convert, reinterpret
from ._literals import literal, to_tensor
from ._rearranging import coordinate, in_pairs, last_axis_or, partners, replace_axis, resize
from ._reductions import reduce_with, widen_to_word
from ._shapes import with_shape
from ._tensor import constant, constant_int, describe, method, tensor
from ._types import dtype, float16, get_int_dtype, uint8


def _power_of_two_over(extent: int) -> int:
    return 1 << (extent - 1).bit_length()


def _inverted(keys: tensor) -> tensor:
    return apply("^", keys, literal(-1, keys.dtype, keys.shape))


def _reverse_negatives(bits: tensor) -> tensor:
    """Turns a sign and a magnitude into two's complement, and back."""
    magnitude = literal(bits.dtype.get_int_max_value(), bits.dtype, bits.shape)
    return where(compare("<", bits, 0), apply("^", bits, magnitude), bits)


def _nan_count(type: dtype) -> int:
    """How many NaNs have the sign bit. Their keys are the least, so subtracting this wraps them round to the top."""
    return 1 if type.is_fp8e4nv() else (1 << type.fp_mantissa_width) - 1


def _on_keys(x: tensor, descending: Any, network: Callable[[tensor], tensor]) -> tensor:
    """Runs a network that puts keys in rising order."""
    type = x.dtype
    if type.is_ptr():
        raise CompilationError(f"only numbers can be sorted, not {describe(x)}")
    if type.is_bool() or type._is_emulated():
        return convert(_on_keys(convert(x, uint8 if type.is_bool() else float16), descending, network), type)
    keys = x
    if type.is_floating():
        bits = reinterpret(x, get_int_dtype(type.primitive_bitwidth, signed=True))
        keys = sub(_reverse_negatives(bits), _nan_count(type), sanitize_overflow=False)
    keys = _inverted(network(_inverted(keys))) if constant(descending, "descending") else network(keys)
    if type.is_floating():
        return reinterpret(_reverse_negatives(add(keys, _nan_count(type), sanitize_overflow=False)), type)
    return keys


def _has_bit(keys: tensor, axis: int, bit: int) -> tensor:
    return compare("!=", coordinate(keys.shape, axis) & bit, 0)  # type: ignore[operator]


def _merge(keys: tensor, axis: int, run: int) -> tensor:
    """Makes each bitonic run of that length rise."""
    for bit in reversed(range(run.bit_length() - 1)):
        other = partners(keys, axis, 1 << bit)
        keys = where(_has_bit(keys, axis, 1 << bit), apply("maximum", keys, other), apply("minimum", keys, other))
    return keys


def _merge_alternately(keys: tensor, axis: int, run: int) -> tensor:
    """Makes bitonic runs rise and fall in turn, so that each two of them are bitonic."""
    if run in (1, keys.shape[axis]):
        return _merge(keys, axis, run)
    falls = where(_has_bit(keys, axis, run), literal(-1, keys.dtype), literal(0, keys.dtype))
    return _merge(keys ^ falls, axis, run) ^ falls  # type: ignore[operator, no-any-return]


def _least(keys: tensor, axis: int, count: int) -> tensor:
    """The `count` least keys, rising."""
    extent, kept = keys.shape[axis], _power_of_two_over(count)
    if (padded := _power_of_two_over(extent)) != extent:
        keys = resize(keys, axis, padded)
        keys = where(compare("<", coordinate(keys.shape, axis), extent), keys, keys.dtype.get_int_max_value())
    for stage in range(1, kept.bit_length()):
        keys = _merge_alternately(keys, axis, 1 << stage)
    while keys.shape[axis] > kept:
        # The lesser of a rising and a falling run, place by place, are the least half of both, and are bitonic.
        halved = replace_axis(keys.shape, axis, keys.shape[axis] // 2)
        keys = with_shape(reduce_with("minimum", in_pairs(keys, axis, kept), axis + 1), halved)
        keys = _merge_alternately(keys, axis, kept)
    return resize(keys, axis, count)


@method
def sort(x: Any, dim: int | None = None, descending: bool = False) -> tensor:
    """Sorts along an axis, by default the last. A NaN is greater than every number, and -0.0 is less than 0.0."""
    tile = to_tensor(x)
    axis = last_axis_or(dim, tile)
    return _on_keys(tile, descending, lambda keys: _least(keys, axis, tile.shape[axis]))


def topk(x: Any, k: int, dim: int | None = None) -> tensor:
    """The `k` greatest along an axis, greatest first. Unless that is all of them, narrow types widen as in `max`."""
    tile, count = to_tensor(x), constant_int(k, "k")
    axis = last_axis_or(dim, tile)
    if not 1 <= count <= tile.shape[axis]:
        raise CompilationError(f"k must be from 1 to {tile.shape[axis]}, the extent of axis {axis}, not {count}")
    greatest = _on_keys(tile, True, lambda keys: _least(keys, axis, count))
    return greatest if count == tile.shape[axis] else widen_to_word(greatest)


def bitonic_merge(x: Any, dim: int | None = None, descending: bool = False) -> tensor:
    """`sort`, for values that rise and then fall along the axis, or the reverse."""
    tile = to_tensor(x)
    axis = last_axis_or(dim, tile)
    if tile.shape[axis].bit_count() != 1:
        return sort(tile, axis, descending)
    return _on_keys(tile, descending, lambda keys: _merge(keys, axis, tile.shape[axis]))
