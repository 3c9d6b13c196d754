"""Tensor descriptors that the host makes and passes to a kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, ClassVar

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
    #: A layout for the buffers that hold its blocks, which a kernel reads as `.layout`.
    layout: Any = field(default=None, kw_only=True)

    #: For an im2col descriptor, the lower corner, upper corner and step of each spatial axis.
    _walk: ClassVar[Any] = None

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
        for holds, complaint in chain(rules, self._own_rules(size)):
            if not holds:
                raise ValueError(f"a tensor descriptor's {complaint}")

    def _own_rules(self, itemsize: int) -> Iterator[tuple[bool, str]]:
        """What else must hold of this kind of descriptor. Each rule may rely on those before it."""
        rank = len(self.shape)
        yield len(self.block_shape) == rank, f"block_shape {list(self.block_shape)} must have {rank} extents"

    @staticmethod
    def from_tensor(tensor: Any, block_shape: Sequence[int], padding: str = "zero") -> TensorDescriptor:
        """Describes the whole of a PyTorch tensor, a NumPy array or a `DeviceArray`."""
        strides = strides_of(tensor)
        return TensorDescriptor(tensor, list(tensor.shape), strides, block_shape, padding)


def strides_of(tensor: Any) -> list[int]:
    """An array's strides, in elements."""
    if hasattr(tensor, "stride"):
        return list(tensor.stride())
    if isinstance(tensor, np.ndarray) and all(step % tensor.itemsize == 0 for step in tensor.strides):
        return [step // tensor.itemsize for step in tensor.strides]
    raise TypeError(f"a tensor descriptor needs an array with whole strides, not this {type(tensor).__name__}")
