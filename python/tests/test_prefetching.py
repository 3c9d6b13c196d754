"""Loads that start before their turn: for a later program, or through an index."""

import numpy as np
import pytest
from features import has_tma, needs_nvidia
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl
from tilewright.runtime import driver


@tw.jit
def below_peak(x, rows, out, cols, BLOCK: tl.constexpr, HOW: tl.constexpr):
    row, c = tl.program_id(0), tl.arange(0, BLOCK)
    # No program divides by zero.
    source = tl.load(rows + row) if HOW == "listed" else row + 0 // (tl.num_programs(0) - row)
    v = tl.load(x + source * cols + c, c < cols, other=0)
    tl.store(out + row * cols + c, v if HOW == "unfolded" else tl.max(v) - v, c < cols)


@pytest.mark.parametrize(
    "how, block, options, prefetches",
    [
        ("plain", 16384, {}, True),
        ("plain", 1024, {}, False),
        ("plain", 16384, {"disable": "prefetching"}, False),
        ("listed", 16384, {}, False),
        ("unfolded", 16384, {}, False),
    ],
)
def test_a_later_programs_row_is_prefetched(dev, rng, how, block, options, prefetches):
    count = 200 if prefetches else 3
    x = rng.integers(0, 999, (count, block - 5), np.int16)
    out, rows = dev.put(np.zeros_like(x)), dev.put(np.arange(count, dtype=np.int32))
    kernel = below_peak[(count,)](dev.put(x), rows, out, block - 5, block, how, num_warps=8, **options)
    assert_array_equal(dev.get(out), x if how == "unfolded" else x.max(1, keepdims=True) - x)
    assert ("tile_gpu.prefetch" in kernel.asm["tile_gpu"]) == (prefetches and has_tma())


@tw.jit
def sum_of_products(a, b, table, out, pages, ROWS: tl.constexpr, PAGE: tl.constexpr):
    i, k, r = tl.arange(0, 16), tl.arange(0, 32), tl.arange(0, ROWS)
    left = tl.load(a + i[:, None] * ROWS + r[None, :])
    table += tl.program_id(0) * pages
    acc = tl.zeros([16, 32], tl.float32)
    for _ in range(0, pages, ROWS // PAGE):
        page = tl.load(table if PAGE == ROWS else table + r // PAGE)
        acc = tl.dot(left, tl.load(b + (page * PAGE + r % PAGE)[:, None] * 32 + k[None, :]), acc)
        table += ROWS // PAGE
    tl.store(out + (tl.program_id(0) * 16 + i[:, None]) * 32 + k[None, :], acc)


@needs_nvidia
@pytest.mark.parametrize("trips", [0, 1, 2, 7])
@pytest.mark.parametrize("rows, page", [(32, 32), (32, 8), (256, 64)])
@pytest.mark.parametrize("is_large", [False, True])
def test_gathered_pages_in_a_grid_of_any_size(dev, rng, is_large, rows, page, trips):
    """The simulator refuses a read past the table's end."""
    processors = driver.active.utils.get_device_properties(0)["multiprocessor_count"]
    programs, pages = 4 * processors - (not is_large), trips * rows // page
    a, b = (rng.integers(-2, 3, shape).astype(np.float16) for shape in ((16, rows), (9, page, 32)))
    table = rng.integers(0, 9, max(programs * pages, 1), np.int32)
    out = dev.put(np.ones((programs, 16, 32), np.float32))
    fresh = tw.jit(sum_of_products.fn)
    kernel = fresh[(programs,)](dev.put(a), dev.put(b), dev.put(table), out, pages, rows, page, num_stages=4)
    gathered = b[table[: programs * pages]].astype(np.float32).reshape(programs, trips, rows, 32)
    assert_array_equal(dev.get(out), a.astype(np.float32) @ gathered.sum(1))
    if trips > 1:
        assert list(kernel.fallbacks) == ["crowding"] * (not is_large)
        assert f"alloc slots {2 if is_large else 3}" in kernel.fallbacks.get("crowding", kernel).asm["tile_gpu"]
