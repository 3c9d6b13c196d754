"""Buffers in tensor memory, their layouts and their views."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..errors import CompilationError
from ..language import _types
from ..language._casts import convert
from ..language._compile_time import unwrap
from ..language._emitter import emitter
from ..language._literals import to_tensor
from ..language._shapes import expand
from ..language._tensor import Shape, constant, constant_int, constant_shape, describe, tensor
from ._buffers import Buffer, _element, _place, allocate, one_buffer
from ._layouts import AutoLayout, with_layout
from ._operands import array, predicate
from ._placement import Placement
from ._shared_layouts import SharedLayout, cga_layout_of
from ._steps import Steps

#: The rows that take the same columns, and the bits of a column's cell.
LANES, _CELL_BITS = 128, 32


class _InTensorMemory(SharedLayout):
    rank = 2

    def _place_share(self, shape: Shape, itemsize: int) -> Placement:
        return Placement(shape, (1, 1), (), (1, 0))


@dataclass(frozen=True)
class TensorMemoryLayout(_InTensorMemory):
    """A matrix with a row in each lane. With a `col_stride` of 1, narrow neighbours share their 32-bit cells.

    Each CTA's whole share is one block, whatever `block` says. With `two_ctas`, pairs of CTAs multiply into it.
    """

    block: Shape
    col_stride: int
    cga_layout: Steps = ()
    two_ctas: bool = False

    def _check(self) -> None:
        self._require(len(self.block) == 2, f"block needs two extents, not {self.block}")
        self._require(self.col_stride in (1, 2, 4), f"col_stride must be 1, 2 or 4, not {self.col_stride}")
        self._require_cga_layout(self.cga_layout, 2)
        splits_rows = bool(self.cga_layout and self.cga_layout[0][0])
        self._require(splits_rows or not self.two_ctas, "two_ctas needs a cga_layout whose first step splits the rows")

    @property
    def _where(self) -> str:
        return "packed" if self.col_stride == 1 else "cells"


@dataclass(frozen=True)
class TensorMemoryScalesLayout(_InTensorMemory):
    """The scales of a product's operand: [its rows or columns, blocks of K]."""

    cga_layout: Steps = ()

    _where = "scales"

    def _check(self) -> None:
        self._require_cga_layout(self.cga_layout, 2)


class _Cells(TensorMemoryLayout):
    """Elements of 32 bits have a cell each, whatever their stride."""

    _where = "cells"


class TensorBuffer(Buffer):
    """A tile's worth of tensor memory, or a ring of such slots."""

    _in_tensor_memory = True

    def __repr__(self) -> str:
        return super().__repr__() + " in tensor memory"

    def load(self, layout: Any = None) -> tensor:
        """The contents, as a tile."""
        type = _types.block_type(self.dtype, one_buffer(self, "load", True).shape)
        (handle,) = emitter().create("tile_gpu.tensor_load", [self.handle], [type])
        return with_layout(tensor(handle, type), layout)

    def store(self, value: Any, pred: Any = True) -> None:
        """Writes `value`, converted to the buffer's type and broadcast to its shape."""
        tile = expand(convert(to_tensor(value), self.dtype), one_buffer(self, "store", True).shape, "the value")
        emitter().create("tile_gpu.tensor_store", [tile.handle, self.handle, *predicate(pred)])

    def get_reg_layout(self, num_warps: Any = None, instr_variant: str = "32x32b") -> AutoLayout:
        """Leaves it to the compiler, which gives a tile the layout in which it is loaded or stored."""
        return AutoLayout()

    def slice(self, start: Any, length: Any, dim: Any = -1) -> Buffer:
        """A view of `length` columns, from `start` on."""
        whole = one_buffer(self, "slice", True)._placement
        start, length = constant_int(start, "the start of a slice"), constant_int(length, "the length of a slice")
        if constant(dim, "dim") not in (-1, 1) or self.layout._where == "scales":
            raise CompilationError("only the columns of a matrix in tensor memory can be sliced")
        if start < 0 or length < 1 or start + length > self.shape[1]:
            raise CompilationError(f"{length} columns from {start} on do not lie in {self!r}")
        if length == self.shape[1]:
            return self
        if whole.share[1] != whole.shape[1]:
            raise CompilationError(f"cannot slice the columns of {self!r}, since CTAs share them out")
        step = _column_step(self.dtype, whole, self.layout)
        if start % step or length % step:
            raise CompilationError(f"a slice of {self!r} must start and end at multiples of {step}")
        return self._view("tile_gpu.buffer_slice", whole.sliced(1, length), origin=array(64, (0, start)))

    def reinterpret(self, dtype: Any = None, shape: Any = None, layout: Any = None, split: Any = None) -> Buffer:
        """A view of the first columns, as if they had been allocated with these arguments."""
        whole = one_buffer(self, "reinterpret", True)._placement
        if whole.within or unwrap(split) is not None:
            raise CompilationError("cannot reinterpret a slice of tensor memory, or split one anew")
        element = self.dtype if unwrap(dtype) is None else _element(dtype)
        extents = self.shape if unwrap(shape) is None else constant_shape(shape)
        chosen = _checked(element, extents, unwrap(layout) or self.layout)
        view = replace(self, dtype=element, layout=chosen)
        return view._view("tile_gpu.buffer_cast", _place(element, extents, chosen))

    _reinterpret = reinterpret


def _column_step(element: _types.dtype, placement: Placement, layout: SharedLayout) -> int:
    """Threads take whole cells, and with 64 rows two threads share a row."""
    per_cell = _CELL_BITS // element.primitive_bitwidth if layout._where == "packed" else 1
    return per_cell * (2 if placement.share[0] <= LANES // 2 else 1)


def _checked(element: _types.dtype, shape: Shape, layout: Any) -> SharedLayout:
    if not isinstance(layout, _InTensorMemory):
        raise CompilationError(f"expected a TensorMemoryLayout or a TensorMemoryScalesLayout, not {describe(layout)}")
    bits, is_scales = element.primitive_bitwidth, layout._where == "scales"
    if element.is_ptr() or bits > (8 if is_scales else _CELL_BITS):
        raise CompilationError(f"tensor memory holds numbers of up to 32 bits, and scales of 8, but not {element!r}")
    checked: SharedLayout = layout
    if isinstance(layout, TensorMemoryLayout):
        if layout.col_stride not in (1, _CELL_BITS // bits):
            raise CompilationError(f"col_stride must be 1 or {_CELL_BITS // bits} for {element!r}")
        kind = _Cells if bits == _CELL_BITS else TensorMemoryLayout
        checked = kind(layout.block, layout.col_stride, layout.cga_layout, layout.two_ctas)
    placement = _place(element, shape[-2:], checked)
    rows, columns = placement.share
    if not is_scales and (rows <= LANES // 4 or columns < (step := _column_step(element, placement, checked))):
        wanted = "more than 32 rows" if rows <= LANES // 4 else f"{step} columns or more"
        raise CompilationError(f"a matrix in tensor memory needs {wanted} in each CTA, but has {rows} by {columns}")
    return checked


def allocate_in_tensor_memory(dtype: Any, shape: Any, layout: Any, slots: Any = None) -> TensorBuffer:
    element, extents = _element(dtype), constant_shape(shape)
    return allocate(TensorBuffer, element, extents, _checked(element, extents, unwrap(layout)), slots)


def tensor_buffer(
    dtype: Any, shape: Any, slots: Any = None, split: Any = None, pair: Any = False, packed: Any = False
) -> TensorBuffer:
    """Allocates a matrix in tensor memory. `slots` and `split` are those of `buffer`.

    With `pair`, pairs of CTAs multiply into it, and `split` starts with 0. A left operand has to be `packed`.
    """
    stride = 1 if constant(packed, "packed") else max(_CELL_BITS // _element(dtype).primitive_bitwidth, 1)
    steps, is_pair = _steps(split), bool(constant(pair, "pair"))
    if is_pair and not (steps and steps[0][0]):
        raise CompilationError("a pair of CTAs shares out the rows, so split must start with 0")
    return allocate_in_tensor_memory(dtype, shape, TensorMemoryLayout((LANES, 1), stride, steps, is_pair), slots)


def scale_buffer(dtype: Any, shape: Any, slots: Any = None, split: Any = None) -> TensorBuffer:
    """Allocates the scales of one operand in tensor memory: [its rows or columns, blocks of K]."""
    return allocate_in_tensor_memory(dtype, shape, TensorMemoryScalesLayout(_steps(split)), slots)


def _steps(split: Any) -> Steps:
    return () if unwrap(split) is None else cga_layout_of(split, 2)
