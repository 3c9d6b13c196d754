"""Tensor descriptors, as masked loads and stores through pointers."""

from __future__ import annotations

import math
from typing import Any

from ..errors import CompilationError
from ._arithmetic import add, compare, logical_and, mul
from ._casts import convert
from ._compile_time import unwrap
from ._literals import arange, to_tensor
from ._memory import load, store
from ._shapes import with_shape
from ._tensor import Composite, describe, tensor
from ._types import block_type, int32, int64


class tensor_descriptor(Composite):
    """A strided array that is read and written a block at a time. Its last stride is 1."""

    def __init__(
        self, base: tensor, shape: tuple[tensor, ...], strides: tuple[Any, ...], block: block_type, padding: str
    ) -> None:
        self._base = base
        self._padding = padding
        self.shape = shape
        self.strides = strides
        self.block_type = block
        self.block_shape = block.shape
        self.dtype = block.element_ty

    def _parts(self) -> tuple[Any, ...]:
        return self._base, self.shape, self.strides, self.block_type, self._padding

    def __repr__(self) -> str:
        return f"a descriptor of {self.block_type!r} blocks"

    def load(self, offsets: Any) -> tensor:
        """The block that starts at `offsets`, padded where it lies outside the array."""
        pointers, inside = self._locate(offsets)
        return load(pointers, inside, math.nan if self._padding == "nan" else None)

    def store(self, offsets: Any, value: Any) -> None:
        """Writes the part of the block at `offsets` that lies inside the array."""
        if not isinstance(value, tensor) or value.shape != self.block_shape:
            raise CompilationError(f"cannot store {describe(value)} through {self!r}")
        pointers, inside = self._locate(offsets)
        store(pointers, value, inside)

    def _locate(self, offsets: Any) -> tuple[tensor, Any]:
        """The block's addresses, and which of them are in the array."""
        offsets, rank = unwrap(offsets), len(self.block_shape)
        if not isinstance(offsets, tuple) or len(offsets) != rank:
            raise CompilationError(f"{self!r} takes a list of {rank} offsets, not {describe(offsets)}")
        pointers, inside = self._base, None
        for axis, (offset, extent) in enumerate(zip(offsets, self.block_shape, strict=True)):
            start = to_tensor(offset)
            if start.shape or not start.dtype.is_int():
                raise CompilationError(f"a descriptor's offset must be an integer scalar, not {describe(offset)}")
            index = add(convert(start, int32), arange(0, extent))
            index = with_shape(index, tuple(extent if other == axis else 1 for other in range(rank)))
            within = logical_and(compare(">=", index, 0), compare("<", index, self.shape[axis]))
            inside = within if inside is None else logical_and(inside, within)
            pointers = add(pointers, index if axis == rank - 1 else mul(convert(index, int64), self.strides[axis]))
        return pointers, inside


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
