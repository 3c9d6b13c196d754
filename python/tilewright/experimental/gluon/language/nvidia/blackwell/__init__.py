"""Gluon's names for tensor memory and its products."""

from __future__ import annotations

from typing import Any

from ...... import gpu
from ......errors import CompilationError
from ......gpu import TensorBuffer as tensor_memory_descriptor
from ......gpu._tensor_memory import TensorMemoryLayout, TensorMemoryScalesLayout, allocate_in_tensor_memory
from ......gpu._tensor_mma import copying_ctas
from ......language._compile_time import unwrap
from ......language._tensor import constant
from ..hopper import async_copy, cluster, fence_async_shared
from . import clc, mbarrier, tma

__all__ = [
    "TensorMemoryLayout",
    "TensorMemoryScalesLayout",
    "allocate_tensor_memory",
    "async_copy",
    "clc",
    "cluster",
    "fence_async_shared",
    "get_tmem_reg_layout",
    "mbarrier",
    "tcgen05_commit",
    "tcgen05_copy",
    "tcgen05_mma",
    "tcgen05_mma_barrier_count",
    "tcgen05_mma_scaled",
    "tensor_memory_descriptor",
    "tma",
]


def allocate_tensor_memory(element_ty: Any, shape: Any, layout: Any, value: Any = None) -> gpu.TensorBuffer:
    """`gpu.tensor_buffer` or `gpu.scale_buffer`, which then holds `value` if one is given."""
    buffer = allocate_in_tensor_memory(element_ty, shape, layout)
    if value is not None:
        buffer.store(value)
    return buffer


def get_tmem_reg_layout(*args: Any, **kwargs: Any) -> gpu.AutoLayout:
    """Like a buffer's `get_reg_layout`, it leaves the layout to the compiler."""
    return gpu.AutoLayout()


def tcgen05_copy(src: Any, dst: Any) -> None:
    """`gpu.tensor_copy`."""
    gpu.tensor_copy(src, dst)


def tcgen05_commit(barrier: Any, pred: Any = True, descs: Any = ()) -> None:
    """`gpu.commit`."""
    gpu.commit(barrier, pred, descs)


def _commit_all(operands: tuple[Any, ...], pred: Any, multicast: Any, barriers: Any, preds: Any) -> None:
    barriers = unwrap(barriers) or ()
    preds = unwrap(preds) or (True,) * len(barriers)
    if len(preds) != len(barriers):
        raise CompilationError(f"mbarrier_preds needs {len(barriers)} entries, one for each mbarrier")
    shared = tuple(x for x in operands if not x._in_tensor_memory) if constant(multicast, "multicast") else ()
    for barrier, own in zip(barriers, preds, strict=True):
        gpu.commit(barrier, own if pred is True else pred & own, shared)


def tcgen05_mma(
    a: Any,
    b: Any,
    acc: Any,
    *,
    use_acc: Any = True,
    pred: Any = True,
    multicast: Any = False,
    mbarriers: Any = None,
    mbarrier_preds: Any = None,
) -> None:
    """`gpu.tensor_mma`, and a `gpu.commit` for each of `mbarriers`."""
    gpu.tensor_mma(a, b, acc, accumulate=use_acc, pred=pred)
    _commit_all((a, b), pred, multicast, mbarriers, mbarrier_preds)


def tcgen05_mma_scaled(
    a: Any,
    b: Any,
    acc: Any,
    a_scale: Any,
    b_scale: Any,
    a_type: str,
    b_type: str,
    *,
    use_acc: Any = True,
    pred: Any = True,
    multicast: Any = False,
    mbarriers: Any = None,
    mbarrier_preds: Any = None,
) -> None:
    """Likewise, with scales."""
    gpu.tensor_mma(a, b, acc, (a_scale, b_scale), (a_type, b_type), use_acc, pred)
    _commit_all((a, b), pred, multicast, mbarriers, mbarrier_preds)


def tcgen05_mma_barrier_count(smems: Any, multicast: Any, two_ctas: Any = False) -> int:
    """How many arrivals each CTA gets from a commit that is multicast for these buffers."""
    masks = [0, *map(copying_ctas, smems if constant(multicast, "multicast") else ())]
    starters = range(0, gpu.num_ctas(), 2 if constant(two_ctas, "two_ctas") else 1)
    return sum(any(not cta & ~mask for mask in masks) for cta in starters)
