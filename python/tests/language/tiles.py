"""Kernel functions that move a whole tile of any rank to and from a row-major array."""

import tilewright
import tilewright.language as tl


@tilewright.jit
def positions(shape: tl.constexpr):
    at = 0
    for axis in tl.static_range(len(shape)):
        at = (tl.expand_dims(at, -1) * shape[axis]) + tl.arange(0, shape[axis])
    return at


@tilewright.jit
def read(pointer, shape: tl.constexpr):
    return tl.load(pointer + positions(shape))


@tilewright.jit
def write(pointer, tiles):
    """Stores the tiles one after another."""
    for tile in tiles:
        tl.store(pointer + positions(tile.shape), tile)
        pointer += tile.numel
