"""Gluon's names for mbarriers, which it allocates and initialises in two steps."""

from __future__ import annotations

from typing import Any

from ...... import gpu
from ......errors import CompilationError
from ......gpu import _barriers
from ......gpu._placement import Placement, row_major
from ......gpu._steps import doubling, share_of
from ......language._tensor import Shape
from ......language._types import int64

__all__ = ["MBarrierLayout", "allocate_mbarrier", "arrive", "init", "invalidate", "wait"]

_NO_PAIRS = "an mbarrier that a pair of CTAs shares is not supported"


class MBarrierLayout(gpu.SwizzledSharedLayout):
    """One int64 in each CTA."""

    def __init__(self, cga_layout: Any = None) -> None:
        super().__init__(1, 1, 1, (0,), cga_layout)

    @staticmethod
    def multicta(num_ctas: int, two_cta: bool = False) -> MBarrierLayout:
        """The layout for a shape of [num_ctas]."""
        if two_cta:
            raise CompilationError(_NO_PAIRS)
        return MBarrierLayout(doubling(0, 1, 1, num_ctas))

    def _place(self, shape: Shape, itemsize: int) -> Placement:
        if not all(map(any, self.cga_layout)):
            raise CompilationError(_NO_PAIRS)
        return row_major(share_of(shape, self.cga_layout))


def allocate_mbarrier(batch: Any = None, two_ctas: bool = False) -> gpu.Buffer:
    """The memory for an mbarrier, or for a ring of `batch` of them."""
    return gpu.buffer(int64, (gpu.num_ctas(),), MBarrierLayout.multicta(gpu.num_ctas(), two_ctas), batch)


def init(mbarrier: Any, count: Any) -> None:
    """Makes an mbarrier whose phases each take `count` arrivals."""
    _barriers.initialize(mbarrier, count)


def invalidate(mbarrier: Any) -> None:
    """`gpu.invalidate`."""
    gpu.invalidate(mbarrier)


def wait(mbarrier: Any, phase: Any, pred: Any = True, deps: Any = ()) -> None:
    """`gpu.wait`. The compiler finds `deps` for itself."""
    gpu.wait(mbarrier, phase, pred)


def arrive(mbarrier: Any, *, count: Any = 1, pred: Any = True) -> None:
    """`gpu.arrive`."""
    gpu.arrive(mbarrier, count, pred)
