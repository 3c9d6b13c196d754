"""Arguments that stand for an array: one that does not exist, and one whose bytes are read as another type."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

__all__ = ["MockTensor", "TensorWrapper", "reinterpret"]


class MockTensor:
    """An aligned, contiguous array with no memory, for `warmup`."""

    def __init__(self, dtype: Any, shape: Sequence[int] | None = None) -> None:
        self.dtype = dtype
        self.shape = [1] if shape is None else shape

    @staticmethod
    def wrap_dtype(arg: Any) -> Any:
        """Turns a dtype of NumPy or PyTorch into an array of it, and leaves anything else as it is."""
        if isinstance(arg, np.dtype) or (isinstance(arg, type) and issubclass(arg, np.generic)):
            return MockTensor(np.dtype(arg))
        return MockTensor(arg) if isinstance(arg, getattr(sys.modules.get("torch"), "dtype", ())) else arg

    def stride(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    @staticmethod
    def data_ptr() -> int:
        return 0


class TensorWrapper:
    """The array `base`, which a kernel sees as a pointer to `dtype`. Its shape and strides stay those of `base`."""

    def __init__(self, base: Any, dtype: Any) -> None:
        self.base = base
        self.dtype = dtype

    def __getattr__(self, name: str) -> Any:
        if name in ("data", "device", "shape", "stride", "element_size"):
            return getattr(self.base, name)
        if name in ("clone", "cpu", "to", "new_empty"):
            method = getattr(self.base, name)
            return lambda *args, **kwargs: TensorWrapper(method(*args, **kwargs), self.dtype)
        raise AttributeError(f"a TensorWrapper has no attribute '{name}'")

    def data_ptr(self) -> int:
        return int(self.base.ctypes.data if isinstance(self.base, np.ndarray) else self.base.data_ptr())

    def copy_(self, other: TensorWrapper) -> None:
        self.base.copy_(other.base)

    def __repr__(self) -> str:
        return f"TensorWrapper[{self.dtype}]({self.base})"


def reinterpret(tensor: Any, dtype: Any) -> Any:
    """The same memory as `tensor`, which a kernel reads as `dtype`."""
    base = tensor.base if isinstance(tensor, TensorWrapper) else tensor
    if not (isinstance(base, np.ndarray) or hasattr(base, "data_ptr")):
        raise TypeError(f"reinterpret takes an array, not a '{type(tensor).__name__}'")
    return base if base is not tensor and str(dtype) == str(base.dtype) else TensorWrapper(base, dtype)
