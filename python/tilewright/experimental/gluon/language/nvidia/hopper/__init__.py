"""The tensor copy engine, clusters, and Gluon's names for `gpu.mma`."""

from __future__ import annotations

from typing import Any

from ...... import gpu
from ......errors import CompilationError
from ......language._tensor import choice, constant, tensor
from ..ampere import async_copy
from . import cluster, mbarrier, tma

__all__ = [
    "async_copy",
    "cluster",
    "fence_async_shared",
    "mbarrier",
    "tma",
    "warpgroup_mma",
    "warpgroup_mma_accumulator",
    "warpgroup_mma_init",
    "warpgroup_mma_wait",
]

#: An accumulator in flight is an ordinary tile.
warpgroup_mma_accumulator = tensor


def fence_async_shared(cluster: bool = False) -> None:
    """`gpu.fence`. A CTA writes only its own shared memory, so `cluster` adds nothing."""
    gpu.fence()


def warpgroup_mma_init(value: Any) -> Any:
    """Returns `value`, since any tile can be an accumulator."""
    return value


def warpgroup_mma(
    a: Any,
    b: Any,
    acc: Any,
    *,
    use_acc: Any = True,
    precision: str | None = None,
    max_num_imprecise_acc: int | None = None,
    is_async: bool = False,
) -> Any:
    """`gpu.mma`, and unless `is_async` the wait for it."""
    result = gpu.mma(a, b, acc, use_acc)
    if b.dtype.is_fp32():
        choice(precision, {None: None, "tf32": None}, "precision")
    if b.dtype.is_fp8() and 0 < (constant(max_num_imprecise_acc, "max_num_imprecise_acc") or 0) <= b.shape[0]:
        raise CompilationError(
            "max_num_imprecise_acc is not supported", notes=["help: multiply with use_acc=False, and add the results"]
        )
    return result if is_async else gpu.wait_mmas(0, result)


def warpgroup_mma_wait(num_outstanding: Any = 0, deps: Any = None) -> Any:
    """`gpu.wait_mmas`."""
    return gpu.wait_mmas(num_outstanding, *(deps or ()))
