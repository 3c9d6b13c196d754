"""Gluon's names for mbarriers, which it allocates and initialises in two steps."""

from __future__ import annotations

from typing import Any

from ...... import gpu
from ......errors import CompilationError
from ......gpu import _barriers
from ......gpu._placement import Placement, row_major
from ......gpu._steps import doubling, share_of
from ......language._tensor import Shape, constant
from ......language._types import int64

__all__ = ["MBarrierLayout", "allocate_mbarrier", "arrive", "init", "invalidate", "wait"]


class MBarrierLayout(gpu.SwizzledSharedLayout):
    """One int64 in each CTA. If the first step of `cga_layout` is zero, each two CTAs share the even one's."""

    def __init__(self, cga_layout: Any = None) -> None:
        super().__init__(1, 1, 1, (0,), cga_layout)

    @staticmethod
    def multicta(num_ctas: int, two_cta: bool = False) -> MBarrierLayout:
        """The layout for a shape of [num_ctas], or with `two_cta` of half that."""
        if two_cta and num_ctas < 2:
            raise CompilationError("a pair needs num_ctas of 2 or more")
        return MBarrierLayout(((0,),) * two_cta + doubling(0, 1, 1, num_ctas >> two_cta))

    @property
    def _where(self) -> str:
        return "pair" if self.cga_layout[:1] == ((0,),) else ""

    def _place(self, shape: Shape, itemsize: int) -> Placement:
        if not all(map(any, self.cga_layout[1:])):
            raise CompilationError("at most two CTAs can share an mbarrier, and they differ in their lowest bit")
        return row_major(share_of(shape, self.cga_layout))


def allocate_mbarrier(batch: Any = None, two_ctas: Any = False) -> gpu.Buffer:
    """The memory for an mbarrier, or for a ring of `batch` of them."""
    is_pair = bool(constant(two_ctas, "two_ctas"))
    return gpu.buffer(int64, (gpu.num_ctas() >> is_pair or 1,), MBarrierLayout.multicta(gpu.num_ctas(), is_pair), batch)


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
