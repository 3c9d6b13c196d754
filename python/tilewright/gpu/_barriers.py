"""mbarriers, and the fence between threads and the units that read shared memory on their own."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ..language._emitter import emitter
from ..language._tensor import constant
from ..language._types import int64
from . import _operands
from ._buffers import Buffer, buffer, one_buffer
from ._operands import flags, int32_scalar, predicate
from ._shared_layouts import SwizzledSharedLayout

#: The most arrivals, and the most bytes, that one phase can wait for.
_MAX_COUNT = (1 << 20) - 1


def barrier_operand(bar: Any, user: str) -> int:
    if one_buffer(bar, user).shape != (1,) or bar.dtype._ir != "i64":
        raise CompilationError(f"{user} needs an mbarrier, not {bar!r}")
    return int(bar.handle)


def _count(value: Any, what: str, most: int = _MAX_COUNT) -> str:
    return f"{_operands.count(value, what, 1, most)} : i32"


def initialize(bar: Any, count: Any) -> None:
    """Makes an mbarrier of a buffer of one int64."""
    operand = barrier_operand(bar, "init")
    most = _MAX_COUNT // 2 if bar.layout._where else _MAX_COUNT
    emitter().create("tile_gpu.mbarrier_init", [operand], (), {"count": _count(count, "count", most)})


def _each(bars: Any) -> list[Any]:
    if isinstance(bars, Buffer) and bars._slots:
        return [bar for slot in range(bars.shape[0]) for bar in _each(bars[slot])]
    return [bars]


class _PairLayout(SwizzledSharedLayout):
    _where = "pair"


def mbarrier(count: Any = 1, slots: Any = None, pair: Any = False) -> Buffer:
    """Allocates an mbarrier, or a ring of `slots` of them, whose phases each take `count` arrivals.

    With `pair`, two CTAs share the even one's. It takes `count` arrivals from each, and only the even CTA waits.
    """
    bars = buffer(int64, (1,), _PairLayout(1, 1, 1, (0,)) if constant(pair, "pair") else None, slots)
    for bar in _each(bars):
        initialize(bar, count)
    return bars


def expect(bar: Any, nbytes: Any, pred: Any = True) -> None:
    """Arrives once, and makes the phase also wait for `nbytes` bytes to be copied into this CTA."""
    operands = [barrier_operand(bar, "expect"), *predicate(pred)]
    emitter().create("tile_gpu.mbarrier_expect", operands, (), {"bytes": _count(nbytes, "nbytes")})


def arrive(bar: Any, count: Any = 1, pred: Any = True, each_warp: Any = False, each_cta: Any = False) -> None:
    """Arrives `count` times, once the whole role has come this far.

    With `each_warp`, every warp arrives for itself. With `each_cta`, the arrivals go to `bar` in every CTA.
    """
    attributes = {"count": _count(count, "count")} | flags(each_warp=each_warp, each_cta=each_cta)
    emitter().create("tile_gpu.mbarrier_arrive", [barrier_operand(bar, "arrive"), *predicate(pred)], (), attributes)


def wait(bar: Any, phase: Any, pred: Any = True) -> None:
    """Waits until the phase with the parity of `phase` is over. On a new mbarrier, parity 1 is over already."""
    operands = [barrier_operand(bar, "wait"), int32_scalar(phase, "phase").handle, *predicate(pred)]
    emitter().create("tile_gpu.mbarrier_wait", operands)


def invalidate(bar: Any) -> None:
    """Ends an mbarrier, or each of a ring, so that its bytes can be used for something else."""
    for each in _each(bar):
        emitter().create("tile_gpu.mbarrier_invalidate", [barrier_operand(each, "invalidate")])


def fence() -> None:
    """Orders the threads' accesses to buffers before those of later `tma_load`s, `tma_store`s and `mma`s."""
    emitter().create("tile_gpu.async_fence")
