"""The layouts that a buffer can name. Each gives a `Placement` once the shape is known."""

from __future__ import annotations

import abc
import math
from dataclasses import dataclass, replace
from typing import Any

from ..errors import CompilationError
from ..language._tensor import Shape, constant, constant_shape, scalar_type
from ._placement import Placement, row_major, swizzled, widest_swizzle
from ._steps import Record, Steps, along, doubling, is_power_of_2, share_of


class SharedLayout(Record, abc.ABC):
    rank: int
    #: For each bit of a CTA's number, the lowest first, its step in units of one CTA's share.
    cga_layout: Steps

    @property
    def _where(self) -> str:
        """The place that a buffer's type names, if it is not plain shared memory."""
        return ""

    @property
    def _padded_axis(self) -> int | None:
        """The axis along which each 8 bytes are followed by 8 of padding."""
        return None

    def _place(self, shape: Shape, itemsize: int) -> Placement:
        shape = tuple(extent << (axis == self._padded_axis) for axis, extent in enumerate(shape))
        return self._place_share(share_of(shape, self.cga_layout), itemsize).in_cluster(shape, self.cga_layout)

    @abc.abstractmethod
    def _place_share(self, shape: Shape, itemsize: int) -> Placement: ...


@dataclass(frozen=True)
class NVMMASharedLayout(SharedLayout):
    """What the copy engine writes and matrix instructions read. With `transposed`, the first axis is contiguous.

    With `fp4_padded`, it holds e2m1 values for a product with 8-bit ones, and takes twice its bytes.
    """

    swizzle_byte_width: int
    element_bitwidth: int
    rank: int = 2
    transposed: bool = False
    fp4_padded: bool = False
    cga_layout: Steps = ()

    def _check(self) -> None:
        width, bits = self.swizzle_byte_width, self.element_bitwidth
        self._require(width in (0, 32, 64, 128), f"swizzle_byte_width must be 0, 32, 64 or 128, not {width}")
        self._require(bits in (8, 16, 32, 64), f"element_bitwidth must be 8, 16, 32 or 64, not {bits}")
        self._require(self.rank >= (2 if width else 1), f"a rank of {self.rank} is too low")
        self._require(bits == 8 or not self.fp4_padded, "fp4_padded needs elements of 8 bits")
        self._require_cga_layout(self.cga_layout, self.rank)

    @property
    def _padded_axis(self) -> int | None:
        return (0 if self.transposed else self.rank - 1) if self.fp4_padded else None

    @staticmethod
    def get_default_for(
        block_shape: Any, dtype: Any, transposed: bool = False, fp4_padded: bool = False, cga_layout: Any = None
    ) -> NVMMASharedLayout:
        """The layout with the widest swizzle that fits the shape."""
        shape, bits = constant_shape(block_shape), scalar_type(dtype).primitive_bitwidth
        plain = NVMMASharedLayout(0, bits, len(shape), transposed, fp4_padded, cga_layout)
        share = plain._rotated(share_of(shape, plain.cga_layout))
        width = widest_swizzle(share, bits // 8 << fp4_padded)
        return replace(plain, swizzle_byte_width=width) if width > 16 else plain

    def _rotated(self, shape: Shape) -> Shape:
        return (*shape[1:], shape[0]) if self.transposed else shape

    def _place_share(self, shape: Shape, itemsize: int) -> Placement:
        if itemsize * 8 != self.element_bitwidth:
            raise CompilationError(f"the layout is for elements of {self.element_bitwidth} bits, not {itemsize * 8}")
        shape, width = self._rotated(shape), self.swizzle_byte_width
        # Where no swizzle fits, matrix instructions can still read slabs of 16 bytes.
        width = width or 16 * (widest_swizzle(shape, itemsize) == 16)
        placement = swizzled(shape, itemsize, width) if width else row_major(shape)
        return placement.permuted([self.rank - 1, *range(self.rank - 1)]) if self.transposed else placement


@dataclass(frozen=True)
class SwizzledSharedLayout(SharedLayout):
    """Dense in `order`, the fastest axis first, but for an XOR of each column with a phase of its row.

    The phase is `row // per_phase % max_phase`, and counts groups of `vec` columns.
    """

    vec: int
    per_phase: int
    max_phase: int
    order: tuple[int, ...]
    cga_layout: Steps = ()

    @property
    def rank(self) -> int:  # type: ignore[override]
        return len(self.order)

    def _check(self) -> None:
        self._require_powers("vec", "per_phase", "max_phase")
        self._require_order(self.order)
        self._require_cga_layout(self.cga_layout, self.rank)

    def _place_share(self, shape: Shape, itemsize: int) -> Placement:
        rank, axes = self.rank, self.order[::-1]
        placement = row_major(tuple(shape[axis] for axis in axes))
        if rank > 1 and self.max_phase > 1:
            width, height = placement.atom[-1], placement.shape[-2]
            height = min(self.per_phase * self.max_phase, height & -height)
            rows = [1 << bit for bit in range(height.bit_length() - 1)]
            steps = [(*along(rank - 2, rank - 1, row), row // self.per_phase * self.vec % width) for row in rows]
            atom = (*placement.atom[:-2], height, width)
            placement = replace(placement, atom=atom, offsets=(*placement.offsets, *steps))
        return placement.permuted([axes.index(axis) for axis in range(rank)])


@dataclass(frozen=True)
class PaddedSharedLayout(SharedLayout):
    """Dense, but for `amount` unused elements after each `interval` of the others: [[interval, amount]].

    `offset_bases` has the step of each bit of a dense offset, and must go through one axis after another.
    """

    interval_padding_pairs: tuple[tuple[int, int], ...]
    offset_bases: Steps
    cga_layout: Steps
    shape: Shape

    @staticmethod
    def with_identity_for(
        interval_padding_pairs: Any, shape: Any, order: Any, cga_layout: Any = None
    ) -> PaddedSharedLayout:
        """The layout of `shape` whose axes lie in `order`, the fastest first."""
        dense, extents = SwizzledSharedLayout(1, 1, 1, order, cga_layout), constant_shape(shape)
        if dense.rank != len(extents):
            raise ValueError(f"PaddedSharedLayout: the order {dense.order} does not fit the shape {extents}")
        steps = _dense_steps(share_of(extents, dense.cga_layout), dense.order)
        return PaddedSharedLayout(interval_padding_pairs, steps, dense.cga_layout, extents)

    @property
    def rank(self) -> int:  # type: ignore[override]
        return len(self.shape)

    @property
    def order(self) -> tuple[int, ...]:
        """The axes, the fastest first."""
        moved = [axis for step in self.offset_bases for axis, size in enumerate(step) if size]
        return tuple(dict.fromkeys([*moved, *reversed(range(self.rank))]))

    def _check(self) -> None:
        pairs = self.interval_padding_pairs
        fits = len(pairs) == 1 and isinstance(pairs[0], tuple) and len(pairs[0]) == 2
        self._require(fits, f"it takes one pair of an interval and an amount, as in [[64, 8]], not {pairs}")
        interval, amount = pairs[0]
        self._require(is_power_of_2(interval) and interval < 2**31, f"the interval {interval} is no power of two")
        self._require(isinstance(amount, int) and 0 < amount < 2**15, f"the amount must be 1 to 32767, not {amount}")
        self._require_cga_layout(self.cga_layout, self.rank)
        self._require_steps(self.offset_bases, self.rank, "offset_bases")
        is_dense = self.offset_bases == _dense_steps(share_of(self.shape, self.cga_layout), self.order)
        self._require(is_dense, "offset_bases must go through one axis after another, as with_identity_for's do")

    def _place(self, shape: Shape, itemsize: int) -> Placement:
        if shape != self.shape:
            raise CompilationError(f"the padded layout is for the shape {list(self.shape)}, not {list(shape)}")
        return super()._place(shape, itemsize)

    def _place_share(self, shape: Shape, itemsize: int) -> Placement:
        gaps, axes = self.interval_padding_pairs[0], self.order[::-1]
        placement = row_major(tuple(shape[axis] for axis in axes), math.gcd(*gaps)).with_gaps(gaps)
        if placement is None:
            raise CompilationError(
                f"a buffer of shape {list(shape)} cannot have padding after each {gaps[0]} elements",
                notes=["the interval must divide a row whose length is no power of two"],
            )
        return placement.permuted([axes.index(axis) for axis in range(self.rank)])


def _dense_steps(shape: Shape, order: tuple[int, ...]) -> Steps:
    return tuple(step for axis in order for step in doubling(axis, len(shape), 1, 2 * shape[axis] - 1))


def cga_layout_of(split: Any, rank: int) -> Steps:
    """`split` has the axis that each bit of a CTA's number halves, or None. An axis loses its top bit first."""
    split = constant(split, "split")
    axes = [constant(axis, "each axis of split") for axis in (split if isinstance(split, tuple) else [split])]
    steps: list[tuple[int, ...]] = []
    for axis in reversed(axes):
        if axis is not None and axis not in range(-rank, rank):
            raise CompilationError(f"each entry of split must be None or one of the {rank} axes, not {axis!r}")
        steps.append((0,) * rank if axis is None else along(axis % rank, rank, 1 << sum(bool(s[axis]) for s in steps)))
    return tuple(reversed(steps))
