"""Arrays in the memory of the device that runs kernels, for programs without PyTorch."""

from __future__ import annotations

import functools
import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _C

__all__ = ["DeviceArray", "to_device"]

#: What a GPU's allocator guarantees. The simulator's arrays match it, so that they get the same kernels.
_ALIGNMENT = 256

#: The live arrays in the simulator, by address. The launcher lets a kernel reach them through a table of pointers.
_in_simulator: dict[int, weakref.ref[DeviceArray]] = {}


class DeviceArray:
    """A C-contiguous array on a GPU or in the simulator. `to_device` makes one, and a kernel takes it as a pointer."""

    def __init__(self, array: ArrayLike) -> None:
        host = np.asarray(array, order="C")
        if host.dtype.hasobject:
            raise TypeError("to_device takes an array of numbers, not of Python objects")
        self._allocate(host.shape, host.dtype, _C.current_device())
        if self._device == _C.SIMULATOR:
            self._simulated[...] = host
        else:
            _C.copy_in(self._device, self._address, host.ctypes.data, host.nbytes)

    def numpy(self) -> NDArray[Any]:
        """A copy in host memory, made after every kernel launched so far has finished."""
        if self._device == _C.SIMULATOR:
            return self._simulated.copy()
        host = np.empty(self.shape, self.dtype)
        _C.copy_out(self._device, host.ctypes.data, self._address, self.nbytes)
        return host

    def data_ptr(self) -> int:
        """The address of the first element."""
        return self._address

    def stride(self) -> tuple[int, ...]:
        """The step along each axis, in elements."""
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy must not share an address that the original will free.
        return DeviceArray, (self.numpy(),)

    def __repr__(self) -> str:
        place = "the simulator" if self._device == _C.SIMULATOR else f"GPU {self._device}"
        return f"<DeviceArray {self.dtype}{list(self.shape)} on {place}>"

    @staticmethod
    def _empty(shape: tuple[int, ...], dtype: np.dtype[Any], device: int) -> DeviceArray:
        array = DeviceArray.__new__(DeviceArray)
        array._allocate(shape, dtype, device)
        return array

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any], device: int) -> None:
        # The launcher reads `_device`, `_address`, `nbytes` and `dtype`.
        self.shape, self.dtype, self._device = shape, dtype, device
        self.nbytes = math.prod(shape) * dtype.itemsize
        if device == _C.SIMULATOR:
            memory = np.empty(self.nbytes + _ALIGNMENT, np.uint8)
            start = -memory.ctypes.data % _ALIGNMENT
            self._simulated = np.ndarray(shape, dtype, memory, start)
            self._address: int = memory.ctypes.data + start
            _in_simulator[self._address] = weakref.ref(self, functools.partial(_in_simulator.pop, self._address))
        else:
            self._address = _C.allocate(device, self.nbytes)
            weakref.finalize(self, _C.release, device, self._address).atexit = False

    # On a GPU, these three take their turn on the current stream.
    def _zero(self) -> None:
        if self._device == _C.SIMULATOR:
            self._simulated.fill(0)
        else:
            _C.enqueue_zero(self._address, self.nbytes)

    def _assign(self, twin: DeviceArray) -> None:
        if self._device == _C.SIMULATOR:
            self._simulated[...] = twin._simulated
        else:
            _C.enqueue_copy(self._address, twin._address, self.nbytes)

    def _clone(self) -> DeviceArray:
        twin = DeviceArray._empty(self.shape, self.dtype, self._device)
        twin._assign(self)
        return twin


def to_device(array: ArrayLike) -> DeviceArray:
    """Copies an array to where kernels run: the current GPU, or the simulator."""
    return DeviceArray(array)
