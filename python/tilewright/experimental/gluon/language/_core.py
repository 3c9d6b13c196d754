"""Gluon's functions that serve every GPU."""

from __future__ import annotations

from typing import Any

from .... import gpu
from .... import language as tl
from ....gpu._layouts import indices_with_layout
from ....language._emitter import emitter
from ....language._tensor import constant, tensor

# A value of the tile_gpu dialect's enum.
_PUBLISHES_EVERYTHING = "2 : i32"


def arange(start: int, end: int, layout: Any = None) -> tensor:
    """`tl.arange`, with a layout."""
    return indices_with_layout(tl.arange(start, end), layout)


def full(shape: Any, value: Any, dtype: Any, layout: Any = None) -> tensor:
    """`tl.full`, with a layout."""
    return indices_with_layout(tl.full(shape, value, dtype), layout)


def zeros(shape: Any, dtype: Any, layout: Any = None) -> tensor:
    """`tl.zeros`, with a layout."""
    return full(shape, 0, dtype, layout)


def full_like(input: Any, value: Any, shape: Any = None, dtype: Any = None, layout: Any = None) -> tensor:
    """`full`, with the shape and the type of `input` unless they are given."""
    return full(input.shape if shape is None else shape, value, dtype or input.dtype, layout)


def zeros_like(input: Any, shape: Any = None, dtype: Any = None, layout: Any = None) -> tensor:
    """`full_like` of zero."""
    return full_like(input, 0, shape, dtype, layout)


def histogram(input: Any, num_bins: Any, mask: Any = None, layout: Any = None) -> tensor:
    """`tl.histogram`, with a layout for the result."""
    return gpu.with_layout(tl.histogram(input, num_bins, mask), layout)


def convert_layout(value: Any, layout: Any, assert_trivial: bool = False) -> tensor:
    """`gpu.with_layout`. `assert_trivial` is not checked."""
    return gpu.with_layout(value, layout)


def set_auto_layout(value: Any, layout: Any) -> tensor:
    """`gpu.with_layout`."""
    return gpu.with_layout(value, layout)


def allocate_shared_memory(element_ty: Any, shape: Any, layout: Any, value: Any = None) -> gpu.Buffer:
    """`gpu.buffer`, which then holds `value` if one is given."""
    buffer = gpu.buffer(element_ty, shape, layout)
    if value is not None:
        buffer.store(value)
    return buffer


def warp_specialize(functions_and_args: Any, worker_num_warps: Any, worker_num_regs: Any = None) -> Any:
    """`gpu.roles`."""
    return gpu.roles(functions_and_args, worker_num_warps, worker_num_regs)


def barrier(*, cluster: bool = False) -> None:
    """Waits for the threads of this role, or of the whole cluster, and orders their accesses."""
    if constant(cluster, "cluster") and gpu.num_ctas() > 1:
        emitter().create("tile_gpu.cluster_barrier", attributes={"publishes": _PUBLISHES_EVERYTHING})
    else:
        tl.debug_barrier()
