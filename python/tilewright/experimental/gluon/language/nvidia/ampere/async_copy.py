"""Gluon's names for `gpu.copy` and its waits."""

from __future__ import annotations

from typing import Any

from ...... import gpu
from ......errors import CompilationError
from ......gpu import commit_copies as commit_group

__all__ = ["async_copy_global_to_shared", "async_load", "commit_group", "mbarrier_arrive", "wait_group"]


def async_load(
    smem: Any,
    pointer: Any,
    mask: Any = None,
    cache_modifier: str = "",
    eviction_policy: str = "",
    volatile: bool = False,
) -> None:
    """`gpu.copy`. The hints for the cache have no effect."""
    if volatile:
        raise CompilationError("an asynchronous copy cannot be volatile")
    gpu.copy(smem, pointer, mask)


async_copy_global_to_shared = async_load


def wait_group(num_outstanding: Any = 0) -> None:
    """`gpu.wait_copies`."""
    gpu.wait_copies(num_outstanding)


def mbarrier_arrive(mbarrier: Any, increment_count: bool = True) -> None:
    """`gpu.track_copies`, so `increment_count` must be false."""
    if increment_count:
        raise CompilationError(
            "mbarrier_arrive is supported only with increment_count=False",
            notes=["help: pass that, and add one arrival for each thread to the mbarrier's count"],
        )
    gpu.track_copies(mbarrier)
