"""A host descriptor with Gluon's arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....gpu import PaddedSharedLayout, SwizzledSharedLayout
from ....gpu._descriptors import Rules
from ....tools import tensor_descriptor

__all__ = ["TensorDescriptor"]


class TensorDescriptor(tensor_descriptor.TensorDescriptor):
    """A descriptor for TDM, which also names the layout of its blocks in shared memory."""

    def __init__(
        self,
        base: Any,
        shape: Sequence[int],
        strides: Sequence[int],
        block_shape: Sequence[int],
        layout: Any,
        padding: str = "zero",
    ) -> None:
        super().__init__(base, shape, strides, block_shape, padding, layout=layout)

    def _own_rules(self, itemsize: int) -> Rules:
        yield from super()._own_rules(itemsize)
        yield min(self.strides) >= 0, f"strides {list(self.strides)} cannot be negative"
        yield self.padding == "zero", "padding must be 'zero' for TDM"
        layout = self.layout
        is_plain = isinstance(layout, SwizzledSharedLayout) and layout.max_phase == 1
        yield is_plain or isinstance(layout, PaddedSharedLayout), f"layout must be padded or plain, not {layout!r}"

    @staticmethod
    def from_tensor(tensor: Any, *args: Any, **kwargs: Any) -> TensorDescriptor:
        """Describes the whole of an array. The other arguments are the constructor's, from `block_shape` on."""
        strides = tensor_descriptor.strides_of(tensor)
        return TensorDescriptor(tensor, list(tensor.shape), strides, *args, **kwargs)
