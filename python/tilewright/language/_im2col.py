"""Im2col descriptors, as masked loads through pointers that are marked as a box."""

from __future__ import annotations

from typing import Any, NoReturn

from ..errors import CompilationError
from ._arithmetic import where
from ._block_pointers import block_indices, per_axis
from ._casts import convert
from ._compile_time import unwrap
from ._descriptors import tensor_descriptor
from ._literals import literal
from ._memory import load, padding_value
from ._tensor import describe, tensor
from ._types import block_type, int16, int32

#: By the array's rank, the bits of a corner, which is signed, and of an offset, which is not.
FIELD_BITS = {3: 16, 4: 8, 5: 5}


class im2col_descriptor(tensor_descriptor):
    """An array [N, spatial axes, C], of which a block is some channels of each pixel on a walk through the images."""

    def __init__(
        self,
        base: tensor,
        shape: tuple[tensor, ...],
        strides: tuple[Any, ...],
        block: block_type,
        padding: str,
        layout: Any,
        walk: tuple[tuple[int, int, int], ...],
    ) -> None:
        super().__init__(base, shape, strides, block, padding, layout)
        #: The lower corner, upper corner and step of each spatial axis.
        self._walk = walk

    def _parts(self) -> tuple[Any, ...]:
        return *super()._parts(), self._walk

    def __repr__(self) -> str:
        return f"an im2col descriptor of {self.block_type!r} blocks"

    def load(self, coords: Any, offsets: Any = None) -> tensor:  # type: ignore[override]
        """The [pixels, channels] tile of the walk that starts at `coords`, with `offsets` added to each pixel."""
        image, *starts, channel = coordinates(coords, len(self.shape))
        shifts = self._offsets(offsets)
        # How many steps each pixel has taken along the axis at hand.
        count: Any
        count, channels = block_indices([literal(0, int32), channel], self.block_shape)
        indices = [channels]
        axes: list[Any] = list(zip(starts, shifts, self.shape[1:-1], self._walk, strict=True))
        for start, shift, extent, (lower, upper, step) in reversed(axes):
            last = extent + (upper - 1)
            # The first pass begins at `start`, and all others at the lower corner.
            later, per_pass = count - ((last - start) // step + 1), (last - lower) // step + 1
            indices.insert(0, where(later < 0, start + count * step, lower + later % per_pass * step) + shift)
            count = where(later < 0, 0, later // per_pass + 1)
        pointers, inside = self._locate([count + image, *indices])
        box = self._as_box(pointers, [image, *starts, channel], [convert(shift, int16) for shift in shifts])
        return load(box, inside, padding_value(self._padding, self.dtype))

    def _map(self, kind: str = "im2col", **attributes: str) -> int:
        for name, values in zip(("lower", "upper", "steps"), zip(*self._walk, strict=True), strict=True):
            attributes[name] = f"array<i64: {', '.join(map(str, values))}>"
        return super()._map(kind, **attributes)

    def _offsets(self, offsets: Any) -> tuple[tensor, ...]:
        offsets, count, limit = unwrap(offsets), len(self._walk), 1 << FIELD_BITS[len(self.shape)]
        if not isinstance(offsets, tuple) or len(offsets) != count:
            raise CompilationError(
                f"an im2col load needs {count} offset(s), one for each spatial axis, not {describe(offsets)}"
            )
        for offset in offsets:
            known = getattr(offset, "_literal", offset)
            if isinstance(known, int) and not 0 <= known < limit:
                raise CompilationError(f"an im2col offset must be 0 to {limit - 1} at this rank, not {known}")
        return per_axis(offsets, count, int32, "offsets")

    def _block(self, offsets: Any) -> NoReturn:
        raise CompilationError(f"{self!r} can only load")

    def _rows(self, rows: Any, column: Any) -> NoReturn:
        self._block(rows)


def coordinates(coords: Any, rank: int) -> tuple[tensor, ...]:
    """One int32 scalar for each axis of a descriptor's array."""
    coords = unwrap(coords)
    if (count := len(coords) if isinstance(coords, tuple) else 1) != rank:
        raise CompilationError(f"the descriptor has rank {rank}, so it needs {rank} coordinates, not {count}")
    return per_axis(coords, rank, int32, "coordinates")
