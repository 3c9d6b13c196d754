"""Gluon's names for cluster launch control."""

from __future__ import annotations

from typing import Any

from ...... import gpu
from ......language._tensor import Composite, constant_axis, tensor

__all__ = ["clc_result", "load_result", "try_cancel"]


class clc_result(Composite):
    """What `gpu.cancelled` gives."""

    def __init__(self, *values: tensor) -> None:
        self._values = values

    def _parts(self) -> tuple[Any, ...]:
        return self._values

    def is_canceled(self) -> tensor:
        """Whether there was a program to take over."""
        return self._values[0]

    def program_id(self, dim: Any) -> tensor:
        """That program's id."""
        return self._values[1 + constant_axis(dim, 3)]


def try_cancel(result: Any, barrier: Any, multicast: bool = True) -> None:
    """`gpu.try_cancel`, whose answer always goes to every CTA."""
    gpu.try_cancel(result, barrier)


def load_result(src: Any) -> clc_result:
    """`gpu.cancelled`."""
    return clc_result(*gpu.cancelled(src))
