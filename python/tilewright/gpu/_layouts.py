"""The layouts that a tile can name. Each is a way to write a `#tile_gpu.layout` attribute."""

from __future__ import annotations

import abc
import math
from dataclasses import dataclass
from typing import Any

from ..errors import CompilationError
from ..language._compile_time import unwrap
from ..language._emitter import emitter
from ..language._literals import to_tensor
from ..language._tensor import Shape, describe, emit, tensor
from ._roles import cluster_steps, num_warps
from ._steps import Record, Steps, doubling, is_power_of_2, scaled, shape_text, share_of, steps_text


@dataclass(frozen=True)
class AutoLayout:
    """Leaves the layout to the compiler."""


@dataclass(frozen=True)
class CoalescedLayout:
    """Leaves the layout to the compiler, which coalesces accesses to global memory."""


class DistributedLayout(Record, abc.ABC):
    #: For each bit of a CTA's number, the lowest first, its step in units of one CTA's share.
    cga_layout: Steps

    @property
    @abc.abstractmethod
    def rank(self) -> int: ...

    @abc.abstractmethod
    def _threads(self) -> tuple[Steps, Steps]:
        """The steps of the lanes and of the warps, through a tile that is large enough for all of them."""

    def _steps(self, shape: Shape) -> tuple[Steps, Steps, Steps]:
        """The steps of the lanes, the warps and the CTAs through `shape`."""
        share = share_of(shape, self.cga_layout)
        lanes, warps = (_inside(steps, share) for steps in self._threads())
        return lanes, warps, scaled(self.cga_layout, share)


class MatrixLayout(DistributedLayout):
    """The accumulator of a matrix instruction."""

    @abc.abstractmethod
    def _operand_lanes(self, depth: int, other: int, k_width: int) -> Steps:
        """The lanes' steps through an operand whose axis `depth` is K."""


def _inside(steps: Steps, shape: Shape) -> Steps:
    return tuple(tuple(size * (size < extent) for size, extent in zip(step, shape, strict=True)) for step in steps)


def _without(steps: Steps, axis: int) -> Steps:
    return tuple((*step[:axis], *step[axis + 1 :]) for step in steps)


def _still(steps: Steps, axis: int) -> Steps:
    return tuple((*step[:axis], 0, *step[axis + 1 :]) for step in steps)


@dataclass(frozen=True)
class BlockedLayout(DistributedLayout):
    """Along each axis: a thread's neighbours, then lanes, then warps. `order` lists the axes, the fastest first."""

    size_per_thread: Shape
    threads_per_warp: Shape
    warps_per_cta: Shape
    order: tuple[int, ...]
    cga_layout: Steps = ()

    @property
    def rank(self) -> int:
        return len(self.order)

    def _check(self) -> None:
        lengths = {len(self.size_per_thread), len(self.threads_per_warp), len(self.warps_per_cta), self.rank}
        self._require(len(lengths) == 1, "each list needs one entry for each axis")
        self._require_powers("size_per_thread", "threads_per_warp", "warps_per_cta")
        self._require_order(self.order)
        self._require_cga_layout(self.cga_layout, self.rank)

    def _threads(self) -> tuple[Steps, Steps]:
        lanes: Steps = ()
        warps: Steps = ()
        for axis in self.order:
            size, threads = self.size_per_thread[axis], self.threads_per_warp[axis]
            lanes += doubling(axis, self.rank, size, threads)
            warps += doubling(axis, self.rank, size * threads, self.warps_per_cta[axis])
        return lanes, warps


@dataclass(frozen=True)
class SliceLayout(DistributedLayout):
    """`parent` without its axis `dim`, as a reduction along that axis leaves it."""

    dim: int
    parent: DistributedLayout

    @property
    def rank(self) -> int:
        return self.parent.rank - 1

    @property
    def cga_layout(self) -> Steps:  # type: ignore[override]
        return _without(self.parent.cga_layout, self.dim)

    def _check(self) -> None:
        if not _is_open(self):
            self._require(isinstance(self.parent, DistributedLayout), f"{self.parent!r} is no layout of a tile")
            self._require(self.dim in range(self.parent.rank), f"the parent has no axis {self.dim}")

    def _threads(self) -> tuple[Steps, Steps]:
        lanes, warps = self.parent._threads()
        return _without(lanes, self.dim), _without(warps, self.dim)

    def _parent_shape(self, shape: Shape) -> Shape:
        """`shape`, and an axis just long enough for the parent's steps."""
        lanes, warps = self.parent._threads()
        reach = max(2 * step[self.dim] for step in (*lanes, *warps)) or 1
        reach <<= sum(bool(step[self.dim]) for step in self.parent.cga_layout)
        return (*shape[: self.dim], reach, *shape[self.dim :])


@dataclass(frozen=True)
class NVMMADistributedLayout(MatrixLayout):
    """The accumulator of `mma.sync` (version [2, 0]) or of `wgmma` (version [3, 0])."""

    version: tuple[int, int]
    warps_per_cta: Shape
    instr_shape: Shape
    cga_layout: Steps = ()

    @property
    def rank(self) -> int:
        return len(self.warps_per_cta)

    def _check(self) -> None:
        self._require(self.version[0] in (2, 3), f"the version must be [2, 0] or [3, 0], not {self.version}")
        self._require_powers("warps_per_cta")
        self._require_cga_layout(self.cga_layout, self.rank)
        if self.version[0] == 2:
            self._require(self.rank in (2, 3), "warps_per_cta needs 2 or 3 entries")
            return
        self._require(self.rank == 2 and self.warps_per_cta[0] >= 4, "wgmma needs warps_per_cta = [4 or more, n]")
        fits = len(self.instr_shape) == 3 and self.instr_shape[0] == 16 and self.instr_shape[1] in range(8, 257, 8)
        self._require(fits, f"instr_shape must be [16, a multiple of 8 up to 256, k], not {self.instr_shape}")
        self._require(
            self.warps_per_cta[1] == 1 or is_power_of_2(self.instr_shape[1]),
            "with several warps along the columns, the instruction's width must be a power of two",
        )

    def _threads(self) -> tuple[Steps, Steps]:
        rank, is_wgmma = self.rank, self.version[0] == 3
        down = doubling(rank - 2, rank, 16, self.warps_per_cta[-2])
        across = doubling(rank - 1, rank, self.instr_shape[1] if is_wgmma else 8, self.warps_per_cta[-1])
        batch = doubling(0, rank, 1, math.prod(self.warps_per_cta[:-2]))
        lanes = doubling(rank - 1, rank, 2, 4) + doubling(rank - 2, rank, 1, 8)
        return lanes, down + across if is_wgmma else across + down + batch

    def _operand_lanes(self, depth: int, other: int, k_width: int) -> Steps:
        return doubling(depth, self.rank, k_width, 4) + doubling(other, self.rank, 1, 8)


@dataclass(frozen=True)
class DotOperandLayout(DistributedLayout):
    """The left (0) or right (1) operand of a product whose result has `parent`. A thread has `k_width` neighbours."""

    operand_index: int
    parent: DistributedLayout
    k_width: int

    @property
    def rank(self) -> int:
        return self.parent.rank

    @property
    def _depth_axis(self) -> int:
        return self.rank - 1 - self.operand_index

    @property
    def cga_layout(self) -> Steps:  # type: ignore[override]
        return _still(self.parent.cga_layout, self._depth_axis)

    def _check(self) -> None:
        self._require(self.operand_index in (0, 1), f"operand_index must be 0 or 1, not {self.operand_index}")
        fits = isinstance(self.parent, DistributedLayout) and self.rank > 1
        self._require(fits, f"{self.parent!r} is no layout of a matrix")
        if isinstance(self.parent, MatrixLayout):
            self._require_powers("k_width")

    def _threads(self) -> tuple[Steps, Steps]:
        depth, other = self._depth_axis, self.rank - 2 + self.operand_index
        lanes, warps = (_still(steps, depth) for steps in self.parent._threads())
        if isinstance(self.parent, MatrixLayout):
            lanes = self.parent._operand_lanes(depth, other, self.k_width)
        return lanes, warps


@dataclass(frozen=True)
class DistributedLinearLayout(DistributedLayout):
    """The step through `shape` of each bit of a register's, lane's, warp's and CTA's number.

    Registers take the bits that are left in order, whatever `reg_bases` says.
    """

    reg_bases: Steps
    lane_bases: Steps
    warp_bases: Steps
    block_bases: Steps
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def cga_layout(self) -> Steps:  # type: ignore[override]
        share = share_of(self.shape, self.block_bases)
        return tuple(tuple(size // n for size, n in zip(step, share, strict=True)) for step in self.block_bases)

    def _check(self) -> None:
        self._require_steps(self.lane_bases + self.warp_bases + self.block_bases, self.rank, "the threads")

    def _threads(self) -> tuple[Steps, Steps]:
        return self.lane_bases, self.warp_bases

    def _steps(self, shape: Shape) -> tuple[Steps, Steps, Steps]:
        return _inside(self.lane_bases, shape), _inside(self.warp_bases, shape), _inside(self.block_bases, shape)


def _is_open(layout: Any) -> bool:
    """Whether `layout` leaves the choice to the compiler."""
    if isinstance(layout, SliceLayout):
        return _is_open(layout.parent)
    return isinstance(layout, (AutoLayout, CoalescedLayout))


def with_layout(x: Any, layout: Any) -> tensor:
    """`x`, held by the threads that `layout` names."""
    return _named(to_tensor(x), unwrap(layout), is_index=False)


def indices_with_layout(x: tensor, layout: Any) -> tensor:
    """Likewise for a range or a constant. The parent of a slice goes to the accesses that `x` leads to."""
    return _named(x, unwrap(layout), is_index=True)


def _named(x: tensor, layout: Any, is_index: bool) -> tensor:
    if layout is None or _is_open(layout):
        return x
    if not isinstance(layout, DistributedLayout):
        raise CompilationError(f"expected the layout of a tile, such as a BlockedLayout, not {describe(layout)}")
    if layout.rank != len(x.shape):
        raise CompilationError(f"a layout of rank {layout.rank} does not fit {describe(x)}")
    if not x.shape:
        return x
    shape = x.shape
    while is_index and isinstance(layout, SliceLayout):
        shape, layout = layout._parent_shape(shape), layout.parent
    lanes, warps, ctas = layout._steps(shape)
    threads = getattr(emitter().target, "warp_size", 32)
    if 1 << len(lanes) != threads:
        raise CompilationError(f"the layout is for warps of {1 << len(lanes)} threads, but a warp has {threads}")
    if 1 << len(warps) != num_warps():
        raise CompilationError(
            f"the layout is for {1 << len(warps)} warp(s), but this code runs on {num_warps()}",
            notes=["help: build the layout from num_warps()"],
        )
    text = f"{shape_text(shape)}, lanes = {steps_text(lanes)}, warps = {steps_text(warps)}"
    if ctas := cluster_steps(ctas, len(shape)):
        text += f", ctas = {steps_text(ctas)}"
    return emit("tile_gpu.with_layout", [x], x.type, layout=f"#tile_gpu.layout<{text}>")
