"""Loads and stores by the copy engine, and im2col descriptors."""

import itertools

import numpy as np
import pytest
from features import needs_tma

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.tools.tensor_descriptor import TensorDescriptor


@tw.jit
def fetch(desc, coords, buffer, multicast: tl.constexpr = False, offsets=None):
    full = gpu.mbarrier()
    gpu.expect(full, buffer.nbytes)
    gpu.tma_load(desc, coords, full, buffer, multicast=multicast, offsets=offsets)
    gpu.wait(full, 0)
    gpu.invalidate(full)
    return buffer.load()


@tw.jit
def write(y, tile):
    tl.store(y + tl.arange(0, tile.numel).reshape(tile.shape), tile)


@tw.jit
def load_box(desc, y, coords, SHAPE: tl.constexpr, SPLIT: tl.constexpr = None, MULTICAST: tl.constexpr = False):
    write(y, fetch(desc, coords, gpu.buffer(desc.dtype, SHAPE, split=SPLIT), MULTICAST))


def box_of(x, coords, box, fill=0):
    padded = np.pad(x, [(n, n) for n in box], constant_values=fill)
    return padded[tuple(slice(start + n, start + 2 * n) for start, n in zip(coords, box, strict=True))]


@pytest.mark.parametrize(
    "shape, box, coords, padding",
    [
        ((600,), (512,), (128,), "zero"),
        ((20, 72), (16, 64), (-3, 16), "zero"),
        ((20, 72), (24, 12), (2, 64), "nan"),
        ((3, 10, 16), (2, 8, 16), (2, 4, 0), "zero"),
        ((2, 3, 2, 5, 8), (2, 2, 1, 4, 8), (0, 1, 1, 2, 0), "zero"),
    ],
)
@needs_tma
def test_tiled_load(dev, rng, shape, box, coords, padding):
    x, y = rng.random(shape, np.float32), dev.put(np.ones(box, np.float32))
    load_box[(1,)](TensorDescriptor.from_tensor(dev.put(x), box, padding), y, coords, box)
    np.testing.assert_array_equal(dev.get(y), box_of(x, coords, box, np.nan if padding == "nan" else 0))


@needs_tma
def test_a_buffer_of_lower_rank(dev, rng):
    x, y = rng.random((3, 16, 64), np.float32), dev.put(np.ones((16, 64), np.float32))
    load_box[(1,)](TensorDescriptor.from_tensor(dev.put(x), (1, 16, 64)), y, (2, 0, 0), (16, 64))
    np.testing.assert_array_equal(dev.get(y), x[2])


@pytest.mark.parametrize("split, multicast", [((0,), False), ((None,), True), ((1, None), True), ((0, 0), False)])
@needs_tma
def test_clusters(dev, rng, split, multicast):
    x, y = rng.random((64, 64), np.float32), dev.put(np.ones((64, 64), np.float32))
    desc = TensorDescriptor.from_tensor(dev.put(x), x.shape)
    load_box[(1,)](desc, y, (0, 0), x.shape, split, multicast, num_ctas=1 << len(split))
    np.testing.assert_array_equal(dev.get(y), x)


@needs_tma
def test_a_tile_that_ctas_hold_otherwise_than_its_buffer(dev, rng):
    @tw.jit
    def kernel(desc, y, LAYOUT: tl.constexpr):
        write(y, gpu.with_layout(fetch(desc, (0, 0), gpu.buffer(desc.dtype, (64, 64), split=(0,))), LAYOUT))

    x, y = rng.random((64, 64), np.float32), dev.put(np.ones((64, 64), np.float32))
    by_columns = gpu.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0], [[0, 1]])
    kernel[(1,)](TensorDescriptor.from_tensor(dev.put(x), x.shape), y, by_columns, num_ctas=2)
    np.testing.assert_array_equal(dev.get(y), x)


@needs_tma
def test_a_descriptor_made_in_the_kernel(dev, rng):
    @tw.jit
    def kernel(x, y, rows, pitch):
        desc = tl.make_tensor_descriptor(x, (rows - 1, 32), (pitch, 1), (16, 32))
        write(y, fetch(desc, (0, 0), gpu.buffer(desc.dtype, desc.block_shape)))

    x, y = rng.random((12, 40), np.float32), dev.put(np.ones((16, 32), np.float32))
    kernel[(1,)](dev.put(x), y, 12, 40)
    np.testing.assert_array_equal(dev.get(y), box_of(x[:11], (0, 0), (16, 32)))


@needs_tma
def test_a_loop_does_not_carry_an_unchanged_descriptor(dev, rng):
    @tw.jit
    def kernel(desc, y, n):
        buffer, full = gpu.buffer(desc.dtype, (8, 32)), gpu.mbarrier()
        state = (desc, buffer, 0)
        for i in range(n):
            gpu.expect(full, buffer.nbytes, i != 1)
            gpu.tma_load(state[0], (8 * i, 0), full, state[1], i != 1)
            gpu.wait(full, state[2], i != 1)
            write(y + 256 * i, buffer.load())
            gpu.fence()
            if i != 1:
                state = (state[0], state[1], state[2] ^ 1)

    x, y = rng.random((3, 8, 32), np.float32), dev.put(np.ones((3, 8, 32), np.float32))
    kernel[(1,)](TensorDescriptor.from_tensor(dev.put(x.reshape(24, 32)), (8, 32)), y, 3)
    np.testing.assert_array_equal(dev.get(y), x[[0, 0, 2]])


@tw.jit
def store_box(desc, x, enabled, COMBINE: tl.constexpr):
    buffer = gpu.buffer(desc.dtype, (8, 32))
    buffer.store(tl.load(x + tl.arange(0, 256).reshape(8, 32)))
    gpu.fence()
    gpu.tma_store(desc, (4, 8), buffer, COMBINE, enabled)
    gpu.wait_stores(0, written=True)


@pytest.mark.parametrize(
    "combine, dtype, enabled, reference",
    [
        (None, np.int32, True, lambda old, new: new),
        (None, np.int32, False, lambda old, new: old),
        *(("add", dtype, True, np.add) for dtype in (np.float32, np.int32, np.int64)),
        *(
            (name, dtype, True, getattr(np, f"{name}imum"))
            for name in ("min", "max")
            for dtype in (np.int32, np.uint32, np.int64, np.uint64)
        ),
        *(
            (name, dtype, True, getattr(np, f"bitwise_{name}"))
            for name in ("and", "or", "xor")
            for dtype in (np.int32, np.int64, np.uint64)
        ),
    ],
)
@needs_tma
def test_store(dev, rng, combine, dtype, enabled, reference):
    old, new = (rng.integers(-99, 99, shape).astype(dtype) for shape in [(10, 36), (8, 32)])
    y = dev.put(old)
    store_box[(1,)](TensorDescriptor.from_tensor(y, (8, 32)), dev.put(new), enabled, combine)
    expected = old.copy()
    expected[4:, 8:] = reference(old[4:, 8:], new[:6, :28])
    np.testing.assert_array_equal(dev.get(y), expected)


@tw.jit
def load_pixels(desc, y, coords, offsets, EXPLICIT: tl.constexpr):
    if EXPLICIT:
        write(y, fetch(desc, coords, gpu.buffer(desc.dtype, desc.block_shape), offsets=offsets))
    else:
        write(y, desc.load(coords, offsets))


@pytest.mark.parametrize("explicit", [False, pytest.param(True, marks=needs_tma)])
@pytest.mark.parametrize(
    "shape, taps, padding, stride, dilation",
    [
        ((3, 21, 16), [5], [(3, 0)], [2], [2]),
        ((3, 6, 7, 8), [3, 3], [(1, 1), (1, 1)], [1, 1], [1, 1]),
        ((2, 9, 8, 32), [3, 2], [(2, 2), (0, 1)], [2, 3], [2, 1]),
        ((2, 4, 5, 3, 16), [2, 3, 1], [(1, 0), (1, 1), (0, 0)], [1, 2, 1], [1, 1, 1]),
    ],
)
def test_the_pixels_of_a_convolution(dev, rng, explicit, shape, taps, padding, stride, dilation):
    x, y = rng.random(shape, np.float32), dev.put(np.ones((32, 16), np.float32))
    desc = gpu.Im2colDescriptor.for_convolution(dev.put(x), (32, 16), taps, padding, stride, dilation)
    padded = np.pad(x, [(0, 32), *padding, (0, 16)])[..., :16]
    reach = (np.array(taps) - 1) * dilation
    outputs = (np.array(padded.shape[1:-1]) - reach - 1) // stride + 1
    for first, offsets in itertools.product([0, 2 * outputs.prod() - 5], [0 * reach, reach]):
        image, *pixel = np.unravel_index(first + np.arange(32), (len(padded), *outputs))
        corners = np.array(pixel).T * stride
        coords = (image[0], *(corners[0] - [before for before, _ in padding]), 0)
        load_pixels[(1,)](desc, y, tuple(map(int, coords)), tuple(map(int, offsets)), explicit)
        np.testing.assert_array_equal(dev.get(y), padded[(image, *(corners + offsets).T)])


@pytest.mark.parametrize("explicit", [False, pytest.param(True, marks=needs_tma)])
def test_a_walk_returns_to_its_own_lower_corner(dev, explicit):
    """The corners are part of the launch's key."""
    x = np.repeat(np.arange(1, 25, dtype=np.float32), 4).reshape(4, 6, 4)
    y = dev.put(np.ones((8, 4), np.float32))
    for lower, expected in [(0, [4, 6, 7, 9, 11, 13, 15, 17]), (-1, [4, 6, 0, 8, 10, 12, 0, 14])]:
        desc = gpu.Im2colDescriptor.from_tensor(dev.put(x), (8, 4), [lower], [0], [2])
        load_pixels[(1,)](desc, y, (0, 3, 0), (0,), explicit)
        assert dev.get(y)[:, 0].tolist() == expected


@pytest.mark.parametrize(
    "shape, block, lower, upper, steps, message",
    [
        ((8, 16), (8, 16), [], [], [], "rank must be 3 to 5"),
        ((2, 8, 16), (1, 8, 16), [0], [0], [1], r"must be \[pixels, channels\]"),
        ((2, 8, 16), (2048, 16), [0], [0], [1], "at most 1024 pixels"),
        ((2, 8, 16), (8, 512), [0], [0], [1], "at most 256 channels"),
        ((2, 8, 16), (8, 2), [0], [0], [1], "multiple of 16 bytes, not 8"),
        ((2, 8, 6), (8, 4), [0], [0], [1], "multiples of 16 bytes"),
        ((2, 8, 16), (8, 16), [0, 0], [0], [1], "lower corner .* each of 1 spatial"),
        ((2, 8, 8, 16), (8, 16), [-129, 0], [0, 0], [1, 1], "lower corner .* must be -128 to 127"),
        ((2, 2, 2, 2, 16), (8, 16), [0, 0, 0], [0, 16, 0], [1, 1, 1], "upper corner .* must be -16 to 15"),
        ((2, 8, 16), (8, 16), [0], [0], [9], "steps .* must be 1 to 8"),
        ((2, 8, 16), (8, 16), [4], [-4], [1], "leave no pixel"),
    ],
)
def test_bad_im2col_descriptors(dev, shape, block, lower, upper, steps, message):
    with pytest.raises(ValueError, match=message):
        gpu.Im2colDescriptor.from_tensor(dev.put(np.zeros(shape, np.float32)), block, lower, upper, steps)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"filter_shape": (3, 3)}, "filter_shape .* each of 3 spatial axes"),
        ({"filter_shape": 0}, "must be positive"),
        ({"filter_shape": 3, "dilation": 16, "padding": 16}, "offsets .* at most 31"),
    ],
)
def test_bad_convolutions(dev, options, message):
    with pytest.raises(ValueError, match=message):
        gpu.Im2colDescriptor.for_convolution(dev.put(np.zeros((1, 4, 4, 4, 4), np.float32)), (8, 4), **options)
