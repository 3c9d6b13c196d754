"""Random descriptors against NumPy. On an H100 they check the compiler, and so the same runs check the simulator."""

import itertools

import numpy as np
import pytest
from features import needs_tma
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.tools.tensor_descriptor import TensorDescriptor

FLOATS = [np.float16, bfloat16, np.float32, np.float64]
TYPES = [np.uint8, np.int16, np.int32, np.int64, *FLOATS]
#: With the types that PTX has them for.
COMBINERS = {
    None: (lambda old, new: new, TYPES),
    "add": (np.add, [np.int32, np.uint32, np.uint64, np.float16, bfloat16, np.float32]),
    "min": (np.minimum, [np.int32, np.uint32, np.int64, np.uint64, np.float16, bfloat16]),
    "max": (np.maximum, [np.int32, np.uint32, np.int64, np.uint64, np.float16, bfloat16]),
    "and": (np.bitwise_and, [np.int32, np.uint64]),
    "or": (np.bitwise_or, [np.uint32, np.int64]),
    "xor": (np.bitwise_xor, [np.int32, np.int64]),
}
#: The boxes that one launch loads.
BOXES = 12

pytestmark = needs_tma


@tw.jit
def row_of(table):
    at = table + tl.program_id(0) * 8
    return tl.load(at), tl.load(at + 1), tl.load(at + 2), tl.load(at + 3), tl.load(at + 4)


@tw.jit
def load_boxes(desc, table, out, RANK: tl.constexpr, LAYOUT: tl.constexpr, IM2COL: tl.constexpr):
    box, full = gpu.buffer(desc.dtype, desc.block_shape, LAYOUT), gpu.mbarrier()
    gpu.expect(full, box.nbytes)
    if IM2COL:
        offsets = row_of(table + 5)[: RANK - 2]
        gpu.tma_load(desc, row_of(table)[:RANK], full, box, multicast=gpu.num_ctas() > 1, offsets=offsets)
    else:
        gpu.tma_load(desc, row_of(table)[:RANK], full, box, multicast=gpu.num_ctas() > 1)
    gpu.wait(full, 0)
    tl.store(out + tl.program_id(0) * box.numel + tl.arange(0, box.numel), box.load().reshape(box.numel))


@tw.jit
def store_box(desc, table, values, RANK: tl.constexpr, LAYOUT: tl.constexpr, COMBINE: tl.constexpr):
    box = gpu.buffer(desc.dtype, desc.block_shape, LAYOUT)
    box.store(tl.load(values + tl.arange(0, box.numel)).reshape(desc.block_shape))
    gpu.fence()
    gpu.tma_store(desc, row_of(table)[:RANK], box, combine=COMBINE)
    gpu.wait_stores()


class Case:
    """An array with gaps between its rows, and a box. The seed goes through the ranks, swizzles and types in turn."""

    def __init__(self, seed, rank, types, box_rank=None, ctas=1):
        self.rng = rng = np.random.default_rng([seed, rank, ctas])
        self.dtype, box_rank = np.dtype(types[seed % len(types)]), box_rank or rank
        #: The elements in 16 bytes.
        self.unit = 16 // self.dtype.itemsize
        swizzle = [128, 0, 64, 32][(seed + seed // 8) % 4] if box_rank > 1 else 0
        self.box = [1] * (box_rank - 1) + [max(swizzle // 16, 1) * self.unit << int(rng.integers(2))]
        for axis in rng.integers(box_rank - 1, size=rng.integers(3, 7)) if box_rank > 1 else []:
            self.box[axis] *= 2
        self.ctas = ctas
        copies = ((0,) * box_rank,) * (ctas.bit_length() - 1)
        self.layout = gpu.NVMMASharedLayout(swizzle, 8 * self.dtype.itemsize, box_rank, cga_layout=copies)
        self.padding = "nan" if self.dtype in FLOATS and rng.integers(2) else "zero"

        most = [2 * extent + 2 for extent in self.box[:-1]] if box_rank == rank else [4] + [8] * (rank - 2)
        self.shape = [int(rng.integers(2, limit)) for limit in [*most, 3 * self.box[-1]]]
        room = [extent + int(rng.integers(2)) for extent in self.shape[:-1]]
        self.memory = self.values([*room, (self.shape[-1] // self.unit + 2) * self.unit])
        self.strides = [stride // self.dtype.itemsize for stride in self.memory.strides]

    def values(self, shape):
        """No zeros, and exact in every type, as are their sums."""
        return (self.rng.integers(1, 120, shape) * self.rng.choice([-1, 1], shape)).astype(self.dtype)

    def start(self, axis, negative=True):
        extent, reach = self.shape[axis], self.box[axis]
        start = int(self.rng.integers(-(reach // 2) - 1 if negative else 0, extent + 1))
        return start // self.unit * self.unit if axis == -1 else start

    def tiled_start(self, negative=True):
        return [self.start(axis, negative) for axis in range(-len(self.shape), 0)]

    def locate(self, points, stores=False):
        """For coordinates along the last axis: which are in the array, and an index of those."""
        # An H100 clips a store's rows only at multiples of 16 bytes.
        width = tw.cdiv(self.shape[-1], self.unit) * self.unit if stores else self.shape[-1]
        inside = ((points >= 0) & (points < [*self.shape[:-1], width])).all(-1)
        return inside, tuple(points[inside].T)

    def tiled_points(self, start):
        return np.moveaxis(np.indices(self.box), 0, -1) + start

    def check_loads(self, dev, desc, table, points):
        out = dev.put(np.ones([BOXES, *self.box], self.dtype))
        # `row_of` reads past the last row's offsets.
        table = dev.put(np.int32([*table, [0] * 8]))
        is_im2col = isinstance(desc, gpu.Im2colDescriptor)
        load_boxes[(BOXES,)](desc, table, out, len(self.shape), self.layout, is_im2col, num_ctas=self.ctas)
        inside, index = self.locate(np.array(points))
        expected = np.full(inside.shape, np.nan if self.padding == "nan" else 0.0)
        expected[inside] = self.memory[index]
        assert inside.any() and not inside.all()
        assert_array_equal(dev.get(out).astype(np.float64), expected, err_msg=f"{desc}\n{dev.get(table)}")


def five(numbers):
    return [*numbers, 0, 0, 0, 0][:5]


@pytest.mark.parametrize("seed, ctas", [*((seed, 1) for seed in range(20)), (21, 2), (22, 4), (23, 2), (26, 4)])
def test_tiled_loads(dev, seed, ctas):
    case = Case(seed, seed % 5 + 1, TYPES, ctas=ctas)
    desc = TensorDescriptor(dev.put(case.memory), case.shape, case.strides, case.box, case.padding)
    starts = [[0] * len(case.shape), *(case.tiled_start() for _ in range(BOXES - 1))]
    case.check_loads(dev, desc, [[*five(start), 0, 0, 0] for start in starts], list(map(case.tiled_points, starts)))


def walk(start, ranges):
    """The base pixels from `start` on. `ranges` has those of each spatial axis."""
    pixel = list(start)
    while True:
        yield list(pixel)
        for axis, bases in reversed(list(enumerate(ranges, 1))):
            pixel[axis] += bases.step
            if pixel[axis] < bases.stop:
                break
            pixel[axis] = bases.start
        else:
            pixel[0] += 1


@pytest.mark.parametrize("seed, ctas", [*((seed, 1) for seed in range(18)), (18, 2), (19, 4), (20, 2)])
def test_im2col_loads(dev, seed, ctas):
    rank = seed % 3 + 3
    case = Case(seed, rank, TYPES, box_rank=2, ctas=ctas)
    rng, (pixels, channels) = case.rng, case.box
    lower, steps = rng.integers(-2, 2, rank - 2).tolist(), rng.integers(1, 4, rank - 2).tolist()
    upper = [int(rng.integers(max(low - size + 1, -3), 3)) for low, size in zip(lower, case.shape[1:], strict=False)]
    ranges = list(map(range, lower, np.add(case.shape[1:-1], upper), steps))
    desc = gpu.Im2colDescriptor(
        dev.put(case.memory), case.shape, case.strides, case.box, case.padding, lower=lower, upper=upper, steps=steps
    )
    table, points = [], []
    for i in range(BOXES):
        # Every other walk starts anywhere between the corners, rather than a whole number of steps from the lower.
        spatial = [int(rng.integers(bases.start, bases.stop) if i % 2 else rng.choice(bases)) for bases in ranges]
        start, channel = [int(rng.integers(case.shape[0])), *spatial], case.start(-1) if i > 3 else 0
        offsets = rng.integers(0, 3, rank - 2).tolist() if i else [0] * (rank - 2)
        table.append(five([*start, channel]) + five(offsets)[:3])
        rows = np.add(list(itertools.islice(walk(start, ranges), pixels)), [0, *offsets])
        points.append([[[*row, channel + c] for c in range(channels)] for row in rows])
    case.check_loads(dev, desc, table, points)


@pytest.mark.parametrize(
    "seed, combine", list(enumerate([None] * 8 + ["add"] * 6 + ["min"] * 3 + ["max"] * 3 + ["and", "or", "xor"]))
)
def test_stores_and_reductions(dev, seed, combine):
    update, types = COMBINERS[combine]
    case = Case(seed, seed % 5 + 1, types)
    memory, expected = dev.put(case.memory), case.memory.copy()
    desc = TensorDescriptor(memory, case.shape, case.strides, case.box)
    corner = [extent - 1 for extent in case.shape[:-1]] + [(case.shape[-1] - 1) // case.unit * case.unit]
    for start in [0] * len(case.shape), corner, case.tiled_start(negative=False), case.tiled_start(negative=False):
        values = case.values(case.box)
        store_box[(1,)](desc, dev.put(np.int32(five(start))), dev.put(values), len(start), case.layout, combine)
        inside, index = case.locate(case.tiled_points(start), stores=True)
        expected[index] = update(expected[index], values[inside])
        assert_array_equal(dev.get(memory).view(np.uint8), expected.view(np.uint8), err_msg=f"{desc} at {start}")
