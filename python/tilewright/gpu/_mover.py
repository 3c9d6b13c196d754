"""The Tensor Data Mover (TDM) of gfx1250. Each load and each store is one group of copies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..errors import CompilationError
from ..language._descriptors import MAX_ENGINE_RANK, described_parts, tensor_descriptor
from ..language._im2col import coordinates, im2col_descriptor
from ..language._memory import writable_pointee
from ..language._tensor import describe, tensor
from ._copies import box_buffer, commit_copies, wait_copies, wait_stores
from ._operands import array, create_grouped, known_numbers, predicate, require_target


class _UnalignedDescriptor(tensor_descriptor):
    def _as_box(self, pointers: tensor, starts: Sequence[tensor], offsets: Sequence[tensor] = ()) -> tensor:
        """The compiler would take a box's rows to be aligned."""
        return pointers


def tdm_descriptor(base: Any, shape: Any, strides: Any, block_shape: Any, layout: Any = None) -> tensor_descriptor:
    """Like `tl.make_tensor_descriptor`, but the base and the strides need not be multiples of 16 bytes."""
    parts = described_parts(base, shape, strides, block_shape)
    if (least := min(known_numbers(strides))) < 0:
        raise CompilationError(f"TDM takes no negative stride, but one is {least}")
    return _UnalignedDescriptor(base, *parts, "zero", layout)


def _corner(desc: Any, coords: Any, user: str) -> list[list[int]]:
    """The operands for the map and the coordinates."""
    require_target(user, "gfx1250")
    if not isinstance(desc, tensor_descriptor) or isinstance(desc, im2col_descriptor):
        raise CompilationError(f"{user} needs a tiled tensor descriptor, not {describe(desc)}")
    if len(desc.shape) > MAX_ENGINE_RANK:
        raise CompilationError(f"TDM takes arrays of rank 1 to 5, not {len(desc.shape)}")
    if desc._padding != "zero":
        raise CompilationError(f"TDM pads only with zeros, but this descriptor's padding is {desc._padding!r}")
    starts = coordinates(coords, len(desc.shape))
    if (least := min(known_numbers(coords))) < 0:
        raise CompilationError(f"the coordinates of {user} cannot be negative, but one is {least}")
    return [[desc._map()], [start.handle for start in starts]]


def tdm_load(desc: Any, coords: Any, buffer: Any, pred: Any = True) -> None:
    """Starts to copy the box of the buffer's shape at `coords` into `buffer`, with zeros outside the array."""
    corner, box = _corner(desc, coords, "tdm_load"), box_buffer(desc, buffer, "tdm_load")
    create_grouped("tile_gpu.box_copy", [*corner, [], [box._unpadded("copy to").handle], predicate(pred)])
    commit_copies()


def tdm_store(desc: Any, coords: Any, buffer: Any, pred: Any = True) -> None:
    """Starts to copy `buffer` to the box at `coords`. What lies outside the array is dropped."""
    corner, box = _corner(desc, coords, "tdm_store"), box_buffer(desc, buffer, "tdm_store")
    writable_pointee(desc._base, "tdm_store")
    create_grouped("tile_gpu.tma_store", [*corner, [box._unpadded("store").handle], predicate(pred)])
    commit_copies()


def wait_tdm(pending: Any = 0) -> None:
    """Waits for all but the newest `pending` loads and stores. Those whose `pred` was false count too."""
    require_target("wait_tdm", "gfx1250")
    wait_copies(pending)
    wait_stores(pending, written=True)


def tdm_prefetch(desc: Any, coords: Any, pred: Any = True) -> None:
    """Starts to bring the part of the block at `coords` that lies inside the array to the L2 cache."""
    groups = [*_corner(desc, coords, "tdm_prefetch"), predicate(pred)]
    create_grouped("tile_gpu.box_prefetch", groups, shape=array(64, desc.block_shape))
