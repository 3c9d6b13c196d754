"""Ampere's mbarriers, which now also count bytes."""

from __future__ import annotations

from typing import Any

from ...... import gpu
from ..ampere.mbarrier import MBarrierLayout, allocate_mbarrier, arrive, init, invalidate, wait

__all__ = ["MBarrierLayout", "allocate_mbarrier", "arrive", "expect", "init", "invalidate", "wait"]


def expect(mbarrier: Any, bytes_per_cta: Any, pred: Any = True) -> None:
    """`gpu.expect`."""
    gpu.expect(mbarrier, bytes_per_cta, pred)
