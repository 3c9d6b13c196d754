"""Cluster launch control: a program takes over others that have not started."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ..language._emitter import emitter
from ..language._tensor import tensor
from ..language._types import int1, int32
from ._barriers import barrier_operand
from ._buffers import one_buffer


def _answer(answer: Any, user: str) -> int:
    if one_buffer(answer, user).shape != (2,) or answer.dtype._ir != "i64" or answer.nbytes != 16:
        raise CompilationError(f"{user} needs a buffer of two int64 in each CTA, not {answer!r}")
    return int(answer.handle)


def try_cancel(answer: Any, bar: Any) -> None:
    """Asks for a program that has not started. Each CTA gets the `answer`, whose 16 bytes count on its `bar`.

    A program that has been refused must not ask again.
    """
    emitter().create("tile_gpu.try_cancel", [_answer(answer, "try_cancel"), barrier_operand(bar, "try_cancel")])


def cancelled(answer: Any) -> tuple[tensor, ...]:
    """Whether `try_cancel` got a program, which will then never run, and that program's three ids."""
    types = [int1, int32, int32, int32]
    handles = emitter().create("tile_gpu.read_cancelled", [_answer(answer, "cancelled")], types)
    return tuple(map(tensor, handles, types))
