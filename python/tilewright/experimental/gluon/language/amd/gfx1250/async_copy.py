"""Gluon's names for `gpu.copy` and its waits on gfx1250."""

from __future__ import annotations

from typing import Any

from ......gpu import commit_copies as commit_group
from .. import _common
from .._common import wait_group

__all__ = ["commit_group", "global_to_shared", "wait_group"]


def global_to_shared(smem: Any, pointer: Any, mask: Any = None, other: Any = None, cache_modifier: str = "") -> None:
    """`gpu.copy`, so `other` can only be zero. The hint for the cache has no effect."""
    _common.copy(smem, pointer, mask, other)
