"""Launching kernels: `jit`, the autotuner, devices, their memory, and the cache of compiled kernels."""

from . import errors
from .array import DeviceArray, to_device
from .autotuner import Autotuner, Config, Heuristics, autotune, heuristics
from .driver import driver
from .errors import OutOfResources
from .jit import JITFunction, KernelInterface, MockTensor, TensorWrapper, reinterpret

__all__ = [
    "Autotuner",
    "Config",
    "DeviceArray",
    "Heuristics",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "OutOfResources",
    "TensorWrapper",
    "autotune",
    "driver",
    "errors",
    "heuristics",
    "reinterpret",
    "to_device",
]
