"""Paths into nested lists and tuples, which PyTorch imports from Triton."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

Path = tuple[int, ...]


def get_iterable_path(iterable: Any, path: Path) -> Any:
    return functools.reduce(operator.getitem, path, iterable)


def find_paths_if(iterable: Any, pred: Callable[[Path, Any], bool], _at: Path = ()) -> list[Path]:
    """The path to each leaf for which `pred(path, leaf)` holds."""
    if isinstance(iterable, (list, tuple)):
        return [path for index, item in enumerate(iterable) for path in find_paths_if(item, pred, (*_at, index))]
    return [_at] if pred(_at, iterable) else []
