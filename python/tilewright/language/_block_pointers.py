"""Block pointers: a window on a strided array, which a load or store turns into pointers and a mask."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ..errors import CompilationError
from ._arithmetic import add, apply, compare, logical_and, mul
from ._casts import convert
from ._compile_time import unwrap
from ._literals import arange, fits, literal, to_tensor
from ._shapes import expand, with_shape
from ._tensor import Composite, constant_axis, constant_ints, constant_shape, describe, tensor
from ._types import block_type, dtype, int8, int32, int64, pointer_type


def scalar_pointee(base: Any, what: str) -> dtype:
    """What `base`, the first element of `what`, points to."""
    if not (isinstance(base, tensor) and isinstance(base.type, pointer_type)):
        raise CompilationError(f"the base of {what} must be one pointer, not {describe(base)}")
    return base.type.element_ty


def per_axis(values: Any, rank: int, type: dtype, what: str) -> tuple[tensor, ...]:
    """The argument `what` as one integer scalar of `type` for each axis."""
    values = unwrap(values)
    values = values if isinstance(values, tuple) else (values,)
    if len(values) != rank:
        raise CompilationError(f"the block has rank {rank}, so it needs {rank} {what}, not {len(values)}")

    def scalar(value: Any) -> tensor:
        if isinstance(value, int) and fits(value, type):
            return literal(value, type)
        if not (isinstance(value, tensor) and value.dtype.is_int() and value.numel == 1):
            raise CompilationError(f"the {what} of a block must be {type!r} scalars, not {describe(value)}")
        return convert(with_shape(value, ()), type)

    return tuple(map(scalar, values))


def block_indices(offsets: Sequence[tensor], shape: Sequence[int]) -> list[tensor]:
    """For each axis, the array indices that a block at `offsets` covers, with the block's rank."""
    indices = []
    for axis, (offset, extent) in enumerate(zip(offsets, shape, strict=True)):
        index = add(offset, arange(0, extent), sanitize_overflow=False)
        indices.append(with_shape(index, tuple(extent if other == axis else 1 for other in range(len(shape)))))
    return indices


def locate(
    base: tensor, shape: Sequence[tensor], strides: Sequence[Any], indices: Sequence[tensor], checked: Collection[int]
) -> tuple[tensor, tensor | None]:
    """The addresses of an array's elements, and which lie inside its shape along the `checked` axes."""
    pointers, inside = base, None
    for axis, (index, extent, stride) in enumerate(zip(indices, shape, strides, strict=True)):
        if axis in checked:
            within = logical_and(compare(">=", index, 0), compare("<", index, extent))
            inside = within if inside is None else logical_and(inside, within)
        is_unit = isinstance(stride, int) and stride == 1
        pointers = add(pointers, index if is_unit else mul(convert(index, int64), stride))
    return pointers, inside


class block_pointer(Composite):
    """What `make_block_ptr` returns. Its type points to the whole block."""

    def __init__(
        self,
        base: tensor,
        shape: tuple[tensor, ...],
        strides: tuple[tensor, ...],
        offsets: tuple[tensor, ...],
        block: block_type,
    ) -> None:
        self._base, self._shape, self._strides, self._offsets, self._block = base, shape, strides, offsets, block
        self.type = self.dtype = pointer_type(block)

    def _parts(self) -> tuple[Any, ...]:
        return self._base, self._shape, self._strides, self._offsets, self._block

    def __repr__(self) -> str:
        return f"a pointer to a {self._block!r} block"

    def advance(self, offsets: Any) -> block_pointer:
        """The same as `tl.advance`."""
        steps = per_axis(offsets, len(self._offsets), int32, "offsets")
        moved = tuple(apply("+", offset, step) for offset, step in zip(self._offsets, steps, strict=True))
        return block_pointer(self._base, self._shape, self._strides, moved, self._block)

    def store(self, *args: Any, **kwargs: Any) -> None:
        """The same as `tl.store`."""
        from ._memory import store

        store(self, *args, **kwargs)

    def _locate(self, mask: Any, boundary_check: Any) -> tuple[tensor, tensor | None]:
        """The pointers and the mask of an access that was given these arguments."""
        if mask is not None:
            raise CompilationError(
                "an access through a block pointer takes no mask or 'other'",
                notes=["help: name the axes to check in boundary_check"],
            )
        # A bare 0 is false, so it names no axis.
        axes = constant_ints(unwrap(boundary_check) or (), "each axis of boundary_check")
        checked = {constant_axis(axis, len(self._shape)) for axis in axes}
        indices = block_indices([convert(offset, int64) for offset in self._offsets], self._block.shape)
        pointers, inside = locate(self._base, self._shape, self._strides, indices, checked)
        return expand(pointers, self._block.shape), inside


def make_block_ptr(base: Any, shape: Any, strides: Any, offsets: Any, block_shape: Any, order: Any) -> block_pointer:
    """A pointer to the block at `offsets` in the array of that shape and strides. `order` does not affect results."""
    element, extents = scalar_pointee(base, "a block pointer"), constant_shape(block_shape)
    rank, axes = len(extents), constant_ints(order, "each axis of the order")
    if not rank or sorted(axes) != list(range(rank)):
        raise CompilationError(f"the order {list(axes)} is not a permutation of the block's {rank} axes")
    if element.is_bool():
        element, base = int8, convert(to_tensor(base), pointer_type(int8))
    return block_pointer(
        base,
        per_axis(shape, rank, int64, "extents"),
        per_axis(strides, rank, int64, "strides"),
        per_axis(offsets, rank, int32, "offsets"),
        block_type(element, extents),
    )


def advance(base: Any, offsets: Any) -> block_pointer:
    """A new block pointer, moved by `offsets` elements along each axis."""
    if not isinstance(base, block_pointer):
        raise CompilationError(f"advance needs a block pointer, not {describe(base)}")
    return base.advance(offsets)
