"""What a loop can run over."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from typing import Any

from ._tensor import constant, constant_int


def _bounds(arg1: Any, arg2: Any, step: Any) -> tuple[Any, Any, Any]:
    start, end = (0, arg1) if arg2 is None else (arg1, arg2)
    return start, end, 1 if step is None else step


class static_range:
    """Like `range` over compile-time bounds. The loop is unrolled, and its index is a compile-time value."""

    def __init__(self, arg1: int, arg2: int | None = None, step: int | None = None) -> None:
        self._indices = builtins.range(*(constant_int(x, "a bound of static_range") for x in _bounds(arg1, arg2, step)))

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)

    def __contains__(self, index: object) -> bool:
        return index in self._indices


class range:
    """Python's `range`, with advice on how to compile the loop. The advice never changes the result."""

    def __init__(
        self,
        arg1: Any,
        arg2: Any = None,
        step: Any = None,
        num_stages: int | None = None,
        loop_unroll_factor: int | None = None,
        disallow_acc_multi_buffer: bool = False,
        flatten: bool = False,
        warp_specialize: bool = False,
        disable_licm: bool = False,
    ) -> None:
        self.start, self.end, self.step = _bounds(arg1, arg2, step)
        #: The attributes of the `scf.for`.
        self._attributes = {
            attribute: f"{max(constant_int(value, name), 1)} : i32"
            for attribute, name, value in [
                ("tile.num_stages", "num_stages", num_stages),
                ("tile.unroll", "loop_unroll_factor", loop_unroll_factor),
            ]
            if constant(value, name) is not None
        }
        if constant(warp_specialize, "warp_specialize"):
            self._attributes["tile.warp_specialize"] = "1 : i32"


class condition:
    """The condition of a `while`, with advice that never changes the result."""

    def __init__(self, arg1: Any, disable_licm: bool = False) -> None:
        self.condition = arg1
        self.disable_licm = disable_licm
