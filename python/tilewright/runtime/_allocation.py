"""The allocator that Triton asks for a kernel's scratch memory. No kernel of Tilewright's needs any."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from typing import Any

Allocator = Callable[[int, int, int | None], Any]


class NullAllocator:
    """Stands for an allocator until one is set."""

    def __call__(self, size: int, alignment: int, stream: int | None) -> Any:
        raise RuntimeError("there is no allocator for scratch memory; pass one to set_allocator")


_NONE = NullAllocator()
#: Libraries read this, to leave an allocator of the user's in place.
_allocator: contextvars.ContextVar[Allocator] = contextvars.ContextVar("allocator", default=_NONE)


def set_allocator(allocator: Allocator) -> None:
    """Records `allocator(size, alignment, stream)`. Descriptors made in a kernel work with or without one."""
    _allocator.set(allocator)
