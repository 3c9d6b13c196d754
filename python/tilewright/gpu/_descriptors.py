"""Descriptors that the host makes for the tensor copy engine."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..language._im2col import FIELD_BITS
from ..tools.tensor_descriptor import TensorDescriptor, strides_of
from ._shared_layouts import NVMMASharedLayout

Rules = Iterator[tuple[bool, str]]


def engine_rules(desc: TensorDescriptor, itemsize: int) -> Rules:
    """What the copy engine asks of any descriptor, beyond what a load through pointers does."""
    yield all(0 < extent < 2**31 for extent in desc.shape), f"shape {list(desc.shape)} must be 1 to 2**31 - 1"
    yield (
        all(0 <= stride * itemsize < 2**40 for stride in desc.strides),
        f"strides {list(desc.strides)} must be 0 to 2**40 - 1 bytes",
    )
    row = desc.block_shape[-1] * itemsize
    yield row % 16 == 0, f"block_shape {list(desc.block_shape)} must end in a multiple of 16 bytes, not {row}"
    if (layout := desc.layout) is not None:
        yield isinstance(layout, NVMMASharedLayout), f"layout must be an NVMMASharedLayout, not {layout!r}"
        bits, width = layout.element_bitwidth, layout.swizzle_byte_width
        yield bits == 8 * itemsize, f"layout is for elements of {bits} bits, but they have {8 * itemsize}"
        if layout.fp4_padded:
            yield row % 64 == 0, f"block_shape {list(desc.block_shape)} must end in a multiple of 64 for fp4_padded"
            yield desc.shape[-1] % 64 == 0, f"shape {list(desc.shape)} must end in a multiple of 64 for fp4_padded"
            row *= 2
        yield row >= width, f"block_shape {list(desc.block_shape)} must end in at least the swizzle's {width} bytes"


@dataclass
class Im2colDescriptor(TensorDescriptor):
    """An array [N, 1 to 3 spatial axes, C], of which a kernel loads blocks of `block_shape` = [pixels, channels].

    The pixels are those of a walk. Along each spatial axis it goes from `lower` to `upper` past the last element, in
    `steps`, and then on to the next row or image. Pixels outside the array give `padding`.
    """

    _: KW_ONLY
    lower: Sequence[int]
    upper: Sequence[int]
    steps: Sequence[int]

    @property
    def _walk(self) -> tuple[tuple[int, ...], ...]:
        axes = zip(self.lower, self.upper, self.steps, strict=True)
        return tuple(tuple(map(operator.index, axis)) for axis in axes)

    def _own_rules(self, itemsize: int) -> Rules:
        rank, block = len(self.shape), list(self.block_shape)
        yield rank in FIELD_BITS, f"rank must be 3 to 5 for im2col, not {rank}"
        yield len(block) == 2, f"block_shape {block} must be [pixels, channels]"
        yield block[0] <= 1024, f"block_shape {block} must have at most 1024 pixels"
        yield block[1] <= 256, f"block_shape {block} must have at most 256 channels"
        half = 1 << (FIELD_BITS[rank] - 1)
        for name, values, least, most in [
            ("lower corner", list(self.lower), -half, half - 1),
            ("upper corner", list(self.upper), -half, half - 1),
            ("steps", list(self.steps), 1, 8),
        ]:
            yield len(values) == rank - 2, f"{name} {values} must have an entry for each of {rank - 2} spatial axes"
            yield all(least <= value <= most for value in values), f"{name} {values} must be {least} to {most}"
        yield from engine_rules(self, itemsize)
        yield (
            all(lower < extent + upper for extent, (lower, upper, _) in zip(self.shape[1:], self._walk, strict=False)),
            f"corners {list(self.lower)} and {list(self.upper)} leave no pixel of the shape {list(self.shape)}",
        )

    @staticmethod
    def from_tensor(  # type: ignore[override]
        tensor: Any,
        block_shape: Sequence[int],
        lower: Sequence[int],
        upper: Sequence[int],
        steps: Sequence[int] | None = None,
        padding: str = "zero",
    ) -> Im2colDescriptor:
        """Describes the whole of an array."""
        strides, steps = strides_of(tensor), [1] * len(lower) if steps is None else steps
        shape = list(tensor.shape)
        return Im2colDescriptor(tensor, shape, strides, block_shape, padding, lower=lower, upper=upper, steps=steps)

    @staticmethod
    def for_convolution(
        x: Any, block_shape: Sequence[int], filter_shape: Any, padding: Any = 0, stride: Any = 1, dilation: Any = 1
    ) -> Im2colDescriptor:
        """The walk over the output pixels of a convolution of the channels-last array `x`.

        The last four arguments are one number, or one for each spatial axis. An axis's padding may be a pair (before,
        after). Output pixel `o` has the coordinate `o * stride - before`, and tap `t` the offset `t * dilation`.
        """
        if (rank := len(strides_of(x))) not in FIELD_BITS:
            raise ValueError(f"a convolution's input must have rank 3 to 5, not {rank}")
        pads = [pad if isinstance(pad, Sequence) else (pad, pad) for pad in _per_axis(padding, rank - 2, "padding")]
        taps, gaps = _per_axis(filter_shape, rank - 2, "filter_shape"), _per_axis(dilation, rank - 2, "dilation")
        if min(*taps, *gaps) < 1:
            raise ValueError(f"filter_shape {taps} and dilation {gaps} must be positive")
        reach = [(count - 1) * gap for count, gap in zip(taps, gaps, strict=True)]
        if max(reach) >= (limit := 1 << FIELD_BITS[rank]):
            raise ValueError(f"the last tap's offsets {reach} must be at most {limit - 1}")
        lower = [-before for before, _ in pads]
        upper = [after - last for (_, after), last in zip(pads, reach, strict=True)]
        return Im2colDescriptor.from_tensor(x, block_shape, lower, upper, _per_axis(stride, rank - 2, "stride"))


def _per_axis(value: Any, count: int, name: str) -> list[Any]:
    values = list(value) if isinstance(value, Sequence) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} {values} must have an entry for each of {count} spatial axes")
    return values
