"""Loads, stores, pointers and tensor descriptors, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from assembly import access_bytes
from features import warp_size
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl
from tilewright.tools.tensor_descriptor import TensorDescriptor


@tilewright.jit
def masked_copies(X, Out, n, total, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(Out + i, tl.load(X + i, i < n, cache_modifier=".cg"), eviction_policy="evict_first")
    tl.store(Out + total + i, tl.load(X + i, mask=i < n, other=1, eviction_policy="evict_last"), cache_modifier=".cs")
    tl.store(Out + 2 * total + i, tl.load(X + i, volatile=True), mask=i >= n)


@pytest.mark.parametrize("dtype", [bool, np.int8, ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16, np.float32, np.int64])
@pytest.mark.parametrize("n, block, num_warps", [(1008, 512, 1), (301, 176, 4), (5, 3, 2)])
def test_masks(dev, rng, dtype, n, block, num_warps):
    x = rng.integers(-2, 9, 2 * block).astype(dtype)
    out = dev.put(np.full((3, 2 * block), 12).astype(dtype))
    masked_copies[(2,)](dev.put(x), out, n, 2 * block, block, num_warps=num_warps)
    inside, a = np.arange(2 * block) < n, x.astype(float)
    want = np.array([np.where(inside, a, 0), np.where(inside, a, 1), np.where(inside, 12, a)])
    assert_array_equal(dev.get(out).astype(float), want.astype(dtype).astype(float))


@tilewright.jit
def through_pointers(X, Flags, Out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(Out + i, tl.load(X + (N - 1) - i.to(tl.uint8)))
    tl.store(Out + N + i, tl.load(X.to(tl.pointer_type(tl.uint8)) + 4 * i))
    tl.store(Out + 2 * N + i, tl.load((X.to(tl.int64) + 4 * i).to(X.dtype)))
    tl.store(Out + 3 * N + i, tl.load(tl.where(tl.load(Flags + i), X + i, X)))
    tl.store(Out + 4 * N + i, tl.load(X + 2, mask=N < 0, other=tl.load(X + 1)))


def test_pointer_arithmetic(dev, rng):
    x, flags = rng.integers(0, 1 << 30, 200, np.int32), rng.integers(0, 3, 200, np.uint8) * np.uint8(2)
    out = dev.put(np.zeros((5, 200), np.int32))
    through_pointers[(1,)](dev.put(x), dev.put(flags.view(bool)), out, 200)
    assert_array_equal(dev.get(out), [x[::-1], x & 255, x, np.where(flags, x, x[0]), np.full(200, x[1])])


@tilewright.jit
def grid_position(Out):
    x, y, z = tl.program_id(0), tl.program_id(axis=1), tl.program_id(2)
    tl.store(Out + (z * tl.num_programs(1) + y) * tl.num_programs(0) + x, x + 10 * y + 100 * z + tl.num_programs(2))


def test_grid(dev):
    out = dev.put(np.zeros((4, 3, 2), np.int32))
    grid_position[(2, 3, 4)](out)
    z, y, x = np.indices((4, 3, 2))
    assert_array_equal(dev.get(out), x + 10 * y + 100 * z + 4)


@tilewright.jit
def hinted_gather(X, Starts, Out, n, N: tl.constexpr):
    tl.assume(n > 0)
    start = tl.load(Starts + tl.program_id(0))
    tl.multiple_of(start, 8)
    i = tl.max_contiguous(tl.multiple_of((start + tl.arange(0, N)) % n, 8), 8)
    tl.store(Out + tl.program_id(0) * N + tl.arange(0, N), tl.load(X + i))


def test_true_hints_change_nothing(dev, rng):
    x, starts = rng.normal(size=328).astype(np.float16), np.array([8, 200], np.int32)
    out = dev.put(np.zeros((2, 256), np.float16))
    hinted_gather[(2,)](dev.put(x), dev.put(starts), out, 328, 256, num_warps=1)
    assert_array_equal(dev.get(out), x[(starts[:, None] + np.arange(256)) % 328])


@tilewright.jit
def reverse_in_place(X, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(X + i, tl.load(X + i) + i)
    tl.debug_barrier()
    x = tl.load(X + N - 1 - i)
    tl.debug_barrier()
    tl.store(X + i, x)


def test_barrier(dev, rng):
    x = rng.integers(0, 99, 512, np.int32)
    buffer = dev.put(x)
    reverse_in_place[(1,)](buffer, 512)
    assert_array_equal(dev.get(buffer), (x + np.arange(512))[::-1])


@tilewright.jit
def move_block(source, target, Block, offsets):
    block = source.load(offsets)
    tl.store(Block + tl.arange(0, block.numel), block.ravel())
    target.store(offsets, block + source.shape[0])


@pytest.mark.parametrize(
    "shape, block, offsets, dtype, padding",
    [
        ((50,), (32,), (24,), np.float32, "nan"),
        ((20, 48), (16, 32), (8, 32), np.float16, "zero"),
        ((20, 37), (32, 64), (-3, -8), np.float16, "nan"),
        ((3, 5, 21), (2, 4, 16), (2, -1, 16), np.int8, "zero"),
    ],
)
def test_descriptors(dev, rng, shape, block, offsets, dtype, padding):
    x = rng.integers(1, 99, (*shape[:-1], 64)).astype(dtype)
    strides = [stride // x.itemsize for stride in x.strides]
    out, loaded = dev.put(np.zeros_like(x)), dev.put(np.ones(block, dtype))
    source, target = (TensorDescriptor(base, shape, strides, block, padding) for base in (dev.put(x), out))
    move_block[(1,)](source, target, loaded, offsets)

    padded = np.pad(x[..., : shape[-1]], 64, constant_values=np.nan if padding == "nan" else 0)
    assert_array_equal(
        dev.get(loaded), padded[tuple(slice(64 + o, 64 + o + b) for o, b in zip(offsets, block, strict=True))]
    )
    window = tuple(slice(max(o, 0), min(o + b, n)) for o, b, n in zip(offsets, block, shape, strict=True))
    want = np.zeros_like(x)
    want[window] = x[window] + shape[0]
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def scale_channels(x, gains, out, n, PLANE: tl.constexpr, BLOCK: tl.constexpr, COUNTS: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gain = tl.load(gains + i // PLANE % 5, i < n, i if COUNTS else 7)
    tl.store(out + i, tl.load(x + i) * gain)


@pytest.mark.parametrize("plane, block", [(48, 1024), (2, 1024), (49, 1024), (16, 176), (4096, 1024)])
@pytest.mark.parametrize("n, counts", [(1600, False), (1600, True), (1003, False)])
def test_a_gather_whose_addresses_repeat(dev, rng, plane, block, n, counts):
    x, gains = rng.integers(-1, 2, 2 * block).astype(np.int16), np.arange(2, 7, dtype=np.int32)
    out, i = dev.put(np.zeros_like(x)), np.arange(2 * block)
    compiled = scale_channels[(2,)](dev.put(x), dev.put(gains), out, n, plane, block, counts)
    assert_array_equal(dev.get(out), x * np.where(i < n, gains[i // plane % 5], i if counts else 7))
    if (plane, n, counts) == (48, 1600, False) and warp_size() == 32:
        assert access_bytes(compiled, "store") == {16}
