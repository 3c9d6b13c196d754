"""The accumulators of AMD's matrix instructions."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..language._tensor import Shape
from ._layouts import MatrixLayout
from ._steps import Steps, doubling, scaled


def _result_lanes(rank: int, size: int, lanes: int, run: int, transposed: bool) -> Steps:
    """`size` lanes take a column each, and the other groups of as many the next runs of rows. Or the reverse."""
    rows, columns = (rank - 1, rank - 2) if transposed else (rank - 2, rank - 1)
    return doubling(columns, rank, 1, size) + doubling(rows, rank, run, lanes // size)


def _operand_lanes(rank: int, size: int, lanes: int, depth: int, other: int, k_width: int) -> Steps:
    return doubling(other, rank, 1, size) + doubling(depth, rank, k_width, lanes // size)


@dataclass(frozen=True)
class AMDMFMALayout(MatrixLayout):
    """The accumulator of MFMA, in waves of 64. With `transposed`, a lane has neighbouring columns of one row.

    Along each axis, a wave takes `tiles_per_warp` adjacent results of `instr_shape`, which is [M, N, K].
    """

    version: int
    instr_shape: Shape
    transposed: bool
    warps_per_cta: Shape
    element_bitwidth: int = 32
    tiles_per_warp: Shape = ()
    cga_layout: Steps = ()

    @property
    def rank(self) -> int:
        return len(self.warps_per_cta)

    def _check(self) -> None:
        self._default(element_bitwidth=32, tiles_per_warp=(1,) * self.rank)
        self._require(self.version in (1, 2, 3, 4), f"the version must be 1 to 4, not {self.version}")
        fits = len(self.instr_shape) == 3 and self.instr_shape[:2] in ((16, 16), (32, 32))
        self._require(fits, f"instr_shape must be [16, 16, k] or [32, 32, k], not {self.instr_shape}")
        fits = self.element_bitwidth == 32 or (self.element_bitwidth, self.instr_shape[0]) == (64, 16)
        self._require(fits, f"element_bitwidth must be 32, or 64 for 16 rows, not {self.element_bitwidth}")
        fits = self.rank in (2, 3) and len(self.tiles_per_warp) == self.rank
        self._require(fits, "warps_per_cta and tiles_per_warp need 2 entries each, or 3")
        self._require_powers("warps_per_cta", "tiles_per_warp")
        self._require_cga_layout(self.cga_layout, self.rank)

    def _threads(self) -> tuple[Steps, Steps]:
        rank, size = self.rank, self.instr_shape[0]
        warps: Steps = ()
        for axis in (rank - 1, rank - 2):
            warps += doubling(axis, rank, size * self.tiles_per_warp[axis], self.warps_per_cta[axis])
        warps += doubling(0, rank, 1, math.prod(self.warps_per_cta[:-2]))
        return _result_lanes(rank, size, 64, 4 if self.element_bitwidth == 32 else 1, self.transposed), warps

    def _operand_lanes(self, depth: int, other: int, k_width: int) -> Steps:
        return _operand_lanes(self.rank, self.instr_shape[0], 64, depth, other, k_width)


@dataclass(frozen=True)
class AMDWMMALayout(MatrixLayout):
    """The accumulator of gfx1250's WMMA (version 3). With `transposed`, a lane has neighbouring columns of one row.

    `warp_bases` has the step of each bit of a wave's number, in results of 16 x 16. Registers take the steps that
    are left in order, whatever `reg_bases` says.
    """

    version: int
    transposed: bool
    warp_bases: Steps
    reg_bases: Steps = ()
    instr_shape: Shape = (16, 16, 16)
    cga_layout: Steps = ()
    rank: int = 2

    def _check(self) -> None:
        self._default(instr_shape=(16, 16, 16), rank=2)
        self._require(self.version == 3, f"the version must be 3, which is gfx1250's, not {self.version}")
        fits = len(self.instr_shape) == 3 and self.instr_shape[:2] == (16, 16)
        self._require(fits, f"instr_shape must be [16, 16, k], not {self.instr_shape}")
        self._require(self.rank in (2, 3), f"the rank must be 2 or 3, not {self.rank}")
        self._require_steps(self.warp_bases, self.rank, "warp_bases")
        self._require_cga_layout(self.cga_layout, self.rank)

    def _threads(self) -> tuple[Steps, Steps]:
        unit = (1, 16, 16)[-self.rank :]
        return _result_lanes(self.rank, 16, 32, 8, self.transposed), scaled(self.warp_bases, unit)

    def _operand_lanes(self, depth: int, other: int, k_width: int) -> Steps:
        return _operand_lanes(self.rank, 16, 32, depth, other, k_width)
