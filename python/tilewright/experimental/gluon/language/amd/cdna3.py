"""MFMA, and accesses by a base and offsets. The compiler chooses the instructions for those, as for any access."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..... import language as tl
from .....gpu._operands import require_target
from . import _common

__all__ = [
    "buffer_atomic_add",
    "buffer_atomic_and",
    "buffer_atomic_max",
    "buffer_atomic_min",
    "buffer_atomic_or",
    "buffer_atomic_xchg",
    "buffer_atomic_xor",
    "buffer_load",
    "buffer_store",
    "mfma",
]


def mfma(a: Any, b: Any, acc: Any) -> tl.tensor:
    """`tl.dot`, in the type and the layout of `acc`."""
    require_target("mfma", "gfx942", "gfx950")
    return _common.product(a, b, acc)


def buffer_load(ptr: Any, offsets: Any, mask: Any = None, other: Any = None, cache: str | None = None) -> tl.tensor:
    """`tl.load` at `ptr + offsets`."""
    return tl.load(_common.addresses(ptr, offsets), mask, other, cache_modifier=cache or "")


def buffer_store(stored_value: Any, ptr: Any, offsets: Any, mask: Any = None, cache: str | None = None) -> None:
    """`tl.store` at `ptr + offsets`."""
    tl.store(_common.addresses(ptr, offsets), stored_value, mask, cache_modifier=cache or "")


def _by_offsets(atomic: Callable[..., tl.tensor]) -> Callable[..., tl.tensor]:
    def function(ptr: Any, offsets: Any, value: Any, mask: Any = None, sem: Any = None, scope: Any = None) -> tl.tensor:
        return atomic(_common.addresses(ptr, offsets), value, mask, sem, scope)

    function.__name__ = function.__qualname__ = f"buffer_{atomic.__name__}"
    function.__doc__ = f"`tl.{atomic.__name__}` at `ptr + offsets`."
    return function


buffer_atomic_add = _by_offsets(tl.atomic_add)
buffer_atomic_and = _by_offsets(tl.atomic_and)
buffer_atomic_max = _by_offsets(tl.atomic_max)
buffer_atomic_min = _by_offsets(tl.atomic_min)
buffer_atomic_or = _by_offsets(tl.atomic_or)
buffer_atomic_xchg = _by_offsets(tl.atomic_xchg)
buffer_atomic_xor = _by_offsets(tl.atomic_xor)
