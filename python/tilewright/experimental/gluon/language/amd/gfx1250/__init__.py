"""WMMA, the Tensor Data Mover and asynchronous copies."""

from __future__ import annotations

from typing import Any

from ......gpu._operands import require_target
from ......language._tensor import tensor
from .. import _common
from .._common import scale_layout as get_wmma_scale_layout
from ..cdna3 import buffer_load, buffer_store
from . import async_copy, tdm

__all__ = ["async_copy", "buffer_load", "buffer_store", "get_wmma_scale_layout", "tdm", "wmma", "wmma_scaled"]


def wmma(a: Any, b: Any, acc: Any) -> tensor:
    """`tl.dot`, in the type and the layout of `acc`."""
    require_target("wmma", "gfx1250")
    return _common.product(a, b, acc)


def wmma_scaled(a: Any, a_scale: Any, a_format: str, b: Any, b_scale: Any, b_format: str, acc: Any) -> tensor:
    """`tl.dot_scaled`, in the layout of `acc`. A scale may also be one value for all blocks."""
    require_target("wmma_scaled", "gfx1250")
    return _common.scaled_product(a, a_scale, a_format, b, b_scale, b_format, acc)
