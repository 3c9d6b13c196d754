"""Launching kernels: `jit`, devices, their memory, and the cache of compiled kernels."""

from . import errors
from .array import DeviceArray, to_device
from .driver import driver
from .errors import OutOfResources
from .jit import JITFunction, KernelInterface

__all__ = ["DeviceArray", "JITFunction", "KernelInterface", "OutOfResources", "driver", "errors", "to_device"]
