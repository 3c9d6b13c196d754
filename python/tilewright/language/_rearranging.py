"""Moving elements within a tile and between tiles. No value changes on the way."""

from __future__ import annotations

import math
from typing import Any

from ..errors import CompilationError
from ._arithmetic import add, apply, compare, mul, sub, where
from ._casts import convert, reinterpret
from ._emitter import emitter
from ._literals import arange, to_tensor
from ._promotion import unify
from ._reductions import xor_sum
from ._shapes import broadcast_all, expand, permute, with_shape
from ._tensor import Shape, constant, constant_axis, constant_shape, describe, emit, method, tensor
from ._types import block_type, get_int_dtype, int32, shaped


def replace_axis(shape: Shape, axis: int, *extents: int) -> Shape:
    return constant_shape((*shape[:axis], *extents, *shape[axis + 1 :]))


def coordinate(shape: Shape, axis: int) -> tensor:
    """Each element's index along `axis`, in a tile that broadcasts to `shape`."""
    return with_shape(arange(0, shape[axis]), (shape[axis],) + (1,) * (len(shape) - axis - 1))


def last_axis_or(dim: Any, x: tensor) -> int:
    return constant_axis(-1 if constant(dim, "the axis") is None else dim, len(x.shape))


def take(x: tensor, index: tensor, axis: int, shape: Shape) -> tensor:
    """A tile of `shape`, whose elements come from `index` along `axis` and from their own place along the others."""
    position: Any = 0
    for other in range(len(shape)):
        at = index if other == axis else coordinate(shape, other)
        position = add(position, mul(at, math.prod(x.shape[other + 1 :]), False), False)
    return emit("tile.remap", [x, expand(position, shape)], block_type(x.dtype, shape))


def resize(x: tensor, axis: int, extent: int) -> tensor:
    """Cuts `x` short along `axis`, or extends it with some of its elements."""
    shape = replace_axis(x.shape, axis, extent)
    return x if shape == x.shape else take(x, coordinate(shape, axis), axis, shape)


def in_pairs(x: tensor, axis: int, distance: int) -> tensor:
    """Splits `axis` in three, of which the middle one tells apart the two elements that are `distance` apart."""
    return with_shape(x, replace_axis(x.shape, axis, x.shape[axis] // (2 * distance), 2, distance))


def partners(x: tensor, axis: int, distance: int) -> tensor:
    """For integers: the element whose index differs in the bit `distance`. This needs no memory within a warp."""
    pairs = in_pairs(x, axis, distance)
    both = expand(xor_sum(pairs, axis + 1, keep_dims=True), pairs.shape)
    return with_shape(apply("^", pairs, both), x.shape)


def _alike(a: Any, b: Any) -> tuple[tensor, tensor]:
    """Both in one type, which is that of `a` if they differ only in sign."""
    a, b = to_tensor(a), to_tensor(b)
    if a.dtype.is_int() and a.dtype._ir == b.dtype._ir:
        return a, convert(b, a.dtype)
    if a.dtype != b.dtype:
        raise CompilationError(
            f"cannot put {a.dtype!r} and {b.dtype!r} in one tile", notes=["help: convert one of them with .to()"]
        )
    return a, b


def join(a: Any, b: Any) -> tensor:
    """Stacks `a` and `b` along a new last axis of extent 2."""
    both = _alike(a, b) if isinstance(a, tensor) and isinstance(b, tensor) else unify(a, b)
    first, second = broadcast_all(*both)
    return emit("tile.join", [first, second], block_type(first.dtype, constant_shape((*first.shape, 2))))


@method
def split(a: Any) -> tuple[tensor, ...]:
    """Undoes `join`."""
    x = to_tensor(a)
    if x.shape[-1:] != (2,):
        raise CompilationError(f"split needs a last axis of extent 2, but has {describe(x)}")
    half = shaped(x.dtype, x.shape[:-1])
    return tuple(tensor(handle, half) for handle in emitter().create("tile.split", [x.handle], [half, half]))


def interleave(a: Any, b: Any) -> tensor:
    """Takes elements from `a` and `b` in turn along the last axis."""
    pairs = join(a, b)
    return with_shape(pairs, (*pairs.shape[:-2], math.prod(pairs.shape[-2:])))


def cat(input: Any, other: Any, can_reorder: bool = False) -> tensor:
    """`input`, then `other`, along the first axis. The order is always kept."""
    a, b = _alike(input, other)
    if not (a.shape and b.shape and a.shape[1:] == b.shape[1:]):
        raise CompilationError(
            f"cannot concatenate the shapes {list(a.shape)} and {list(b.shape)}",
            notes=["both need a first axis, and their other axes must be equal"],
        )
    shape = replace_axis(a.shape, 0, a.shape[0] + b.shape[0])
    if a.shape == b.shape:
        return with_shape(permute(join(a, b), -1, *range(len(shape))), shape)
    index = coordinate(shape, 0)
    return where(compare("<", index, a.shape[0]), take(a, index, 0, shape), take(b, sub(index, a.shape[0]), 0, shape))


@method
def gather(src: Any, index: Any, axis: int) -> tensor:
    """The elements of `src` at `index` along `axis`. An index out of range gives some element of `src`."""
    x, at = to_tensor(src), to_tensor(index)
    if not at.dtype.is_int():
        raise CompilationError(f"the index of gather must hold integers, not {at.dtype!r}")
    along = constant_axis(axis, len(x.shape))
    if len(at.shape) != len(x.shape) or replace_axis(at.shape, along, 1) != replace_axis(x.shape, along, 1):
        raise CompilationError(
            f"cannot gather from the shape {list(x.shape)} with an index of shape {list(at.shape)}",
            notes=[f"they may differ only in the extent of axis {along}"],
        )
    return take(x, convert(at, int32), along, at.shape)


@method
def flip(x: Any, dim: int | None = None) -> tensor:
    """Reverses an axis, by default the last."""
    tile = to_tensor(x)
    axis = last_axis_or(dim, tile)
    extent = tile.shape[axis]
    if extent.bit_count() != 1:
        return take(tile, sub(extent - 1, coordinate(tile.shape, axis)), axis, tile.shape)
    bits = reinterpret(tile, get_int_dtype(tile.dtype.primitive_bitwidth, signed=False))
    for bit in range(extent.bit_length() - 1):
        bits = partners(bits, axis, 1 << bit)
    return reinterpret(bits, tile.dtype)
