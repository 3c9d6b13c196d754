"""Copies of the memory that a search would otherwise change.

They are of bytes, from an array's first element to its last, so one rule serves every library's arrays and views.
"""

from __future__ import annotations

import ctypes
import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _C
from ...compiler.kernel import ArrayUse
from ...tools.tensor_descriptor import TensorDescriptor
from ..driver import allocate_bytes

Extent = tuple[int, int]


def extent_of(use: ArrayUse) -> Extent:
    return _C.extent_of(use.value.base if isinstance(use.value, TensorDescriptor) else use.value)


def updated_in_place(uses: Iterable[ArrayUse]) -> list[ArrayUse]:
    """The arrays that the kernel writes, and also reads through the same argument or another."""
    extents = [(use, *extent_of(use)) for use in uses]
    return [
        use
        for use, begin, end in extents
        if use.is_written and any(other.is_read and first < end and begin < last for other, first, last in extents)
    ]


def read(extent: Extent) -> NDArray[np.uint8]:
    """A copy on the host, after all work so far."""
    host = np.empty(extent[1] - extent[0], np.uint8)
    if (device := _C.current_device()) == _C.SIMULATOR:
        ctypes.memmove(host.ctypes.data, extent[0], host.size)
    else:
        _C.copy_out(device, host.ctypes.data, extent[0], host.size)
    return host


class Snapshot:
    def __init__(self, kernel: str) -> None:
        self._kernel = kernel
        self._copies: dict[Extent, Any] = {}

    def add(self, uses: Iterable[ArrayUse], most_bytes: float = math.inf) -> None:
        """Saves these arrays too. No kernel may have changed them since the last `restore`."""
        for use in uses:
            begin, end = extent = extent_of(use)
            if not 0 < end - begin <= most_bytes or extent in self._copies:
                continue
            try:
                copy = self._copies[extent] = allocate_bytes(end - begin)
            except RuntimeError:
                self._copies[extent] = None
                message = f"there is no memory to save '{use.name}', so tuning '{self._kernel}' may change it"
                warnings.warn(message, RuntimeWarning, stacklevel=1)
            else:
                _copy(copy.data_ptr(), begin, end - begin)

    def restore(self) -> None:
        for (begin, end), copy in self._copies.items():
            if copy is not None:
                _copy(begin, copy.data_ptr(), end - begin)


def _copy(to: int, source: int, size: int) -> None:
    (ctypes.memmove if _C.current_device() == _C.SIMULATOR else _C.enqueue_copy)(to, source, size)
