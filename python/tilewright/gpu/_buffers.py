"""Buffers in shared memory, rings of them, and their views."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..errors import CompilationError
from ..language import _types
from ..language._casts import convert
from ..language._compile_time import unwrap
from ..language._emitter import emitter
from ..language._literals import to_tensor
from ..language._shapes import expand
from ..language._tensor import (
    Anchored,
    Shape,
    constant_axis,
    constant_int,
    constant_ints,
    constant_shape,
    describe,
    scalar_type,
    tensor,
)
from ._layouts import with_layout
from ._operands import array, count, int32_scalar, known
from ._placement import Placement
from ._roles import cluster_steps
from ._shared_layouts import NVMMASharedLayout, SharedLayout, cga_layout_of

#: More than fit in any GPU's shared memory.
_MAX_SLOTS = 1 << 14
#: No buffer is aligned to more.
_MOST_ALIGNED_BITS = 8 * 1024

B = TypeVar("B", bound="Buffer")


class _BufferType(_types.dtype):
    def __init__(self, element: _types.dtype, placement: Placement, where: str) -> None:
        self.name = self._ir = f"!tile_gpu.buffer<{element._ir}, {placement}{where and ', '}{where}>"


@dataclass(frozen=True, eq=False, repr=False)
class Buffer(Anchored):
    """A tile's worth of shared memory, or a ring of such slots."""

    handle: int
    dtype: _types.dtype
    #: The layout that it was allocated or reinterpreted with.
    layout: SharedLayout
    _placement: Placement
    #: The leading axes of a ring that are still to be indexed, and the slot at which they start.
    _slots: Shape = ()
    _first: Any = 0
    #: The axis of the placement that is half padding.
    _padded_axis: int | None = None

    _in_tensor_memory = False

    _advice = "help: loops and branches cannot carry a buffer; carry its index, and pick the slot where it is used"

    def __repr__(self) -> str:
        tile = _types.block_type(self.dtype, self.shape[len(self._slots) :])
        return f"a ring of {math.prod(self._slots)} {tile!r} buffers" if self._slots else f"a buffer of {tile!r}"

    @property
    def shape(self) -> Shape:
        """For a ring, the number of slots comes first."""
        return (*self._slots, *(n >> (axis == self._padded_axis) for axis, n in enumerate(self._placement.shape)))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that one CTA holds, without padding. For a ring, those of one slot."""
        return math.prod(self._placement.share) * self.dtype.primitive_bitwidth // 8 >> (self._padded_axis is not None)

    @property
    def _room(self) -> int:
        """`nbytes`, and the bytes of the gaps."""
        interval, amount = self._placement.gaps or (1, 0)
        return self.nbytes + math.prod(self._placement.share) // interval * amount * self.dtype.primitive_bitwidth // 8

    @property
    def nbytes_per_cta(self) -> int:
        """Like `nbytes`, but for all the slots of a ring."""
        return math.prod(self._slots) * self.nbytes

    @property
    def type(self) -> Buffer:
        """Stands for its own type, which has the same `shape` and `layout`."""
        return self

    @property
    def element_ty(self) -> _types.dtype:
        return self.dtype

    def index(self, index: Any) -> Buffer:
        """One slot of a ring. The index must be in range."""
        if not self._slots:
            raise CompilationError(f"cannot index {self!r}, which is no ring", notes=["help: cut it with .slice"])
        number = int32_scalar(index, "the index of a slot")
        if known(index) is not None and not 0 <= known(index) < self._slots[0]:
            raise CompilationError(f"slot {known(index)} is out of range for {self!r}")
        rest = self._slots[1:]
        slot = self._slot(number, rest)
        if rest:
            return replace(self, _slots=rest, _first=slot)
        return self._view("tile_gpu.slot", self._placement, slot.handle, ahead="0 : i32")

    __getitem__ = index

    def _slot(self, index: Any, inner: Shape) -> Any:
        index = index * math.prod(inner) if inner else index
        return index if isinstance(self._first, int) and not self._first else index + self._first

    def __iter__(self) -> Any:
        raise CompilationError(f"cannot unpack or iterate over {self!r}")

    def load(self, layout: Any = None) -> tensor:
        """The contents, as a tile."""
        type = _types.block_type(self.dtype, self._unpadded("load").shape)
        (handle,) = emitter().create("tile_gpu.shared_load", [self.handle], [type])
        return with_layout(tensor(handle, type), layout)

    def store(self, value: Any) -> None:
        """Writes `value`, converted to the buffer's type and broadcast to its shape."""
        tile = expand(convert(to_tensor(value), self.dtype), self._unpadded("store").shape, "the value")
        emitter().create("tile_gpu.shared_store", [tile.handle, self.handle])

    def slice(self, start: Any, length: Any, dim: Any = 0) -> Buffer:
        """A view of `length` elements along the axis `dim`, from `start` on."""
        axis = constant_axis(dim, self.rank)
        start, length = constant_int(start, "the start of a slice"), constant_int(length, "the length of a slice")
        if start < 0 or length < 1 or start + length > self.shape[axis]:
            raise CompilationError(f"{length} elements from {start} on do not lie in axis {axis} of {self!r}")
        if length == self.shape[axis]:
            return self
        if self._slots and axis == 0:
            return replace(self, _slots=(length, *self._slots[1:]), _first=self._slot(start, self._slots[1:]))
        whole = self._unpadded("slice")._placement
        if whole.share[axis] != whole.shape[axis]:
            raise CompilationError(f"cannot slice axis {axis} of {self!r}, since CTAs share it out")
        finer = whole.refined(axis, math.gcd(start, length))
        if finer is None:
            raise CompilationError(
                f"a slice along axis {axis} of {self!r} must start and end at multiples of {whole.atom[axis]}",
                notes=["a slice has whole atoms of the layout"],
            )
        source = self if finer is whole else self._view("tile_gpu.buffer_cast", finer)
        origin = array(64, (start * (other == axis) for other in range(self.rank)))
        return source._view("tile_gpu.buffer_slice", finer.sliced(axis, length), origin=origin)

    def permute(self, *order: Any) -> Buffer:
        """A view whose axis `i` is axis `order[i]` of this buffer."""
        axes = constant_ints(order, "each axis of the order")
        if sorted(axes) != list(range(one_buffer(self, "permute").rank)):
            raise CompilationError(f"the order {list(axes)} is not a permutation of the axes of {self!r}")
        view = self if self._padded_axis is None else replace(self, _padded_axis=axes.index(self._padded_axis))
        return view._view("tile_gpu.buffer_permute", self._placement.permuted(axes), order=array(32, axes))

    @property
    def T(self) -> Buffer:
        """A view with the last two axes swapped."""
        if one_buffer(self, ".T").rank < 2:
            raise CompilationError(f"cannot transpose {self!r}, which has one axis")
        return self.permute(*range(self.rank - 2), self.rank - 1, self.rank - 2)

    def reshape(self, *shape: Any) -> Buffer:
        """A view with the same elements in row-major order."""
        extents = constant_shape(shape)
        if extents == self.shape:
            return self
        if math.prod(extents) != self._whole("reshape").numel or not extents:
            raise CompilationError(f"cannot reshape {self!r} to {list(extents)}: the number of elements differs")
        views = (coarser.reshaped(extents) for coarser in self._placement.coarsenings())
        placement = next(filter(None, views), None)
        if placement is None:
            raise CompilationError(f"cannot reshape {self!r} to {list(extents)} without moving its elements")
        return self._view("tile_gpu.buffer_cast", placement)

    def reinterpret(self, dtype: Any = None, shape: Any = None, layout: Any = None, split: Any = None) -> Buffer:
        """A view of the first bytes, as `buffer` would lay them out for these arguments.

        The type and the shape default to this buffer's. So does the layout, if the shape and the type's width stay.
        """
        self._whole("reinterpret")
        element = self.dtype if unwrap(dtype) is None else _element(dtype)
        extents = self.shape if unwrap(shape) is None else constant_shape(shape)
        is_alike = (extents, element.primitive_bitwidth) == (self.shape, self.dtype.primitive_bitwidth)
        if is_alike and unwrap(layout) is None and unwrap(split) is None:
            return replace(self, dtype=element)._view("tile_gpu.buffer_cast", self._placement)
        chosen = _layout(element, extents, layout, split)
        view = replace(self, dtype=element, layout=chosen, _placement=_place(element, extents, chosen))
        view = replace(view, _padded_axis=chosen._padded_axis)
        if view._room > self._room:
            raise CompilationError(f"{view!r} needs {view._room} bytes, but {self!r} has {self._room}")
        # A buffer is aligned to its atom, so the view needs smaller atoms than it would have on its own.
        own, placement = math.prod(self._placement.atom) * self.dtype.primitive_bitwidth, view._placement
        if own < _MOST_ALIGNED_BITS:
            step = max(own // element.primitive_bitwidth, 1)
            placement = placement.refined(placement.order[0], step) or placement
        return view._view("tile_gpu.buffer_cast", placement)

    _reinterpret = reinterpret

    def _whole(self, verb: str) -> Buffer:
        if self._unpadded(verb)._placement.within:
            raise CompilationError(f"cannot {verb} a slice", notes=[f"help: {verb} first, and slice the result"])
        return self

    def _unpadded(self, verb: str) -> Buffer:
        if one_buffer(self, verb)._padded_axis is not None:
            raise CompilationError(f"cannot {verb} a buffer of padded fp4, which only tma_load fills for a product")
        return self

    def _view(self, op: str, placement: Placement, *operands: int, **attributes: str) -> Buffer:
        type = _BufferType(self.dtype, placement, self.layout._where)
        (handle,) = emitter().create(op, [self.handle, *operands], [type], attributes)
        return replace(self, handle=handle, _placement=placement, _slots=(), _first=0)


def one_buffer(value: Any, user: str, in_tensor_memory: bool | None = False) -> Buffer:
    """`value`, which `user` needs to be a buffer and no ring. With None, it may be in either memory."""
    if not isinstance(value, Buffer) or value._slots:
        notes = ["help: pick a slot, as in ring[i]"] if isinstance(value, Buffer) else []
        raise CompilationError(f"{user} needs one buffer, not {describe(value)}", notes=notes)
    if in_tensor_memory not in (None, value._in_tensor_memory):
        wanted = "tensor" if in_tensor_memory else "shared"
        raise CompilationError(f"{user} needs a buffer in {wanted} memory, not {value!r}")
    return value


def _element(dtype: Any) -> _types.dtype:
    element = scalar_type(dtype)
    if element.primitive_bitwidth < 8:
        raise CompilationError(f"a buffer cannot hold {element!r}", notes=["help: use tl.int8"])
    return element


def _layout(element: _types.dtype, shape: Shape, layout: Any, split: Any) -> SharedLayout:
    layout = unwrap(layout)
    if not shape:
        raise CompilationError("a buffer needs at least one axis")
    if layout is not None and not (isinstance(layout, SharedLayout) and layout._where in ("", "pair")):
        raise CompilationError(f"expected the layout of a buffer, such as an NVMMASharedLayout, not {describe(layout)}")
    if unwrap(split) is None:
        return layout or NVMMASharedLayout.get_default_for(shape, element)
    if layout is None:
        return NVMMASharedLayout.get_default_for(shape, element, cga_layout=cga_layout_of(split, len(shape)))
    if layout.cga_layout:
        raise CompilationError("a buffer takes split or a layout with a cga_layout, not both")
    return replace(layout, cga_layout=cga_layout_of(split, layout.rank))  # type: ignore[type-var]


def _place(element: _types.dtype, shape: Shape, layout: SharedLayout) -> Placement:
    if layout.rank != len(shape):
        raise CompilationError(f"a layout of rank {layout.rank} does not fit a buffer of shape {list(shape)}")
    cluster_steps(layout.cga_layout, layout.rank)
    return layout._place(shape, element.primitive_bitwidth // 8)


def buffer(dtype: Any, shape: Any, layout: Any = None, slots: Any = None, split: Any = None) -> Buffer:
    """Allocates shared memory, which lives until its last use. With `slots`, it is a ring of that many buffers.

    With no `layout`, it has the widest swizzle that fits the last axis. Axes before those of the layout count slots.
    In a cluster, `split` has for each bit of the CTA's number, the lowest first, the axis that it halves or None.
    """
    element, extents = _element(dtype), constant_shape(shape)
    return allocate(Buffer, element, extents, _layout(element, extents, layout, split), slots)


def allocate(kind: type[B], element: _types.dtype, shape: Shape, layout: SharedLayout, slots: Any) -> B:
    ring = (*([] if unwrap(slots) is None else [count(slots, "slots", 1)]), *shape[: -layout.rank])
    placement = _place(element, shape[-layout.rank :], layout)
    attributes = {"slots": f"{count(math.prod(ring), 'slots', 1, _MAX_SLOTS)} : i32", "manual": "unit"}
    (handle,) = emitter().create("tile_gpu.alloc", [], [_BufferType(element, placement, layout._where)], attributes)
    return kind(handle, element, layout, placement, ring, _padded_axis=layout._padded_axis)
