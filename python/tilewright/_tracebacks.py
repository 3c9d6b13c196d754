"""Keeps Tilewright's frames out of the traceback of an error that is about the user's kernel.

A bare `raise` adds no frame, so a handler can drop its own too. Python 3.10 puts the frames back.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from .errors import TilewrightError

P = ParamSpec("P")
R = TypeVar("R")


def drop_own_frames(error: TilewrightError) -> None:
    """Starts the traceback at the first frame that is not ours, if there is one."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").startswith("tilewright."):
        entry = entry.tb_next
    error.__traceback__ = entry


def without_own_frames(function: Callable[P, R]) -> Callable[P, R]:
    """For entry points that can afford one more call. A launch cannot."""

    @functools.wraps(function)
    def entry(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except TilewrightError as error:
            drop_own_frames(error)
            raise

    return entry
