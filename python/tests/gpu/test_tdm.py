"""gfx1250's Tensor Data Mover in the explicit layer."""

import numpy as np
import pytest
from features import has_tdm
from numpy.testing import assert_array_equal
from test_tensor_copies import box_of, write

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.tools.tensor_descriptor import TensorDescriptor


@pytest.fixture(autouse=True)
def gfx1250(monkeypatch):
    if not has_tdm():
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", "gfx1250")


def rows(shape, *gaps):
    order = list(reversed(range(len(shape))))
    if gaps:
        return gpu.PaddedSharedLayout.with_identity_for([gaps], shape, order)
    return gpu.SwizzledSharedLayout(1, 1, 1, order)


def numbers(rng, shape, dtype):
    return rng.integers(1, 100, shape).astype(dtype)


@tw.jit
def described(x, shape, BOX: tl.constexpr):
    """A contiguous array. A box of lower rank has extents of 1 before its own."""
    strides = (1,)
    for axis in tl.static_range(len(shape) - 1, 0, -1):
        strides = (strides[0] * shape[axis], *strides)
    return gpu.tdm_descriptor(x, shape, strides, (1,) * (len(shape) - len(BOX)) + BOX)


@tw.jit
def load_box(x, y, shape, coords, BOX: tl.constexpr, LAYOUT: tl.constexpr):
    buffer = gpu.buffer(x.dtype.element_ty, BOX, LAYOUT)
    gpu.tdm_load(described(x, shape, BOX), coords, buffer)
    gpu.wait_tdm(0)
    write(y, buffer.load())


@tw.jit
def store_box(x, y, shape, coords, BOX: tl.constexpr, LAYOUT: tl.constexpr):
    buffer = gpu.buffer(x.dtype.element_ty, BOX, LAYOUT)
    buffer.store(tl.load(y + tl.arange(0, buffer.numel).reshape(BOX)))
    gpu.tdm_store(described(x, shape, BOX), coords, buffer)
    gpu.wait_tdm(0)


BOXES = [
    (np.float32, (601,), (512,), (131,), ()),
    (np.int8, (200,), (64,), (150,), (64, 16)),
    (np.float16, (21, 45), (16, 32), (9, 17), ()),
    (np.float16, (21, 45), (16, 32), (9, 17), (32, 8)),
    (np.int64, (20, 7), (6, 4), (17, 5), (4, 1)),
    (np.int8, (9, 30), (7, 12), (3, 21), ()),
    (np.float32, (3, 10, 19), (2, 8, 16), (2, 4, 5), (16, 4)),
    (np.int16, (3, 5, 4, 9), (4, 2, 2, 8), (1, 4, 3, 2), ()),
    (np.float32, (2, 3, 4, 5, 9), (2, 2, 2, 4, 8), (1, 2, 3, 2, 4), (8, 2)),
    (np.float32, (3, 4, 20, 24), (16, 16), (2, 1, 8, 12), (16, 4)),
]


def widened(box, shape):
    return (1,) * (len(shape) - len(box)) + box


@pytest.mark.parametrize(
    "dtype, shape, box, coords, gaps",
    [
        *BOXES,
        (np.float16, (40, 50), (32, 16), (10, 40), (128, 8)),
        (np.float16, (12, 100), (8, 96), (5, 9), (32, 6)),
        (np.float16, (21, 45), (16, 32), (21, 0), ()),
        (np.float32, (3, 20, 24), (16, 16), (3, 0, 0), ()),
    ],
)
def test_load(dev, rng, dtype, shape, box, coords, gaps):
    x, y = numbers(rng, shape, dtype), dev.put(np.full(box, -1, dtype))
    load_box[(1,)](dev.put(x), y, shape, coords, box, rows(box, *gaps))
    assert_array_equal(dev.get(y), box_of(x, coords, widened(box, shape)).reshape(box))


@pytest.mark.parametrize("dtype, shape, box, coords, gaps", [*BOXES, (np.float16, (40, 90), (16, 32), (3, 5), (32, 8))])
def test_store(dev, rng, dtype, shape, box, coords, gaps):
    x, y = dev.put(np.full(shape, -1, dtype)), numbers(rng, box, dtype)
    store_box[(1,)](x, dev.put(y), shape, coords, box, rows(box, *gaps))
    expected, whole = np.full(shape, -1, dtype), widened(box, shape)
    target = expected[tuple(slice(start, start + n) for start, n in zip(coords, whole, strict=True))]
    target[...] = y.reshape(whole)[tuple(map(slice, target.shape))]
    assert_array_equal(dev.get(x), expected)


@pytest.mark.parametrize("warps", [1, 2, 16])
def test_any_number_of_waves_share_a_box(dev, rng, warps):
    x, y = numbers(rng, (12, 40), np.float32), dev.put(np.ones((8, 32), np.float32))
    load_box[(1,)](dev.put(x), y, x.shape, (7, 16), (8, 32), rows((8, 32), 32, 4), num_warps=warps)
    assert_array_equal(dev.get(y), box_of(x, (7, 16), (8, 32)))


@pytest.mark.parametrize("coords", [(-3, 2), (2, -3)])
def test_a_box_that_starts_before_the_array_is_outside_it(dev, rng, coords):
    x, y = numbers(rng, (20, 40), np.float32), dev.put(np.ones((16, 32), np.float32))
    array = dev.put(x)
    for kernel in (store_box, load_box):
        kernel[(1,)](array, y, x.shape, coords, (16, 32), rows((16, 32)))
    assert_array_equal(dev.get(array), x)
    assert_array_equal(dev.get(y), 0)


def test_predicates(dev, rng):
    @tw.jit
    def kernel(x, y, loads, stores, LAYOUT: tl.constexpr):
        buffer = gpu.buffer(x.dtype, x.block_shape, LAYOUT)
        buffer.store(7)
        gpu.tdm_load(x, [0, 0], buffer, pred=loads)
        gpu.wait_tdm(0)
        gpu.tdm_store(y, [0, 0], buffer, pred=stores)
        gpu.wait_tdm(0)

    x = numbers(rng, (16, 32), np.float32)
    for loads, stores, expected in [(True, True, x), (False, True, 7), (True, False, 0)]:
        y = dev.put(np.zeros_like(x))
        source, target = (TensorDescriptor.from_tensor(array, x.shape) for array in (dev.put(x), y))
        kernel[(1,)](source, target, loads, stores, rows(x.shape, 32, 4))
        assert_array_equal(dev.get(y), expected)


@tw.jit
def relay(x, y, n, PENDING: tl.constexpr, LAYOUT: tl.constexpr):
    """Each trip has a load and a store in flight, and waits for the load and the store of the trip before."""
    ring = gpu.buffer(x.dtype, x.block_shape, LAYOUT, slots=4)
    for first in tl.static_range(2):
        gpu.tdm_load(x, [8 * first, 0], ring[first])
    gpu.wait_tdm(1)
    for i in range(n):
        gpu.tdm_store(y, [8 * i, 0], ring[i % 4])
        gpu.tdm_load(x, [8 * i + 16, 0], ring[(i + 2) % 4], pred=i + 2 < n)
        gpu.wait_tdm(PENDING)
    gpu.wait_tdm(0)


def run_relay(x, pending):
    y = tw.to_device(np.zeros_like(x))
    source, target = (TensorDescriptor.from_tensor(array, (8, 16)) for array in (tw.to_device(x), y))
    relay[(1,)](source, target, len(x) // 8, pending, rows((8, 16)))
    return y.numpy()


def test_a_wait_counts_loads_and_stores_together(rng):
    x = numbers(rng, (72, 16), np.float32)
    assert_array_equal(run_relay(x, 2), x)


def test_a_wait_leaves_as_many_in_flight_as_it_says(rng, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "gfx1250")
    with pytest.raises(RuntimeError, match="race"):
        run_relay(numbers(rng, (72, 16), np.float32), 3)


def test_loads_into_slices(dev, rng):
    @tw.jit
    def kernel(x, y, LAYOUT: tl.constexpr):
        buffer = gpu.buffer(x.dtype, (32, 32), LAYOUT)
        gpu.tdm_load(x, [0, 0], buffer.slice(24, 8))
        gpu.tdm_load(x, [8, 0], buffer.slice(0, 24))
        gpu.wait_tdm(1)
        write(y, buffer.slice(24, 8).load().T)
        gpu.wait_tdm(0)
        write(y + 256, buffer.load())

    x, y = numbers(rng, (32, 32), np.float32), dev.put(np.zeros((40, 32), np.float32))
    kernel[(1,)](TensorDescriptor.from_tensor(dev.put(x), (8, 32)), y, rows(x.shape, 32, 4))
    assert_array_equal(dev.get(y), np.concatenate([x[:8].T.reshape(8, 32), x[8:], x[:8]]))


def test_a_prefetch_and_an_ordinary_load(dev, rng):
    @tw.jit
    def kernel(x, y, shape, wanted):
        desc = described(x, shape, (16, 128))
        gpu.tdm_prefetch(desc, [8, 3], pred=wanted)
        write(y, desc.load([8, 3]))

    x, y = numbers(rng, (21, 101), np.float16), dev.put(np.ones((16, 128), np.float16))
    compiled = kernel[(1,)](dev.put(x), y, x.shape, True)
    assert_array_equal(dev.get(y), box_of(x, (8, 3), (16, 128)))
    assert compiled.asm["amdgcn"].count("global_prefetch_b8") == 1
