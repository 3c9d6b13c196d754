"""Zeroes, saves and restores what an argument holds, for each kind of array, in the order of the current stream."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..tools.tensor_descriptor import TensorDescriptor
from .array import DeviceArray
from .wrappers import TensorWrapper


def zero(argument: Any) -> None:
    array = _array_in(argument)
    if isinstance(array, np.ndarray):
        array.fill(0)
    elif isinstance(array, DeviceArray):
        array._zero()
    else:
        array.zero_()


def save(argument: Any) -> Any:
    array = _array_in(argument)
    if isinstance(array, DeviceArray):
        return array._clone()
    return array.copy() if isinstance(array, np.ndarray) else array.clone()


def restore(argument: Any, saved: Any) -> None:
    array = _array_in(argument)
    if isinstance(array, np.ndarray):
        array[...] = saved
    elif isinstance(array, DeviceArray):
        array._assign(saved)
    else:
        array.copy_(saved)


def _array_in(argument: Any) -> Any:
    while isinstance(argument, (TensorDescriptor, TensorWrapper)):
        argument = argument.base
    # Autograd sees no write by a kernel, and must see none of ours.
    return argument.data if hasattr(argument, "requires_grad") else argument
