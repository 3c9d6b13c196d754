"""Reductions, alone and inside loops. Inputs are small whole numbers, so results are exact."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def running_totals(X, Before, Total, steps, M: tl.constexpr, N: tl.constexpr):
    m, n = tl.arange(0, M), tl.arange(0, N)
    total = tl.zeros((M,), tl.float32)
    for step in range(steps):
        tl.store(Before + step * M + m, total)
        total += tl.sum(tl.load(X + (step * M + m[:, None]) * N + n[None, :]), 1)
    tl.store(Total + m, total)


@pytest.mark.parametrize("num_warps", [1, 4])
@pytest.mark.parametrize("M, N", [(8, 256), (32, 32)])
def test_accumulator_read_inside_the_loop(dev, rng, M, N, num_warps):
    """An accumulator of row sums holds the full running total whenever the loop reads it."""
    x = rng.integers(1, 9, (3, M, N)).astype(np.float32)
    before, total = dev.put(np.full((3, M), np.nan, np.float32)), dev.put(np.full(M, np.nan, np.float32))
    running_totals[(1,)](dev.put(x), before, total, 3, M, N, num_warps=num_warps)
    sums = x.sum(2)
    assert_array_equal(dev.get(before), sums.cumsum(0) - sums)
    assert_array_equal(dev.get(total), sums.sum(0))


@tilewright.jit
def scalar_statistics(X, Out, steps, N: tl.constexpr):
    total = tl.full((), 1000.0, tl.float32)
    peak = tl.full((), -500.0, tl.float32)
    for step in range(steps):
        x = tl.load(X + step * N + tl.arange(0, N))
        total += tl.sum(x, 0)
        peak = tl.maximum(peak, tl.max(x, 0))
    tl.store(Out, total)
    tl.store(Out + 1, peak)
    tl.store(Out + 2, total + total - peak)


@pytest.mark.parametrize("N, num_warps", [(8, 4), (512, 1), (1024, 4)])
@pytest.mark.parametrize("steps", [0, 3])
def test_scalar_accumulator_with_a_starting_value(dev, rng, steps, N, num_warps):
    """A scalar accumulator's starting value counts once, however many threads share the rank-1 reduction."""
    x = rng.integers(-400, -10, (3, N)).astype(np.float32)
    out = dev.put(np.full(3, np.nan, np.float32))
    scalar_statistics[(1,)](dev.put(x), out, steps, N, num_warps=num_warps)
    total, peak = 1000 + x[:steps].sum(), x[:steps].max(initial=-500)
    assert_array_equal(dev.get(out), [total, peak, 2 * total - peak])


@tilewright.jit
def extremes(X, Low, Where, M: tl.constexpr, N: tl.constexpr, AXIS: tl.constexpr, KEPT: tl.constexpr):
    x = tl.load(X + tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :])
    low, where_low = tl.min(x, AXIS, return_indices=True)
    i = tl.arange(0, KEPT)
    tl.store(Low + i, low)
    tl.store(Where + i, where_low)
    tl.store(Where + KEPT + i, tl.argmax(x, AXIS))


@pytest.mark.parametrize("num_warps", [1, 8])
@pytest.mark.parametrize("M, N, axis", [(4, 256, 1), (64, 8, 0), (4, 4, 1)])
def test_ties_go_to_the_lowest_index(dev, rng, M, N, axis, num_warps):
    """argmax and argmin pick the first of equal values, also in a row that is all equal or all infinite."""
    x = rng.integers(-9, 10, (M, N)).astype(np.float32)
    lines = x if axis == 1 else x.T
    lines[0], lines[1] = 5, -np.inf
    kept = len(lines)
    low, where = dev.put(np.full(kept, np.nan, np.float32)), dev.put(np.full((2, kept), -1, np.int32))
    extremes[(1,)](dev.put(x), low, where, M, N, axis, kept, num_warps=num_warps)
    assert_array_equal(dev.get(low), x.min(axis))
    assert_array_equal(dev.get(where), [x.argmin(axis), x.argmax(axis)])


@tilewright.jit
def reduce_twice(X, Out, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr, FIRST: tl.constexpr, KEPT: tl.constexpr):
    a, b, c = tl.arange(0, A), tl.arange(0, B), tl.arange(0, C)
    x = tl.load(X + (a[:, None, None] * B + b[None, :, None]) * C + c[None, None, :])
    tl.store(Out + tl.arange(0, KEPT), tl.sum(tl.sum(x, FIRST), 1))


@pytest.mark.parametrize("num_warps", [1, 4])
@pytest.mark.parametrize("first", [0, 1, 2])
@pytest.mark.parametrize("shape", [(2, 2, 32), (8, 16, 4)])
def test_two_axes_of_three(dev, rng, shape, first, num_warps):
    """Summing a 3-D tile along one axis and then another counts each element once."""
    x = rng.integers(1, 99, shape).astype(np.float32)
    want = x.sum(first).sum(1)
    out = dev.put(np.full_like(want, np.nan))
    reduce_twice[(1,)](dev.put(x), out, *shape, first, want.size, num_warps=num_warps)
    assert_array_equal(dev.get(out), want)


@pytest.mark.parametrize("M, N, num_warps", [(1, 1024, 8), (7, 13, 2), (176, 3, 4), (128, 128, 8)])
def test_accumulators_of_other_shapes(dev, rng, M, N, num_warps):
    test_accumulator_read_inside_the_loop(dev, rng, M, N, num_warps)


@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize("N, num_warps", [(1, 2), (37, 8), (3000, 16)])
def test_scalar_accumulators_of_other_shapes(dev, rng, steps, N, num_warps):
    test_scalar_accumulator_with_a_starting_value(dev, rng, steps, N, num_warps)


@pytest.mark.parametrize("M, N, axis, num_warps", [(3, 1000, 1, 4), (176, 5, 0, 2), (2, 1, 1, 4), (512, 2, 0, 16)])
def test_ties_of_other_shapes(dev, rng, M, N, axis, num_warps):
    test_ties_go_to_the_lowest_index(dev, rng, M, N, axis, num_warps)


@pytest.mark.parametrize("first", [0, 1, 2])
@pytest.mark.parametrize("shape, num_warps", [((3, 5, 7), 2), ((1, 64, 1), 8), ((32, 2, 48), 8)])
def test_two_axes_of_other_shapes(dev, rng, shape, first, num_warps):
    test_two_axes_of_three(dev, rng, shape, first, num_warps)
