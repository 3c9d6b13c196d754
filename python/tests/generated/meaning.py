"""What a generated kernel means: its source, run by Python with these NumPy stand-ins for `tl`.

Generated kernels hold only whole numbers that their types represent exactly, so every value here is an int64.
"""

import types

import numpy as np


class Tile(np.ndarray):
    def to(self, dtype):
        return tile(self)

    def __getitem__(self, index):
        return tile(np.asarray(self)[index])

    def __array_wrap__(self, array, context=None, return_scalar=False):
        return array.view(Tile)

    # In a kernel, `x += y` makes a new tile.
    def __iadd__(self, other):
        return self + other


def tile(values):
    return np.array(values, np.int64).view(Tile)


class Pointer:
    __array_ufunc__ = None

    def __init__(self, memory, offsets=0):
        self.memory, self.offsets = memory, np.asarray(offsets)

    def __add__(self, offsets):
        return Pointer(self.memory, self.offsets + offsets)

    def live(self, mask):
        offsets, mask = np.broadcast_arrays(self.offsets, np.asarray(mask, bool))
        assert np.all(offsets[mask] >= 0)
        return offsets[mask], mask


def load(pointer, mask=True, other=0):
    offsets, mask = pointer.live(mask)
    values = np.full(mask.shape, other, np.int64)
    values[mask] = pointer.memory[offsets]
    return tile(values)


def store(pointer, value, mask=True):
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


def returning_tile(function):
    return lambda *args, **kwargs: tile(function(*args, **kwargs))


FUNCTIONS = {
    "arange": np.arange,
    "argmax": np.argmax,
    "argmin": np.argmin,
    "broadcast_to": np.broadcast_to,
    "cumsum": cumsum,
    "dot": lambda a, b, acc=0, **options: np.asarray(a) @ np.asarray(b) + acc,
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
    "where": np.where,
}


class Language(types.SimpleNamespace):
    def __getattr__(self, dtype):
        return dtype


def evaluate(source, programs, arrays, scalars):
    """Runs the function `kernel` for each program, on int64 `arrays`, in place."""
    tl = Language(
        load=load,
        store=store,
        atomic_add=atomic(np.add),
        atomic_max=atomic(np.maximum),
        associative_scan=associative_scan,
        split=lambda x: (x[..., 0], x[..., 1]),
        **{name: returning_tile(function) for name, function in FUNCTIONS.items()},
    )
    scope = {"tl": tl, "jit": lambda function: function}
    exec(source, scope)
    for program in range(programs):
        tl.program_id = lambda axis, program=program: tile(program)
        scope["kernel"](**{name: Pointer(array) for name, array in arrays.items()}, **scalars)
