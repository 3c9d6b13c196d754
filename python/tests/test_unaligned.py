"""Rows at any alignment move in vectors, and touch only what their masks allow."""

import numpy as np
import pytest
from assembly import access_bytes
from features import warp_size
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def copy_rows(x, out, seen, first, cols, x_pitch, out_pitch, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    c = tl.arange(0, BLOCK)[None, :]
    inside = (c >= first) & (c < cols)
    v = tl.load(x + r * x_pitch + (c - first), inside, other=77)
    tl.store(out + r * out_pitch + c, v, inside)
    tl.store(seen + r * BLOCK + c, v)


def run(dev, rng, dtype, first, cols, x_pitch, out_pitch, rows, block, **options):
    """The simulator refuses a read before the first row or after the last."""
    count = 18
    x = rng.integers(1, 50, (count - 1) * x_pitch + cols - first).astype(dtype)
    out, seen = dev.put(np.full((count, out_pitch), -1, dtype)), dev.put(np.zeros((count, block), dtype))
    kernel = copy_rows[(count // rows,)](dev.put(x), out, seen, first, cols, x_pitch, out_pitch, rows, block, **options)
    values = np.stack([x[row * x_pitch :][: cols - first] for row in range(count)])
    assert_array_equal(dev.get(out), np.pad(values, [(0, 0), (first, out_pitch - cols)], constant_values=-1))
    assert_array_equal(dev.get(seen), np.pad(values, [(0, 0), (first, block - cols)], constant_values=77))
    return kernel


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize("first, cols", [(0, 8192), (0, 5003), (3, 4099), (1021, 1030), (19, 21), (0, 2)])
def test_rows_at_every_alignment(dev, rng, dtype, first, cols):
    kernel = run(dev, rng, dtype, first, cols, cols | 1, cols + 3 | 1, 1, 8192)
    assert dtype == np.float32 or 16 in access_bytes(kernel, "load")


@pytest.mark.parametrize("dtype", [np.int8, np.float16])
@pytest.mark.parametrize(
    "rows, block, num_warps, num_ctas",
    [
        (1, 512, 4, 1),
        (1, 1024, 8, 1),
        (2, 1024, 1, 1),
        (3, 1000, 4, 1),
        (1, 3001, 2, 1),
        (6, 600, 16, 1),
        (1, 4096, 2, 4),
    ],
)
def test_other_tiles(dev, rng, dtype, rows, block, num_warps, num_ctas):
    for cols in block, block - 37:
        run(dev, rng, dtype, 0, cols, block + 1, block + 7, rows, block, num_warps=num_warps, num_ctas=num_ctas)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("n", [2, 1021, 4099, 6143])
def test_an_aligned_array_of_any_length(dev, rng, dtype, n):
    @tilewright.jit
    def double(x, out, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, i < n) * 2, i < n)

    x, out = rng.integers(1, 50, n).astype(dtype), dev.put(np.zeros(n + 64, dtype))
    kernel = double[(tilewright.cdiv(n, 2048),)](dev.put(x), out, n, 2048, num_warps=128 // warp_size())
    assert_array_equal(dev.get(out), np.pad(2 * x, (0, 64)))
    assert dtype == np.float64 or 16 in access_bytes(kernel, "load") & access_bytes(kernel, "store")
    plain = double.warmup(out, out, n, 2048, grid=(1,), disable="unaligned-vectors")
    assert access_bytes(plain, "load") == access_bytes(plain, "store") == {x.itemsize}


def test_a_row_updated_in_place_twice(dev, rng):
    @tilewright.jit
    def update(x, cols, BLOCK: tl.constexpr):
        c = tl.arange(0, BLOCK)
        row = x + tl.program_id(0) * cols + c
        tl.store(row, tl.load(row, c < cols) + 1, c < cols)
        tl.store(row, tl.load(row, c < cols) * 2, c < cols)

    x = rng.integers(1, 50, (9, 3001)).astype(np.float16)
    both = dev.put(x)
    update[(9,)](both, 3001, 4096)
    assert_array_equal(dev.get(both), (x + 1) * 2)


def test_a_different_filler_for_each_element(dev, rng):
    @tilewright.jit
    def fill(x, out, cols, BLOCK: tl.constexpr):
        c, row = tl.arange(0, BLOCK), tl.program_id(0)
        tl.store(out + row * BLOCK + c, tl.load(x + row * cols + c, (cols > c) & (c != 700), other=-c.to(tl.int16)))

    x, out = rng.integers(1, 50, (9, 1501)).astype(np.int16), dev.put(np.zeros((9, 2048), np.int16))
    fill[(9,)](dev.put(x), out, 1501, 2048, num_warps=2)
    c = np.arange(2048)
    assert_array_equal(dev.get(out), np.where((c < 1501) & (c != 700), np.pad(x, [(0, 0), (0, 547)]), -c))


@tilewright.jit
def copy_through_table(table, pitch):
    source, target = (tl.load(table + i).to(tl.pointer_type(tl.float16)) for i in range(2))
    at = tl.arange(0, 128)[:, None] * pitch + tl.arange(0, 32)
    tl.store(target + at, tl.load(source + at))


@pytest.mark.parametrize("first, pitch", [(0, 32), (8, 40), (1, 32), (0, 33), (4, 36)])
def test_short_rows_at_addresses_from_memory(dev, rng, first, pitch):
    x = rng.integers(1, 99, first + 128 * pitch).astype(np.float16)
    source, target = dev.put(x), dev.put(np.zeros_like(x))
    table = np.array([array.data_ptr() + 2 * first for array in (source, target)], np.int64)
    compiled = copy_through_table[(1,)](dev.put(table), pitch)
    at = np.arange(len(x)) - first
    assert_array_equal(dev.get(target), np.where((at >= 0) & (at % pitch < 32), x, 0))
    assert 16 in access_bytes(compiled, "load") & access_bytes(compiled, "store")
