"""Compiles that run side by side.

All Python of the user's, and the front end, stay on the caller's thread and in the caller's order. Only the rest of a
compile, which releases the GIL, goes to another thread.
"""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Callable, Hashable, Iterator
from concurrent import futures
from typing import Any, TypeVar

T = TypeVar("T")

_current: contextvars.ContextVar[Batch | None] = contextvars.ContextVar("batch", default=None)


class _Started(BaseException):
    """Ends a warmup whose compile is under way. No `except Exception` of a user's wrapper may catch it."""


class Batch:
    """Inside `with batch:`, a launch takes the result of a compile that `start` has begun."""

    def __init__(self) -> None:
        self._pool: futures.ThreadPoolExecutor | None = None
        self._compiles: dict[Hashable, futures.Future[Any]] = {}
        self._is_starting = False

    def __enter__(self) -> Batch:
        self._token = _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)

    def start(self, warmup: Callable[[], object]) -> None:
        """Calls `warmup` until it needs a compile, and begins that."""
        self._is_starting = True
        try:
            with contextlib.suppress(_Started):
                warmup()
        finally:
            self._is_starting = False

    def finish(self) -> Iterator[object]:
        """Yields once as each compile ends."""
        return futures.as_completed(self._compiles.values())


def obtain(key: Hashable, prepare: Callable[[], Callable[[], T]]) -> T:
    """`prepare()()`, of which the second call may be made, or have been made, on another thread."""
    batch = _current.get()
    if batch is None or not (batch._is_starting or key in batch._compiles):
        return prepare()()
    if key not in batch._compiles:
        finish = prepare()
        try:
            batch._pool = batch._pool or futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)), "tilewright")
            batch._compiles[key] = batch._pool.submit(finish)
        except RuntimeError:  # No thread can be started once the main one has ended.
            return finish()
    if batch._is_starting:
        raise _Started
    result: T = batch._compiles[key].result()
    return result
