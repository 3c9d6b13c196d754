"""Host descriptors with Gluon's arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....gpu._descriptors import Im2colDescriptor, Rules, engine_rules
from ....tools import tensor_descriptor
from ....tools.tensor_descriptor import strides_of

__all__ = ["TensorDescriptor", "TensorDescriptorIm2Col"]


def _refuse_rounding(round_f32_to_tf32: bool) -> None:
    if round_f32_to_tf32:
        raise ValueError("a tensor descriptor's round_f32_to_tf32 is not supported")


class TensorDescriptor(tensor_descriptor.TensorDescriptor):
    """A tiled descriptor that also names the layout of its blocks in shared memory."""

    mode = "tiled"

    def __init__(
        self,
        base: Any,
        shape: Sequence[int],
        strides: Sequence[int],
        block_shape: Sequence[int],
        layout: Any,
        padding: str = "zero",
        round_f32_to_tf32: bool = False,
    ) -> None:
        _refuse_rounding(round_f32_to_tf32)
        super().__init__(base, shape, strides, block_shape, padding, layout=layout)

    def _own_rules(self, itemsize: int) -> Rules:
        yield from super()._own_rules(itemsize)
        yield from engine_rules(self, itemsize)

    @staticmethod
    def from_tensor(tensor: Any, *args: Any, **kwargs: Any) -> TensorDescriptor:
        """Describes the whole of an array. The other arguments are the constructor's, from `block_shape` on."""
        strides = strides_of(tensor)
        return TensorDescriptor(tensor, list(tensor.shape), strides, *args, **kwargs)


class TensorDescriptorIm2Col(Im2colDescriptor):
    """An im2col descriptor. `element_strides` has an entry for every axis, and the corners for the spatial ones."""

    mode = "im2col"

    def __init__(
        self,
        base: Any,
        shape: Sequence[int],
        strides: Sequence[int],
        block_shape: Sequence[int],
        layout: Any,
        padding: str = "zero",
        round_f32_to_tf32: bool = False,
        element_strides: Sequence[int] | None = None,
        pixel_box_lower_corner: Sequence[int] | None = None,
        pixel_box_upper_corner: Sequence[int] | None = None,
    ) -> None:
        _refuse_rounding(round_f32_to_tf32)
        steps = [1] * len(shape) if element_strides is None else list(element_strides)
        if len(steps) != len(shape) or steps[:1] + steps[-1:] != [1, 1]:
            raise ValueError(
                f"a tensor descriptor's element_strides {steps} must have {len(shape)} entries, the first and last 1"
            )
        self.element_strides = element_strides
        self.pixel_box_lower_corner, self.pixel_box_upper_corner = pixel_box_lower_corner, pixel_box_upper_corner
        lower, upper = pixel_box_lower_corner or (), pixel_box_upper_corner or ()
        super().__init__(
            base, shape, strides, block_shape, padding, layout=layout, lower=lower, upper=upper, steps=steps[1:-1]
        )

    @staticmethod
    def from_tensor(tensor: Any, *args: Any, **kwargs: Any) -> TensorDescriptorIm2Col:
        """Describes the whole of an array. The other arguments are the constructor's, from `block_shape` on."""
        strides = strides_of(tensor)
        return TensorDescriptorIm2Col(tensor, list(tensor.shape), strides, *args, **kwargs)
