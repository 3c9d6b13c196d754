"""Tensor descriptors, as masked accesses through pointers that are marked as a box, for the copy engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..errors import CompilationError
from . import _atomics
from ._block_pointers import block_indices, locate, per_axis, scalar_pointee
from ._casts import convert
from ._compile_time import unwrap
from ._emitter import emitter
from ._hints import multiple_of
from ._memory import load, padding_value, store
from ._shapes import with_shape
from ._tensor import Composite, constant, constant_shape, describe, tensor
from ._types import block_type, dtype, int32, int64

#: A descriptor's base and outer strides are multiples of this many bytes.
ALIGNMENT = 16

#: The most axes of an array that the copy engine takes.
MAX_ENGINE_RANK = 5

_Access = tuple[tensor, Any]


class _MapType(dtype):
    def __init__(self, kind: str, rank: int) -> None:
        self.name = self._ir = f"!tile_gpu.{kind}_map<{rank}>"


def _reduction(atomic: Callable[..., tensor]) -> Callable[..., None]:
    def function(self: tensor_descriptor, offsets: Any, value: Any) -> None:
        pointers, inside = self._block(offsets)
        atomic(pointers, self._checked(value, pointers), inside, sem="relaxed")

    function.__name__ = atomic.__name__
    function.__doc__ = f"Like `store`, but with a relaxed `tl.{atomic.__name__}` for each element."
    return function


class tensor_descriptor(Composite):
    """A strided array that is read and written a block at a time. Its last stride is 1."""

    def __init__(
        self,
        base: tensor,
        shape: tuple[tensor, ...],
        strides: tuple[Any, ...],
        block: block_type,
        padding: str,
        layout: Any = None,
    ) -> None:
        self._base = base
        self._padding = padding
        self.shape = shape
        self.strides = strides
        self.block_type = block
        self.block_shape = block.shape
        self.dtype = block.element_ty
        self.layout = layout

    @property
    def type(self) -> tensor_descriptor:
        """Stands for its own type, which has the same `block_type` and `layout`."""
        return self

    @property
    def nbytes_per_cta(self) -> int:
        """The bytes of a block that one CTA receives."""
        return self.block_type.nbytes >> sum(map(any, getattr(self.layout, "cga_layout", ())))

    def _parts(self) -> tuple[Any, ...]:
        return self._base, self.shape, self.strides, self.block_type, self._padding, self.layout

    def __repr__(self) -> str:
        return f"a descriptor of {self.block_type!r} blocks"

    def load(self, offsets: Any) -> tensor:
        """The block that starts at `offsets`, padded where it lies outside the array."""
        return load(*self._block(offsets), padding_value(self._padding, self.dtype))

    def store(self, offsets: Any, value: Any) -> None:
        """Writes the part of the block at `offsets` that lies inside the array."""
        pointers, inside = self._block(offsets)
        store(pointers, self._checked(value, pointers), inside)

    def gather(self, x_offsets: Any, y_offset: Any) -> tensor:
        """For blocks of one row: the block at column `y_offset` of each row in the tile `x_offsets`, stacked."""
        return load(*self._rows(x_offsets, y_offset), padding_value(self._padding, self.dtype))

    def scatter(self, value: Any, x_offsets: Any, y_offset: Any) -> None:
        """Writes `value` where `gather` would read."""
        pointers, inside = self._rows(x_offsets, y_offset)
        store(pointers, self._checked(value, pointers), inside)

    atomic_add = _reduction(_atomics.atomic_add)
    atomic_max = _reduction(_atomics.atomic_max)
    atomic_min = _reduction(_atomics.atomic_min)
    atomic_and = _reduction(_atomics.atomic_and)
    atomic_or = _reduction(_atomics.atomic_or)
    atomic_xor = _reduction(_atomics.atomic_xor)

    def _checked(self, value: Any, pointers: tensor) -> tensor:
        if not isinstance(value, tensor) or value.shape != pointers.shape:
            raise CompilationError(
                f"cannot store {describe(value)} through {self!r}",
                notes=[f"the value must have the shape {list(pointers.shape)}"],
            )
        return value

    def _block(self, offsets: Any) -> _Access:
        starts = per_axis(offsets, len(self.shape), int32, "offsets")
        pointers, inside = self._locate(block_indices(starts, self.block_shape))
        return self._as_box(pointers, starts), inside

    def _map(self, kind: str = "tiled", **attributes: str) -> int:
        """The handle of the array's description for the copy engine."""
        rank = len(self.shape)
        attributes["operandSegmentSizes"] = f"array<i32: 1, {rank}, {rank - 1}>"
        if self._padding == "nan":
            attributes["fills_nan"] = "unit"
        operands = [value.handle for value in (self._base, *self.shape, *self.strides[:-1])]
        return emitter().create("tile_gpu.make_map", operands, [_MapType(kind, rank)], attributes)[0]

    def _as_box(self, pointers: tensor, starts: Sequence[tensor], offsets: Sequence[tensor] = ()) -> tensor:
        if len(starts) > MAX_ENGINE_RANK:
            return pointers
        operands = [pointers.handle, self._map(), *(value.handle for value in (*starts, *offsets))]
        sizes = {"operandSegmentSizes": f"array<i32: 1, 1, {len(starts)}, {len(offsets)}>"}
        return tensor(emitter().create("tile_gpu.box_pointers", operands, [pointers.type], sizes)[0], pointers.type)

    def _rows(self, rows: Any, column: Any) -> _Access:
        if len(self.block_shape) != 2 or self.block_shape[0] != 1:
            raise CompilationError(f"gather and scatter need blocks of shape [1, n], but this is {self!r}")
        if not (isinstance(rows, tensor) and rows.dtype.is_int() and len(rows.shape) == 1):
            raise CompilationError(f"the rows must be a tile of integers with one axis, not {describe(rows)}")
        _, columns = block_indices(per_axis((0, column), 2, int32, "offsets"), self.block_shape)
        return self._locate([with_shape(convert(rows, int32), (rows.numel, 1)), columns])

    def _locate(self, indices: list[tensor]) -> _Access:
        return locate(self._base, self.shape, self.strides, indices, checked=range(len(indices)))


def _as_tuple(values: Any) -> tuple[Any, ...]:
    values = unwrap(values)
    return values if isinstance(values, tuple) else (values,)


def described_parts(
    base: Any, shape: Any, strides: Any, block_shape: Any
) -> tuple[tuple[tensor, ...], tuple[Any, ...], block_type]:
    """The checked shape, strides and block of a descriptor."""
    element, extents = scalar_pointee(base, "a descriptor"), constant_shape(block_shape)
    if not extents:
        raise CompilationError("the block of a descriptor needs at least one axis")
    sizes = per_axis(shape, len(extents), int32, "extents")
    *outer, _ = per_axis(strides, len(extents), int64, "strides")
    if (last := constant(_as_tuple(strides)[-1], "the last stride of a descriptor")) != 1:
        raise CompilationError(f"the last stride of a descriptor must be 1, not {last}")
    return sizes, (*outer, 1), block_type(element, extents)


def make_tensor_descriptor(
    base: Any, shape: Any, strides: Any, block_shape: Any, padding_option: str = "zero"
) -> tensor_descriptor:
    """Describes an array whose last stride is 1, and whose base and other strides are multiples of 16 bytes."""
    sizes, (*outer, _), block = described_parts(base, shape, strides, block_shape)
    padding = constant(padding_option, "padding_option") or "zero"
    padding_value(padding, block.element_ty)

    step = ALIGNMENT // max(block.element_ty.itemsize, 1)
    aligned = [
        stride if isinstance(original, int) else multiple_of(stride, step)
        for stride, original in zip(outer, _as_tuple(strides), strict=False)
    ]
    return tensor_descriptor(multiple_of(base, ALIGNMENT), sizes, (*aligned, 1), block, padding)


def _descriptor(value: Any) -> tensor_descriptor:
    if not isinstance(value, tensor_descriptor):
        raise CompilationError(f"expected a tensor descriptor, not {describe(value)}")
    return value


def load_tensor_descriptor(desc: Any, offsets: Any) -> tensor:
    """`desc.load(offsets)`."""
    return _descriptor(desc).load(offsets)


def store_tensor_descriptor(desc: Any, offsets: Any, value: Any) -> None:
    """`desc.store(offsets, value)`."""
    _descriptor(desc).store(offsets, value)
