"""Addresses and masks that look more regular than they are."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def divide_range(Table, Out, start, DIVISOR: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    quotient = (start + i) // DIVISOR
    remainder = (start + i) % DIVISOR
    tl.store(Out + i, quotient)
    tl.store(Out + N + i, remainder)
    tl.store(Out + 2 * N + i, tl.load(Table + N + quotient))
    tl.store(Out + 3 * N + i, tl.load(Table + N + remainder))


@pytest.mark.parametrize("num_warps", [1, 4])
@pytest.mark.parametrize("start, divisor", [(0, 8), (-64, 8), (-512, 16), (-37, 8), (-64, 6)])
def test_division_of_a_range_below_zero(dev, rng, start, divisor, num_warps):
    """Tensor // and % round towards zero, so runs of equal or consecutive results shift below zero."""
    N = 512
    table = rng.permutation(2 * N).astype(np.int32)
    out = dev.put(np.full((4, N), -9999, np.int32))
    divide_range[(1,)](dev.put(table), out, start, divisor, N, num_warps=num_warps)
    x = start + np.arange(N)
    remainder = np.fmod(x, divisor)
    quotient = (x - remainder) // divisor
    assert_array_equal(dev.get(out), [quotient, remainder, table[N + quotient], table[N + remainder]])


@tilewright.jit
def repitch(X, Out, total, WIDTH: tl.constexpr, PITCH: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(Out + i // WIDTH * PITCH + i % WIDTH, tl.load(X + i, mask=i < total), mask=i < total)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
@pytest.mark.parametrize("width, pitch", [(32, 35), (32, 34), (20, 32)])
def test_rows_at_an_unaligned_pitch(dev, rng, width, pitch, dtype):
    """Rows that are contiguous but start or end off a vector boundary are stored in the right place."""
    rows, block = 28, 512
    x = rng.integers(0, 100, (rows, width)).astype(dtype)
    want = np.full((rows, pitch), -1, dtype)
    out = dev.put(want)
    repitch[(-(-x.size // block),)](dev.put(x), out, x.size, width, pitch, block, num_warps=1)
    want[:, :width] = x
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def copy_where(X, Loaded, Stored, mask, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(Loaded + i, tl.load(X + i, mask=mask, other=-2.0))
    tl.store(Stored + i, tl.load(X + i), mask=mask)


@tilewright.jit
def every_comparison(X, Loaded, Stored, bound, N: tl.constexpr):
    i = tl.arange(0, N)
    copy_where(X, Loaded, Stored, i < bound, N)
    copy_where(X, Loaded + N, Stored + N, i <= bound, N)
    copy_where(X, Loaded + 2 * N, Stored + 2 * N, bound < i, N)
    copy_where(X, Loaded + 3 * N, Stored + 3 * N, bound <= i, N)
    copy_where(X, Loaded + 4 * N, Stored + 4 * N, i != bound, N)


@pytest.mark.parametrize("bound", [0, 1, 48, 51, 256])
def test_mask_edge_inside_a_vector(dev, rng, bound):
    """Each comparison masks exactly its own elements, whether or not the bound is a multiple of 16."""
    N = 256
    x = rng.integers(0, 100, N).astype(np.float16)
    loaded, stored = dev.put(np.full((5, N), -1, np.float16)), dev.put(np.full((5, N), -1, np.float16))
    every_comparison[(1,)](dev.put(x), loaded, stored, bound, N, num_warps=1)
    i = np.arange(N)
    masks = [i < bound, i <= bound, bound < i, bound <= i, i != bound]
    assert_array_equal(dev.get(loaded), np.where(masks, x, -2))
    assert_array_equal(dev.get(stored), np.where(masks, x, -1))


@tilewright.jit
def sliding_windows(X, Out, rows, cols, pitch, top, left, steps, B: tl.constexpr, PADDING: tl.constexpr):
    window = tl.make_block_ptr(X, (rows, cols), (pitch, 1), (top, left), (B, B), (1, 0))
    i = tl.arange(0, B)
    for step in range(steps):
        tile = tl.load(window, boundary_check=(0, 1), padding_option=PADDING)
        tl.store(Out + (step * B + i[:, None]) * B + i[None, :], tile)
        window = tl.advance(window, (B // 2, B))


@pytest.mark.parametrize("padding", ["zero", "nan"])
@pytest.mark.parametrize("top, left, cols", [(0, 0, 32), (-3, -5, 37), (-16, -16, 32)])
def test_block_pointer_padding(dev, rng, top, left, cols, padding):
    """A moving block pointer is padded on every side where it leaves its parent's shape."""
    rows, pitch, steps, B = 21, 48, 4, 16
    x = rng.integers(1, 100, (rows, pitch)).astype(np.float32)
    out = dev.put(np.full((steps, B, B), -1, np.float32))
    sliding_windows[(1,)](dev.put(x), out, rows, cols, pitch, top, left, steps, B, padding)
    padded = np.pad(x[:, :cols], 64, constant_values=0 if padding == "zero" else np.nan)
    want = [padded[64 + top + s * B // 2 :, 64 + left + s * B :][:B, :B] for s in range(steps)]
    assert_array_equal(dev.get(out), want)


@pytest.mark.parametrize("start, divisor", [(-16, 1), (-256, -8), (-48, -32), (-1, 2), (-496, 64), (-255, 256)])
def test_division_by_other_divisors(dev, rng, start, divisor):
    test_division_of_a_range_below_zero(dev, rng, start, divisor, num_warps=2)


@tilewright.jit
def index_arithmetic(Table, Out, start, INDEX: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(Out + i, tl.load(Table + 2048 + INDEX(start + i)))


@tilewright.jit
def wrapped_in_a_byte(i):
    return i.to(tl.int8)


@tilewright.jit
def wrapped_unsigned(i):
    return (i + 3).to(tl.uint8)


@tilewright.jit
def shifted(i):
    return (i >> 2) + (i << 1)


@tilewright.jit
def masked_bits(i):
    return (i & 0x35) + (i ^ 2) + (i | 4)


@tilewright.jit
def clamped(i):
    return tl.minimum(tl.maximum(i, -13), 50)


@tilewright.jit
def mirrored(i):
    return tl.where(i < 18, 16 - i, tl.abs(i - 64))


@pytest.mark.parametrize("start, n", [(-128, 512), (-21, 176)])
@pytest.mark.parametrize(
    "index, model",
    [
        (wrapped_in_a_byte, lambda i: i.astype(np.int8)),
        (wrapped_unsigned, lambda i: (i + 3).astype(np.uint8)),
        (shifted, shifted.fn),
        (masked_bits, masked_bits.fn),
        (clamped, lambda i: np.clip(i, -13, 50)),
        (mirrored, lambda i: np.where(i < 18, 16 - i, abs(i - 64))),
    ],
    ids=["int8", "uint8", "shifts", "bits", "clamp", "mirror"],
)
def test_indices_that_only_look_consecutive(dev, index, model, start, n):
    out = dev.put(np.zeros(n, np.int16))
    index_arithmetic[(1,)](dev.put(np.arange(-2048, 2048, dtype=np.int16)), out, start, index, n, num_warps=1)
    assert_array_equal(dev.get(out), model(start + np.arange(n)))


@pytest.mark.parametrize(
    "width, pitch, dtype",
    [(16, 17, "float64"), (6, 8, "int16"), (64, 72, "int8"), (1, 3, "float32"), (48, 52, "float16")],
)
def test_rows_at_other_pitches(dev, rng, width, pitch, dtype):
    test_rows_at_an_unaligned_pitch(dev, rng, width, pitch, dtype)


@pytest.mark.parametrize("bound", [-16, -1, 7, 8, 16, 255, 272])
def test_mask_edge_elsewhere(dev, rng, bound):
    test_mask_edge_inside_a_vector(dev, rng, bound)


@pytest.mark.parametrize("top, left, cols", [(20, 31, 48), (-40, -64, 16), (1, 1, 1), (0, -16, 0), (-1, -4, 44)])
def test_block_pointer_at_other_edges(dev, rng, top, left, cols):
    rows, pitch, steps, B = 21, 48, 3, 12
    x = rng.integers(1, 100, (rows, pitch)).astype(np.float16)
    out = dev.put(np.full((steps, B, B), -1, np.float16))
    sliding_windows[(1,)](dev.put(x), out, rows, cols, pitch, top, left, steps, B, "nan", num_warps=2)
    padded = np.pad(x[:, :cols], 96, constant_values=np.nan)
    assert_array_equal(
        dev.get(out), [padded[96 + top + s * B // 2 :, 96 + left + s * B :][:B, :B] for s in range(steps)]
    )
