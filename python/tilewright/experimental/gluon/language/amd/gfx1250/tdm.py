"""Gluon's names for the Tensor Data Mover. The hints have no effect."""

from __future__ import annotations

from typing import Any

from ...... import gpu
from ......errors import CompilationError
from ......gpu import tdm_descriptor as make_tensor_descriptor
from ......language._compile_time import unwrap
from ......language._descriptors import tensor_descriptor

__all__ = ["async_load", "async_store", "async_wait", "make_tensor_descriptor", "prefetch", "tensor_descriptor"]


def _refuse_mbarrier(mbarrier: Any) -> None:
    if unwrap(mbarrier) is not None:
        raise CompilationError("a TDM copy cannot signal an mbarrier", notes=["help: wait for it with async_wait"])


def async_load(
    src: Any,
    offsets: Any,
    dest: Any,
    pred: Any = True,
    mbarrier: Any = None,
    warp_used_hint: int | None = None,
    cache_modifier: str = "",
) -> None:
    """`gpu.tdm_load`."""
    _refuse_mbarrier(mbarrier)
    gpu.tdm_load(src, offsets, dest, pred)


def async_store(dest: Any, offsets: Any, src: Any, mbarrier: Any = None, cache_modifier: str = "") -> None:
    """`gpu.tdm_store`."""
    _refuse_mbarrier(mbarrier)
    gpu.tdm_store(dest, offsets, src)


def async_wait(num_outstanding: Any = 0) -> None:
    """`gpu.wait_tdm`."""
    gpu.wait_tdm(num_outstanding)


def prefetch(src: Any, offsets: Any, pred: Any = True, speculative: bool = False) -> None:
    """`gpu.tdm_prefetch`."""
    gpu.tdm_prefetch(src, offsets, pred)
