"""What a generated kernel means: its source, run by Python with these NumPy stand-ins for `tl`.

Generated kernels hold only whole numbers, which only a cast may round, so every value here is an int64.
"""

import itertools
import types
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

ROUNDED = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


class Tile(np.ndarray):
    def to(self, dtype):
        with np.errstate(over="ignore"):
            return tile(finite(np.asarray(self).astype(ROUNDED[dtype])) if dtype in ROUNDED else self)

    def __getitem__(self, index):
        return tile(np.asarray(self)[index])

    def __array_wrap__(self, array, context=None, return_scalar=False):
        return array.view(Tile)

    # In a kernel, `x += y` makes a new tile.
    def __iadd__(self, other):
        return self + other

    def __mod__(self, other):
        return np.fmod(self, other)


def finite(values):
    """An integer stands for the infinity that a large sum becomes as it is stored."""
    return np.nan_to_num(values.astype(np.float64), nan=np.nan, posinf=2**62, neginf=-(2**62))


def tile(values):
    return np.array(values, np.int64).view(Tile)


class Pointer:
    __array_ufunc__ = None

    def __init__(self, memory, offsets=0):
        self.memory, self.offsets = memory, np.asarray(offsets)

    def __add__(self, offsets):
        return Pointer(self.memory, self.offsets + offsets)

    def to(self, dtype):
        return self

    def live(self, mask):
        offsets, mask = np.broadcast_arrays(self.offsets, np.asarray(True if mask is None else mask, bool))
        assert np.all(offsets[mask] >= 0)
        return offsets[mask], mask


@dataclass
class Address:
    """Points to a pointer."""

    pointer: Pointer


@dataclass
class Descriptor:
    base: Pointer
    shape: list
    strides: list
    block: list

    def locate(self, starts, checked):
        indices = np.ix_(*(int(start) + np.arange(size) for start, size in zip(starts, self.block, strict=True)))
        mask = np.ones(self.block, bool)
        for axis in checked:
            mask &= (indices[axis] >= 0) & (indices[axis] < int(self.shape[axis]))
        return self.base + sum(at * int(stride) for at, stride in zip(indices, self.strides, strict=True)), mask

    def load(self, starts):
        return load(*self.locate(starts, range(len(starts))))

    def store(self, starts, value):
        pointer, mask = self.locate(starts, range(len(starts)))
        store(pointer, value, mask)


@dataclass
class BlockPointer:
    array: Descriptor
    starts: tuple

    @classmethod
    def make(cls, base, shape, strides, starts, block, order):
        return cls(Descriptor(base, shape, strides, block), starts)

    def advance(self, steps):
        return replace(self, starts=[start + step for start, step in zip(self.starts, steps, strict=True)])


def load(pointer, mask=True, other=0, boundary_check=(), padding_option="zero"):
    if isinstance(pointer, Address):
        return pointer.pointer
    if isinstance(pointer, BlockPointer):
        pointer, mask = pointer.array.locate(pointer.starts, boundary_check)
    offsets, mask = pointer.live(mask)
    values = np.full(mask.shape, other, np.int64)
    values[mask] = pointer.memory[offsets]
    return tile(values)


def store(pointer, value, mask=True, boundary_check=()):
    if isinstance(pointer, BlockPointer):
        pointer, mask = pointer.array.locate(pointer.starts, boundary_check)
    offsets, mask = pointer.live(mask)
    pointer.memory[offsets] = np.broadcast_to(value, mask.shape)[mask]


def atomic(operator):
    def update(pointer, value, mask=True, sem=None):
        old = load(pointer, mask)
        offsets, mask = pointer.live(mask)
        operator.at(pointer.memory, offsets, np.broadcast_to(value, mask.shape)[mask])
        return old

    return update


def cumsum(x, axis, reverse=False):
    return np.flip(np.cumsum(np.flip(x, axis), axis), axis) if reverse else np.cumsum(x, axis)


def associative_scan(tiles, axis, combine, reverse=False):
    results = [np.moveaxis(np.array(x), axis, 0) for x in tiles]
    order = list(range(len(results[0])))[:: -1 if reverse else 1]
    for before, at in zip(order, order[1:], strict=False):
        values = combine(*(x[before] for x in results), *(x[at] for x in results))
        for x, value in zip(results, values, strict=True):
            x[at] = value
    return [tile(np.moveaxis(x, 0, axis)) for x in results]


def histogram(x, bins):
    return np.bincount(np.asarray(x)[(x >= 0) & (x < bins)], minlength=bins)


def dot_scaled(a, a_scales, a_format, b, b_scales, b_format, acc):
    def decode(x, scales, format):
        if format == "e2m1":
            x = np.stack([x & 15, x >> 4], -1).reshape(len(x), -1).astype(np.uint8).view(ml_dtypes.float4_e2m1fn)
        if scales is None:
            return x.astype(float)
        block = x.shape[1] // scales.shape[1]
        return x.astype(float) * np.repeat(
            2.0 ** (np.asarray(scales) - 127) if block == 32 else np.asarray(scales), block, 1
        )

    return decode(np.asarray(a), a_scales, a_format) @ decode(np.asarray(b).T, b_scales, b_format).T + acc


def returning_tile(function):
    return lambda *args, **kwargs: tile(function(*args, **kwargs))


FUNCTIONS = {
    "arange": np.arange,
    "argmax": np.argmax,
    "argmin": np.argmin,
    "broadcast_to": np.broadcast_to,
    "cast": lambda x, dtype: x,
    "cdiv": lambda a, b: (a + b - 1) // b,
    "cumsum": cumsum,
    "dot": lambda a, b, acc=0, **options: np.asarray(a, float) @ np.asarray(b, float) + acc,
    "dot_scaled": dot_scaled,
    "flip": np.flip,
    "full": lambda shape, value, dtype: np.full(shape, value),
    "gather": np.take_along_axis,
    "histogram": histogram,
    "join": lambda a, b: np.stack([a, b], -1),
    "max": np.max,
    "maximum": np.maximum,
    "min": np.min,
    "minimum": np.minimum,
    "permute": np.transpose,
    "reshape": np.reshape,
    "sort": lambda x, descending: -np.sort(-x) if descending else np.sort(x),
    "sum": np.sum,
    "trans": np.transpose,
    "where": np.where,
}


class Language(types.SimpleNamespace):
    def __getattr__(self, dtype):
        return dtype


def evaluate(source, grid, arguments):
    """Runs the function `kernel` for each program. It changes the int64 arrays that `arguments` point to."""
    grid = (*grid, 1, 1)[:3]
    tl = Language(
        load=load,
        store=store,
        atomic_add=atomic(np.add),
        atomic_max=atomic(np.maximum),
        associative_scan=associative_scan,
        make_tensor_descriptor=Descriptor,
        make_block_ptr=BlockPointer.make,
        advance=BlockPointer.advance,
        range=lambda *span, **options: range(*span),
        num_programs=lambda axis: tile(grid[axis]),
        multiple_of=lambda x, factor: x,
        pointer_type=lambda dtype: dtype,
        debug_barrier=lambda: None,
        split=lambda x: (x[..., 0], x[..., 1]),
        **{name: returning_tile(function) for name, function in FUNCTIONS.items()},
    )
    scope = {"tl": tl, "jit": lambda function: function}
    exec(source, scope)
    for program in itertools.product(*map(range, grid)):
        tl.program_id = lambda axis, program=program: tile(program[axis])
        scope["kernel"](**arguments)
