"""Buffers, their views, and copies by the threads."""

import numpy as np
import pytest
from features import needs_tma

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu


@tw.jit
def indices(shape: tl.constexpr):
    count: tl.constexpr = 1
    for extent in shape:
        count: tl.constexpr = count * extent
    return tl.arange(0, count).reshape(shape)


@tw.jit
def through_view(x, y, SHAPE: tl.constexpr, LAYOUT: tl.constexpr, VIEW: tl.constexpr):
    buffer = gpu.buffer(x.dtype.element_ty, SHAPE, LAYOUT)
    buffer.store(tl.load(x + indices(SHAPE)))
    view = VIEW(buffer)
    tl.store(y + indices(view.shape), view.load())


def viewed(dev, x, view, expected, layout=None):
    y = dev.put(np.zeros(expected.shape, expected.dtype))
    through_view[(1,)](dev.put(x), y, x.shape, layout, view)
    np.testing.assert_array_equal(dev.get(y), expected)


def numbers(shape, dtype=np.int16):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


@pytest.mark.parametrize(
    "shape, layout, view, reference",
    [
        ((48, 64), None, lambda b: b, lambda x: x),
        ((24, 40), None, lambda b: b, lambda x: x),
        ((5, 7), None, lambda b: b.T, lambda x: x.T),
        ((32, 128), None, lambda b: b.T, lambda x: x.T),
        ((32, 128), None, lambda b: b.slice(8, 16), lambda x: x[8:24]),
        ((32, 128), None, lambda b: b.slice(64, 64, 1).slice(16, 16, 0).T, lambda x: x[16:, 64:].T),
        ((256,), None, lambda b: b.slice(96, 32), lambda x: x[96:128]),
        ((4, 64), None, lambda b: b.slice(16, 16, 1), lambda x: x[:, 16:32]),
        ((2, 16, 32), None, lambda b: b.permute((2, 0, 1)), lambda x: x.transpose(2, 0, 1)),
        ((2, 16, 32), None, lambda b: b.reshape((32, 32)), lambda x: x.reshape(32, 32)),
        ((16, 128), None, lambda b: b.reshape((16, 2, 64)), lambda x: x.reshape(16, 2, 64)),
        ((24, 64), None, lambda b: b.reshape((24 * 64,)), lambda x: x.ravel()),
        ((16, 1, 64), None, lambda b: b.reshape((16, 64)), lambda x: x[:, 0]),
        ((64,), None, lambda b: b.reinterpret(tl.int32, (32,)), lambda x: x.view(np.int32)),
        ((16, 64), None, lambda b: b.reinterpret(tl.uint16), lambda x: x.view(np.uint16)),
        ((64, 16), gpu.NVMMASharedLayout(64, 16, transposed=True), lambda b: b.slice(32, 32), lambda x: x[32:]),
        ((32, 16), gpu.SwizzledSharedLayout(4, 2, 4, [0, 1]), lambda b: b.T, lambda x: x.T),
    ],
)
def test_views(dev, shape, layout, view, reference):
    viewed(dev, numbers(shape), view, reference(numbers(shape)), layout)


@pytest.mark.parametrize("width", [32, 64, 128])
def test_swizzles_are_the_hardwares(dev, width):
    """The PTX manual: bits 7 and up of a byte's offset are XORed into bits 4 and up."""
    x = numbers((16, width // 2))
    offsets = np.arange(x.size) * 2
    expected = x.ravel()[(offsets ^ (offsets >> 7) % (width // 16) << 4) // 2]
    viewed(dev, x, lambda b: b.reinterpret(shape=(b.numel,)), expected)


def test_a_general_swizzle(dev):
    x = numbers((16, 32))
    row, column = np.indices(x.shape)
    expected = x[row, column ^ row // 2 % 4 * 4].ravel()
    viewed(dev, x, lambda b: b.reinterpret(shape=(512,)), expected, gpu.SwizzledSharedLayout(4, 2, 4, [1, 0]))


def padded(interval, amount, shape, order=(1, 0)):
    return gpu.PaddedSharedLayout.with_identity_for([[interval, amount]], shape, order)


@pytest.mark.parametrize(
    "layout, view, reference",
    [
        (padded(64, 8, (32, 64)), lambda b: b.slice(16, 48, 1).slice(3, 20, 0), lambda x: x[3:23, 16:]),
        (padded(64, 8, (32, 64)), lambda b: b.slice(4, 4, 1).T, lambda x: x[:, 4:8].T),
        (padded(128, 16, (32, 16)), lambda b: b.slice(8, 24), lambda x: x[8:]),
        (padded(32, 6, (10, 96)), lambda b: b.slice(32, 64, 1), lambda x: x[:, 32:]),
        (padded(32, 1, (32, 20), (0, 1)), lambda b: b.T, lambda x: x.T),
        (padded(64, 8, (16, 64)), lambda b: b.reshape((4, 4, 2, 32)), lambda x: x.reshape(4, 4, 2, 32)),
    ],
)
def test_views_of_padded_buffers(dev, layout, view, reference):
    viewed(dev, numbers(layout.shape), view, reference(numbers(layout.shape)), layout)


@pytest.mark.parametrize("interval, amount, order", [(32, 8, (1, 0)), (8, 2, (1, 0)), (64, 3, (0, 1))])
def test_where_the_padding_lies(dev, interval, amount, order):
    x = numbers((16, 32))
    rows = (x if order == (1, 0) else x.T).reshape(-1, interval)
    plain = gpu.SwizzledSharedLayout(1, 1, 1, [1, 0])
    shape = (len(rows), interval + amount)
    viewed(
        dev,
        x,
        lambda b: b.reinterpret(None, shape, plain).slice(0, interval, 1),
        rows,
        padded(interval, amount, x.shape, order),
    )


def test_a_wait_for_one_slice_of_a_buffer(dev, rng):
    """Other warps read the first half, so a barrier has to follow the wait that leaves the second in flight."""

    @tw.jit
    def kernel(x, y):
        at, buffer = tl.arange(0, 1024), gpu.buffer(tl.float32, (2048,))
        for half in tl.static_range(2):
            gpu.copy(buffer.slice(1024 * half, 1024), x + 1024 * half + at)
            gpu.commit_copies()
        tl.debug_barrier()
        gpu.wait_copies(1)
        tl.store(y + tl.arange(0, 32), buffer.slice(992, 32).load())
        gpu.wait_copies(0)

    x, y = rng.random(2048, np.float32), dev.put(np.ones(32, np.float32))
    kernel[(1,)](dev.put(x), y)
    np.testing.assert_array_equal(dev.get(y), x[992:1024])


def test_slots(dev):
    @tw.jit
    def kernel(y, n):
        ring = gpu.buffer(tl.int32, (3, 32), gpu.SwizzledSharedLayout(1, 1, 1, [0]), slots=2)
        tl.static_assert(ring.shape == (2, 3, 32) and ring.nbytes == 128)
        slot = ring[0][0]
        for i in range(n):
            slot = ring[i // 3].index(i % 3)
            slot.store(tl.arange(0, 32) + 100 * i)
        tl.store(y + tl.arange(0, 32), ring[1].slice(1, 2)[1].load() + ring[0][1].load())

    y = dev.put(np.zeros(32, np.int32))
    kernel[(1,)](y, 6)
    np.testing.assert_array_equal(dev.get(y), 2 * np.arange(32) + 600)


@pytest.mark.parametrize("tracked", [False, pytest.param(True, marks=needs_tma)])
def test_copy(dev, rng, tracked):
    @tw.jit
    def kernel(x, y, n, TRACKED: tl.constexpr):
        at = tl.arange(0, 512)
        buffer = gpu.buffer(tl.float32, (512,))
        gpu.copy(buffer, x + at, at < n)
        if TRACKED:
            landed = gpu.mbarrier(32 * gpu.num_warps())
            gpu.track_copies(landed)
            gpu.wait(landed, 0)
        else:
            gpu.commit_copies()
            gpu.wait_copies(0)
        tl.store(y + 511 - at, buffer.load())

    x, y = rng.random(300, np.float32), dev.put(np.ones(512, np.float32))
    kernel[(1,)](dev.put(x), y, 300, tracked)
    np.testing.assert_array_equal(dev.get(y)[::-1], np.pad(x, (0, 212)))
