"""All of `cdna3`, with block-scaled MFMA and asynchronous copies."""

from __future__ import annotations

from typing import Any

from ......gpu._operands import require_target
from ......language._tensor import tensor
from .. import _common, cdna3
from .._common import scale_layout as get_mfma_scale_layout
from ..cdna3 import *  # noqa: F403
from . import async_copy

__all__ = ["async_copy", "get_mfma_scale_layout", "mfma_scaled"]
__all__ += cdna3.__all__


def mfma_scaled(a: Any, a_scale: Any, a_format: str, b: Any, b_scale: Any, b_format: str, acc: Any) -> tensor:
    """`tl.dot_scaled`, in the layout of `acc`. A scale may also be one value for all blocks."""
    require_target("mfma_scaled", "gfx950")
    return _common.scaled_product(a, a_scale, a_format, b, b_scale, b_format, acc)
