"""Tensor descriptors that the host makes and passes to a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

__all__ = ["TensorDescriptor"]


@dataclass
class TensorDescriptor:
    """A strided array, of which a kernel loads and stores blocks of `block_shape`.

    `strides` count elements. The last must be 1; the base and the others must be multiples of 16 bytes. A load
    outside `shape` gives `padding`, which is "zero" or "nan", and a store there does nothing.
    """

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    block_shape: Sequence[int]
    padding: str = "zero"

    def __post_init__(self) -> None:
        from ..runtime.arguments import element_type  # That module imports this one.

        is_numpy = isinstance(self.base, np.ndarray)
        element = element_type(self.base.dtype) if is_numpy or hasattr(self.base, "data_ptr") else None
        if element is None:
            raise TypeError("a tensor descriptor's base must be an array, of a type that kernels have")
        name, size = element
        rank = len(self.shape)
        rules = [
            (1 <= rank <= 5, f"rank must be 1 to 5, not {rank}"),
            (len(self.strides) == rank, f"strides {list(self.strides)} do not fit its shape {list(self.shape)}"),
            (len(self.block_shape) == rank, f"block_shape {list(self.block_shape)} must have {rank} extents"),
            (all(n > 0 for n in self.block_shape), f"block_shape {list(self.block_shape)} must be positive"),
            ((self.base.ctypes.data if is_numpy else self.base.data_ptr()) % 16 == 0, "base must be 16-byte aligned"),
            (list(self.strides[-1:]) == [1], f"strides {list(self.strides)} must end with 1"),
            (
                all(stride * size % 16 == 0 for stride in self.strides[:-1]),
                f"strides {list(self.strides)}, but for the last, must be multiples of 16 bytes",
            ),
            (self.padding in ("zero", "nan"), f"padding must be 'zero' or 'nan', not {self.padding!r}"),
            (self.padding != "nan" or name[0] in "fb", "padding can be 'nan' only for floating-point elements"),
        ]
        for holds, complaint in rules:
            if not holds:
                raise ValueError(f"a tensor descriptor's {complaint}")

    @staticmethod
    def from_tensor(tensor: Any, block_shape: Sequence[int], padding: str = "zero") -> TensorDescriptor:
        """Describes the whole of a PyTorch tensor, a NumPy array or a `DeviceArray`."""
        if hasattr(tensor, "stride"):
            strides = list(tensor.stride())
        elif isinstance(tensor, np.ndarray) and all(step % tensor.itemsize == 0 for step in tensor.strides):
            strides = [step // tensor.itemsize for step in tensor.strides]
        else:
            raise TypeError(f"a tensor descriptor needs an array with whole strides, not this {type(tensor).__name__}")
        return TensorDescriptor(tensor, list(tensor.shape), strides, block_shape, padding)
