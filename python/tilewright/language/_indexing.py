"""NumPy's basic indexing of tiles, with bounds that are known at compile time."""

from __future__ import annotations

import math
from typing import Any

from ..errors import CompilationError
from ._arithmetic import add, mul
from ._compile_time import unwrap
from ._literals import arange, literal
from ._shapes import expand, with_shape
from ._tensor import constant_int, describe, emit, method, tensor
from ._types import block_type, int32


@method
def __getitem__(x: tensor, index: Any) -> tensor:
    picks: list[range] = []
    shape: list[int] = []
    for entry in _entries(x, unwrap(index)):
        if entry is None:
            shape.append(1)
            continue
        picks.append(_pick(entry, len(picks), x))
        if isinstance(entry, slice):
            shape.append(len(picks[-1]))
    if picks != [range(extent) for extent in x.shape]:
        x = _remap(x, picks)
    return with_shape(x, tuple(shape))


def _is_whole(entry: Any) -> bool:
    return isinstance(entry, slice) and entry.start is entry.stop is entry.step is None


def _entries(x: tensor, index: Any) -> list[Any]:
    """The index with one entry for each axis, besides those that are None."""
    entries = list(index) if isinstance(index, tuple) else [index]
    ellipses = [position for position, entry in enumerate(entries) if entry is Ellipsis]
    if len(ellipses) > 1:
        raise CompilationError("an index can hold only one '...'")
    given = [position for position, entry in enumerate(entries) if entry is not None and entry is not Ellipsis]
    # Existing kernels write `scalar[:, None]`, so a ':' beyond the last axis selects nothing.
    surplus = given[len(x.shape) :]
    if not all(_is_whole(entries[position]) for position in surplus):
        raise CompilationError(f"the index names {len(given)} axes, but {describe(x)} has {len(x.shape)}")
    rest = [slice(None)] * (len(x.shape) - len(given))
    filled = [rest if entry is Ellipsis else [entry] for at, entry in enumerate(entries) if at not in surplus]
    return [entry for group in filled for entry in group] + ([] if ellipses else rest)


def _integer(value: Any) -> int:
    value = unwrap(value)
    if isinstance(value, (bool, tuple)) or (isinstance(value, tensor) and value._literal is None):
        raise CompilationError(
            f"a tile's index must be made of compile-time integers, slices, None and '...', not {describe(value)}",
            notes=["help: pick by run-time positions with tl.gather, and by a mask with tl.where"],
        )
    return constant_int(value, "an index")


def _pick(entry: Any, axis: int, x: tensor) -> range:
    """The positions that `entry` selects along an axis."""
    extent = x.shape[axis]
    if not isinstance(entry, slice):
        position = _integer(entry)
        if not -extent <= position < extent:
            raise CompilationError(f"index {position} is out of range for axis {axis} of {describe(x)}")
        return range(position % extent, position % extent + 1)
    bounds = [None if unwrap(part) is None else _integer(part) for part in (entry.start, entry.stop, entry.step)]
    if bounds[2] == 0:
        raise CompilationError("the step of a slice cannot be zero")
    positions = range(extent)[slice(*bounds)]
    if not positions:
        spelled = ":".join("" if bound is None else str(bound) for bound in bounds).removesuffix(":")
        raise CompilationError(
            f"the slice {spelled} selects nothing from axis {axis} of {describe(x)}", notes=["a tile cannot be empty"]
        )
    return positions


def _remap(x: tensor, picks: list[range]) -> tensor:
    """The picked elements, without the axes along which there is just one."""
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(len(picks))]
    wide = [(len(pick), pick.step * stride) for pick, stride in zip(picks, strides, strict=True) if len(pick) > 1]
    shape = tuple(count for count, _ in wide) or (1,)
    at = literal(sum(pick.start * stride for pick, stride in zip(picks, strides, strict=True)), int32, shape)
    for axis, (count, step) in enumerate(wide):
        along = tuple(count if other == axis else 1 for other in range(len(shape)))
        at = add(at, expand(with_shape(mul(arange(0, count), step), along), shape))
    return emit("tile.remap", [x, at], block_type(x.dtype, shape))
