"""Where each element of a buffer sits: the contents of a `#tile_gpu.shared` attribute."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..errors import CompilationError
from ..language._tensor import Shape
from ._steps import Step, Steps, along, doubling, is_power_of_2, scaled, shape_text, share_of, steps_text

#: The rows of a swizzled atom.
ATOM_ROWS = 8


@dataclass(frozen=True)
class Placement:
    shape: Shape
    atom: Shape
    offsets: Steps
    #: The axes of the grid of atoms, the fastest first.
    order: tuple[int, ...]
    #: For a slice, the shape of the whole.
    within: Shape = ()
    #: They take the top bits of the axes that they move along.
    ctas: Steps = ()
    #: (interval, amount): that many unused elements follow each interval of the others.
    gaps: tuple[int, ...] = ()

    @property
    def share(self) -> Shape:
        return share_of(self.shape, self.ctas)

    def __str__(self) -> str:
        text = f"{shape_text(self.shape)}, atom = {shape_text(self.atom)}, offsets = {steps_text(self.offsets)}"
        text += f", order = {list(self.order)}"
        text += f", gaps = {self.gaps[1]} every {self.gaps[0]}" if self.gaps else ""
        text += f", within = {shape_text(self.within)}" if self.within else ""
        text += f", ctas = {steps_text(self.ctas)}" if any(map(any, self.ctas)) else ""
        return f"#tile_gpu.shared<{text}>"

    def in_cluster(self, shape: Shape, cga_layout: Steps) -> Placement:
        """The placement of `shape` in which each CTA holds its share as this does."""
        return replace(self, shape=shape, ctas=scaled(cga_layout, self.shape))

    def permuted(self, order: Sequence[int]) -> Placement:
        def moved(entries: Step) -> Step:
            return entries and tuple(entries[axis] for axis in order)

        grid = tuple(map(order.index, self.order))
        offsets, ctas = tuple(map(moved, self.offsets)), tuple(map(moved, self.ctas))
        return Placement(moved(self.shape), moved(self.atom), offsets, grid, moved(self.within), ctas, self.gaps)

    def refined(self, axis: int, step: int) -> Placement | None:
        """The same addresses from atoms whose extent along `axis` divides `step`, if there are such atoms."""
        if step % self.atom[axis] == 0:
            return self
        *rest, top = self.offsets
        last = next(index for index, size in enumerate(top) if size)
        half, faster = self.atom[last] // 2, self.order[: self.order.index(last)]
        is_plain = top == along(last, len(top), half) and not any(other[last] & half for other in rest)
        if self.within or not is_plain:
            return None
        if self.share[last] > self.atom[last] and any(self.share[other] > self.atom[other] for other in faster):
            return None
        order = (last, *(other for other in self.order if other != last))
        return replace(self, atom=_with(self.atom, last, half), offsets=tuple(rest), order=order).refined(axis, step)

    def coarsenings(self) -> Iterator[Placement]:
        """This, and then the same addresses from ever larger atoms."""
        yield self
        axis = next((axis for axis in self.order if self.share[axis] > self.atom[axis]), None)
        if axis is not None and not self.within and self.share[axis] % (2 * self.atom[axis]) == 0:
            offsets = (*self.offsets, along(axis, len(self.atom), self.atom[axis]))
            yield from replace(self, atom=_with(self.atom, axis, 2 * self.atom[axis]), offsets=offsets).coarsenings()

    def sliced(self, axis: int, length: int) -> Placement:
        return replace(self, shape=_with(self.shape, axis, length), within=self.within or self.shape)

    def reshaped(self, shape: Shape) -> Placement | None:
        """The placement that keeps the address of every element, in row-major order, if one does."""
        ctas = _reshaped_steps(self.ctas, self.shape, shape)
        if ctas is None or any(size and not is_power_of_2(n) for s in ctas for size, n in zip(s, shape, strict=True)):
            return None
        old, new = self.share, share_of(shape, ctas)
        if any(0 < size < extent for step in ctas for size, extent in zip(step, new, strict=True)):
            return None
        offsets = _reshaped_steps(self.offsets, old, new)
        if offsets is None:
            return None
        atom = tuple(1 << max((step[axis] for step in offsets), default=0).bit_length() for axis in range(len(new)))
        if math.prod(atom) != math.prod(self.atom) or any(n % size for n, size in zip(new, atom, strict=True)):
            return None

        # Each axis of the old grid carries on where some new axis has got to.
        reached, strides = list(atom), _strides(new)
        order: list[int] = []
        for source in self.order:
            distance, left = self.atom[source] * _strides(old)[source], old[source] // self.atom[source]
            while left > 1:
                open_axes = (axis for axis in range(len(new)) if reached[axis] < new[axis])
                axis = next((axis for axis in open_axes if reached[axis] * strides[axis] == distance), None)
                if axis is None or axis in order[:-1] or (taken := math.gcd(left, new[axis] // reached[axis])) == 1:
                    return None
                order += [] if axis in order else [axis]
                reached[axis], distance, left = reached[axis] * taken, distance * taken, left // taken
        order += [axis for axis in reversed(range(len(new))) if axis not in order]
        return Placement(shape, atom, offsets, tuple(order), ctas=ctas).with_gaps(self.gaps)

    def with_gaps(self, gaps: tuple[int, ...]) -> Placement | None:
        """None unless they lie between atoms, and an element's offset is still a sum over its axes."""
        if not gaps:
            return self
        stride = math.prod(self.atom)
        if math.gcd(*gaps) % stride:
            return None
        for axis in self.order:
            if not is_power_of_2(stride) and stride % gaps[0]:
                return None
            stride *= self.share[axis] // self.atom[axis]
        return replace(self, gaps=gaps)


def _with(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def _strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _reshaped_steps(steps: Steps, old: Shape, new: Shape) -> Steps | None:
    """`steps` through `new`, if each bit that they have is one bit of a coordinate there too."""
    result = []
    for step in steps:
        moved = [0] * len(new)
        for size, stride in zip(step, _strides(old), strict=True):
            for distance in (stride << bit for bit in range(size.bit_length()) if size >> bit & 1):
                axis, unit = next((axis, unit) for axis, unit in enumerate(_strides(new)) if unit <= distance)
                if distance % unit or not is_power_of_2(distance // unit):
                    return None
                moved[axis] |= distance // unit
        result.append(tuple(moved))
    return tuple(result)


def row_major(shape: Shape, widest: int = 2**31) -> Placement:
    rank, width = len(shape), math.gcd(shape[-1], widest)
    atom = (*[1] * (rank - 1), width)
    return Placement(shape, atom, doubling(rank - 1, rank, 1, width), tuple(reversed(range(rank))))


def widest_swizzle(shape: Shape, itemsize: int) -> int:
    """The bytes of the widest swizzled row that divides the last axis, or 0."""
    if len(shape) < 2 or math.prod(shape[:-1]) % ATOM_ROWS:
        return 0
    return next((width for width in (128, 64, 32, 16) if shape[-1] * itemsize % width == 0), 0)


def swizzled(shape: Shape, itemsize: int, row_bytes: int) -> Placement:
    """Slabs of `row_bytes` along the last axis, with bits 7 and up of a byte offset XORed into bits 4 and up."""
    rank, width = len(shape), row_bytes // itemsize
    atom, offsets = [*[1] * (rank - 1), width], list(doubling(rank - 1, rank, 1, width))
    # The rows of an atom come from as many axes as it takes.
    for axis in reversed(range(rank - 1)):
        atom[axis] = min(ATOM_ROWS // math.prod(atom[:-1]), shape[axis] & -shape[axis])
        offsets += doubling(axis, rank, 1, atom[axis])
    if shape[-1] % width or math.prod(atom[:-1]) != ATOM_ROWS:
        raise CompilationError(
            f"a swizzle of {row_bytes} bytes needs a multiple of {ATOM_ROWS} rows and of {width} columns, "
            f"but the shape is {list(shape)}"
        )
    for bit in range((16 // itemsize).bit_length() - 1, width.bit_length() - 1):
        offsets[bit + 3] = (*offsets[bit + 3][:-1], offsets[bit + 3][-1] ^ 1 << bit)
    return Placement(shape, tuple(atom), tuple(offsets), (rank - 2, rank - 1, *reversed(range(rank - 2))))
