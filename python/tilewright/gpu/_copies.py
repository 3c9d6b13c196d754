"""Asynchronous copies between global and shared memory: by the threads, and by the tensor copy engine."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ..language._casts import convert
from ..language._compile_time import unwrap
from ..language._descriptors import ALIGNMENT, MAX_ENGINE_RANK, tensor_descriptor
from ..language._emitter import emitter
from ..language._im2col import coordinates, im2col_descriptor
from ..language._memory import _pointee, as_mask, writable_pointee
from ..language._shapes import expand
from ..language._tensor import choice, describe
from ..language._types import dtype, int16
from ._barriers import barrier_operand
from ._buffers import Buffer, one_buffer
from ._operands import count, create_grouped, flags, known_numbers, predicate

# Values of the tile dialect's enum, for signed and for unsigned elements.
_COMBINERS = {None: None, "add": (0, 0), "and": (1, 1), "or": (2, 2), "xor": (3, 3), "max": (4, 6), "min": (5, 7)}
#: The copy engine pads fp4 in rows of this many bytes.
_PADDED_BYTES = 64


def copy(buffer: Any, pointers: Any, mask: Any = None) -> None:
    """Starts to copy what `pointers` point to into `buffer`, which gets zeros where `mask` is false."""
    _check_elements(one_buffer(buffer, "copy")._unpadded("copy to"), _pointee(pointers, "copy"))
    operands = [expand(pointers, buffer.shape, "the pointers").handle, buffer.handle]
    if unwrap(mask) is not None:
        operands.append(expand(as_mask(mask), buffer.shape, "the mask").handle)
    emitter().create("tile_gpu.async_copy", operands)


def commit_copies() -> None:
    """Makes one group of the `copy`s since the last commit."""
    emitter().create("tile_gpu.copy_commit")


def wait_copies(pending: Any = 0) -> None:
    """Waits for all but the newest `pending` groups of copies."""
    emitter().create("tile_gpu.copy_wait", attributes={"pending": f"{count(pending, 'pending', 0)} : i32"})


def track_copies(bar: Any) -> None:
    """Makes each thread arrive on `bar` once its `copy`s so far have landed."""
    emitter().create("tile_gpu.mbarrier_track_copies", [barrier_operand(bar, "track_copies")])


def _check_elements(buffer: Buffer, element: dtype) -> None:
    if buffer.dtype != element:
        raise CompilationError(f"cannot copy between an array of {element!r} and {buffer!r}")


def box_buffer(desc: tensor_descriptor, buffer: Any, user: str) -> Buffer:
    """`buffer`, which has to be able to hold a box of the array."""
    box = one_buffer(buffer, user)
    _check_elements(box, desc.dtype)
    if box.rank > len(desc.block_shape):
        raise CompilationError(f"{box!r} has more axes than {desc!r}")
    return box


def _box(desc: Any, coords: Any, buffer: Any, user: str) -> tuple[list[int], Buffer]:
    """The coordinates, and `buffer` with the rank of the descriptor's blocks."""
    if not isinstance(desc, tensor_descriptor):
        raise CompilationError(f"{user} needs a tensor descriptor, not {describe(desc)}")
    if (target := emitter().target) and target.backend == "hip":
        raise CompilationError(f"{target.arch} has no TMA", notes=["help: gfx1250 has tdm_load and tdm_store"])
    box, rank = box_buffer(desc, buffer, user), len(desc.block_shape)
    if len(desc.shape) > MAX_ENGINE_RANK:
        raise CompilationError(f"the copy engine takes arrays of rank 1 to 5, not {len(desc.shape)}")
    starts, step = coordinates(coords, len(desc.shape)), ALIGNMENT * 8 // desc.dtype.primitive_bitwidth
    if (last := known_numbers(coords)[-1]) % step:
        raise CompilationError(f"the last coordinate must be a multiple of {step} ({ALIGNMENT} bytes), not {last}")
    return [start.handle for start in starts], box.reshape((1,) * (rank - box.rank) + box.shape)


def _in_nibbles(desc: tensor_descriptor, coords: Any, box: Buffer) -> tuple[tensor_descriptor, list[int]]:
    """The descriptor and the coordinates with values of 4 bits, not bytes, along the last axis."""
    if isinstance(desc, im2col_descriptor) or box._padded_axis != box.rank - 1 or box.shape[-1] % _PADDED_BYTES:
        raise CompilationError(f"padded fp4 is loaded in tiles whose rows are multiples of {_PADDED_BYTES} bytes")
    if (last := known_numbers(coords)[-1]) % _PADDED_BYTES:
        raise CompilationError(f"the last coordinate of padded fp4 must be a multiple of {_PADDED_BYTES}, not {last}")
    inner: Any
    *outer, inner = coordinates(coords, len(desc.shape))
    base, shape, *rest = desc._parts()
    return tensor_descriptor(base, (*shape[:-1], shape[-1] * 2), *rest), [x.handle for x in (*outer, inner * 2)]


def tma_load(
    desc: Any, coords: Any, bar: Any, buffer: Any, pred: Any = True, multicast: Any = False, offsets: Any = None
) -> None:
    """Starts to copy the box of the buffer's shape at `coords` into `buffer`. Its bytes count on `bar`.

    An im2col descriptor also takes `offsets`. With `multicast`, CTAs that hold copies each load a part for all.
    """
    starts, box = _box(desc, coords, buffer, "tma_load")
    if box._padded_axis is not None:
        desc, starts = _in_nibbles(desc, coords, box)
        described = desc._map(pads_nibbles="unit")
    else:
        described = desc._map()
    if isinstance(desc, im2col_descriptor):
        shifts = [convert(offset, int16).handle for offset in desc._offsets(offsets)]
    elif unwrap(offsets) is None:
        shifts = []
    else:
        raise CompilationError(f"only an im2col descriptor takes offsets, but this is {desc!r}")
    groups = [[described], starts, shifts, [barrier_operand(bar, "tma_load")], [box.handle], predicate(pred)]
    create_grouped("tile_gpu.tma_load", groups, **flags(multicast=multicast))


def tma_store(desc: Any, coords: Any, buffer: Any, combine: Any = None, pred: Any = True) -> None:
    """Starts to copy `buffer` to the box at `coords`. With `combine`, each element is updated atomically.

    What lies outside the array is dropped, but rows are clipped only at multiples of 16 bytes: if a row of the array
    ends between two, the elements from there to the next one are written too.
    """
    if isinstance(desc, im2col_descriptor):
        raise CompilationError(f"{desc!r} can only load")
    starts, box = _box(desc, coords, buffer, "tma_store")
    box._unpadded("store")
    writable_pointee(desc._base, "tma_store")
    if (least := min(known_numbers(coords))) < 0:
        raise CompilationError(f"the coordinates of tma_store cannot be negative, but one is {least}")
    kinds = choice(combine, _COMBINERS, "combine")
    attributes = {"combines": f"{kinds[desc.dtype.is_int_unsigned()]} : i32"} if kinds else {}
    create_grouped("tile_gpu.tma_store", [[desc._map()], starts, [box.handle], predicate(pred)], **attributes)


def wait_stores(pending: Any = 0, written: Any = False) -> None:
    """Waits until all but the newest `pending` `tma_store`s have read their buffers, or with `written` are done."""
    attributes = {"pending": f"{count(pending, 'pending', 0)} : i32"} | flags(written=written)
    emitter().create("tile_gpu.tma_store_wait", attributes=attributes)
