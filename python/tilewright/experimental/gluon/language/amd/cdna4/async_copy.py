"""Gluon's names for `gpu.copy` and its waits on gfx950. The hints for the cache have no effect."""

from __future__ import annotations

from typing import Any

from ......gpu import commit_copies as commit_group
from ......gpu._buffers import one_buffer
from ......language._tensor import tensor
from .. import _common
from .._common import wait_group

__all__ = ["buffer_load_to_shared", "commit_group", "global_load_to_shared", "load_shared_relaxed", "wait_group"]


def global_load_to_shared(dest: Any, ptr: Any, mask: Any = None, other: Any = None, cache_modifier: str = "") -> None:
    """`gpu.copy`, so `other` can only be zero."""
    _common.copy(dest, ptr, mask, other)


def buffer_load_to_shared(
    dest: Any, ptr: Any, offsets: Any, mask: Any = None, other: Any = None, cache_modifier: str = ""
) -> None:
    """Likewise from `ptr + offsets`."""
    _common.copy(dest, _common.addresses(ptr, offsets), mask, other)


def load_shared_relaxed(smem: Any, layout: Any) -> tensor:
    """`smem.load(layout)`."""
    return one_buffer(smem, "load_shared_relaxed").load(layout)
