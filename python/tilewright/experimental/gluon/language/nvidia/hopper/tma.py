"""Gluon's names for the tensor copy engine."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...... import gpu
from ......language import _descriptors
from ......language._descriptors import tensor_descriptor
from ......language._im2col import im2col_descriptor as tensor_descriptor_im2col

__all__ = [
    "async_atomic_add",
    "async_atomic_and",
    "async_atomic_max",
    "async_atomic_min",
    "async_atomic_or",
    "async_atomic_xor",
    "async_copy_global_to_shared",
    "async_copy_global_to_shared_im2col",
    "async_copy_shared_to_global",
    "async_load",
    "async_load_im2col",
    "async_store",
    "make_tensor_descriptor",
    "store_wait",
    "tensor_descriptor",
    "tensor_descriptor_im2col",
]


def async_load(
    tensor_desc: Any, coord: Any, barrier: Any, result: Any, pred: Any = True, multicast: bool = False
) -> None:
    """`gpu.tma_load` through a tiled descriptor."""
    gpu.tma_load(tensor_desc, coord, barrier, result, pred, multicast)


def async_load_im2col(
    tensor_desc: Any, coord: Any, offsets: Any, barrier: Any, result: Any, pred: Any = True, multicast: bool = False
) -> None:
    """`gpu.tma_load` through an im2col descriptor."""
    gpu.tma_load(tensor_desc, coord, barrier, result, pred, multicast, offsets)


def _store(combine: str | None) -> Callable[..., None]:
    def function(tensor_desc: Any, coord: Any, src: Any) -> None:
        gpu.fence()
        gpu.tma_store(tensor_desc, coord, src, combine)

    function.__name__ = function.__qualname__ = f"async_atomic_{combine}" if combine else "async_store"
    function.__doc__ = f"`gpu.fence`, and `gpu.tma_store` with combine={combine!r}."
    return function


async_store = _store(None)
async_atomic_add, async_atomic_min, async_atomic_max = map(_store, ("add", "min", "max"))
async_atomic_and, async_atomic_or, async_atomic_xor = map(_store, ("and", "or", "xor"))

async_copy_global_to_shared = async_load
async_copy_global_to_shared_im2col = async_load_im2col
async_copy_shared_to_global = async_store


def store_wait(pendings: Any, read_only: bool = True) -> None:
    """`gpu.wait_stores`."""
    gpu.wait_stores(pendings, written=not read_only)


def make_tensor_descriptor(
    base: Any, shape: Any, strides: Any, block_shape: Any, layout: Any, padding_option: str = "zero"
) -> tensor_descriptor:
    """`tl.make_tensor_descriptor`, whose result has `layout`."""
    desc = _descriptors.make_tensor_descriptor(base, shape, strides, block_shape, padding_option)
    desc.layout = layout
    return desc
