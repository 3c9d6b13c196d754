"""The processes of `torch.distributed` that share a search."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from ..errors import AutotunerError

T = TypeVar("T")


class Ranks:
    """`group` is a process group, True for the default one, or False. With none running, a process is alone."""

    def __init__(self, group: Any) -> None:
        self._torch: Any = sys.modules.get("torch.distributed")
        self._group = None if group is True else group
        self.rank, self.size = 0, 1
        if group is not False and self._torch and self._torch.is_available() and self._torch.is_initialized():
            self.rank, self.size = self._torch.get_rank(self._group), self._torch.get_world_size(self._group)

    def gather(self, work: Callable[[], T]) -> list[T]:
        """What `work` gives on each rank. If it fails on one it fails on all, and none is left waiting."""
        if self.size <= 1:
            return [work()]
        outcomes: list[Any] = [None] * self.size
        try:
            result = work()
        except Exception as error:
            self._torch.all_gather_object(outcomes, (None, f"{type(error).__name__}: {error}"), self._group)
            raise
        self._torch.all_gather_object(outcomes, (result, None), self._group)
        for rank, (_, failure) in enumerate(outcomes):
            if failure:
                raise AutotunerError(f"tuning failed on rank {rank}, with {failure}")
        return [result for result, _ in outcomes]
