"""Rearranging tiles: broadcasting, reshaping and permuting."""

from __future__ import annotations

import math
from typing import Any

from ..errors import CompilationError
from ._literals import to_tensor
from ._tensor import Shape, constant_axis, constant_ints, constant_shape, describe, emit, method, tensor
from ._types import block_type


def common_shape(*shapes: Shape) -> Shape:
    """The shape that all of `shapes` broadcast to."""
    rank = max(map(len, shapes))
    result = []
    for axis, extents in enumerate(zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)):
        wide = [extent for extent in dict.fromkeys(extents) if extent != 1]
        if len(wide) > 1:
            listed = " and ".join(str(list(shape)) for shape in shapes if shape)
            raise CompilationError(
                f"cannot broadcast the shapes {listed} together",
                notes=[f"axis {axis} has the extents {wide[0]} and {wide[1]}, which must be equal unless one is 1"],
            )
        result.append(max(extents))
    return constant_shape(result)


def expand(x: tensor, shape: Shape, what: str = "a tile") -> tensor:
    """Broadcasts `x`, which `what` names, to `shape`."""
    if x.shape == shape:
        return x
    padded = (1,) * (len(shape) - len(x.shape)) + x.shape
    if len(padded) > len(shape) or any(have not in (1, want) for have, want in zip(padded, shape, strict=True)):
        raise CompilationError(f"cannot broadcast {what} of shape {list(x.shape)} to the shape {list(shape)}")
    if not x.shape:
        return emit("tile.splat", [x], block_type(x.dtype, shape))
    x = with_shape(x, padded)
    return x if padded == shape else emit("tile.broadcast", [x], block_type(x.dtype, shape))


def with_shape(x: tensor, shape: Shape) -> tensor:
    """The elements of `x` under a shape that holds as many."""
    if x.shape == shape:
        return x
    if not shape:
        from ._reductions import only_element

        return only_element(x)
    return emit("tile.reshape" if x.shape else "tile.splat", [x], block_type(x.dtype, shape))


def broadcast_all(*values: tensor) -> list[tensor]:
    shape = common_shape(*(value.shape for value in values))
    return [expand(value, shape) for value in values]


def broadcast(input: Any, other: Any) -> tuple[tensor, ...]:
    """Both values, broadcast to one shape."""
    return tuple(broadcast_all(to_tensor(input), to_tensor(other)))


@method
def broadcast_to(input: Any, *shape: Any) -> tensor:
    """Repeats `input` along new leading axes and along its axes of extent 1."""
    return expand(to_tensor(input), constant_shape(shape))


@method
def reshape(input: Any, *shape: Any, can_reorder: bool = False) -> tensor:
    """The same elements, in row-major order, under another shape."""
    x, extents = to_tensor(input), constant_shape(shape)
    if math.prod(extents) != x.numel:
        raise CompilationError(
            f"cannot reshape {list(x.shape)} ({x.numel} elements) to {list(extents)} ({math.prod(extents)} elements)"
        )
    return with_shape(x, extents)


@method
def view(input: Any, *shape: Any, _semantic: Any = None) -> tensor:
    """An older name of `reshape`."""
    return reshape(input, *shape)


@method
def ravel(x: Any, can_reorder: bool = False) -> tensor:
    """The elements in row-major order, along one axis."""
    x = to_tensor(x)
    return with_shape(x, (x.numel,))


@method
def item(input: Any) -> tensor:
    """The scalar in a tile of one element."""
    return reshape(input, ())


@method
def expand_dims(input: Any, axis: Any) -> tensor:
    """Adds an axis of extent 1 at each given position of the result."""
    x, given = to_tensor(input), constant_ints(axis, "the axis")
    rank = len(x.shape) + len(given)
    added = {constant_axis(position, rank) for position in given}
    if len(added) != len(given):
        raise CompilationError(f"expand_dims names an axis twice in {list(given)}")
    extents = iter(x.shape)
    return with_shape(x, tuple(1 if position in added else next(extents) for position in range(rank)))


@method
def permute(input: Any, *dims: Any) -> tensor:
    """Axis `i` of the result is axis `dims[i]` of `input`."""
    x, given = to_tensor(input), constant_ints(dims, "each axis of a permutation")
    rank = len(x.shape)
    order = [axis + rank if axis < 0 else axis for axis in given]
    if sorted(order) != list(range(rank)):
        raise CompilationError(f"{list(given)} is not a permutation of the {rank} axes of {describe(x)}")
    if order == sorted(order):
        return x
    result = block_type(x.dtype, [x.shape[axis] for axis in order])
    return emit("tile.permute", [x], result, order=f"array<i32: {', '.join(map(str, order))}>")


@method
def trans(input: Any, *dims: Any) -> tensor:
    """Swaps the last two axes; with `dims`, the same as `permute`."""
    x = to_tensor(input)
    if constant_ints(dims, "each axis of a permutation"):
        return permute(x, *dims)
    if len(x.shape) < 2:
        raise CompilationError(f"cannot transpose {describe(x)}, which has fewer than two axes")
    return permute(x, *range(len(x.shape) - 2), -1, -2)


tensor.T = property(trans)  # type: ignore[attr-defined]
